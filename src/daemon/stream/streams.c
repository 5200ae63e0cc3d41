#include "daemon/stream/streams.h"

#include <malloc.h>

#include "base/json.h"
#include "base/text.h"
#include "daemon/desktop/desktop.h"
#include "daemon/stream/screen.h"

#define EACH_SCREEN(each, streams)                             \
    for (struct screen * (each), **link_ = (streams)->screens; \
         link_ < (streams)->screens + (streams)->count && ((each) = *link_); link_++)

// A subscriber that has left frees its queues and buffers. The C library would keep the most that
// was ever in use, for as long as the daemon runs.
static void give_memory_back(UNUSED void *data)
{
    malloc_trim(0);
}

struct streams *streams_create(struct host *host)
{
    struct streams *streams = NEW(struct streams);
    streams->host = host;
    timer_init(&streams->trim, host->loop, give_memory_back, NULL);
    host->supervisor = screen_create(streams)->supervisor;
    return streams;
}

void streams_destroy(struct streams *streams)
{
    EACH_SCREEN(screen, streams)
    screen_destroy(screen);
    timer_finish(&streams->trim);
    free(streams);
}

void streams_set_target(struct streams *streams, const char *source,
                        const struct capture_target *target)
{
    screen_set_target(streams->screens[0], source, target);
    EACH_SCREEN(screen, streams)
    {
        if (screen->further[0] && source)
            timer_start(&screen->open, 0);
        else if (screen->further[0])
            screen_set_target(screen, NULL, NULL);
    }
    if (!source)
        state_allow_sleep(&streams->host->state);
}

void streams_set_further_target(struct streams *streams, const char *source,
                                const struct capture_target *target)
{
    EACH_SCREEN(screen, streams)
    {
        if (screen->further[0] && strcmp(screen->further, target->monitor) == 0)
            screen_set_target(screen, source, target);
    }
}

void streams_stand_by(struct streams *streams, bool stands_by)
{
    struct screen *screen = streams->screens[0];
    if (stands_by != screen->stands_by)
        timer_start(&screen->settle, 0);
    screen->stands_by = stands_by;
}

void streams_update_paces(struct streams *streams)
{
    EACH_SCREEN(screen, streams)
    {
        EACH_STREAM (stream, screen)
            stream_update_pace(stream);
    }
}

void streams_reconfigure(struct streams *streams, unsigned effects)
{
    EACH_SCREEN(screen, streams)
    screen_reconfigure(screen, effects);
}

void streams_force_keyframes(struct streams *streams)
{
    EACH_SCREEN(screen, streams)
    {
        EACH_STREAM (stream, screen)
            stream_force_keyframe(stream);
    }
}

void streams_request_screenshot(struct streams *streams, struct screenshot_request request)
{
    screen_request_screenshot(streams->screens[0], request);
}

static const char *name_of(const struct screen *screen)
{
    const struct capture_target *target = supervisor_target(screen->supervisor);
    return target ? target->monitor : screen->further;
}

// That of the client with control, else the first with a stream.
static const struct screen *main_screen(struct streams *streams)
{
    const struct screen *first = NULL;
    EACH_SCREEN(screen, streams)
    {
        const struct stream *main = screen_main_stream(screen);
        if (main && main->kind == SUBSCRIBER_CONTROL)
            return screen;
        first = first || !main ? first : screen;
    }
    return first ? first : streams->screens[0];
}

static json_t *list_streams(struct streams *streams)
{
    json_t *list = json_array();
    EACH_SCREEN(screen, streams)
    {
        EACH_STREAM (stream, screen) {
            if (!stream->subscribers || stream->subscribers == &screen->check)
                continue;
            json_t *entry = stream_to_json(stream);
            json_object_set_new(entry, "monitor", json_text_or_null(name_of(screen)));
            json_array_append_new(list, entry);
        }
    }
    return list;
}

