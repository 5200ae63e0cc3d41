// 9.2: the code of one part's levels. Only its first symbol depends on the neighbours.
#pragma once

#include "encode/h264/tables.cuh"

#include "encode/h264/bits.h"

enum {
    CHROMA_DC_CONTEXT = -1,
    TOKEN_BITS_MAX = 16
};

FUNCTION void put_code(bits *out, code symbol)
{
    put_bits(out, symbol.length, symbol.value);
}

FUNCTION void put_token(bits *out, int context, int count, int ones)
{
    if (context >= 8)
        put_bits(out, 6, count ? 4 * (count - 1) + ones : 3);
    else
        put_code(out, token_codes[context < 0 ? 3 : min(context / 2, 2)][count][ones]);
}

// 9.2.2.1, backwards.
FUNCTION void put_level(bits *out, int level_code, int suffix_length)
{
    int prefix = level_code >> suffix_length, suffix = level_code & ((1 << suffix_length) - 1);
    int escape = suffix_length ? 15 << suffix_length : 30;
    if (level_code >= escape) {
        prefix = 15;
        suffix = level_code - escape;
        suffix_length = 12;
    } else if (suffix_length == 0 && level_code >= 14) {
        prefix = 14;
        suffix = level_code - 14;
        suffix_length = 4;
    }
    put_bits(out, prefix + 1 + suffix_length, 1 << suffix_length | suffix);
}

// `rest` has a bit for each level that is left after the trailing ones.
FUNCTION void put_levels(bits *out, const int16_t *levels, unsigned rest, int count, int ones)
{
    int suffix_length = count > 10 && ones < 3;
    // After fewer than three ones the next level cannot be a one, which saves two codes.
    for (int saved = ones < 3 ? 2 : 0; rest; saved = 0) {
        int index = highest_bit(rest), size = magnitude(levels[index]);
        rest ^= 1 << index;
        put_level(out, 2 * size - 2 + (levels[index] < 0) - saved, suffix_length);
        suffix_length = max(suffix_length, 1);
        suffix_length += size > 3 << (suffix_length - 1) && suffix_length < 6;
    }
}

FUNCTION void put_runs(bits *out, unsigned present, int count, int size)
{
    int index = highest_bit(present), zeros = index + 1 - count;
    if (count < size)
        put_code(out,
                 size == 4 ? chroma_zeros_codes[count - 1][zeros] : zeros_codes[count - 1][zeros]);
    for (present ^= 1 << index; present && zeros; present ^= 1 << index) {
        int run = index - highest_bit(present) - 1;
        put_code(out, run_codes[min(zeros, 7) - 1][run]);
        zeros -= run;
        index -= run + 1;
    }
}

// `size` levels, of which `present` marks those that are not zero. `context` is nC.
FUNCTION void put_residual(bits *out, const int16_t *levels, int size, unsigned present,
                           int context)
{
    int count = __builtin_popcount(present), ones = 0;
    unsigned rest = present, signs = 0;
    for (; rest && ones < 3 && magnitude(levels[highest_bit(rest)]) == 1; ones++) {
        signs = 2 * signs + (levels[highest_bit(rest)] < 0);
        rest ^= 1 << highest_bit(rest);
    }
    put_token(out, context, count, ones);
    if (ones)
        put_bits(out, ones, signs);
    put_levels(out, levels, rest, count, ones);
    if (count)
        put_runs(out, present, count, size);
}

// Which of a part's sixteen places are coded: a block's DC may be in a part of its own.
struct span {
    int first, size;
};

FUNCTION bool is_chroma_dc(int part)
{
    return part >= PART_CHROMA_DC && part < PART_CHROMA;
}

FUNCTION span span_of(int part, bool intra_16x16)
{
    if (is_chroma_dc(part))
        return {0, 4};
    return part >= PART_CHROMA || (intra_16x16 && part >= PART_LUMA) ? span{1, 15} : span{0, 16};
}
