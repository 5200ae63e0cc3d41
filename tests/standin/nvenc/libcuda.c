#include "nvenc.h"

#include <dlfcn.h>

struct libcuda libcuda;

static void *find(void *library, const char *name)
{
    void *symbol = dlsym(library, name);
    REQUIRE(symbol, "libcuda.so.1 has no %s", name);
    return symbol;
}

void libcuda_load(void)
{
    static void *library;
    if (library)
        return;
    library = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(library, "%s", dlerror());

#define LOAD(name) libcuda.name = find(library, #name)
    LOAD(cuCtxGetCurrent);
    LOAD(cuStreamGetCtx);
    LOAD(cuMemGetAddressRange_v2);
    LOAD(cuMemHostAlloc);
    LOAD(cuMemFreeHost);
    LOAD(cuMemcpy2DAsync_v2);
    LOAD(cuEventCreate);
    LOAD(cuEventRecord);
    LOAD(cuEventSynchronize);
    LOAD(cuEventDestroy_v2);
}
