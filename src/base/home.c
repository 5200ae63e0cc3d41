#include "base/home.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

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
