#include "daemon/client/client.h"

#include "base/json.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

// What every client decodes, and every encoder makes.
static const struct codec_format plainest = {CODEC_H264, 8, false};

struct clients {
    struct host *host;
    struct controls *controls;
    struct client *list[CLIENTS_MAX]; // oldest first
    int count;
    unsigned last_id;
    struct timer news;
    struct devices *devices;
};

struct desktop_abilities client_abilities(const struct client *client)
{
    if (client->role != ROLE_CONTROL)
        return (struct desktop_abilities){0};
    struct desktop_abilities can = controls_abilities(client->host->clients->controls),
                             may = client->allowed(&client->host->config);
    can.input &= may.input;
    can.clipboard &= may.clipboard;
    can.resize &= may.resize;
    return can;
}

// A client without input sees only the configured monitor.
static bool may_choose_monitor(const struct client *client)
{
    return client->role == ROLE_CONTROL && client->allowed(&client->host->config).input;
}

const struct desktop_facts *client_monitors(const struct client *client)
{
    return may_choose_monitor(client) ? desktop_monitors(client->host->desktop) : NULL;
}

static bool is_watching(const struct client *client)
{
    return !client->is_paused && !client->cannot_decode;
}

static enum flow flow_of(const struct client *client, int64_t now)
{
    const struct link *link = &client->link;
    if (!is_watching(client))
        return FLOW_PAUSED;
    if (client->video.is_exclusive)
        return client->is_behind ? FLOW_BEHIND : FLOW_READY;
    if (link_is_stalled(link, now))
        return FLOW_STALLED;
    if (link_is_untried(link))
        return FLOW_UNTRIED;
    return link_is_behind(link, now) ? FLOW_BEHIND : FLOW_READY;
}

void client_tend(struct client *client)
{
    int64_t now = clock_now();
    struct subscriber *video = &client->video;
    video->flow = flow_of(client, now);
    video->bitrate = client->link.bitrate;
    if (client->picture.bitrate && (!video->bitrate || video->bitrate > client->picture.bitrate))
        video->bitrate = client->picture.bitrate;
    video->window = client_abilities(client).resize ? client->window : (struct window){0};
    subscriber_update(video);
    // Not before its link has drained: the keyframe would be skipped too, at everyone's cost.
    if (client->needs_keyframe && is_watching(client) && !link_is_behind(&client->link, now))
        subscriber_request_keyframe(video, !client->sent || video->is_exclusive);
}

// Whether the frame can be decoded and the link has room for it.
static bool can_take(const struct client *client, const struct video_packet *packet, int64_t now)
{
    if (client->needs_keyframe)
        return packet->keyframe && !link_is_behind(&client->link, now);
    return !link_must_skip(&client->link, now);
}

static void on_video(void *data, const struct video_packet *packet)
{
    struct client *client = data;
    const struct video_format *format = &packet->format;
    int64_t now = clock_now();
    if (packet->keyframe) {
        client->cannot_decode = !codec_formats_include(
            &client->video.decodes, codec_format_of(format->codec, &format->picture));
        seat_set_stream_size(client->hands,
                             (struct size){format->picture.width, format->picture.height});
        client->events->format(client->data, packet, !client->cannot_decode);
    }
    client->needs_keyframe = !is_watching(client) || !can_take(client, packet, now);
    if (!client->needs_keyframe) {
        if (!client->video.is_exclusive)
            link_send(&client->link, packet->size, packet->keyframe, now);
        client->sent++;
        if (packet->keyframe) {
            client->keyframe_sequence = client->sent;
            client->keyframe_number = packet->number;
        }
        client->events->video(client->data, packet);
    } else if (is_watching(client) && client->sent) {
        client->skipped++;
        subscriber_count_drop(&client->video);
    }
    client_tend(client);
}

// If the client's own choice of stream cannot be made, it falls back to the configured one. Even if
// it cannot decode that, it learns the format.
static void on_refused(void *data, const char *reason)
{
    struct client *client = data;
    if (client->video.is_exclusive) {
        client->events->evicted(client->data, reason);
        return;
    }
    struct stream_params configured = stream_params_from(&client->host->config);
    configured.cursor = client->video.params.cursor;
    if (stream_params_equal(&client->video.params, &configured))
        return;
    log_warning("cannot make a format that %s decodes: %s", client->video.name, reason);
    client->video.params = configured;
    subscriber_update(&client->video);
}

static void on_cursor(void *data, const struct desktop_cursor *cursor)
{
    struct client *client = data;
    if (client->events->cursor)
        client->events->cursor(client->data, cursor);
}

