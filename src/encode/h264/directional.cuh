// 8.3.1 and 8.3.2: predicts luma in blocks of 4x4 or 8x8, each in one of nine directions.
//
// A block's edge is a line of samples: up its left side, round the corner, and along its top and
// on. Every predicted sample is one of those, a mean of two or three in a row, or the mean of all.
// Those are the block's taps, and a table says which of them goes where.
#pragma once

#include "encode/h264/intra.cuh"
#include "encode/h264/vectors.cuh"

// The first three are as for 16x16.
enum {
    MODE_DOWN_LEFT = MODE_DC + 1,
    MODE_DOWN_RIGHT,
    MODE_VERTICAL_RIGHT,
    MODE_HORIZONTAL_DOWN,
    MODE_VERTICAL_LEFT,
    MODE_HORIZONTAL_UP,
    DIRECTIONS,
    NO_MODE = -1
};

template <int size> struct tap_table {
    enum {
        EDGE = 3 * size + 1,
        TWO = EDGE,       // a sample's mean with the next
        THREE = 2 * EDGE, // and with both neighbours
        MEAN = 3 * EDGE,
        COUNT = MEAN + 1
    };
    alignas(4) uint8_t at[DIRECTIONS][size][size];

    static constexpr int tap(int mode, int x, int y)
    {
        const int corner = size, top = corner + 1, left = corner - 1;
        int right = 2 * x - y, down = 2 * y - x, up = x + 2 * y;
        switch (mode) {
        case MODE_VERTICAL:
            return top + x;
        case MODE_HORIZONTAL:
            return left - y;
        case MODE_DOWN_LEFT:
            return THREE + top + x + y + 1;
        case MODE_DOWN_RIGHT:
            return THREE + corner + x - y;
        case MODE_VERTICAL_RIGHT:
            return right < 0 ? THREE + top + right : (y % 2 ? THREE : TWO) + corner + x - y / 2;
        case MODE_HORIZONTAL_DOWN:
            return down < 0 ? THREE + left - down
                            : (x % 2 ? THREE + corner : TWO + left) - y + x / 2;
        case MODE_VERTICAL_LEFT:
            return (y % 2 ? THREE + 1 : TWO) + top + x + y / 2;
        case MODE_HORIZONTAL_UP:
            return up > 2 * size - 3 ? 0 : (x % 2 ? THREE : TWO) + left - 1 - up / 2;
        default:
            return MEAN;
        }
    }

    constexpr tap_table() : at()
    {
        for (int i = 0; i < DIRECTIONS * size * size; i++)
            at[i / size / size][i / size % size][i % size] =
                tap(i / size / size, i % size, i / size % size);
    }
};

TABLE tap_table<4> taps_4x4;
TABLE tap_table<8> taps_8x8;

template <int size> FUNCTION const uint8_t *taps_of_row(int mode, int y)
{
    return size == 4 ? taps_4x4.at[mode][y] : taps_8x8.at[mode][y];
}

// A slot is one of the blocks that are worked on at once.
struct directions {
    uint8_t smoothed[4][tap_table<8>::EDGE]; // an 8x8 block's edge
    uint8_t taps[16 * tap_table<4>::COUNT];
    uint16_t costs[16 * DIRECTIONS];
    uint32_t best[16];
    uint32_t modes[1 + 4][1 + 1]; // a byte for each 4x4 block, laid out as a canvas
};

template <int size> FUNCTION uint8_t *taps_of(directions &search, int slot)
{
    return search.taps + slot * tap_table<size>::COUNT;
}

FUNCTION int8_t &mode_on(directions &search, int x, int y)
{
    return ((int8_t *)search.modes[1 + y])[4 + x];
}

struct sides {
    bool left, above, above_right;
};

template <int size> FUNCTION sides sides_of(const place &at, const block &in)
{
    // A bit for each 4x4 block, row by row: what is above and to its right has been decoded.
    unsigned decoded = (size == 4 ? 0x5750 : 0x0100) | (at.has_above ? size == 4 ? 7 : 1 : 0) |
                       (at.has_above_right ? size == 4 ? 8 : 4 : 0);
    bool above_right = decoded >> (in.y + in.x / 4) & 1;
    return {in.x || at.has_left, in.y || at.has_above, above_right};
}

// Where the edge ends, or is missing, its last sample goes on.
template <int size> FUNCTION int edge_sample(canvas &from, const block &in, sides has, int i)
{
    i = clamp(i, has.left ? 0 : size + 1,
              has.above_right ? 3 * size
              : has.above     ? 2 * size
                              : size - 1);
    return sample_on(from, 0, in.x + max(i - size - 1, -1), in.y + max(size - 1 - i, -1));
}

