#include "base/io.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

bool write_all(int fd, const void *data, size_t size)
{
    for (const char *next = data; size > 0;) {
        ssize_t written = write(fd, next, size);
        if (written < 0 && errno == EAGAIN) // whoever shares a pipe can make it non-blocking
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            next += written;
            size -= written;
        }
    }
    return true;
}

bool read_all(int fd, void *data, size_t size)
{
    for (char *next = data; size > 0;) {
        ssize_t got = read(fd, next, size);
        if (got == 0)
            errno = EPIPE;
        if (got <= 0 && errno != EINTR)
            return false;
        if (got > 0) {
            next += got;
            size -= got;
        }
    }
    return true;
}

bool make_folders_for(const char *path)
{
    char folder[PATH_MAX];
    TEXT_COPY(folder, path);
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

bool wait_readable(int fd, int64_t timeout)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    struct timespec limit = clock_timespec(timeout);
    return TEMP_FAILURE_RETRY(ppoll(&readable, 1, &limit, NULL)) > 0;
}
