// Where a macroblock is, its samples, and how they get to and from a picture.
#pragma once

#include "encode/h264/lanes.cuh"

enum {
    LUMA_ROWS = 16,
    TILE_ROWS = 24 // then 8 of Cb, Cr pairs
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
    int column, row, index, slice;
    bool has_left, has_above, has_above_right; // in its slice
    // An intra macroblock waits for its neighbours, so a row of them would be coded one at a time.
    // Rows are therefore cut into strips, none of which reads the one to its left. A keyframe
    // cannot cut the rows with nothing above them.
    bool begins_strip;
};

FUNCTION int slice_start(FRAME, int slice)
{
    return clamp(slice * frame.slice_size - frame.slice_shift, 0, frame.rows * frame.columns);
}

FUNCTION place place_at(FRAME, int column, int row)
{
    int index = row * frame.columns + column,
        slice = unsigned(index + frame.slice_shift) / frame.slice_size;
    int before = index - slice_start(frame, slice);
    bool left = column && before, above = before >= frame.columns;
    return {.column = column,
            .row = row,
            .index = index,
            .slice = slice,
            .has_left = left,
            .has_above = above,
            .has_above_right = above && column + 1 < frame.columns,
            .begins_strip = left && unsigned(column) % frame.strip_columns == 0 &&
                            (above || frame.reference_count)};
}

FUNCTION place place_of(FRAME, int index)
{
    return place_at(frame, index % frame.columns, index / frame.columns);
}

FUNCTION bool is_inside(FRAME, int column, int row)
{
    return unsigned(column) < unsigned(frame.columns) && unsigned(row) < unsigned(frame.rows);
}

// The index of a macroblock nearby, or of the nearest to it in the picture.
FUNCTION int index_near(FRAME, const place &at, int across, int down)
{
    return clamp(at.row + down, 0, frame.rows - 1) * frame.columns +
           clamp(at.column + across, 0, frame.columns - 1);
}

// The loop is unrolled, since a variable index would copy all the arguments into each thread.
FUNCTION bool has_changed(FRAME, int column, int row)
{
    UNROLL
    for (int i = 0; i < REGION_RECTS; i++) {
        if (unsigned(column - frame.changed[i].x) < unsigned(frame.changed[i].width) &&
            unsigned(row - frame.changed[i].y) < unsigned(frame.changed[i].height))
            return true;
    }
    return false;
}

FUNCTION picture picture_at(FRAME, uint8_t *bytes)
{
    return {bytes, frame.decoded.pitch, frame.decoded.width, frame.decoded.height};
}

// Beyond a picture's edge its last samples go on.
FUNCTION uint8_t *row_of(const picture &in, bool chroma, int y)
{
    return in.bytes + (chroma * in.height + clamp(y, 0, (in.height >> chroma) - 1)) * in.pitch;
}

// The four bytes from `x`, a multiple of four. Every pitch is one too, and every width is even.
FUNCTION uint32_t word_at(const picture &in, bool chroma, int x, int y)
{
    uint32_t word = *(const uint32_t *)(row_of(in, chroma, y) + clamp(x, 0, (in.width - 1) & ~3));
    if (x >= 0 && x + 4 <= in.width)
        return word;
    uint32_t pair = x < 0 || in.width % 4 ? word & 0xffff : word >> 16;
    uint32_t beyond = chroma ? pair * 0x10001 : (x < 0 ? pair & 0xff : pair >> 8) * 0x01010101;
    return x >= 0 && x < in.width ? pair | beyond << 16 : beyond;
}

// The start of a macroblock's row `y`.
FUNCTION tile_row *tile_row_in(const picture &in, const place &at, int y)
{
    bool chroma = y >= LUMA_ROWS;
    return (tile_row *)row_of(in, chroma, (16 >> chroma) * at.row + y % LUMA_ROWS) + at.column;
}

FUNCTION void load_row(tile &to, const picture &from, const place &at, int y)
{
    bool chroma = y >= LUMA_ROWS;
    if (16 * at.column + 16 <= from.width) {
        to.rows[y] = *tile_row_in(from, at, y);
        return;
    }
    LOOP
    for (int i = 0; i < 4; i++)
        to.rows[y].words[i] =
            word_at(from, chroma, 16 * at.column + 4 * i, (16 >> chroma) * at.row + y % LUMA_ROWS);
}

FUNCTION void load_tile(tile &to, const picture &from, const place &at)
{
    EACH_JOB (y, TILE_ROWS)
        load_row(to, from, at, y);
}

// One of the 24 parts that are 4x4 samples, and its corner within its plane of the macroblock.
// Plane 0 is luma, 1 Cb and 2 Cr.
struct block {
    int plane, x, y;
};

// 6.4.3: luma goes by quarters, and by quarters within each.
FUNCTION block luma_block(int i)
{
    return {0, (i & 1) * 4 + (i & 4) * 2, (i & 2) * 2 + (i & 8)};
}

FUNCTION block chroma_block(int i)
{
    return {1 + i / 4, (i & 1) * 4, (i & 2) * 2};
}

FUNCTION int part_at(int plane, int x, int y)
{
    int quarter = (x & 4) / 4 + (y & 4) / 2;
    return plane ? PART_CHROMA + 4 * (plane - 1) + quarter
                 : PART_LUMA + quarter + (x & 8) / 2 + (y & 8);
}

FUNCTION int quarter_at(int x, int y)
{
    return (x & 8) / 8 + (y & 8) / 4;
}

// `i` counts the block's samples row by row.
FUNCTION uint8_t &block_sample(tile &in, const block &at, int i)
{
    int x = at.x + i % 4, y = at.y + i / 4;
    return at.plane ? in.rows[LUMA_ROWS + y].bytes[2 * x + at.plane - 1] : in.rows[y].bytes[x];
}

// A word for each row.
FUNCTION void block_words(const tile &in, const block &at, uint32_t (&words)[4])
{
    UNROLL
    for (int y = 0; y < 4; y++) {
        const uint32_t *row =
            in.rows[(at.plane ? LUMA_ROWS : 0) + at.y + y].words + at.x / (at.plane ? 2 : 4);
        auto own_two = [&](uint32_t pairs) {
            pairs = pairs >> 8 * (at.plane - 1) & 0x00ff00ff;
            return (pairs | pairs >> 8) & 0xffff;
        };
        words[y] = at.plane ? own_two(row[0]) | own_two(row[1]) << 16 : row[0];
    }
}

// 8x8 luma samples: the rows of the left half, and of the right.
struct patch {
    uint32_t words[2][8];
};

FUNCTION patch patch_of(const tile &in, int quarter)
{
    patch result;
    UNROLL
    for (int i = 0; i < 16; i++)
        result.words[i % 2][i / 2] =
            in.rows[quarter / 2 * 8 + i / 2].words[quarter % 2 * 2 + i % 2];
    return result;
}

// The eight bytes of a row of a patch.
struct alignas(8) word_pair {
    uint32_t left, right;
};

FUNCTION patch source_patch(FRAME, int x, int y)
{
    patch result;
    bool within = x + 8 <= frame.source.width;
    UNROLL
    for (int i = 0; i < 8; i++) {
        word_pair row = within ? *(const word_pair *)(row_of(frame.source, false, y + i) + x)
                               : word_pair{word_at(frame.source, false, x, y + i),
                                           word_at(frame.source, false, x + 4, y + i)};
        result.words[0][i] = row.left;
        result.words[1][i] = row.right;
    }
    return result;
}
