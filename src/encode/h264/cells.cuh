// Finds large motion, for a cell of macroblocks at a time.
//
// Video is searched in a picture that is shrunk to a quarter. Text is too fine for that, but it
// scrolls straight and whole areas move as one. So one macroblock tries every such vector, and then
// all of the cell vote.
#pragma once

#include "encode/h264/costs.cuh"
#include "encode/h264/reference.cuh"
#include "encode/h264/vectors.cuh"

enum {
    CELL_MACROBLOCKS = CELL * CELL,
    SHRUNK_SIDE = 4 * CELL,
    COARSE_BLOCKS = CELL_MACROBLOCKS / 4,
    COARSE_RANGE = 16, // in shrunk pixels, in any direction
    COARSE_SIDE = 2 * COARSE_RANGE,
    COARSE_LANE_TRIES = COARSE_SIDE * COARSE_SIDE / WIDE_LANES,
    SCROLL_SIDE = 2 * VECTOR_RANGE + 1,
    VOTE_VECTORS = 1 + 3 * 3 + 3 * 3 + 5 * 5
};

// In most steps a lane has a quarter of a macroblock.
struct cell_search {
    bool changed[CELL_MACROBLOCKS];
    uint32_t differences[CELL_MACROBLOCKS]; // from what was there before
    uint32_t most_changed, best_scroll, best_coarse, best_of_block[COARSE_BLOCKS],
        totals[VOTE_VECTORS];
    tile speaker;
    uint32_t source[SHRUNK_SIDE][SHRUNK_SIDE / 4];
    uint32_t window[SHRUNK_SIDE + COARSE_SIDE][(SHRUNK_SIDE + COARSE_SIDE) / 4 + 1];
};

FUNCTION int quarter_x(const place &corner, int lane)
{
    return 16 * corner.column + lane % (2 * CELL) * 8;
}

FUNCTION int quarter_y(const place &corner, int lane)
{
    return 16 * corner.row + lane / (2 * CELL) * 8;
}

FUNCTION int macroblock_of(int lane)
{
    return lane / (4 * CELL) * CELL + lane / 2 % CELL;
}

// Returns false if nothing in the cell has changed.
FUNCTION bool measure_change(FRAME, cell_search &search, const place &corner)
{
    EACH_WIDE_JOB (i, CELL_MACROBLOCKS) {
        search.changed[i] = has_changed(frame, corner.column + i % CELL, corner.row + i / CELL);
        search.differences[i] = 0;
        if (i < VOTE_VECTORS)
            search.totals[i] = 0;
        if (i < COARSE_BLOCKS)
            search.best_of_block[i] = NO_SCORE;
        if (i == 0)
            search.most_changed = search.best_scroll = search.best_coarse = NO_SCORE;
    }
    EACH_LANE (lane) {
        int x = quarter_x(corner, lane), y = quarter_y(corner, lane);
        if (search.changed[macroblock_of(lane)])
            shared_add(&search.differences[macroblock_of(lane)],
                       patch_sad(source_patch(frame, x, y), fetch(frame, 0, x, y, {})));
    }
    EACH_WIDE_JOB (i, CELL_MACROBLOCKS)
        shared_min(&search.most_changed, score_of(COST_MAX - search.differences[i], i));
    return cost_in(search.most_changed) < int(COST_MAX);
}

FUNCTION vector scroll_vector(int candidate)
{
    int distance = 4 * (candidate % SCROLL_SIDE - VECTOR_RANGE);
    return candidate < SCROLL_SIDE ? vector_of(0, distance) : vector_of(distance, 0);
}

