#include "doctor/examine.h"

#include <math.h>

#include "base/text.h"
#include "cuda/memory.h"
#include "doctor/decoder.h"
#include "picture/colour.h"

// In levels of 8 bits. Swapped channels, a wrong matrix or a wrong range are all further off.
enum {
    SLOT_TOLERANCE = 1,
    STREAM_TOLERANCE = 6,
    PROBE_STEP = 32
};

struct exam {
    struct rig *rig;
    struct video_format format;
    struct decoder *decoder; // NULL: there is none to be had
    int phase;               // of the card on show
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
                        int y, uint32_t rgb, int tolerance, struct error *error)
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
        if (abs(got - wanted) > tolerance << (format->depth - 8))
            return fail(error, "at %d, %d, %s is %d instead of %d", x, y,
                        (const char *[]){"Y", "Cb", "Cr"}[plane], got, wanted);
    }
    return true;
}

// The probes lie in the bars, away from their edges, and the cursor is only ever put on a probe.
static bool check_picture(const struct exam *exam, const struct yuv_picture *picture, int tolerance,
                          struct error *error)
{
    const struct rig *rig = exam->rig;
    if (picture->width != rig->setup->width || picture->height != rig->setup->height)
        return fail(error, "it is %dx%d", picture->width, picture->height);
    for (int y = PROBE_STEP / 2; y + PROBE_STEP / 2 < picture->height / 2; y += PROBE_STEP) {
        for (int x = PROBE_STEP / 2; x < picture->width; x += PROBE_STEP) {
            bool on_cursor =
                x - rig->cursor.x == PROBE_STEP / 2 && y - rig->cursor.y == PROBE_STEP / 2;
            uint32_t bar = card_colours[(x * CARD_BARS / picture->width + exam->phase) % CARD_BARS];
            if (!check_pixel(picture, &exam->format.picture, x, y,
                             on_cursor ? RIG_CURSOR_COLOUR : bar, tolerance, error))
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
static bool check_slot(const struct exam *exam, struct error *error)
{
    const struct chain *chain = &exam->rig->chain;
    const struct slot *slot = &canvas_slots(chain->canvas)[chain->newest];
    const struct slot_layout *layout = &slot->layout;
    if (slot->memory == SLOT_DMABUF)
        return true;
    uint8_t *copy = slot->host ? NULL : allocate(layout_size(layout));
    struct yuv_picture picture = picture_in(copy ? copy : slot->host, layout);
    bool right = (!copy || cuda_read_slot(chain->cuda, slot, copy, error)) &&
                 (check_picture(exam, &picture, SLOT_TOLERANCE, error) ||
                  fail(error, "the route's picture is wrong: %s", error->text));
    free(copy);
    return right;
}

static bool check_packet(const struct exam *exam, const struct packet *packet, struct error *error)
{
    struct yuv_picture picture;
    return !exam->decoder || (decoder_decode(exam->decoder, packet, &picture, error) &&
                              (check_picture(exam, &picture, STREAM_TOLERANCE, error) ||
                               fail(error, "the decoded picture is wrong: %s", error->text)));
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
    struct rig *rig = exam->rig;
    struct encode_job *job = &rig->job;
    exam->phase = (exam->phase + step->new_card) % RIG_CARDS;
    if (!step->sharpen) {
        rig->cursor.x += 2 * PROBE_STEP;
        rig->cursor.y = (rig->cursor.y + PROBE_STEP) % (3 * PROBE_STEP);
    }
    job->bitrate /= step->halve_bitrate ? 2 : 1;
    job->keyframe = step->keyframe;
    job->sharpen = step->sharpen;

    struct packet packet = {0};
    if (!rig_paint(rig, step->new_card ? &rig->cards[exam->phase] : NULL, error) ||
        !check_slot(exam, error) || !rig_encode(rig, &packet, error))
        return false;
    if (step->keyframe && !packet.keyframe)
        return fail(error, "the encoder made no keyframe");
    return check_packet(exam, &packet, error);
}

bool examine(struct rig *rig, struct error *report)
{
    struct error no_decoder;
    struct exam exam = {rig, chain_format(&rig->chain)};
    exam.decoder = decoder_create(&exam.format, &no_decoder);
    const struct step *step = steps, *end = steps + ARRAY_SIZE(steps);
    while (step < end && take_step(&exam, step, report))
        step++;
    decoder_destroy(exam.decoder);
    if (step < end)
        return fail(report, "%s: %s", step->name, report->text);

    error_set(report, "%s", chain_route(&rig->chain)->device);
    bool copied = rig->chain.transfer.memory ||
                  (rig->setup->route->takes_dmabufs && rig->chain.options.memory == SLOT_HOST);
    if (copied)
        text_append(report->text, sizeof report->text, ", through host memory");
    if (!exam.decoder)
        text_append(report->text, sizeof report->text, "; the packets were not decoded: %s",
                    no_decoder.text);
    return true;
}
