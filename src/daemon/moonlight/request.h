// The requests that come over HTTP and RTSP. Parsing is a pure function, and no error quotes them.
#pragma once

#include "config/config.h"
#include "daemon/audio/packet.h"
#include "engine/protocol.h"

enum {
    QUERY_MAX = 8192
};

struct http_request {
    char path[32];
    char query[QUERY_MAX];
};

enum parse_outcome {
    PARSED,
    PARSE_INCOMPLETE,
    PARSE_INVALID
};

// A GET, once its headers have ended. They are not looked at.
enum parse_outcome http_parse(struct http_request *request, const void *bytes, size_t size);

bool query_has(const struct http_request *request, const char *name);
// These fail for a parameter that is missing, of another form, or out of range.
bool query_text(const struct http_request *request, const char *name, char *text, size_t size);
bool query_number(const struct http_request *request, const char *name, int64_t lowest,
                  int64_t highest, int64_t *number);
// Returns the number of bytes, or 0.
size_t query_hex(const struct http_request *request, const char *name, uint8_t *bytes, size_t room);

// What ANNOUNCE asks for.
struct announcement {
    struct stream_params video;
    int bitrate;     // for all that is sent: parity, sound and headers too
    int packet_size; // of video, with 16 of its 32 bytes of header
    struct audio_params sound;
    bool marks_packets; // with DSCP
};

enum {
    PACKET_SIZE_MIN = 256,
    PACKET_SIZE_MAX = 8960 // for jumbo frames
};

enum rtsp_method {
    RTSP_OPTIONS,
    RTSP_DESCRIBE,
    RTSP_SETUP_SOUND,
    RTSP_SETUP_VIDEO,
    RTSP_SETUP_CONTROL,
    RTSP_ANNOUNCE,
    RTSP_PLAY
};

struct rtsp_request {
    enum rtsp_method method;
    int sequence; // also after a failure, if it has one
    struct announcement announcement;
};

// `text` has been decrypted.
bool rtsp_parse(struct rtsp_request *request, const char *text, struct error *error);
