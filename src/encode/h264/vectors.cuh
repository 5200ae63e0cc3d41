// 8.4.1: the vector that a decoder expects, from those of the neighbours.
#pragma once

#include "encode/h264/tile.cuh"

#include "encode/h264/bits.h"

enum {
    VECTOR_RANGE = 480 // in pixels. Level 3.1 and up allow 511
};

FUNCTION bool operator==(vector a, vector b)
{
    return a.x == b.x && a.y == b.y;
}

FUNCTION vector vector_of(int x, int y)
{
    return {int16_t(clamp(x, -4 * VECTOR_RANGE, 4 * VECTOR_RANGE)),
            int16_t(clamp(y, -4 * VECTOR_RANGE, 4 * VECTOR_RANGE))};
}

FUNCTION int vector_bits(vector coded, vector expected)
{
    return unsigned_length(signed_code(coded.x - expected.x)) +
           unsigned_length(signed_code(coded.y - expected.y));
}

FUNCTION motion whole_motion(vector by, int reference)
{
    return {{by, by, by, by}, INTER_16X16, int8_t(reference)};
}

FUNCTION motion intra_motion(int type)
{
    return {{}, uint8_t(type), -1};
}

FUNCTION bool is_intra(const motion &of)
{
    return of.reference < 0;
}

// The first quarter of the partition that has `quarter`. An inter type has a bit for each split.
FUNCTION int leader_of(int type, int quarter)
{
    return quarter & ((type & INTER_16X8 ? 2 : 0) | (type & INTER_8X16 ? 1 : 0));
}

FUNCTION int partitions_in(int type)
{
    return 1 << __builtin_popcount(type);
}

FUNCTION int16_t median(int a, int b, int c)
{
    return max(min(a, b), min(max(a, b), c));
}

FUNCTION vector median(vector a, vector b, vector c)
{
    return {median(a.x, b.x, c.x), median(a.y, b.y, c.y)};
}

// A macroblock in a grid of motions, which need not hold its own yet.
struct surroundings {
    place at;
    const motion *centre;
    int stride;
};

FUNCTION surroundings surroundings_of(FRAME, const place &at)
{
    return {at, frame.motions + at.index, frame.columns};
}

struct neighbour {
    vector by;
    int reference;
    bool exists;
};

// Of the 8x8 block at x, y, counted from the macroblock's first.
FUNCTION neighbour neighbour_at(const surroundings &around, const motion &own, int x, int y)
{
    const place &at = around.at;
    bool exists = x < 0   ? at.has_left && (y >= 0 || at.has_above)
                  : x > 1 ? y < 0 && at.has_above_right
                          : y >= 0 || at.has_above;
    if (!exists)
        return {{}, -1, false};
    const motion &of = x < 0 || y < 0 ? around.centre[(y >> 1) * around.stride + (x >> 1)] : own;
    return {of.vectors[(x & 1) + 2 * (y & 1)], of.reference, true};
}

// 8.4.1.3, for the partition that `quarter` leads. `own` is read only for those before it.
FUNCTION vector expected_vector(const surroundings &around, const motion &own, int type,
                                int quarter, int reference)
{
    int x = quarter % 2, y = quarter / 2, width = type & INTER_8X16 ? 1 : 2;
    neighbour a = neighbour_at(around, own, x - 1, y), b = neighbour_at(around, own, x, y - 1);
    neighbour c = neighbour_at(around, own, x + width, y - 1);
    if (!c.exists)
        c = neighbour_at(around, own, x - 1, y - 1);
    bool as_a = a.reference == reference, as_b = b.reference == reference,
         as_c = c.reference == reference;
    if (type == INTER_16X8 && (y ? as_a : as_b))
        return y ? a.by : b.by;
    if (type == INTER_8X16 && (x ? as_c : as_a))
        return x ? c.by : a.by;
    if (!b.exists && !c.exists)
        return a.by;
    if (as_a + as_b + as_c == 1)
        return as_a ? a.by : as_b ? b.by : c.by;
    return median(a.by, b.by, c.by);
}

// 8.4.1.1: if not, a skip has the expected vector.
FUNCTION bool skips_in_place(const surroundings &around)
{
    const motion &unread = *around.centre;
    auto holds_still = [&](int x, int y) {
        neighbour beside = neighbour_at(around, unread, x, y);
        return !beside.exists || (beside.reference == 0 && beside.by == vector{});
    };
    return holds_still(-1, 0) || holds_still(0, -1);
}

// Whether it would be skipped if it had no levels.
FUNCTION bool can_skip(FRAME, const place &at)
{
    const motion &own = frame.motions[at.index];
    surroundings around = surroundings_of(frame, at);
    return own.type == INTER_16X16 && own.reference == 0 &&
           own.vectors[0] == (skips_in_place(around)
                                  ? vector{}
                                  : expected_vector(around, own, INTER_16X16, 0, 0));
}
