// What passes between the daemon's loop and the server's thread, and out to viewers. One thread has
// a letter at a time, so its count of holders needs no lock.
#pragma once

#include <jansson.h>

#include "desktop/controls.h"
#include "web/codec_string.h"

enum letter_kind {
    // To the server. The bytes of the first six are a message for viewers.
    LETTER_VIDEO,
    LETTER_SOUND,
    LETTER_COPIED,
    LETTER_CLIPBOARD_NOTE, // text
    LETTER_TEXT,
    LETTER_PROBE, // a WebSocket ping
    LETTER_CONNECTION,
    LETTER_STATUS, // the bytes are its JSON
    // To the daemon.
    LETTER_INPUT,
    LETTER_RELEASE, // of all that a viewer holds
    LETTER_PASTED,  // the bytes are the text
    LETTER_KIND_COUNT
};

struct letter {
    enum letter_kind kind;
    struct letter *next; // in the exchange
    int holders;
    unsigned viewer; // the id of who has sent input or a release
    uint8_t *bytes;  // with the room before them that libwebsockets writes a frame's header into
    size_t size;
    union {
        struct {
            struct video_format format;
            struct codec_string codec; // of a keyframe
            bool keyframe;
            bool after_gap; // the packet before it was lost on the way
            int64_t encoded;
        } video;
        int fd; // a connection's; closed with the letter unless it is set to -1
        struct input_event input;
    };
};

// The bytes are `header_size` zeros and then a copy of `body`.
struct letter *letter_create(enum letter_kind kind, size_t header_size, const void *body,
                             size_t body_size);

// Takes the reference.
struct letter *letter_from_json(enum letter_kind kind, json_t *object);

struct letter *letter_hold(struct letter *letter);
void letter_release(struct letter *letter); // NULL is allowed