template <int size, typename function>
FUNCTION void make_taps(directions &search, canvas &from, const place &at, int slots,
                        function block_in)
{
    using table = tap_table<size>;
    if (size == 8) {
        EACH_JOB (job, slots * table::EDGE) {
            int slot = job / table::EDGE, i = job % table::EDGE;
            block in = block_in(slot);
            auto edge = [&](int k) {
                return edge_sample<size>(from, in, sides_of<size>(at, in), k);
            };
            search.smoothed[slot][i] = (edge(i - 1) + 2 * edge(i) + edge(i + 1) + 2) >> 2;
        }
    }
    EACH_JOB (job, slots * table::EDGE) {
        int slot = job / table::EDGE, i = job % table::EDGE;
        block in = block_in(slot);
        sides has = sides_of<size>(at, in);
        auto edge = [&](int k) -> int {
            return size == 8 ? search.smoothed[slot][clamp(k, 0, 3 * size)]
                             : edge_sample<size>(from, in, has, k);
        };
        int before = edge(i - 1), here = edge(i), after = edge(i + 1);
        uint8_t *taps = taps_of<size>(search, slot);
        taps[i] = here;
        taps[table::TWO + i] = (here + after + 1) >> 1;
        taps[table::THREE + i] = (before + 2 * here + after + 2) >> 2;
        if (i)
            continue;
        int left = 0, above = 0;
        UNROLL
        for (int k = 0; k < size; k++) {
            left += size == 8 ? search.smoothed[slot][k] : sample_on(from, 0, in.x - 1, in.y + k);
            above += size == 8 ? search.smoothed[slot][size + 1 + k]
                               : sample_on(from, 0, in.x + k, in.y - 1);
        }
        unsigned sum = (has.left ? left : above) + (has.above ? above : left) + size;
        taps[table::MEAN] = has.left || has.above ? sum / (2 * size) : 128;
        search.best[slot] = NO_SCORE;
    }
}

FUNCTION bool is_possible(const place &at, const block &in, int mode)
{
    const unsigned from_above = 1 << MODE_VERTICAL | 1 << MODE_DOWN_LEFT | 1 << MODE_VERTICAL_LEFT;
    const unsigned from_left = 1 << MODE_HORIZONTAL | 1 << MODE_HORIZONTAL_UP;
    unsigned modes = in.y || at.has_above ? ~0u : from_left | 1 << MODE_DC;
    if (in.x == 0 && !at.has_left)
        modes &= from_above | 1 << MODE_DC;
    if (in.x == 0 && at.begins_strip)
        modes &= from_above;
    return modes >> mode & 1;
}

FUNCTION int expected_mode(int left, int above)
{
    return min(left, above) == NO_MODE ? MODE_DC : min(left, above);
}

// Leaves a score in `search.best` for each slot. A lane rates one direction on 4x4 samples.
// `in_order` says that the modes of the blocks before these are known.
template <int size, typename function>
FUNCTION void choose_directions(directions &search, const tile &source, const place &at,
                                const weights &by, int slots, function block_in, bool in_order)
{
    const int pieces = size * size / 16;
    auto offer = [&](int slot, int mode, int cost) {
        block in = block_in(slot);
        if (in_order && mode != expected_mode(mode_on(search, in.x / 4 - 1, in.y / 4),
                                              mode_on(search, in.x / 4, in.y / 4 - 1)))
            cost += price(by, INTRA_MODE_BITS);
        if (is_possible(at, in, mode))
            shared_min(&search.best[slot], score_of(cost, mode));
    };
    EACH_JOB (job, slots * DIRECTIONS * pieces) {
        int slot = job / pieces / DIRECTIONS, mode = job / pieces % DIRECTIONS;
        block in = block_in(slot), piece = luma_block(job % pieces);
        const uint8_t *taps = taps_of<size>(search, slot);
        uint32_t wanted[4], predicted[4] = {};
        UNROLL
        for (int y = 0; y < 4; y++) {
            uint32_t which = *(const uint32_t *)(taps_of_row<size>(mode, piece.y + y) + piece.x);
            wanted[y] = source.rows[in.y + piece.y + y].words[(in.x + piece.x) / 4];
            UNROLL
            for (int shift = 0; shift < 32; shift += 8)
                predicted[y] |= uint32_t(taps[which >> shift & 0xff]) << shift;
        }
        int cost = felt(by, satd(wanted, predicted));
        if (size == 4)
            offer(slot, mode, cost);
        else
            search.costs[job] = cost;
    }
    if (size == 8) {
        EACH_JOB (job, slots * DIRECTIONS)
            offer(job / DIRECTIONS, job % DIRECTIONS, sum_of(search.costs + pieces * job, pieces));
    }
}

