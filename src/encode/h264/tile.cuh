// A macroblock's samples, and how they get to and from a picture.
#pragma once

#include "encode/h264/lanes.cuh"

enum {
    TILE_ROWS = 24 // 16 of luma, then 8 of Cb, Cr pairs
};

struct alignas(16) tile_row {
    union {
        uint8_t bytes[16];
        uint32_t words[4];
    };
};

struct tile {
    tile_row rows[TILE_ROWS];
};

// Which macroblock.
struct place {
    int column, row, index;
    bool has_left, has_above; // in its slice
};

FUNCTION place place_at(FRAME, int column, int row)
{
    return {column, row, row * frame.columns + column, column > 0, row % frame.slice_rows > 0};
}

FUNCTION place place_of(FRAME, int index)
{
    return place_at(frame, index % frame.columns, index / frame.columns);
}

// The loop is unrolled, since a variable index would copy all the arguments into each thread.
FUNCTION bool has_changed(FRAME, int column, int row)
{
    bool changed = false;
    UNROLL
    for (int i = 0; i < REGION_RECTS; i++) {
        changed |= unsigned(column - frame.changed[i].x) < unsigned(frame.changed[i].width) &&
                   unsigned(row - frame.changed[i].y) < unsigned(frame.changed[i].height);
    }
    return changed;
}

// Plane 0 is luma, 1 Cb and 2 Cr. Beyond a picture's edge its last sample goes on.
FUNCTION uint8_t *sample_at(const picture &from, int plane, int x, int y)
{
    if (plane == 0)
        return from.bytes + clamp(y, 0, from.height - 1) * from.pitch + clamp(x, 0, from.width - 1);
    return from.bytes + (from.height + clamp(y, 0, from.height / 2 - 1)) * from.pitch +
           2 * clamp(x, 0, from.width / 2 - 1) + plane - 1;
}

// Where byte `x` of a macroblock's row `y` is.
FUNCTION uint8_t *tile_byte(const picture &in, int column, int row, int x, int y)
{
    return y < 16 ? sample_at(in, 0, 16 * column + x, 16 * row + y)
                  : sample_at(in, 1 + x % 2, 8 * column + x / 2, 8 * row + y - 16);
}

FUNCTION void load_row(tile_row &to, const picture &from, int column, int row, int y)
{
    if (16 * column + 16 <= from.width) {
        to = *(const tile_row *)tile_byte(from, column, row, 0, y);
        return;
    }
    UNROLL
    for (int x = 0; x < 16; x++)
        to.bytes[x] = *tile_byte(from, column, row, x, y);
}

FUNCTION void load_tile(tile &to, const picture &from, const place &at)
{
    EACH_LANE (y) {
        if (y < TILE_ROWS)
            load_row(to.rows[y], from, at.column, at.row, y);
    }
}

FUNCTION void store_tile(FRAME, const place &at, const tile &from)
{
    EACH_LANE (y) {
        if (y < TILE_ROWS)
            *(tile_row *)tile_byte(frame.decoded, at.column, at.row, 0, y) = from.rows[y];
    }
}

// One of the 24 parts that are 4x4 samples, and its corner within its plane of the macroblock.
struct block {
    int plane, x, y;
};

FUNCTION bool is_luma_block(int part)
{
    return part >= PART_LUMA && part < PART_CHROMA_DC;
}

FUNCTION bool is_block(int part)
{
    return is_luma_block(part) || (part >= PART_CHROMA && part < PART_COUNT);
}

// 6.4.3: luma goes by quarters, and by quarters within each.
FUNCTION block block_of(int part)
{
    int i = part - PART_LUMA, j = part - PART_CHROMA;
    return j < 0 ? block{0, (i & 1) * 4 + (i & 4) * 2, (i & 2) * 2 + (i & 8)}
                 : block{1 + j / 4, (j & 1) * 4, (j & 2) * 2};
}

FUNCTION int part_at(int plane, int x, int y)
{
    int quarter = (x & 4) / 4 + (y & 4) / 2;
    return plane ? PART_CHROMA + 4 * (plane - 1) + quarter
                 : PART_LUMA + quarter + (x & 8) / 2 + (y & 8);
}

// `i` counts the block's samples row by row.
FUNCTION uint8_t &block_sample(tile &in, const block &at, int i)
{
    int x = at.x + i % 4, y = at.y + i / 4;
    return at.plane ? in.rows[16 + y].bytes[2 * x + at.plane - 1] : in.rows[y].bytes[x];
}
