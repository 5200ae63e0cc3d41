// Creates the file that `[record] path` asks for.
#pragma once

#include <limits.h>

#include "base/error.h"

// Expands ~ and strftime's fields. An existing file is never touched: name.h264 gives way to
// name-1.h264 and so on. Returns the descriptor, or -1.
int recording_file_create(const char *pattern, char path[PATH_MAX], struct error *error);
