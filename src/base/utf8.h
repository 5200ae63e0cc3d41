// Reads text in UTF-8.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Returns the character at `*text`, which is before `end`, and moves on past it. What is not UTF-8
// reads as 0.
static inline uint32_t utf8_next(const uint8_t **text, const uint8_t *end)
{
    static const uint32_t least[] = {1, 0x80, 0x800, 0x10000}; // that needs so many more bytes
    const uint8_t *at = *text;
    int more = (*at >= 0xc0) + (*at >= 0xe0) + (*at >= 0xf0), lacking = more;
    bool starts = *at < 0x80 || (more && *at < 0xf8);
    uint32_t code = *at++ & (more ? 0x3f >> more : 0x7f);
    for (; lacking && at < end && (*at & 0xc0) == 0x80; lacking--)
        code = code << 6 | (*at++ & 0x3f);
    *text = at;
    bool is_character = code >= least[more] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return starts && !lacking && is_character ? code : 0;
}
