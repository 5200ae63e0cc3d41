// 8.3.3 and 8.3.4: predicts a macroblock from the samples above it and to its left.
#pragma once

#include "encode/h264/residual.cuh"

// Luma's numbers for them.
enum {
    MODE_VERTICAL,
    MODE_HORIZONTAL,
    MODE_DC,
    MODE_PLANE,
    MODE_COUNT
};

struct intra_search {
    // For each plane. Both begin with the corner.
    uint8_t above[3][17], left[3][17];
    uint32_t costs[2][MODE_COUNT]; // of luma, and of chroma
};

// Volatile, since another group may have written them a moment ago.
FUNCTION void load_edges(intra_search &search, const picture &from, const place &at)
{
    EACH_LANE (lane) {
        int plane = lane < 16 ? 0 : lane / 8 - 1, size = plane ? 8 : 16, i = lane % size;
        int x = at.column * size, y = at.row * size;
        auto edge = [&](bool exists, int dx, int dy) -> uint8_t {
            return exists ? *(volatile uint8_t *)sample_at(from, plane, x + dx, y + dy) : 0;
        };
        uint8_t above = edge(at.has_above, i, -1), left = edge(at.has_left, -1, i);
        uint8_t corner = edge(i == 0 && at.has_above && at.has_left, -1, -1);
        search.above[plane][1 + i] = above;
        search.left[plane][1 + i] = left;
        if (i == 0)
            search.above[plane][0] = search.left[plane][0] = corner;
        if (lane < 2 * MODE_COUNT)
            search.costs[lane / MODE_COUNT][lane % MODE_COUNT] = 0;
    }
}

// All that the four modes need for one block.
struct predictor {
    int above[4], left[4];
    int mean;
    int origin, slope_x, slope_y; // in 32nds
};

// A luma block takes the mean of all the edges. A chroma block takes what lies beside it, and of
// that only the side that it touches, if it touches just one.
FUNCTION int edge_mean(const intra_search &search, const place &at, const block &in)
{
    bool above = at.has_above && !(in.plane && in.y > in.x && at.has_left);
    bool left = at.has_left && !(in.plane && in.x > in.y && at.has_above);
    int size = in.plane ? 4 : 16, x = in.plane ? in.x : 0, y = in.plane ? in.y : 0, sum = 0;
    for (int i = 1; i <= size; i++)
        sum += above * search.above[in.plane][x + i] + left * search.left[in.plane][y + i];
    int shift = (in.plane ? 1 : 3) + above + left;
    return above || left ? (sum + (1 << (shift - 1))) >> shift : 128;
}

FUNCTION int edge_slope(const uint8_t *edge, int half)
{
    int sum = 0;
    for (int i = 1; i <= half; i++)
        sum += i * (edge[half + i] - edge[half - i]);
    return ((half == 8 ? 5 : 34) * sum + 32) >> 6;
}

FUNCTION predictor predictor_for(const intra_search &search, const place &at, const block &in)
{
    const uint8_t *above = search.above[in.plane], *left = search.left[in.plane];
    int half = in.plane ? 4 : 8;
    predictor p;
    UNROLL
    for (int i = 0; i < 4; i++) {
        p.above[i] = above[1 + in.x + i];
        p.left[i] = left[1 + in.y + i];
    }
    p.mean = edge_mean(search, at, in);
    p.slope_x = edge_slope(above, half);
    p.slope_y = edge_slope(left, half);
    p.origin = 16 * (above[2 * half] + left[2 * half] + 1) + p.slope_x * (in.x + 1 - half) +
               p.slope_y * (in.y + 1 - half);
    return p;
}

FUNCTION int predict(const predictor &p, int mode, int i)
{
    int plane = clamp((p.origin + p.slope_x * (i % 4) + p.slope_y * (i / 4)) >> 5, 0, 255);
    return mode == MODE_VERTICAL     ? p.above[i % 4]
           : mode == MODE_HORIZONTAL ? p.left[i / 4]
           : mode == MODE_DC         ? p.mean
                                     : plane;
}

// `edges` is the decoded picture, or the source for an estimate before that is there.
FUNCTION void rate_intra_modes(intra_search &search, workspace &work, const picture &edges,
                               const place &at)
{
    load_edges(search, edges, at);
    EACH_LANE (part) {
        if (!is_block(part))
            continue;
        block in = block_of(part);
        predictor p = predictor_for(search, at, in);
        UNROLL
        for (int mode = 0; mode < MODE_COUNT; mode++) {
            int differences[16];
            UNROLL
            for (int i = 0; i < 16; i++)
                differences[i] = block_sample(work.source, in, i) - predict(p, mode, i);
            shared_add(&search.costs[in.plane > 0][mode], roughness(differences));
        }
    }
}

FUNCTION int chroma_mode_number(int mode)
{
    return mode == MODE_PLANE ? mode : MODE_DC - mode;
}

FUNCTION int best_mode(FRAME, const intra_search &search, const place &at, bool chroma)
{
    int best = INT32_MAX;
    UNROLL
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        bool possible = (at.has_above || mode == MODE_HORIZONTAL || mode == MODE_DC) &&
                        (at.has_left || mode == MODE_VERTICAL || mode == MODE_DC);
        int length = unsigned_length(chroma ? chroma_mode_number(mode) : 1 + mode);
        if (possible)
            best =
                min(best, (search.costs[chroma][mode] + frame.vector_lambda * length) * MODE_COUNT +
                              mode);
    }
    return best % MODE_COUNT;
}

// Its neighbours above and to the left are decoded.
FUNCTION void code_intra(FRAME, const place &at, workspace &work, intra_search &search)
{
    rate_intra_modes(search, work, frame.decoded, at);
    int luma_mode = best_mode(frame, search, at, false),
        chroma_mode = best_mode(frame, search, at, true);
    EACH_LANE (part) {
        if (part == PART_HEADER) {
            macroblock &self = frame.macroblocks[at.index];
            self.vector = {};
            self.intra = true;
            self.luma_mode = luma_mode;
            self.chroma_mode = chroma_mode_number(chroma_mode);
        } else if (is_block(part)) {
            block in = block_of(part);
            predictor p = predictor_for(search, at, in);
            UNROLL
            for (int i = 0; i < 16; i++)
                block_sample(work.prediction, in, i) =
                    predict(p, in.plane ? chroma_mode : luma_mode, i);
        }
    }
    code_residual(frame, at, work, true);
}
