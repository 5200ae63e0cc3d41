// What the CPU and the kernels of the H.264 encoder agree on. Read as C and as CUDA C++.
#pragma once

#include <stdint.h>

#include "picture/rect.h"

#ifdef __cplusplus
#define DEVICE_POINTER(type) type * // NOLINT(bugprone-macro-parentheses)
#else
#define DEVICE_POINTER(type) uint64_t
#endif

enum {
    // From here up no level is too large for the Baseline profile's codes.
    H264_QP_MIN = 10,
    H264_QP_MAX = 51,
    FRAME_NUM_BITS = 16,
    // A.3.1 allows a macroblock 3200 bits. The word on top is for the run of skips before it.
    MACROBLOCK_BITS = 3200,
    MACROBLOCK_WORDS = MACROBLOCK_BITS / 32 + 1,
    SLICE_HEADER_WORDS = 8,

    CELL = 8, // macroblocks each way, that share one wide search
    WARP_LANES = 32,
    WIDE_LANES = 256,
    DELIVERY_GROUPS = 32 // for each slice
};

// A macroblock's parts in the order of the stream. Each is the work of one lane.
enum {
    PART_HEADER,
    PART_LUMA_DC,
    PART_LUMA,
    PART_CHROMA_DC = PART_LUMA + 16,
    PART_CHROMA = PART_CHROMA_DC + 2,
    PART_COUNT = PART_CHROMA + 8
};

// In whole pixels.
struct vector {
    int16_t x, y;
};

struct cell {
    struct vector found;  // for one of its macroblocks
    struct vector common; // the best for all of them together
};

struct macroblock {
    struct vector vector;
    uint8_t intra, luma_mode, chroma_mode;
    uint8_t pattern;            // coded_block_pattern
    uint8_t counts[PART_COUNT]; // of the levels that are not zero
};

// In zig-zag order. Only the parts with a count are written.
struct levels {
    int16_t parts[PART_COUNT][16];
};

struct placement {
    uint32_t bits;    // 0: it is skipped
    uint32_t skipped; // right before it
    uint32_t start;   // of that run's code, in its slice
};

// NV12: the chroma rows follow the `height` luma rows.
struct picture {
    DEVICE_POINTER(uint8_t) bytes;
    int pitch, width, height;
};

struct frame_args {
    struct picture source;
    struct picture reference, decoded; // of whole macroblocks
    int columns, rows, slice_rows, cell_columns, cell_rows;
    int slice_words; // how far slices are apart, in `stream` and `delivered`

    int keyframe, frame_num, idr_id, qp;
    int reference_age;                 // in frames: 1 unless some were lost
    int vector_lambda;                 // what a bit is worth, in absolute differences
    struct rect changed[REGION_RECTS]; // in macroblocks; those not in use are empty

    DEVICE_POINTER(struct cell) cells;
    DEVICE_POINTER(struct macroblock) macroblocks;
    DEVICE_POINTER(struct levels) levels;
    DEVICE_POINTER(struct placement) placements;
    DEVICE_POINTER(uint32_t) slice_bits;
    // These two are all zero between frames.
    DEVICE_POINTER(uint32_t) progress; // of each row's intra coding, then the next row to take
    DEVICE_POINTER(uint32_t) stream;
    // The CPU's memory. Each slice is its size in bytes, then its NAL unit, not yet escaped.
    DEVICE_POINTER(uint32_t) delivered;
};
