#include "encode/h264/coder.h"

#include <math.h>
#include <string.h>

#include "base/embed.h"
#include "cuda/memory.h"
#include "encode/h264/args.h"
#include "encode/h264/nal.h"
#include "encode/references.h"

EMBED(h264_ptx, "h264.ptx");

enum {
    ALIGNMENT = 256,
    KEPT_MAX = 16,
    // Intra macroblocks wait for the row above only within a slice, and decoders can share slices
    // among threads. But nothing is predicted across a slice's edge, so they are few.
    SLICE_ROWS_MAX = 34
};

enum unit {
    CELLS,
    MACROBLOCKS,
    ROWS,
    SLICES,
    DELIVERIES,
    UNIT_COUNT
};

static const struct kernel {
    const char *name;
    enum unit unit; // that a group works on
    int lanes;
    bool for_keyframes;
} kernels[] = {
    {"find_motion", CELLS, WIDE_LANES, false},
    {"code_inter", MACROBLOCKS, WARP_LANES, false},
    {"code_intra_rows", ROWS, WARP_LANES, true},
    {"measure", MACROBLOCKS, WARP_LANES, true},
    {"lay_out", SLICES, WIDE_LANES, true},
    {"write_macroblocks", MACROBLOCKS, WARP_LANES, true},
    {"deliver", DELIVERIES, WIDE_LANES, true},
};

struct h264_coder {
    struct encoder_options options;
    CUstream stream;
    CUmodule module;
    CUfunction functions[ARRAY_SIZE(kernels)];
    int counts[UNIT_COUNT];

    CUdeviceptr memory; // all that `args` points to on the GPU
    void *delivered;
    struct frame_args args;
    int next_frame_num;
    uint64_t number; // of the last try
    struct references references;
    uint64_t kept[KEPT_MAX]; // their pictures, the newest first
    struct annex_b packet;
};

static int divide_up(int value, int divisor)
{
    return (value + divisor - 1) / divisor;
}

static void plan(struct h264_coder *coder)
{
    struct frame_args *args = &coder->args;
    const struct slot_layout *layout = &coder->options.slots->layout;
    args->source = (struct picture){0, layout->pitch, layout->format.width, layout->format.height};
    args->columns = divide_up(layout->format.width, TILE);
    args->rows = divide_up(layout->format.height, TILE);
    args->reference = args->decoded = (struct picture){0, align_up(args->columns * TILE, ALIGNMENT),
                                                       args->columns * TILE, args->rows * TILE};
    args->cell_columns = divide_up(args->columns, CELL);
    args->cell_rows = divide_up(args->rows, CELL);
    int slice_rows = clamp_int(args->rows / max_int(coder->options.slices, 1), 1, SLICE_ROWS_MAX);
    args->slice_rows = divide_up(args->rows, divide_up(args->rows, slice_rows));
    args->slice_words = args->slice_rows * args->columns * MACROBLOCK_WORDS + SLICE_HEADER_WORDS;

    coder->counts[CELLS] = args->cell_columns * args->cell_rows;
    coder->counts[MACROBLOCKS] = args->columns * args->rows;
    coder->counts[ROWS] = args->rows;
    coder->counts[SLICES] = divide_up(args->rows, args->slice_rows);
    coder->counts[DELIVERIES] = coder->counts[SLICES] * DELIVERY_GROUPS;
}

