// Writes H.264's codes, or only counts them. Read as C and as CUDA C++: define FUNCTION and
// shared_or() first.
#pragma once

#include <stdint.h>

struct bits {
    uint32_t *words; // zeroed; the first bit is the highest. NULL: count
    uint32_t position;
};

// `length` is 1 to 32. Others may be writing to the same words.
FUNCTION void put_bits(struct bits *bits, int length, uint32_t value)
{
    if (bits->words && value) {
        uint32_t *word = bits->words + bits->position / 32;
        uint64_t both = (uint64_t)value << (64 - length - bits->position % 32);
        if (both >> 32)
            shared_or(word, (uint32_t)(both >> 32));
        if ((uint32_t)both)
            shared_or(word + 1, (uint32_t)both);
    }
    bits->position += length;
}

// 9.1: Exp-Golomb codes.
FUNCTION int unsigned_length(uint32_t value)
{
    return 63 - 2 * __builtin_clz(value + 1);
}

FUNCTION uint32_t signed_code(int value)
{
    return value > 0 ? 2 * value - 1 : -2 * value;
}

FUNCTION void put_unsigned(struct bits *bits, uint32_t value)
{
    int zeros = unsigned_length(value) / 2;
    bits->position += zeros;
    put_bits(bits, zeros + 1, value + 1);
}

FUNCTION void put_signed(struct bits *bits, int value)
{
    put_unsigned(bits, signed_code(value));
}
