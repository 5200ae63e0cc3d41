// 8.7: smooths the edges of blocks.
//
// The standard filters one macroblock after another, each on the results of those before. But an
// edge's influence dies out: a sample depends only on macroblocks from one to its left and two
// above. So a group filters a square with such a border, in the standard's order, and keeps the
// square. That is shifted up and left by four bytes, since later macroblocks change those.
#pragma once

#include "encode/h264/residual.cuh"
#include "encode/h264/vectors.cuh"

enum {
    BORDER_COLUMNS = 1,
    BORDER_ROWS = 2,
    WINDOW_COLUMNS = BORDER_COLUMNS + FILTER_SIDE,
    WINDOW_ROWS = BORDER_ROWS + FILTER_SIDE,
    WINDOW_PITCH = 16 * WINDOW_COLUMNS + 4,
    WINDOW_LUMA_ROWS = 16 * WINDOW_ROWS,
    FIRST_FILTERED_QP = 16,
    STRENGTH_MAX = 4
};

// A macroblock has four vertical edges and then four horizontal ones, each in four stretches.
struct filter_window {
    uint32_t words[TILE_ROWS * WINDOW_ROWS][WINDOW_PITCH / 4];
    alignas(4) uint8_t strengths[WINDOW_ROWS * WINDOW_COLUMNS][8][4];
    uint8_t qps[WINDOW_ROWS * WINDOW_COLUMNS];
};

// 8.7.2.1
FUNCTION int strength_of(FRAME, int index, int edge, int stretch)
{
    bool horizontal = edge >= 4, outer = edge % 4 == 0;
    int x = 4 * (horizontal ? stretch : edge), y = 4 * (horizontal ? edge % 4 : stretch);
    int other = index - (!outer ? 0 : horizontal ? frame.columns : 1);
    int other_x = (x - 4 * !horizontal) & 15, other_y = (y - 4 * horizontal) & 15;
    const motion &a = frame.motions[index], &b = frame.motions[other];
    if (edge % 2 && frame.macroblocks[index].transform_8x8)
        return 0;
    if (is_intra(a) || is_intra(b))
        return outer ? STRENGTH_MAX : 3;
    if (has_levels(frame.macroblocks[index], x, y) ||
        has_levels(frame.macroblocks[other], other_x, other_y))
        return 2;
    vector u = a.vectors[quarter_at(x, y)], v = b.vectors[quarter_at(other_x, other_y)];
    return a.reference != b.reference || magnitude(u.x - v.x) >= 4 || magnitude(u.y - v.y) >= 4;
}

// 8.7.2.4, for one side: `own` and `other` go away from the edge.
FUNCTION void filter_strongly(uint8_t *first, int stride, const int (&own)[3],
                              const int (&other)[3], bool wide)
{
    if (!wide) {
        first[0] = (2 * own[1] + own[0] + other[1] + 2) >> 2;
        return;
    }
    int middle = own[1] + own[0] + other[0];
    first[0] = (own[2] + 2 * middle + other[1] + 4) >> 3;
    first[stride] = (own[2] + middle + 2) >> 2;
    first[2 * stride] = (2 * first[3 * stride] + 3 * own[2] + middle + 4) >> 3;
}

// 8.7.2.2 and 8.7.2.3, on the samples across an edge. `after` is the first behind it.
FUNCTION void filter_line(uint8_t *after, int stride, int strength, int qp, bool chroma)
{
    if (!strength || qp < FIRST_FILTERED_QP)
        return;
    const filter_limit &limit = filter_limits[qp - FIRST_FILTERED_QP];
    const int p[3] = {after[-stride], after[-2 * stride], after[-3 * stride]};
    const int q[3] = {after[0], after[stride], after[2 * stride]};
    int gap = magnitude(p[0] - q[0]);
    if (gap >= limit.alpha || max(magnitude(p[1] - p[0]), magnitude(q[1] - q[0])) >= limit.beta)
        return;
    bool flat_p = !chroma && magnitude(p[2] - p[0]) < limit.beta;
    bool flat_q = !chroma && magnitude(q[2] - q[0]) < limit.beta;
    if (strength == STRENGTH_MAX) {
        bool close = gap < (limit.alpha >> 2) + 2;
        filter_strongly(after - stride, -stride, p, q, flat_p && close);
        filter_strongly(after, stride, q, p, flat_q && close);
        return;
    }
    int clip = limit.clip[strength - 1], most = clip + chroma + flat_p + flat_q;
    int change = clamp((4 * (q[0] - p[0]) + p[1] - q[1] + 4) >> 3, -most, most);
    int middle = (p[0] + q[0] + 1) >> 1;
    after[-stride] = clamp(p[0] + change, 0, 255);
    after[0] = clamp(q[0] - change, 0, 255);
    if (flat_p)
        after[-2 * stride] = p[1] + clamp((p[2] + middle - 2 * p[1]) >> 1, -clip, clip);
    if (flat_q)
        after[stride] = q[1] + clamp((q[2] + middle - 2 * q[1]) >> 1, -clip, clip);
}

