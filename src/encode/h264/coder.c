#include "encode/h264/coder.h"

#include <string.h>

#include "base/embed.h"
#include "cuda/memory.h"
#include "encode/h264/nal.h"
#include "encode/references.h"

EMBED(h264_ptx, "h264.ptx");

enum {
    ALIGNMENT = 256,
    CACHE_LINE = 128,
    KEPT_MAX = 16,
    // Much of the work is done for each slice in turn, and decoders can share slices among threads.
    // But nothing is predicted across a slice's edge, so they are few.
    SLICE_ROWS_MAX = 34,
    SLICE_MACROBLOCKS_MAX = 4096,
    STRIP_COLUMNS = 16,
    WIDE_COLUMNS = 96,
    KEYFRAME_STRIPS = 8, // if it is wider than that
    KEYFRAME_FINER = 3,  // all that follows builds on it
    // CABAC's time and memory grow with the bins, while what it saves over CAVLC falls to a tenth.
    FRAME_BINS_MAX = 1 << 21,
    AVERAGE_BINS_MAX = 512, // in a macroblock
    SAMPLES_WANTED = 1000,
    SAMPLE_SHARE_MIN = 4
};

enum stage {
    ANALYSIS,
    ESTIMATE,
    CODING,
    DEBLOCKING,
    INTERPOLATION
};

// What a group works on.
enum unit {
    CELLS,
    MACROBLOCKS,
    SAMPLES,
    ZONES,
    STRIP_PLANES,
    SLICES,
    CHUNKS,
    SLICE_CONTEXTS,
    DELIVERIES,
    FILTER_SQUARES,
    PLANE_SQUARES,
    UNIT_COUNT
};

static const struct kernel {
    const char *name;
    enum stage stage;
    enum unit unit;
    int lanes;
    bool for_keyframes;
} kernels[] = {
    {"search_cells", ANALYSIS, CELLS, WIDE_LANES, false},
    {"search_macroblocks", ANALYSIS, MACROBLOCKS, WARP_LANES, false},
    {"propose", ANALYSIS, MACROBLOCKS, WARP_LANES, true},
    {"estimate", ESTIMATE, SAMPLES, WARP_LANES, true},
    {"decide", CODING, ZONES, WIDE_LANES, false},
    {"code_inter", CODING, MACROBLOCKS, WARP_LANES, false},
    {"code_intra", CODING, STRIP_PLANES, WARP_LANES, true},
    {"measure", CODING, MACROBLOCKS, WARP_LANES, true},
    {"lay_out", CODING, SLICES, WIDE_LANES, true},
    {"write_macroblocks", CODING, MACROBLOCKS, WARP_LANES, true},
    {"count_contexts", CODING, CHUNKS, WARP_LANES, true},
    {"place_contexts", CODING, SLICE_CONTEXTS, WARP_LANES, true},
    {"sort_bins", CODING, CHUNKS, WARP_LANES, true},
    {"follow_states", CODING, SLICE_CONTEXTS, WIDE_LANES, true},
    {"map_ranges", CODING, CHUNKS, WIDE_LANES, true},
    {"chain_ranges", CODING, SLICES, WIDE_LANES, true},
    {"write_chunks", CODING, CHUNKS, WARP_LANES, true},
    {"deliver", CODING, DELIVERIES, WIDE_LANES, true},
    {"deblock", DEBLOCKING, FILTER_SQUARES, WARP_LANES, true},
    {"interpolate", INTERPOLATION, PLANE_SQUARES, WARP_LANES, true},
};

struct h264_coder {
    struct encoder_options options;
    CUstream stream;
    CUmodule module;
    CUfunction functions[ARRAY_SIZE(kernels)];
    int counts[UNIT_COUNT];

    CUdeviceptr memory;              // all that `args` points to on the GPU
    uint32_t *estimates, *delivered; // one allocation
    struct frame_args args;
    struct references references;
    uint64_t kept[KEPT_MAX]; // their pictures, the newest first
    uint64_t number;         // of the frame
    int next_frame_num;
    struct annex_b stream_bytes;
    struct packet packet;
};

static int divide_up(int value, int divisor)
{
    return (value + divisor - 1) / divisor;
}

