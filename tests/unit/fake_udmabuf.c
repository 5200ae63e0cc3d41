// Preloaded. Mesa's software Vulkan offers modifiers only where /dev/udmabuf opens, though it
// imports by mapping the descriptor, which works for a memfd too.
#include <dlfcn.h>
#include <string.h>

int open64(const char *path, int flags, int mode);

int open64(const char *path, int flags, int mode)
{
    int (*real)(const char *, int, ...) = dlsym(RTLD_NEXT, "open64");
    return real(strcmp(path, "/dev/udmabuf") == 0 ? "/dev/null" : path, flags, mode);
}