// Half of the lanes have luma, and half have chroma, which has every other edge.
FUNCTION void filter_edges(filter_window &in, int macroblock, bool horizontal)
{
    EACH_LANE (lane) {
        bool chroma = lane >= 16;
        int i = lane % 16, row = macroblock / WINDOW_COLUMNS;
        int stretch = !chroma || horizontal ? i / 4 : i % 8 / 2;
        int across = horizontal ? i
                     : chroma   ? i / 8
                                : 0,
            down = horizontal ? 0
                   : chroma   ? i % 8
                              : i;
        int stride = horizontal ? WINDOW_PITCH : 1 + chroma;
        uint8_t *first =
            (uint8_t *)in.words[(chroma ? WINDOW_LUMA_ROWS + 8 * row : 16 * row) + down] +
            macroblock % WINDOW_COLUMNS * 16 + across;
        auto qp_of = [&](int of) { return chroma ? chroma_qp(in.qps[of]) : in.qps[of]; };
        LOOP
        for (int edge = 0; edge < 4; edge++) {
            int strength =
                chroma && edge % 2 ? 0 : in.strengths[macroblock][4 * horizontal + edge][stretch];
            if (!strength)
                continue;
            int other = macroblock - (edge ? 0 : horizontal ? WINDOW_COLUMNS : 1);
            filter_line(first + (4 >> chroma) * edge * stride, stride, strength,
                        (qp_of(macroblock) + qp_of(other) + 1) / 2, chroma);
        }
    }
}

// From `frame.decoded` to the first reference's picture.
FUNCTION void deblock_square(FRAME, int index)
{
    SHARED filter_window in;
    const int count = WINDOW_ROWS * WINDOW_COLUMNS, words = 4 * WINDOW_COLUMNS;
    int across = frame.columns / FILTER_SIDE + 1;
    int left = index % across * FILTER_SIDE - BORDER_COLUMNS,
        top = index / across * FILTER_SIDE - BORDER_ROWS;
    EACH_JOB (i, TILE_ROWS * WINDOW_ROWS * words) {
        int y = i / words;
        bool chroma = y >= WINDOW_LUMA_ROWS;
        in.words[y][i % words] = word_at(frame.decoded, chroma, 16 * left + i % words * 4,
                                         (16 >> chroma) * top + y - chroma * WINDOW_LUMA_ROWS);
    }
    EACH_JOB (job, count * 32) {
        int i = job / 32, edge = job / 4 % 8, x = i % WINDOW_COLUMNS, y = i / WINDOW_COLUMNS;
        int at = (top + y) * frame.columns + left + x;
        bool inside = is_inside(frame, left + x, top + y);
        bool open = (edge == 0 && (!x || left + x == 0)) || (edge == 4 && (!y || top + y == 0));
        in.strengths[i][edge][job % 4] =
            inside && !open ? strength_of(frame, at, edge, job % 4) : 0;
        if (inside && job % 32 == 0)
            in.qps[i] = frame.placements[at].qp;
    }
    LOOP
    for (int i = 0; i < 2 * count; i++) {
        const uint32_t *edges = (const uint32_t *)in.strengths[i / 2][i % 2 * 4];
        if (edges[0] | edges[1] | edges[2] | edges[3])
            filter_edges(in, i / 2, i % 2);
    }
    EACH_JOB (i, TILE_ROWS * FILTER_SIDE * 4 * FILTER_SIDE) {
        int row = i / (4 * FILTER_SIDE), word = 4 * BORDER_COLUMNS - 1 + i % (4 * FILTER_SIDE);
        bool chroma = row >= 16 * FILTER_SIDE;
        row += ((16 * BORDER_ROWS - 4) >> chroma) - chroma * 16 * FILTER_SIDE;
        int x = 16 * left + 4 * word, y = (16 >> chroma) * top + row;
        if (x >= 0 && x < frame.decoded.width && y >= 0 && y < frame.decoded.height >> chroma)
            *(uint32_t *)(row_of(picture_at(frame, frame.references[0].picture), chroma, y) + x) =
                in.words[chroma * WINDOW_LUMA_ROWS + row][word];
    }
}
