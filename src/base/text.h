#pragma once

#include "base/util.h"

// Copies into an array, cutting what does not fit.
#define TEXT_COPY(array, text) text_copy(array, sizeof(array), text)
void text_copy(char *buffer, size_t size, const char *text);

// Appends to the string in `buffer`, cutting what does not fit.
void text_append(char *buffer, size_t size, const char *format, ...) PRINTF(3, 4);

// Replaces control characters, so that foreign text can neither forge a line nor drive a terminal.
void text_make_printable(char *text);

// Cuts white space off both ends, in place, and returns the new start.
char *text_trim(char *text);

// How many letters must be added, removed or changed to turn one word into the other, ignoring
// case. Only the first 63 letters count.
int text_distance(const char *a, const char *b);
// A word that is further from all known ones is no misspelling, and the nearest would mislead.
enum {
    MISSPELT = 2
};
