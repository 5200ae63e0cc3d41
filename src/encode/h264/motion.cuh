// Finds where a macroblock's picture was in the frame before.
//
// Text is too fine for a search that follows a slope, but on a screen whole areas move as one. So
// one macroblock in each cell tries every vector in a wide range, and the rest try what their own
// and the nearby cells have found.
#pragma once

#include "encode/h264/tile.cuh"

#include "encode/h264/bits.h"

enum {
    DRAG_RANGE = 64,    // in any direction
    SCROLL_RANGE = 480, // straight up, down or sideways. Level 3.1 and up allow 511
    DRAG_SIDE = 2 * DRAG_RANGE + 1,
    SCROLL_SIDE = 2 * SCROLL_RANGE + 1,
    WIDE_VECTORS = DRAG_SIDE * DRAG_SIDE + 2 * SCROLL_SIDE,
    NEAR_SIDE = 5,
    NEAR_ROUNDS = 3,
    DISSENT_BITS = 12, // what a vector of its own costs in skips lost, its neighbours' too
    VOTE_VECTORS = 1 + 9 + NEAR_SIDE * NEAR_SIDE,
    // A score is a cost above a candidate's number, so that the least of them names the winner.
    CANDIDATE_BITS = 15,
    COST_MAX = (1 << (32 - CANDIDATE_BITS)) - 1
};

FUNCTION bool operator==(vector a, vector b)
{
    return a.x == b.x && a.y == b.y;
}

FUNCTION vector vector_of(int x, int y)
{
    return {int16_t(clamp(x, -SCROLL_RANGE, SCROLL_RANGE)),
            int16_t(clamp(y, -SCROLL_RANGE, SCROLL_RANGE))};
}

FUNCTION uint32_t score_of(int cost, int candidate)
{
    return uint32_t(min(cost, COST_MAX)) << CANDIDATE_BITS | candidate;
}

FUNCTION int cost_in(uint32_t score)
{
    return score >> CANDIDATE_BITS;
}

FUNCTION int candidate_in(uint32_t score)
{
    return score & ((1 << CANDIDATE_BITS) - 1);
}

FUNCTION bool is_inside(const picture &in, int x)
{
    return x >= 0 && x + 16 <= in.width;
}

// Adds the absolute differences from the sixteen luma samples at x, y.
FUNCTION int add_row(const tile_row &row, const picture &from, int x, int y, int sum)
{
    if (!is_inside(from, x)) {
        for (int i = 0; i < 16; i++)
            sum += magnitude(row.bytes[i] - *sample_at(from, 0, x + i, y));
        return sum;
    }
    const uint32_t *words = (const uint32_t *)sample_at(from, 0, x & ~3, y);
    UNROLL
    for (int i = 0; i < 4; i++) {
        uint32_t shifted = (uint64_t(words[i + 1]) << 32 | words[i]) >> 8 * (x & 3);
        sum = add_differences(row.words[i], shifted, sum);
    }
    return sum;
}

// Stops early once it is above `enough`, and is then too low.
FUNCTION int vector_cost(FRAME, const tile &source, const place &at, vector tried, vector expected,
                         int enough)
{
    int cost = frame.vector_lambda * (unsigned_length(signed_code(4 * (tried.x - expected.x))) +
                                      unsigned_length(signed_code(4 * (tried.y - expected.y))));
    if (!(tried == expected))
        cost += frame.vector_lambda * DISSENT_BITS;
    int x = 16 * at.column + tried.x, y = 16 * at.row + tried.y;
    for (int first = 0; first < 4 && cost <= enough; first++) {
        UNROLL
        for (int row = 0; row < 16; row += 4)
            cost = add_row(source.rows[first + row], frame.reference, x, y + first + row, cost);
    }
    return cost;
}

FUNCTION vector wide_vector(int candidate)
{
    int line = candidate - DRAG_SIDE * DRAG_SIDE;
    if (line < 0)
        return vector_of(candidate % DRAG_SIDE - DRAG_RANGE, candidate / DRAG_SIDE - DRAG_RANGE);
    return line < SCROLL_SIDE ? vector_of(0, line - SCROLL_RANGE)
                              : vector_of(line - SCROLL_SIDE - SCROLL_RANGE, 0);
}

