// The values that say where the stream goes.
#pragma once

#include "config/keys.h"

extern const struct value_type recording_value; // char[]: a path with a known ending, or -
extern const struct value_type url_value;       // char[]: a URL with a known scheme
