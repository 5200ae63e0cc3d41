#include "daemon/stream/streams.h"

#include "base/json.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/stream/monitor.h"

enum {
    RETURN_FPS = 10 // of the check, while the monitor goes back to its size
};

struct streams {
    struct host *host;
    struct stream *list; // oldest first
    uint32_t last_id;
    // Streams are opened and closed on the loop's next turn, so that a subscriber who takes
    // another's place keeps the stream, and none is freed while it delivers.
    struct timer settle;

    // Until a desktop's first packet, a stream runs even for nobody. That makes the virtual
    // monitor, and an encoder that cannot work is heard of at once.
    struct subscriber check;
    bool needs_check;

    bool stands_by;
    struct monitor monitor;

    // The main stream's, and kept when that has ended.
    struct choice_report choice;
    struct latency latency;
    struct skip_list logged;
    uint64_t encoded, skipped; // of all streams
};

#define EACH_STREAM(each, streams) \
    for (struct stream * (each) = (streams)->list; each; (each) = (each)->next)

bool codec_formats_include(const struct codec_formats *codec_formats,
                           struct codec_format codec_format)
{
    for (int i = 0; i < codec_formats->count; i++) {
        if (codec_format_equal(codec_formats->list[i], codec_format))
            return true;
    }
    return codec_formats->any;
}

struct stream_params stream_params_from(const struct config *config)
{
    return (struct stream_params){.size = config->size,
                                  .fps = config->fps,
                                  .codec_format = config_codec_format(config),
                                  .cursor = config->cursor};
}

bool stream_params_equal(const struct stream_params *a, const struct stream_params *b)
{
    return size_equal(a->size, b->size) && a->size_if_virtual == b->size_if_virtual &&
           fraction_value(a->fps) == fraction_value(b->fps) &&
           codec_format_equal(a->codec_format, b->codec_format) && a->bt601 == b->bt601 &&
           a->full_range == b->full_range && a->slices == b->slices &&
           a->references == b->references && a->cursor == b->cursor && a->raw == b->raw;
}

// That of the client with control, else the first.
static struct stream *main_stream(const struct streams *streams)
{
    struct stream *first = NULL;
    EACH_STREAM (stream, streams) {
        if (stream->state == STREAM_REFUSED)
            continue;
        EACH_SUBSCRIBER (each, stream) {
            if (each->kind == SUBSCRIBER_CONTROL)
                return stream;
        }
        if (stream->subscribers && (!first || first->params.raw))
            first = stream;
    }
    return first;
}

static bool suits(const struct stream *stream, const struct subscriber *subscriber)
{
    if ((stream->is_exclusive || subscriber->is_exclusive) && stream->subscribers != subscriber)
        return false;
    EACH_SUBSCRIBER (each, stream) {
        if (each->kind == SUBSCRIBER_OUTPUT && !each->refusal.text[0] &&
            each->bitrate != subscriber->bitrate)
            return false;
    }
    return stream->kind == subscriber->kind &&
           stream_params_equal(&stream->params, &subscriber->params);
}

// Of those that suit it, one that others have comes first. NULL: none does.
static struct stream *stream_for(const struct streams *streams, const struct subscriber *subscriber)
{
    struct stream *found = NULL;
    EACH_STREAM (stream, streams) {
        const struct subscriber *first = stream->subscribers;
        if (!suits(stream, subscriber))
            continue;
        if (first && (first != subscriber || first->next))
            return stream;
        found = found && stream != subscriber->stream ? found : stream;
    }
    return found;
}

static void append(struct streams *streams, struct stream *stream)
{
    struct stream **end = &streams->list;
    while (*end)
        end = &(*end)->next;
    *end = stream;
    stream->next = NULL;
    stream->id = ++streams->last_id;
}

static void assign(struct streams *streams, struct subscriber *subscriber)
{
    if (subscriber->stream)
        stream_remove(subscriber->stream, subscriber);
    struct stream *stream = stream_for(streams, subscriber);
    if (!stream) {
        stream = stream_create(streams->host, subscriber);
        append(streams, stream);
    }
    subscriber->asked = subscriber->params;
    subscriber->refusal.text[0] = '\0';
    stream_add(stream, subscriber);
    timer_start(&streams->settle, 0);
}

// It is opened again after all others.
static void requeue(struct streams *streams, struct stream *stream)
{
    struct stream **link = &streams->list;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    stream_close(stream);
    append(streams, stream);
    timer_start(&streams->settle, 0);
}

