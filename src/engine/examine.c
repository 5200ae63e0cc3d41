#include "engine/examine.h"

#include <math.h>

#include "base/text.h"
#include "cuda/memory.h"
#include "engine/card_player.h"
#include "engine/decoder.h"
#include "engine/report.h"
#include "picture/colour.h"

// In levels of 8 bits. Swapped channels, a wrong matrix or a wrong range are all further off.
enum {
    SLOT_TOLERANCE = 1,
    STREAM_TOLERANCE = 6,
    PROBE_STEP = 32
};

// The bars' edges fall between the probes at this size. The bitrate leaves flat colours exact.
enum {
    WIDTH = 512,
    HEIGHT = 256,
    BITRATE = 20000000,
    FPS = 30
};

// Of colours from those on the card, in levels of 8 bits.
struct deviation {
    double allowed, worst;
};

struct exam {
    struct card_player player;
    struct video_format format;
    struct decoder *decoder; // NULL: there is none to be had
    int phase;               // of the card on show
    enum exam_result failure;
    struct deviation packets;
    bool mistagged;
};

static int sample_at(const struct yuv_picture *picture, const struct slot_format *format, int plane,
                     int x, int y)
{
    int shift = plane > 0 && !format->full_chroma;
    const uint8_t *row = picture->planes[plane] + (size_t)(y >> shift) * picture->strides[plane];
    int index = (x >> shift) * (plane > 0 ? picture->chroma_step : 1);
    return format->depth == 8 ? row[index]
                              : ((const uint16_t *)(const void *)row)[index] >> picture->spare_bits;
}

static bool check_pixel(const struct yuv_picture *picture, const struct slot_format *format, int x,
                        int y, uint32_t rgb, struct deviation *deviation, struct error *error)
{
    struct paint_params params;
    colour_set_weights(&params, format);
    const struct weights weights[] = {params.luma, params.blue_chroma, params.red_chroma};
    for (int plane = 0; plane < 3; plane++) {
        struct weights w = weights[plane];
        int wanted = (int)lroundf(w.offset +
                                  (w.red * (float)(rgb >> 16) + w.green * (float)(rgb >> 8 & 0xff) +
                                   w.blue * (float)(rgb & 0xff)) /
                                      255);
        int got = sample_at(picture, format, plane, x, y);
        deviation->worst = fmax(deviation->worst, ldexp(abs(got - wanted), 8 - format->depth));
        if (deviation->worst > deviation->allowed)
            return fail(error, "at %d, %d, %s is %d instead of %d", x, y,
                        (const char *[]){"Y", "Cb", "Cr"}[plane], got, wanted);
    }
    return true;
}

// The probes lie in the bars, away from their edges, and the cursor is only ever put on a probe.
static bool check_picture(const struct exam *exam, const struct yuv_picture *picture,
                          struct deviation *deviation, struct error *error)
{
    const struct cursor *cursor = &exam->player.cursor;
    if (picture->width != WIDTH || picture->height != HEIGHT)
        return fail(error, "it is %dx%d", picture->width, picture->height);
    for (int y = PROBE_STEP / 2; y + PROBE_STEP / 2 < picture->height / 2; y += PROBE_STEP) {
        for (int x = PROBE_STEP / 2; x < picture->width; x += PROBE_STEP) {
            bool on_cursor = x - cursor->x == PROBE_STEP / 2 && y - cursor->y == PROBE_STEP / 2;
            uint32_t bar = card_colours[(x * CARD_BARS / picture->width + exam->phase) % CARD_BARS];
            if (!check_pixel(picture, &exam->format.picture, x, y,
                             on_cursor ? CARD_CURSOR_COLOUR : bar, deviation, error))
                return false;
        }
    }
    return true;
}

static struct yuv_picture picture_in(const uint8_t *slot, const struct slot_layout *layout)
{
    size_t plane = (size_t)layout->pitch * layout->rows;
    bool paired = !layout->format.full_chroma;
    return (struct yuv_picture){
        layout->format.width,
        layout->format.height,
        {slot, slot + plane, slot + plane + (paired ? (size_t)layout_sample_bytes(layout) : plane)},
        {layout->pitch, layout->pitch, layout->pitch},
        .chroma_step = paired ? 2 : 1,
        .spare_bits = 16 - layout->format.depth,
    };
}

// The CPU cannot read every GPU's dmabufs. The decoded picture speaks for those.
static bool check_slot(struct exam *exam, struct error *error)
{
    const struct chain *chain = exam->player.chain;
    const struct slot *slot = &canvas_slots(chain->canvas)[chain->newest];
    const struct slot_layout *layout = &slot->layout;
    if (slot->memory == SLOT_DMABUF)
        return true;
    uint8_t *copy = slot->host ? NULL : allocate(layout_size(layout));
    struct yuv_picture picture = picture_in(copy ? copy : slot->host, layout);
    bool right = !copy || cuda_read_slot(chain->cuda, slot, copy, error);
    if (right && !check_picture(exam, &picture, &(struct deviation){SLOT_TOLERANCE}, error)) {
        exam->failure = EXAM_WRONG_SLOT;
        right = fail(error, "the route's picture is wrong: %s", error->text);
    }
    free(copy);
    return right;
}