// The distortion of the best directions, with the source for every block's edge.
template <int size>
FUNCTION int rate_directions(directions &search, canvas &edges, const tile &source, const place &at,
                             const weights &by)
{
    const int slots = 256 / (size * size);
    auto block_in = [](int slot) { return luma_block(slot * (16 / slots)); };
    make_taps<size>(search, edges, at, slots, block_in);
    choose_directions<size>(search, source, at, by, slots, block_in, false);
    int sum = 0;
    UNROLL
    for (int slot = 0; slot < slots; slot++)
        sum += cost_in(search.best[slot]);
    return sum;
}

// Which size suits a macroblock, as a score. `to_beat` saves time where intra has no hope.
FUNCTION uint32_t rate_intra(FRAME, directions &search, canvas &edges, tile &source,
                             const place &at, const weights &by, int to_beat)
{
    if (to_beat <= price(by, INTRA_WORTH) || (at.begins_strip && !at.has_above))
        return NO_SCORE;
    auto score_for = [&](int type, int distortion, int weight, int bits) {
        return score_of(
            distortion * (weight + (frame.reference_count ? INTRA_IN_P_WEIGHT - 64 : 0)) / 64 +
                price(by, bits + (frame.reference_count ? INTRA_IN_P_BITS : 0)),
            type);
    };
    load_source_edges(frame, edges, at, false);
    int whole = cost_in(best_mode<false>(edges, source, at, by));
    uint32_t best = score_for(INTRA_16X16, whole, INTRA_16X16_WEIGHT, INTRA_16X16_BITS);
    if (must_hurry(frame, at) || whole > to_beat * INTRA_HOPE / 16 ||
        min(to_beat, cost_in(best)) <= price(by, INTRA_8X8_BITS))
        return best;

    EACH_JOB (i, 64)
        edges.words[1 + i / 4][1 + i % 4] = source.rows[i / 4].words[i % 4];
    // The corner is smoothed into an 8x8 block's edge, whatever its direction.
    if (!at.begins_strip) {
        uint32_t score = score_for(INTRA_8X8, rate_directions<8>(search, edges, source, at, by),
                                   INTRA_8X8_WEIGHT, INTRA_8X8_BITS);
        best = score < best ? score : best;
    }
    if (min(to_beat, cost_in(best)) <= price(by, INTRA_4X4_BITS) || cost_in(best) > to_beat * 3 / 2)
        return best;
    uint32_t score = score_for(INTRA_4X4, rate_directions<4>(search, edges, source, at, by),
                               INTRA_4X4_WEIGHT, INTRA_4X4_BITS);
    return score < best ? score : best;
}

// After the inter proposals, if there are any.
FUNCTION void propose_intra(FRAME, tile &source, const place &at, const weights &by,
                            proposal &result)
{
    SHARED directions search;
    SHARED canvas edges;
    int inter_cost = frame.reference_count ? result.likely_cost : COST_MAX;
    bool found = frame.reference_count && inter_cost <= good_enough(by, result.detail);
    uint32_t best = found ? NO_SCORE : rate_intra(frame, search, edges, source, at, by, inter_cost);
    bool has_chance = cost_in(best) < inter_cost + price(by, INTRA_WORTH);
    int qp_min = has_chance ? finest_intra_qp(source) : H264_QP_MIN;
    ONE_LANE () {
        result.intra_cost = cost_in(best);
        result.intra_type = candidate_in(best);
        result.intra_qp_min = qp_min;
        if (cost_in(best) < inter_cost) {
            result.likely = intra_motion(candidate_in(best));
            result.likely_cost = cost_in(best);
        }
        if (!frame.reference_count)
            frame.motions[at.index] = result.likely;
    }
}

