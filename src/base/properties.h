// Reads the properties of a PipeWire object. One that is missing is "" or 0.
#pragma once

#include <spa/utils/dict.h>
#include <stdlib.h>

static inline const char *property_text(const struct spa_dict *properties, const char *key)
{
    const char *value = properties ? spa_dict_lookup(properties, key) : NULL;
    return value ? value : "";
}

static inline uint64_t property_number(const struct spa_dict *properties, const char *key)
{
    return strtoull(property_text(properties, key), NULL, 10);
}
