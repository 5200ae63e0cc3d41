#include "engine/test_card.h"

#include <sys/mman.h>

#include "base/text.h"

// Small, yet within every encoder's limits.
enum {
    PROOF_WIDTH = 320,
    PROOF_HEIGHT = 240,
    PROOF_BITRATE = 2000000,
    PROOF_FPS = 30
};

const uint32_t card_colours[CARD_BARS] = {0xffffff, 0xffff00, 0x00ffff, 0x00ff00,
                                          0xff00ff, 0xff0000, 0x0000ff, 0x000000};

static uint32_t texture_at(unsigned x, unsigned y)
{
    unsigned cell = (x / 3 * 2654435761U ^ y / 3 * 40503U) * 2246822519U;
    return y % 18 < 12 && cell >> 30 == 0 ? 0x202020 : 0xe0e0e0;
}

bool test_card_init(struct test_card *card, int width, int height, int phase, struct error *error)
{
    *card = (struct test_card){.buffer = {PIXEL_BGRx, width, height}};
    size_t size = align_up(width * height * PIXEL_BYTES, (int)sysconf(_SC_PAGESIZE));
    uint32_t *pixels = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pixels == MAP_FAILED)
        return fail(error, "out of memory for a picture");
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++)
            pixels[y * width + x] = y < height / 2
                                        ? card_colours[(x * CARD_BARS / width + phase) % CARD_BARS]
                                        : texture_at(x, y + 7 * phase);
    }
    card->buffer.mapping = pixels;
    card->buffer.mapping_size = size;
    card->frame = (struct frame){&card->buffer, (const uint8_t *)pixels, width * PIXEL_BYTES,
                                 .crop = {0, 0, width, height}, .fence = -1};
    return true;
}

void test_card_finish(struct test_card *card)
{
    if (card->buffer.mapping)
        munmap(card->buffer.mapping, card->buffer.mapping_size);
    if (card->buffer.plane_count)
        close(card->buffer.planes[0].fd);
}

bool test_card_paint(struct test_card *card, const struct cursor *cursor,
                     struct converter *converter, struct error *error)
{
    return (!card || converter_import(converter, &card->buffer, error)) &&
           converter_update(converter, card ? &card->frame : NULL, cursor, error);
}

static bool encode_test_frame(struct chain *chain, struct test_card *card,
                              struct slot_format format, int bitrate, double fps,
                              struct error *error)
{
    struct encode_job job = {.changed = &chain->changed,
                             .keyframe = true,
                             .bitrate = bitrate,
                             .fps = fps,
                             .budget = (int64_t)(bitrate / fps)};
    struct packet packet = {0};
    return test_card_init(card, format.width, format.height, 0, error) &&
           chain_set_route(chain, &cpu_route, 0, false, error) &&
           chain_set_canvas(chain, (struct canvas_options){format}, error) &&
           test_card_paint(card, &(struct cursor){0}, chain->converter, error) &&
           chain_start_encoder(chain, (struct encoder_options){.bitrate = bitrate, .fps = fps},
                               error) &&
           chain_encode(chain, &job, &packet, error) &&
           ((packet.keyframe && packet.size) || fail(error, "its first packet is no keyframe"));
}

bool test_card_try_encoder(struct chain *chain, struct slot_format format, int bitrate, double fps,
                           struct error *error)
{
    struct test_card card;
    bool works = encode_test_frame(chain, &card, format, bitrate, fps, error);
    chain_stop_encoder(chain);
    canvas_destroy(chain->canvas); // or the route would go on painting it, beside the streams' own
    chain->canvas = NULL;
    if (chain->converter)
        converter_clear(chain->converter);
    test_card_finish(&card);
    return works;
}

bool test_card_prove_encoder(struct chain *chain, const struct encoder_type *type,
                             struct error *error)
{
    struct slot_format format = chain_slot_format(chain, PROOF_WIDTH, PROOF_HEIGHT, MATRIX_BT709);
    struct error reasons = {0};
    do {
        if (chain_set_encoder(chain, type, error) &&
            test_card_try_encoder(chain, format, PROOF_BITRATE, PROOF_FPS, error))
            return true;
        if (!strstr(reasons.text, error->text))
            text_append(reasons.text, sizeof reasons.text, "%s%s", *reasons.text ? "; " : "",
                        error->text);
    } while (chain_next_card(chain, type));
    *error = reasons;
    return false;
}
