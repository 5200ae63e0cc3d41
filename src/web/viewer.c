#include "web/viewer.h"

#define RELEASE_AFTER (2 * SECOND)
#define ACK_PATIENCE (30 * SECOND)
#define ASK_AGAIN_AFTER (2 * SECOND)

enum {
    // With more messages than this waiting, sound would only come too late.
    SOUND_BACKLOG_MAX = 32,
    BULKY = 256 << 10
};

struct viewer *viewer_create(struct hub *hub, struct channel *channel,
                             const struct viewer_facts *facts, const struct message *hello)
{
    struct viewer *viewer = NEW(struct viewer);
    *viewer = (struct viewer){hub,
                              channel,
                              *facts,
                              hello->token,
                              hello->decodes,
                              hello->window,
                              .last_active = facts->joined,
                              .wants_sound = hello->on,
                              .needs_keyframe = true,
                              .keyframe_asked = facts->joined,
                              .last_stats = facts->joined,
                              .pastes_known = hub->pastes};
    rate_init(&viewer->rate);
    hub->census.wishes.first_keyframes++;
    return viewer;
}

static bool post_input(struct viewer *viewer, enum letter_kind kind, struct input_event event)
{
    struct letter *letter = letter_create(kind, 0, NULL, 0);
    letter->viewer = viewer->facts.id;
    letter->input = event;
    return hub_post(viewer->hub, letter);
}

static void release_all(struct viewer *viewer)
{
    if (viewer->has_sent_input)
        post_input(viewer, LETTER_RELEASE, (struct input_event){0});
    viewer->has_sent_input = false;
}

// An event that finds no room may have been a key's release.
static void send_input(struct viewer *viewer, const struct input_event *event)
{
    if (post_input(viewer, LETTER_INPUT, *event))
        viewer->has_sent_input = true;
    else
        release_all(viewer);
}

void viewer_destroy(struct viewer *viewer)
{
    release_all(viewer);
    json_decref(viewer->state);
    free(viewer);
}

struct desktop_abilities viewer_abilities(const struct viewer *viewer)
{
    return viewer->facts.role == ROLE_CONTROL ? viewer->hub->notice.abilities
                                              : (struct desktop_abilities){0};
}

// Only the last news of the clipboard counts, so none piles up on a slow link.
static void withdraw_clipboard_news(struct viewer *viewer)
{
    channel_withdraw(viewer->channel, LETTER_COPIED);
    channel_withdraw(viewer->channel, LETTER_CLIPBOARD_NOTE);
}

static void send_clipboard_note(struct viewer *viewer, const char *type)
{
    struct letter *note = letter_from_json(LETTER_CLIPBOARD_NOTE, json_pack("{ss}", "type", type));
    channel_send(viewer->channel, note);
    letter_release(note);
}

// A page sends no text that it believes the desktop to hold. What another viewer has put there may
// be private to that one's device, so it is only told that its belief is out of date.
static void tell_of_pastes(struct viewer *viewer)
{
    if (viewer->pastes_known != viewer->hub->pastes && viewer_abilities(viewer).clipboard) {
        withdraw_clipboard_news(viewer);
        send_clipboard_note(viewer, "stale");
    }
    viewer->pastes_known = viewer->hub->pastes;
}

static void paste(struct viewer *viewer, const struct message *message)
{
    hub_post(viewer->hub, letter_create(LETTER_PASTED, 0, message->text, message->text_size));
    viewer->pastes_known = ++viewer->hub->pastes;
}

static void obey(struct viewer *viewer, const struct message *message, int64_t now)
{
    switch (message->type) {
    case MESSAGE_HELLO:
        channel_close(viewer->channel, CLOSE_MALFORMED, "hello came twice");
        break;
    case MESSAGE_ACK: // of nothing that is in flight
        break;
    case MESSAGE_PING:
        channel_send_json(viewer->channel, wire_pong(message->time, now));
        break;
    case MESSAGE_KEYFRAME:
        viewer->needs_keyframe = true;
        break;
    case MESSAGE_PAUSE:
        viewer->is_paused = message->on;
        break;
    case MESSAGE_SOUND:
        viewer->wants_sound = message->on;
        break;
    case MESSAGE_INPUT:
        if (message->input.pressed)
            viewer->last_active = now;
        if (viewer_abilities(viewer).input)
            send_input(viewer, &message->input);
        break;
    case MESSAGE_RELEASE:
        release_all(viewer);
        break;
    case MESSAGE_RESIZE:
        viewer->window = message->window;
        viewer->last_active = now;
        break;
    case MESSAGE_CLIPBOARD:
        if (viewer_abilities(viewer).clipboard)
            paste(viewer, message);
        break;
    }
}

void viewer_receive(struct viewer *viewer, const struct message *message)
{
    int64_t now = clock_now();
    // Acknowledgements come as often as frames do, so they are not counted. One for a frame that
    // has yet to be written would let a viewer that reads nothing pile frames up here.
    if (message->type == MESSAGE_ACK &&
        viewer->channel->frames_written - message->sequence < IN_FLIGHT_MAX &&
        rate_acknowledge(&viewer->rate, message->sequence, message->held,
                         viewer->hub->notice.ceiling, now))
        return;
    if (channel_count_message(viewer->channel))
        obey(viewer, message, now);
}

