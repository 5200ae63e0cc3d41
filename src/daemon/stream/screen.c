#include "daemon/stream/screen.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/desktop.h"

#define REOPEN_DELAY (500 * MILLISECOND)

enum {
    RETURN_FPS = 10 // of the check, while the monitor goes back to its size
};

struct stream *screen_main_stream(const struct screen *screen)
{
    struct stream *first = NULL;
    EACH_STREAM (stream, screen) {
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
static struct stream *stream_for(const struct screen *screen, const struct subscriber *subscriber)
{
    struct stream *found = NULL;
    EACH_STREAM (stream, screen) {
        const struct subscriber *first = stream->subscribers;
        if (!suits(stream, subscriber))
            continue;
        if (first && (first != subscriber || first->next))
            return stream;
        found = found && stream != subscriber->stream ? found : stream;
    }
    return found;
}

static void append(struct screen *screen, struct stream *stream)
{
    struct stream **end = &screen->list;
    while (*end)
        end = &(*end)->next;
    *end = stream;
    stream->next = NULL;
    stream->id = ++screen->streams->last_id;
}

static void assign(struct screen *screen, struct subscriber *subscriber)
{
    if (subscriber->stream)
        stream_remove(subscriber->stream, subscriber);
    struct stream *stream = stream_for(screen, subscriber);
    if (!stream) {
        stream = stream_create(screen->host, subscriber);
        stream->supervisor = screen->supervisor;
        append(screen, stream);
    }
    subscriber->asked = subscriber->params;
    subscriber->refusal.text[0] = '\0';
    stream_add(stream, subscriber);
    timer_start(&screen->settle, 0);
}

// It is opened again after all others.
static void requeue(struct screen *screen, struct stream *stream)
{
    struct stream **link = &screen->list;
    while (*link != stream)
        link = &(*link)->next;
    *link = stream->next;
    stream_close(stream);
    append(screen, stream);
    timer_start(&screen->settle, 0);
}

// Guests that came earlier give up the encoder that a client with control did not get. `skipped` is
// NULL if it got none. Returns whether both streams start again, that client's first.
static bool take_from_guests(struct screen *screen, struct stream *stream,
                             const struct skip_list *skipped)
{
    EACH_STREAM (other, screen) {
        if (other == stream || stream->kind != SUBSCRIBER_CONTROL)
            break;
        if (other->kind != SUBSCRIBER_GUEST || other->state != STREAM_RUNNING ||
            other->params.raw ||
            (skipped &&
             !(skip_reason(skipped, other->choice.encoder) &&
               codec_format_equal(other->params.codec_format, stream->params.codec_format))))
            continue;
        requeue(screen, stream);
        requeue(screen, other);
        return true;
    }
    return false;
}

// Of those that it can decode, one of a guest comes first, and that of the client with control
// last.
static struct stream *stream_to_share(const struct screen *screen,
                                      const struct subscriber *subscriber)
{
    static const int order[] = {
        [SUBSCRIBER_GUEST] = 0, [SUBSCRIBER_OUTPUT] = 1, [SUBSCRIBER_CONTROL] = 2};
    struct stream *best = NULL;
    EACH_STREAM (stream, screen) {
        if (stream_is_open(stream) && stream->subscribers && !stream->params.raw &&
            !stream->is_exclusive && !subscriber->is_exclusive &&
            codec_formats_include(&subscriber->decodes, stream->params.codec_format) &&
            (!best || order[stream->kind] < order[best->kind]))
            best = stream;
    }
    return best;
}

static void refuse(struct screen *screen, struct stream *stream, const char *reason)
{
    stream->state = STREAM_REFUSED;
    TEXT_COPY(stream->refusal.text, reason);
    for (struct subscriber *each = stream->subscribers, *next; each; each = next) {
        next = each->next;
        struct stream *other = stream_to_share(screen, each);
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
    if (stream->subscribers && !screen_main_stream(screen))
        supervisor_give_up(screen->supervisor, reason);
    else if (stream->subscribers)
        log_error("there is no stream for %s: %s", stream->subscribers->name, reason);
    timer_start(&screen->settle, 0);
}

// A stream has ended, or the engine has: there may be room now for those that were refused.
static void retry_refused(struct screen *screen)
{
    EACH_STREAM (stream, screen) {
        stream->state = stream->state == STREAM_REFUSED ? STREAM_NEW : stream->state;
        for (struct subscriber *each = stream->subscribers, *next; each; each = next) {
            next = each->next;
            if (each->refusal.text[0])
                assign(screen, each);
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

static void close_unneeded(struct screen *screen)
{
    EACH_STREAM (stream, screen) {
        if (!is_needed(stream) && stream->state == STREAM_RUNNING) {
            retry_refused(screen);
            break;
        }
    }
    for (struct stream **link = &screen->list, *stream; (stream = *link);) {
        if (stream->subscribers) {
            link = &stream->next;
        } else {
            *link = stream->next;
            stream_destroy(stream);
        }
    }
}

static int count_open_elsewhere(const struct screen *screen)
{
    int count = 0;
    for (int i = 0; i < screen->streams->count; i++) {
        EACH_STREAM (stream, screen->streams->screens[i])
            count += i != screen->index && stream_is_open(stream) && stream->subscribers;
    }
    return count;
}

static void open_new(struct screen *screen)
{
    int count = count_open_elsewhere(screen);
    EACH_STREAM (stream, screen) {
        if (stream->state == STREAM_REFUSED ||
            (++count <= STREAMS_MAX && stream->state != STREAM_NEW))
            continue;
        struct error full;
        error_set(&full, "there are %d streams already, which is the limit", STREAMS_MAX);
        if (count <= STREAMS_MAX)
            stream_open(stream);
        else if (stream->state == STREAM_NEW)
            refuse(screen, stream, full.text);
    }
}

static void on_check_passed(void *data, const struct video_packet *packet)
{
    struct screen *screen = data;
    if (monitor_is_back(&screen->monitor, &packet->format.picture))
        screen_dismiss(&screen->check);
}

static void follow_check(struct screen *screen)
{
    struct subscriber *check = &screen->check;
    bool has_others = false;
    EACH_STREAM (stream, screen) {
        EACH_SUBSCRIBER (each, stream)
            has_others |= each != check;
    }
    check->params = stream_params_from(&screen->host->config);
    if (screen->monitor.return_frames)
        check->params.size = (struct size){0};
    check->min_fps = screen->monitor.return_frames ? RETURN_FPS : 0;
    bool needs_packets = screen->needs_check || screen->monitor.return_frames;
    check->flow = needs_packets ? FLOW_READY : FLOW_PAUSED;
    if (has_others || !(needs_packets || screen->screenshot.number))
        screen_dismiss(check);
    else
        screen_serve(screen, check);
}

static void tell_state(struct screen *screen)
{
    const struct stream *main = screen_main_stream(screen);
    if (!screen->list && screen->stands_by && supervisor_source(screen->supervisor))
        state_set(&screen->host->state, screen->index, STATE_IDLE,
                  "idle: no server or reader takes the output");
    if (!main || main->state != STREAM_RUNNING || main->subscribers == &screen->check ||
        !supervisor_source(screen->supervisor))
        return;
    const struct choice_report *choice = &main->choice;
    screen->choice = *choice;
    struct error detail;
    error_set(&detail, "streaming %dx%d through route %s (%s)%s%s", choice->width, choice->height,
              choice->route, choice->device, main->params.raw ? "" : " and encoder ",
              choice->encoder);
    if (state_set(&screen->host->state, screen->index, STATE_STREAMING, detail.text))
        log_info("%s", detail.text);
}

// For a further monitor.
static void release(struct screen *screen)
{
    screen_set_target(screen, NULL, NULL);
    desktop_close_monitor(screen->host->desktop, screen->further);
}

static void settle(void *data)
{
    struct screen *screen = data;
    follow_check(screen);
    close_unneeded(screen);
    open_new(screen);
    monitor_follow(&screen->monitor, screen->host, screen->supervisor, screen->list);
    if (screen->further[0] && !screen->list) {
        release(screen);
        screen->further[0] = '\0';
        screen->monitor = (struct monitor){0};
    }
    tell_state(screen);
    supervisor_want_engine(screen->supervisor, screen->list || screen->stands_by);
}

static void note_choice(struct screen *screen, const struct choice_report *choice)
{
    for (const struct skipped *each = choice->skipped.entries;
         each < choice->skipped.entries + CANDIDATES_MAX; each++) {
        const char *logged = skip_reason(&screen->streams->logged, each->name);
        if (each->name[0] && !(logged && strcmp(logged, each->reason) == 0)) {
            log_info("skipping %s: %s", each->name, each->reason);
            skip_set(&screen->streams->logged, each->name, each->reason);
        }
    }
    const struct stream *main = screen_main_stream(screen);
    screen->choice = main && main->choice.route[0] ? main->choice : *choice;
    log_set_field(LOG_ROUTE, screen->choice.route);
    log_set_field(LOG_ENCODER, screen->choice.encoder);
}

static void note_started(struct screen *screen)
{
    screen->needs_check = false;
    tell_state(screen);
}

static void on_stream_report(struct screen *screen, struct stream *stream,
                             const struct report *report)
{
    if (report->type == REPORT_PACKET && !stream->params.raw) {
        bool is_first = stream->state != STREAM_RUNNING;
        stream->state = STREAM_RUNNING;
        screen->encoded++;
        if (stream == screen_main_stream(screen))
            latency_add(&screen->latency, &report->packet.times);
        if (is_first)
            note_started(screen);
        stream_deliver(stream, report);
    } else if (report->type == REPORT_CHOICE) {
        // Those that were refused may have been so for the picture's size.
        if (stream->choice.width && stream->choice.width != report->choice.width)
            retry_refused(screen);
        if (take_from_guests(screen, stream, &report->choice.skipped))
            return;
        stream->choice = report->choice;
        stream->state = stream->params.raw ? STREAM_RUNNING : STREAM_STARTING;
        note_choice(screen, &report->choice);
        if (stream->params.raw)
            note_started(screen);
    } else if (report->type == REPORT_REFUSED && !take_from_guests(screen, stream, NULL)) {
        refuse(screen, stream, report->text.text);
    }
}

// Pictures have stopped, and each stream will begin again with a keyframe.
static void expect_restart(void *data)
{
    struct screen *screen = data;
    if (screen->stands_by) { // only a stream's first packet tells that pictures come again
        screen->needs_check = true;
        timer_start(&screen->settle, 0);
    }
    EACH_STREAM (stream, screen)
        stream->state = stream->state == STREAM_RUNNING ? STREAM_STARTING : stream->state;
}

// The session is kept for the loss of a further monitor. A target that has been replaced is no
// loss.
static void note_lost(struct screen *screen, uint32_t node)
{
    const struct capture_target *target = supervisor_target(screen->supervisor);
    if (!target || target->id != node)
        return;
    if (screen->index) {
        release(screen);
        timer_start(&screen->open, REOPEN_DELAY);
    } else {
        desktop_retry(screen->host->desktop);
        screen_set_target(screen, NULL, NULL);
        state_allow_sleep(&screen->host->state);
    }
}

static void note_cursor(struct screen *screen, const struct report *report)
{
    struct desktop_cursor *cursor = &screen->cursor;
    const struct cursor_report *now = &report->cursor;
    if (report->size) {
        free(cursor->pixels);
        cursor->pixels = memcpy(allocate(report->size), report->data, report->size);
        cursor->shape = ++screen->streams->last_shape;
    } else if (now->width && now->height &&
               (now->width != cursor->report.width || now->height != cursor->report.height)) {
        return; // it is not about the bitmap that we have
    }
    cursor->report = *now;
    EACH_STREAM (stream, screen) {
        EACH_SUBSCRIBER (each, stream) {
            if (each->cursor && !stream->params.cursor)
                each->cursor(each->data, cursor);
        }
    }
}

static void on_report(void *data, const struct report *report)
{
    struct screen *screen = data;
    if (report->type == REPORT_CHOICE && !report->stream)
        note_choice(screen, &report->choice);
    if (report->type == REPORT_LOST)
        note_lost(screen, report->node);
    // Mutter ignores the pointer's places on a virtual monitor while that has no link.
    if (report->type == REPORT_LINKED && screen->monitor.is_made_for_us)
        seat_repeat_pointer(controls_seat(desktop_controls(screen->host->desktop)));
    if (report->type == REPORT_CURSOR && supervisor_source(screen->supervisor))
        note_cursor(screen, report);
    if (report->type == REPORT_SCREENSHOT && screen->screenshot.number)
        screen->screenshot.taken(screen->screenshot.data, report->screenshot, report->data,
                                 report->size);
    if (report->type == REPORT_WAITING)
        expect_restart(screen);
    EACH_STREAM (stream, screen) {
        if (stream->id == report->stream && stream_is_open(stream)) {
            on_stream_report(screen, stream, report);
            break;
        }
    }
}

static void ask_for_screenshot(struct screen *screen)
{
    struct command command = {COMMAND_SCREENSHOT, .first = screen->screenshot.number};
    if (command.first)
        supervisor_send(screen->supervisor, &command, -1);
}

static void on_engine_started(void *data)
{
    struct screen *screen = data;
    EACH_STREAM (stream, screen)
        stream->state = STREAM_NEW;
    retry_refused(screen);
    settle(screen);
    ask_for_screenshot(screen);
    EACH_STREAM (stream, screen) {
        EACH_SUBSCRIBER (each, stream) {
            if (each->engine_started)
                each->engine_started(each->data);
        }
    }
}

static void on_open_due(void *data)
{
    struct screen *screen = data;
    struct host *host = screen->host;
    if (supervisor_source(screen->supervisor) ||
        !desktop_has_further_monitor(host->desktop, screen->further))
        return;
    state_set(&host->state, screen->index, STATE_WAITING, "waiting for the first picture");
    desktop_open_monitor(host->desktop, screen->further);
}

struct screen *screen_create(struct streams *streams)
{
    static const struct supervisor_events events = {on_engine_started, expect_restart, on_report};
    struct host *host = streams->host;
    struct screen *screen = NEW(struct screen);
    *screen = (struct screen){
        .host = host,
        .streams = streams,
        .index = streams->count,
        .check = {.name = "check", .packet = on_check_passed, .data = screen},
        .needs_check = streams->count == 0,
    };
    timer_init(&screen->open, host->loop, on_open_due, screen);
    timer_init(&screen->settle, host->loop, settle, screen);
    timer_start(&screen->settle, 0);
    screen->supervisor = supervisor_create(host, screen->index, &events, screen);
    return streams->screens[streams->count++] = screen;
}

void screen_destroy(struct screen *screen)
{
    screen_dismiss(&screen->check);
    close_unneeded(screen);
    supervisor_destroy(screen->supervisor);
    timer_finish(&screen->settle);
    timer_finish(&screen->open);
    free(screen->cursor.pixels);
    free(screen);
}

void screen_set_target(struct screen *screen, const char *source,
                       const struct capture_target *target)
{
    struct capture_target sized = target ? *target : (struct capture_target){0};
    monitor_begin(&screen->monitor, &sized);
    supervisor_set_target(screen->supervisor, source, &sized);
    expect_restart(screen);
    screen->cursor.report = (struct cursor_report){0};
    if (!source && screen->index)
        state_set(&screen->host->state, screen->index, STATE_IDLE, "");
    if (!source)
        return;
    screen->needs_check = screen->index == 0;
    timer_start(&screen->settle, 0);
}

void screen_reconfigure(struct screen *screen, unsigned effects)
{
    supervisor_reconfigure(screen->supervisor, effects);
    EACH_STREAM (stream, screen)
        stream_update_pace(stream);
    settle(screen);
    timer_start(&screen->settle, 0); // the monitor may need an engine for its new rate
}

void screen_request_screenshot(struct screen *screen, struct screenshot_request request)
{
    if (request.number == screen->screenshot.number)
        return;
    screen->screenshot = request;
    ask_for_screenshot(screen);
    timer_start(&screen->settle, 0);
}

void screen_serve(struct screen *screen, struct subscriber *subscriber)
{
    bool is_new = subscriber->screen != screen, is_own_stream = !subscriber->refusal.text[0];
    if (is_new)
        screen_dismiss(subscriber);
    subscriber->screen = screen;
    if (is_new || !stream_params_equal(&subscriber->params, &subscriber->asked) ||
        (is_own_stream && stream_for(screen, subscriber) != subscriber->stream))
        assign(screen, subscriber);
    else
        stream_update_pace(subscriber->stream);
    if (!is_new)
        monitor_follow(&screen->monitor, screen->host, screen->supervisor, screen->list);
}

void screen_dismiss(struct subscriber *subscriber)
{
    if (!subscriber->screen)
        return;
    stream_remove(subscriber->stream, subscriber);
    timer_start(&subscriber->screen->settle, 0);
    subscriber->screen = NULL;
}