static bool check_packet(struct exam *exam, const struct packet *packet, struct error *error)
{
    struct yuv_picture picture;
    if (!decoder_decode(exam->decoder, packet, &picture, error))
        return false;
    exam->mistagged |= !decoder_tags_match(exam->decoder);
    if (check_picture(exam, &picture, &exam->packets, error))
        return true;
    exam->failure = EXAM_WRONG_PACKET;
    return fail(error, "the decoded picture is wrong: %s", error->text);
}

static const struct step {
    const char *name;
    bool new_card, keyframe, halve_bitrate, sharpen;
} steps[] = {
    {"the first frame", .new_card = true, .keyframe = true},
    {"the second frame", .new_card = true},
    {"a cursor move"},
    {"a new bitrate", .new_card = true, .halve_bitrate = true},
    {"sharpening", .sharpen = true},
    {"the frame after sharpening", .new_card = true},
    {"a keyframe on demand", .keyframe = true},
};

static bool take_step(struct exam *exam, const struct step *step, struct error *error)
{
    struct card_player *player = &exam->player;
    struct encode_job *job = &player->job;
    exam->phase = (exam->phase + step->new_card) % PLAYER_CARDS;
    if (!step->sharpen) {
        player->cursor.x += 2 * PROBE_STEP;
        player->cursor.y = (player->cursor.y + PROBE_STEP) % (3 * PROBE_STEP);
    }
    job->bitrate /= step->halve_bitrate ? 2 : 1;
    job->keyframe = step->keyframe;
    job->sharpen = step->sharpen;

    struct packet packet = {0};
    crash_page_enter(chain_route(player->chain)->type->name);
    if (!card_player_paint(player, step->new_card ? &player->cards[exam->phase] : NULL, error) ||
        !check_slot(exam, error))
        return false;
    crash_page_enter(player->chain->encoder_type->name);
    if (!card_player_encode(player, &packet, error))
        return false;
    if (step->keyframe && !packet.keyframe)
        return fail(error, "the encoder made no keyframe");
    return !exam->decoder || check_packet(exam, &packet, error);
}

static bool take_steps(struct exam *exam, struct error *report)
{
    const struct chain *chain = exam->player.chain;
    struct error no_decoder;
    exam->format = chain_format(chain);
    exam->decoder = decoder_create(&exam->format, &no_decoder);
    for (const struct step *step = steps; step < steps + ARRAY_SIZE(steps); step++) {
        if (!take_step(exam, step, report))
            return fail(report, "%s: %s", step->name, report->text);
    }
    if (exam->mistagged)
        return fail(report, "the stream is tagged with another matrix or range");

    const struct route *route = chain_route(chain);
    error_set(report, "%s", route->device);
    if (chain->transfer.memory ||
        (route->type->takes_dmabufs && chain->options.memory == SLOT_HOST))
        text_append(report->text, sizeof report->text, ", through host memory");
    if (!exam->decoder)
        text_append(report->text, sizeof report->text, "; the packets were not decoded: %s",
                    no_decoder.text);
    return true;
}

enum exam_result examine(struct chain *chain, double *off_by, struct error *report)
{
    struct exam exam = {.failure = EXAM_FAILED, .packets = {STREAM_TOLERANCE, -1}};
    bool passed = card_player_init(&exam.player, chain, WIDTH, HEIGHT, BITRATE, FPS, report) &&
                  take_steps(&exam, report);
    decoder_destroy(exam.decoder);
    card_player_finish(&exam.player);
    if (off_by)
        *off_by = exam.packets.worst;
    return passed ? EXAM_PASSED : exam.failure;
}

bool examine_borrower(const struct chain *chain, struct error *error)
{
    const struct encoder_type *encoder = chain->encoder_type;
    if (encoder == &software_encoder ||
        (encoder == chain->lender->encoder_type &&
         codec_format_equal(chain->codec_format, chain->lender->codec_format)))
        return true;
    struct chain own = {
        .gpu = chain->gpu, .codec_format = chain->codec_format, .auto_card = chain->auto_card};
    if (chain->cuda && (encoder->reads & SLOT_CUDA)) {
        own.cuda = cuda_hold(chain->cuda);
        own.encoder_type = encoder;
    }
    bool wrong = chain_set_encoder(&own, encoder, error) &&
                 (!own.cuda || cuda_enter(own.cuda, error)) &&
                 chain_set_route(&own, &cpu_route, 0, false, error) &&
                 examine(&own, NULL, error) == EXAM_WRONG_PACKET;
    chain_finish(&own);
    crash_page_enter(encoder->name);
    return !wrong || fail(error, "a test card came out wrong: %s", error->text);
}
