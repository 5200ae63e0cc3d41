// Turns the difference between a macroblock and its prediction into levels, and those back into
// the samples that a decoder will get.
#pragma once

#include "encode/h264/cavlc.cuh"
#include "encode/h264/tile.cuh"
#include "encode/h264/transform.cuh"

enum {
    PATTERN_LUMA = 15,
    PATTERN_CHROMA_DC = 16,
    PATTERN_CHROMA = 32,
    HEADER_BITS_MAX = 80,
    USUAL_HEADER_BITS = 20, // that a skip would save, with the tokens of empty blocks
    // What a bit is worth, in 256ths of a squared quantiser step. For a frame taken alone it would
    // be 34, but on a screen most of what is coded stays for long.
    LEVEL_LAMBDA = 26
};

// The rows of 18 fall into different banks of shared memory.
struct workspace {
    tile source, prediction, decoded;
    int16_t coefficients[PART_COUNT][18], levels[PART_COUNT][18]; // in zig-zag order
    int dc[PART_COUNT]; // of a block whose DC is coded apart
    uint8_t counts[PART_COUNT];
    uint32_t pattern, bits, profit, overflows;
};

FUNCTION int qp_of(FRAME, int part)
{
    return part < PART_CHROMA_DC || frame.qp < 30 ? frame.qp : chroma_qps[frame.qp - 30];
}

FUNCTION constexpr int odd_frequencies(int index)
{
    return (zig_zag(index) & 1) + (zig_zag(index) >> 2 & 1);
}

FUNCTION void subtract_prediction(workspace &work, const block &at, int (&differences)[16])
{
    UNROLL
    for (int i = 0; i < 16; i++)
        differences[i] = block_sample(work.source, at, i) - block_sample(work.prediction, at, i);
}

FUNCTION void transform_block(workspace &work, int part)
{
    int v[16];
    subtract_prediction(work, block_of(part), v);
    both_ways<forward_line>(v);
    UNROLL
    for (int i = 0; i < 16; i++)
        work.coefficients[part][i] = v[zig_zag(i)];
}

FUNCTION void transform_luma_dc(workspace &work)
{
    int v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[i] = work.coefficients[part_at(0, i % 4 * 4, i / 4 * 4)][0];
    both_ways<hadamard_line>(v);
    UNROLL
    for (int i = 0; i < 16; i++)
        work.coefficients[PART_LUMA_DC][i] = v[zig_zag(i)] / 2;
}

FUNCTION void transform_chroma_dc(workspace &work, int part)
{
    int v[4], first = PART_CHROMA + 4 * (part - PART_CHROMA_DC);
    UNROLL
    for (int i = 0; i < 4; i++)
        v[i] = work.coefficients[first + i][0];
    hadamard_square(v[0], v[1], v[2], v[3]);
    UNROLL
    for (int i = 0; i < 4; i++)
        work.coefficients[part][i] = v[i];
}

struct quantised {
    unsigned present; // a bit for each level of the span that is not zero
    int gain;         // the squared error that they remove, in 256ths of a squared step
};

// The inverse of a scale. The two transforms together multiply by 16, 20 or 25.
FUNCTION int reciprocal(int qp, int odd)
{
    int divisor = scales[qp % 6][odd] * (odd == 0 ? 16 : odd == 1 ? 20 : 25);
    return ((1 << 21) + divisor / 2) / divisor;
}

// Leaves out all from zig-zag place `limit` on.
FUNCTION quantised quantise(workspace &work, int part, int qp, bool intra, int limit)
{
    span coded = span_of(part, intra);
    bool dc = !is_block(part);
    const int factors[3] = {reciprocal(qp, 0), reciprocal(qp, dc ? 0 : 1),
                            reciprocal(qp, dc ? 0 : 2)};
    // In 16ths of a step. Rounding down more often than up saves more bits than it costs.
    int shift = 11 + qp / 6 + dc, rounding = intra ? 6 : 4;
    quantised result = {};
    UNROLL
    for (int i = 0; i < 16; i++) {
        bool kept = i >= coded.first && i < min(coded.first + coded.size, limit);
        int coefficient = kept ? work.coefficients[part][i] : 0;
        int steps = magnitude(coefficient) * factors[odd_frequencies(i)] >> shift;
        int level = (steps + rounding) / 16;
        work.levels[part][i] = coefficient < 0 ? -level : level;
        result.present |= (level != 0) << i;
        result.gain += level > 8 ? 1 << 14 : 16 * level * (2 * steps - 16 * level);
    }
    result.present >>= coded.first;
    return result;
}

FUNCTION int pattern_bit(int part)
{
    if (is_luma_block(part))
        return 1 << (part - PART_LUMA) / 4;
    return part >= PART_CHROMA ? PATTERN_CHROMA : is_chroma_dc(part) ? PATTERN_CHROMA_DC : 0;
}

// Levels that are not worth their bits are dropped.
FUNCTION void choose_levels(FRAME, workspace &work, int part, bool intra, int limit)
{
    quantised chosen = quantise(work, part, qp_of(frame, part), intra, limit);
    int count = __builtin_popcount(chosen.present);
    work.counts[part] = 0;
    if (!count)
        return;
    // The neighbours' counts are not known yet. They tend to be like this one's.
    span coded = span_of(part, intra);
    bits trial = {};
    put_residual(&trial, work.levels[part] + coded.first, coded.size, chosen.present,
                 is_chroma_dc(part) ? CHROMA_DC_CONTEXT : count);
    int profit = chosen.gain - LEVEL_LAMBDA * int(trial.position - 1);
    if (profit <= 0)
        return;
    work.counts[part] = count;
    shared_or(&work.pattern, pattern_bit(part));
    shared_add(&work.bits, trial.position);
    shared_add(&work.profit, profit);
}

