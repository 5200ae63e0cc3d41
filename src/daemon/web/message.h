// What a viewer sends, as docs/viewer-protocol.md lists it. Parsing is a pure function.
#pragma once

#include "base/limits.h"
#include "daemon/client/client.h"
#include "daemon/web/request.h"

enum {
    TEXT_MESSAGE_MAX = 4096
};

// The first byte of a binary message.
enum binary_kind {
    BINARY_VIDEO = 1,
    BINARY_SOUND,
    BINARY_CLIPBOARD,
    BINARY_FILE = 6
};

enum message_type {
    MESSAGE_HELLO,
    MESSAGE_ACK,
    MESSAGE_PING,
    MESSAGE_KEYFRAME,
    MESSAGE_PAUSE,
    MESSAGE_SOUND,
    MESSAGE_INPUT,
    MESSAGE_RELEASE,
    MESSAGE_RESIZE,
    MESSAGE_CLIPBOARD,
    MESSAGE_PAIR,
    MESSAGE_REQUEST,
    MESSAGE_FILE,
};

// Only its type's members are set.
struct message {
    enum message_type type;
    struct token token;           // hello
    struct codec_formats decodes; // hello
    struct window window;         // hello, resize
    bool on;                      // hello and sound: whether it wants sound; pause
    uint32_t sequence;            // ack
    int64_t held;                 // ack: how long the viewer kept it back
    double time;                  // ping
    char pin[8];                  // pair: not yet checked
    struct request request;
    struct input_event input;
    const char *text; // clipboard, file: within the bytes that were parsed, and not yet checked
    size_t text_size;
};

size_t message_size_limit(bool is_binary);

// The error never quotes the message.
bool message_parse(struct message *message, const void *bytes, size_t size, bool is_binary,
                   struct error *error);
