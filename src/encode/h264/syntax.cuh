// 7.3: slice headers and macroblocks, once every macroblock of the frame has been chosen.
#pragma once

#include "encode/h264/motion.cuh"
#include "encode/h264/residual.cuh"

enum {
    NAL_SLICE = 0x61, // with nal_ref_idc 3
    NAL_IDR_SLICE = 0x65,
    ALL_SLICES_P = 5,
    ALL_SLICES_I = 7,
    FIRST_INTRA_TYPE_IN_P = 5,
    NO_DEBLOCKING = 1
};

// 7.3.3.1
FUNCTION void put_reference_list(FRAME, bits *out)
{
    put_bits(out, 1, 0); // num_ref_idx_active_override_flag
    put_bits(out, 1, frame.reference_age > 1);
    if (frame.reference_age > 1) {
        put_unsigned(out, 0); // subtract
        put_unsigned(out, frame.reference_age - 1);
        put_unsigned(out, 3); // the end
    }
}

FUNCTION void put_slice_header(FRAME, bits *out, int first_macroblock)
{
    put_bits(out, 8, frame.keyframe ? NAL_IDR_SLICE : NAL_SLICE);
    put_unsigned(out, first_macroblock);
    put_unsigned(out, frame.keyframe ? ALL_SLICES_I : ALL_SLICES_P);
    put_unsigned(out, 0); // pic_parameter_set_id
    put_bits(out, FRAME_NUM_BITS, frame.frame_num);
    if (frame.keyframe)
        put_unsigned(out, frame.idr_id);
    else
        put_reference_list(frame, out);
    put_bits(out, frame.keyframe ? 2 : 1, 0); // references are kept in a sliding window
    put_signed(out, frame.qp - 26);
    put_unsigned(out, NO_DEBLOCKING);
}

struct neighbour {
    bool is_inter; // and there at all
    vector motion; // else zero
};

FUNCTION neighbour neighbour_at(FRAME, bool exists, int index)
{
    if (!exists)
        return {};
    return {!frame.macroblocks[index].intra, frame.macroblocks[index].vector};
}

FUNCTION int16_t median(int a, int b, int c)
{
    return max(min(a, b), min(max(a, b), c));
}

struct predicted_vectors {
    vector coded, skipped;
};

// 8.4.1.3 and 8.4.1.1, for one partition and one reference.
FUNCTION predicted_vectors predict_vectors(FRAME, const place &at)
{
    int up = at.index - frame.columns;
    neighbour a = neighbour_at(frame, at.has_left, at.index - 1);
    neighbour b = neighbour_at(frame, at.has_above, up);
    neighbour c = at.column + 1 < frame.columns
                      ? neighbour_at(frame, at.has_above, up + 1)
                      : neighbour_at(frame, at.has_above && at.has_left, up - 1);
    vector coded = {median(a.motion.x, b.motion.x, c.motion.x),
                    median(a.motion.y, b.motion.y, c.motion.y)};
    if (a.is_inter + b.is_inter + c.is_inter == 1)
        coded = a.is_inter ? a.motion : b.is_inter ? b.motion : c.motion;
    bool still = !at.has_left || !at.has_above || (a.is_inter && a.motion == vector{}) ||
                 (b.is_inter && b.motion == vector{});
    return {coded, still ? vector{} : coded};
}

FUNCTION bool is_skipped(FRAME, const place &at)
{
    const macroblock &self = frame.macroblocks[at.index];
    return !self.intra && !self.pattern && self.vector == predict_vectors(frame, at).skipped;
}

FUNCTION void put_macroblock_header(FRAME, bits *out, const place &at)
{
    const macroblock &self = frame.macroblocks[at.index];
    if (self.intra) {
        // Table 7-11: the type holds the mode and the pattern.
        int type =
            1 + self.luma_mode + 4 * (self.pattern >> 4) + (self.pattern & PATTERN_LUMA ? 12 : 0);
        put_unsigned(out, type + (frame.keyframe ? 0 : FIRST_INTRA_TYPE_IN_P));
        put_unsigned(out, self.chroma_mode);
    } else {
        vector predicted = predict_vectors(frame, at).coded;
        put_unsigned(out, 0); // P_L0_16x16
        put_signed(out, 4 * (self.vector.x - predicted.x));
        put_signed(out, 4 * (self.vector.y - predicted.y));
        put_unsigned(out, pattern_codes[self.pattern]);
    }
    if (self.intra || self.pattern)
        put_signed(out, 0); // mb_qp_delta
}

// 9.2.1: nC, from the blocks to the left and above.
FUNCTION int context_of(FRAME, const place &at, int part)
{
    if (is_chroma_dc(part))
        return CHROMA_DC_CONTEXT;
    block in = block_of(max(part, PART_LUMA));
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

FUNCTION bool is_coded(const macroblock &self, int part)
{
    if (part == PART_LUMA_DC)
        return self.intra;
    return self.pattern &
           (is_chroma_dc(part) ? PATTERN_CHROMA_DC | PATTERN_CHROMA : pattern_bit(part));
}

// Of a macroblock that is not skipped.
FUNCTION void put_part(FRAME, bits *out, const place &at, int part)
{
    const macroblock &self = frame.macroblocks[at.index];
    if (part == PART_HEADER) {
        put_macroblock_header(frame, out, at);
    } else if (part < PART_COUNT && is_coded(self, part)) {
        span coded = span_of(part, self.intra);
        const int16_t *levels = frame.levels[at.index].parts[part] + coded.first;
        unsigned present = 0;
        for (int i = 0; self.counts[part] && i < coded.size; i++)
            present |= (levels[i] != 0) << i;
        put_residual(out, levels, coded.size, present, context_of(frame, at, part));
    }
}
