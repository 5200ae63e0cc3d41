// Finds where a macroblock's picture was in earlier frames, to a quarter of a pixel.
//
// A search goes in rounds. Each tries eight vectors on all four quarters, and so learns the cost of
// every partition at once.
#pragma once

#include "encode/h264/cells.cuh"

enum {
    ROUND_TRIES = WARP_LANES / 4,
    ROUNDS_MAX = 10
};

struct motion_search {
    vector tried[ROUNDS_MAX * ROUND_TRIES][4];
    int distortions[ROUND_TRIES][4];
    uint32_t best[INTER_8X8 + 1][4]; // by type, and by the quarter that leads the partition
};

// What stays the same through a search, and how far it is.
struct search_goal {
    place at;
    weights by;
    int reference;
    vector expected;
    int enough; // a cost
    int rounds;
};

FUNCTION void start_search(motion_search &search)
{
    EACH_JOB (i, 16)
        search.best[i / 4][i % 4] = NO_SCORE;
}

FUNCTION vector best_vector(const motion_search &search, int type, int quarter)
{
    return search.tried[candidate_in(search.best[type][leader_of(type, quarter)])][quarter];
}

FUNCTION int whole_cost(const motion_search &search)
{
    return cost_in(search.best[INTER_16X16][0]);
}

FUNCTION bool is_worth_more(const motion_search &search, const search_goal &goal, int bits)
{
    return whole_cost(search) > max(price(goal.by, bits), goal.enough);
}

FUNCTION int vector_price(const search_goal &goal, vector tried)
{
    return price(goal.by,
                 vector_bits(tried, goal.expected) + (tried == goal.expected ? 0 : DISSENT_BITS));
}

// A thorough round takes SATD and scores all partitions; a quick one takes SAD, for 16x16 alone.
// `vector_for` gives the vector of a try for a quarter.
template <bool thorough, typename function>
FUNCTION void run_round(FRAME, motion_search &search, const tile &source, search_goal &goal,
                        function vector_for)
{
    int first = ROUND_TRIES * goal.rounds++;
    EACH_LANE (lane) {
        int i = lane / 4, q = lane % 4;
        vector tried = search.tried[first + i][q] = vector_for(i, q);
        patch there = fetch(frame, goal.reference, 16 * goal.at.column + q % 2 * 8,
                            16 * goal.at.row + q / 2 * 8, tried);
        search.distortions[i][q] = thorough ? patch_satd(goal.by, patch_of(source, q), there)
                                            : patch_sad(patch_of(source, q), there);
    }
    EACH_LANE (lane) {
        int i = lane / 4, q = lane % 4;
        const vector *tried = search.tried[first + i];
        const int *distortions = search.distortions[i];
        int own = vector_price(goal, tried[q]) + distortions[q];
        auto offer = [&](int type, int cost) {
            shared_min(&search.best[type][leader_of(type, q)], score_of(cost, first + i));
        };
        if (q == 0 && tried[0] == tried[1] && tried[0] == tried[2] && tried[0] == tried[3])
            offer(INTER_16X16, own + distortions[1] + distortions[2] + distortions[3]);
        if (!thorough)
            continue;
        // Each quarter speaks for another of the four halves.
        int type = q == 0 || q == 3 ? INTER_16X8 : INTER_8X16, other = q ^ type;
        if (tried[q] == tried[other])
            offer(type, own + distortions[other]);
        offer(INTER_8X8, own);
    }
}

// One of the eight around `centre`.
FUNCTION vector step_from(vector centre, int step, int i)
{
    int spot = i + (i >= 4);
    return vector_of(centre.x + step * (spot % 3 - 1), centre.y + step * (spot / 3 - 1));
}

// Quick rounds, with steps that halve when they lead no further.
FUNCTION void descend(FRAME, motion_search &search, const tile &source, search_goal &goal, int step,
                      int rounds)
{
    LOOP
    while (step && is_worth_more(search, goal, SEARCH_WORTH)) {
        vector centre = best_vector(search, INTER_16X16, 0);
        run_round<false>(frame, search, source, goal,
                         [&](int i, int) { return step_from(centre, step, i); });
        bool has_time = rounds - goal.rounds > highest_bit(step);
        if (step < 4 || !has_time || best_vector(search, INTER_16X16, 0) == centre)
            step /= 2;
    }
}

struct side {
    int across, down;
};

// Up, down, left and right, and then again.
FUNCTION side side_of(int i)
{
    int way = i % 2 * 2 - 1;
    return i & 2 ? side{way, 0} : side{0, way};
}

FUNCTION vector own_guess(FRAME, const place &at, int i)
{
    const cell &own = cell_near(frame, at, 0, 0);
    if (i < 4)
        return i == 0   ? own.common
               : i == 1 ? vector{}
               : i == 2 ? own.found
                        : coarse_near(frame, at, 0, 0);
    // The last frame's motion, here and on three sides.
    return frame
        .motions[i == 4 ? at.index : index_near(frame, at, side_of(i).across, side_of(i).down)]
        .vectors[0];
}

FUNCTION vector nearby_guess(FRAME, const place &at, int i)
{
    const cell &near = cell_near(frame, at, side_of(i).across, side_of(i).down);
    if (i < 6)
        return i < 4 ? near.common : near.found;
    // The two nearest of the other coarse blocks.
    return i == 6 ? coarse_near(frame, at, at.column % 2 * 2 - 1, 0)
                  : coarse_near(frame, at, 0, at.row % 2 * 2 - 1);
}

