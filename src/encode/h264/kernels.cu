// An H.264 High profile encoder. These are its kernels, in the order in which they run. Numbers
// such as 8.5.12 are clauses of ITU-T H.264. All arithmetic is in integers, so that every GPU, and
// a CPU, makes the same bytes.

#include "encode/h264/arithmetic.cuh"
#include "encode/h264/deblock.cuh"
#include "encode/h264/decide.cuh"
#include "encode/h264/estimate.cuh"
#include "encode/h264/wavefront.cuh"

// A wide group for each cell.
KERNEL ROOM_FOR(WIDE_LANES, 4) void search_cells(const frame_args frame)
{
    search_cell(frame, group_index());
}

// A warp for each macroblock.
KERNEL void search_macroblocks(const frame_args frame)
{
    SHARED tile source;
    SHARED motion_search search;
    SHARED int details[24];
    place at = place_of(frame, group_index());
    vector found = {};
    int detail = 0;
    if (has_changed(frame, at.column, at.row)) {
        load_tile(source, frame.source, at);
        measure_detail(source, details, 16);
        detail = sum_of(details, 16);
        found = search_first(frame, search, source, at, detail);
    }
    ONE_LANE () {
        frame.proposals[at.index].first = found;
        frame.proposals[at.index].detail = detail;
    }
}

// A warp for each macroblock. What the damage leaves out stays as it is.
KERNEL ROOM_FOR(WARP_LANES, 28) void propose(const frame_args frame)
{
    SHARED tile source;
    SHARED motion_search search;
    place at = place_of(frame, group_index());
    proposal &result = frame.proposals[at.index];
    if (frame.reference_count && !has_changed(frame, at.column, at.row)) {
        ONE_LANE () {
            result.likely = whole_motion({}, 0);
            result.likely_cost = 0;
        }
        return;
    }
    weights by = weights_for(frame.qp);
    load_tile(source, frame.source, at);
    if (frame.reference_count)
        propose_inter(frame, search, source, at, by, result);
    propose_intra(frame, source, at, by, result);
}

// A warp for each sample.
KERNEL void estimate(const frame_args frame)
{
    estimate_sample(frame, group_index());
}

// A wide group for each zone.
KERNEL ROOM_FOR(WIDE_LANES, 2) void decide(const frame_args frame)
{
    decide_zone(frame, group_index());
}

// A warp for each macroblock.
KERNEL ROOM_FOR(WARP_LANES, 24) void code_inter(const frame_args frame)
{
    SHARED workspace work;
    place at = place_of(frame, group_index());
    const motion &own = frame.motions[at.index];
    if (is_intra(own))
        return;
    residual luma = {}, chroma = {};
    int qp = frame.qp;
    if (has_changed(frame, at.column, at.row)) {
        load_tile(work.source, frame.source, at);
        predict_inter(frame, work.prediction, at, own);
        // A macroblock with too many bits gets a coarser quantiser of its own.
        LOOP
        for (;; qp += 2) {
            chroma = code_chroma(work, qp, false);
            luma = code_luma(work, qp, false,
                             [&](int bits) { return bits + chroma.bits <= LEVEL_BITS_MAX; });
            if (!(luma.cut || chroma.cut) || qp >= QP_ALWAYS_FITS)
                break;
        }
        if (luma.bits + chroma.bits && !is_worth_coding(luma, chroma, can_skip(frame, at)))
            luma = chroma = {};
    } else {
        load_tile(work.prediction, picture_at(frame, frame.references[0].picture), at);
    }
    const tile &decoded = luma.bits + chroma.bits ? work.decoded : work.prediction;
    finish_luma(frame, at, decoded, nullptr);
    finish_chroma(frame, at, decoded, chroma.bits);
    store_luma_levels(frame, at, work, luma, qp, false);
    store_chroma_levels(frame, at, work, chroma);
}

// Two warps for each strip of a row, one for chroma and one for luma. Strips are handed out as
// groups start, so none waits for a group that has yet to find room on the GPU.
KERNEL ROOM_FOR(WARP_LANES, 12) void code_intra(const frame_args frame)
{
    SHARED int ticket;
    ONE_LANE ()
        ticket = shared_add(&frame.counters->strips, 1);
    int strips = (frame.columns + frame.strip_columns - 1) / frame.strip_columns;
    code_strip(frame, ticket / 2 % strips * frame.strip_columns, ticket / 2 / strips,
               ticket % 2 == 0);
}

// A warp for each macroblock.
KERNEL void measure(const frame_args frame)
{
    measure_macroblock(frame, place_of(frame, group_index()));
}

// A wide group for each slice.
KERNEL void lay_out(const frame_args frame)
{
    lay_out_slice(frame, group_index());
}

// A warp for each macroblock.
KERNEL void write_macroblocks(const frame_args frame)
{
    write_macroblock(frame, place_of(frame, group_index()));
}

// The next seven have nothing to do for a frame in CAVLC.

// A warp for each chunk.
KERNEL void count_contexts(const frame_args frame)
{
    if (is_chunk(frame, group_index()))
        count_in_chunk(frame, group_index());
}

// A warp for each context of each slice.
KERNEL void place_contexts(const frame_args frame)
{
    place_context(frame, group_index() / CONTEXTS, group_index() % CONTEXTS);
}

// A warp for each chunk.
KERNEL void sort_bins(const frame_args frame)
{
    if (is_chunk(frame, group_index()))
        sort_chunk(frame, group_index());
}

// A wide group for each context of each slice.
KERNEL void follow_states(const frame_args frame)
{
    follow_context(frame, group_index() / CONTEXTS, group_index() % CONTEXTS);
}

// A wide group for each chunk.
KERNEL void map_ranges(const frame_args frame)
{
    if (is_chunk(frame, group_index()))
        map_chunk(frame, group_index());
}

// A wide group for each slice.
KERNEL void chain_ranges(const frame_args frame)
{
    chain_chunks(frame, frame.slices[group_index()]);
}

// A warp for each chunk.
KERNEL void write_chunks(const frame_args frame)
{
    if (is_chunk(frame, group_index()))
        write_chunk(frame, group_index());
}

// DELIVERY_GROUPS wide groups for each slice.
KERNEL void deliver(const frame_args frame)
{
    deliver_share(frame, group_index() / DELIVERY_GROUPS, group_index() % DELIVERY_GROUPS);
}

// The last two make the frame a reference, while its packet is already on its way.

// A warp for each square.
KERNEL void deblock(const frame_args frame)
{
    deblock_square(frame, group_index());
}

// A warp for each macroblock, and for a ring of them around the picture.
KERNEL void interpolate(const frame_args frame)
{
    int across = frame.columns + 2;
    interpolate_square(frame, 16 * (group_index() % across) - MARGIN,
                       16 * (group_index() / across) - MARGIN);
}
