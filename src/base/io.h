// Whole reads and writes on blocking descriptors, and the folders for a new file.
#pragma once

#include "base/util.h"

// Both return false with errno set; a read that meets the end sets EPIPE.
bool write_all(int fd, const void *data, size_t size);
bool read_all(int fd, void *data, size_t size);

// Makes the missing folders of a file's path, for the user alone. Returns false with errno set.
bool make_folders_for(const char *path);

// Whether `fd` became readable within `timeout` nanoseconds.
bool wait_readable(int fd, int64_t timeout);
