#include "desktop/token.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool find_path(const char *instance, char path[PATH_MAX], struct error *error)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    bool has_state = state && state[0] == '/';
    if (!has_state && !(home && home[0] == '/'))
        return fail(error, "neither XDG_STATE_HOME nor HOME is set");
    return snprintf(path, PATH_MAX, "%s%s/punktd/%s.token", has_state ? state : home,
                    has_state ? "" : "/.local/state", instance) < PATH_MAX ||
           fail(error, "XDG_STATE_HOME is too long");
}

void token_load(const char *instance, const char *purpose, restore_token token)
{
    char path[PATH_MAX], stored_purpose[128];
    struct error none;
    FILE *file = find_path(instance, path, &none) ? fopen(path, "re") : NULL;
    if (!file || fscanf(file, "%255[!-~]\n%127[^\n]", token, stored_purpose) != 2 ||
        strcmp(stored_purpose, purpose) != 0)
        token[0] = '\0';
    if (file)
        fclose(file);
}

// What goes wrong here shows when the file is made.
static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
}

bool token_store(const char *instance, const char *purpose, const char *token, struct error *error)
{
    char path[PATH_MAX], draft[PATH_MAX + 8];
    if (!find_path(instance, path, error))
        return false;
    make_folders(path);
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    CLEANUP(close_fd) int fd = mkostemp(draft, O_CLOEXEC); // with mode 0600
    if (fd >= 0 && dprintf(fd, "%s\n%s\n", token, purpose) > 0 && fsync(fd) == 0 &&
        rename(draft, path) == 0)
        return true;
    error_set(error, "%.600s: %s", path, strerror(errno));
    if (fd >= 0)
        unlink(draft);
    return false;
}

bool token_forget(const char *instance, struct error *error)
{
    char path[PATH_MAX];
    return find_path(instance, path, error) && (unlink(path) == 0 || errno == ENOENT ||
                                                fail(error, "%.600s: %s", path, strerror(errno)));
}
