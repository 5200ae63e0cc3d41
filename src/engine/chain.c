#include "engine/chain.h"

#include <malloc.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "cuda/memory.h"
#include "encode/levels.h"
#include "route/vulkan/device.h"

enum {
    FIRST_RENDER_MINOR = 128
};

void chain_stop_encoder(struct chain *chain)
{
    if (chain->encoder)
        chain->encoder_type->destroy(chain->encoder);
    chain->encoder = NULL;
    cuda_slot_finish(&chain->transfer);
    free(chain->transfer.host);
    chain->transfer = (struct slot){0};
}

static void close_route(struct chain *chain)
{
    chain_stop_encoder(chain);
    canvas_destroy(chain->canvas);
    chain->canvas = NULL;
    if (!chain->lender)
        converter_destroy(chain->converter);
    chain->converter = NULL;
}

void chain_finish(struct chain *chain)
{
    close_route(chain);
    if (!chain->lender || !chain->lender->cuda)
        cuda_destroy(chain->cuda);
    *chain = (struct chain){chain->gpu, chain->codec_format, chain->auto_card};
    malloc_trim(0); // or the C library keeps the pictures of a software encoder
}

static bool open_cuda(struct chain *chain, struct error *error)
{
    struct gpu_choice card = {GPU_BY_INDEX, .index = chain->auto_card};
    if (!chain->cuda)
        chain->cuda = cuda_create(chain->gpu.by == GPU_AUTO ? &card : &chain->gpu, error);
    return chain->cuda != NULL;
}

// Render nodes have no UUIDs, but Vulkan knows both.
static bool uuid_to_node_index(struct gpu_choice *gpu, struct error *error)
{
    struct vulkan vulkan = {0};
    struct route_options options = {.memory = SLOT_HOST, .gpu = *gpu};
    bool found = vulkan_init(&vulkan, &options, error) &&
                 (vulkan.render_node || fail(error, "%s has no render node", vulkan.name));
    *gpu = (struct gpu_choice){GPU_BY_INDEX,
                               .index = (int)minor(vulkan.render_node) - FIRST_RENDER_MINOR};
    vulkan_finish(&vulkan);
    return found ||
           fail(error, "cannot find the UUID in [video] gpu, so give an index: %s", error->text);
}

static bool find_device(struct chain *chain, const struct encoder_type *type, struct error *error)
{
    struct gpu_choice gpu = chain->gpu;
    if (type->find_render_node &&
        ((gpu.by == GPU_BY_UUID && !uuid_to_node_index(&gpu, error)) ||
         !type->find_render_node(&gpu, chain->codec_format, chain->render_node,
                                 sizeof chain->render_node, error)))
        return false;
    return !(type->reads & SLOT_CUDA) || open_cuda(chain, error);
}

bool chain_set_encoder(struct chain *chain, const struct encoder_type *type, struct error *error)
{
    if (chain->encoder_type == type)
        return true;
    chain_finish(chain);
    if (!find_device(chain, type, error))
        return false;
    chain->encoder_type = type;
    return true;
}

bool chain_next_card(struct chain *chain, const struct encoder_type *type)
{
    chain_finish(chain);
    if (chain->gpu.by != GPU_AUTO || !(type->reads & SLOT_CUDA))
        return false;
    chain->auto_card = chain->auto_card + 1 < cuda_device_count() ? chain->auto_card + 1 : 0;
    return chain->auto_card > 0;
}

// The nearer to the GPU, the better.
static enum slot_memory best_of(unsigned memories)
{
    return memories & SLOT_CUDA ? SLOT_CUDA : memories & SLOT_DMABUF ? SLOT_DMABUF : SLOT_HOST;
}

bool chain_set_route(struct chain *chain, const struct route_type *type, unsigned avoided,
                     bool allow_software, struct error *error)
{
    unsigned common = type->writes & chain->encoder_type->reads & ~avoided;
    enum slot_memory memory = best_of(common ? common : type->writes & ~avoided);
    if (chain->converter && chain_route(chain)->type == type && chain->options.memory == memory)
        return true;
    close_route(chain);
    if (memory == SLOT_CUDA && !open_cuda(chain, error))
        return false;
    chain->options = (struct route_options){
        .memory = memory,
        .cuda = memory == SLOT_CUDA ? chain->cuda : NULL,
        .render_node = *chain->render_node ? chain->render_node : NULL,
        .gpu = chain->gpu,
        .allow_software = allow_software,
    };
    chain->converter = converter_create(type, &chain->options, error);
    return chain->converter != NULL;
}

