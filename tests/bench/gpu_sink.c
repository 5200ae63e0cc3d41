// Takes the place of NVENC in a punktd that is built for the benchmark alone. It waits until its
// input is ready and encodes nothing, so that daemon's `latency.total` ends at the encoder's input.
#include "cuda/driver.h"
#include "encode/encoder.h"

struct sink {
    const struct slot *slots;
};

static void *create(const struct encoder_options *options, UNUSED struct error *error)
{
    struct sink *sink = NEW(struct sink);
    sink->slots = options->slots;
    return sink;
}

static void destroy(void *encoder)
{
    free(encoder);
}

static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    static const uint8_t delimiter[] = {0, 0, 0, 1, 9, 0xf0};
    *packet = (struct packet){delimiter, sizeof delimiter, job->keyframe, .sharp = true};
    // It spins, because NVENC follows on the stream and needs no thread to be woken.
    CUresult result;
    while ((result = cu.cuEventQuery(((struct sink *)encoder)->slots[job->slot].ready)) ==
           CUDA_ERROR_NOT_READY)
        continue;
    return cuda_check(result, "cuEventQuery", error);
}

const struct encoder_type nvenc_encoder = {"nvenc", SLOT_CUDA, NULL, create, destroy, encode};
