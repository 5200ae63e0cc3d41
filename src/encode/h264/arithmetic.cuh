// 9.3.4: CABAC's arithmetic, on all of a slice's bins at once.
//
// The standard codes one bin after another, which would take a GPU milliseconds. But the three
// things that pass from bin to bin can be followed one at a time, each in parallel:
//
// 1. A context's state depends only on the bins of that context. So the bins are sorted by context,
//    and each then gets its state in place of its context.
// 2. The range has only 256 values. Each chunk of bins is run from all of them, and the results are
//    chained, which gives every chunk its range and its place in the stream.
// 3. The stream is one long number, to which some of the bins add. They can do so in any order.
#pragma once

#include "encode/h264/stream.cuh"

enum {
    // Here a state also holds the more probable symbol: it rises with the chance of a one.
    STATES = 126,
    FIRST_FOR_ONE = STATES / 2,
    // Rows of `unlikely_ranges`.
    ROW_TERMINATE = 63,
    ROW_BYPASS = 64,
    RUN_UP = 160, // bins
    SORTED_BATCH = 16,
    STRETCH_MIN = 32,
    RANGE_BITS = 9,
    FIRST_RANGE = 510,
    CHAIN_BATCH = 32
};

FUNCTION bool is_chunk(FRAME, int index)
{
    return uint32_t(index) < frame.counters->chunks;
}

FUNCTION bool has_state(int context)
{
    return context != CONTEXT_TERMINATE && context != CONTEXT_BYPASS;
}

FUNCTION void count_in_chunk(FRAME, int index)
{
    SHARED uint32_t counts[CONTEXTS];
    EACH_JOB (context, CONTEXTS)
        counts[context] = 0;
    EACH_JOB (i, int(frame.chunks[index].bins)) {
        int context = frame.bins[index * CHUNK_BINS + i] / 2;
        if (has_state(context))
            shared_add(&counts[context], 1);
    }
    EACH_JOB (context, CONTEXTS)
        frame.context_counts[context * frame.chunks_max + index] = counts[context];
}

// Turns a context's count in each chunk into the place of that chunk's first among the sorted.
FUNCTION void place_context(FRAME, int index, int context)
{
    SHARED uint32_t sums[WARP_LANES], first;
    const slice whole = frame.slices[index];
    uint32_t *counts = frame.context_counts + context * frame.chunks_max + whole.first_chunk;
    int stretch = (chunks_in(whole) + WARP_LANES - 1) / WARP_LANES;
    auto length_of = [&](int lane) { return clamp(chunks_in(whole) - lane * stretch, 0, stretch); };
    EACH_LANE (lane)
        sums[lane] = sum_of(counts + lane * stretch, length_of(lane));
    ONE_LANE () {
        uint32_t count = sum_of(sums, WARP_LANES);
        first = count ? shared_add(&frame.counters->sorted, count) : 0;
        frame.context_runs[index * CONTEXTS + context] = {first, count};
    }
    EACH_LANE (lane) {
        uint32_t next = first + sum_of(sums, lane);
        for (int i = lane * stretch; i < lane * stretch + length_of(lane); i++) {
            uint32_t count = counts[i];
            counts[i] = next;
            next += count;
        }
    }
}

// A sorted bin is its index, and below that its value. Bins without a state get their row now.
FUNCTION void sort_chunk(FRAME, int index)
{
    SHARED uint32_t next[CONTEXTS];
    SHARED uint16_t bins[CHUNK_BINS];
    int count = frame.chunks[index].bins, start = index * CHUNK_BINS;
    EACH_JOB (context, CONTEXTS)
        next[context] = frame.context_counts[context * frame.chunks_max + index];
    EACH_JOB (i, CHUNK_BINS)
        bins[i] = i < count ? frame.bins[start + i] : 2 * CONTEXT_BYPASS;
    LOOP
    for (int first = 0; first < count; first += WARP_LANES) {
        EACH_JOB (lane, min(count - first, WARP_LANES)) {
            int i = first + lane, context = bins[i] / 2, value = bins[i] % 2, earlier = 0;
            UNROLL
            for (int k = 0; k < WARP_LANES; k++)
                earlier += k < lane && bins[first + k] / 2 == context;
            if (has_state(context))
                frame.sorted[next[context] + earlier] = 2 * (start + i) + value;
            else
                frame.bins[start + i] =
                    2 * (context == CONTEXT_BYPASS ? ROW_BYPASS : ROW_TERMINATE) + value;
        }
        EACH_LANE (lane) {
            if (has_state(bins[first + lane] / 2))
                shared_add(&next[bins[first + lane] / 2], 1);
        }
    }
}