void chain_borrow_route(struct chain *chain, const struct chain *lender,
                        const struct encoder_type *type, struct codec_format codec_format)
{
    *chain = (struct chain){
        .gpu = lender->gpu,
        .codec_format = codec_format,
        .auto_card = lender->auto_card,
        .encoder_type = type,
        .cuda = lender->cuda,
        .lender = lender,
        .converter = lender->converter,
        .options = lender->options,
    };
    if (type == lender->encoder_type)
        TEXT_COPY(chain->render_node, lender->render_node);
}

static int claim_slot(void *chain)
{
    return ((struct chain *)chain)->slot;
}

static void note_changes(void *data, int slot, const struct region *changed)
{
    struct chain *chain = data;
    chain->newest = slot;
    region_merge(&chain->changed, changed);
}

bool chain_set_canvas(struct chain *chain, struct canvas_options options, struct error *error)
{
    if (!options.claim)
        options = (struct canvas_options){options.format, true, claim_slot, note_changes, chain};
    chain_stop_encoder(chain);
    canvas_destroy(chain->canvas);
    chain->slot = chain->changed.count = 0;
    chain->canvas = canvas_create(chain->converter, &options, error);
    return chain->canvas != NULL;
}

static bool init_transfer(struct chain *chain, struct error *error)
{
    const struct slot_layout *layout = &canvas_slots(chain->canvas)[0].layout;
    if (chain->options.memory == SLOT_CUDA)
        return host_slot_init(&chain->transfer, layout) ||
               fail(error, "out of memory for a picture");
    chain->transfer = (struct slot){.memory = SLOT_CUDA, .layout = *layout};
    return cuda_slot_init(&chain->transfer, error);
}

bool chain_start_encoder(struct chain *chain, struct encoder_options options, struct error *error)
{
    chain_stop_encoder(chain);
    struct video_format format = chain_format(chain);
    bool has_device = !chain->lender || chain->lender->encoder_type == chain->encoder_type;
    if (!levels_allow_size(&format, error) ||
        (!has_device && !find_device(chain, chain->encoder_type, error)) ||
        (chain->cuda && !cuda_enter(chain->cuda, error)))
        return false;
    options.slots = canvas_slots(chain->canvas);
    options.slot_count = SLOT_COUNT;
    options.cuda = chain->cuda;
    options.render_node = chain->render_node;
    options.bitrate = levels_bitrate(options.bitrate);
    options.fps = levels_fps(&format.picture, options.fps);
    options.codec = format.codec;
    if (!(chain->encoder_type->reads & chain->options.memory)) {
        if (!init_transfer(chain, error))
            return false;
        options.slots = &chain->transfer;
        options.slot_count = 1;
    }
    chain->encoder = chain->encoder_type->create(&options, error);
    return chain->encoder != NULL;
}

// Only a route and an encoder that were both forced, or a route that failed, lead here.
static bool transfer(struct chain *chain, const struct encode_job *job, struct error *error)
{
    const struct slot *from = &canvas_slots(chain->canvas)[job->slot];
    CUstream stream = chain->cuda->output_stream;
    return (!from->ready || CUDA_CALL(error, cuEventSynchronize, from->ready)) &&
           cuda_copy_areas(stream, cuda_slot_surface(&chain->transfer), cuda_slot_surface(from),
                           &from->layout, job->changed->rects, job->changed->count, error) &&
           CUDA_CALL(error, cuStreamSynchronize, stream);
}

bool chain_invalidate(struct chain *chain, uint64_t first)
{
    const struct encoder_type *type = chain->encoder_type;
    return type->invalidate && type->invalidate(chain->encoder, first);
}

bool chain_encode(struct chain *chain, const struct encode_job *job, struct packet *packet,
                  struct error *error)
{
    struct encode_job passed = *job;
    passed.bitrate = levels_bitrate(job->bitrate);
    passed.fps = levels_fps(&canvas_slots(chain->canvas)->layout.format, job->fps);
    if (chain->cuda && !cuda_enter(chain->cuda, error))
        return false;
    if (chain->cuda && chain->transfer.memory) {
        if (!transfer(chain, job, error))
            return false;
        passed.slot = 0;
    }
    return chain->encoder_type->encode(chain->encoder, &passed, packet, error);
}
