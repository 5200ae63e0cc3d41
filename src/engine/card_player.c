#include "engine/card_player.h"

#include "cuda/driver.h"
#include "engine/card_dmabuf.h"
#include "engine/report.h"

bool card_player_init(struct card_player *player, struct chain *chain, int width, int height,
                      int bitrate, double fps, struct error *error)
{
    *player = (struct card_player){
        .chain = chain,
        .cursor = {true, 0, 0, CARD_CURSOR_SIDE, CARD_CURSOR_SIDE, player->bitmap, 1},
        .job = {.changed = &chain->changed, .keyframe = true, .bitrate = bitrate, .fps = fps},
    };
    for (size_t i = 0; i < ARRAY_SIZE(player->bitmap); i++)
        player->bitmap[i] = 0xff000000 | __builtin_bswap32(CARD_CURSOR_COLOUR) >> 8;

    struct canvas_options options = {chain_slot_format(chain, width, height, MATRIX_BT709)};
    if (!chain_set_canvas(chain, options, error))
        return false;
    crash_page_enter(chain->encoder_type->name);
    if (!chain_start_encoder(chain, (struct encoder_options){.bitrate = bitrate, .fps = fps},
                             error))
        return false;
    crash_page_enter(chain_route(chain)->type->name);
    for (int i = 0; i < PLAYER_CARDS; i++) {
        if (!test_card_init(&player->cards[i], width, height, i, error))
            return false;
    }
    return !chain_route(chain)->type->takes_dmabufs ||
           test_cards_move_to_dmabufs(player->cards, PLAYER_CARDS, chain, error);
}

void card_player_finish(struct card_player *player)
{
    struct chain *chain = player->chain;
    chain_stop_encoder(chain);
    canvas_destroy(chain->canvas);
    chain->canvas = NULL;
    converter_clear(chain->converter);
    for (int i = 0; i < PLAYER_CARDS; i++) {
        converter_forget(chain->converter, &player->cards[i].buffer);
        test_card_finish(&player->cards[i]);
    }
}

bool card_player_paint(struct card_player *player, struct test_card *card, struct error *error)
{
    struct chain *chain = player->chain;
    if (!test_card_paint(card, &player->cursor, chain->converter, error))
        return false;
    CUevent ready = canvas_slots(chain->canvas)[chain->newest].ready;
    return !ready || CUDA_CALL(error, cuEventSynchronize, ready);
}

bool card_player_encode(struct card_player *player, struct packet *packet, struct error *error)
{
    struct chain *chain = player->chain;
    struct encode_job *job = &player->job;
    job->slot = chain->newest;
    job->budget = (int64_t)(job->bitrate / job->fps) * (job->keyframe || job->sharpen ? 8 : 1);
    if (!chain_encode(chain, job, packet, error))
        return false;
    job->number++;
    job->keyframe = false;
    chain->changed.count = 0;
    chain->slot = (chain->newest + 1) % SLOT_COUNT;
    return true;
}
