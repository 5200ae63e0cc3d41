// What punktd and a reader of shared frames say to each other, as docs/share.md describes it.
#pragma once

#include "base/error.h"

enum {
    SHARE_VERSION = 1,
    SHARE_READERS_MAX = 16
};

enum share_type {
    SHARE_FRAME = 1, // struct share_frame
    SHARE_END = 2    // the header, and the reason as text
};

// Starts each message. A reader's only message is a frame's header, which ends that lease.
struct share_header {
    uint16_t version, type;
    uint32_t engine; // its process id
    uint64_t number; // counts that engine's pictures from 1
};

struct share_frame {
    struct share_header header;
    int64_t time;
    uint64_t size;
    uint32_t width, height, pitch, rows;
    uint16_t depth, chroma, matrix, reserved;
    uint8_t gpu[16];
    uint8_t handle[64];
};

enum share_request {
    REQUEST_RELEASE,
    REQUEST_OUTDATED, // it was meant for an earlier engine
    REQUEST_NONSENSE  // the error says how
};

// Judges a reader's message. `leased` is the number of the frame that it has from this engine,
// or 0.
enum share_request share_parse(const void *message, size_t size, uint32_t engine, uint64_t leased,
                               struct error *error);

// Neither waits for the reader.
bool share_send_frame(int socket, const struct share_frame *frame);
// The reader hears nothing more after this.
void share_send_end(int socket, const char *reason);
// Ends the connection for every process that has it. The reason may be NULL.
void share_hang_up(int socket, const char *reason);

#define SHARE_BUSY "readers come faster than the engine can take them: connect again"
