#include "engine/pipeline.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/encode_loop.h"
#include "engine/ladder.h"
#include "engine/whereabouts.h"

#define ENCODE_TIMEOUT (3 * SECOND)
// Each of these many pixels adds a second to that.
enum {
    PIXELS_PER_SECOND = 8 * 1000 * 1000
};

struct pipeline {
    struct pw_loop *loop;
    const struct config *config;
    struct uplink *uplink;
    int bitrate;
    struct ladder ladder;
    struct capture *capture;
    struct encode_loop *encoding; // NULL until a first frame has gone through the chain
    const char *last_refusal;
};

static double fps_of(const struct config *config)
{
    return (double)config->fps.numerator / config->fps.denominator;
}

static const char *route_name(const struct pipeline *pipeline)
{
    const struct route *route = chain_route(&pipeline->ladder.chain);
    return route ? route->type->name : "";
}

static const char *encoder_name(const struct pipeline *pipeline)
{
    const struct encoder_type *type = pipeline->ladder.chain.encoder_type;
    return type ? type->name : "";
}

static void report_pick(struct pipeline *pipeline)
{
    struct pick_report report = {.offered = pipeline->ladder.offered};
    TEXT_COPY(report.route, route_name(pipeline));
    TEXT_COPY(report.encoder, encoder_name(pipeline));
    uplink_send(pipeline->uplink, REPORT_PICK, &report, sizeof report);
}

static void report_choice(struct pipeline *pipeline, bool with_route)
{
    const struct ladder *ladder = &pipeline->ladder;
    struct choice_report report = {.skipped = ladder->skipped};
    TEXT_COPY(report.encoder, encoder_name(pipeline));
    if (with_route) {
        TEXT_COPY(report.route, route_name(pipeline));
        TEXT_COPY(report.device, chain_route(&ladder->chain)->device);
        report.width = ladder->width;
        report.height = ladder->height;
    }
    uplink_send(pipeline->uplink, REPORT_CHOICE, &report, sizeof report);
}

static _Noreturn void give_up(struct pipeline *pipeline, const struct error *error)
{
    report_choice(pipeline, false);
    uplink_quit(pipeline->uplink, REPORT_FATAL, "", error);
}

static void end_encode_loop(struct pipeline *pipeline)
{
    encode_loop_destroy(pipeline->encoding);
    pipeline->encoding = NULL;
}

// The ladder may take the chain apart after this, and take its time.
static void stop_encoding(struct pipeline *pipeline)
{
    end_encode_loop(pipeline);
    uplink_send(pipeline->uplink, REPORT_BUSY, NULL, 0);
    whereabouts_enter(encoder_name(pipeline));
    chain_stop_encoder(&pipeline->ladder.chain);
    whereabouts_enter("");
}

static struct frame_times times_of(const struct capture_update *update)
{
    return (struct frame_times){update->drawn, update->arrived, .painted = clock_now()};
}

// Sends a first frame through the chain as it stands, and tells the ladder of what fails.
static void try_chain(struct pipeline *pipeline, const struct capture_update *update,
                      const struct view *view)
{
    struct ladder *ladder = &pipeline->ladder;
    struct chain *chain = &ladder->chain;
    struct error error;
    whereabouts_enter(route_name(pipeline));
    if (!canvas_import(chain->canvas, update->frame->buffer, &error)) {
        ladder_blame_import(ladder, update->frame->buffer, &error);
        return;
    }
    if (!canvas_resize(chain->canvas, stream_slot_format(view->width, view->height), &error)) {
        ladder_blame_route(ladder, &error);
        return;
    }
    const struct region *whole = canvas_update(chain->canvas, update->frame, view, update->cursor);
    if (!canvas_paint(chain->canvas, 0, &error) || !canvas_finish(chain->canvas, &error))
        uplink_quit(pipeline->uplink, REPORT_FAILED, route_name(pipeline), &error);

    double fps = fps_of(pipeline->config);
    whereabouts_enter(encoder_name(pipeline));
    if (chain_start_encoder(chain, pipeline->bitrate, fps, &error)) {
        report_choice(pipeline, true);
        struct frame_times times = times_of(update);
        pipeline->encoding = encode_loop_create(chain, pipeline->uplink, fps, pipeline->bitrate,
                                                whole, &times, &error);
    }
    if (!pipeline->encoding) {
        chain_stop_encoder(chain);
        ladder_blame_encoder(ladder, &error);
    }
}

