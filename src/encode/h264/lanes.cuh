// How the kernels are written: a group of lanes works through a series of steps, each an EACH_LANE
// block, and keeps what they share in SHARED memory. Code between the steps only reads that, and so
// is the same for all lanes. On a GPU a lane is a thread. To run the same text on a CPU, where a
// step is a loop, define KERNEL and the rest of the first half of this file beforehand.
#pragma once

#include "encode/h264/args.h"

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
// Holds a kernel to so few registers that a multiprocessor can run that many groups.
#define ROOM_FOR(lanes, groups) __attribute__((launch_bounds(lanes, groups)))
#define FUNCTION static inline __attribute__((device, always_inline))
// Not const: that would be constant memory, which is slow when lanes read different entries.
#define TABLE static __attribute__((device))
#define SHARED __attribute__((shared))
#define EACH_LANE(lane) for (int lane = barrier(), once = 1; once; once = 0, barrier())

// Returns the lane. Clang 14 moves loads of SHARED scalars across __syncthreads(), but not across
// this. And if it knew that the lane stays the same, it would keep all that follows from it in
// registers, and run out of them.
FUNCTION int barrier()
{
    int lane;
    asm volatile("bar.sync 0; mov.u32 %0, %%tid.x;" : "=r"(lane)::"memory");
    __builtin_assume(unsigned(lane) < WIDE_LANES);
    return lane;
}

FUNCTION int group_index()
{
    return __nvvm_read_ptx_sreg_ctaid_x();
}

// Of memory that no lane writes in this kernel, so that it can be read early.
FUNCTION uint32_t read_only(const uint32_t *word)
{
    return __nvvm_ldg_ui(word);
}

// These three may meet other lanes at the same word.
FUNCTION uint32_t shared_add(uint32_t *word, uint32_t value)
{
    return __nvvm_atom_add_gen_i((int *)word, value);
}

FUNCTION void shared_or(uint32_t *word, uint32_t value)
{
    __nvvm_atom_or_gen_i((int *)word, value);
}

FUNCTION void shared_min(uint32_t *word, uint32_t value)
{
    __nvvm_atom_min_gen_ui(word, value);
}

// Adds the absolute differences of four pairs of bytes.
FUNCTION uint32_t add_differences(uint32_t a, uint32_t b, uint32_t sum)
{
    asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}
#endif

#define FRAME const frame_args &frame
#define UNROLL _Pragma("unroll")
#define LOOP _Pragma("unroll 1") // keeps the code small

// Steps that share `count` jobs among the lanes of a warp, or of a wide group.
#define EACH_JOB(job, count) EACH_JOB_AMONG(WARP_LANES, job, count)
#define EACH_WIDE_JOB(job, count) EACH_JOB_AMONG(WIDE_LANES, job, count)
#define EACH_JOB_AMONG(lanes, job, count) \
    EACH_LANE (lane_)                     \
        for (int job = lane_ % unsigned(lanes); job < (count); job += (lanes))
#define ONE_LANE() EACH_JOB (only_, 1)

FUNCTION int min(int a, int b)
{
    return a < b ? a : b;
}

FUNCTION int max(int a, int b)
{
    return a > b ? a : b;
}

FUNCTION int clamp(int value, int low, int high)
{
    return min(max(value, low), high);
}

FUNCTION int magnitude(int value)
{
    return value < 0 ? -value : value;
}

FUNCTION int highest_bit(unsigned mask)
{
    return 31 - __builtin_clz(mask);
}

// To the base of two, in 16ths, and roughly.
FUNCTION int logarithm(uint32_t value)
{
    return 16 * highest_bit(value) + (value << 4 >> highest_bit(value) & 15);
}

// A score is a cost above a candidate's number, so that the least of them names the winner.
enum : uint32_t {
    CANDIDATE_BITS = 11,
    COST_MAX = (1 << (32 - CANDIDATE_BITS)) - 1,
    NO_SCORE = UINT32_MAX
};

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

template <typename number> FUNCTION uint32_t sum_of(const number *values, int count)
{
    uint32_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += values[i];
    return sum;
}
