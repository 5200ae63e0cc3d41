// For LD_PRELOAD: replaces the machine's render nodes with those of STANDIN_DRI. Opening one gives
// a memfd that holds its index, which is how the driver knows what to be.
#undef _FORTIFY_SOURCE // it defines open()

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "../strict.h"
#include "models.h"

#define PREFIX "/dev/dri/renderD"
#define SEALS (F_SEAL_SEAL | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE)
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static bool is_node(const char *path)
{
    return strncmp(path, PREFIX, strlen(PREFIX)) == 0;
}

static int index_of(const char *path)
{
    return (int)strtol(path + strlen(PREFIX), NULL, 10) - 128;
}

static int refuse(int code)
{
    errno = code;
    return -1;
}

static int open_node(int index)
{
    const struct model *model = model_of_node(index);
    if (!model || !model->kernel_driver)
        return refuse(model ? EACCES : ENOENT);
    int fd = memfd_create("render node", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || write(fd, &index, sizeof index) != sizeof index || fcntl(fd, F_ADD_SEALS, SEALS))
        abort();
    return fd;
}

static const struct model *model_of_fd(int fd)
{
    int index;
    bool ours = fcntl(fd, F_GET_SEALS) == SEALS && pread(fd, &index, sizeof index, 0) > 0;
    return ours ? model_of_node(index) : NULL;
}

EXPORT int open(const char *path, int flags, ...)
{
    if (is_node(path))
        return open_node(index_of(path));
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return openat(AT_FDCWD, path, flags, mode);
}

EXPORT int open64(const char *path, int flags, ...) __attribute__((alias("open")));

EXPORT int access(const char *path, int mode)
{
    if (is_node(path))
        return model_of_node(index_of(path)) ? 0 : refuse(ENOENT);
    return faccessat(AT_FDCWD, path, mode, 0);
}

EXPORT int drmGetNodeTypeFromFd(int fd)
{
    return model_of_fd(fd) ? DRM_NODE_RENDER : REAL(drmGetNodeTypeFromFd)(fd);
}

EXPORT drmVersion *drmGetVersion(int fd)
{
    const struct model *model = model_of_fd(fd);
    if (!model)
        return REAL(drmGetVersion)(fd);
    drmVersion *version = calloc(1, sizeof *version);
    if (!version)
        abort();
    version->name = strdup(model->kernel_driver);
    version->name_len = (int)strlen(model->kernel_driver);
    return version;
}
