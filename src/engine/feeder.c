#include "engine/feeder.h"

#include "base/clock.h"
#include "base/text.h"
#include "engine/whereabouts.h"

#define ENCODE_TIMEOUT (3 * SECOND)
// Each of these many pixels adds a second to that.
enum {
    PIXELS_PER_SECOND = 8 * 1000 * 1000
};

static const char *route_name(const struct feeder *feeder)
{
    const struct route *route = chain_route(&feeder->ladder.chain);
    return route ? route->type->name : "";
}

static const char *encoder_name(const struct feeder *feeder)
{
    const struct encoder_type *type = feeder->ladder.chain.encoder_type;
    return type ? type->name : "";
}

void feeder_report_pick(struct feeder *feeder)
{
    struct pick_report report = {.offered = feeder->ladder.offered};
    TEXT_COPY(report.route, route_name(feeder));
    TEXT_COPY(report.encoder, encoder_name(feeder));
    uplink_send(feeder->uplink, REPORT_PICK, &report, sizeof report);
}

static void report_choice(struct feeder *feeder, bool with_route)
{
    const struct ladder *ladder = &feeder->ladder;
    struct choice_report report = {.skipped = ladder->skipped};
    TEXT_COPY(report.encoder, encoder_name(feeder));
    if (with_route) {
        TEXT_COPY(report.route, route_name(feeder));
        TEXT_COPY(report.device, chain_route(&ladder->chain)->device);
        report.width = ladder->width;
        report.height = ladder->height;
    }
    uplink_send(feeder->uplink, REPORT_CHOICE, &report, sizeof report);
}

static _Noreturn void give_up(struct feeder *feeder, const struct error *error)
{
    report_choice(feeder, false);
    uplink_quit(feeder->uplink, REPORT_FATAL, "", error);
}

void feeder_pause(struct feeder *feeder)
{
    if (feeder->encoding)
        retained_withdraw(feeder->retained);
    encode_loop_destroy(feeder->encoding);
    feeder->encoding = NULL;
}

// The ladder may take the chain apart after this, and take its time.
static void stop_encoding(struct feeder *feeder)
{
    feeder_pause(feeder);
    uplink_send(feeder->uplink, REPORT_BUSY, NULL, 0);
    whereabouts_enter(encoder_name(feeder));
    chain_stop_encoder(&feeder->ladder.chain);
    whereabouts_enter("");
}

static struct frame_times times_of(const struct capture_update *update)
{
    return (struct frame_times){update->drawn, update->arrived, .painted = clock_now()};
}

static void offer_to_readers(struct feeder *feeder, int slot, const struct capture_update *update)
{
    const struct chain *chain = &feeder->ladder.chain;
    retained_publish(feeder->retained, (struct retained_picture){&chain_route(chain)->slots[slot],
                                                                 chain->cuda, update->drawn});
}

// Sends a first frame through the chain as it stands, and tells the ladder of what fails.
static void try_chain(struct feeder *feeder, const struct capture_update *update,
                      const struct view *view)
{
    struct ladder *ladder = &feeder->ladder;
    struct chain *chain = &ladder->chain;
    struct error error;
    whereabouts_enter(route_name(feeder));
    if (!canvas_import(chain->canvas, update->frame->buffer, &error)) {
        ladder_blame_import(ladder, update->frame->buffer, &error);
        return;
    }
    struct slot_format format =
        chain_slot_format(chain, view->width, view->height, update->frame->buffer->matrix);
    if (!canvas_resize(chain->canvas, format, &error)) {
        ladder_blame_route(ladder, &error);
        return;
    }
    const struct region *whole = canvas_update(chain->canvas, update->frame, view, update->cursor);
    if (!canvas_paint(chain->canvas, 0, &error) || !canvas_finish(chain->canvas, &error))
        uplink_quit(feeder->uplink, REPORT_FAILED, route_name(feeder), &error);

    double fps = config_fps(feeder->config);
    whereabouts_enter(encoder_name(feeder));
    if (chain_start_encoder(chain, feeder->pace.bitrate, fps, &error)) {
        report_choice(feeder, true);
        struct frame_times times = times_of(update);
        feeder->encoding =
            encode_loop_create(chain, feeder->uplink, fps, &feeder->pace, whole, &times, &error);
    }
    if (!feeder->encoding) {
        chain_stop_encoder(chain);
        ladder_blame_encoder(ladder, &error);
    }
}

static bool start_encoding(struct feeder *feeder, const struct capture_update *update,
                           const struct view *view)
{
    stop_encoding(feeder);
    while (!feeder->encoding) {
        struct error error;
        bool usable = false;
        if (!ladder_pick(&feeder->ladder, update->frame->buffer, view->width, view->height, &usable,
                         &error))
            give_up(feeder, &error);
        if (!usable)
            return false;
        try_chain(feeder, update, view);
        whereabouts_enter("");
    }
    offer_to_readers(feeder, 0, update);
    return true;
}