// How far a macroblock is from what was there before; 0 if the damage says that it has not changed.
FUNCTION int change_at(FRAME, int column, int row)
{
    if (!has_changed(frame, column, row))
        return 0;
    int sum = 0;
    for (int y = 0; y < 16; y++) {
        tile_row samples;
        load_row(samples, frame.source, column, row, y);
        const tile_row before = *(const tile_row *)tile_byte(frame.reference, column, row, 0, y);
        UNROLL
        for (int i = 0; i < 4; i++)
            sum = add_differences(samples.words[i], before.words[i], sum);
    }
    return sum;
}

// The macroblock that has changed most speaks for its cell. Returns false if none has changed.
FUNCTION bool search_widely(FRAME, const place &corner, vector last, vector &found)
{
    SHARED tile source;
    SHARED uint32_t speaker, best;
    EACH_LANE (lane) {
        if (lane == 0)
            speaker = best = UINT32_MAX;
    }
    EACH_LANE (i) {
        if (i < CELL * CELL)
            shared_min(&speaker, score_of(COST_MAX - change_at(frame, corner.column + i % CELL,
                                                               corner.row + i / CELL),
                                          i));
    }
    int change = COST_MAX - cost_in(speaker), chosen = candidate_in(speaker);
    if (!change)
        return false;
    place at = place_at(frame, corner.column + chosen % CELL, corner.row + chosen / CELL);
    load_tile(source, frame.source, at);
    // Motion tends to go on. If it has not, its cost still ends most tries early.
    int last_cost = vector_cost(frame, source, at, last, {}, change);
    found = last;
    if (last_cost < change / 4)
        return true;
    EACH_LANE (lane) {
        uint32_t own = score_of(change, DRAG_RANGE * DRAG_SIDE + DRAG_RANGE);
        for (int i = lane; i < WIDE_VECTORS; i += WIDE_LANES) {
            vector tried = wide_vector(i);
            if (!is_inside(frame.reference, 16 * at.column + tried.x))
                continue;
            uint32_t score = score_of(
                vector_cost(frame, source, at, tried, {}, min(cost_in(own), last_cost)), i);
            own = score < own ? score : own;
        }
        shared_min(&best, own);
    }
    if (cost_in(best) <= last_cost)
        found = wide_vector(candidate_in(best));
    return true;
}

// Number `i` of a square of vectors, the first of which is its centre.
FUNCTION vector around(vector centre, int side, int i)
{
    int spot = (i + side * side / 2) % (side * side);
    return vector_of(centre.x + spot % side - side / 2, centre.y + spot / side - side / 2);
}

// One macroblock may be misled by noise, so all of the cell vote: for no motion, for about what was
// found, or for about what won last time. Each lane has four rows of a macroblock.
FUNCTION vector vote(FRAME, const place &corner, vector found, vector last)
{
    SHARED uint32_t totals[VOTE_VECTORS];
    auto candidate = [&](int i) {
        return i == 0   ? vector{}
               : i <= 9 ? around(found, 3, i - 1)
                        : around(last, NEAR_SIDE, i - 10);
    };
    EACH_LANE (i) {
        if (i < VOTE_VECTORS)
            totals[i] = 0;
    }
    EACH_LANE (lane) {
        int column = corner.column + lane % CELL, row = corner.row + lane / CELL % CELL;
        int first = lane / (CELL * CELL) * 4;
        if (!has_changed(frame, column, row))
            continue;
        tile_row samples[4];
        UNROLL
        for (int y = 0; y < 4; y++)
            load_row(samples[y], frame.source, column, row, first + y);
        for (int i = 0; i < VOTE_VECTORS; i++) {
            vector tried = candidate(i);
            int sum = 0;
            UNROLL
            for (int y = 0; y < 4; y++)
                sum = add_row(samples[y], frame.reference, 16 * column + tried.x,
                              16 * row + first + y + tried.y, sum);
            shared_add(&totals[i], sum);
        }
    }
    int winner = 0;
    for (int i = 1; i < VOTE_VECTORS; i++)
        winner = totals[i] < totals[winner] ? i : winner;
    return candidate(winner);
}

