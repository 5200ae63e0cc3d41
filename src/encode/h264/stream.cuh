// Measures every part of every macroblock, sums those into a place for each, and then writes all of
// them at once: as CABAC's bins, or as CAVLC's bits where the frame has too many bins.
#pragma once

#include "encode/h264/bins.cuh"

enum {
    SKIP_BINS = 2,
    // With more, CABAC might pass MACROBLOCK_BITS. Only CAVLC's bits are held to that.
    MACROBLOCK_BINS_MAX = 2400
};

// Known once all are measured.
FUNCTION bool uses_cabac(FRAME)
{
    return frame.counters->bins <= uint32_t(frame.bins_max);
}

FUNCTION void count_bins(FRAME, int bins, int qp)
{
    // A quantiser's distance from the slice's can lengthen its own mb_qp_delta and the next.
    int most = bins + (qp ? 1 + 4 * magnitude(qp - frame.qp) : 0);
    if (bins > MACROBLOCK_BINS_MAX)
        shared_or(&frame.counters->bins, 1u << 31);
    else
        shared_add(&frame.counters->bins, most);
}

// A lane for each part.
FUNCTION void measure_macroblock(FRAME, const place &at)
{
    SHARED uint32_t lengths[PART_COUNT]; // the bins, and below them the bits
    macroblock &self = frame.macroblocks[at.index];
    if (is_skipped(frame, at)) {
        ONE_LANE ()
            frame.placements[at.index] = {0, SKIP_BINS};
        return;
    }
    EACH_LANE (part) {
        bits counter = {};
        bin_counter bins = {};
        put_part(frame, &counter, at, part, nullptr);
        bin_part(frame, bins, at, part);
        lengths[part] = bins.count << 16 | counter.position;
    }
    EACH_JOB (q, 4) {
        vector difference = vector_difference(frame, at, frame.motions[at.index], q);
        self.vector_sizes[q][0] = min(magnitude(difference.x), UINT8_MAX);
        self.vector_sizes[q][1] = min(magnitude(difference.y), UINT8_MAX);
    }
    EACH_LANE (part) {
        uint32_t start = 0;
        UNROLL
        for (int i = 0; i < PART_COUNT; i++)
            start += i < part ? lengths[i] : 0;
        self.starts[false][part] = start;
        self.starts[true][part] = start >> 16;
        if (part < PART_COUNT - 1)
            continue;
        uint32_t end = start + lengths[part];
        uint8_t qp = has_qp(frame, at) ? self.qp : 0;
        frame.placements[at.index] = {uint16_t(end), uint16_t(end >> 16), qp};
        count_bins(frame, end >> 16, qp);
    }
}

FUNCTION bits slice_stream(FRAME, int slice, uint32_t position)
{
    return {frame.stream + slice * frame.slice_words, position};
}

FUNCTION int qp_delta_length(int delta, bool cabac)
{
    return cabac ? signed_code(delta) + 1 : unsigned_length(signed_code(delta));
}

// What the nearest lane before `lane` has that is not zero.
FUNCTION int latest_before(const int (&values)[WIDE_LANES], int lane, int otherwise)
{
    while (lane > 0 && !values[lane - 1])
        lane--;
    return lane ? values[lane - 1] : otherwise;
}

FUNCTION int chunks_in(const slice &of)
{
    return (of.bins + CHUNK_BINS - 1) / CHUNK_BINS;
}

// Writes the header, and with CAVLC what follows the macroblocks. With CABAC, `bits` is then only
// the header's.
FUNCTION slice frame_slice(FRAME, int index, uint32_t length, int trailing_skips, bool cabac)
{
    bits out = slice_stream(frame, index, 0);
    put_slice_header(frame, &out, slice_start(frame, index), cabac);
    if (cabac) {
        slice result = {out.position, 0, length};
        result.first_chunk = shared_add(&frame.counters->chunks, chunks_in(result));
        return result;
    }
    out.position += length;
    if (trailing_skips)
        put_unsigned(&out, trailing_skips);
    put_bits(&out, 1, 1); // rbsp_stop_one_bit
    return {out.position};
}

