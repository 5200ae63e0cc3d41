// The kinds of value that keys take, in the spellings that people use.
#pragma once

#include "config/keys.h"

extern const struct value_type keyword_value;   // keyword: one of the key's words
extern const struct value_type text_value;      // char[]: one of the key's words, or any text
extern const struct value_type recording_value; // char[]: a path with a known ending, or -
extern const struct value_type boolean_value;   // bool
extern const struct value_type size_value;      // struct size; the key's word stands for 0x0
extern const struct value_type bitrate_value;   // int, in bits a second
extern const struct value_type fps_value;       // struct fraction
extern const struct value_type gpu_value;       // struct gpu_choice