FUNCTION void search_cell(FRAME, int index)
{
    place corner =
        place_at(frame, index % frame.cell_columns * CELL, index / frame.cell_columns * CELL);
    vector last = frame.cells[index].common;
    cell result = {};
    if (search_widely(frame, corner, last, result.found))
        result.common = vote(frame, corner, result.found, last);
    EACH_LANE (lane) {
        if (lane == 0)
            frame.cells[index] = result;
    }
}

struct motion_search {
    vector tried[WARP_LANES];
    uint32_t best;
};

FUNCTION const cell &cell_near(FRAME, const place &at, int across, int down)
{
    return frame.cells[clamp(at.row / CELL + down, 0, frame.cell_rows - 1) * frame.cell_columns +
                       clamp(at.column / CELL + across, 0, frame.cell_columns - 1)];
}

// Each of `count` lanes tries one vector, and the earliest of equals wins.
template <typename function>
FUNCTION vector try_vectors(FRAME, motion_search &search, const tile &source, const place &at,
                            int enough, int count, function vector_for)
{
    // Where any vector would do, the cell's is best: neighbours that agree are skipped for free.
    vector expected = cell_near(frame, at, 0, 0).common;
    EACH_LANE (lane) {
        if (lane == 0)
            search.best = UINT32_MAX;
    }
    EACH_LANE (i) {
        if (i >= count)
            continue;
        vector tried = search.tried[i] = vector_for(i);
        shared_min(&search.best,
                   score_of(vector_cost(frame, source, at, tried, expected, enough), i));
    }
    return search.tried[candidate_in(search.best)];
}

FUNCTION vector search_macroblock(FRAME, motion_search &search, const tile &source, const place &at)
{
    vector found = try_vectors(frame, search, source, at, COST_MAX, 20, [&](int i) {
        if (i >= 18)
            return i == 18 ? vector{} : frame.macroblocks[at.index].vector;
        const cell &near = cell_near(frame, at, i % 3 - 1, i % 9 / 3 - 1);
        return i < 9 ? near.common : near.found;
    });
    // Video moves by a little more or less from place to place.
    for (int round = 0; round < NEAR_ROUNDS && cost_in(search.best) > 32 * frame.vector_lambda;
         round++) {
        vector centre = found;
        found = try_vectors(frame, search, source, at, cost_in(search.best), NEAR_SIDE * NEAR_SIDE,
                            [&](int i) { return around(centre, NEAR_SIDE, i); });
        if (found == centre)
            break;
    }
    return found;
}

// 8.4.2.2. An odd vector puts chroma halfway between its samples.
FUNCTION void predict_inter(FRAME, tile &prediction, const place &at, vector by)
{
    const picture &from = frame.reference;
    EACH_LANE (lane) {
        int row = lane / 2, first = lane % 2 * 8;
        UNROLL
        for (int i = first; i < first + 8; i++)
            prediction.rows[row].bytes[i] =
                *sample_at(from, 0, 16 * at.column + by.x + i, 16 * at.row + by.y + row);

        row = lane / 4, first = lane % 4 * 4;
        int top = 8 * at.row + row + (by.y >> 1), bottom = top + (by.y & 1);
        UNROLL
        for (int i = 0; i < 4; i++) {
            int plane = 1 + i % 2;
            int left = 8 * at.column + (first + i) / 2 + (by.x >> 1), right = left + (by.x & 1);
            int sum = *sample_at(from, plane, left, top) + *sample_at(from, plane, right, top) +
                      *sample_at(from, plane, left, bottom) +
                      *sample_at(from, plane, right, bottom);
            prediction.rows[16 + row].bytes[first + i] = (sum + 2) / 4;
        }
    }
}