// With the chosen chroma, in the configured codec or else the plainest, if it decodes either.
static void choose_chroma(struct subscriber *video, bool full_chroma)
{
    struct codec_format candidates[] = {video->params.codec_format, plainest};
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        candidates[i].full_chroma = full_chroma;
        if (codec_formats_include(&video->decodes, candidates[i])) {
            video->params.codec_format = candidates[i];
            return;
        }
    }
}

static void choose_params(struct client *client)
{
    struct subscriber *video = &client->video;
    TEXT_COPY(video->monitor, may_choose_monitor(client) ? client->monitor : "");
    if (!video->is_exclusive)
        video->params = stream_params_from(&client->host->config);
    video->params.cursor = client->host->config.cursor && !client->draws_cursor;
    if (video->is_exclusive)
        return;
    if (!codec_formats_include(&video->decodes, video->params.codec_format) &&
        codec_formats_include(&video->decodes, plainest))
        video->params.codec_format = plainest;
    if (client->picture.chroma)
        choose_chroma(video, client->picture.chroma == 444);
    if (client->picture.size.width)
        video->params.size = client->picture.size;
    if (client->picture.fps)
        video->params.fps = (struct fraction){client->picture.fps, 1};
    client->cannot_decode &= !codec_formats_include(&video->decodes, video->params.codec_format);
}

static void tell_state(void *data)
{
    struct clients *clients = data;
    bool any_reader = false;
    for (int i = 0; i < clients->count; i++) {
        struct client *client = clients->list[i];
        any_reader |= client->role == ROLE_CONTROL && client->events->copied &&
                      client->allowed(&clients->host->config).clipboard;
        client_tend(client);
        if (client->events->changed)
            client->events->changed(client->data);
    }
    controls_watch_clipboard(clients->controls, any_reader);
}

void clients_tell_state(struct clients *clients)
{
    timer_start(&clients->news, 0);
}

// Guests cannot lock out those with control: the newest makes way.
static bool make_room(struct clients *clients, enum role role)
{
    for (int i = clients->count - 1; i >= 0 && clients->count == CLIENTS_MAX; i--) {
        struct client *client = clients->list[i];
        if (role == ROLE_CONTROL && client->role != ROLE_CONTROL)
            client->events->evicted(client->data, "a viewer with control needs the place");
    }
    return clients->count < CLIENTS_MAX;
}

// NULL for a client that has come with the owner's link or the view-only one.
static const char *name_of(const struct client *client)
{
    const struct device *device = devices_find(client->host->clients->devices, &client->credential);
    return device ? device->name : NULL;
}

// A browser's visit is also one to its link.
static void note_seen(const struct client *client)
{
    struct devices *devices = client->host->clients->devices;
    const struct device *device = devices_find(devices, &client->credential);
    devices_note_seen(devices, &client->credential);
    if (device)
        devices_note_seen(devices, &device->link);
}

void client_set_credential(struct client *client, const struct fingerprint *credential)
{
    client->credential = *credential;
    note_seen(client);
}

static void take_own_stream(struct client *client, const struct own_stream *own)
{
    struct subscriber *video = &client->video;
    video->is_exclusive = true;
    video->params = own->params;
    video->decodes = (struct codec_formats){.count = 1, .list = {own->params.codec_format}};
    video->min_fps = own->min_fps;
    client->link.bitrate = own->bitrate;
}

struct client *client_join(struct host *host, const struct client_options *options)
{
    struct clients *clients = host->clients;
    bool has_control = options->role == ROLE_CONTROL;
    if (!make_room(clients, options->role))
        return NULL;
    struct client *client = NEW(struct client);
    *client = (struct client){
        .host = host,
        .events = options->events,
        .data = options->data,
        .id = ++clients->last_id,
        .protocol = options->protocol,
        .role = options->role,
        .credential = options->credential,
        .allowed = options->allowed,
        .joined = clock_now(),
        .video = {.kind = has_control ? SUBSCRIBER_CONTROL : SUBSCRIBER_GUEST,
                  .decodes = options->decodes,
                  .flow = FLOW_UNTRIED,
                  .last_active = clock_now(),
                  .packet = on_video,
                  .refused = on_refused,
                  .cursor = on_cursor,
                  .data = client},
        .hands = seat_join(controls_seat(clients->controls)),
        .window = options->window,
        .needs_keyframe = true,
    };
    TEXT_COPY(client->address, options->address);
    snprintf(client->video.name, sizeof client->video.name, "viewer %u", client->id);
    TEXT_COPY(client->monitor, options->monitor ? options->monitor : "");
    link_init(&client->link);
    if (options->own)
        take_own_stream(client, options->own);
    choose_params(client);
    subscribe(host->streams, &client->video);
    client_tend(client);
    const char *name = name_of(client);
    log_info("%s has joined from %s, %s%s%s", client->video.name, client->address,
             has_control ? "with full control" : "view-only", name ? ", as " : "",
             name ? name : "");
    note_seen(client);
    clients->list[clients->count++] = client;
    clients_tell_state(clients);
    return client;
}