static void start_encoding(struct pipeline *pipeline, const struct capture_update *update,
                           const struct view *view)
{
    stop_encoding(pipeline);
    while (!pipeline->encoding) {
        struct error error;
        bool usable = false;
        if (!ladder_pick(&pipeline->ladder, update->frame->buffer, view->width, view->height,
                         &usable, &error))
            give_up(pipeline, &error);
        if (!usable) {
            capture_renegotiate(pipeline->capture);
            return;
        }
        try_chain(pipeline, update, view);
        whereabouts_enter("");
    }
}

static bool chain_takes(struct pipeline *pipeline, const struct frame *frame,
                        const struct view *view)
{
    struct ladder *ladder = &pipeline->ladder;
    struct error tried_again_later;
    return pipeline->encoding && view->width == ladder->width && view->height == ladder->height &&
           chain_route(&ladder->chain)->type->takes_dmabufs == (frame->buffer->plane_count > 0) &&
           canvas_import(ladder->chain.canvas, frame->buffer, &tried_again_later);
}

static void paint(struct pipeline *pipeline, const struct capture_update *update,
                  const struct region *changed)
{
    struct chain *chain = &pipeline->ladder.chain;
    struct error error;
    // CUDA's stream orders the encoder after the paint, so the CPU need not wait in between.
    bool ordered = chain->options.memory == SLOT_CUDA;
    if (!canvas_paint(chain->canvas, encode_loop_claim(pipeline->encoding), &error) ||
        (!ordered && !canvas_finish(chain->canvas, &error)))
        uplink_quit(pipeline->uplink, REPORT_FAILED, route_name(pipeline), &error);
    struct frame_times times = times_of(update);
    encode_loop_publish(pipeline->encoding, changed, &times);
    if (ordered && !canvas_finish(chain->canvas, &error))
        uplink_quit(pipeline->uplink, REPORT_FAILED, route_name(pipeline), &error);
}

static void take_update(struct pipeline *pipeline, const struct capture_update *update)
{
    struct view view = {0};
    if (update->frame) {
        pipeline->uplink->captured++;
        view = view_of(update->frame, pipeline->config->size.width, pipeline->config->size.height);
        if (!chain_takes(pipeline, update->frame, &view)) {
            start_encoding(pipeline, update, &view);
            return;
        }
    }
    if (!pipeline->encoding)
        return;
    const struct region *changed =
        canvas_update(pipeline->ladder.chain.canvas, update->frame, &view, update->cursor);
    if (changed->count == 0)
        return;
    pipeline->uplink->captured += !update->frame;
    paint(pipeline, update, changed);
}

static void on_update(void *data, const struct capture_update *update)
{
    whereabouts_enter(route_name(data));
    take_update(data, update);
    whereabouts_enter("");
}

static void on_negotiate(void *data, uint64_t serial, const struct dmabuf_kinds *offered,
                         struct dmabuf_kinds *accepted)
{
    struct pipeline *pipeline = data;
    struct error error;
    uplink_send(pipeline->uplink, REPORT_NODE, &serial, sizeof serial);
    stop_encoding(pipeline);
    if (!ladder_negotiate(&pipeline->ladder, offered, &error))
        give_up(pipeline, &error);
    whereabouts_enter("");
    *accepted = pipeline->ladder.accepted;
    report_choice(pipeline, false);
    report_pick(pipeline);
}

static void on_forget(void *data, struct buffer *buffer)
{
    struct pipeline *pipeline = data;
    if (pipeline->ladder.chain.canvas)
        canvas_forget(pipeline->ladder.chain.canvas, buffer);
}

static void on_refused(void *data, const char *what)
{
    struct pipeline *pipeline = data;
    pipeline->uplink->refused++;
    if (what != pipeline->last_refusal)
        log_warning("refused %s", what);
    pipeline->last_refusal = what;
}