// The first row of a slice has nothing above it, so in a keyframe it cannot be cut into strips. In
// a wide one, slices therefore begin in the middle of a row, which makes two halves of that.
static void plan_slices(struct h264_coder *coder, bool keyframe)
{
    struct frame_args *args = &coder->args;
    bool halved = keyframe && args->columns > WIDE_COLUMNS;
    args->strip_columns =
        keyframe ? divide_up(args->columns, halved ? KEYFRAME_STRIPS : 1) : STRIP_COLUMNS;
    args->slice_shift = halved ? args->slice_size - KEYFRAME_STRIPS / 2 * args->strip_columns : 0;
    int *counts = coder->counts;
    counts[STRIP_PLANES] = 2 * args->rows * divide_up(args->columns, args->strip_columns);
    counts[SLICES] = divide_up(counts[MACROBLOCKS] + args->slice_shift, args->slice_size);
    counts[SLICE_CONTEXTS] = counts[SLICES] * CONTEXTS;
    counts[DELIVERIES] = counts[SLICES] * DELIVERY_GROUPS;
}

static void plan(struct h264_coder *coder)
{
    struct frame_args *args = &coder->args;
    const struct slot_layout *layout = &coder->options.slots->layout;
    int columns = args->columns = divide_up(layout->format.width, TILE);
    int rows = args->rows = divide_up(layout->format.height, TILE);
    args->source = (struct picture){0, layout->pitch, layout->format.width, layout->format.height};
    args->decoded =
        (struct picture){0, align_up(columns * TILE, ALIGNMENT), columns * TILE, rows * TILE};
    // A search reads from many rows and planes at once. This puts them in different banks.
    args->plane_pitch = align_up(columns * TILE + 2 * MARGIN, CACHE_LINE) + 3 * CACHE_LINE / 8;
    args->plane_size = args->plane_pitch * (rows * TILE + 2 * MARGIN) + CACHE_LINE / 4;
    args->cell_columns = divide_up(columns, CELL);
    args->cell_rows = divide_up(rows, CELL);
    int slice_rows = clamp_int(rows / max_int(coder->options.slices, 1), 1,
                               min_int(SLICE_ROWS_MAX, SLICE_MACROBLOCKS_MAX / columns));
    args->slice_size = columns * divide_up(rows, divide_up(rows, slice_rows));
    args->slice_words = args->slice_size * MACROBLOCK_WORDS + SLICE_SPARE_WORDS;
    args->sample_share = clamp_int(columns * rows / SAMPLES_WANTED, SAMPLE_SHARE_MIN, WARP_LANES);

    int *counts = coder->counts;
    counts[CELLS] = args->cell_columns * args->cell_rows;
    counts[MACROBLOCKS] = columns * rows;
    counts[SAMPLES] = divide_up(columns * rows, args->sample_share);
    counts[ZONES] = divide_up(columns, ZONE_COLUMNS) * divide_up(rows, ZONE_ROWS);
    plan_slices(coder, true); // which has the most
    args->bins_max = min_int(AVERAGE_BINS_MAX * columns * rows, FRAME_BINS_MAX);
    // The two bins of a skipped macroblock are not counted.
    counts[CHUNKS] = args->chunks_max =
        (args->bins_max + 2 * columns * rows) / CHUNK_BINS + counts[SLICES];
    counts[FILTER_SQUARES] = (columns / FILTER_SIDE + 1) * (rows / FILTER_SIDE + 1);
    counts[PLANE_SQUARES] = (columns + 2) * (rows + 2);
}

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static size_t stream_size(const struct h264_coder *coder)
{
    return sizeof(uint32_t) * coder->args.slice_words * coder->counts[SLICES];
}