// Guests that came earlier give up the encoder that a client with control did not get. `skipped` is
// NULL if it got none. Returns whether both streams start again, that client's first.
static bool take_from_guests(struct streams *streams, struct stream *stream,
                             const struct skip_list *skipped)
{
    EACH_STREAM (other, streams) {
        if (other == stream || stream->kind != SUBSCRIBER_CONTROL)
            break;
        if (other->kind != SUBSCRIBER_GUEST || other->state != STREAM_RUNNING ||
            other->params.raw ||
            (skipped &&
             !(skip_reason(skipped, other->choice.encoder) &&
               codec_format_equal(other->params.codec_format, stream->params.codec_format))))
            continue;
        requeue(streams, stream);
        requeue(streams, other);
        return true;
    }
    return false;
}

// Of those that it can decode, one of a guest comes first, and that of the client with control
// last.
static struct stream *stream_to_share(const struct streams *streams,
                                      const struct subscriber *subscriber)
{
    static const int order[] = {
        [SUBSCRIBER_GUEST] = 0, [SUBSCRIBER_OUTPUT] = 1, [SUBSCRIBER_CONTROL] = 2};
    struct stream *best = NULL;
    EACH_STREAM (stream, streams) {
        if (stream_is_open(stream) && stream->subscribers && !stream->params.raw &&
            !stream->is_exclusive && !subscriber->is_exclusive &&
            codec_formats_include(&subscriber->decodes, stream->params.codec_format) &&
            (!best || order[stream->kind] < order[best->kind]))
            best = stream;
    }
    return best;
}

static void refuse(struct streams *streams, struct stream *stream, const char *reason)
{
    stream->state = STREAM_REFUSED;
    TEXT_COPY(stream->refusal.text, reason);
    for (struct subscriber *each = stream->subscribers, *next; each; each = next) {
        next = each->next;
        struct stream *other = stream_to_share(streams, each);
        if (other) {
            log_warning("%s shares stream %u, since its own cannot be made: %s", each->name,
                        other->id, reason);
            error_set(&each->refusal, "%s has no stream of its own: %s", each->name, reason);
            stream_remove(stream, each);
            stream_add(other, each);
        } else if (each->refused) {
            each->refused(each->data, reason);
        }
    }
    if (stream->subscribers && !main_stream(streams))
        supervisor_give_up(streams->host->supervisor, reason);
    else if (stream->subscribers)
        log_error("there is no stream for %s: %s", stream->subscribers->name, reason);
    timer_start(&streams->settle, 0);
}

// A stream has ended, or the engine has: there may be room now for those that were refused.
static void retry_refused(struct streams *streams)
{
    EACH_STREAM (stream, streams) {
        stream->state = stream->state == STREAM_REFUSED ? STREAM_NEW : stream->state;
        for (struct subscriber *each = stream->subscribers, *next; each; each = next) {
            next = each->next;
            if (each->refusal.text[0])
                assign(streams, each);
        }
    }
}

static bool is_needed(const struct stream *stream)
{
    EACH_SUBSCRIBER (each, stream) {
        if (!each->refusal.text[0])
            return true;
    }
    return false;
}

static void close_unneeded(struct streams *streams)
{
    EACH_STREAM (stream, streams) {
        if (!is_needed(stream) && stream->state == STREAM_RUNNING) {
            retry_refused(streams);
            break;
        }
    }
    for (struct stream **link = &streams->list, *stream; (stream = *link);) {
        if (stream->subscribers) {
            link = &stream->next;
        } else {
            *link = stream->next;
            stream_destroy(stream);
        }
    }
}

static void open_new(struct streams *streams)
{
    int count = 0;
    EACH_STREAM (stream, streams) {
        if (stream->state == STREAM_REFUSED ||
            (++count <= STREAMS_MAX && stream->state != STREAM_NEW))
            continue;
        struct error full;
        error_set(&full, "there are %d streams already, which is the limit", STREAMS_MAX);
        if (count <= STREAMS_MAX)
            stream_open(stream);
        else if (stream->state == STREAM_NEW)
            refuse(streams, stream, full.text);
    }
}

static void on_check_passed(void *data, const struct video_packet *packet)
{
    struct streams *streams = data;
    if (monitor_is_back(&streams->monitor, &packet->format.picture))
        unsubscribe(&streams->check);
}

static void follow_check(struct streams *streams)
{
    struct subscriber *check = &streams->check;
    bool has_others = false;
    EACH_STREAM (stream, streams) {
        EACH_SUBSCRIBER (each, stream)
            has_others |= each != check;
    }
    check->params = stream_params_from(&streams->host->config);
    if (streams->monitor.return_frames)
        check->params.size = (struct size){0};
    check->min_fps = streams->monitor.return_frames ? RETURN_FPS : 0;
    if (has_others || !(streams->needs_check || streams->monitor.return_frames))
        unsubscribe(check);
    else
        subscribe(streams, check);
}