// Each lane of a wide group takes a stretch of macroblocks.
FUNCTION void lay_out_slice(FRAME, int index)
{
    // After a stretch's last coded macroblock, and its last quantiser. 0: it has none.
    SHARED int coded_until[WIDE_LANES], last_qp[WIDE_LANES];
    SHARED uint32_t lengths[WIDE_LANES];
    SHARED slice whole;
    bool cabac = uses_cabac(frame);
    int first = slice_start(frame, index), count = slice_start(frame, index + 1) - first;
    int stretch = (count + WIDE_LANES - 1) / WIDE_LANES;
    auto each_in_stretch = [&](int lane, auto visit) {
        for (int i = lane * stretch; i < min((lane + 1) * stretch, count); i++)
            visit(i, frame.placements[first + i]);
    };
    // Returns the length of the stretch.
    auto walk = [&](int lane, auto settle) {
        int run = latest_before(coded_until, lane, 0), qp = latest_before(last_qp, lane, frame.qp);
        uint32_t length = 0;
        each_in_stretch(lane, [&](int i, placement &placed) {
            const placement old = placed;
            int delta = old.qp ? old.qp - qp : 0;
            qp += delta;
            settle(placed, placement{old.bits, old.bins, uint8_t(qp), int8_t(delta),
                                     uint16_t(i - run), length});
            length += old.qp ? qp_delta_length(delta, cabac) : 0;
            length +=
                cabac
                    ? old.bins
                    : old.bits + (old.bits && frame.reference_count ? unsigned_length(i - run) : 0);
            run = old.bits ? i + 1 : run;
        });
        return length;
    };

    EACH_LANE (lane) {
        int until = 0, qp = 0;
        each_in_stretch(lane, [&](int i, placement placed) {
            until = placed.bits ? i + 1 : until;
            qp = placed.qp ? placed.qp : qp;
        });
        coded_until[lane] = until;
        last_qp[lane] = qp;
    }
    EACH_LANE (lane)
        lengths[lane] = walk(lane, [](placement &, placement) {});
    EACH_LANE (lane) {
        bits header = {};
        put_slice_header(frame, &header, first, cabac);
        uint32_t before = sum_of(lengths, lane);
        walk(lane, [&](placement &placed, placement settled) {
            settled.start += before + (cabac ? 0 : header.position);
            placed = settled;
        });
        if (lane == WIDE_LANES - 1)
            whole = frame.slices[index] =
                frame_slice(frame, index, before + lengths[lane],
                            count - latest_before(coded_until, WIDE_LANES, 0), cabac);
    }
    EACH_WIDE_JOB (i, chunks_in(whole))
        frame.chunks[whole.first_chunk + i] = {
            uint32_t(index), uint32_t(min(whole.bins - i * CHUNK_BINS, CHUNK_BINS))};
}

// A lane for each part.
FUNCTION void write_macroblock(FRAME, const place &at)
{
    const placement &placed = frame.placements[at.index];
    bool cabac = uses_cabac(frame);
    uint16_t *bins = frame.bins + frame.slices[at.slice].first_chunk * CHUNK_BINS;
    if (!placed.bits) {
        EACH_JOB (only, cabac) {
            bin_writer out = {bins + placed.start};
            bin_skip(frame, out, at, true);
            bin_end_of_slice(frame, out, at);
        }
        return;
    }
    EACH_LANE (part) {
        uint32_t start = placed.start + frame.macroblocks[at.index].starts[cabac][part];
        if (part > PART_LUMA_DC && has_qp(frame, at))
            start += qp_delta_length(placed.qp_delta, cabac);
        if (cabac) {
            bin_writer out = {bins + start};
            bin_part(frame, out, at, part);
            continue;
        }
        bits out = slice_stream(frame, at.slice, start);
        if (frame.reference_count && part == PART_TYPE)
            put_unsigned(&out, placed.skipped);
        else if (frame.reference_count)
            out.position += unsigned_length(placed.skipped);
        put_part(frame, &out, at, part, has_qp(frame, at) ? &placed.qp_delta : nullptr);
    }
}

// Copies a share of a slice into the CPU's memory, and leaves zeros for the next frame.
FUNCTION void deliver_share(FRAME, int index, int share)
{
    const slice whole = frame.slices[index];
    uint32_t *from = frame.stream + index * frame.slice_words;
    delivery *head = (delivery *)(frame.delivered + index * frame.slice_words);
    int last = min((whole.bits - 1) / 32, frame.slice_words - sizeof *head / 4 - 1);
    EACH_LANE (lane) {
        for (int i = share * WIDE_LANES + lane; i <= last; i += DELIVERY_GROUPS * WIDE_LANES) {
            uint32_t stop_bit = i == last ? 1u << (31 - (whole.bits - 1) % 32) : 0; // CABAC's
            ((uint32_t *)(head + 1))[i] = __builtin_bswap32(from[i] | stop_bit);
            from[i] = 0;
        }
        if (share + lane == 0)
            *head = {(whole.bits + 7) / 8, whole.bins};
        if (index + share + lane == 0)
            *frame.counters = {};
    }
}
