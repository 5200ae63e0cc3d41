// 9.3.2 and 9.3.3.1: turns a macroblock into CABAC's bins, each with its context.
#pragma once

#include "encode/h264/cabac_tables.cuh"
#include "encode/h264/syntax.cuh"

// Table 9-34: where each syntax element's contexts begin. Those from 399 are moved down to 277.
enum {
    CONTEXT_TYPE_IN_I = 3,
    CONTEXT_SKIP = 11,
    CONTEXT_TYPE_IN_P = 14,
    CONTEXT_INTRA_TYPE_IN_P = 17,
    CONTEXT_SUB_TYPE = 21,
    CONTEXT_VECTOR_X = 40,
    CONTEXT_VECTOR_Y = 47,
    CONTEXT_REFERENCE = 54,
    CONTEXT_QP_DELTA = 60,
    CONTEXT_CHROMA_MODE = 64,
    CONTEXT_EXPECTED_MODE = 68,
    CONTEXT_OTHER_MODE = 69,
    CONTEXT_LUMA_PATTERN = 73,
    CONTEXT_CHROMA_PATTERN = 77,
    CONTEXT_CODED_BLOCK = 85,
    CONTEXT_TERMINATE = 276,
    CONTEXT_TRANSFORM = 277,
    CONTEXT_BYPASS = CONTEXTS
};

// Table 9-42, and the first contexts of each.
enum {
    CATEGORY_LUMA_DC,
    CATEGORY_LUMA_AC,
    CATEGORY_LUMA_4X4,
    CATEGORY_CHROMA_DC,
    CATEGORY_CHROMA_AC,
    CATEGORY_LUMA_8X8
};

TABLE struct alignas(8) category_contexts {
    uint16_t significant, last, level;
} categories[] = {{105, 166, 227}, {120, 181, 237}, {134, 195, 247},
                  {149, 210, 257}, {152, 213, 266}, {280, 295, 304}};

// A bin is its context, and below that its value.
struct bin_writer {
    static const bool writes = true;
    uint16_t *next;
};

// Contexts are not worked out for it: the neighbours may not be ready.
struct bin_counter {
    static const bool writes = false;
    int count;
};

FUNCTION void put_bin(bin_writer &out, int context, bool value)
{
    *out.next++ = 2 * context + value;
}

FUNCTION void put_bin(bin_counter &out, int, bool)
{
    out.count++;
}

// `value` ones, and a zero unless there are `most`. The context goes on from `second` to `last`.
FUNCTION void put_unary(bin_writer &out, int value, int most, int first, int second, int last)
{
    LOOP
    for (int i = 0; i < min(value + 1, most); i++)
        put_bin(out, i ? min(second + i - 1, last) : first, i < value);
}

FUNCTION void put_unary(bin_counter &out, int value, int most, int, int, int)
{
    out.count += min(value + 1, most);
}

// 9.3.2.3: what is left of a value after its unary part.
template <typename sink> FUNCTION void put_exp_golomb(sink &out, int value, int order)
{
    int length = highest_bit(value + (1 << order));
    put_unary(out, length - order, INT16_MAX, CONTEXT_BYPASS, CONTEXT_BYPASS, CONTEXT_BYPASS);
    LOOP
    for (int i = length - 1; i >= 0; i--)
        put_bin(out, CONTEXT_BYPASS, (value + (1 << order)) >> i & 1);
}

// Counts the macroblocks to the left and above for which `holds`, the second `weight` times.
template <typename sink, typename function>
FUNCTION int count_neighbours(FRAME, sink &, const place &at, int weight, function holds)
{
    return sink::writes ? (at.has_left && holds(at.index - 1)) +
                              weight * (at.has_above && holds(at.index - frame.columns))
                        : 0;
}

// The same for the blocks beside the one at x, y, in a plane of `side` samples. `value_at` takes a
// macroblock's index and a place in it.
template <typename sink, typename function>
FUNCTION int sum_beside(FRAME, sink &, const place &at, int x, int y, int side, int weight,
                        int outside, function value_at)
{
    if (!sink::writes)
        return 0;
    int left = x || at.has_left ? value_at(at.index - !x, (x - 4) & (side - 1), y) : outside;
    int above = y || at.has_above ? value_at(at.index - !y * frame.columns, x, (y - 4) & (side - 1))
                                  : outside;
    return left + weight * above;
}