FUNCTION int level_at(const workspace &work, int part, int index)
{
    return work.counts[part] ? work.levels[part][index] : 0;
}

FUNCTION int scale_of(int qp, int odd)
{
    return scales[qp % 6][odd] << qp / 6;
}

// 8.5.10
FUNCTION void decode_luma_dc(workspace &work, int qp)
{
    int v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[zig_zag(i)] = level_at(work, PART_LUMA_DC, i);
    both_ways<hadamard_line>(v);
    UNROLL
    for (int i = 0; i < 16; i++)
        work.dc[part_at(0, i % 4 * 4, i / 4 * 4)] = (v[i] * scale_of(qp, 0) + 2) >> 2;
}

// 8.5.11
FUNCTION void decode_chroma_dc(workspace &work, int part, int qp)
{
    int v[4], first = PART_CHROMA + 4 * (part - PART_CHROMA_DC);
    UNROLL
    for (int i = 0; i < 4; i++)
        v[i] = level_at(work, part, i);
    hadamard_square(v[0], v[1], v[2], v[3]);
    UNROLL
    for (int i = 0; i < 4; i++)
        work.dc[first + i] = v[i] * scale_of(qp, 0) >> 1;
}

// 8.5.12, which forbids values beyond 16 bits on the way. The results are at risk, since each
// gathers the errors of sixteen levels. A value between the two passes has those of four.
FUNCTION void decode_block(workspace &work, int part, int qp, bool intra)
{
    const int factors[3] = {scale_of(qp, 0), scale_of(qp, 1), scale_of(qp, 2)};
    int v[16], largest = 0;
    UNROLL
    for (int i = 0; i < 16; i++) {
        v[zig_zag(i)] = level_at(work, part, i) * factors[odd_frequencies(i)];
        largest = max(largest, magnitude(v[zig_zag(i)]));
    }
    if (span_of(part, intra).first)
        v[0] = work.dc[part];
    both_ways<inverse_line>(v);
    block at = block_of(part);
    UNROLL
    for (int i = 0; i < 16; i++) {
        largest = max(largest, magnitude(v[i]));
        block_sample(work.decoded, at, i) =
            clamp(block_sample(work.prediction, at, i) + ((v[i] + 32) >> 6), 0, 255);
    }
    if (largest > INT16_MAX - 32)
        shared_or(&work.overflows, 1);
}

FUNCTION void decode(FRAME, workspace &work, bool intra)
{
    EACH_LANE (part) {
        if (part == PART_LUMA_DC && intra)
            decode_luma_dc(work, frame.qp);
        else if (is_chroma_dc(part))
            decode_chroma_dc(work, part, qp_of(frame, part));
    }
    EACH_LANE (part) {
        if (is_block(part))
            decode_block(work, part, qp_of(frame, part), intra);
    }
}

// Noise can take more bits than a macroblock may have, or overflow a decoder's arithmetic. It then
// loses its highest frequencies until it does neither. Returns false if nothing is worth coding.
FUNCTION bool find_legal_levels(FRAME, workspace &work, bool intra)
{
    const int bits_max = MACROBLOCK_BITS - HEADER_BITS_MAX - PART_COUNT * TOKEN_BITS_MAX;
    for (int limit = 16;; limit--) {
        EACH_LANE (lane) {
            if (lane == 0)
                work.pattern = work.bits = work.profit = work.overflows = 0;
        }
        EACH_LANE (part) {
            if (part < PART_COUNT)
                choose_levels(frame, work, part, intra, limit);
        }
        if (!work.bits || (!intra && work.profit <= unsigned(LEVEL_LAMBDA * USUAL_HEADER_BITS)))
            return false;
        if (work.bits > bits_max)
            continue;
        decode(frame, work, intra);
        if (!work.overflows)
            return true;
    }
}

// With no levels, `work.prediction` is the macroblock.
FUNCTION void store_macroblock(FRAME, const place &at, const workspace &work, bool intra,
                               bool has_levels)
{
    macroblock &self = frame.macroblocks[at.index];
    store_tile(frame, at, has_levels ? work.decoded : work.prediction);
    EACH_LANE (part) {
        if (part >= PART_COUNT)
            continue;
        int count = self.counts[part] = has_levels ? work.counts[part] : 0;
        if (count)
            __builtin_memcpy(__builtin_assume_aligned(frame.levels[at.index].parts[part], 16),
                             __builtin_assume_aligned(work.levels[part], 4), sizeof(int16_t[16]));
        if (part != PART_HEADER)
            continue;
        // An intra macroblock codes all of its luma or none, and chroma's AC implies its DC.
        int pattern = has_levels ? work.pattern : 0;
        if (intra && (pattern & PATTERN_LUMA))
            pattern |= PATTERN_LUMA;
        self.pattern = pattern & PATTERN_CHROMA ? pattern & ~PATTERN_CHROMA_DC : pattern;
    }
}

// `work.source` and `work.prediction` are filled.
FUNCTION void code_residual(FRAME, const place &at, workspace &work, bool intra)
{
    EACH_LANE (part) {
        if (is_block(part))
            transform_block(work, part);
    }
    EACH_LANE (part) {
        if (part == PART_LUMA_DC && intra)
            transform_luma_dc(work);
        else if (is_chroma_dc(part))
            transform_chroma_dc(work, part);
    }
    store_macroblock(frame, at, work, intra, find_legal_levels(frame, work, intra));
}
