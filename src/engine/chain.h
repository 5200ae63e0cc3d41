// One route joined to one encoder: picks the memory in which they meet, on the same GPU, with an
// upload or a readback between them when they have none in common.
#pragma once

#include "encode/encoder.h"
#include "route/converter.h"

// Starts with `gpu` and `codec_format` set and all else zero. It is built in the order of its
// members; each step undoes the later ones. The encoder is started, used and stopped by one thread,
// and all else is the capture thread's.
struct chain {
    struct gpu_choice gpu;
    struct codec_format codec_format;
    int auto_card; // the CUDA device that `auto` stands for

    const struct encoder_type *encoder_type;
    char render_node[64]; // empty unless the encoder has one
    struct cuda *cuda;    // only while something needs it

    const struct chain *lender; // of the converter, and perhaps the context; NULL: both are its own
    struct converter *converter;
    struct route_options options; // that it was opened with

    struct canvas *canvas;
    // For a canvas without callbacks: the slot to paint, the one painted last, and what changed.
    int slot, newest;
    struct region changed;

    struct slot transfer; // its memory is 0 when the encoder reads the route's slots
    void *encoder;
};

// Finds the encoder's device.
bool chain_set_encoder(struct chain *chain, const struct encoder_type *type, struct error *error);

// Takes the chain apart, after this encoder has failed. Returns whether `auto` has moved on to
// another card for it.
bool chain_next_card(struct chain *chain, const struct encoder_type *type);

// `avoided` is slot memory that must not be used. A route that is open already, for the same
// memory, is kept.
bool chain_set_route(struct chain *chain, const struct route_type *type, unsigned avoided,
                     bool allow_software, struct error *error);

// Starts a chain that has another's route, and so adds no import. It is finished before that one's
// route changes.
void chain_borrow_route(struct chain *chain, const struct chain *lender,
                        const struct encoder_type *type, struct codec_format codec_format);

// Replaces the canvas. The options' callbacks may be left out.
bool chain_set_canvas(struct chain *chain, struct canvas_options options, struct error *error);

// Starts the encoder on the canvas's slots. Of the options, the chain fills in the slots, the
// device and the codec.
bool chain_start_encoder(struct chain *chain, struct encoder_options options, struct error *error);
void chain_stop_encoder(struct chain *chain);

bool chain_encode(struct chain *chain, const struct encode_job *job, struct packet *packet,
                  struct error *error);

// As encoder_type's `invalidate`; false for one that lacks it.
bool chain_invalidate(struct chain *chain, uint64_t first);

void chain_finish(struct chain *chain);

static inline const struct route *chain_route(const struct chain *chain)
{
    return chain->converter ? converter_route(chain->converter) : NULL;
}

// Of the packets, while the encoder runs.
static inline struct video_format chain_format(const struct chain *chain)
{
    return (struct video_format){chain->codec_format.codec,
                                 canvas_slots(chain->canvas)->layout.format};
}

// The slots for a stream of this size, from a source with these colours.
static inline struct slot_format chain_slot_format(const struct chain *chain, int width, int height,
                                                   enum colour_matrix matrix)
{
    return (struct slot_format){width, height, chain->codec_format.depth,
                                chain->codec_format.full_chroma, matrix};
}
