// The settings in host.conf.
#pragma once

#include <limits.h>
#include <stdio.h>

#include "base/error.h"
#include "base/gpu_choice.h"

struct size {
    int width, height;
};

struct fraction {
    int numerator, denominator;
};

// One of a key's fixed choices, in lower case.
typedef char keyword[16];

// Holds no pointers: the daemon hands it to the engine as it is.
struct config {
    keyword source;
    char node[256];
    char monitor[64];
    struct size monitor_size;
    bool cursor;

    keyword encoder;
    keyword route;
    struct gpu_choice gpu;
    keyword codec;
    keyword chroma;
    keyword depth;
    int bitrate;
    struct fraction fps;
    struct size size; // 0x0: the source's

    char record_path[PATH_MAX]; // as typed; empty: no recording
};

void config_defaults(struct config *config);

// Reads the file at `path` over the defaults. With no path it reads the user's default file, if
// there is one. An error starts with FILE:LINE:.
bool config_load(struct config *config, const char *path, struct error *error);

// The same for a file's contents; `name` stands in errors.
bool config_parse(struct config *config, const char *name, const char *text, size_t length,
                  struct error *error);

// Sets one key, as the line `key = value` under `[section]` would.
bool config_set(struct config *config, const char *section, const char *key, const char *value,
                struct error *error);

// Writes a file that loads to the same settings.
void config_print(const struct config *config, FILE *file);
