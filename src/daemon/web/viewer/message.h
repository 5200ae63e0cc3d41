// What a viewer sends, as docs/viewer-protocol.md lists it. Parsing is a pure function.
#pragma once

#include "base/limits.h"
#include "daemon/client/client.h"
#include "daemon/web/viewer/request.h"

enum {
    TEXT_MESSAGE_MAX = 4096,
    TYPED_MAX = 256, // characters in one message
    CLIP_HEADER = 4,
};

// The first byte of a binary message.
enum binary_kind {
    BINARY_VIDEO = 1,
    BINARY_SOUND,
    BINARY_CLIPBOARD,
    BINARY_CLIP,
    BINARY_CURSOR,
    BINARY_FILE,
    BINARY_MICROPHONE = 8
};

// A key that may type a character.
struct keystroke {
    uint32_t code;
    uint32_t character; // press: what it types for the viewer, or 0
    int64_t held;       // hold: for how long by now
    bool repeats;       // hold: the viewer's system has just repeated it
};

// What a viewer has chosen for its own picture. Zero: as configured.
struct settings {
    monitor_name monitor;
    struct picture_choice picture;
    bool draws_cursor;
};

enum message_type {
    MESSAGE_HELLO,
    MESSAGE_ACK,
    MESSAGE_PING,
    MESSAGE_KEYFRAME,
    MESSAGE_PAUSE,
    MESSAGE_SOUND,
    MESSAGE_INPUT,
    MESSAGE_PRESS,
    MESSAGE_HOLD,
    MESSAGE_TEXT,
    MESSAGE_RELEASE,
    MESSAGE_RESIZE,
    MESSAGE_SETTINGS,
    MESSAGE_CLIPBOARD,
    MESSAGE_FOCUS,
    MESSAGE_PEEK,
    MESSAGE_PAIR,
    MESSAGE_REQUEST,
    MESSAGE_FILE,
    MESSAGE_MICROPHONE,
};

// Only its type's members are set.
struct message {
    enum message_type type;
    struct token token;           // hello
    struct codec_formats decodes; // hello
    struct window window;         // hello, resize
    struct settings settings;     // hello, settings
    bool on;                      // hello and sound: whether it wants sound; pause
    uint32_t sequence;            // ack
    int64_t held;                 // ack: how long the viewer kept it back
    double time;                  // ping
    char pin[8];                  // pair: not yet checked
    struct request request;
    struct input_event input;
    struct keystroke stroke;   // press, hold
    uint32_t typed[TYPED_MAX]; // text
    size_t typed_count;
    enum clip_kind clip_kind; // clipboard
    enum replaces replaces;   // clipboard
    const char *text; // clipboard, file, microphone: within the parsed bytes, and not yet checked
    size_t text_size;
};

// For a message that starts so.
size_t message_size_limit(const uint8_t *start, size_t size, bool is_binary);

// The error never quotes the message.
bool message_parse(struct message *message, const void *bytes, size_t size, bool is_binary,
                   struct error *error);
