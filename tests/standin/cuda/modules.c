// Modules and launches. A module's PTX only says which kernels there are; the .cc files have them.
#include "cuda.h"
#include "kernels.h"

#include <stdio.h>
#include <string.h>

#define MODULE "module"

struct launch {
    CUfunction function;
    int threads;
    max_align_t argument[];
};

EXPORT CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    CONTEXT_CALL();
    REQUIRE(strstr(image, ".version") && strstr(image, ".target"), "the image is not PTX");
    size_t size = strlen(image) + 1;
    *module = memcpy(handle_create(MODULE, size, context), image, size);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuModuleUnload(CUmodule module)
{
    STRICT_CALL();
    handle_destroy(handle_check(MODULE, module, context_current()));
    return context_error(fault);
}

static bool has_entry(const char *ptx, const char *name)
{
    char entry[128];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    return strstr(ptx, entry);
}

static const struct CUfunc_st *find_kernel(const struct CUfunc_st *kernel, const char *name)
{
    while (kernel->name && strcmp(kernel->name, name) != 0)
        kernel++;
    return kernel->name ? kernel : NULL;
}

EXPORT CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    CONTEXT_CALL();
    if (!has_entry(handle_check(MODULE, module, context), name))
        return (CUresult)NOT_FOUND;
    const struct CUfunc_st *kernel = find_kernel(host_kernels, name);
    if (!kernel)
        kernel = find_kernel(h264_host_kernels, name);
    REQUIRE(kernel, "%s is not among the kernels that were compiled for the CPU", name);
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

static void check_loaded(CUfunction function)
{
    const char *module = handle_next(MODULE, NULL);
    while (module && !has_entry(module, function->name))
        module = handle_next(MODULE, module);
    REQUIRE(module, "the module of %s has been unloaded", function->name);
}

static void run_launch(void *argument)
{
    const struct launch *launch = argument;
    launch->function->run(launch->argument, launch->threads);
}

EXPORT CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                               unsigned grid_z, unsigned block_x, unsigned block_y,
                               unsigned block_z, unsigned shared_size, CUstream stream,
                               void **arguments, void **extra)
{
    CONTEXT_CALL();
    check_loaded(function);
    REQUIRE(grid_x > 0, "the grid is empty");
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && !shared_size && !extra,
            "the stand-in runs only plain one-dimensional kernels");
    REQUIRE(block_x == function->block_size, "%s was written for blocks of %u, not %u",
            function->name, function->block_size, block_x);
    if (strict_setting("STANDIN_CUDA_IDLE", 0))
        return CUDA_SUCCESS;
    strict_note("kernel=%s threads=%u", function->name, grid_x * block_x);

    struct launch *launch =
        stream_enqueue(stream_check(stream), run_launch, sizeof *launch + function->argument_size);
    launch->function = function;
    launch->threads = (int)(grid_x * block_x);
    memcpy(launch->argument, arguments[0], function->argument_size);
    return CUDA_SUCCESS;
}
