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
    retained_publish(feeder->retained, (struct retained_picture){&canvas_slots(chain->canvas)[slot],
                                                                 chain->cuda, update->drawn});
}

// Until a first frame has gone through the chain, slot 0 takes it.
static int claim(void *data)
{
    struct feeder *feeder = data;
    if (!feeder->encoding)
        return 0;
    int slot = encode_loop_claim(feeder->encoding);
    retained_claim(feeder->retained, &canvas_slots(feeder->ladder.chain.canvas)[slot]);
    return slot;
}

static void publish(void *data, int slot, const struct region *changed)
{
    struct feeder *feeder = data;
    if (!feeder->encoding) {
        region_merge(&feeder->ladder.chain.changed, changed);
        return;
    }
    feeder->uplink->captured += !feeder->update->frame && feeder->update->cursor;
    struct frame_times times = times_of(feeder->update);
    encode_loop_publish(feeder->encoding, changed, &times);
    offer_to_readers(feeder, slot, feeder->update);
}

static void paint(struct feeder *feeder, const struct capture_update *update)
{
    struct error error;
    feeder->update = update;
    if (!converter_update(feeder->ladder.chain.converter, update->frame, update->cursor, &error))
        uplink_quit(feeder->uplink, REPORT_FAILED, route_name(feeder), &error);
}

// Sends a first frame through the chain as it stands, and tells the ladder of what fails.
static void try_chain(struct feeder *feeder, const struct capture_update *update,
                      const struct view *view)
{
    struct ladder *ladder = &feeder->ladder;
    struct chain *chain = &ladder->chain;
    struct error error;
    whereabouts_enter(route_name(feeder));
    if (!converter_import(chain->converter, update->frame->buffer, &error)) {
        ladder_blame_import(ladder, update->frame->buffer, &error);
        return;
    }
    struct slot_format format =
        chain_slot_format(chain, view->width, view->height, update->frame->buffer->matrix);
    if (!chain_set_canvas(chain, (struct canvas_options){format, true, claim, publish, feeder},
                          &error)) {
        ladder_blame_route(ladder, &error);
        return;
    }
    paint(feeder, update);

    double fps = config_fps(feeder->config);
    whereabouts_enter(encoder_name(feeder));
    if (chain_start_encoder(chain, feeder->pace.bitrate, fps, &error)) {
        report_choice(feeder, true);
        struct frame_times times = times_of(update);
        feeder->encoding = encode_loop_create(chain, feeder->uplink, fps, &feeder->pace,
                                              &chain->changed, &times, &error);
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
           converter_import(ladder->chain.converter, frame->buffer, &tried_again_later);
}

static bool take_update(struct feeder *feeder, const struct capture_update *update)
{
    if (update->frame) {
        feeder->uplink->captured++;
        struct view view =
            view_of(update->frame, feeder->config->size.width, feeder->config->size.height);
        if (!chain_takes(feeder, update->frame, &view))
            return start_encoding(feeder, update, &view);
    }
    if (feeder->encoding)
        paint(feeder, update);
    return true;
}

int64_t feeder_deadline(const struct feeder *feeder)
{
    return feeder->encoding ? converter_deadline(feeder->ladder.chain.converter) : NEVER;
}

void feeder_recheck(struct feeder *feeder)
{
    struct error error;
    struct capture_update update = {.drawn = clock_now(), .arrived = clock_now()};
    if (feeder_deadline(feeder) > update.arrived)
        return;
    feeder->update = &update;
    whereabouts_enter(route_name(feeder));
    if (!converter_recheck(feeder->ladder.chain.converter, &error))
        uplink_quit(feeder->uplink, REPORT_FAILED, route_name(feeder), &error);
    whereabouts_enter("");
    feeder->update = NULL;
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
    if (feeder->ladder.chain.converter)
        converter_forget(feeder->ladder.chain.converter, buffer);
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
