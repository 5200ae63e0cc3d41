// 7.3: slice headers and macroblocks, in CAVLC, once all of a frame has been chosen.
#pragma once

#include "encode/h264/directional.cuh"
#include "encode/h264/vectors.cuh"

enum {
    NAL_SLICE = 0x61, // with nal_ref_idc 3
    NAL_IDR_SLICE = 0x65,
    ALL_SLICES_P = 5,
    ALL_SLICES_I = 7,
    TYPE_8X8_REFERENCE_0 = 4,
    FIRST_INTRA_TYPE_IN_P = 5,
    REORDER_SUBTRACT = 0,
    REORDER_END = 3
};

// 7.3.3.1. After a loss the references are not the newest frames.
FUNCTION void put_reference_list(FRAME, bits *out)
{
    bool two = frame.reference_count > 1;
    int first = frame.references[0].age, second = frame.references[1].age;
    put_bits(out, 1, two); // num_ref_idx_active_override_flag
    if (two)
        put_unsigned(out, 1);
    bool reordered = first > 1 || (two && second > 2);
    put_bits(out, 1, reordered);
    for (int i = 0; reordered && i < frame.reference_count; i++) {
        put_unsigned(out, REORDER_SUBTRACT);
        put_unsigned(out, (i ? second - first : first) - 1);
    }
    if (reordered)
        put_unsigned(out, REORDER_END);
}

FUNCTION void put_slice_header(FRAME, bits *out, int first_macroblock, bool cabac)
{
    bool keyframe = !frame.reference_count;
    put_bits(out, 8, keyframe ? NAL_IDR_SLICE : NAL_SLICE);
    put_unsigned(out, first_macroblock);
    put_unsigned(out, keyframe ? ALL_SLICES_I : ALL_SLICES_P);
    put_unsigned(out, cabac); // pic_parameter_set_id
    put_bits(out, FRAME_NUM_BITS, frame.frame_num);
    if (keyframe)
        put_unsigned(out, frame.idr_id);
    else
        put_reference_list(frame, out);
    put_bits(out, keyframe ? 2 : 1, 0); // references are kept in a sliding window
    if (cabac && !keyframe)
        put_unsigned(out, 0); // cabac_init_idc
    put_signed(out, frame.qp - 26);
    while (cabac && out->position % 8)
        put_bits(out, 1, 1);
}

FUNCTION int pattern_of(const macroblock &self)
{
    return self.luma_pattern | self.chroma_pattern << 4;
}

FUNCTION bool has_qp(FRAME, const place &at)
{
    return pattern_of(frame.macroblocks[at.index]) || frame.motions[at.index].type == INTRA_16X16;
}

FUNCTION bool is_skipped(FRAME, const place &at)
{
    return !has_qp(frame, at) && can_skip(frame, at);
}

FUNCTION void put_type(FRAME, bits *out, const motion &own, const macroblock &self)
{
    int first_intra = frame.reference_count ? FIRST_INTRA_TYPE_IN_P : 0;
    if (own.type == INTRA_16X16) {
        // Table 7-11: the type holds the mode and the pattern.
        put_unsigned(out, first_intra + 1 + self.luma_mode + 4 * self.chroma_pattern +
                              (self.luma_pattern ? 12 : 0));
    } else if (is_intra(own)) {
        put_unsigned(out, first_intra);
        put_bits(out, 1, self.transform_8x8);
    } else {
        bool choice = frame.reference_count > 1;
        bool implied = choice && own.type == INTER_8X8 && own.reference == 0;
        put_unsigned(out, implied ? TYPE_8X8_REFERENCE_0 : own.type);
        if (own.type == INTER_8X8)
            put_bits(out, 4, 15); // no quarter is split further
        if (choice && !implied)
            put_bits(out, partitions_in(own.type),
                     own.reference ? 0 : (1 << partitions_in(own.type)) - 1);
    }
}

// Of the partition that has `quarter`; zero in an intra macroblock.
FUNCTION vector vector_difference(FRAME, const place &at, const motion &own, int quarter)
{
    if (is_intra(own))
        return {};
    vector expected = expected_vector(surroundings_of(frame, at), own, own.type,
                                      leader_of(own.type, quarter), own.reference);
    return {int16_t(own.vectors[quarter].x - expected.x),
            int16_t(own.vectors[quarter].y - expected.y)};
}

FUNCTION bool has_vector(const motion &own, int quarter)
{
    return !is_intra(own) && leader_of(own.type, quarter) == quarter;
}

FUNCTION int modes_in_quarter(const motion &own)
{
    return own.type == INTRA_4X4 ? 4 : own.type == INTRA_8X8;
}