FUNCTION int row_of_state(int state)
{
    return state >= FIRST_FOR_ONE ? state - FIRST_FOR_ONE : FIRST_FOR_ONE - 1 - state;
}

// 9.3.3.2.1.1
FUNCTION int state_after(int state, bool value)
{
    bool likely = state >= FIRST_FOR_ONE;
    int row = row_of_state(state),
        step = value == likely ? row < FIRST_FOR_ONE - 1 : max(row - states_after_unlikely[row], 1);
    return value ? state + step : state - step;
}

// 9.3.1.1
FUNCTION int first_state(FRAME, int context)
{
    const int8_t *start = context_starts[frame.reference_count > 0][context];
    return clamp((start[0] * frame.qp >> 4) + start[1], 1, STATES) - 1;
}

// Calls `visit` on the bins from `first` to `end`, loading a batch of them at a time.
template <typename function>
FUNCTION void each_sorted(const uint32_t *sorted, int first, int end, function visit)
{
    LOOP
    for (; first < end; first += SORTED_BATCH) {
        uint32_t batch[SORTED_BATCH];
        UNROLL
        for (int i = 0; i < SORTED_BATCH; i++)
            batch[i] = sorted[min(first + i, end - 1)];
        UNROLL
        for (int i = 0; i < SORTED_BATCH; i++) {
            if (first + i < end)
                visit(batch[i] / 2, batch[i] % 2);
        }
    }
}

// Each lane of a wide group takes a stretch of a context's bins. States keep their order from bin
// to bin, and draw together. So a run-up from the lowest and the highest leaves a few that the
// stretch may begin in, mostly one, and it is run from each of those.
FUNCTION void follow_context(FRAME, int index, int context)
{
    const context_run run = frame.context_runs[index * CONTEXTS + context];
    if (!run.count)
        return;
    SHARED uint8_t after[2][STATES], ends[WIDE_LANES][STATES], starts[WIDE_LANES];
    const uint32_t *sorted = frame.sorted + run.first;
    int stretch = max((run.count + WIDE_LANES - 1) / WIDE_LANES, STRETCH_MIN),
        lanes = (run.count + stretch - 1) / stretch;
    EACH_WIDE_JOB (i, 2 * STATES)
        after[i % 2][i / 2] = state_after(i / 2, i % 2);
    EACH_WIDE_JOB (lane, lanes - 1) {
        int first = lane * stretch, from = max(first - RUN_UP, 0);
        int low = from ? 0 : first_state(frame, context), high = from ? STATES - 1 : low;
        each_sorted(sorted, from, first, [&](int, int value) {
            low = after[value][low];
            high = after[value][high];
        });
        // Four at once take no longer than one.
        for (; low <= high; low += 4) {
            int states[4] = {low, min(low + 1, high), min(low + 2, high), min(low + 3, high)};
            each_sorted(sorted, first, first + stretch, [&](int, int value) {
                UNROLL
                for (int &state : states)
                    state = after[value][state];
            });
            UNROLL
            for (int k = 0; k < 4; k++)
                ends[lane][min(low + k, high)] = states[k];
        }
    }
    EACH_WIDE_JOB (only, 1) {
        int state = starts[0] = first_state(frame, context);
        for (int lane = 1; lane < lanes; lane++)
            state = starts[lane] = ends[lane - 1][state];
    }
    EACH_WIDE_JOB (lane, lanes) {
        int state = starts[lane];
        each_sorted(
            sorted, lane * stretch, min((lane + 1) * stretch, run.count), [&](int bin, int value) {
                frame.bins[bin] = 2 * row_of_state(state) + (value != (state >= FIRST_FOR_ONE));
                state = after[value][state];
            });
    }
}

// A bin that has its state.
struct alignas(8) decision {
    uint32_t unlikely_ranges; // a byte for each quarter
    uint16_t unlikely;        // it is the less probable symbol
    uint8_t bypass, adds;
};

FUNCTION decision decision_for(int bin)
{
    bool bypass = bin / 2 == ROW_BYPASS;
    return {*(const uint32_t *)&unlikely_ranges[bin / 2], bin % 2 && !bypass, bypass,
            uint8_t(bin % 2)};
}

struct interval {
    uint32_t range, position;
};