// Predicts the blocks onto the canvas, and starts their transform. A lane has a column.
template <int size, typename function>
FUNCTION void predict_columns(directions &search, canvas &on, workspace &work, int slots,
                              function block_in)
{
    EACH_JOB (job, slots * size) {
        int slot = job / size, x = job % size, mode = candidate_in(search.best[slot]), v[size];
        block in = block_in(slot);
        int predicted[size];
        UNROLL
        for (int y = 0; y < size; y++) {
            predicted[y] = taps_of<size>(search, slot)[taps_of_row<size>(mode, y)[x]];
            v[y] = work.source.rows[in.y + y].bytes[in.x + x] - predicted[y];
        }
        forward_line(v);
        UNROLL
        for (int y = 0; y < size; y++) {
            sample_on(on, 0, in.x + x, in.y + y) = predicted[y];
            work.between[slot][y][x] = v[y];
        }
        if (x < size * size / 16)
            mode_on(search, in.x / 4 + x % 2, in.y / 4 + x / 2) = mode;
    }
}

// Ends the transform, quantises, and starts the way back. A lane has a row.
template <int size, typename function>
FUNCTION void quantise_rows(workspace &work, int qp, int limit, int slots, function block_in)
{
    const int lists = size * size / 16;
    EACH_JOB (job, slots * size) {
        int slot = job / size, y = job % size, v[size];
        const auto frequencies = frequencies_of<size>(qp, y);
        int first = part_at(0, block_in(slot).x, block_in(slot).y) +
                    (size == 8 ? LIST_OF_8X8 - PART_LUMA : 0);
        UNROLL
        for (int x = 0; x < size; x++)
            v[x] = work.between[slot][y][x];
        forward_line(v);
        UNROLL
        for (int x = 0; x < size; x++) {
            frequency of = frequencies.at[x];
            int steps = steps_of(v[x], qp, of.reciprocal);
            int level =
                of.index / lists >= limit || steps < DIRECTIONAL_THRESHOLD + 2 * (x + y) / size
                    ? 0
                    : (steps + INTRA_ROUNDING) >> 5;
            level = v[x] < 0 ? -level : level;
            work.levels[first + of.index % lists][of.index / lists] = level;
            v[x] = scaled<size>(level, qp, of);
        }
        inverse_row(work, slot, y, v);
    }
}

template <int size, typename function>
FUNCTION void restore_columns(canvas &on, workspace &work, int slots, function block_in)
{
    EACH_JOB (job, slots * size) {
        int slot = job / size, x = job % size, v[size];
        block in = block_in(slot);
        inverse_column(work, slot, x, v);
        UNROLL
        for (int y = 0; y < size; y++)
            v[y] = restored(sample_on(on, 0, in.x + x, in.y + y), v[y]);
        UNROLL
        for (int y = 0; y < size; y++)
            work.decoded.rows[in.y + y].bytes[in.x + x] = sample_on(on, 0, in.x + x, in.y + y) =
                v[y];
    }
}

// Counting bits takes long, so unless `exactly` they are a bound that no code passes.
FUNCTION residual count_levels(workspace &work, bool transform_8x8, bool exactly)
{
    EACH_JOB (i, 16) {
        int list = (transform_8x8 ? LIST_OF_8X8 : PART_LUMA) + i, bound = 18;
        unsigned present = 0;
        UNROLL
        for (int k = 0; k < 16; k++) {
            int size = magnitude(work.levels[list][k]);
            present |= (size != 0) << k;
            bound += size ? 2 * size + 10 : 0;
        }
        work.counts[list] = __builtin_popcount(present);
        work.lists[i].bits = !present  ? 0
                             : exactly ? list_bits(work.levels[list], {0, 16}, present)
                                       : bound;
    }
    residual chosen = {.transform_8x8 = transform_8x8};
    UNROLL
    for (int i = 0; i < 16; i++) {
        chosen.pattern |= (work.lists[i].bits > 0) << i / 4;
        chosen.bits += work.lists[i].bits;
    }
    return chosen;
}

// Each block needs those before it decoded, so they go as a wave, each row two behind the one
// above.
template <int size>
FUNCTION void code_directional(directions &search, canvas &on, workspace &work, const place &at,
                               const weights &by, int limit)
{
    const int side = 16 / size;
    // In the middle waves of 4x4, two blocks are ready at once.
    LOOP
    for (int wave = 0; wave < 3 * side - 2; wave++) {
        int top = max(wave - side + 2, 0) / 2, slots = size == 4 && wave >= 2 && wave < 8 ? 2 : 1;
        auto block_in = [&](int slot) {
            return block{0, size * (wave - 2 * (top + slot)), size * (top + slot)};
        };
        make_taps<size>(search, on, at, slots, block_in);
        choose_directions<size>(search, work.source, at, by, slots, block_in, true);
        predict_columns<size>(search, on, work, slots, block_in);
        quantise_rows<size>(work, by.qp, limit, slots, block_in);
        restore_columns<size>(on, work, slots, block_in);
    }
}