void client_leave(struct client *client, const char *reason)
{
    struct clients *clients = client->host->clients;
    int kept = 0;
    for (int i = 0; i < clients->count; i++) {
        if (clients->list[i] != client)
            clients->list[kept++] = clients->list[i];
    }
    clients->count = kept;
    log_info("%s from %s has left%s%s", client->video.name, client->address, *reason ? ": " : "",
             reason);
    note_seen(client);
    unsubscribe(&client->video);
    audio_unsubscribe(client->sound);
    seat_leave(client->hands);
    free(client);
    clients_reconfigure(clients); // a format that was refused may have room now
}

void client_send_input(struct client *client, const struct input_event *event)
{
    bool may_go_astray = event->pressed || event->kind == INPUT_POINTER_TO;
    if (client_abilities(client).input && (subscriber_aim_input(&client->video) || !may_go_astray))
        seat_send(client->hands, event);
    if (event->pressed) {
        client->video.last_active = clock_now();
        client_tend(client);
    }
}

void client_release_input(struct client *client)
{
    seat_release_all(client->hands);
}

void client_mark_clipboard(struct client *client)
{
    if (client_abilities(client).clipboard)
        controls_mark_clipboard(client->host->clients->controls, client->id);
}

void client_paste(struct client *client, struct clip *clip, enum replaces replaces)
{
    if (client_abilities(client).clipboard)
        controls_set_clipboard(client->host->clients->controls, client->id, clip, replaces);
}

struct clip *client_clipboard(const struct client *client)
{
    return client_abilities(client).clipboard ? controls_clipboard(client->host->clients->controls)
                                              : NULL;
}

void client_set_window(struct client *client, struct window window)
{
    client->window = window;
    client->video.last_active = clock_now();
    client_tend(client);
}

void client_set_monitor(struct client *client, const char *monitor)
{
    TEXT_COPY(client->monitor, monitor);
    choose_params(client);
    client_tend(client);
    clients_tell_state(client->host->clients);
}

void client_set_draws_cursor(struct client *client, bool draws)
{
    client->draws_cursor = draws;
    choose_params(client);
    client_tend(client);
}

void client_set_picture(struct client *client, const struct picture_choice *picture)
{
    client->picture = *picture;
    choose_params(client);
    client_tend(client);
}

static void on_sound(void *data, const struct sound_packet *packet)
{
    struct client *client = data;
    if (!link_must_skip(&client->link, clock_now()))
        client->events->sound(client->data, packet);
}

void client_set_sound(struct client *client, const struct audio_params *params)
{
    if (params && !client->sound) {
        client->sound = audio_subscribe(client->host->audio, params, on_sound, client);
    } else if (!params) {
        audio_unsubscribe(client->sound);
        client->sound = NULL;
    }
}

void client_set_paused(struct client *client, bool paused)
{
    client->is_paused = paused;
    client->needs_keyframe |= paused;
    client_tend(client);
}

void client_request_keyframe(struct client *client)
{
    client->needs_keyframe = true;
    client_tend(client);
}

bool client_acknowledge(struct client *client, uint32_t sequence, int64_t held)
{
    if (!link_acknowledge(&client->link, sequence, held, client->host->config.bitrate, clock_now()))
        return false;
    client_tend(client);
    return true;
}

void client_set_pace(struct client *client, int bitrate, int64_t round_trip, bool is_behind)
{
    client->link.bitrate = bitrate;
    client->link.round_trip = round_trip;
    client->is_behind = is_behind;
    client_tend(client);
}

void client_report_loss(struct client *client, uint64_t first, uint64_t last)
{
    uint64_t keyframe = client->keyframe_sequence, base = client->keyframe_number - keyframe;
    if (last < keyframe || first > last || first > client->sent || client->needs_keyframe)
        return;
    if (first <= keyframe)
        client_request_keyframe(client);
    else
        subscriber_invalidate(&client->video, base + first,
                              base + (last < client->sent ? last : client->sent));
}

static void on_abilities_changed(void *data)
{
    clients_tell_state(data);
}

static void on_copied(void *data, struct clip *clip, const char *failure)
{
    const struct clients *clients = data;
    for (int i = 0; i < clients->count; i++) {
        struct client *client = clients->list[i];
        if (client_abilities(client).clipboard)
            client->events->copied(client->data, clip, failure);
    }
}