void streams_describe(struct streams *streams, json_t *status)
{
    struct engine_totals totals = {0};
    uint64_t encoded = 0;
    EACH_SCREEN(screen, streams)
    {
        supervisor_add_totals(screen->supervisor, &totals);
        totals.frames.dropped += screen->skipped;
        encoded += screen->encoded;
    }
    const struct screen *screen = main_screen(streams);
    const struct stream *main = screen_main_stream(screen);
    const struct choice_report *choice =
        main && main->choice.route[0] ? &main->choice : &screen->choice;
    int ceiling = streams->host->config.bitrate;
    const struct json_field fields[] = {
        {"source", json_text_or_null(supervisor_source(streams->host->supervisor))},
        {"frames",
         json_pack("{sI sI sI sI}", "captured", (json_int_t)totals.frames.captured, "encoded",
                   (json_int_t)encoded, "dropped", (json_int_t)totals.frames.dropped, "refused",
                   (json_int_t)totals.frames.refused)},
        {"engine_pid", json_number_or_null(supervisor_engine_id(screen->supervisor))},
        {"engine_restarts", json_integer(totals.restarts)},
        {"route", json_text_or_null(choice->route)},
        {"device", json_text_or_null(choice->device)},
        {"encoder", json_text_or_null(choice->encoder)},
        {"skipped", skip_list_to_json(&choice->skipped)},
        {"width", json_number_or_null(choice->width)},
        {"height", json_number_or_null(choice->height)},
        {"bitrate", json_integer(ceiling)},
        {"bitrate_now", json_integer(main ? main->pace.bitrate : ceiling)},
        {"latency", latency_to_json(&screen->latency)},
        {"streams", list_streams(streams)},
    };
    json_add_fields(status, fields, ARRAY_SIZE(fields));
}

static struct screen *screen_for(struct streams *streams, const char *monitor)
{
    if (!*monitor || !desktop_has_further_monitor(streams->host->desktop, monitor))
        return streams->screens[0];
    struct screen *unused = NULL;
    EACH_SCREEN(screen, streams)
    {
        if (strcmp(screen->further, monitor) == 0)
            return screen;
        unused = screen->index && !screen->further[0] ? screen : unused;
    }
    if (!unused && streams->count == STREAMS_MAX)
        return streams->screens[0];
    unused = unused ? unused : screen_create(streams);
    TEXT_COPY(unused->further, monitor);
    timer_start(&unused->open, 0);
    return unused;
}

void subscribe(struct streams *streams, struct subscriber *subscriber)
{
    subscriber->streams = streams;
    subscriber_update(subscriber);
}

void unsubscribe(struct subscriber *subscriber)
{
    if (subscriber->streams)
        timer_start(&subscriber->streams->trim, SECOND);
    screen_dismiss(subscriber);
    subscriber->streams = NULL;
}

void subscriber_update(struct subscriber *subscriber)
{
    screen_serve(screen_for(subscriber->streams, subscriber->monitor), subscriber);
}

void subscriber_request_keyframe(struct subscriber *subscriber, bool is_newcomer)
{
    stream_request_keyframe(subscriber->stream, is_newcomer);
}

void subscriber_invalidate(struct subscriber *subscriber, uint64_t first, uint64_t last)
{
    struct command command = {COMMAND_INVALIDATE, .stream = subscriber->stream->id, .first = first,
                              .last = last};
    supervisor_send(subscriber->screen->supervisor, &command, -1);
}

void subscriber_count_drop(struct subscriber *subscriber)
{
    subscriber->screen->skipped++;
}

const struct choice_report *subscriber_choice(const struct subscriber *subscriber)
{
    const struct stream *stream = subscriber->stream;
    return stream->choice.route[0] ? &stream->choice : &subscriber->screen->choice;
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

const char *subscriber_monitor(const struct subscriber *subscriber)
{
    return name_of(subscriber->screen);
}

bool subscriber_aim_input(const struct subscriber *subscriber)
{
    const struct screen *screen = subscriber->screen;
    const struct capture_target *target = supervisor_target(screen->supervisor);
    if (target)
        desktop_point_at(screen->host->desktop, target->monitor);
    return target || !screen->index;
}

const struct desktop_cursor *subscriber_cursor(const struct subscriber *subscriber)
{
    const struct desktop_cursor *cursor = &subscriber->screen->cursor;
    return cursor->report.source_width && !subscriber->stream->params.cursor ? cursor : NULL;
}
