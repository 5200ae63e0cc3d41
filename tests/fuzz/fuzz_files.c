// One line as a file's name from a viewer, as a line of user-dirs.dirs, and as a link's lifetime.
#include <jansson.h>

#include "base/home.h"
#include "daemon/client/tokens.h"
#include "daemon/web/files/downloads.h"
#include "fuzz.h"

static bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL;
}

// Whatever is made of a name that passes stays in the folder.
static void try_name(const char *name)
{
    struct error error = spoilt_error();
    if (!file_name_check(name, &error)) {
        REQUIRE(is_explained(&error));
        return;
    }
    REQUIRE(!strchr(name, '/') && strcmp(name, "..") != 0);
    file_name varied;
    file_name_vary(varied, name, 1, "");
    REQUIRE(strcmp(varied, name) == 0);
    file_name_vary(varied, name, 9999, ".part");
    REQUIRE(file_name_check(varied, &error) && strstr(varied, " (9999)"));
    REQUIRE(is_utf8(varied) || !is_utf8(name));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    char *line = take_line(&input), path[PATH_MAX];
    struct error error = spoilt_error();
    int64_t seconds = 0;
    try_name(line);
    if (home_read_folder(path, "DOWNLOAD", line))
        REQUIRE(IS_STRING(path) && (path[0] == '/' || strncmp(path, "~/", 2) == 0));
    if (lifetime_parse(&seconds, line, &error))
        REQUIRE(seconds >= 1 && seconds <= LIFETIME_MAX);
    else
        REQUIRE(is_explained(&error));
    free(line);
    return 0;
}