// The mode of the 4x4 block at x, y, counted in blocks, which may be just outside the macroblock.
FUNCTION int mode_at(FRAME, const place &at, int x, int y)
{
    if ((x < 0 && !at.has_left) || (y < 0 && !at.has_above))
        return NO_MODE;
    return frame.macroblocks[at.index - (x < 0) - (y < 0) * frame.columns].modes[y & 3] >>
               8 * (x & 3) &
           0xff;
}

// rem_intra_pred_mode of a luma block, or NO_MODE where it has the mode that is expected.
FUNCTION int mode_remainder(FRAME, const place &at, const block &in)
{
    int x = in.x / 4, y = in.y / 4, mode = mode_at(frame, at, x, y);
    int expected = expected_mode(mode_at(frame, at, x - 1, y), mode_at(frame, at, x, y - 1));
    return mode == expected ? NO_MODE : mode - (mode > expected);
}

FUNCTION void put_prediction(FRAME, bits *out, const place &at, const motion &own, int quarter)
{
    if (has_vector(own, quarter)) {
        vector difference = vector_difference(frame, at, own, quarter);
        put_signed(out, difference.x);
        put_signed(out, difference.y);
    }
    LOOP
    for (int i = 0; i < modes_in_quarter(own); i++) {
        int rest = mode_remainder(frame, at, luma_block(4 * quarter + i));
        put_bits(out, rest == NO_MODE ? 1 : 4, rest == NO_MODE ? 1 : rest);
    }
}

// What lies between the prediction and mb_qp_delta.
FUNCTION void put_pattern(bits *out, const motion &own, const macroblock &self)
{
    if (is_intra(own))
        put_unsigned(out, self.chroma_mode);
    if (own.type != INTRA_16X16)
        put_unsigned(out, pattern_codes[is_intra(own)][pattern_of(self)]);
    if (!is_intra(own) && self.luma_pattern)
        put_bits(out, 1, self.transform_8x8);
}

// 9.2.1: nC, from the blocks to the left and above.
FUNCTION int context_of(FRAME, const place &at, int part)
{
    if (is_chroma_dc(part))
        return CHROMA_DC_CONTEXT;
    block in = part < PART_CHROMA ? luma_block(max(part - PART_LUMA, 0))
                                  : chroma_block(part - PART_CHROMA);
    int wrap = in.plane ? 7 : 15, sum = 0;
    bool left = in.x || at.has_left, above = in.y || at.has_above;
    if (left)
        sum +=
            frame.macroblocks[at.index - !in.x].counts[part_at(in.plane, (in.x - 4) & wrap, in.y)];
    if (above)
        sum += frame.macroblocks[at.index - (in.y ? 0 : frame.columns)]
                   .counts[part_at(in.plane, in.x, (in.y - 4) & wrap)];
    return left && above ? (sum + 1) / 2 : sum;
}

FUNCTION bool is_coded(const motion &own, const macroblock &self, int part)
{
    if (part < PART_LUMA)
        return part == PART_LUMA_DC && own.type == INTRA_16X16;
    if (part < PART_CHROMA_DC)
        return self.luma_pattern >> (part - PART_LUMA) / 4 & 1;
    return self.chroma_pattern >= (is_chroma_dc(part) ? CHROMA_PATTERN_DC : CHROMA_PATTERN_AC);
}

// A bit for each level that is not zero, `spacing` apart.
template <int spacing = 1> FUNCTION uint64_t present_in(FRAME, const place &at, int part)
{
    if (!frame.macroblocks[at.index].counts[part])
        return 0;
    uint32_t pairs[8];
    uint64_t present = 0;
    __builtin_memcpy(pairs, __builtin_assume_aligned(frame.levels[at.index].parts[part], 16),
                     sizeof pairs);
    UNROLL
    for (int i = 0; i < 16; i++)
        present |= uint64_t(uint16_t(pairs[i / 2] >> i % 2 * 16) != 0) << spacing * i;
    return present;
}

// Of a macroblock that is not skipped. mb_qp_delta is left out if `qp_delta` is null.
FUNCTION void put_part(FRAME, bits *out, const place &at, int part, const int8_t *qp_delta)
{
    const motion &own = frame.motions[at.index];
    const macroblock &self = frame.macroblocks[at.index];
    if (part == PART_TYPE) {
        put_type(frame, out, own, self);
    } else if (part < PART_LUMA_DC) {
        put_prediction(frame, out, at, own, part - PART_PREDICTION);
    } else if (part == PART_LUMA_DC) {
        put_pattern(out, own, self);
        if (qp_delta)
            put_signed(out, *qp_delta);
    }
    if (!is_coded(own, self, part))
        return;
    span coded = span_of(part, own.type == INTRA_16X16);
    const int16_t *levels = frame.levels[at.index].parts[part];
    put_residual(out, levels + coded.first, coded.size, present_in(frame, at, part) >> coded.first,
                 context_of(frame, at, part));
}
