#include "rig.h"

#include <stdio.h>

#include "cuda/memory.h"

static struct error error;

static void require(bool works)
{
    if (works)
        return;
    fprintf(stderr, "%s\n", error.text);
    exit(EXIT_FAILURE);
}

void h264_rig_init(struct h264_rig *rig, const struct h264_setup *setup)
{
    struct slot_format format = {setup->width, setup->height, .depth = 8, .matrix = setup->matrix,
                                 .full_range = setup->full_range};
    *rig = (struct h264_rig){cuda_create(&(struct gpu_choice){GPU_AUTO}, &error),
                             .slot = {SLOT_CUDA, slot_layout_for(format, SLOT_CUDA)}};
    require(rig->cuda && cuda_slot_init(&rig->slot, &error));
    // A route paints whole tiles, and kernels load whole words. What lies past the edge is junk.
    require(CUDA_CALL(&error, cuMemsetD8Async, rig->slot.device, 0xa5,
                      layout_size(&rig->slot.layout), rig->cuda->stream));
    rig->options = (struct encoder_options){&rig->slot,
                                            1,
                                            rig->cuda,
                                            .bitrate = 20000000,
                                            .fps = 60,
                                            .slices = setup->slices,
                                            .references = setup->references};
    rig->coder = h264_coder_create(&rig->options, &error);
    require(rig->coder);
}

void h264_rig_finish(struct h264_rig *rig)
{
    h264_coder_destroy(rig->coder);
    cuda_slot_finish(&rig->slot);
    cuda_destroy(rig->cuda);
}

static void copy(struct h264_rig *rig, const struct slot *slot, const uint8_t *picture,
                 bool to_slot)
{
    int width = slot->layout.format.width, height = slot->layout.format.height;
    for (int plane = 0; plane < 2; plane++) {
        struct cuda_surface host = {picture + (size_t)plane * width * height, .pitch = width};
        struct cuda_surface device = cuda_slot_surface(slot);
        device.device += (size_t)plane * slot->layout.rows * slot->layout.pitch;
        require(cuda_copy(rig->cuda->stream, to_slot ? device : host, to_slot ? host : device,
                          (struct rect){0, 0, width, height >> plane}, &error));
    }
    require(cuda_slot_written(rig->cuda, &rig->slot, &error) &&
            CUDA_CALL(&error, cuStreamSynchronize, rig->cuda->stream));
}

void h264_rig_load(struct h264_rig *rig, const uint8_t *picture)
{
    copy(rig, &rig->slot, picture, true);
}

void h264_rig_read_decoded(struct h264_rig *rig, uint8_t *picture)
{
    struct slot decoded = h264_coder_decoded(rig->coder);
    require(CUDA_CALL(&error, cuStreamSynchronize, rig->cuda->output_stream));
    copy(rig, &decoded, picture, false);
}

struct packet h264_rig_encode(struct h264_rig *rig, const struct encode_job *job, int qp)
{
    struct packet packet = {0};
    require(h264_coder_analyse(rig->coder, job, qp, &error) &&
            h264_coder_try(rig->coder, qp, &packet, &error) &&
            h264_coder_accept(rig->coder, &error));
    return packet;
}