template <typename sink> FUNCTION void bin_skip(FRAME, sink &out, const place &at, bool skipped)
{
    put_bin(out,
            CONTEXT_SKIP + count_neighbours(frame, out, at, 1,
                                            [&](int i) { return frame.placements[i].bits > 0; }),
            skipped);
}

template <typename sink> FUNCTION void bin_end_of_slice(FRAME, sink &out, const place &at)
{
    put_bin(out, CONTEXT_TERMINATE, at.index + 1 == slice_start(frame, at.slice + 1));
}

template <typename sink> FUNCTION void bin_transform(FRAME, sink &out, const place &at)
{
    auto is_large = [&](int i) { return frame.macroblocks[i].transform_8x8; };
    put_bin(out, CONTEXT_TRANSFORM + count_neighbours(frame, out, at, 1, is_large),
            is_large(at.index));
}

// Tables 9-36 and 9-39.
template <typename sink>
FUNCTION void bin_intra_type(FRAME, sink &out, const place &at, const macroblock &self)
{
    auto is_whole = [&](int i) { return frame.motions[i].type == INTRA_16X16; };
    bool key = !frame.reference_count;
    put_bin(out,
            key ? CONTEXT_TYPE_IN_I + count_neighbours(frame, out, at, 1, is_whole)
                : CONTEXT_INTRA_TYPE_IN_P,
            is_whole(at.index));
    if (!is_whole(at.index))
        return bin_transform(frame, out, at);
    int first = key ? CONTEXT_TYPE_IN_I + 3 : CONTEXT_INTRA_TYPE_IN_P + 1;
    put_bin(out, CONTEXT_TERMINATE, false); // not I_PCM
    put_bin(out, first, self.luma_pattern);
    put_unary(out, self.chroma_pattern, 2, first + 1, first + 1 + key, first + 2);
    put_bin(out, first + 2 + key, self.luma_mode / 2);
    put_bin(out, first + 2 + 2 * key, self.luma_mode % 2);
}

// Table 9-37, and the references.
template <typename sink>
FUNCTION void bin_inter_type(FRAME, sink &out, const place &at, const motion &own)
{
    bool halves = partitions_in(own.type) == 2;
    put_bin(out, CONTEXT_TYPE_IN_P + 1, halves);
    put_bin(out, CONTEXT_TYPE_IN_P + 2 + halves, own.type & INTER_16X8);
    for (int q = 0; own.type == INTER_8X8 && q < 4; q++)
        put_bin(out, CONTEXT_SUB_TYPE, true);
    LOOP
    for (int q = 0; frame.reference_count > 1 && q < 4; q++) {
        if (!has_vector(own, q))
            continue;
        int older = sum_beside(frame, out, at, q % 2 * 8, q / 2 * 8, 16, 2, 0,
                               [&](int i, int, int) { return frame.motions[i].reference > 0; });
        put_unary(out, own.reference, 2, CONTEXT_REFERENCE + older, CONTEXT_REFERENCE + 4,
                  CONTEXT_REFERENCE + 4);
    }
}

