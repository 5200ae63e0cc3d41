#include "daemon/stream/stream.h"

#include <math.h>

#include "base/json.h"
#include "base/limits.h"
#include "base/text.h"

// Keyframes are large, and every subscriber of the stream gets them.
#define NEWCOMER_INTERVAL (200 * MILLISECOND)
#define CATCH_UP_INTERVAL SECOND

// A picture or a packet that has waited this long is not of the present.
#define STALE_AFTER SECOND

static void send_command(struct stream *stream, struct command command)
{
    command.stream = stream->id;
    if (stream_is_open(stream))
        supervisor_send(stream->supervisor, &command, -1);
}

static bool is_delivering(const struct subscriber *subscriber)
{
    return subscriber->flow == FLOW_READY || subscriber->flow == FLOW_BEHIND;
}

// An output that has had to join another stream comes after those with control, and before guests.
static int rank_of(const struct subscriber *subscriber)
{
    bool has_joined = subscriber->kind == SUBSCRIBER_OUTPUT && subscriber->refusal.text[0];
    return (int)(has_joined ? SUBSCRIBER_GUEST : subscriber->kind) * 2 + has_joined;
}

// Whether `a` has the better claim to set the bitrate. A link that has died keeps its last
// estimate, which must not swamp a slower one that lives.
static bool outranks(const struct subscriber *a, const struct subscriber *b)
{
    if (rank_of(a) != rank_of(b))
        return rank_of(a) > rank_of(b);
    if (is_delivering(a) != is_delivering(b))
        return is_delivering(a);
    if (!is_delivering(a) && a->flow != b->flow)
        return a->flow > b->flow;
    if (a->kind == SUBSCRIBER_CONTROL)
        return a->last_active > b->last_active;
    return b->bitrate && (!a->bitrate || a->bitrate > b->bitrate);
}

static struct stream_pace pace_of(const struct stream *stream)
{
    struct stream_pace pace = {.bitrate = stream->host->config.bitrate};
    const struct subscriber *lead = stream->subscribers;
    for (const struct subscriber *each = lead; each; each = each->next) {
        lead = outranks(each, lead) ? each : lead;
        pace.min_fps = fmax(pace.min_fps, each->min_fps);
        if (each->keyframe_interval)
            pace.keyframe_interval = earlier(
                each->keyframe_interval, pace.keyframe_interval ? pace.keyframe_interval : NEVER);
    }

    // Guests run while any of them can. Other clients with control wait for the one at the
    // keyboard.
    enum flow flow = lead->flow;
    for (const struct subscriber *each = stream->subscribers; each; each = each->next) {
        bool counts = lead->kind != SUBSCRIBER_CONTROL || each->flow == FLOW_UNTRIED ||
                      each->kind == SUBSCRIBER_OUTPUT;
        flow = counts && each->flow > flow ? each->flow : flow;
    }
    pace.mode = flow == FLOW_READY ? PACE_RUN : flow == FLOW_UNTRIED ? PACE_PREVIEW : PACE_HOLD;
    if (lead->bitrate)
        pace.bitrate = lead->kind == SUBSCRIBER_OUTPUT || lead->is_exclusive
                           ? lead->bitrate
                           : clamp_int(lead->bitrate, BITRATE_MIN, pace.bitrate);
    return pace;
}

void stream_update_pace(struct stream *stream)
{
    if (!stream->subscribers)
        return;
    struct stream_pace pace = pace_of(stream), *old = &stream->pace;
    if (pace.mode == old->mode && pace.bitrate == old->bitrate && pace.min_fps == old->min_fps &&
        pace.keyframe_interval == old->keyframe_interval)
        return;
    stream->pace = pace;
    send_command(stream, (struct command){COMMAND_PACE, .pace = pace});
}

void stream_open(struct stream *stream)
{
    stream->state = STREAM_STARTING;
    stream->choice = (struct choice_report){0};
    send_command(stream, (struct command){COMMAND_OPEN, .params = stream->params,
                                          .pace = stream->pace, .first = stream->next_number,
                                          .background = stream->kind == SUBSCRIBER_GUEST});
}

void stream_close(struct stream *stream)
{
    send_command(stream, (struct command){COMMAND_CLOSE});
    stream->state = STREAM_NEW;
}

void stream_force_keyframe(struct stream *stream)
{
    stream->keyframe_coming = true;
    send_command(stream, (struct command){COMMAND_KEYFRAME});
}

static void on_keyframe_due(void *data)
{
    struct stream *stream = data;
    stream->last_keyframes[stream->due_for_newcomer] = clock_now();
    stream->keyframe_due = 0;
    stream_force_keyframe(stream);
}

void stream_request_keyframe(struct stream *stream, bool for_newcomer)
{
    int64_t due = stream->last_keyframes[for_newcomer] +
                  (for_newcomer ? NEWCOMER_INTERVAL : CATCH_UP_INTERVAL);
    if (stream->state != STREAM_RUNNING || stream->keyframe_coming ||
        (stream->keyframe_due && stream->keyframe_due <= due))
        return;
    stream->keyframe_due = due;
    stream->due_for_newcomer = for_newcomer;
    timer_start(&stream->keyframe_timer, later(due - clock_now(), 0));
}

struct stream *stream_create(struct host *host, const struct subscriber *first)
{
    struct stream *stream = NEW(struct stream);
    stream->host = host;
    stream->params = first->params;
    stream->kind = first->kind;
    stream->is_exclusive = first->is_exclusive;
    timer_init(&stream->keyframe_timer, host->loop, on_keyframe_due, stream);
    return stream;
}

