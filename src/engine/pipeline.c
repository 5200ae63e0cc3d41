#include "engine/pipeline.h"

#include "base/clock.h"
#include "base/log.h"
#include "engine/feeder.h"
#include "share/sharer.h"

// It outlasts the pipeline: see sharer_stop.
static struct sharer sharer;

struct pipeline {
    struct pw_loop *loop;
    const struct config *config;
    struct uplink *uplink;
    struct feeder feeder;
    struct capture *capture;
    const char *last_refusal;
    struct spa_source *recheck; // a timer
};

static void schedule_recheck(struct pipeline *pipeline)
{
    int64_t deadline = feeder_deadline(&pipeline->feeder);
    struct timespec time = clock_timespec(deadline == NEVER ? 0 : deadline);
    pw_loop_update_timer(pipeline->loop, pipeline->recheck, &time, NULL, true);
}

static void on_recheck(void *data, UNUSED uint64_t expirations)
{
    feeder_recheck(&((struct pipeline *)data)->feeder);
    schedule_recheck(data);
}

static void on_update(void *data, const struct capture_update *update)
{
    struct pipeline *pipeline = data;
    if (!feeder_take(&pipeline->feeder, update))
        capture_renegotiate(pipeline->capture);
    schedule_recheck(pipeline);
}

static void on_negotiate(void *data, uint64_t serial, const struct dmabuf_kinds *offered,
                         struct dmabuf_kinds *accepted)
{
    struct pipeline *pipeline = data;
    uplink_send(pipeline->uplink, REPORT_NODE, &serial, sizeof serial);
    feeder_negotiate(&pipeline->feeder, offered);
    feeder_report_pick(&pipeline->feeder);
    *accepted = pipeline->feeder.ladder.accepted;
}

static void on_forget(void *data, struct buffer *buffer)
{
    feeder_forget(&((struct pipeline *)data)->feeder, buffer);
    schedule_recheck(data);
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
    feeder_pause(&pipeline->feeder);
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

static void on_sharing(void *uplink, const char *trouble)
{
    uplink_send_text(uplink, REPORT_SHARING, trouble);
}

struct pipeline *pipeline_create(struct pw_loop *loop, const struct engine_start *start,
                                 struct uplink *uplink)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){loop, &start->config, .uplink = uplink};
    pipeline->recheck = pw_loop_add_timer(loop, on_recheck, pipeline);
    if (!pipeline->recheck)
        abort();
    sharer_init(&sharer, &start->config, on_sharing, uplink);
    feeder_init(&pipeline->feeder, start, uplink, &sharer.retained);
    return pipeline;
}

static void stop_capture(struct pipeline *pipeline)
{
    feeder_pause(&pipeline->feeder);
    capture_destroy(pipeline->capture);
    pipeline->capture = NULL;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    stop_capture(pipeline);
    sharer_stop(&sharer);
    feeder_finish(&pipeline->feeder);
    pw_loop_destroy_source(pipeline->loop, pipeline->recheck);
    free(pipeline);
}

void pipeline_probe(const struct engine_start *start, struct uplink *uplink)
{
    struct feeder *feeder = NEW(struct feeder);
    feeder_init(feeder, start, uplink, NULL);
    if (start->has_offer)
        feeder_negotiate(feeder, &start->offered);
    feeder_report_pick(feeder);
    feeder_finish(feeder);
    free(feeder);
}

static void start_capture(struct pipeline *pipeline, const struct capture_target *target,
                          int cursor_fd)
{
    const struct config *config = pipeline->config;
    struct capture_options options = {*target,
                                      config->cursor,
                                      {config->fps.numerator, config->fps.denominator},
                                      .deep = config_coding(config).depth > 8};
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
    case ORDER_READER:
        sharer_add_reader(&sharer, fd);
        break;
    case ORDER_KEYFRAME:
        feeder_request_keyframe(&pipeline->feeder);
        break;
    case ORDER_PACE:
        feeder_set_pace(&pipeline->feeder, &order->pace);
        break;
    case ORDER_RESIZE:
        if (pipeline->capture)
            capture_resize(pipeline->capture, order->target.width, order->target.height);
        break;
    }
}

void pipeline_check(struct pipeline *pipeline)
{
    struct error error;
    feeder_check(&pipeline->feeder);
    if (!sharer_check(&sharer, &error))
        on_failed(pipeline, &error);
}