template <typename sink>
FUNCTION void bin_prediction(FRAME, sink &out, const place &at, const motion &own, int quarter)
{
    const int unary_max = 9;
    vector difference =
        has_vector(own, quarter) ? vector_difference(frame, at, own, quarter) : vector{};
    LOOP
    for (int axis = 0; has_vector(own, quarter) && axis < 2; axis++) {
        int value = axis ? difference.y : difference.x,
            first = axis ? CONTEXT_VECTOR_Y : CONTEXT_VECTOR_X;
        int near = sum_beside(
            frame, out, at, quarter % 2 * 8, quarter / 2 * 8, 16, 1, 0, [&](int i, int x, int y) {
                return frame.placements[i].bits
                           ? frame.macroblocks[i].vector_sizes[quarter_at(x, y)][axis]
                           : 0;
            });
        put_unary(out, magnitude(value), unary_max, first + (near > 2) + (near > 32), first + 3,
                  first + 6);
        if (magnitude(value) >= unary_max)
            put_exp_golomb(out, magnitude(value) - unary_max, 3);
        if (value)
            put_bin(out, CONTEXT_BYPASS, value < 0);
    }
    LOOP
    for (int i = 0; i < modes_in_quarter(own); i++) {
        int rest = mode_remainder(frame, at, luma_block(4 * quarter + i));
        put_bin(out, CONTEXT_EXPECTED_MODE, rest == NO_MODE);
        for (int bit = 0; rest != NO_MODE && bit < 3; bit++)
            put_bin(out, CONTEXT_OTHER_MODE, rest >> bit & 1);
    }
}

// What lies between the prediction and mb_qp_delta.
template <typename sink>
FUNCTION void bin_pattern(FRAME, sink &out, const place &at, const motion &own,
                          const macroblock &self)
{
    if (is_intra(own)) {
        int near = count_neighbours(frame, out, at, 1, [&](int i) {
            return is_intra(frame.motions[i]) && frame.macroblocks[i].chroma_mode;
        });
        put_unary(out, self.chroma_mode, 3, CONTEXT_CHROMA_MODE + near, CONTEXT_CHROMA_MODE + 3,
                  CONTEXT_CHROMA_MODE + 3);
    }
    if (own.type == INTRA_16X16)
        return;
    UNROLL
    for (int q = 0; q < 4; q++) {
        int empty =
            sum_beside(frame, out, at, q % 2 * 8, q / 2 * 8, 16, 2, 0, [&](int i, int x, int y) {
                return !(frame.macroblocks[i].luma_pattern >> quarter_at(x, y) & 1);
            });
        put_bin(out, CONTEXT_LUMA_PATTERN + empty, self.luma_pattern >> q & 1);
    }
    for (int bin = 0; bin < min(self.chroma_pattern + 1, 2); bin++) {
        auto has_more = [&](int i) { return frame.macroblocks[i].chroma_pattern > bin; };
        put_bin(out,
                CONTEXT_CHROMA_PATTERN + 4 * bin + count_neighbours(frame, out, at, 2, has_more),
                has_more(at.index));
    }
    if (!is_intra(own) && self.luma_pattern)
        bin_transform(frame, out, at);
}

FUNCTION void bin_qp_delta(FRAME, bin_writer &out, const place &at)
{
    bool follows_one =
        at.index > slice_start(frame, at.slice) && frame.placements[at.index - 1].qp_delta;
    put_unary(out, signed_code(frame.placements[at.index].qp_delta), INT16_MAX,
              CONTEXT_QP_DELTA + follows_one, CONTEXT_QP_DELTA + 2, CONTEXT_QP_DELTA + 3);
}

FUNCTION void bin_qp_delta(FRAME, bin_counter &, const place &)
{
}

FUNCTION int last_in(uint64_t present)
{
    return 63 - __builtin_clzll(present);
}

FUNCTION void bin_significance(bin_writer &out, int category, int size, uint64_t present)
{
    const category_contexts first = categories[category];
    bool large = category == CATEGORY_LUMA_8X8;
    LOOP
    for (int i = 0; present && i < size - 1; i++, present >>= 1) {
        put_bin(out, first.significant + (large ? significance_contexts[i] : i), present & 1);
        if (present & 1)
            put_bin(out, first.last + (large ? last_contexts[i] : i), present == 1);
    }
}

FUNCTION void bin_significance(bin_counter &out, int, int size, uint64_t present)
{
    out.count += last_in(present) + 1 + __builtin_popcountll(present) -
                 (last_in(present) == size - 1 ? 2 : 0);
}

