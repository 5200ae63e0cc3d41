// The kinds of value that keys take, in the spellings that people use.
#pragma once

#include "config/config.h"

struct key;

// A kind of value. `parse` leaves `field` alone when it fails, and says what it expected.
struct value_type {
    bool (*parse)(const struct key *key, const char *text, void *field, struct error *error);
    void (*format)(const void *field, char *text, size_t size);
};

struct key {
    const char *section;
    const char *name;
    const char *default_value;
    const struct value_type *type;
    const char *words;   // the keywords that it takes, with spaces between them
    size_t offset, size; // of its field in struct config
    unsigned effects;    // enum config_effect
};

extern const struct value_type keyword_value;      // keyword: one of the key's words
extern const struct value_type text_value;         // char[]: one of the key's words, or any text
extern const struct value_type boolean_value;      // bool
extern const struct value_type audio_value;        // char[]: auto, none, or a PipeWire node's name
extern const struct value_type microphone_value;   // likewise
extern const struct value_type size_value;         // struct size; the key's word stands for 0x0
extern const struct value_type monitor_size_value; // the same, but 0x0 is written as auto
extern const struct value_type bitrate_value;      // int, in bits a second
extern const struct value_type fps_value;          // struct fraction
extern const struct value_type gpu_value;          // struct gpu_choice
extern const struct value_type replay_value;       // int, in seconds; 0: none

// In seconds, as people write it: "2h", "1h 30min", "7 days". 0 for anything else.
double duration_of(const char *text);

// For kinds that build on these. `words` has spaces between them, and case is ignored.
bool is_one_of(const char *words, const char *text);
bool parse_text(const struct key *key, const char *text, void *field, struct error *error);
void format_text(const void *field, char *text, size_t size);
