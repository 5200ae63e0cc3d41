#include "cuda/driver.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/text.h"

static_assert(sizeof(CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS) == 144, "the driver's layout");
static_assert(sizeof(CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS) == 144, "the driver's layout");
static_assert(sizeof(struct cuda_egl_frame) == 64, "the driver's layout");

enum {
    ERROR_NO_DEVICE = 100
};

struct cuda_driver cu;
static atomic_int device_count; // 0 until the driver has loaded

static const struct symbol {
    enum {
        REQUIRED,
        OPTIONAL
    } need;
    const char *name;
    size_t offset;
} symbols[] = {
#define X(need, name, abi, parameters) {need, #name abi, offsetof(struct cuda_driver, name)},
    CUDA_SYMBOLS(X)
#undef X
};

bool cuda_check(CUresult result, const char *call, struct error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    cu.cuGetErrorName(result, &name);
    return fail(error, "%s: %s (%d)", call, name ? name : "unknown error", result);
}

bool cuda_lacks(const char *symbol, struct error *error)
{
    return fail(error, "libcuda has no symbol %s: update the NVIDIA driver", symbol);
}

static void *open_library(struct error *error)
{
    static const char *const files[] = {"libcuda.so.1", "libcuda.so"};
    error->text[0] = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        void *library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
        if (library)
            return library;
        text_append(error->text, sizeof error->text, "%s; ", dlerror());
    }
    error_set(error, "%sinstall NVIDIA's driver if this machine has an NVIDIA card", error->text);
    return NULL;
}

static bool resolve(void *library, struct error *error)
{
    for (const struct symbol *symbol = symbols; symbol < symbols + ARRAY_SIZE(symbols); symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address && symbol->need == REQUIRED)
            return cuda_lacks(symbol->name, error);
        memcpy((char *)&cu + symbol->offset, &address, sizeof address);
    }
    return true;
}

static bool initialise(struct error *error)
{
    CUresult result = cu.cuInit(0);
    int count = 0;
    if ((int)result != ERROR_NO_DEVICE) {
        if (!cuda_check(result, "cuInit", error))
            return fail(error, "%s: check that nvidia-smi works, and reboot after a driver update",
                        error->text);
        if (!CUDA_CALL(error, cuDeviceGetCount, &count))
            return false;
    }
    device_count = count;
    return count > 0 ||
           fail(error, "CUDA finds no device: check CUDA_VISIBLE_DEVICES and /dev/nvidia*");
}

static bool load(struct error *error)
{
    void *library = open_library(error);
    if (!library)
        return false;
    if (!resolve(library, error)) {
        cu = (struct cuda_driver){0};
        dlclose(library);
        return false;
    }
    // From here on the library stays: even a cuInit that fails may have started threads.
    return initialise(error);
}

bool cuda_driver_load(struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool loaded = device_count > 0 || load(error);
    pthread_mutex_unlock(&lock);
    return loaded;
}

bool cuda_driver_exists(struct error *error)
{
    return open_library(error) != NULL;
}

int cuda_device_count(void)
{
    return device_count;
}
