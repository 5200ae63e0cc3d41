// How the kernels are written: a group of lanes works through a series of steps, each an EACH_LANE
// block, and keeps what they share in SHARED memory. Code between the steps only reads that, and so
// is the same for all lanes. On a GPU a lane is a thread. To run the same text on a CPU, where a
// step is a loop, define KERNEL and the rest of the first half of this file beforehand.
#pragma once

#include "encode/h264/args.h"

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
#define FUNCTION static inline __attribute__((device, always_inline))
#define TABLE static const __attribute__((device))
#define SMALL_TABLE static const __attribute__((constant)) // fast when lanes read alike
#define SHARED __attribute__((shared))
#define EACH_LANE(lane)                                                              \
    for (int lane = (__syncthreads(), __nvvm_read_ptx_sreg_tid_x()), once = 1; once; \
         once = 0, __syncthreads())

FUNCTION int group_index()
{
    return __nvvm_read_ptx_sreg_ctaid_x();
}

// Other groups see what this lane wrote before it, before what it writes after.
FUNCTION void fence()
{
    __nvvm_membar_gl();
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
