#include "desktop/connectors.h"

#include <fcntl.h>
#include <glob.h>

#include "base/util.h"

// It says connected, disconnected or unknown.
static bool is_connected(const char *status_path)
{
    char first = 0;
    CLEANUP(close_fd) int fd = open(status_path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &first, 1) == 1 && first == 'c';
}

bool connectors_have_monitor(void)
{
    glob_t paths = {0};
    bool found = false;
    glob("/sys/class/drm/card*-*/status", GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && !found; i++)
        found = is_connected(paths.gl_pathv[i]);
    globfree(&paths);
    return found;
}