static bool allocate_on_gpu(struct h264_coder *coder, struct error *error)
{
    struct frame_args *args = &coder->args;
    size_t macroblocks = coder->counts[MACROBLOCKS], chunks = coder->counts[CHUNKS];
    size_t picture = (size_t)args->decoded.pitch * args->decoded.height * 3 / 2;
    size_t planes = (size_t)args->plane_size * SHRUNK_PLANE +
                    (size_t)args->plane_pitch * (args->decoded.height / 4 + 2 * MARGIN);
    bool two = coder->references.count > 1;
    const struct {
        uint64_t *pointer;
        size_t size;
    } parts[] = {
        {&args->decoded.bytes, picture},
        {coder->kept, picture * coder->references.count},
        {&args->references[1].planes, two ? planes : 0}, // else it shares the next
        {&args->references[0].planes, planes},
        {&args->cells, sizeof(struct cell) * coder->counts[CELLS]},
        {&args->proposals, sizeof(struct proposal) * macroblocks},
        {&args->motions, sizeof(struct motion) * macroblocks},
        {&args->macroblocks, sizeof(struct macroblock) * macroblocks},
        {&args->levels, sizeof(struct levels) * macroblocks},
        {&args->placements, sizeof(struct placement) * macroblocks},
        {&args->slices, sizeof(struct slice) * coder->counts[SLICES]},
        {&args->edges, sizeof(uint64_t) * EDGE_WORDS * macroblocks},
        {&args->counters, sizeof(struct counters)},
        {&args->chunks, sizeof(struct chunk) * chunks},
        {&args->bins, sizeof(uint16_t) * CHUNK_BINS * chunks},
        {&args->context_counts, sizeof(uint32_t) * CONTEXTS * chunks},
        {&args->context_runs, sizeof(struct context_run) * coder->counts[SLICE_CONTEXTS]},
        {&args->sorted, sizeof(uint32_t) * CHUNK_BINS * chunks},
        {&args->range_maps, sizeof(uint32_t) * RANGES * chunks},
        {&args->stream, stream_size(coder)},
    };
    size_t size = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        *parts[i].pointer = size;
        size += aligned(parts[i].size);
    }
    if (!CUDA_CALL(error, cuMemAlloc, &coder->memory, size))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        *parts[i].pointer += coder->memory;
    for (int i = 1; i < coder->references.count; i++)
        coder->kept[i] = coder->kept[0] + i * picture;
    return CUDA_CALL(error, cuMemsetD8Async, coder->memory, 0, size, coder->stream);
}

// Kernels reach pinned memory by its own address, so their results need no copy and second wait.
static bool allocate_pinned(struct h264_coder *coder, struct error *error)
{
    size_t estimates = aligned(sizeof(uint32_t) * ESTIMATED_QPS * coder->counts[SAMPLES]);
    if (!CUDA_CALL(error, cuMemHostAlloc, (void **)&coder->estimates,
                   estimates + stream_size(coder), 0))
        return false;
    coder->delivered = coder->estimates + estimates / sizeof(uint32_t);
    coder->args.estimates = (uintptr_t)coder->estimates;
    coder->args.delivered = (uintptr_t)coder->delivered;
    return true;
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
    if (load_kernels(coder, error) && allocate_on_gpu(coder, error) &&
        allocate_pinned(coder, error))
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
    if (coder->estimates)
        cu.cuMemFreeHost(coder->estimates);
    if (coder->module)
        cu.cuModuleUnload(coder->module);
    free(coder->stream_bytes.bytes);
    free(coder);
}

static bool launch(struct h264_coder *coder, enum stage stage, struct frame_args *args,
                   struct error *error)
{
    bool running = true;
    for (size_t i = 0; running && i < ARRAY_SIZE(kernels); i++) {
        if (kernels[i].stage == stage && (kernels[i].for_keyframes || args->reference_count))
            running = CUDA_CALL(error, cuLaunchKernel, coder->functions[i],
                                coder->counts[kernels[i].unit], 1, 1, kernels[i].lanes, 1, 1, 0,
                                coder->stream, (void **)&args, NULL);
    }
    return running;
}

static bool run(struct h264_coder *coder, enum stage stage, struct error *error)
{
    return launch(coder, stage, &coder->args, error) &&
           CUDA_CALL(error, cuStreamSynchronize, coder->stream);
}

// The newest that the decoder has. Only after a loss are their planes not ready.
static bool choose_references(struct h264_coder *coder, bool keyframe, struct error *error)
{
    struct frame_args *args = &coder->args;
    uint32_t usable = keyframe ? 0 : coder->references.usable;
    for (args->reference_count = 0; usable && args->reference_count < SEARCHED_REFERENCES;
         usable &= usable - 1) {
        struct reference *reference = &args->references[args->reference_count++];
        reference->age = __builtin_ffs((int)usable);
        if (reference->picture == coder->kept[reference->age - 1])
            continue;
        reference->picture = coder->kept[reference->age - 1];
        struct frame_args for_planes = *args;
        for_planes.references[0] = *reference;
        if (!launch(coder, INTERPOLATION, &for_planes, error))
            return false;
    }
    return true;
}

static void set_changed(struct frame_args *args, const struct region *changed)
{
    struct rect whole = {0, 0, args->decoded.width, args->decoded.height};
    memset(args->changed, 0, sizeof args->changed);
    for (int i = 0; i < changed->count; i++) {
        struct rect area = rect_intersect(rect_align(changed->rects[i], TILE), whole);
        args->changed[i] =
            (struct rect){area.x / TILE, area.y / TILE, area.width / TILE, area.height / TILE};
    }
}

