// Turns the difference between a macroblock and its prediction into levels, and those back into
// the samples that a decoder will get. Levels that are not worth their bits are dropped.
#pragma once

#include "encode/h264/cavlc.cuh"
#include "encode/h264/costs.cuh"

enum {
    // A list is a part's levels. Luma has sixteen more, to try the 8x8 transform beside the 4x4.
    LIST_OF_8X8 = PART_COUNT,
    LIST_COUNT = LIST_OF_8X8 + 16,
    CHROMA_PATTERN_DC = 1,
    CHROMA_PATTERN_AC = 2,
    // The tokens may be longer than they were thought, once the neighbours' counts are known.
    HEADER_BITS_MAX = 240,
    LEVEL_BITS_MAX = MACROBLOCK_BITS - HEADER_BITS_MAX - 27 * (TOKEN_BITS_MAX - 1),
    CHROMA_BITS_MAX = 1300,
    QP_ALWAYS_FITS = 30,
    STEPS_MAX = 1000 // that are counted as an error, so that their squares can be summed
};

// Of some levels: their cost, how much lower that is than with none, and their bits.
struct outcome {
    int cost, profit, bits;
};

// The rows of 18 fall into different banks of shared memory.
struct workspace {
    tile source, prediction, decoded;
    int16_t coefficients[LIST_COUNT][18], levels[LIST_COUNT][18]; // in zig-zag order
    int16_t between[4][8][10];                                    // a transform's two passes
    int dc[PART_COUNT]; // of a block whose DC is coded apart
    uint8_t counts[LIST_COUNT];
    outcome lists[WARP_LANES], groups[8];
    bool overflows;
};

// What was chosen for luma, or for chroma.
struct residual {
    int pattern, profit, bits;
    bool transform_8x8;
    bool cut; // it has lost its highest frequencies
};

FUNCTION int chroma_qp(int qp)
{
    return qp < 30 ? qp : chroma_qps[qp - 30];
}

FUNCTION int level_bit_price(bool intra, bool chroma)
{
    return intra ? INTRA_BIT_PRICE : chroma ? CHROMA_BIT_PRICE : LUMA_BIT_PRICE;
}

// In 32nds of a step.
FUNCTION int steps_of(int coefficient, int qp, int reciprocal)
{
    int shift = 11 + qp / 6u;
    return (magnitude(coefficient) * reciprocal + (1 << shift >> 1)) >> shift;
}

template <int size> FUNCTION int scaled(int level, int qp, frequency of)
{
    int value = level * (of.scale << qp / 6u);
    return size == 4 ? value : (value + 2) >> 2;
}

