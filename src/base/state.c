#include "base/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/io.h"
#include "base/log.h"

bool state_path(const char *instance, const char *ending, char path[PATH_MAX], struct error *error)
{
    const char *state = getenv("XDG_STATE_HOME");
    char folder[PATH_MAX];
    if (!home_expand(folder, state && state[0] == '/' ? state : "~/.local/state"))
        return fail(error, "there is no home folder: set XDG_STATE_HOME");
    return snprintf(path, PATH_MAX, "%s/punktd/%s.%s", folder, instance, ending) < PATH_MAX ||
           fail(error, "XDG_STATE_HOME is too long");
}

bool state_store(const char *path, const char *text, struct error *error)
{
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    CLEANUP(close_fd)
    int fd = make_folders_for(path) ? mkostemp(draft, O_CLOEXEC) : -1; // with mode 0600
    if (fd >= 0 && write_all(fd, text, strlen(text)) && fsync(fd) == 0 && rename(draft, path) == 0)
        return true;
    error_set(error, "%.600s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(draft);
    return false;
}

void state_keep_private(const char *path)
{
    struct stat file;
    if (stat(path, &file) == 0 && (file.st_mode & (S_IRWXG | S_IRWXO)))
        log_warning("%s was open to other users%s", path,
                    chmod(path, 0600) == 0 ? ": its mode is 0600 now" : ", and still is");
}
