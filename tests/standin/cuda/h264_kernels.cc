// The H.264 encoder's kernels on the CPU. Groups and lanes run backwards, since a GPU promises no
// order, and shared memory starts as junk.
extern "C" {
#include "kernels.h"
}

#include <stdint.h>

#define KERNEL static
#define FUNCTION static inline
#define TABLE static const
#define SMALL_TABLE static const
#define SHARED
#define EACH_LANE(lane) for (int lane = lane_count - 1; lane >= 0; lane--)

// The library's lock lets one kernel run at a time.
static int current_group, lane_count;

static int group_index()
{
    return current_group;
}

static void fence()
{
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

const CUfunc_st h264_host_kernels[] = {
    {"find_motion", sizeof(frame_args), WIDE_LANES, run<find_motion, WIDE_LANES>},
    {"code_inter", sizeof(frame_args), WARP_LANES, run<code_inter, WARP_LANES>},
    {"code_intra_rows", sizeof(frame_args), WARP_LANES, run<code_intra_rows, WARP_LANES>},
    {"measure", sizeof(frame_args), WARP_LANES, run<measure, WARP_LANES>},
    {"lay_out", sizeof(frame_args), WIDE_LANES, run<lay_out, WIDE_LANES>},
    {"write_macroblocks", sizeof(frame_args), WARP_LANES, run<write_macroblocks, WARP_LANES>},
    {"deliver", sizeof(frame_args), WIDE_LANES, run<deliver, WIDE_LANES>},
    {},
};
