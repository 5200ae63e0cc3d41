// Codes a sample of the macroblocks at several quantisers, for the CPU to choose the frame's from.
// Nothing simpler foresees the bits: most of a residual is often noise that will be dropped.
#pragma once

#include "encode/h264/intra.cuh"
#include "encode/h264/reference.cuh"
#include "encode/h264/vectors.cuh"

// One of the macroblocks from `first`, and how many it stands for, in 16ths. The dearer one is, the
// likelier it is picked.
FUNCTION int pick_sample(FRAME, int first, int &weight)
{
    SHARED uint32_t costs[WARP_LANES];
    int count = min(frame.sample_share, frame.rows * frame.columns - first);
    EACH_JOB (i, count)
        costs[i] = min(frame.proposals[first + i].likely_cost, UINT16_MAX);
    uint32_t total = sum_of(costs, count), dither = group_index() * 40503u % 65536;
    uint32_t rest = uint64_t(total) * dither >> 16;
    int i = 0;
    for (; total && rest >= costs[i]; i++)
        rest -= costs[i];
    weight = total ? 16 * total / costs[i] : 0;
    return first + i;
}

// Intra is taken to be 16x16.
FUNCTION void predict_likely(FRAME, workspace &work, const place &at, const motion &likely)
{
    SHARED canvas edges;
    if (!is_intra(likely))
        return predict_inter(frame, work.prediction, at, likely);
    weights by = weights_for(frame.qp);
    load_source_edges(frame, edges, at, false);
    predict_intra<false>(edges, work, at, by);
    load_source_edges(frame, edges, at, true);
    predict_intra<true>(edges, work, at, by);
}

FUNCTION void estimate_sample(FRAME, int sample)
{
    SHARED workspace work;
    SHARED uint32_t results[ESTIMATED_QPS];
    int weight = 0;
    place at = place_of(frame, pick_sample(frame, sample * frame.sample_share, weight));
    const motion &likely = frame.proposals[at.index].likely;
    if (weight) {
        load_tile(work.source, frame.source, at);
        predict_likely(frame, work, at, likely);
        transform_luma(work, false);
        transform_chroma(work);
    }
    LOOP
    for (int i = 0; weight && i < ESTIMATED_QPS; i++) {
        int qp = frame.estimated_qps >> 8 * i & 0xff;
        residual luma = choose_inter_luma(work, qp, 16);
        residual chroma = choose_chroma(work, qp, false, 16);
        bool coded = is_intra(likely) || is_worth_coding(luma, chroma, true);
        ONE_LANE ()
            results[i] =
                coded ? uint64_t(luma.bits + chroma.bits + USUAL_HEADER_BITS) * weight / 16 : 0;
    }
    EACH_JOB (i, ESTIMATED_QPS)
        frame.estimates[sample * ESTIMATED_QPS + i] = weight ? results[i] : 0;
}
