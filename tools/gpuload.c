/* A GPU job with a known answer, for a real GPU or the simulator. It does its arguments in order:
 *
 *   gpu=N       open CUDA device N (device 0 is opened when first needed)
 *   alloc=MIB   allocate              free    release the last allocation
 *   busy=S      run kernels           idle=S  do nothing
 *   repeat=N    do the steps after this N times
 *   ready       print a line          wait    until standard input closes
 *   orphan      fork, and let only the child go on
 */
#include "cuda_abi.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Short enough for a desktop's watchdog, and with few enough gaps to show as 100%. */
#define LONGEST_KERNEL_SECONDS 0.05
enum {
    BLOCKS = 256,
    THREADS_PER_BLOCK = 128
};

/* Spins for a number of nanoseconds. The driver compiles it for whichever GPU it finds. */
static const char kernel[] = ".version 6.0\n"
                             ".target sm_50\n"
                             ".address_size 64\n"
                             ".visible .entry spin(.param .u64 nanoseconds) {\n"
                             "  .reg .u64 %end, %now;\n"
                             "  .reg .pred %early;\n"
                             "  ld.param.u64 %end, [nanoseconds];\n"
                             "  mov.u64 %now, %globaltimer;\n"
                             "  add.u64 %end, %end, %now;\n"
                             "again:\n"
                             "  mov.u64 %now, %globaltimer;\n"
                             "  setp.lt.u64 %early, %now, %end;\n"
                             "  @%early bra again;\n"
                             "  ret;\n"
                             "}\n";

struct load {
#define CALL(name, ...) cuda_status (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    CUDA_CALLS(CALL)
#undef CALL
    cuda_object spin;
    unsigned long long last_allocation;
};

static void require(bool holds, const char *what, const char *detail)
{
    if (holds)
        return;
    fprintf(stderr, "gpuload: %s %s\n", what, detail);
    exit(EXIT_FAILURE);
}

static void check(cuda_status status, const char *call)
{
    if (status == 0)
        return;
    fprintf(stderr, "gpuload: %s failed with CUDA error %u\n", call, status);
    exit(EXIT_FAILURE);
}

static void open_gpu(struct load *load, int ordinal)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    require(library != NULL, "cannot load", "libcuda.so.1");
#define CALL(name, ...)                                                                            \
    *(void **)&load->name = dlsym(library, #name);                                                 \
    require(load->name != NULL, "libcuda.so.1 lacks", #name);
    CUDA_CALLS(CALL)
    int device;
    cuda_object context, module;
    check(load->cuInit(0), "cuInit");
    check(load->cuDeviceGet(&device, ordinal), "cuDeviceGet");
    check(load->cuCtxCreate_v2(&context, 0, device), "cuCtxCreate");
    check(load->cuModuleLoadData(&module, kernel), "cuModuleLoadData");
    check(load->cuModuleGetFunction(&load->spin, module, "spin"), "cuModuleGetFunction");
}

static struct load *opened(struct load *load)
{
    if (load->spin == NULL)
        open_gpu(load, 0);
    return load;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void keep_busy(const struct load *load, double seconds)
{
    double end = now() + seconds;
    while (seconds > 0) {
        double span = seconds < LONGEST_KERNEL_SECONDS ? seconds : LONGEST_KERNEL_SECONDS;
        void *arguments[] = {&(unsigned long long){(unsigned long long)(span * 1e9)}};
        check(load->cuLaunchKernel(load->spin, BLOCKS, 1, 1, THREADS_PER_BLOCK, 1, 1, 0, NULL,
                                   arguments, NULL),
              "cuLaunchKernel");
        check(load->cuCtxSynchronize(), "cuCtxSynchronize");
        seconds = end - now();
    }
}

static bool is(const char *step, const char *name)
{
    return strcspn(step, "=") == strlen(name) && strncmp(step, name, strlen(name)) == 0;
}

static double number_in(const char *step)
{
    const char *equals = strchr(step, '=');
    return equals != NULL ? strtod(equals + 1, NULL) : 0;
}

static void do_step(struct load *load, const char *step)
{
    double number = number_in(step);
    if (is(step, "gpu")) {
        open_gpu(load, (int)number);
    } else if (is(step, "alloc")) {
        check(opened(load)->cuMemAlloc_v2(&load->last_allocation, (size_t)number << 20), step);
    } else if (is(step, "free")) {
        check(opened(load)->cuMemFree_v2(load->last_allocation), step);
    } else if (is(step, "busy")) {
        keep_busy(opened(load), number);
    } else if (is(step, "idle")) {
        usleep((useconds_t)(number * 1e6));
    } else if (is(step, "ready")) {
        dprintf(STDOUT_FILENO, "ready %d\n", getpid());
    } else if (is(step, "wait")) {
        while (getchar() != EOF) {
        }
    } else {
        require(is(step, "orphan"), "there is no step", step);
        if (fork() != 0)
            _exit(EXIT_SUCCESS);
    }
}

int main(int argc, char **argv)
{
    struct load load = {0};
    int loop = 1;
    for (; loop < argc && !is(argv[loop], "repeat"); loop++)
        do_step(&load, argv[loop]);
    for (long turn = loop < argc ? (long)number_in(argv[loop]) : 0; turn > 0; turn--) {
        for (int i = loop + 1; i < argc; i++)
            do_step(&load, argv[i]);
    }
    return EXIT_SUCCESS;
}
