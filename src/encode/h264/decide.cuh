// Chooses how each macroblock is predicted.
//
// A vector's bits, and the vector of a skip, depend on what the neighbours above and to the left
// have chosen. So a zone of macroblocks is decided as a wave, each row two behind the one above.
// Only at a zone's border do proposals stand in for choices.
#pragma once

#include "encode/h264/motion.cuh"

enum {
    ZONE_STRIDE = ZONE_COLUMNS + 2,
    CHOICE_SPLIT = ROUND_TRIES,
    CHOICE_INTRA
};

struct zone {
    motion grid[(ZONE_ROWS + 1) * ZONE_STRIDE]; // with its border above and on both sides
    proposal proposals[ZONE_ROWS][ZONE_COLUMNS];
    bool changed[ZONE_ROWS][ZONE_COLUMNS];
    // Of each row's macroblock in the wave.
    neighbour tried[ZONE_ROWS][ROUND_TRIES];
    int costs[ZONE_ROWS][CHOICE_SPLIT + 1][4];
};

FUNCTION int sign(int value)
{
    return (value > 0) - (value < 0);
}

// The skip's vector, the expected one, the best for each reference (or no motion), those of the
// neighbours to the left and above, and the best moved a step towards the expected one on each
// axis.
FUNCTION neighbour candidate_for(FRAME, const surroundings &around, const proposal &own, int i)
{
    vector expected = expected_vector(around, own.split, INTER_16X16, 0, 0), best = own.whole[0];
    neighbour beside = neighbour_at(around, own.split, i % 2 - 1, -(i % 2));
    if (i < 2)
        return {i == 0 && skips_in_place(around) ? vector{} : expected};
    if (i == 2 || (i == 3 && frame.reference_count > 1))
        return {own.whole[i - 2], i - 2};
    if (i == 3)
        return {};
    if (i < 6 && beside.reference >= 0)
        return beside;
    return {vector_of(best.x + (i % 2 ? 0 : sign(expected.x - best.x)),
                      best.y + (i % 2 ? sign(expected.y - best.y) : 0))};
}

// A lane has a quarter of one candidate.
FUNCTION void weigh_candidates(FRAME, zone &in, const weights &by, const surroundings &around,
                               int x, int y, int lane)
{
    int i = lane / 4, q = lane % 4;
    const proposal &own = in.proposals[y][x];
    neighbour tried = candidate_for(frame, around, own, i);
    int left = 16 * around.at.column + q % 2 * 8, top = 16 * around.at.row + q / 2 * 8;
    int cost = patch_satd(by, source_patch(frame, left, top),
                          fetch(frame, tried.reference, left, top, tried.by));

    // A skip has no bits, which leaves its lanes free to count those of the split.
    int type = i ? INTER_16X16 : own.split.type, bits = 0;
    if (leader_of(type, q) == q) {
        vector expected = expected_vector(around, own.split, type, q, tried.reference);
        bits = vector_bits(i ? tried.by : own.split.vectors[q], expected);
    }
    if (q == 0) {
        bits += type_bits(frame, type, tried.reference);
        in.tried[y][i] = tried;
    }
    in.costs[y][i][q] = cost + (i ? price(by, bits) : 0);
    if (i == 0)
        in.costs[y][CHOICE_SPLIT][q] = price(by, bits) + (q ? 0 : own.split_cost);
}

FUNCTION motion choose(const zone &in, int x, int y)
{
    const proposal &own = in.proposals[y][x];
    uint32_t best = score_of(own.intra_cost, CHOICE_INTRA);
    UNROLL
    for (int i = 0; i <= CHOICE_SPLIT; i++) {
        uint32_t score = score_of(sum_of(in.costs[y][i], 4), i);
        best = score < best ? score : best;
    }
    int choice = candidate_in(best);
    if (choice >= CHOICE_SPLIT)
        return choice == CHOICE_SPLIT ? own.split : intra_motion(own.intra_type);
    return whole_motion(in.tried[y][choice].by, in.tried[y][choice].reference);
}

FUNCTION void load_zone(FRAME, zone &in, const place &corner)
{
    EACH_WIDE_JOB (i, (ZONE_ROWS + 1) * ZONE_STRIDE) {
        int x = i % ZONE_STRIDE - 1, y = i / ZONE_STRIDE - 1,
            index = index_near(frame, corner, x, y);
        in.grid[i] = frame.proposals[index].likely;
        if (x < 0 || x >= ZONE_COLUMNS || y < 0)
            continue;
        in.proposals[y][x] = frame.proposals[index];

        in.changed[y][x] = has_changed(frame, corner.column + x, corner.row + y);
    }
}

FUNCTION void decide_zone(FRAME, int index)
{
    SHARED zone in;
    int across = (frame.columns + ZONE_COLUMNS - 1) / ZONE_COLUMNS;
    place corner = place_at(frame, index % across * ZONE_COLUMNS, index / across * ZONE_ROWS);
    auto motion_at = [&](int x, int y) { return &in.grid[(y + 1) * ZONE_STRIDE + x + 1]; };
    auto is_open = [&](int x, int y) { return x >= 0 && x < ZONE_COLUMNS && in.changed[y][x]; };
    weights by = weights_for(frame.qp);
    load_zone(frame, in, corner);
    LOOP
    for (int wave = 0; wave < ZONE_COLUMNS + 2 * (ZONE_ROWS - 1); wave++) {
        EACH_LANE (lane) {
            int y = lane / WARP_LANES, x = wave - 2 * y;
            if (is_open(x, y))
                weigh_candidates(frame, in, by,
                                 {place_at(frame, corner.column + x, corner.row + y),
                                  motion_at(x, y), ZONE_STRIDE},
                                 x, y, lane % WARP_LANES);
        }
        EACH_WIDE_JOB (y, ZONE_ROWS) {
            if (is_open(wave - 2 * y, y))
                *motion_at(wave - 2 * y, y) = choose(in, wave - 2 * y, y);
        }
    }
    EACH_WIDE_JOB (i, ZONE_ROWS * ZONE_COLUMNS) {
        int x = i % ZONE_COLUMNS, y = i / ZONE_COLUMNS;
        if (is_inside(frame, corner.column + x, corner.row + y))
            frame.motions[corner.index + y * frame.columns + x] = *motion_at(x, y);
    }
}
