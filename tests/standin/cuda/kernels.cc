extern "C" {
#include "kernels.h"
}

#define KERNEL static
#define FUNCTION static inline

// The library's lock lets one kernel run at a time.
static int current_thread;

static int thread_index()
{
    return current_thread;
}

// There is no EGL device to share an image with.
static void load_surface(unsigned long, int, int, int, unsigned *)
{
    __builtin_trap();
}

#include "cuda/kernels.cu"

// Backwards, since a GPU promises no order.
template <typename type, void (*kernel)(type)> static void run(const void *argument, int threads)
{
    for (current_thread = threads - 1; current_thread >= 0; current_thread--)
        kernel(*(const type *)argument);
}

#define HOST_KERNEL(name, type)                               \
    {                                                         \
#name, sizeof(type), GROUP_THREADS, run < type, name> \
    }

const CUfunc_st host_kernels[] = {HOST_KERNEL(paint, paint_args),
                                  HOST_KERNEL(convert_mirror, paint_args),
                                  HOST_KERNEL(convert_surface, paint_args),
                                  HOST_KERNEL(copy_to_mirror, copy_args),
                                  {}};
