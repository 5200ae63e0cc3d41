// Preloaded, it makes a disk that hangs. While the file HUNG_DISK.hung exists, the calls that look
// up, make or write files in the folder HUNG_DISK wait. Each that does makes HUNG_DISK.waiting.
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static void wait_for_disk(const char *path)
{
    const char *folder = getenv("HUNG_DISK");
    if (!folder || strncmp(path, folder, strlen(folder)) != 0)
        return;
    char hung[PATH_MAX], waiting[PATH_MAX];
    snprintf(hung, sizeof hung, "%s.hung", folder);
    snprintf(waiting, sizeof waiting, "%s.waiting", folder);
    while (REAL(access)(hung, F_OK) == 0) {
        mknod(waiting, S_IFREG | 0600, 0);
        usleep(10000);
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & (O_CREAT | O_TMPFILE) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    wait_for_disk(path);
    return REAL(open)(path, flags, mode);
}

int access(const char *path, int mode)
{
    wait_for_disk(path);
    return REAL(access)(path, mode);
}

int stat(const char *path, struct stat *found)
{
    wait_for_disk(path);
    return REAL(stat)(path, found);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0)
        wait_for_disk(path);
    return REAL(write)(fd, bytes, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
