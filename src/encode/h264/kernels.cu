// An H.264 Constrained Baseline encoder. These are its kernels, in the order in which they run.
// Numbers such as 8.5.12 are clauses of ITU-T H.264. All arithmetic is in integers, so that every
// GPU, and a CPU, makes the same bytes.

#include "encode/h264/intra.cuh"
#include "encode/h264/syntax.cuh"

enum {
    COLUMNS_MAX = 512,
    INTRA_HANDICAP_BITS = 24
};

// A wide group for each cell.
KERNEL void find_motion(const frame_args frame)
{
    search_cell(frame, group_index());
}

FUNCTION bool intra_is_better(FRAME, const place &at, workspace &work)
{
    SHARED intra_search search;
    SHARED uint32_t inter_cost;
    EACH_LANE (lane) {
        if (lane == 0)
            inter_cost = 0;
    }
    EACH_LANE (part) {
        if (!is_luma_block(part))
            continue;
        int differences[16];
        subtract_prediction(work, block_of(part), differences);
        shared_add(&inter_cost, roughness(differences));
    }
    uint32_t handicap = INTRA_HANDICAP_BITS * frame.vector_lambda;
    if (inter_cost <= handicap)
        return false;
    rate_intra_modes(search, work, frame.source, at);
    return search.costs[0][best_mode(frame, search, at, false)] + handicap < inter_cost;
}

// A warp for each macroblock. Those that are better off as intra are only marked.
KERNEL void code_inter(const frame_args frame)
{
    SHARED workspace work;
    SHARED motion_search search;
    place at = place_of(frame, group_index());
    bool changed = has_changed(frame, at.column, at.row), intra = false;
    vector found = {};
    if (changed) {
        load_tile(work.source, frame.source, at);
        found = search_macroblock(frame, search, work.source, at);
        predict_inter(frame, work.prediction, at, found);
        intra = intra_is_better(frame, at, work);
    } else {
        load_tile(work.prediction, frame.reference, at);
    }
    EACH_LANE (lane) {
        if (lane == 0) {
            frame.macroblocks[at.index].vector = found;
            frame.macroblocks[at.index].intra = intra;
        }
    }
    if (!changed)
        store_macroblock(frame, at, work, false, false);
    else if (!intra)
        code_residual(frame, at, work, false);
}

// Tells the row below that all of this row before `column` is decoded.
FUNCTION void report_progress(FRAME, int row, int column)
{
    fence();
    EACH_LANE (lane) {
        if (lane == 0)
            ((volatile uint32_t *)frame.progress)[row] = column;
    }
}

FUNCTION void await_above(FRAME, const place &at)
{
    while (((volatile uint32_t *)frame.progress)[at.row - 1] <= unsigned(at.column)) {
    }
    fence();
}

// A warp for each row, a step behind the one above. Rows are handed out as groups start, so none
// waits for a group that has yet to find room on the GPU.
KERNEL void code_intra_rows(const frame_args frame)
{
    SHARED workspace work;
    SHARED intra_search search;
    SHARED int row;
    SHARED bool intra[COLUMNS_MAX], follows_intra[COLUMNS_MAX];
    EACH_LANE (lane) {
        if (lane == 0)
            row = shared_add(&frame.progress[frame.rows], 1);
    }
    EACH_LANE (lane) {
        for (int column = lane; column < frame.columns; column += WARP_LANES) {
            place at = place_at(frame, column, row);
            auto is_intra = [&](int index) {
                return frame.keyframe || frame.macroblocks[index].intra;
            };
            int up = at.index - frame.columns;
            intra[column] = is_intra(at.index);
            follows_intra[column] = at.has_above && (is_intra(up) || is_intra(up - at.has_left));
        }
    }
    for (int column = 0; column < frame.columns; column++) {
        if (!intra[column])
            continue;
        place at = place_at(frame, column, row);
        report_progress(frame, row, column);
        load_tile(work.source, frame.source, at);
        if (follows_intra[column])
            await_above(frame, at);
        code_intra(frame, at, work, search);
    }
    report_progress(frame, row, frame.columns);
}

FUNCTION void measure_parts(FRAME, const place &at, uint32_t (&lengths)[WARP_LANES])
{
    EACH_LANE (part) {
        bits counter = {};
        put_part(frame, &counter, at, part);
        lengths[part] = counter.position;
    }
}