// 9.3.4.2 and 9.3.4.4. Returns what the bin would add, at the position that it leaves in `at`.
FUNCTION uint32_t narrow(interval &now, const decision &by, uint32_t &at)
{
    uint32_t unlikely = by.unlikely_ranges >> (now.range >> 3 & 24) & 0xff,
             likely = now.range - unlikely;
    uint32_t range = by.unlikely ? unlikely : likely,
             shift = __builtin_clz(range) - (32 - RANGE_BITS);
    at = now.position + by.bypass;
    now = {range << shift, at + shift};
    return likely;
}

FUNCTION interval run_through(interval now, const decision *decisions, int first, int end)
{
    uint32_t unused = 0;
    for (int i = first; i < end; i++)
        narrow(now, decisions[i], unused);
    return now;
}

// For each range: the bits that the chunk takes, and below them the range at its end. From the
// first less probable symbol on, all that matters is which quarter the range was in.
FUNCTION void map_chunk(FRAME, int index)
{
    SHARED decision decisions[CHUNK_BINS];
    SHARED uint32_t first_unlikely;
    SHARED interval by_quarter[4];
    int count = frame.chunks[index].bins;
    EACH_WIDE_JOB (only, 1)
        first_unlikely = count;
    EACH_WIDE_JOB (i, count) {
        decisions[i] = decision_for(frame.bins[index * CHUNK_BINS + i]);
        if (decisions[i].unlikely)
            shared_min(&first_unlikely, i);
    }
    EACH_WIDE_JOB (quarter, 4)
        by_quarter[quarter] =
            run_through({uint32_t(RANGES + 64 * quarter)}, decisions, first_unlikely, count);
    EACH_WIDE_JOB (i, RANGES) {
        interval end = run_through({uint32_t(RANGES + i)}, decisions, 0, first_unlikely);
        if (int(first_unlikely) < count)
            end = {by_quarter[end.range / 64 % 4].range,
                   by_quarter[end.range / 64 % 4].position + end.position};
        frame.range_maps[index * RANGES + i] = end.position * RANGES + end.range % RANGES;
    }
}

FUNCTION void chain_chunks(FRAME, slice &whole)
{
    SHARED uint32_t maps[CHAIN_BATCH][RANGES];
    SHARED interval now;
    int count = chunks_in(whole), start = whole.first_chunk;
    EACH_WIDE_JOB (only, 1)
        now = {FIRST_RANGE, whole.bits};
    for (int first = start; first < start + count; first += CHAIN_BATCH) {
        int batch = min(start + count - first, CHAIN_BATCH);
        EACH_WIDE_JOB (range, RANGES) {
            UNROLL
            for (int i = 0; i < CHAIN_BATCH; i++)
                maps[i][range] =
                    read_only(&frame.range_maps[(first + min(i, batch - 1)) * RANGES + range]);
        }
        EACH_WIDE_JOB (only, 1) {
            interval next = now;
            for (int i = 0; i < batch; i++) {
                frame.chunks[first + i].position = next.position;
                frame.chunks[first + i].range = next.range;
                uint32_t mapped = maps[i][next.range % RANGES];
                next = {RANGES + mapped % RANGES, next.position + mapped / RANGES};
            }
            now = next;
            // 9.3.4.5: two bits follow the last bin's shift.
            whole.bits = next.position + 2;
        }
    }
}

// Others add to the same words, and whoever makes one overflow carries.
FUNCTION void add_to_stream(uint32_t *words, uint32_t position, uint32_t value)
{
    uint64_t rest = uint64_t(value) << (64 - RANGE_BITS - position % 32);
    for (uint32_t *word = words + position / 32 + 1; rest; word--) {
        uint32_t part = rest;
        rest = (rest >> 32) + (part && shared_add(word, part) > ~part);
    }
}

FUNCTION void write_chunk(FRAME, int index)
{
    SHARED decision decisions[CHUNK_BINS];
    SHARED interval addends[CHUNK_BINS];
    const chunk own = frame.chunks[index];
    EACH_JOB (i, int(own.bins))
        decisions[i] = decision_for(frame.bins[index * CHUNK_BINS + i]);
    ONE_LANE () {
        interval now = {own.range, own.position};
        for (uint32_t i = 0; i < own.bins; i++)
            addends[i].range = narrow(now, decisions[i], addends[i].position);
    }
    EACH_JOB (i, int(own.bins)) {
        if (decisions[i].adds && int(addends[i].position / 32) + 1 < frame.slice_words)
            add_to_stream(slice_stream(frame, own.slice, 0).words, addends[i].position,
                          addends[i].range);
    }
}
