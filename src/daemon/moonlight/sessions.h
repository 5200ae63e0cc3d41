// A session lasts from a launch to the client's leaving. What comes in on the ports for RTSP,
// control, video and sound belongs to one only by the key and the secrets of that launch.
#pragma once

#include "daemon/client/devices.h"
#include "daemon/moonlight/cipher.h"
#include "daemon/stream/host.h"

struct session_options {
    const struct device *device;
    struct address peer;
    uint8_t key[KEY_SIZE];
    uint32_t key_id;
    const char *monitor; // empty: the configured one
    uint32_t formats;    // that it may ask for: codec_format_bit of each
};

struct sessions;

struct sessions *sessions_create(struct host *host);
void sessions_destroy(struct sessions *sessions);

// `address` has the port for HTTP. Sessions outlast the closing of their ports.
bool sessions_open_ports(struct sessions *sessions, const struct address *address,
                         struct error *error);
void sessions_close_ports(struct sessions *sessions);

// Takes the place of one of the same device that is not playing.
bool sessions_begin(struct sessions *sessions, const struct session_options *options,
                    struct error *error);
// Those of one device, or with NULL all. Their clients are told that the stream is over.
void sessions_end(struct sessions *sessions, const struct fingerprint *device, const char *reason);
// All, and their clients show an error.
void sessions_fail(struct sessions *sessions, const char *reason);

// Whether any has had its picture for a moment.
bool sessions_any_settled(const struct sessions *sessions);

// Adds `players` and `send` to the object.
void sessions_describe(const struct sessions *sessions, json_t *object);