static bool allocate_memory(struct h264_coder *coder, struct error *error)
{
    struct frame_args *args = &coder->args;
    const int *counts = coder->counts;
    size_t picture = (size_t)args->decoded.pitch * args->decoded.height * 3 / 2;
    size_t stream = sizeof(uint32_t) * args->slice_words * counts[SLICES];
    const struct {
        uint64_t *pointer;
        size_t size;
    } parts[] = {
        {&args->decoded.bytes, picture * (1 + coder->references.count)},
        {&args->cells, sizeof(struct cell) * counts[CELLS]},
        {&args->macroblocks, sizeof(struct macroblock) * counts[MACROBLOCKS]},
        {&args->levels, sizeof(struct levels) * counts[MACROBLOCKS]},
        {&args->placements, sizeof(struct placement) * counts[MACROBLOCKS]},
        {&args->slice_bits, sizeof(uint32_t) * counts[SLICES]},
        {&args->progress, sizeof(uint32_t) * (counts[ROWS] + 1)},
        {&args->stream, stream},
    };
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        *parts[i].pointer = size;
        size += (parts[i].size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    // Kernels reach pinned memory by its own address, so the bytes need no copy and second wait.
    if (!CUDA_CALL(error, cuMemAlloc, &coder->memory, size) ||
        !CUDA_CALL(error, cuMemHostAlloc, &coder->delivered, stream, 0))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        *parts[i].pointer += coder->memory;
    for (int i = 0; i < coder->references.count; i++)
        coder->kept[i] = args->decoded.bytes + (1 + i) * picture;
    args->delivered = (uintptr_t)coder->delivered;
    return CUDA_CALL(error, cuMemsetD8Async, coder->memory, 0, size, coder->stream);
}

static bool load_kernels(struct h264_coder *coder, struct error *error)
{
    bool loaded = CUDA_CALL(error, cuModuleLoadData, &coder->module, h264_ptx);
    for (size_t i = 0; loaded && i < ARRAY_SIZE(kernels); i++)
        loaded = CUDA_CALL(error, cuModuleGetFunction, &coder->functions[i], coder->module,
                           kernels[i].name);
    return loaded;
}

struct h264_coder *h264_coder_create(const struct encoder_options *options, struct error *error)
{
    struct h264_coder *coder = NEW(struct h264_coder);
    coder->options = *options;
    coder->stream = options->cuda->output_stream;
    references_init(&coder->references, options);
    plan(coder);
    if (load_kernels(coder, error) && allocate_memory(coder, error))
        return coder;
    h264_coder_destroy(coder);
    return NULL;
}

void h264_coder_destroy(struct h264_coder *coder)
{
    if (!coder)
        return;
    cu.cuStreamSynchronize(coder->stream);
    cuda_free(&coder->memory);
    if (coder->delivered)
        cu.cuMemFreeHost(coder->delivered);
    if (coder->module)
        cu.cuModuleUnload(coder->module);
    free(coder->packet.bytes);
    free(coder);
}

bool h264_coder_invalidate(struct h264_coder *coder, uint64_t first)
{
    return references_invalidate(&coder->references, first);
}

static void describe_frame(struct h264_coder *coder, const struct encode_job *job, int qp)
{
    struct frame_args *args = &coder->args;
    args->source.bytes = coder->options.slots[job->slot].device;
    args->keyframe = job->keyframe || !coder->references.usable;
    args->frame_num = args->keyframe ? 0 : coder->next_frame_num;
    args->reference_age = args->keyframe ? 1 : __builtin_ffs((int)coder->references.usable);
    args->reference.bytes = coder->kept[args->reference_age - 1];
    coder->number = job->number;
    args->qp = clamp_int(qp, H264_QP_MIN, H264_QP_MAX);
    args->vector_lambda = max_int((int)lround(exp2((args->qp - 12) / 6.0)), 1);
    struct rect whole = {0, 0, args->decoded.width, args->decoded.height};
    memset(args->changed, 0, sizeof args->changed);
    for (int i = 0; i < job->changed->count; i++) {
        struct rect area = rect_intersect(rect_align(job->changed->rects[i], TILE), whole);
        args->changed[i] =
            (struct rect){area.x / TILE, area.y / TILE, area.width / TILE, area.height / TILE};
    }
}

static bool run_kernels(struct h264_coder *coder, const struct slot *slot, struct error *error)
{
    void *args = &coder->args;
    bool running = CUDA_CALL(error, cuStreamWaitEvent, coder->stream, slot->ready, 0);
    for (size_t i = 0; running && i < ARRAY_SIZE(kernels); i++) {
        if (kernels[i].for_keyframes || !coder->args.keyframe)
            running = CUDA_CALL(error, cuLaunchKernel, coder->functions[i],
                                coder->counts[kernels[i].unit], 1, 1, kernels[i].lanes, 1, 1, 0,
                                coder->stream, &args, NULL);
    }
    return running && CUDA_CALL(error, cuStreamSynchronize, coder->stream);
}

static bool gather_packet(struct h264_coder *coder, struct error *error)
{
    size_t words = coder->args.slice_words;
    coder->packet.size = 0;
    bool fits = !coder->args.keyframe || annex_b_add_parameter_sets(&coder->packet, &coder->options,
                                                                    coder->references.count);
    for (int i = 0; fits && i < coder->counts[SLICES]; i++) {
        const uint32_t *slice = (const uint32_t *)coder->delivered + i * words;
        if (slice[0] == 0 || slice[0] > (words - 1) * sizeof *slice)
            return fail(error, "the GPU returned a slice of %u bytes, which cannot be", slice[0]);
        fits = annex_b_add(&coder->packet, (const uint8_t *)(slice + 1), slice[0]);
    }
    return fits || fail(error, "out of memory for a packet");
}

bool h264_coder_try(struct h264_coder *coder, const struct encode_job *job, int qp,
                    struct packet *packet, struct error *error)
{
    describe_frame(coder, job, qp);
    if (!run_kernels(coder, &coder->options.slots[job->slot], error) ||
        !gather_packet(coder, error))
        return false;
    *packet =
        (struct packet){coder->packet.bytes, coder->packet.size, .keyframe = coder->args.keyframe};
    return true;
}

struct slot h264_coder_accept(struct h264_coder *coder)
{
    struct frame_args *args = &coder->args;
    struct picture decoded = args->decoded;
    int oldest = coder->references.count - 1;
    args->decoded.bytes = coder->kept[oldest];
    memmove(coder->kept + 1, coder->kept, oldest * sizeof *coder->kept);
    coder->kept[0] = decoded.bytes;
    references_add(
        &coder->references, coder->number,
        &(struct packet){coder->packet.bytes, coder->packet.size, .keyframe = args->keyframe});
    coder->next_frame_num = (args->frame_num + 1) % (1 << FRAME_NUM_BITS);
    args->idr_id ^= args->keyframe; // two keyframes in a row must differ in it

    struct slot_layout layout = {coder->options.slots->layout.format, decoded.pitch,
                                 decoded.height};
    return (struct slot){SLOT_CUDA, layout, .device = decoded.bytes};
}