static void tell_state(struct streams *streams)
{
    const struct stream *main = main_stream(streams);
    if (!streams->list && streams->stands_by && supervisor_source(streams->host->supervisor))
        state_set(&streams->host->state, STATE_IDLE, "idle: no server or reader takes the output");
    if (!main || main->state != STREAM_RUNNING || main->subscribers == &streams->check ||
        !supervisor_source(streams->host->supervisor))
        return;
    const struct choice_report *choice = &main->choice;
    streams->choice = *choice;
    struct error detail;
    error_set(&detail, "streaming %dx%d through route %s (%s)%s%s", choice->width, choice->height,
              choice->route, choice->device, main->params.raw ? "" : " and encoder ",
              choice->encoder);
    if (state_set(&streams->host->state, STATE_STREAMING, detail.text))
        log_info("%s", detail.text);
}

static void settle(void *data)
{
    struct streams *streams = data;
    follow_check(streams);
    close_unneeded(streams);
    open_new(streams);
    monitor_follow(&streams->monitor, streams->host, streams->list);
    tell_state(streams);
    supervisor_want_engine(streams->host->supervisor, streams->list || streams->stands_by);
}

static void note_choice(struct streams *streams, const struct choice_report *choice)
{
    for (const struct skipped *each = choice->skipped.entries;
         each < choice->skipped.entries + CANDIDATES_MAX; each++) {
        const char *logged = skip_reason(&streams->logged, each->name);
        if (each->name[0] && !(logged && strcmp(logged, each->reason) == 0)) {
            log_info("skipping %s: %s", each->name, each->reason);
            skip_set(&streams->logged, each->name, each->reason);
        }
    }
    const struct stream *main = main_stream(streams);
    streams->choice = main && main->choice.route[0] ? main->choice : *choice;
    log_set_field(LOG_ROUTE, streams->choice.route);
    log_set_field(LOG_ENCODER, streams->choice.encoder);
}

static void note_started(struct streams *streams)
{
    streams->needs_check = false;
    tell_state(streams);
}

static void on_stream_report(struct streams *streams, struct stream *stream,
                             const struct report *report)
{
    if (report->type == REPORT_PACKET && !stream->params.raw) {
        bool is_first = stream->state != STREAM_RUNNING;
        stream->state = STREAM_RUNNING;
        streams->encoded++;
        if (stream == main_stream(streams))
            latency_add(&streams->latency, &report->packet.times);
        if (is_first)
            note_started(streams);
        stream_deliver(stream, report);
    } else if (report->type == REPORT_CHOICE) {
        // Those that were refused may have been so for the picture's size.
        if (stream->choice.width && stream->choice.width != report->choice.width)
            retry_refused(streams);
        if (take_from_guests(streams, stream, &report->choice.skipped))
            return;
        stream->choice = report->choice;
        stream->state = stream->params.raw ? STREAM_RUNNING : STREAM_STARTING;
        note_choice(streams, &report->choice);
        if (stream->params.raw)
            note_started(streams);
    } else if (report->type == REPORT_REFUSED && !take_from_guests(streams, stream, NULL)) {
        refuse(streams, stream, report->text.text);
    }
}

// Pictures have stopped, and each stream will begin again with a keyframe.
static void expect_restart(void *data)
{
    struct streams *streams = data;
    if (streams->stands_by) { // only a stream's first packet tells that pictures come again
        streams->needs_check = true;
        timer_start(&streams->settle, 0);
    }
    EACH_STREAM (stream, streams)
        stream->state = stream->state == STREAM_RUNNING ? STREAM_STARTING : stream->state;
}

static void on_report(void *data, const struct report *report)
{
    struct streams *streams = data;
    if (report->type == REPORT_CHOICE && !report->stream)
        note_choice(streams, &report->choice);
    if (report->type == REPORT_LOST)
        streams_set_target(streams, NULL, NULL);
    if (report->type == REPORT_WAITING)
        expect_restart(streams);
    EACH_STREAM (stream, streams) {
        if (stream->id == report->stream && stream_is_open(stream)) {
            on_stream_report(streams, stream, report);
            break;
        }
    }
}

static void on_engine_started(void *data)
{
    struct streams *streams = data;
    EACH_STREAM (stream, streams)
        stream->state = STREAM_NEW;
    retry_refused(streams);
    settle(streams);
    EACH_STREAM (stream, streams) {
        EACH_SUBSCRIBER (each, stream) {
            if (each->engine_started)
                each->engine_started(each->data);
        }
    }
}

struct streams *streams_create(struct host *host)
{
    static const struct supervisor_events events = {on_engine_started, expect_restart, on_report};
    struct streams *streams = NEW(struct streams);
    streams->host = host;
    streams->check = (struct subscriber){
        .name = "check", .flow = FLOW_READY, .packet = on_check_passed, .data = streams};
    streams->needs_check = true;
    timer_init(&streams->settle, host->loop, settle, streams);
    timer_start(&streams->settle, 0);
    host->supervisor = supervisor_create(host, &events, streams);
    return streams;
}

