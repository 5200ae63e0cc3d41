// What the daemon and its engine say to each other over their socket. Both are the same binary, so
// structs cross as they are.
#pragma once

#include "capture/target.h"
#include "config/config.h"
#include "consumer/packets.h"
#include "engine/pace.h"
#include "picture/pixel_format.h"

// The engine is started as `punktd engine`, with these descriptors.
enum {
    ENGINE_SOCKET = 3,
    ENGINE_WHEREABOUTS
};

enum {
    CANDIDATES_MAX = 12
};

// Why routes and encoders were passed over. The names of the two kinds do not clash.
struct verdicts {
    struct verdict {
        keyword name; // empty: the entry is free
        char reason[sizeof(((struct error *)NULL)->text)];
    } list[CANDIDATES_MAX];
};

// NULL when there is none against `name`.
const char *verdicts_find(const struct verdicts *verdicts, const char *name);
// A NULL reason withdraws the verdict.
void verdicts_set(struct verdicts *verdicts, const char *name, const char *reason);

// The daemon sends this once, then orders, and closes its end to stop the engine.
struct engine_start {
    struct config config;
    struct verdicts avoid; // candidates that earlier engines kept failing with
    char instance[40];
    struct pace pace;

    // A probe takes no orders and captures nothing: it reports what it would pick, and ends.
    bool probe;
    bool has_offer; // else it picks no route
    struct dmabuf_kinds offered;
};

struct order {
    enum {
        ORDER_CAPTURE,    // comes with a memfd for the cursor, the same for each engine
        ORDER_RELEASE,    // the target
        ORDER_CONNECTION, // to PipeWire; comes with its descriptor
        ORDER_READER,     // of shared frames; comes with its socket
        ORDER_KEYFRAME,
        ORDER_PACE,
        ORDER_RESIZE // the virtual monitor, to the target's size
    } type;
    struct pace pace;
    struct capture_target target;
};

// `fd` is -1 for none. The sender keeps its own, and the receiver gets one to close.
bool order_send(int socket, const struct order *order, int fd);
bool order_receive(int socket, struct order *order, int *fd);

// The engine sends a header, and then `size` bytes of what the type's comment names.
enum report_type {
    REPORT_ALIVE,   // nothing; at least every HEARTBEAT
    REPORT_BUSY,    // nothing; drivers are being set up, so expect no heartbeat for a while
    REPORT_CHOICE,  // struct choice_report
    REPORT_NODE,    // uint64_t: the serial number of the node
    REPORT_PICK,    // struct pick_report
    REPORT_CONNECT, // nothing; it needs an ORDER_CONNECTION
    REPORT_WAITING, // struct text_report: why no pictures come
    REPORT_LOST,    // struct text_report: the target has gone for good
    REPORT_FAILED,  // struct text_report: its last words; another engine may do better
    REPORT_FATAL,   // struct text_report: its last words; the settings cannot work here
    REPORT_SHARING, // struct text_report: why readers cannot be served; empty: they can
    REPORT_PACKET,  // struct packet_report, and the packet
};

#define HEARTBEAT (200 * MILLISECOND)

// Since this engine started.
struct frame_counts {
    uint64_t captured, dropped, refused;
};

struct report_header {
    uint32_t type, size;
    struct frame_counts counts;
};

struct choice_report {
    keyword route, encoder; // empty until there is one
    char device[128];       // the route's
    int32_t width, height;
    struct verdicts skipped;
};

// The best that could be opened for this offer. Real frames may yet prove it wrong.
struct pick_report {
    keyword route, encoder;
    struct dmabuf_kinds offered;
};

struct text_report {
    keyword culprit; // of a failure: a route, an encoder, or empty
    char text[sizeof(((struct error *)NULL)->text)];
};

struct packet_report {
    struct frame_times times;
    int32_t keyframe, codec, width, height, depth, full_chroma, matrix;
};
