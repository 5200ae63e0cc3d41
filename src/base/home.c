#include "base/home.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

bool home_expand(char path[PATH_MAX], const char *typed)
{
    bool is_at_home = strncmp(typed, "~/", 2) == 0;
    const char *home = is_at_home ? getenv("HOME") : "";
    struct passwd entry, *user = NULL;
    char strings[2 * PATH_MAX];
    if (is_at_home && !(home && home[0] == '/')) {
        getpwuid_r(getuid(), &entry, strings, sizeof strings, &user);
        home = user ? user->pw_dir : NULL;
    }
    path[0] = '\0';
    return home && snprintf(path, PATH_MAX, "%s%s", home, typed + is_at_home) < PATH_MAX;
}

bool home_read_folder(char path[PATH_MAX], const char *kind, const char *line)
{
    int start = 0;
    char named[16] = "";
    sscanf(line, " XDG_%15[A-Z]_DIR = \"%n", named, &start);
    const char *at = line + start;
    bool is_at_home = strncmp(at, "$HOME/", strlen("$HOME/")) == 0;
    if (!start || strcmp(named, kind) != 0 || (!is_at_home && *at != '/'))
        return false;
    size_t length = 0;
    if (is_at_home) {
        path[length++] = '~';
        at += strlen("$HOME");
    }
    while (*at && *at != '"' && length < PATH_MAX - 1) {
        at += at[0] == '\\' && at[1];
        path[length++] = *at++;
    }
    path[length] = '\0';
    return *at == '"';
}

// Whether user-dirs.dirs names one.
static bool find_chosen_folder(char path[PATH_MAX], const char *kind)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    char settings[PATH_MAX], line[PATH_MAX], named[PATH_MAX];
    if (!home_expand(settings, config && config[0] == '/' ? config : "~/.config"))
        return false;
    text_append(settings, sizeof settings, "/user-dirs.dirs");
    FILE *file = fopen(settings, "re");
    if (!file)
        return false;
    bool is_found = false;
    while (fgets(line, sizeof line, file)) {
        if (home_read_folder(named, kind, line))
            is_found = home_expand(path, named);
    }
    fclose(file);
    return is_found;
}

// That is how user-dirs.dirs says that there is no such folder.
static bool is_home(const char *path)
{
    char home_path[PATH_MAX];
    struct stat home, folder;
    return home_expand(home_path, "~/") && stat(home_path, &home) == 0 &&
           stat(path, &folder) == 0 && home.st_dev == folder.st_dev && home.st_ino == folder.st_ino;
}

bool home_find_folder(char path[PATH_MAX], const char *kind, const char *usual)
{
    return (find_chosen_folder(path, kind) && !is_home(path)) || home_expand(path, usual);
}
