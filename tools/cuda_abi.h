/* The calls of the CUDA driver API that gpuload and the Python module make, so that it needs no
 * CUDA toolkit. */
#pragma once

#include <stddef.h>

typedef unsigned cuda_status;
typedef void *cuda_object;

#define CUDA_CALLS(CALL)                                                                           \
    CALL(cuInit, unsigned)                                                                         \
    CALL(cuDeviceGetCount, int *)                                                                  \
    CALL(cuDeviceGet, int *, int)                                                                  \
    CALL(cuCtxCreate_v2, cuda_object *, unsigned, int)                                             \
    CALL(cuCtxSynchronize, void)                                                                   \
    CALL(cuMemAlloc_v2, unsigned long long *, size_t)                                              \
    CALL(cuMemFree_v2, unsigned long long)                                                         \
    CALL(cuModuleLoadData, cuda_object *, const void *)                                            \
    CALL(cuModuleGetFunction, cuda_object *, cuda_object, const char *)                            \
    CALL(cuLaunchKernel, cuda_object, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
         unsigned, cuda_object, void **, void **)
