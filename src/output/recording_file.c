#include "output/recording_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

enum {
    MAX_NUMBER = 99999
};

static const char *home_folder(void)
{
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(getuid());
    return user ? user->pw_dir : home ? home : "";
}

static bool expand(const char *pattern, char path[PATH_MAX])
{
    bool at_home = strncmp(pattern, "~/", 2) == 0;
    text_copy(path, PATH_MAX, at_home ? home_folder() : "");
    size_t used = strlen(path);
    time_t now = time(NULL);
    struct tm local;
    localtime_r(&now, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" // the user's format is the point
    return strftime(path + used, PATH_MAX - used, pattern + at_home, &local) > 0;
#pragma GCC diagnostic pop
}

static int create_new(const char *wanted, char path[PATH_MAX])
{
    const char *ending = strrchr(wanted, '.');
    text_copy(path, PATH_MAX, wanted);
    for (int number = 1;; number++) {
        // It shows all that was on the screen, so it is the user's alone.
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST || !ending || number > MAX_NUMBER)
            return fd;
        if (snprintf(path, PATH_MAX, "%.*s-%d%s", (int)(ending - wanted), wanted, number, ending) >=
            PATH_MAX) {
            errno = ENAMETOOLONG;
            return -1;
        }
    }
}

int recording_file_create(const char *pattern, char path[PATH_MAX], struct error *error)
{
    char wanted[PATH_MAX];
    if (!expand(pattern, wanted)) {
        error_set(error, "cannot record: the path is too long once it is expanded");
        return -1;
    }
    int fd = create_new(wanted, path);
    if (fd < 0)
        error_set(error, "cannot record to %.600s: %s", path,
                  errno == ENOENT ? "its folder does not exist" : strerror(errno));
    return fd;
}