// The macroblock that has changed most speaks for its cell.
FUNCTION vector search_scrolls(FRAME, cell_search &search, const place &corner)
{
    int chosen = candidate_in(search.most_changed), change = search.differences[chosen];
    place at = place_at(frame, corner.column + chosen % CELL, corner.row + chosen / CELL);
    weights by = weights_for(frame.qp);
    EACH_WIDE_JOB (y, LUMA_ROWS)
        load_row(search.speaker, frame.source, at, y);
    EACH_LANE (lane) {
        uint32_t own = score_of(change / 2, VECTOR_RANGE);
        for (int i = lane; i < 2 * SCROLL_SIDE; i += WIDE_LANES) {
            int cost = price(by, vector_bits(scroll_vector(i), {}));
            LOOP
            for (int q = 0; q < 4 && cost <= cost_in(own); q++)
                cost += patch_sad(patch_of(search.speaker, q),
                                  fetch(frame, 0, 16 * at.column + q % 2 * 8,
                                        16 * at.row + q / 2 * 8, scroll_vector(i)));
            own = score_of(cost, i) < own ? score_of(cost, i) : own;
        }
        shared_min(&search.best_scroll, own);
    }
    return scroll_vector(candidate_in(search.best_scroll));
}

FUNCTION void load_shrunk(FRAME, cell_search &search, const place &corner)
{
    const int words = (SHRUNK_SIDE + COARSE_SIDE) / 4;
    picture shrunk = {plane_sample(frame, frame.references[0].planes, SHRUNK_PLANE, 0, 0),
                      frame.plane_pitch, 4 * frame.columns, 4 * frame.rows};
    EACH_LANE (lane) {
        patch samples = source_patch(frame, quarter_x(corner, lane), quarter_y(corner, lane));
        UNROLL
        for (int i = 0; i < 4; i++) {
            uint32_t sum = 8;
            UNROLL
            for (int y = 0; y < 4; y++)
                sum = add_differences(samples.words[i % 2][i / 2 * 4 + y], 0, sum);
            ((uint8_t *)
                 search.source[lane / (2 * CELL) * 2 + i / 2])[lane % (2 * CELL) * 2 + i % 2] =
                sum / 16;
        }
        for (int i = lane; i < 4 * words * words; i += WIDE_LANES)
            search.window[i / words][i % words] =
                word_at(shrunk, false, 4 * corner.column - COARSE_RANGE + i % words * 4,
                        4 * corner.row - COARSE_RANGE + i / words);
    }
}

FUNCTION vector coarse_vector(uint32_t score)
{
    int candidate = candidate_in(score);
    return vector_of(16 * (candidate % COARSE_SIDE - COARSE_RANGE),
                     16 * (candidate / COARSE_SIDE - COARSE_RANGE));
}

// Scores the vectors from x, y downwards, which share most of their rows. Shorter ones win ties.
FUNCTION uint32_t best_below(const uint32_t (&sums)[COARSE_LANE_TRIES], int x, int y)
{
    uint32_t best = NO_SCORE;
    UNROLL
    for (int i = 0; i < COARSE_LANE_TRIES; i++) {
        int length = magnitude(x - COARSE_RANGE) + magnitude(y + i - COARSE_RANGE);
        uint32_t score = score_of(sums[i] + 2 * length, (y + i) * COARSE_SIDE + x);
        best = score < best ? score : best;
    }
    return best;
}

// Tries every vector on each 8x8 block of the shrunk picture, and on all of them together.
FUNCTION void search_shrunk(cell_search &search)
{
    EACH_LANE (lane) {
        int x = lane % COARSE_SIDE, y = lane / COARSE_SIDE * COARSE_LANE_TRIES;
        uint32_t totals[COARSE_LANE_TRIES] = {};
        LOOP
        for (int block = 0; block < COARSE_BLOCKS; block++) {
            int word = block % (CELL / 2) * 2, top = block / (CELL / 2) * 8;
            const bool *changed = &search.changed[top / 4 * CELL + word];
            if (!(changed[0] | changed[1] | changed[CELL] | changed[CELL + 1]))
                continue;
            uint32_t sums[COARSE_LANE_TRIES] = {};
            UNROLL
            for (int row = 0; row < 7 + COARSE_LANE_TRIES; row++) {
                word_pair there =
                    unaligned_pair(&search.window[top + y + row][word + x / 4], x % 4);
                UNROLL
                for (int i = 0; i < COARSE_LANE_TRIES; i++) {
                    if (row - i < 0 || row - i >= 8)
                        continue;
                    const uint32_t *here = &search.source[top + row - i][word];
                    sums[i] = add_differences(here[1], there.right,
                                              add_differences(here[0], there.left, sums[i]));
                }
            }
            UNROLL
            for (int i = 0; i < COARSE_LANE_TRIES; i++)
                totals[i] += sums[i];
            shared_min(&search.best_of_block[block], best_below(sums, x, y));
        }
        shared_min(&search.best_coarse, best_below(totals, x, y));
    }
}

