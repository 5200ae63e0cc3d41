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
    // From here up no level needs CAVLC's longest escape codes.
    H264_QP_MIN = 10,
    H264_QP_MAX = 51,
    FRAME_NUM_BITS = 16,
    // A.3.3 allows a macroblock 3200 bits. The word on top is for the run of skips before it.
    MACROBLOCK_BITS = 3200,
    MACROBLOCK_WORDS = MACROBLOCK_BITS / 32 + 1,
    SLICE_SPARE_WORDS = 1024, // for its header, and for CABAC while its contexts learn
    SEARCHED_REFERENCES = 2,
    MARGIN = 16, // pixels, around a reference's planes
    ESTIMATED_QPS = 8,

    CONTEXTS = 314, // of CABAC
    CHUNK_BINS = 512,
    RANGES = 256, // that its arithmetic can be in

    WARP_LANES = 32,
    WIDE_LANES = 256,

    // What one group works on, in macroblocks.
    CELL = 8, // each way
    ZONE_COLUMNS = 16,
    ZONE_ROWS = WIDE_LANES / WARP_LANES,
    FILTER_SIDE = 4,
    DELIVERY_GROUPS = 32 // for each slice
};

// A macroblock's parts in the order of the stream. Each is the work of one lane.
enum {
    PART_TYPE,
    PART_PREDICTION,                    // for each quarter
    PART_LUMA_DC = PART_PREDICTION + 4, // with the pattern and the quantiser in front
    PART_LUMA,
    PART_CHROMA_DC = PART_LUMA + 16,
    PART_CHROMA = PART_CHROMA_DC + 2,
    PART_COUNT = PART_CHROMA + 8
};

// The first four are mb_type in a P slice.
enum macroblock_type {
    INTER_16X16,
    INTER_16X8,
    INTER_8X16,
    INTER_8X8,
    INTRA_4X4,
    INTRA_8X8,
    INTRA_16X16
};

// In quarters of a pixel.
struct __attribute__((aligned(4))) vector {
    int16_t x, y;
};

struct cell {
    struct vector found;  // for one of its macroblocks
    struct vector common; // the best for all of them together
    // For each 2x2 macroblocks, to within four pixels.
    struct vector coarse[CELL * CELL / 4];
};

// How a macroblock is predicted.
struct motion {
    struct vector vectors[4]; // of its quarters; zero if it is intra
    uint8_t type;
    int8_t reference; // -1 if it is intra
};

// The best ways to predict a macroblock, found while its neighbours' are not known.
struct proposal {
    struct vector first;                      // before it has seen what they found
    struct vector whole[SEARCHED_REFERENCES]; // for 16x16
    struct motion split;
    uint32_t split_cost, intra_cost; // the first without its bits
    uint8_t intra_type, intra_qp_min;
    struct motion likely; // to be chosen
    uint32_t likely_cost;
    uint32_t detail; // the SATD of its luma, without the DCs
};

struct macroblock {
    uint8_t luma_pattern, chroma_pattern; // the two halves of coded_block_pattern
    uint8_t transform_8x8, qp;
    uint8_t luma_mode, chroma_mode; // the first for 16x16
    uint32_t modes[4]; // a byte for each 4x4 block, row by row; DC unless it is directional
    uint8_t counts[PART_COUNT]; // of the levels that are not zero
    uint8_t vector_sizes[4][2]; // of each quarter's coded difference, up to 255
    // Of each part, in CAVLC's bits and in CABAC's bins. They leave mb_qp_delta out.
    uint16_t starts[2][PART_COUNT];
};

// In zig-zag order. Only the parts with a count are written.
struct levels {
    int16_t parts[PART_COUNT][16];
};

struct __attribute__((aligned(16))) placement {
    uint16_t bits, bins; // no bits: it is skipped
    // Its own if it has levels, else 0. From lay_out on, every macroblock's as a decoder has it.
    uint8_t qp;
    int8_t qp_delta;
    uint16_t skipped; // right before it
    uint32_t start;   // in its slice's bits or bins
};

struct slice {
    uint32_t bits;
    uint32_t first_chunk, bins; // no bins: it is in CAVLC
};

// Some bins in a row, and the state of the arithmetic before them.
struct chunk {
    uint32_t slice, bins;
    uint32_t position, range;
};

// Where the bins of one context of a slice are, once they are sorted.
struct context_run {
    uint32_t first, count;
};

// All are zero between frames.
struct counters {
    uint32_t strips, bins, chunks, sorted;
};

// What the CPU gets of a slice, in front of its NAL unit, which is not yet escaped.
struct delivery {
    uint32_t bytes, bins;
};

// What an intra macroblock needs of those above it, and its luma needs of its chroma.
enum {
    EDGE_LUMA,
    EDGE_MODES = EDGE_LUMA + 4,
    EDGE_CHROMA,
    EDGE_CHROMA_BITS = EDGE_CHROMA + 4,
    EDGE_WORDS
};

// NV12: the chroma rows follow the `height` luma rows.
struct picture {
    DEVICE_POINTER(uint8_t) bytes;
    int pitch, width, height;
};

// The luma planes of a reference: whole pixels, halfway across, halfway down, halfway both ways,
// and last one that is shrunk to a quarter each way.
enum {
    SHRUNK_PLANE = 4
};

struct reference {
    DEVICE_POINTER(uint8_t) picture; // laid out as `decoded`
    DEVICE_POINTER(uint8_t) planes;
    int age; // in frames
};

struct frame_args {
    struct picture source;
    struct picture decoded; // of whole macroblocks, before deblocking
    // Deblocking and interpolation write to the first.
    struct reference references[SEARCHED_REFERENCES];
    int reference_count; // 0: a keyframe
    int plane_pitch, plane_size;
    int columns, rows, cell_columns, cell_rows, strip_columns;
    int slice_size, slice_shift; // in macroblocks; the first slice is short by the second
    int slice_words;             // how far slices are apart, in `stream` and `delivered`
    int bins_max, chunks_max;    // a frame with more is in CAVLC
    int sample_share;            // one macroblock in so many is coded for an estimate

    int frame_num, idr_id, qp;
    uint32_t attempt;                  // differs from one coding of a frame to the next
    uint64_t estimated_qps;            // a byte for each
    struct rect changed[REGION_RECTS]; // in macroblocks; those not in use are empty

    DEVICE_POINTER(struct cell) cells;
    DEVICE_POINTER(struct proposal) proposals;
    DEVICE_POINTER(struct motion) motions;
    DEVICE_POINTER(struct macroblock) macroblocks;
    DEVICE_POINTER(struct levels) levels;
    DEVICE_POINTER(struct placement) placements;
    DEVICE_POINTER(struct slice) slices;
    DEVICE_POINTER(uint64_t) edges; // EDGE_WORDS for each macroblock: see wavefront.cuh
    DEVICE_POINTER(struct counters) counters;
    DEVICE_POINTER(uint32_t) stream; // zero between frames

    // See arithmetic.cuh.
    DEVICE_POINTER(struct chunk) chunks;
    DEVICE_POINTER(uint16_t) bins;
    DEVICE_POINTER(uint32_t) context_counts;         // by context and chunk
    DEVICE_POINTER(struct context_run) context_runs; // by slice and context
    DEVICE_POINTER(uint32_t) sorted;
    DEVICE_POINTER(uint32_t) range_maps; // by chunk and range

    // The CPU's memory. Each sample has bits for each of the estimated quantisers.
    DEVICE_POINTER(uint32_t) estimates;
    DEVICE_POINTER(uint32_t) delivered;
};