FUNCTION void transform_block(workspace &work, int part, const block &at)
{
    int v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[i] = block_sample(work.source, at, i) - block_sample(work.prediction, at, i);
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

// A lane for each column of each quarter, and then for each row.
FUNCTION void transform_8x8(workspace &work)
{
    EACH_LANE (lane) {
        int q = lane / 8, x = q % 2 * 8 + lane % 8, v[8];
        UNROLL
        for (int y = 0; y < 8; y++)
            v[y] = work.source.rows[q / 2 * 8 + y].bytes[x] -
                   work.prediction.rows[q / 2 * 8 + y].bytes[x];
        forward_line(v);
        UNROLL
        for (int y = 0; y < 8; y++)
            work.between[q][y][lane % 8] = v[y];
    }
    EACH_LANE (lane) {
        int q = lane / 8, y = lane % 8, v[8];
        const auto frequencies = frequencies_of<8>(0, y);
        UNROLL
        for (int x = 0; x < 8; x++)
            v[x] = work.between[q][y][x];
        forward_line(v);
        UNROLL
        for (int x = 0; x < 8; x++) {
            int index = frequencies.at[x].index;
            work.coefficients[LIST_OF_8X8 + 4 * q + index % 4][index / 4] = v[x];
        }
    }
}

FUNCTION void transform_luma(workspace &work, bool intra)
{
    EACH_JOB (i, 16)
        transform_block(work, PART_LUMA + i, luma_block(i));
    if (intra) {
        ONE_LANE ()
            transform_luma_dc(work);
    } else {
        transform_8x8(work);
    }
}

FUNCTION void transform_chroma(workspace &work)
{
    EACH_JOB (i, 8)
        transform_block(work, PART_CHROMA + i, chroma_block(i));
    EACH_JOB (plane, 2) {
        int v[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            v[i] = work.coefficients[PART_CHROMA + 4 * plane + i][0];
        hadamard_square(v[0], v[1], v[2], v[3]);
        UNROLL
        for (int i = 0; i < 4; i++)
            work.coefficients[PART_CHROMA_DC + plane][i] = v[i];
    }
}

// The neighbours' counts are not known yet. They tend to be like this one's.
FUNCTION int list_bits(const int16_t *levels, span coded, unsigned present)
{
    bits trial = {};
    put_residual(&trial, levels + coded.first, coded.size, present >> coded.first,
                 coded.size == 4 ? CHROMA_DC_CONTEXT : __builtin_popcount(present));
    return trial.position;
}

// Leaves out all from zig-zag place `limit` on. `intra` means 16x16 here.
FUNCTION outcome choose_levels(workspace &work, int list, int qp, bool intra, int limit)
{
    span coded = span_of(list < LIST_OF_8X8 ? list : PART_LUMA, intra);
    int kind = list >= LIST_OF_8X8    ? LIST_8X8 + list % 4
               : list == PART_LUMA_DC ? LIST_LUMA_DC
               : coded.size == 4      ? LIST_CHROMA_DC
               : coded.first          ? LIST_AC
                                      : LIST_4X4;
    const list_reciprocals factors = reciprocals.at[qp % 6u][kind];
    int bit = level_bit_price(intra, list >= PART_CHROMA_DC && list < LIST_OF_8X8);
    int threshold = intra ? INTRA_THRESHOLD : INTER_THRESHOLD, steps[16], largest = 0, energy = 0;
    UNROLL
    for (int i = 0; i < 16; i++) {
        steps[i] =
            steps_of(work.coefficients[list][i], qp, factors.pairs[i / 2] >> i % 2 * 16 & 0xffff);
        largest = max(largest, steps[i]);
        energy += min(steps[i], STEPS_MAX) * min(steps[i], STEPS_MAX);
    }
    const outcome empty = {energy + bit, -bit, 1};
    work.counts[list] = 0;
    if (largest < threshold)
        return empty;

    int run = 0, error = 0;
    unsigned present = 0;
    UNROLL
    for (int i = 0; i < 16; i++) {
        int level = steps[i] < threshold + run || i >= limit
                        ? 0
                        : (steps[i] + (intra ? INTRA_ROUNDING : INTER_ROUNDING)) >> 5;
        int left = min(steps[i] - 32 * level, STEPS_MAX);
        work.levels[list][i] = work.coefficients[list][i] < 0 ? -level : level;
        present |= (level != 0) << i;
        run = level ? 0 : min(run + 1, THRESHOLD_RUN);
        error += left * left;
    }
    int length = present ? list_bits(work.levels[list], coded, present) : 1,
        cost = error + bit * length;
    if (cost >= empty.cost)
        return empty;
    work.counts[list] = __builtin_popcount(present);
    return {cost, energy - cost, length};
}

// The pattern can drop some lists only together. `job` is the first one's in `work.lists`.
FUNCTION outcome keep_or_drop(workspace &work, int list, int job, int count, int overhead)
{
    outcome sum = {overhead, -overhead, 0};
    for (int i = job; i < job + count; i++)
        sum = {sum.cost + work.lists[i].cost, sum.profit + work.lists[i].profit,
               sum.bits + work.lists[i].bits};
    if (sum.profit > 0)
        return sum;
    for (int i = list; i < list + count; i++)
        work.counts[i] = 0;
    return {sum.cost + sum.profit, 0, 0};
}

// For parts whose DCs are coded apart: those lists come first.
FUNCTION void choose_dc_and_ac(workspace &work, bool chroma, int qp, bool intra, int limit)
{
    int first = chroma ? PART_CHROMA_DC : PART_LUMA_DC, dcs = chroma ? 2 : 1, acs = chroma ? 8 : 16;
    EACH_JOB (i, dcs + acs)
        work.lists[i] = choose_levels(work, first + i, qp, intra, limit);
    EACH_JOB (ac, 2) {
        int overhead = ac ? CHROMA_AC_BITS : chroma ? CHROMA_DC_BITS : 0;
        work.groups[ac] = keep_or_drop(work, first + ac * dcs, ac * dcs, ac ? acs : dcs,
                                       overhead * level_bit_price(intra, chroma));
    }
}

FUNCTION residual choose_chroma(workspace &work, int qp, bool intra, int limit)
{
    choose_dc_and_ac(work, true, chroma_qp(qp), intra, limit);
    const outcome &dc = work.groups[0], &ac = work.groups[1];
    return {ac.bits   ? CHROMA_PATTERN_AC
            : dc.bits ? CHROMA_PATTERN_DC
                      : 0,
            dc.profit + ac.profit, dc.bits + ac.bits};
}

FUNCTION residual choose_luma_16x16(workspace &work, int qp, int limit)
{
    choose_dc_and_ac(work, false, qp, true, limit);
    const outcome &dc = work.groups[0], &ac = work.groups[1];
    return {ac.bits ? 15 : 0, dc.profit + ac.profit, dc.bits + ac.bits};
}

// Tries both transforms.
FUNCTION residual choose_inter_luma(workspace &work, int qp, int limit)
{
    auto list_of = [](int job) { return job < 16 ? PART_LUMA + job : LIST_OF_8X8 + job - 16; };
    EACH_LANE (job)
        work.lists[job] = choose_levels(work, list_of(job), qp, false, limit);
    EACH_JOB (q, 8)
        work.groups[q] = keep_or_drop(work, list_of(4 * q), 4 * q, 4, 0);
    int saving = LUMA_BIT_PRICE;
    UNROLL
    for (int q = 0; q < 4; q++)
        saving += work.groups[q].cost - work.groups[4 + q].cost;
    residual chosen = {};
    UNROLL
    for (int q = 0; q < 4; q++) {
        const outcome &quarter = work.groups[(saving > 0 ? 4 : 0) + q];
        chosen = {chosen.pattern | (quarter.bits > 0) << q, chosen.profit + quarter.profit,
                  chosen.bits + quarter.bits};
    }
    chosen.transform_8x8 = saving > 0 && chosen.pattern;
    return chosen;
}

FUNCTION int level_at(const workspace &work, int list, int index)
{
    return work.counts[list] ? work.levels[list][index] : 0;
}

template <int count> FUNCTION void check_range(workspace &work, const int (&v)[count])
{
    if (overflows(v))
        work.overflows = true; // all who write it agree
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
        work.dc[part_at(0, i % 4 * 4, i / 4 * 4)] = (v[i] * step_of(qp) + 2) >> 2;
}

// 8.5.11
FUNCTION void decode_chroma_dc(workspace &work, int plane, int qp)
{
    int v[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        v[i] = level_at(work, PART_CHROMA_DC + plane, i);
    hadamard_square(v[0], v[1], v[2], v[3]);
    UNROLL
    for (int i = 0; i < 4; i++)
        work.dc[PART_CHROMA + 4 * plane + i] = v[i] * step_of(qp) >> 1;
}

FUNCTION int restored(int predicted, int difference)
{
    return clamp(predicted + ((difference + 32) >> 6), 0, 255);
}

// 8.5.12. A value between the two passes is no larger than the results.
FUNCTION void decode_block(workspace &work, int part, const block &at, int qp, bool dc_apart)
{
    const frequency_row<4> frequencies[2] = {frequencies_of<4>(qp, 0), frequencies_of<4>(qp, 1)};
    int v[16];
    UNROLL
    for (int i = 0; i < 16; i++)
        v[zig_zag(i)] = scaled<4>(level_at(work, part, i), qp,
                                  frequencies[zig_zag(i) / 4 % 2].at[zig_zag(i) % 2]);
    if (dc_apart)
        v[0] = work.dc[part];
    check_range(work, v);
    both_ways<inverse_line>(v);
    check_range(work, v);
    UNROLL
    for (int i = 0; i < 16; i++)
        block_sample(work.decoded, at, i) = restored(block_sample(work.prediction, at, i), v[i]);
}

// The first pass of an inverse transform, on a row of scaled levels.
template <int size> FUNCTION void inverse_row(workspace &work, int slot, int y, int (&v)[size])
{
    check_range(work, v);
    inverse_line(v);
    check_range(work, v);
    UNROLL
    for (int x = 0; x < size; x++)
        work.between[slot][y][x] = v[x];
}

template <int size> FUNCTION void inverse_column(workspace &work, int slot, int x, int (&v)[size])
{
    UNROLL
    for (int y = 0; y < size; y++)
        v[y] = work.between[slot][y][x];
    inverse_line(v);
    check_range(work, v);
}

FUNCTION void decode_8x8(workspace &work, int qp)
{
    EACH_LANE (lane) {
        int v[8];
        const auto frequencies = frequencies_of<8>(qp, lane % 8);
        UNROLL
        for (int x = 0; x < 8; x++) {
            frequency of = frequencies.at[x];
            v[x] = scaled<8>(
                level_at(work, LIST_OF_8X8 + lane / 8 * 4 + of.index % 4, of.index / 4), qp, of);
        }
        inverse_row(work, lane / 8, lane % 8, v);
    }
    EACH_LANE (lane) {
        int q = lane / 8, x = q % 2 * 8 + lane % 8, v[8];
        inverse_column(work, q, lane % 8, v);
        UNROLL
        for (int y = 0; y < 8; y++)
            work.decoded.rows[q / 2 * 8 + y].bytes[x] =
                restored(work.prediction.rows[q / 2 * 8 + y].bytes[x], v[y]);
    }
}

FUNCTION void keep_prediction(workspace &work, int first, int end)
{
    EACH_JOB (y, end - first)
        work.decoded.rows[first + y] = work.prediction.rows[first + y];
}

// Noise can take more bits than a macroblock may have, or overflow a decoder's arithmetic. It then
// loses its highest frequencies until it does neither. `code` is given the zig-zag place to stop
// at.
template <typename coder, typename judge>
FUNCTION residual within_bounds(workspace &work, judge fits, coder code)
{
    LOOP
    for (int limit = 16;; limit--) {
        ONE_LANE ()
            work.overflows = false;
        residual chosen = code(limit);
        chosen.cut = limit < 16;
        if (fits(chosen.bits) && !work.overflows)
            return chosen;
    }
}

// These take `work.source` and `work.prediction`, and fill their rows of `work.decoded`.
FUNCTION residual code_chroma(workspace &work, int qp, bool intra)
{
    transform_chroma(work);
    return within_bounds(
        work, [](int bits) { return bits <= CHROMA_BITS_MAX; },
        [&](int limit) {
            residual chosen = choose_chroma(work, qp, intra, limit);
            if (!chosen.pattern) {
                keep_prediction(work, LUMA_ROWS, TILE_ROWS);
                return chosen;
            }
            EACH_JOB (plane, 2)
                decode_chroma_dc(work, plane, chroma_qp(qp));
            EACH_JOB (i, 8)
                decode_block(work, PART_CHROMA + i, chroma_block(i), chroma_qp(qp), true);
            return chosen;
        });
}

template <typename judge>
FUNCTION residual code_luma(workspace &work, int qp, bool intra, judge fits)
{
    transform_luma(work, intra);
    return within_bounds(work, fits, [&](int limit) {
        residual chosen =
            intra ? choose_luma_16x16(work, qp, limit) : choose_inter_luma(work, qp, limit);
        if (!chosen.bits) {
            keep_prediction(work, 0, LUMA_ROWS);
        } else if (chosen.transform_8x8) {
            decode_8x8(work, qp);
        } else {
            EACH_JOB (only, intra)
                decode_luma_dc(work, qp);
            EACH_JOB (i, 16)
                decode_block(work, PART_LUMA + i, luma_block(i), qp, intra);
        }
        return chosen;
    });
}

FUNCTION void store_list(FRAME, const place &at, const workspace &work, int part, int list,
                         bool coded)
{
    int count = frame.macroblocks[at.index].counts[part] = coded ? work.counts[list] : 0;
    if (count)
        __builtin_memcpy(__builtin_assume_aligned(frame.levels[at.index].parts[part], 16),
                         __builtin_assume_aligned(work.levels[list], 4), sizeof(int16_t[16]));
}

FUNCTION void store_luma_levels(FRAME, const place &at, const workspace &work,
                                const residual &chosen, int qp, bool intra_16x16)
{
    EACH_JOB (i, 16)
        store_list(frame, at, work, PART_LUMA + i,
                   (chosen.transform_8x8 ? LIST_OF_8X8 : PART_LUMA) + i, chosen.pattern);
    ONE_LANE () {
        store_list(frame, at, work, PART_LUMA_DC, PART_LUMA_DC, intra_16x16);
        frame.macroblocks[at.index].qp = qp;
        frame.macroblocks[at.index].luma_pattern = chosen.pattern;
        frame.macroblocks[at.index].transform_8x8 = chosen.transform_8x8;
    }
}

FUNCTION void store_chroma_levels(FRAME, const place &at, const workspace &work,
                                  const residual &chosen)
{
    EACH_JOB (i, PART_COUNT - PART_CHROMA_DC)
        store_list(frame, at, work, PART_CHROMA_DC + i, PART_CHROMA_DC + i, chosen.pattern);
    ONE_LANE ()
        frame.macroblocks[at.index].chroma_pattern = chosen.pattern;
}

// Of the transform block that has the luma sample at x, y.
FUNCTION bool has_levels(const macroblock &of, int x, int y)
{
    return of.transform_8x8 ? of.luma_pattern >> quarter_at(x, y) & 1 : of.counts[part_at(0, x, y)];
}

FUNCTION bool is_worth_coding(const residual &luma, const residual &chroma, bool can_skip)
{
    return luma.profit + chroma.profit > (can_skip ? UNSKIPPED_BITS * LUMA_BIT_PRICE : 0);
}
