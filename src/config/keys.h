// The table of keys, which drives parsing, the defaults and `punktd check`.
#pragma once

#include "config/values.h"

enum {
    KEY_LIMIT = 64
};
extern const struct key config_keys[];
extern const size_t config_key_count;

// Ignores case. For a name that does not exist, the error offers the nearest one.
const struct key *key_find(const char *section, const char *name, struct error *error);
bool section_exists(const char *section, struct error *error);

// `fields` is what the key's offset counts from. The error names the key.
bool key_set(const struct key *key, void *fields, const char *value, struct error *error);