// Number `i` of a square of whole-pixel vectors, the first of which is its centre.
FUNCTION vector in_square(vector centre, int side, int i)
{
    int spot = (i + side * side / 2) % (side * side);
    return vector_of(centre.x + 4 * (spot % side - side / 2),
                     centre.y + 4 * (spot / side - side / 2));
}

// For no motion, or for about what scrolled, what won last time, or what the shrunk picture says.
// Half of the rows are enough for that.
FUNCTION vector vote(FRAME, cell_search &search, const place &corner, vector found, vector last)
{
    vector coarse = coarse_vector(search.best_coarse);
    auto candidate = [&](int i) {
        return i == 0   ? vector{}
               : i < 19 ? in_square(i < 10 ? last : found, 3, (i - 1) % 9)
                        : in_square(coarse, 5, i - 19);
    };
    EACH_LANE (lane) {
        if (!search.changed[macroblock_of(lane)])
            continue;
        int x = quarter_x(corner, lane), y = quarter_y(corner, lane);
        patch samples = source_patch(frame, x, y);
        LOOP
        for (int i = 0; i < VOTE_VECTORS; i++)
            shared_add(&search.totals[i],
                       2 * patch_sad<4>(samples, fetch<4>(frame, 0, x, y, candidate(i))));
    }
    EACH_WIDE_JOB (i, VOTE_VECTORS)
        search.totals[i] += candidate(i) == vector{} ? 0 : price(weights_for(frame.qp), CELL_BITS);
    int winner = 0;
    for (int i = 1; i < VOTE_VECTORS; i++)
        winner = search.totals[i] < search.totals[winner] ? i : winner;
    return candidate(winner);
}

FUNCTION void search_cell(FRAME, int index)
{
    SHARED cell_search search;
    place corner =
        place_at(frame, index % frame.cell_columns * CELL, index / frame.cell_columns * CELL);
    cell &result = frame.cells[index];
    vector found = {}, common = {};
    if (measure_change(frame, search, corner)) {
        found = search_scrolls(frame, search, corner);
        load_shrunk(frame, search, corner);
        search_shrunk(search);
        common = vote(frame, search, corner, found, result.common);
    }
    EACH_WIDE_JOB (i, COARSE_BLOCKS) {
        uint32_t best = search.best_of_block[i];
        result.coarse[i] = best == NO_SCORE ? vector{} : coarse_vector(best);
        if (i == 0) {
            result.found = found;
            result.common = common;
        }
    }
}

FUNCTION const cell &cell_near(FRAME, const place &at, int across, int down)
{
    return frame.cells[clamp(at.row / CELL + down, 0, frame.cell_rows - 1) * frame.cell_columns +
                       clamp(at.column / CELL + across, 0, frame.cell_columns - 1)];
}

FUNCTION vector coarse_near(FRAME, const place &at, int across, int down)
{
    int column = clamp(at.column + across, 0, frame.columns - 1),
        row = clamp(at.row + down, 0, frame.rows - 1);
    return frame.cells[row / CELL * frame.cell_columns + column / CELL]
        .coarse[row % CELL / 2 * (CELL / 2) + column % CELL / 2];
}