// With nothing encoding, the next packet tells the daemon that pictures come again.
static void on_waiting(void *data, const char *reason)
{
    struct pipeline *pipeline = data;
    end_encode_loop(pipeline);
    uplink_send_text(pipeline->uplink, REPORT_WAITING, reason);
}

static void on_lost(void *data, const char *reason)
{
    on_waiting(data, reason);
    uplink_send_text(((struct pipeline *)data)->uplink, REPORT_LOST, reason);
}

static void on_failed(void *data, const struct error *error)
{
    uplink_quit(((struct pipeline *)data)->uplink, REPORT_FAILED, "", error);
}

static void on_connect(void *data)
{
    uplink_send(((struct pipeline *)data)->uplink, REPORT_CONNECT, NULL, 0);
}

static const struct capture_events capture_events = {
    on_negotiate, on_update, on_forget, on_refused, on_waiting, on_lost, on_failed, on_connect};

struct pipeline *pipeline_create(struct pw_loop *loop, const struct engine_start *start,
                                 struct uplink *uplink)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    pipeline->loop = loop;
    pipeline->config = &start->config;
    pipeline->uplink = uplink;
    pipeline->bitrate = start->config.bitrate;
    struct error error;
    if (!ladder_init(&pipeline->ladder, pipeline->config, &start->avoid, &error))
        give_up(pipeline, &error);
    whereabouts_enter("");
    report_choice(pipeline, false);
    return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    end_encode_loop(pipeline);
    capture_destroy(pipeline->capture);
    ladder_finish(&pipeline->ladder);
    free(pipeline);
}

void pipeline_probe(const struct engine_start *start, struct uplink *uplink)
{
    struct pipeline *pipeline = pipeline_create(NULL, start, uplink);
    struct error error;
    if (start->has_offer && !ladder_negotiate(&pipeline->ladder, &start->offered, &error))
        give_up(pipeline, &error);
    report_pick(pipeline);
    pipeline_destroy(pipeline);
}

static void stop_capture(struct pipeline *pipeline)
{
    end_encode_loop(pipeline);
    capture_destroy(pipeline->capture);
    pipeline->capture = NULL;
}

static void start_capture(struct pipeline *pipeline, const struct capture_target *target,
                          int cursor_fd)
{
    const struct config *config = pipeline->config;
    struct capture_options options = {
        *target, config->cursor, {config->fps.numerator, config->fps.denominator}};
    struct error error;
    stop_capture(pipeline);
    pipeline->capture =
        capture_create(pipeline->loop, &options, cursor_fd, &capture_events, pipeline, &error);
    if (!pipeline->capture)
        on_failed(pipeline, &error);
}

void pipeline_obey(struct pipeline *pipeline, const struct order *order, int fd)
{
    switch (order->type) {
    case ORDER_CAPTURE:
        start_capture(pipeline, &order->target, fd);
        close_fd(&fd);
        break;
    case ORDER_RELEASE:
        stop_capture(pipeline);
        break;
    case ORDER_CONNECTION:
        if (pipeline->capture)
            capture_connect(pipeline->capture, fd);
        else
            close_fd(&fd);
        break;
    case ORDER_KEYFRAME:
        if (pipeline->encoding)
            encode_loop_request_keyframe(pipeline->encoding);
        break;
    case ORDER_BITRATE:
        pipeline->bitrate = order->bitrate;
        if (pipeline->encoding)
            encode_loop_set_bitrate(pipeline->encoding, order->bitrate);
        break;
    }
}

void pipeline_check(struct pipeline *pipeline)
{
    const struct ladder *ladder = &pipeline->ladder;
    int64_t limit = ENCODE_TIMEOUT + SECOND * ladder->width * ladder->height / PIXELS_PER_SECOND;
    if (!pipeline->encoding || encode_loop_busy_for(pipeline->encoding) < limit)
        return;
    struct error error;
    error_set(&error, "hung: a frame was not encoded within %d s", (int)(limit / SECOND));
    uplink_quit(pipeline->uplink, REPORT_FAILED, encoder_name(pipeline), &error);
}