void viewer_receive_pong(struct viewer *viewer)
{
    if (!rate_finish_probe(&viewer->rate, clock_now()))
        channel_count_message(viewer->channel);
}

static bool can_decode(const struct viewer *viewer)
{
    const struct video_format *format = &viewer->format;
    return !format->picture.depth ||
           codings_include(&viewer->decodes, coding_of(format->codec, &format->picture));
}

bool viewer_is_watching(const struct viewer *viewer)
{
    return !viewer->is_paused && can_decode(viewer);
}

// Whether the frame can be decoded and the link has room for it.
static bool can_take(const struct viewer *viewer, const struct letter *frame, int64_t now)
{
    if (viewer->needs_keyframe)
        return frame->video.keyframe && !rate_is_behind(&viewer->rate, now);
    return !rate_must_skip(&viewer->rate, now);
}

// Another encoder may make the same format in another profile or level.
static void tell_format(struct viewer *viewer, const struct letter *keyframe)
{
    if (video_format_equal(&viewer->format, &keyframe->video.format) &&
        strcmp(viewer->codec.text, keyframe->video.codec.text) == 0)
        return;
    viewer->format = keyframe->video.format;
    viewer->codec = keyframe->video.codec;
    channel_send_json(viewer->channel, wire_format(keyframe, can_decode(viewer)));
}

static void offer_video(struct viewer *viewer, struct letter *frame, int64_t now)
{
    viewer->needs_keyframe |= frame->video.after_gap;
    if (frame->video.keyframe) {
        viewer->keyframe_asked = 0;
        tell_format(viewer, frame);
    }
    bool is_sent = viewer_is_watching(viewer) && can_take(viewer, frame, now);
    viewer->needs_keyframe = !is_sent;
    if (is_sent) {
        rate_send(&viewer->rate, frame->size, now);
        channel_send(viewer->channel, frame);
        viewer->facts.sent++;
    } else if (viewer_is_watching(viewer) && viewer->facts.sent) {
        viewer->facts.skipped++;
        viewer->hub->census.wishes.drops++;
    }
}

static bool can_take_sound(const struct viewer *viewer, int64_t now)
{
    return viewer->wants_sound && channel_backlog(viewer->channel) < SOUND_BACKLOG_MAX &&
           !rate_must_skip(&viewer->rate, now);
}

static void offer_clipboard(struct viewer *viewer, struct letter *letter)
{
    withdraw_clipboard_news(viewer);
    // A page sees nothing of a message until it is whole, and would take a slow link for dead.
    if (letter->size > BULKY)
        send_clipboard_note(viewer, "bulk");
    channel_send(viewer->channel, letter);
}

void viewer_offer(struct viewer *viewer, struct letter *letter, int64_t now)
{
    if (letter->kind == LETTER_VIDEO)
        offer_video(viewer, letter, now);
    else if (letter->kind == LETTER_SOUND && can_take_sound(viewer, now))
        channel_send(viewer->channel, letter);
    else if (letter->kind == LETTER_COPIED && viewer_abilities(viewer).clipboard)
        offer_clipboard(viewer, letter);
}

void viewer_tell_state(struct viewer *viewer, int viewers)
{
    json_auto_t *state =
        wire_state(&viewer->hub->notice, viewer->facts.role, viewer_abilities(viewer), viewers);
    if (json_equal(state, viewer->state))
        return;
    json_decref(viewer->state);
    viewer->state = json_incref(state);
    channel_send_json(viewer->channel, json_incref(state));
}

// Not before its link has drained: the keyframe would be skipped too, at everyone's cost.
static void ask_for_keyframe(struct viewer *viewer, int64_t now)
{
    if (viewer->needs_keyframe && viewer_is_watching(viewer) &&
        !rate_is_behind(&viewer->rate, now) && now - viewer->keyframe_asked > ASK_AGAIN_AFTER) {
        viewer->keyframe_asked = now;
        viewer->hub->census.wishes.later_keyframes++;
    }
}

// The ping has bytes because libwebsockets does not report an empty pong.
static void probe(struct viewer *viewer, int64_t now)
{
    if (!rate_start_probe(&viewer->rate, now))
        return;
    struct letter *ping = letter_create(LETTER_PROBE, 1, NULL, 0);
    channel_send(viewer->channel, ping);
    letter_release(ping);
}

void viewer_tend(struct viewer *viewer, int64_t now)
{
    const struct notice *notice = &viewer->hub->notice;
    if (now - viewer->channel->last_heard > RELEASE_AFTER || !viewer_abilities(viewer).input)
        release_all(viewer);
    if (rate_oldest_age(&viewer->rate, now) > ACK_PATIENCE)
        channel_close(viewer->channel, CLOSE_TOO_SLOW, "frames are not acknowledged");
    channel_check_patience(viewer->channel, now);
    probe(viewer, now);
    ask_for_keyframe(viewer, now);
    tell_of_pastes(viewer);

    viewer->facts.round_trip = viewer->rate.round_trip;
    viewer->facts.estimate = min_int(viewer->rate.estimate, notice->ceiling);
    if (now - viewer->last_stats >= SECOND) {
        viewer->last_stats = now;
        channel_send_json(viewer->channel, wire_stats(notice, &viewer->facts));
    }
}