FUNCTION uint32_t sum_of(const uint32_t *values, int count)
{
    uint32_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

// A warp for each macroblock.
KERNEL void measure(const frame_args frame)
{
    SHARED uint32_t lengths[WARP_LANES];
    place at = place_of(frame, group_index());
    bool skipped = is_skipped(frame, at);
    if (!skipped)
        measure_parts(frame, at, lengths);
    EACH_LANE (lane) {
        if (lane == 0)
            frame.placements[at.index].bits = skipped ? 0 : sum_of(lengths, PART_COUNT);
    }
}

FUNCTION bits slice_stream(FRAME, int slice, uint32_t position)
{
    return {frame.stream + slice * frame.slice_words, position};
}

// A wide group for each slice: gives every macroblock its place in the bits, and writes what goes
// before and after them. Each lane takes a stretch of macroblocks.
KERNEL void lay_out(const frame_args frame)
{
    SHARED int coded_until[WIDE_LANES]; // after a stretch's last coded macroblock; 0: it has none
    SHARED uint32_t lengths[WIDE_LANES];
    SHARED uint32_t header_length;
    int slice = group_index(), first = slice * frame.slice_rows * frame.columns;
    int count = min(frame.slice_rows * frame.columns, frame.rows * frame.columns - first);
    int stretch = (count + WIDE_LANES - 1) / WIDE_LANES;
    placement *placements = frame.placements + first;
    auto each_coded = [&](int lane, auto visit) {
        for (int i = lane * stretch; i < min((lane + 1) * stretch, count); i++) {
            if (placements[i].bits)
                visit(i, placements[i]);
        }
    };
    auto run_start = [&](int lane) {
        while (lane > 0 && !coded_until[lane - 1])
            lane--;
        return lane ? coded_until[lane - 1] : 0;
    };

    EACH_LANE (lane) {
        coded_until[lane] = 0;
        each_coded(lane, [&](int i, placement &) { coded_until[lane] = i + 1; });
        if (lane == 0) {
            bits out = slice_stream(frame, slice, 0);
            put_slice_header(frame, &out, first);
            header_length = out.position;
        }
    }
    EACH_LANE (lane) {
        int run = run_start(lane);
        uint32_t length = 0;
        each_coded(lane, [&](int i, placement &coded) {
            coded.skipped = i - run;
            coded.start = length;
            length += coded.bits + (frame.keyframe ? 0 : unsigned_length(i - run));
            run = i + 1;
        });
        lengths[lane] = length;
    }
    EACH_LANE (lane) {
        uint32_t start = header_length + sum_of(lengths, lane);
        each_coded(lane, [&](int, placement &coded) { coded.start += start; });
        if (lane < WIDE_LANES - 1)
            continue;
        bits out = slice_stream(frame, slice, start + lengths[lane]);
        if (run_start(WIDE_LANES) < count)
            put_unsigned(&out, count - run_start(WIDE_LANES));
        put_bits(&out, 1, 1); // rbsp_stop_one_bit
        frame.slice_bits[slice] = out.position;
    }
}

// A warp for each macroblock, and in it a lane for each part.
KERNEL void write_macroblocks(const frame_args frame)
{
    SHARED uint32_t lengths[WARP_LANES];
    const placement placed = frame.placements[group_index()];
    if (!placed.bits)
        return;
    place at = place_of(frame, group_index());
    measure_parts(frame, at, lengths);
    EACH_LANE (part) {
        bits out = slice_stream(frame, at.row / frame.slice_rows, placed.start);
        if (!frame.keyframe && part == PART_HEADER)
            put_unsigned(&out, placed.skipped);
        else if (!frame.keyframe)
            out.position += unsigned_length(placed.skipped);
        out.position += sum_of(lengths, part);
        put_part(frame, &out, at, part);
    }
}

// DELIVERY_GROUPS wide groups for each slice. They also leave zeros for the next frame.
KERNEL void deliver(const frame_args frame)
{
    int slice = group_index() / DELIVERY_GROUPS;
    uint32_t size = (frame.slice_bits[slice] + 7) / 8;
    uint32_t *from = frame.stream + slice * frame.slice_words;
    uint32_t *to = frame.delivered + slice * frame.slice_words;
    EACH_LANE (lane) {
        int first = group_index() % DELIVERY_GROUPS * WIDE_LANES + lane;
        for (uint32_t i = first; 4 * i < size; i += DELIVERY_GROUPS * WIDE_LANES) {
            to[1 + i] = __builtin_bswap32(from[i]);
            from[i] = 0;
        }
        if (first == 0)
            to[0] = size;
        if (slice == 0 && first <= frame.rows)
            frame.progress[first] = 0;
    }
}