static bool chain_takes(struct feeder *feeder, const struct frame *frame, const struct view *view)
{
    struct ladder *ladder = &feeder->ladder;
    struct error tried_again_later;
    return feeder->encoding && view->width == ladder->width && view->height == ladder->height &&
           chain_format(&ladder->chain).picture.matrix == frame->buffer->matrix &&
           chain_route(&ladder->chain)->type->takes_dmabufs == (frame->buffer->plane_count > 0) &&
           canvas_import(ladder->chain.canvas, frame->buffer, &tried_again_later);
}

static void paint(struct feeder *feeder, const struct capture_update *update,
                  const struct region *changed)
{
    struct chain *chain = &feeder->ladder.chain;
    struct error error;
    // CUDA's stream orders the encoder after the paint, so the CPU need not wait in between.
    bool ordered = chain->options.memory == SLOT_CUDA;
    int slot = encode_loop_claim(feeder->encoding);
    retained_claim(feeder->retained, &chain_route(chain)->slots[slot]);
    if (!canvas_paint(chain->canvas, slot, &error) ||
        (!ordered && !canvas_finish(chain->canvas, &error)))
        uplink_quit(feeder->uplink, REPORT_FAILED, route_name(feeder), &error);
    struct frame_times times = times_of(update);
    encode_loop_publish(feeder->encoding, changed, &times);
    offer_to_readers(feeder, slot, update);
    if (ordered && !canvas_finish(chain->canvas, &error))
        uplink_quit(feeder->uplink, REPORT_FAILED, route_name(feeder), &error);
}

static bool take_update(struct feeder *feeder, const struct capture_update *update)
{
    struct view view = {0};
    if (update->frame) {
        feeder->uplink->captured++;
        view = view_of(update->frame, feeder->config->size.width, feeder->config->size.height);
        if (!chain_takes(feeder, update->frame, &view))
            return start_encoding(feeder, update, &view);
    }
    if (!feeder->encoding)
        return true;
    const struct region *changed =
        canvas_update(feeder->ladder.chain.canvas, update->frame, &view, update->cursor);
    if (changed->count == 0)
        return true;
    feeder->uplink->captured += !update->frame;
    paint(feeder, update, changed);
    return true;
}

bool feeder_take(struct feeder *feeder, const struct capture_update *update)
{
    whereabouts_enter(route_name(feeder));
    bool taken = take_update(feeder, update);
    whereabouts_enter("");
    return taken;
}

void feeder_negotiate(struct feeder *feeder, const struct dmabuf_kinds *offered)
{
    struct error error;
    stop_encoding(feeder);
    if (!ladder_negotiate(&feeder->ladder, offered, &error))
        give_up(feeder, &error);
    whereabouts_enter("");
    report_choice(feeder, false);
}

void feeder_init(struct feeder *feeder, const struct engine_start *start, struct uplink *uplink,
                 struct retained *retained)
{
    *feeder = (struct feeder){&start->config, uplink, .pace = start->pace, .retained = retained};
    struct error error;
    if (!ladder_init(&feeder->ladder, feeder->config, &start->avoid, &error))
        give_up(feeder, &error);
    whereabouts_enter("");
    report_choice(feeder, false);
}

void feeder_finish(struct feeder *feeder)
{
    feeder_pause(feeder);
    ladder_finish(&feeder->ladder);
}

void feeder_forget(struct feeder *feeder, struct buffer *buffer)
{
    if (feeder->ladder.chain.canvas)
        canvas_forget(feeder->ladder.chain.canvas, buffer);
}

void feeder_request_keyframe(struct feeder *feeder)
{
    if (feeder->encoding)
        encode_loop_request_keyframe(feeder->encoding);
}

void feeder_set_pace(struct feeder *feeder, const struct pace *pace)
{
    feeder->pace = *pace;
    if (feeder->encoding)
        encode_loop_set_pace(feeder->encoding, pace);
}

void feeder_check(struct feeder *feeder)
{
    const struct ladder *ladder = &feeder->ladder;
    int64_t limit = ENCODE_TIMEOUT + SECOND * ladder->width * ladder->height / PIXELS_PER_SECOND;
    if (!feeder->encoding || encode_loop_busy_for(feeder->encoding) < limit)
        return;
    struct error error;
    error_set(&error, "hung: a frame was not encoded within %d s", (int)(limit / SECOND));
    uplink_quit(feeder->uplink, REPORT_FAILED, encoder_name(feeder), &error);
}