// From the last to the first. An 8x8 block's are dealt out to four lists.
template <typename sink>
FUNCTION void bin_levels(sink &out, int category, const int16_t *levels, uint64_t present)
{
    const int unary_max = 14;
    int first = categories[category].level, ones = 0, larger = 0;
    LOOP
    while (present) {
        int i = last_in(present),
            level = levels[category == CATEGORY_LUMA_8X8 ? i % 4 * 16 + i / 4 : i];
        int rest = magnitude(level) - 1,
            later = first + 5 + min(larger, category == CATEGORY_CHROMA_DC ? 3 : 4);
        present ^= uint64_t(1) << i;
        put_unary(out, rest, unary_max, first + (larger ? 0 : min(1 + ones, 4)), later, later);
        if (rest >= unary_max)
            put_exp_golomb(out, rest - unary_max, 0);
        put_bin(out, CONTEXT_BYPASS, level < 0);
        larger += rest > 0;
        ones += rest == 0;
    }
}

// 9.3.3.1.1.9
template <typename sink>
FUNCTION int coded_block_context(FRAME, sink &out, const place &at, int part, bool intra)
{
    bool dc = part == PART_LUMA_DC || is_chroma_dc(part);
    block in = dc                   ? block{}
               : part < PART_CHROMA ? luma_block(part - PART_LUMA)
                                    : chroma_block(part - PART_CHROMA);
    return sum_beside(
        frame, out, at, in.x, in.y, in.plane ? 8 : 16, 2, intra, [&](int i, int x, int y) {
            const macroblock &other = frame.macroblocks[i];
            return dc || in.plane ? other.counts[dc ? part : part_at(in.plane, x, y)] > 0
                                  : has_levels(other, x, y);
        });
}

// All of an 8x8 block goes with the first of its four parts.
template <typename sink>
FUNCTION void bin_residual(FRAME, sink &out, const place &at, const motion &own, int part)
{
    bool whole = own.type == INTRA_16X16;
    int category = part == PART_LUMA_DC                        ? CATEGORY_LUMA_DC
                   : part >= PART_CHROMA                       ? CATEGORY_CHROMA_AC
                   : is_chroma_dc(part)                        ? CATEGORY_CHROMA_DC
                   : frame.macroblocks[at.index].transform_8x8 ? CATEGORY_LUMA_8X8
                   : whole                                     ? CATEGORY_LUMA_AC
                                                               : CATEGORY_LUMA_4X4;
    span coded = span_of(part, whole);
    uint64_t present = 0;
    if (category != CATEGORY_LUMA_8X8) {
        present = present_in(frame, at, part) >> coded.first;
        put_bin(out,
                CONTEXT_CODED_BLOCK + 4 * category +
                    coded_block_context(frame, out, at, part, is_intra(own)),
                present);
    } else if ((part - PART_LUMA) % 4 == 0) {
        coded.size = 64;
        UNROLL
        for (int i = 0; i < 4; i++)
            present |= present_in<4>(frame, at, part + i) << i;
    }
    if (!present)
        return;
    bin_significance(out, category, coded.size, present);
    bin_levels(out, category, frame.levels[at.index].parts[0] + 16 * part + coded.first, present);
}

// Of a macroblock that is not skipped. A counter leaves mb_qp_delta out.
template <typename sink> FUNCTION void bin_part(FRAME, sink &out, const place &at, int part)
{
    const motion &own = frame.motions[at.index];
    const macroblock &self = frame.macroblocks[at.index];
    if (part == PART_TYPE) {
        if (frame.reference_count) {
            bin_skip(frame, out, at, false);
            put_bin(out, CONTEXT_TYPE_IN_P, is_intra(own));
        }
        if (is_intra(own))
            bin_intra_type(frame, out, at, self);
        else
            bin_inter_type(frame, out, at, own);
    } else if (part < PART_LUMA_DC) {
        bin_prediction(frame, out, at, own, part - PART_PREDICTION);
    } else if (part == PART_LUMA_DC) {
        bin_pattern(frame, out, at, own, self);
        if (has_qp(frame, at))
            bin_qp_delta(frame, out, at);
    }
    if (is_coded(own, self, part))
        bin_residual(frame, out, at, own, part);
    if (part == PART_COUNT - 1)
        bin_end_of_slice(frame, out, at);
}
