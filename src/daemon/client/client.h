// Whoever is connected, by any protocol: who it is, what it may do, its link and its stream. A
// protocol passes on what the client says, and puts on the wire what it is given here.
#pragma once

#include <netinet/in.h>

#include "daemon/audio/audio.h"
#include "daemon/client/devices.h"
#include "daemon/client/link.h"
#include "daemon/desktop/desktop.h"
#include "daemon/stream/host.h"
#include "daemon/stream/subscriber.h"

typedef char peer_name[INET6_ADDRSTRLEN];

// Only `evicted` may call client_leave. `copied`, `pasted`, `cursor` and `changed` are optional.
struct client_events {
    // Comes before each keyframe, also one that is then not sent.
    void (*format)(void *data, const struct video_packet *keyframe, bool decodable);
    // The client can decode it from the frames that it was sent. Sequence numbers count from 1.
    void (*video)(void *data, const struct video_packet *packet);
    void (*sound)(void *data, const struct sound_packet *packet);
    void (*copied)(void *data, struct clip *clip, const char *failure); // as for controls_listener
    void (*pasted)(void *data, bool is_own); // a client's clip is on the desktop's clipboard
    // For a client that draws the cursor itself. subscriber_cursor gives the present one.
    void (*cursor)(void *data, const struct desktop_cursor *cursor);
    // The daemon's state, its abilities, the monitors or the number of clients may be another now.
    void (*changed)(void *data);
    // Another needs its place, or no stream can be made for it. This has to call client_leave.
    void (*evicted)(void *data, const char *reason);
};

// A stream with the client's own parameters, as Moonlight asks for. It is not shared, and its
// frames are not acknowledged: the protocol measures the link and calls client_set_pace.
struct own_stream {
    struct stream_params params; // the cursor is as configured
    int bitrate;
    double min_fps;
};

// What a client has chosen for the configured stream. Zero: as configured.
struct picture_choice {
    struct size size;
    int fps;
    int bitrate; // the most
    int chroma;  // 420 or 444
};

struct client_options {
    const char *protocol; // as the status names it
    const char *address;
    enum role role;
    struct fingerprint credential; // of the certificate, token or key that it has shown
    // What the config lets clients of its protocol do.
    struct desktop_abilities (*allowed)(const struct config *config);
    const struct own_stream *own; // NULL: it gets the configured one
    struct codec_formats decodes;
    struct window window;
    const char *monitor; // as for client_set_monitor; may be NULL
    const struct client_events *events;
    void *data;
};

// Protocols only read its members.
struct client {
    struct host *host;
    const struct client_events *events;
    void *data;

    unsigned id;
    const char *protocol;
    peer_name address;
    enum role role;
    struct fingerprint credential;
    struct desktop_abilities (*allowed)(const struct config *config);
    int64_t joined;

    struct subscriber video;
    struct audio_subscriber *sound;
    struct seat_holder *hands;
    struct window window;
    monitor_name monitor; // that it has asked for
    struct picture_choice picture;
    bool draws_cursor;
    struct link link;
    bool is_paused, is_behind, cannot_decode, needs_keyframe;
    uint64_t sent, skipped; // frames
    // The last keyframe's number as the client counts, and as the stream does. No frame since has
    // been skipped, so the difference converts one into the other.
    uint64_t keyframe_sequence, keyframe_number;
};

// Returns NULL when there is no room.
struct client *client_join(struct host *host, const struct client_options *options);
// Lets go of what it holds down. `reason` may be empty.
void client_leave(struct client *client, const char *reason);

// What the desktop, the config and its role all allow.
struct desktop_abilities client_abilities(const struct client *client);

// For a browser that has just been remembered. Its rights stay the same.
void client_set_credential(struct client *client, const struct fingerprint *credential);

// The monitors that it may choose from, or NULL. subscriber_monitor names the one that it gets.
const struct desktop_facts *client_monitors(const struct client *client);

// What the client asks for. These ignore whatever client_abilities does not allow.
void client_send_input(struct client *client, const struct input_event *event);
void client_release_input(struct client *client);
// As controls_mark_clipboard, controls_set_clipboard and controls_clipboard.
void client_mark_clipboard(struct client *client);
void client_paste(struct client *client, struct clip *clip, enum replaces replaces);
struct clip *client_clipboard(const struct client *client);
void client_set_window(struct client *client, struct window window);
// The client gets the configured monitor while this one is not among client_monitors.
void client_set_monitor(struct client *client, const char *monitor);
void client_set_draws_cursor(struct client *client, bool draws); // its picture then has none
void client_set_picture(struct client *client, const struct picture_choice *picture);
void client_set_sound(struct client *client, const struct audio_params *params); // NULL: none
void client_set_paused(struct client *client, bool paused);
void client_request_keyframe(struct client *client);
// As link_acknowledge.
bool client_acknowledge(struct client *client, uint32_t sequence, int64_t held);

// With a stream of its own, in place of acknowledgements. No frame is encoded while it is behind.
void client_set_pace(struct client *client, int bitrate, int64_t round_trip, bool is_behind);
// These frames, by their sequence numbers, have not reached its decoder.
void client_report_loss(struct client *client, uint64_t first, uint64_t last);

// A link falls behind by time passing, so call this a few times a second.
void client_tend(struct client *client);

// All of them, for the daemon.
struct clients *clients_create(struct host *host);
void clients_destroy(struct clients *clients); // once they have left
int clients_count(const struct clients *clients);
void clients_reconfigure(struct clients *clients);
void clients_tell_state(struct clients *clients);
json_t *clients_to_json(const struct clients *clients);
const struct client *clients_at(const struct clients *clients, int index); // oldest first

// Those who may connect, also while no protocol listens. They may not have been loaded yet.
struct devices *clients_devices(struct clients *clients);
// `punktd clients`, as a new reference, and `punktd revoke`.
json_t *clients_list_devices(struct clients *clients, struct error *error);
bool clients_revoke(struct clients *clients, const char *name, struct error *error);
