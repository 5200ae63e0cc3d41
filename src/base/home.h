// The user's home folder: HOME, or else the account's, as cron and containers may set none.
#pragma once

#include <limits.h>

#include "base/util.h"

// Copies a path with the home folder in place of the ~ of a leading ~/. Returns false if there is
// no such folder, or the result does not fit. Any thread may call.
bool home_expand(char path[PATH_MAX], const char *typed);

// The folder that user-dirs.dirs names for a kind of file, such as "DOWNLOAD", or else `usual`.
bool home_find_folder(char path[PATH_MAX], const char *kind, const char *usual);
// The same from one line of that file, with ~ for $HOME. False for any other line.
bool home_read_folder(char path[PATH_MAX], const char *kind, const char *line);
