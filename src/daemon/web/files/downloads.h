// The user's downloads folder, which is all of the disk that viewers reach. A file is named by one
// component within the opened folder, and no link is followed. These calls wait for the disk, so
// they are not for the daemon's loop.
#pragma once

#include <jansson.h>
#include <limits.h>

#include "base/error.h"

typedef char file_name[NAME_MAX + 1];

struct downloads {
    int fd;
    char path[PATH_MAX];
};

// These two are pure.
bool file_name_check(const char *name, struct error *error);
// "a (2).txt" for number 2, and the name itself for 1. Its stem is cut to make room.
void file_name_vary(file_name varied, const char *name, int number, const char *suffix);

// Makes the folder if need be. The caller closes `fd`, which is -1 after a failure.
bool downloads_open(struct downloads *folder, struct error *error);

// The newest `files`, and how many `more` there are. A new reference.
json_t *downloads_list(const struct downloads *folder, struct error *error);

// These two return a descriptor, or -1.
int downloads_read(const struct downloads *folder, const char *name, int64_t *size,
                   struct error *error);
// A new file for writing, under the first variant of the name that is free.
int downloads_create(const struct downloads *folder, const char *name, const char *suffix,
                     file_name created, struct error *error);