static int slice_qp(const struct frame_args *args, int qp)
{
    bool finer = !args->reference_count && qp < H264_QP_MAX;
    return clamp_int(qp - finer * KEYFRAME_FINER, H264_QP_MIN, H264_QP_MAX);
}

bool h264_coder_analyse(struct h264_coder *coder, const struct encode_job *job, int qp,
                        struct error *error)
{
    struct frame_args *args = &coder->args;
    const struct slot *slot = &coder->options.slots[job->slot];
    if (!choose_references(coder, job->keyframe, error))
        return false;
    bool keyframe = !args->reference_count;
    coder->number = job->number;
    plan_slices(coder, keyframe);
    args->source.bytes = slot->device;
    args->frame_num = keyframe ? 0 : coder->next_frame_num;
    args->qp = slice_qp(args, qp);
    set_changed(args, job->changed);
    return CUDA_CALL(error, cuStreamWaitEvent, coder->stream, slot->ready, 0) &&
           launch(coder, ANALYSIS, args, error);
}

bool h264_coder_estimate(struct h264_coder *coder, const int qps[ESTIMATED_QPS],
                         double bits[ESTIMATED_QPS], struct error *error)
{
    coder->args.estimated_qps = 0;
    for (int i = 0; i < ESTIMATED_QPS; i++) {
        coder->args.estimated_qps |= (uint64_t)slice_qp(&coder->args, qps[i]) << 8 * i;
        bits[i] = 0;
    }
    if (!run(coder, ESTIMATE, error))
        return false;
    for (int i = 0; i < ESTIMATED_QPS * coder->counts[SAMPLES]; i++)
        bits[i % ESTIMATED_QPS] += coder->estimates[i];
    return true;
}

static bool gather_packet(struct h264_coder *coder, struct error *error)
{
    struct annex_b *out = &coder->stream_bytes;
    size_t words = coder->args.slice_words, bytes = 0, bins = 0;
    bool keyframe = !coder->args.reference_count;
    out->size = 0;
    bool fits =
        !keyframe || annex_b_add_parameter_sets(out, &coder->options, coder->references.count);
    for (int i = 0; fits && i < coder->counts[SLICES]; i++) {
        const struct delivery *slice = (const void *)(coder->delivered + i * words);
        if (slice->bytes == 0 || slice->bytes > words * sizeof(uint32_t) - sizeof *slice)
            return fail(error, "the GPU returned a slice of %u bytes, which cannot be",
                        slice->bytes);
        fits = annex_b_add(out, (const uint8_t *)(slice + 1), slice->bytes);
        bytes += slice->bytes;
        bins += slice->bins;
    }
    fits = fits && annex_b_pad(out, bytes, bins, coder->counts[MACROBLOCKS]);
    coder->packet = (struct packet){out->bytes, out->size, .keyframe = keyframe};
    return fits || fail(error, "out of memory for a packet");
}

bool h264_coder_try(struct h264_coder *coder, int qp, struct packet *packet, struct error *error)
{
    coder->args.qp = slice_qp(&coder->args, qp);
    coder->args.attempt++;
    if (!run(coder, CODING, error) || !gather_packet(coder, error))
        return false;
    *packet = coder->packet;
    return true;
}

bool h264_coder_accept(struct h264_coder *coder, struct error *error)
{
    struct frame_args *args = &coder->args;
    int oldest = coder->references.count - 1;
    struct reference newest = {.picture = coder->kept[oldest],
                               .planes = args->references[1].planes};
    memmove(coder->kept + 1, coder->kept, oldest * sizeof *coder->kept);
    coder->kept[0] = newest.picture;
    args->references[1] = args->references[0];
    args->references[0] = newest;
    references_add(&coder->references, coder->number, &coder->packet);
    coder->next_frame_num = (args->frame_num + 1) % (1 << FRAME_NUM_BITS);
    args->idr_id ^= coder->packet.keyframe; // two keyframes in a row must differ in it
    return launch(coder, DEBLOCKING, args, error) && launch(coder, INTERPOLATION, args, error);
}

struct slot h264_coder_decoded(const struct h264_coder *coder)
{
    const struct picture *decoded = &coder->args.decoded;
    struct slot_layout layout = {coder->options.slots->layout.format, decoded->pitch,
                                 decoded->height};
    return (struct slot){SLOT_CUDA, layout, .device = coder->kept[0]};
}

bool h264_coder_invalidate(struct h264_coder *coder, uint64_t first)
{
    return references_invalidate(&coder->references, first);
}
