#include "output/recording_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/home.h"
#include "base/text.h"

enum {
    MAX_NUMBER = 99999
};

static bool expand(const char *pattern, char path[PATH_MAX])
{
    bool at_home = strncmp(pattern, "~/", 2) == 0;
    if (!home_expand(path, at_home ? "~/" : ""))
        return false;
    size_t used = strlen(path);
    time_t now = time(NULL);
    struct tm local;
    localtime_r(&now, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" // the user's format is the point
    return strftime(path + used, PATH_MAX - used, pattern + (at_home ? 2 : 0), &local) > 0;
#pragma GCC diagnostic pop
}

static bool take_next_name(struct recording_file *file)
{
    const char *ending = strrchr(file->wanted, '.');
    int stem = (int)(ending ? (size_t)(ending - file->wanted) : strlen(file->wanted));
    char number[16] = "";
    if (file->number)
        snprintf(number, sizeof number, "-%d", file->number);
    file->number++;
    errno = ENAMETOOLONG;
    return snprintf(file->path, PATH_MAX, "%.*s%s%s", stem, file->wanted, number,
                    file->wanted + stem) < PATH_MAX;
}

bool recording_file_next(struct recording_file *file, struct error *error)
{
    recording_file_close(file);
    while (take_next_name(file)) {
        // It shows all that was on the screen, so it is the user's alone.
        file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file->fd >= 0)
            return true;
        if (errno != EEXIST || file->number > MAX_NUMBER)
            break;
    }
    return fail(error, "cannot record to %.600s: %s", file->path,
                errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

bool recording_file_create(struct recording_file *file, const char *pattern, struct error *error)
{
    *file = (struct recording_file){.fd = -1};
    TEXT_COPY(file->path, pattern);
    if (!expand(pattern, file->wanted))
        return fail(error,
                    "cannot record: the path is too long once it is expanded, or ~ is unknown");
    return recording_file_next(file, error);
}

void recording_file_close(struct recording_file *file)
{
    if (file->fd >= 0 && lseek(file->fd, 0, SEEK_END) == 0)
        unlink(file->path);
    close_fd(&file->fd);
}
