// The file that `[record] path` asks for, and those that follow it.
#pragma once

#include <limits.h>

#include "base/error.h"

struct recording_file {
    char wanted[PATH_MAX]; // with ~ and strftime's fields expanded
    int number;            // of the next name to try
    char path[PATH_MAX];
    int fd;
};

// An existing file is never touched: name.mkv gives way to name-1.mkv and so on.
bool recording_file_create(struct recording_file *file, const char *pattern, struct error *error);

// Closes the file, and creates the one with the next free number.
bool recording_file_next(struct recording_file *file, struct error *error);

// A file that stayed empty is removed. Safe after a failure.
void recording_file_close(struct recording_file *file);