void streams_destroy(struct streams *streams)
{
    unsubscribe(&streams->check);
    close_unneeded(streams);
    supervisor_destroy(streams->host->supervisor);
    timer_finish(&streams->settle);
    free(streams);
}

void streams_set_target(struct streams *streams, const char *source,
                        const struct capture_target *target)
{
    struct capture_target sized = target ? *target : (struct capture_target){0};
    if (sized.width && streams->monitor.asked.size.width) {
        sized.width = streams->monitor.asked.size.width;
        sized.height = streams->monitor.asked.size.height;
    }
    supervisor_set_target(streams->host->supervisor, source, &sized);
    expect_restart(streams);
    if (!source) {
        state_allow_sleep(&streams->host->state);
        return;
    }
    streams->monitor.mode = (struct mode_request){0};
    streams->needs_check = true;
    timer_start(&streams->settle, 0);
}

void streams_stand_by(struct streams *streams, bool stands_by)
{
    if (stands_by != streams->stands_by)
        timer_start(&streams->settle, 0);
    streams->stands_by = stands_by;
}

void streams_update_paces(struct streams *streams)
{
    EACH_STREAM (stream, streams)
        stream_update_pace(stream);
}

void streams_reconfigure(struct streams *streams, unsigned effects)
{
    supervisor_reconfigure(streams->host->supervisor, effects);
    streams_update_paces(streams);
    settle(streams);
}

void streams_force_keyframes(struct streams *streams)
{
    EACH_STREAM (stream, streams)
        stream_force_keyframe(stream);
}

void streams_describe(struct streams *streams, json_t *status)
{
    const struct stream *main = main_stream(streams);
    const struct choice_report *choice =
        main && main->choice.route[0] ? &main->choice : &streams->choice;
    int ceiling = streams->host->config.bitrate;
    json_t *list = json_array();
    EACH_STREAM (stream, streams) {
        if (stream->subscribers && stream->subscribers != &streams->check)
            json_array_append_new(list, stream_to_json(stream));
    }
    const struct json_field fields[] = {
        {"route", json_text_or_null(choice->route)},
        {"device", json_text_or_null(choice->device)},
        {"encoder", json_text_or_null(choice->encoder)},
        {"skipped", skip_list_to_json(&choice->skipped)},
        {"width", json_number_or_null(choice->width)},
        {"height", json_number_or_null(choice->height)},
        {"bitrate", json_integer(ceiling)},
        {"bitrate_now", json_integer(main ? main->pace.bitrate : ceiling)},
        {"latency", latency_to_json(&streams->latency)},
        {"streams", list},
    };
    supervisor_describe(streams->host->supervisor, streams->encoded, streams->skipped, status);
    json_add_fields(status, fields, ARRAY_SIZE(fields));
}

void subscribe(struct streams *streams, struct subscriber *subscriber)
{
    subscriber->streams = streams;
    if (subscriber->stream)
        subscriber_update(subscriber);
    else
        assign(streams, subscriber);
}

void unsubscribe(struct subscriber *subscriber)
{
    if (!subscriber->streams)
        return;
    stream_remove(subscriber->stream, subscriber);
    timer_start(&subscriber->streams->settle, 0);
    subscriber->streams = NULL;
}

void subscriber_update(struct subscriber *subscriber)
{
    struct streams *streams = subscriber->streams;
    bool is_own_stream = !subscriber->refusal.text[0];
    if (!stream_params_equal(&subscriber->params, &subscriber->asked) ||
        (is_own_stream && stream_for(streams, subscriber) != subscriber->stream))
        assign(streams, subscriber);
    else
        stream_update_pace(subscriber->stream);
    monitor_follow(&streams->monitor, streams->host, streams->list);
}

void subscriber_request_keyframe(struct subscriber *subscriber, bool is_newcomer)
{
    stream_request_keyframe(subscriber->stream, is_newcomer);
}

void subscriber_invalidate(struct subscriber *subscriber, uint64_t first, uint64_t last)
{
    struct command command = {COMMAND_INVALIDATE, .stream = subscriber->stream->id, .first = first,
                              .last = last};
    supervisor_send(subscriber->streams->host->supervisor, &command, -1);
}

void subscriber_count_drop(struct subscriber *subscriber)
{
    subscriber->streams->skipped++;
}

const struct choice_report *subscriber_choice(const struct subscriber *subscriber)
{
    const struct stream *stream = subscriber->stream;
    return stream->choice.route[0] ? &stream->choice : &subscriber->streams->choice;
}

const char *subscriber_refusal(const struct subscriber *subscriber)
{
    const struct stream *stream = subscriber->stream;
    return stream && stream->state == STREAM_REFUSED ? stream->refusal.text : NULL;
}

int subscriber_bitrate(const struct subscriber *subscriber)
{
    return subscriber->stream->pace.bitrate;
}