void stream_destroy(struct stream *stream)
{
    stream_close(stream);
    timer_finish(&stream->keyframe_timer);
    free(stream);
}

void stream_add(struct stream *stream, struct subscriber *subscriber)
{
    struct subscriber **end = &stream->subscribers;
    while (*end)
        end = &(*end)->next;
    *end = subscriber;
    subscriber->next = NULL;
    subscriber->stream = stream;
    subscriber->awaits_keyframe = true;
    stream_update_pace(stream);
    stream_request_keyframe(stream, true);
}

void stream_remove(struct stream *stream, struct subscriber *subscriber)
{
    struct subscriber **link = &stream->subscribers;
    while (*link != subscriber)
        link = &(*link)->next;
    *link = subscriber->next;
    subscriber->stream = NULL;
    stream_update_pace(stream);
}

// A picture may have waited on hold for hours, and a recording that it opens must not begin then.
static int64_t time_of(const struct packet_report *packet, int64_t now)
{
    int64_t drawn = packet->times.drawn, finished = earlier(packet->finished, now);
    return drawn > 0 && drawn < finished && packet->times.taken <= drawn + STALE_AFTER ? drawn
                                                                                       : finished;
}

// Packets pile up while the daemon is stopped. An output takes them all, and a client the present.
static void offer(struct subscriber *subscriber, struct video_packet packet, bool is_stale)
{
    subscriber->awaits_keyframe &= !packet.keyframe;
    if (is_stale && subscriber->kind != SUBSCRIBER_OUTPUT) {
        subscriber->awaits_keyframe = true;
        stream_request_keyframe(subscriber->stream, true);
    }
    if (subscriber->awaits_keyframe)
        return;
    // A repeated picture is of now, and so may be later than the next that the desktop drew.
    packet.time = subscriber->last_time = later(packet.time, subscriber->last_time + MICROSECOND);
    subscriber->packet(subscriber->data, &packet);
}

void stream_deliver(struct stream *stream, const struct report *report)
{
    int64_t now = clock_now();
    struct video_packet packet = report_video_packet(report);
    TEXT_COPY(packet.encoder, stream->choice.encoder);
    packet.time = time_of(&report->packet, now);
    stream->state = STREAM_RUNNING;
    stream->next_number = packet.number + 1;
    stream->encoded++;
    stream->dropped += report->packet.dropped;
    latency_add(&stream->latency, &packet.times);
    if (packet.keyframe) {
        stream->keyframe_coming = false;
        stream->keyframe_due = 0;
        timer_stop(&stream->keyframe_timer);
    }
    for (struct subscriber *each = stream->subscribers, *next; each; each = next) {
        next = each->next;
        offer(each, packet, report->packet.finished < now - STALE_AFTER);
    }
}

void latency_add(struct latency *latency, const struct frame_times *times)
{
    // Unsigned, since a broken engine may send any numbers.
    const uint64_t at[STAGE_COUNT] = {times->drawn, times->arrived, times->painted, times->taken,
                                      times->encoded};
    if (!times->arrived)
        return;
    for (int i = 0; i < STAGE_COUNT - 1; i++)
        samples_add(&latency->stages[i], (int64_t)(at[i + 1] - at[i]));
    samples_add(&latency->stages[STAGE_COUNT - 1], (int64_t)(at[STAGE_COUNT - 1] - at[0]));
}

json_t *latency_to_json(const struct latency *latency)
{
    static const char *const names[STAGE_COUNT] = {"capture", "convert", "queue", "encode",
                                                   "total"};
    json_t *object = json_object();
    for (int i = 0; i < STAGE_COUNT; i++)
        json_object_set_new(object, names[i], json_from_samples(&latency->stages[i]));
    return object;
}

json_t *skip_list_to_json(const struct skip_list *list)
{
    json_t *object = json_object();
    for (const struct skipped *each = list->entries; each < list->entries + CANDIDATES_MAX;
         each++) {
        if (each->name[0])
            json_object_set_new(object, each->name, json_from_text(each->reason));
    }
    return object;
}

json_t *stream_to_json(const struct stream *stream)
{
    const struct stream_params *params = &stream->params;
    const char *detail = stream->state == STREAM_REFUSED ? stream->refusal.text : "";
    json_t *names = json_array();
    for (const struct subscriber *each = stream->subscribers; each; each = each->next) {
        json_array_append_new(names, json_string(each->name));
        detail = each->refusal.text[0] ? each->refusal.text : detail;
    }
    const struct json_field fields[] = {
        {"id", json_integer(stream->id)},
        {"subscribers", names},
        {"width", json_number_or_null(stream->choice.width)},
        {"height", json_number_or_null(stream->choice.height)},
        {"fps", json_real(fraction_value(params->fps))},
        {"codec", json_text_or_null(params->raw ? "" : codec_name(params->codec_format.codec))},
        {"depth", json_integer(params->codec_format.depth)},
        {"chroma", json_integer(params->codec_format.full_chroma ? 444 : 420)},
        {"encoder", json_text_or_null(stream->choice.encoder)},
        {"skipped", skip_list_to_json(&stream->choice.skipped)},
        {"refused", json_text_or_null(detail)},
        {"bitrate", json_integer(stream->pace.bitrate)},
        {"encoded", json_integer((json_int_t)stream->encoded)},
        {"dropped", json_integer((json_int_t)stream->dropped)},
        {"latency", latency_to_json(&stream->latency)},
    };
    return json_add_fields(json_object(), fields, ARRAY_SIZE(fields));
}
