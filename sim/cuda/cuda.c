/* A stand-in libcuda.so.1 with just the calls of tools/cuda_abi.h. It computes nothing: it tells
 * the simulated NVML what the process allocates and when its one kernel runs. */
#include "base/clock.h"
#include "cuda_abi.h"
#include "job_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define UUID_PREFIX "GPU-5e"
#define CONTEXT_BYTES (520ULL << 20)
enum {
    CUDA_OK = 0,
    CUDA_NOT_INITIALIZED = 3,
    CUDA_NO_DEVICE = 100,
    CUDA_NO_CONTEXT = 201
};

#define CALL(name, ...) cuda_status name(__VA_ARGS__);
CUDA_CALLS(CALL)

static struct job_file *job;

static bool is_initialized;

cuda_status cuInit(unsigned flags)
{
    is_initialized = flags == 0 && getenv("GPUWHY_SIM_JOBS") != NULL;
    return is_initialized ? CUDA_OK : CUDA_NO_DEVICE;
}

cuda_status cuDeviceGetCount(int *count)
{
    *count = 1;
    return is_initialized ? CUDA_OK : CUDA_NOT_INITIALIZED;
}

cuda_status cuDeviceGet(int *device, int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    *device = ordinal;
    for (char *end; visible != NULL && ordinal-- >= 0; visible = end + (*end == ',')) {
        /* The simulator's UUIDs have the GPU's index in them. */
        bool is_uuid = strncmp(visible, UUID_PREFIX, strlen(UUID_PREFIX)) == 0;
        *device = is_uuid ? (int)strtol(visible + strlen(UUID_PREFIX), &end, 16)
                          : (int)strtol(visible, &end, 10);
        if (end == visible)
            return CUDA_NO_DEVICE;
        end += strcspn(end, ",");
    }
    return CUDA_OK;
}

/* The file gets its real name only once it is whole. */
cuda_status cuCtxCreate_v2(cuda_object *context, unsigned flags, int device)
{
    (void)flags;
    const char *path = getenv("GPUWHY_SIM_JOBS");
    int directory = open(path != NULL ? path : "", O_DIRECTORY | O_CLOEXEC);
    struct label name = label_printf(".%d-%d", getpid(), device);
    int file = openat(directory, name.text, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0 || ftruncate(file, sizeof *job) != 0)
        return CUDA_NO_DEVICE;
    fcntl(file, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    job = mmap(NULL, sizeof *job, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    job->pid = (unsigned)getpid();
    job->gpu = device;
    job->bytes = job->peak_bytes = CONTEXT_BYTES;
    renameat(directory, name.text, directory, name.text + 1);
    close(directory);
    *context = job;
    return CUDA_OK;
}

/* An allocation's address is its size, which is all that freeing it needs. */
cuda_status cuMemAlloc_v2(unsigned long long *address, size_t bytes)
{
    *address = bytes;
    job->bytes += bytes;
    if (job->bytes > job->peak_bytes)
        job->peak_bytes = job->bytes;
    return CUDA_OK;
}

cuda_status cuMemFree_v2(unsigned long long address)
{
    job->bytes -= address;
    return CUDA_OK;
}

cuda_status cuModuleLoadData(cuda_object *module, const void *image)
{
    *module = job;
    return job != NULL && image != NULL ? CUDA_OK : CUDA_NO_CONTEXT;
}

cuda_status cuModuleGetFunction(cuda_object *function, cuda_object module, const char *name)
{
    (void)name;
    *function = module;
    return CUDA_OK;
}

cuda_status cuLaunchKernel(cuda_object function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                           cuda_object stream, void **arguments, void **extra)
{
    (void)function, (void)grid_x, (void)grid_y, (void)grid_z, (void)block_x, (void)block_y;
    (void)block_z, (void)shared, (void)stream, (void)extra;
    job->spins = job->bytes > CONTEXT_BYTES && *(unsigned long long *)arguments[2] == 0;
    size_t next = job->burst_count % JOB_BURST_LIMIT;
    double nanoseconds = (double)*(unsigned long long *)arguments[0];
    job->bursts[next].start = clock_wall();
    job->bursts[next].end = job->bursts[next].start + nanoseconds / 1e9;
    job->burst_count++;
    return CUDA_OK;
}

cuda_status cuCtxSynchronize(void)
{
    struct timespec end = clock_timespec(job->bursts[(job->burst_count - 1) % JOB_BURST_LIMIT].end);
    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) != 0) {
    }
    return CUDA_OK;
}