// From what the cells have found, and from the last frame's motion.
FUNCTION vector search_first(FRAME, motion_search &search, const tile &source, const place &at,
                             int detail)
{
    weights by = weights_for(frame.qp);
    // A SAD is about two thirds of a SATD.
    search_goal goal = {at, by, 0, cell_near(frame, at, 0, 0).common,
                        good_enough(by, detail) * 2 / 3};
    start_search(search);
    LOOP
    for (int round = 0; round < 2; round++) {
        run_round<false>(frame, search, source, goal, [&](int i, int) {
            return round ? nearby_guess(frame, at, i) : own_guess(frame, at, i);
        });
        if (!is_worth_more(search, goal, SEARCH_WORTH))
            break;
    }
    descend(frame, search, source, goal, 8, 8);
    return best_vector(search, INTER_16X16, 0);
}

FUNCTION vector first_near(FRAME, const place &at, int across, int down)
{
    return frame.proposals[index_near(frame, at, across, down)].first;
}

// mb_type, any sub_mb_types and the references.
FUNCTION int type_bits(FRAME, int type, int reference)
{
    int references =
        frame.reference_count > 1 && (reference || type != INTER_8X8) ? partitions_in(type) : 0;
    return unsigned_length(type) + (type == INTER_8X8 ? 4 : 0) + references +
           (partitions_in(type) - 1) * SPLIT_BITS + reference * OLDER_BITS;
}

// Its type is the score's candidate.
FUNCTION uint32_t best_split(FRAME, const motion_search &search, const weights &by)
{
    uint32_t best = NO_SCORE;
    UNROLL
    for (int type = INTER_16X8; type <= INTER_8X8; type++) {
        int cost = price(by, type_bits(frame, type, 0));
        UNROLL
        for (int q = 0; q < 4; q++)
            cost += leader_of(type, q) == q ? cost_in(search.best[type][q]) : 0;
        best = score_of(cost, type) < best ? score_of(cost, type) : best;
    }
    return best;
}

// With the first vectors of the neighbours known: tries those, refines the best, and then refines
// the partitions of the most promising split by a whole, a half and a quarter of a pixel.
FUNCTION void search_thoroughly(FRAME, motion_search &search, const tile &source, search_goal &goal)
{
    start_search(search);
    LOOP
    for (int round = 0; round < 5; round++) {
        if (round && !is_worth_more(search, goal, round < 2 ? SEARCH_WORTH : SPLIT_WORTH))
            break;
        uint32_t split = round < 2 ? 0 : best_split(frame, search, goal.by);
        if (cost_in(split) > whole_cost(search) + price(goal.by, SPLIT_HOPE))
            break;
        int type = round == 2 ? INTER_8X8 : candidate_in(split);
        run_round<true>(frame, search, source, goal, [&](int i, int q) {
            if (round)
                return step_from(best_vector(search, type, q), round < 2 ? 1 : 16 >> round, i);
            // Itself, the four beside it, and the one above and to the right.
            side to = i == 0 ? side{} : i < 5 ? side_of(i - 1) : side{1, -1};
            return i < 6    ? first_near(frame, goal.at, to.across, to.down)
                   : i == 6 ? goal.expected
                            : vector{};
        });
    }
}

// In the second reference, from where motion at the same speed would have begun.
FUNCTION vector search_older(FRAME, motion_search &search, const tile &source, search_goal goal,
                             vector newer)
{
    int age = frame.references[1].age, newer_age = frame.references[0].age;
    goal.reference = 1;
    goal.rounds = 0;
    start_search(search);
    run_round<false>(frame, search, source, goal, [&](int i, int) {
        vector near =
            i < 4 ? first_near(frame, goal.at, side_of(i).across, side_of(i).down) : newer;
        return i < 5    ? vector_of(near.x * age / newer_age, near.y * age / newer_age)
               : i == 5 ? newer
               : i == 6 ? goal.expected
                        : vector{};
    });
    descend(frame, search, source, goal, 2, 0);
    return best_vector(search, INTER_16X16, 0);
}

FUNCTION void propose_inter(FRAME, motion_search &search, const tile &source, const place &at,
                            const weights &by, proposal &result)
{
    search_goal goal = {at, by, 0,
                        median(first_near(frame, at, -1, 0), first_near(frame, at, 0, -1),
                               first_near(frame, at, 1, -1)),
                        good_enough(by, result.detail)};
    search_thoroughly(frame, search, source, goal);
    vector whole = best_vector(search, INTER_16X16, 0), older = whole;
    uint32_t split = best_split(frame, search, by);
    int type = candidate_in(split),
        cost = whole_cost(search) + price(by, type_bits(frame, INTER_16X16, 0));
    ONE_LANE () {
        result.split = whole_motion({}, 0);
        result.split.type = type;
        result.split_cost = cost_in(split) - price(by, type_bits(frame, type, 0));
        UNROLL
        for (int q = 0; q < 4; q++) {
            vector found = result.split.vectors[q] = best_vector(search, type, q);
            if (leader_of(type, q) == q)
                result.split_cost -= vector_price(goal, found);
        }
        result.likely = cost_in(split) < cost ? result.split : whole_motion(whole, 0);
        result.likely_cost = min(cost, cost_in(split));
    }
    if (frame.reference_count > 1 && is_worth_more(search, goal, OLDER_WORTH))
        older = search_older(frame, search, source, goal, whole);
    ONE_LANE () {
        result.whole[0] = whole;
        result.whole[1] = older;
    }
}
