// Codes the intra macroblocks, each of which needs its neighbours decoded.
//
// Every macroblock posts its bottom edge for the row below. A word of it and the number of the
// attempt go in one store, so a reader needs no fence: it looks until the number is right.
#pragma once

#include "encode/h264/directional.cuh"

enum : uint32_t {
    COLUMNS_MAX = 512,
    ALL_DC = MODE_DC * 0x01010101,
    ALL_MISSING = UINT32_MAX
};

FUNCTION void post(FRAME, int index, int word, uint32_t value)
{
    ((volatile uint64_t *)frame.edges)[index * EDGE_WORDS + word] =
        uint64_t(frame.attempt) << 32 | value;
}

FUNCTION uint32_t await(FRAME, int index, int word)
{
    for (;;) {
        uint64_t posted = ((volatile uint64_t *)frame.edges)[index * EDGE_WORDS + word];
        if (posted >> 32 == frame.attempt)
            return posted;
    }
}

// `search` has the modes, if it is directional.
FUNCTION void finish_luma(FRAME, const place &at, const tile &decoded, const directions *search)
{
    EACH_JOB (y, LUMA_ROWS) {
        auto modes = [&](int row) { return search ? search->modes[1 + row][1] : ALL_DC; };
        if (y <= EDGE_MODES)
            post(frame, at.index, y,
                 y < EDGE_MODES ? decoded.rows[LUMA_ROWS - 1].words[y] : modes(3));
        if (y < 4)
            frame.macroblocks[at.index].modes[y] = modes(y);
        *tile_row_in(frame.decoded, at, y) = decoded.rows[y];
    }
}

FUNCTION void finish_chroma(FRAME, const place &at, const tile &decoded, int bits)
{
    EACH_JOB (y, TILE_ROWS - LUMA_ROWS) {
        if (y <= 4)
            post(frame, at.index, EDGE_CHROMA + y,
                 y < 4 ? decoded.rows[TILE_ROWS - 1].words[y] : bits);
        *tile_row_in(frame.decoded, at, LUMA_ROWS + y) = decoded.rows[LUMA_ROWS + y];
    }
}

struct intra_workspace {
    workspace work;
    canvas edges;
    directions search;
};

// Loads the source and the edges, with all the loads under way at once. A lane has a word of the
// edge above, of the edge to the left, or of the modes beside them.
FUNCTION void begin_intra(FRAME, const place &at, bool chroma, intra_workspace &in)
{
    const int first_mode = ABOVE_WORDS + 16;
    EACH_LANE (lane) {
        int top = (16 >> chroma) * at.row, y = lane / 4, x = 16 * at.column + lane % 4 * 4;
        uint32_t upper = word_at(frame.source, chroma, x, top + y),
                 lower = word_at(frame.source, chroma, x, top + 8 + y);

        bool is_mode = lane >= first_mode;
        int row = is_mode ? min(lane - first_mode, 4) : max(lane + 1 - ABOVE_WORDS, 0),
            word = row       ? 0
                   : is_mode ? 1
                             : lane;
        bool exists = has_edge(at, chroma, row, word) && !(chroma && (is_mode || row > 8));
        uint32_t value = !is_mode ? 0 : row && at.has_left ? ALL_DC : ALL_MISSING;
        if (exists && row)
            value = *(is_mode ? &frame.macroblocks[at.index - 1].modes[row - 1]
                              : (uint32_t *)row_of(frame.decoded, chroma, top + row - 1) +
                                    4 * at.column - 1);
        if (exists && !row)
            value =
                await(frame, at.index - frame.columns + ((word - 1) >> 2),
                      is_mode ? EDGE_MODES : (chroma ? EDGE_CHROMA : EDGE_LUMA) + ((word - 1) & 3));
        if (lane <= first_mode + 4)
            (is_mode ? in.search.modes[row] : in.edges.words[row])[word] = value;
        in.work.source.rows[chroma * LUMA_ROWS + y].words[lane % 4] = upper;
        in.work.source.rows[8 + y].words[lane % 4] = lower;
    }
}

FUNCTION void code_intra_chroma(FRAME, const place &at, intra_workspace &in, const weights &by)
{
    int mode = predict_intra<true>(in.edges, in.work, at, by);
    residual chosen = code_chroma(in.work, by.qp, true);
    finish_chroma(frame, at, in.work.decoded, chosen.bits);
    store_chroma_levels(frame, at, in.work, chosen);
    ONE_LANE ()
        frame.macroblocks[at.index].chroma_mode = chroma_mode_number(mode);
}

FUNCTION void code_intra_luma(FRAME, const place &at, intra_workspace &in, const weights &by,
                              int type)
{
    auto fits = [&](int bits) {
        return bits + CHROMA_BITS_MAX <= LEVEL_BITS_MAX ||
               bits + await(frame, at.index, EDGE_CHROMA_BITS) <= LEVEL_BITS_MAX;
    };
    residual chosen;
    if (type == INTRA_16X16) {
        int mode = predict_intra<false>(in.edges, in.work, at, by);
        chosen = code_luma(in.work, by.qp, true, fits);
        ONE_LANE ()
            frame.macroblocks[at.index].luma_mode = mode;
    } else {
        chosen = within_bounds(in.work, fits, [&](int limit) {
            if (type == INTRA_4X4)
                code_directional<4>(in.search, in.edges, in.work, at, by, limit);
            else
                code_directional<8>(in.search, in.edges, in.work, at, by, limit);
            residual bound = count_levels(in.work, type == INTRA_8X8, false);
            return fits(bound.bits) ? bound : count_levels(in.work, type == INTRA_8X8, true);
        });
    }
    finish_luma(frame, at, in.work.decoded, type == INTRA_16X16 ? nullptr : &in.search);
    store_luma_levels(frame, at, in.work, chosen, by.qp, type == INTRA_16X16);
}

// Where a row is not cut, its first strip goes on.
FUNCTION void code_strip(FRAME, int first, int row, bool chroma)
{
    SHARED intra_workspace in;
    SHARED uint8_t types[COLUMNS_MAX], qps[COLUMNS_MAX];
    auto goes_on = [&](int column) {
        place at = place_at(frame, column, row);
        return column < frame.columns && at.has_left && !at.begins_strip;
    };
    if (goes_on(first))
        return;
    int start = row * frame.columns + first, count = frame.strip_columns;
    while (goes_on(first + count))
        count += frame.strip_columns;
    count = min(count, frame.columns - first);
    EACH_JOB (i, count) {
        types[i] = frame.motions[start + i].type;
        qps[i] = max(frame.qp, frame.proposals[start + i].intra_qp_min);
    }
    LOOP
    for (int i = 0; i < count; i++) {
        if (types[i] < INTRA_4X4)
            continue;
        place at = place_at(frame, first + i, row);
        weights by = weights_for(qps[i]);
        begin_intra(frame, at, chroma, in);
        if (chroma)
            code_intra_chroma(frame, at, in, by);
        else
            code_intra_luma(frame, at, in, by, types[i]);
    }
}
