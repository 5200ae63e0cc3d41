// Numbers of 1 to 8 bytes in a message or a file, little-endian or big-endian.
#pragma once

#include <stdint.h>

static inline uint64_t get_le(const uint8_t *at, int size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | at[size];
    return value;
}

static inline uint64_t get_be(const uint8_t *at, int size)
{
    uint64_t value = 0;
    for (int i = 0; i < size; i++)
        value = value << 8 | at[i];
    return value;
}

static inline void put_le(uint8_t *at, int size, uint64_t value)
{
    for (int i = 0; i < size; i++, value >>= 8)
        at[i] = (uint8_t)value;
}

static inline void put_be(uint8_t *at, int size, uint64_t value)
{
    for (; size--; value >>= 8)
        at[size] = (uint8_t)value;
}
