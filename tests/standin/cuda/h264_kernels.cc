// The H.264 encoder's kernels on the CPU. Groups and lanes run backwards, since a GPU promises no
// order, and shared memory starts as junk.
extern "C" {
#include "kernels.h"
}

#include <stdint.h>

#define KERNEL static
#define ROOM_FOR(lanes, groups)
#define FUNCTION static inline
#define TABLE static const
#define SHARED
#define EACH_LANE(lane) for (int lane = lane_count - 1; lane >= 0; lane--)

// The library's lock lets one kernel run at a time.
static int current_group, lane_count;

static int group_index()
{
    return current_group;
}

static uint32_t read_only(const uint32_t *word)
{
    return *word;
}

static uint32_t shared_add(uint32_t *word, uint32_t value)
{
    *word += value;
    return *word - value;
}

static void shared_or(uint32_t *word, uint32_t value)
{
    *word |= value;
}

static void shared_min(uint32_t *word, uint32_t value)
{
    *word = value < *word ? value : *word;
}

static uint32_t add_differences(uint32_t a, uint32_t b, uint32_t sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += __builtin_abs(int(a >> shift & 0xff) - int(b >> shift & 0xff));
    return sum;
}

#include "encode/h264/kernels.cu"

template <void (*kernel)(frame_args), int lanes> static void run(const void *argument, int threads)
{
    lane_count = lanes;
    for (current_group = threads / lanes - 1; current_group >= 0; current_group--)
        kernel(*(const frame_args *)argument);
}

#define ENTRY(name, lanes)                                   \
    {                                                        \
#name, sizeof(frame_args), lanes, run < name, lanes> \
    }

const CUfunc_st h264_host_kernels[] = {
    ENTRY(search_cells, WIDE_LANES),
    ENTRY(search_macroblocks, WARP_LANES),
    ENTRY(propose, WARP_LANES),
    ENTRY(estimate, WARP_LANES),
    ENTRY(decide, WIDE_LANES),
    ENTRY(code_inter, WARP_LANES),
    ENTRY(code_intra, WARP_LANES),
    ENTRY(measure, WARP_LANES),
    ENTRY(lay_out, WIDE_LANES),
    ENTRY(write_macroblocks, WARP_LANES),
    ENTRY(count_contexts, WARP_LANES),
    ENTRY(place_contexts, WARP_LANES),
    ENTRY(sort_bins, WARP_LANES),
    ENTRY(follow_states, WIDE_LANES),
    ENTRY(map_ranges, WIDE_LANES),
    ENTRY(chain_ranges, WIDE_LANES),
    ENTRY(write_chunks, WARP_LANES),
    ENTRY(deliver, WIDE_LANES),
    ENTRY(deblock, WARP_LANES),
    ENTRY(interpolate, WARP_LANES),
    {},
};
