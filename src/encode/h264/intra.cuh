// 8.3.3 and 8.3.4: predicts all of a macroblock's luma, or its chroma, from the samples above it
// and to its left.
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

enum {
    ABOVE_WORDS = 1 + 4 + 2
};

// Luma or chroma of a macroblock, with a word of its neighbour to the left and a row of those
// above.
struct canvas {
    uint32_t words[1 + 16][ABOVE_WORDS];
    uint32_t costs[MODE_COUNT];
};

FUNCTION uint8_t &sample_on(canvas &in, int plane, int x, int y)
{
    return ((uint8_t *)in.words[1 + y])[4 + (plane ? 2 * x + plane - 1 : x)];
}

// The time of a wide keyframe is mostly that of its uncut rows, so they take the quickest type.
FUNCTION bool must_hurry(FRAME, const place &at)
{
    return frame.slice_shift && !at.has_above;
}

// Word `word` of row `row` of a canvas, if that is outside the macroblock.
FUNCTION bool has_edge(const place &at, bool chroma, int row, int word)
{
    return (row || at.has_above) && (word || (at.has_left && !at.begins_strip)) &&
           (word < 5 || (at.has_above_right && !chroma));
}

// For an estimate, before the decoded picture is there.
FUNCTION void load_source_edges(FRAME, canvas &to, const place &at, bool chroma)
{
    EACH_JOB (job, ABOVE_WORDS + (16 >> chroma)) {
        int word = job < ABOVE_WORDS ? job : 0, row = job < ABOVE_WORDS ? 0 : 1 + job - ABOVE_WORDS;
        uint32_t samples = word_at(frame.source, chroma, 16 * at.column + 4 * (word - 1),
                                   (16 >> chroma) * at.row + row - 1);
        to.words[row][word] = has_edge(at, chroma, row, word) ? samples : 0;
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
template <bool chroma> FUNCTION int edge_mean(canvas &from, const place &at, const block &in)
{
    bool above = at.has_above && !(chroma && in.y > in.x && at.has_left);
    bool left = at.has_left && !(chroma && in.x > in.y && at.has_above);
    int sum = 0;
    UNROLL
    for (int i = 0; i < (chroma ? 4 : 16); i++)
        sum += above * sample_on(from, in.plane, chroma * in.x + i, -1) +
               left * sample_on(from, in.plane, -1, chroma * in.y + i);
    int shift = (chroma ? 1 : 3) + above + left;
    return above || left ? (sum + (1 << (shift - 1))) >> shift : 128;
}

template <bool chroma>
FUNCTION predictor predictor_for(canvas &from, const place &at, const block &in)
{
    const int half = chroma ? 4 : 8;
    auto above = [&](int x) { return sample_on(from, in.plane, x, -1); };
    auto left = [&](int y) { return sample_on(from, in.plane, -1, y); };
    predictor p = {};
    UNROLL
    for (int i = 0; i < 4; i++) {
        p.above[i] = above(in.x + i);
        p.left[i] = left(in.y + i);
    }
    UNROLL
    for (int i = 1; i <= half; i++) {
        p.slope_x += i * (above(half - 1 + i) - above(half - 1 - i));
        p.slope_y += i * (left(half - 1 + i) - left(half - 1 - i));
    }
    p.mean = edge_mean<chroma>(from, at, in);
    p.slope_x = ((chroma ? 34 : 5) * p.slope_x + 32) >> 6;
    p.slope_y = ((chroma ? 34 : 5) * p.slope_y + 32) >> 6;
    p.origin = 16 * (above(2 * half - 1) + left(2 * half - 1) + 1) + p.slope_x * (in.x + 1 - half) +
               p.slope_y * (in.y + 1 - half);
    return p;
}

// In every mode a sample is a term for its column plus one for its row, so no lane has to branch.
FUNCTION int predict(const predictor &p, int mode, int i)
{
    int column = (mode == MODE_VERTICAL) * 32 * p.above[i % 4] + (mode == MODE_DC) * 32 * p.mean +
                 (mode == MODE_PLANE) * (p.origin + p.slope_x * (i % 4));
    int row =
        (mode == MODE_HORIZONTAL) * 32 * p.left[i / 4] + (mode == MODE_PLANE) * p.slope_y * (i / 4);
    return clamp((column + row) >> 5, 0, 255);
}

FUNCTION int chroma_mode_number(int mode)
{
    return mode == MODE_PLANE ? mode : MODE_DC - mode;
}

// A bit for each.
FUNCTION unsigned possible_modes(const place &at)
{
    unsigned with_left =
        1 << MODE_DC | at.has_left << MODE_HORIZONTAL | (at.has_left & at.has_above) << MODE_PLANE;
    return at.has_above << MODE_VERTICAL | (at.begins_strip ? 0 : with_left);
}

// The edges are loaded. Returns a score whose candidate is the mode.
template <bool chroma>
FUNCTION uint32_t best_mode(canvas &edges, tile &source, const place &at, const weights &by)
{
    const int blocks = chroma ? 8 : 16, at_once = WARP_LANES / blocks;
    EACH_JOB (mode, MODE_COUNT)
        edges.costs[mode] = 0;
    EACH_LANE (lane) {
        block in = chroma ? chroma_block(lane % blocks) : luma_block(lane % blocks);
        predictor p = predictor_for<chroma>(edges, at, in);
        uint32_t wanted[4];
        block_words(source, in, wanted);
        UNROLL
        for (int first = 0; first < MODE_COUNT; first += at_once) {
            int mode = first + lane / blocks % at_once;
            uint32_t predicted[4] = {};
            UNROLL
            for (int i = 0; i < 16; i++)
                predicted[i / 4] |= uint32_t(predict(p, mode, i)) << i % 4 * 8;
            shared_add(&edges.costs[mode], felt(by, satd(wanted, predicted)));
        }
    }
    uint32_t best = NO_SCORE;
    UNROLL
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        int length = unsigned_length(chroma ? chroma_mode_number(mode) : 1 + mode);
        uint32_t score = score_of(edges.costs[mode] + price(by, length), mode);
        best = (possible_modes(at) >> mode & 1) && score < best ? score : best;
    }
    return best;
}

// Chooses the mode, and returns it.
template <bool chroma>
FUNCTION int predict_intra(canvas &edges, workspace &work, const place &at, const weights &by)
{
    int mode = candidate_in(best_mode<chroma>(edges, work.source, at, by));
    EACH_JOB (job, chroma ? 8 : 16) {
        block in = chroma ? chroma_block(job) : luma_block(job);
        predictor p = predictor_for<chroma>(edges, at, in);
        UNROLL
        for (int i = 0; i < 16; i++)
            block_sample(work.prediction, in, i) = predict(p, mode, i);
    }
    return mode;
}

// The finest quantiser at which an intra macroblock is likely to stay within its bits. That has to
// be known beforehand, since its luma and chroma are coded side by side.
FUNCTION int finest_intra_qp(tile &source)
{
    SHARED int free_from[24]; // each block's quantiser at which it would have no levels
    SHARED uint32_t finest;
    measure_detail(source, free_from, 24);
    EACH_JOB (i, 24) {
        free_from[i] = logarithm(1 + free_from[i]) * 6 / 16 - 8;
        if (i == 0)
            finest = QP_ALWAYS_FITS;
    }
    EACH_JOB (job, QP_ALWAYS_FITS - H264_QP_MIN) {
        int qp = H264_QP_MIN + job, steps[2] = {};
        UNROLL
        for (int i = 0; i < 24; i++)
            steps[i / 16] += max(free_from[i] - qp, 0);
        // Six steps are a bit for each of a block's sixteen samples. Chroma has fewer blocks
        // to even out the error of that.
        if ((steps[0] + steps[1]) * 16 / 6 <= LEVEL_BITS_MAX * 9 / 10 &&
            steps[1] * 16 / 6 <= CHROMA_BITS_MAX * 3 / 4)
            shared_min(&finest, qp);
    }
    return finest;
}
