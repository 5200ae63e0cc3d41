// punktd's kernels, compiled for the CPU.
#pragma once

#include <stddef.h>

struct CUfunc_st {
    const char *name;
    size_t argument_size;
    unsigned block_size;
    void (*run)(const void *argument, int threads);
};

// Each ends with a name of NULL.
extern const struct CUfunc_st host_kernels[], h264_host_kernels[];