// One client's clipboard may be private, so the others learn only that it has changed.
static void on_pasted(void *data, unsigned author)
{
    const struct clients *clients = data;
    for (int i = 0; i < clients->count; i++) {
        struct client *client = clients->list[i];
        if (client_abilities(client).clipboard)
            client->events->pasted(client->data, client->id == author);
    }
}

struct clients *clients_create(struct host *host)
{
    static const struct controls_listener listener = {on_abilities_changed, on_copied, on_pasted};
    struct clients *clients = NEW(struct clients);
    clients->host = host;
    clients->devices = NEW(struct devices);
    timer_init(&clients->news, host->loop, tell_state, clients);
    clients->controls = desktop_controls(host->desktop);
    controls_listen(clients->controls, &listener, clients);
    return clients;
}

void clients_destroy(struct clients *clients)
{
    controls_listen(clients->controls, NULL, NULL);
    timer_finish(&clients->news);
    devices_finish(clients->devices);
    free(clients->devices);
    free(clients);
}

int clients_count(const struct clients *clients)
{
    return clients->count;
}

void clients_reconfigure(struct clients *clients)
{
    for (int i = 0; i < clients->count; i++) {
        choose_params(clients->list[i]);
        client_tend(clients->list[i]);
    }
    clients_tell_state(clients);
}

static int estimate_of(const struct client *client)
{
    return client->video.is_exclusive ? client->link.bitrate
                                      : link_estimate(&client->link, client->host->config.bitrate);
}

json_t *clients_to_json(const struct clients *clients)
{
    json_t *list = json_array();
    for (int i = 0; i < clients->count; i++) {
        const struct client *client = clients->list[i];
        json_array_append_new(
            list,
            json_pack("{si ss? ss ss ss sI si sf sI sI}", "id", (int)client->id, "name",
                      name_of(client), "protocol", client->protocol, "address", client->address,
                      "role", role_name(client->role), "seconds",
                      (json_int_t)((clock_now() - client->joined) / SECOND), "estimate",
                      estimate_of(client), "rtt", milliseconds(client->link.round_trip), "sent",
                      (json_int_t)client->sent, "skipped", (json_int_t)client->skipped));
    }
    return list;
}

const struct client *clients_at(const struct clients *clients, int index)
{
    return clients->list[index];
}

struct devices *clients_devices(struct clients *clients)
{
    return clients->devices;
}

// A link is in use also by the browsers that are remembered with it.
static bool is_connected(const struct clients *clients, const struct device *device)
{
    for (int i = 0; i < clients->count; i++) {
        const struct fingerprint *credential = &clients->list[i]->credential;
        const struct device *used = devices_find(clients->devices, credential);
        if (fingerprint_equal(credential, &device->fingerprint) ||
            (used && fingerprint_equal(&used->link, &device->fingerprint)))
            return true;
    }
    return false;
}

static json_t *device_to_json(const struct clients *clients, const struct device *device)
{
    const struct device *link = devices_find(clients->devices, &device->link);
    bool is_moonlight = device->kind == DEVICE_MOONLIGHT, is_here = is_connected(clients, device);
    bool has_control =
        is_moonlight ? clients->host->config.moonlight_input : device->role == ROLE_CONTROL;
    int64_t last_seen = is_here ? time(NULL) : device->last_seen;
    const struct json_field fields[] = {
        {"name", json_from_text(device->name)},
        {"kind", json_string(device_kind_name(device->kind))},
        {"protocol", json_string(is_moonlight ? "moonlight" : "web")},
        {"rights", json_string(role_name(has_control ? ROLE_CONTROL : ROLE_VIEW))},
        {"last_seen", last_seen ? json_integer(last_seen) : json_null()},
        {"connected", json_boolean(is_here)},
        {"expires", device->expires ? json_integer(device->expires) : json_null()},
        {"link", json_text_or_null(link ? link->name : NULL)},
    };
    return json_add_fields(json_object(), fields, ARRAY_SIZE(fields));
}

json_t *clients_list_devices(struct clients *clients, struct error *error)
{
    struct devices *devices = clients->devices;
    if (!devices_load(devices, clients->host->instance, error))
        return NULL;
    devices_drop_expired(devices);
    json_t *list = json_array();
    for (int i = 0; i < devices->count; i++)
        json_array_append_new(list, device_to_json(clients, &devices->list[i]));
    return list;
}

bool clients_revoke(struct clients *clients, const char *name, struct error *error)
{
    return devices_load(clients->devices, clients->host->instance, error) &&
           devices_revoke(clients->devices, name, error);
}
