// What the daemon and its engine say to each other over their socket: commands one way, reports the
// other. Both are the same binary, so structs cross as they are.
#pragma once

#include "capture/target.h"
#include "config/config.h"
#include "picture/pixel_format.h"
#include "picture/video_packet.h"

// The engine is started as `punktd engine`, with these descriptors.
enum {
    ENGINE_SOCKET = 3,
    ENGINE_CRASH_PAGE
};

// What a stream is made with. None of it changes while the stream lasts.
struct stream_params {
    struct size size;    // 0x0: the source's
    bool keeps_size;     // while clients resize a virtual monitor, it keeps that one's own size
    struct fraction fps; // the ceiling
    struct codec_format codec_format;
    bool bt601, full_range; // else BT.709 and limited range. An HDR source is always BT.2020
    int slices, references; // as in struct encoder_options
    bool cursor;
    bool raw; // it is not encoded: its slots are for readers of shared frames
};

// When and how large its frames are encoded. This may change from one frame to the next.
struct stream_pace {
    enum {
        PACE_RUN,
        PACE_PREVIEW, // only keyframes that are asked for, and small ones: the link may be slow
        PACE_HOLD
    } mode;
    int bitrate;
    int64_t keyframe_interval; // 0: keyframes only on request
    double min_fps;            // a still picture is repeated at this rate
};

enum {
    CANDIDATES_MAX = 12
};

// Why routes and encoders were passed over. The names of the two kinds do not clash.
struct skip_list {
    struct skipped {
        keyword name; // empty: the entry is free
        char reason[sizeof(((struct error *)NULL)->text)];
    } entries[CANDIDATES_MAX];
};

// NULL when `name` is not on the list.
const char *skip_reason(const struct skip_list *list, const char *name);
// A NULL reason takes it off the list.
void skip_set(struct skip_list *list, const char *name, const char *reason);

// The daemon sends this once, then commands, and closes its end to stop the engine.
struct engine_start {
    struct skip_list avoid; // what earlier engines kept failing with
    char instance[40];

    // A probe takes no commands and captures nothing: it reports what it would pick, and ends.
    bool probe;
    bool has_offer; // else it picks no route
    struct dmabuf_kinds offered;
    bool lists_formats; // it goes on to try each format with the encoder that it has picked

    // A witness sends one test card through the config's route and encoder, reports that pick, and
    // ends.
    bool is_witness;

    struct config config;
};

#define ENGINE_START_SIZE offsetof(struct engine_start, config.apps)

struct command {
    enum {
        COMMAND_CAPTURE,    // the target; comes with its history, a memfd that each engine gets
        COMMAND_RELEASE,    // the target
        COMMAND_RESIZE,     // the virtual monitor, to the target's size
        COMMAND_RATE,       // at which the desktop is asked to draw: `params.fps`
        COMMAND_CONNECTION, // to PipeWire; comes with its descriptor
        COMMAND_READER,     // of shared frames; comes with its socket
        COMMAND_SCREENSHOT, // with its number in `first`; one report answers all so far
        // These name a stream.
        COMMAND_OPEN, // with `params` and `pace`; its frames are numbered from `first`
        COMMAND_CLOSE,
        COMMAND_PACE,
        COMMAND_KEYFRAME,
        COMMAND_INVALIDATE // frames `first` to `last` were lost
    } type;
    struct capture_target target;
    uint32_t stream;
    struct stream_params params;
    struct stream_pace pace;
    bool background; // an opened stream gives way to the others when processors are short
    uint64_t first, last;
};

// `fd` is -1 for none. The sender keeps its own, and the receiver gets one to close.
bool command_send(int socket, const struct command *command, int fd);
bool command_receive(int socket, struct command *command, int *fd);

// The engine sends a header, and then `size` bytes of what the type's comment names.
enum report_type {
    REPORT_ALIVE,      // nothing; at least every HEARTBEAT
    REPORT_BUSY,       // nothing; drivers are being set up, so expect no heartbeat for a while
    REPORT_CHOICE,     // struct choice_report: of a stream that starts, or of the configured format
    REPORT_NODE,       // uint64_t: the serial number of the node
    REPORT_PICK,       // struct pick_report
    REPORT_CONNECT,    // nothing; it needs a COMMAND_CONNECTION
    REPORT_WAITING,    // struct text_report: why no pictures come
    REPORT_LOST,       // uint32_t: the target with this id has gone for good
    REPORT_FAILED,     // struct text_report: its last words; another engine may do better
    REPORT_FATAL,      // struct text_report: its last words; the settings cannot work here
    REPORT_SHARING,    // struct text_report: why readers cannot be served; empty: they can
    REPORT_REFUSED,    // struct text_report: why a stream cannot be made. It is closed
    REPORT_PACKET,     // struct packet_report, and the packet
    REPORT_CURSOR,     // struct cursor_report, and its bitmap if that is new
    REPORT_LINKED,     // nothing; pictures come over a new link to PipeWire
    REPORT_SCREENSHOT, // uint32_t: the number of the last command before it was taken; and a PNG
    REPORT_OVERDUE,    // struct overdue_report; again and again, for as long as it is
};

#define HEARTBEAT (200 * MILLISECOND)

// Since this engine started.
struct frame_counts {
    uint64_t captured, dropped, refused;
};

struct report_header {
    uint32_t type, size;
    uint32_t stream; // 0: it is about the engine
    struct frame_counts counts;
};

struct choice_report {
    keyword route, encoder; // empty until there is one
    char device[128];       // the route's
    int32_t width, height;
    struct skip_list skipped;
};

// The best that could be opened for this offer. Real frames may yet prove it wrong.
struct pick_report {
    keyword route, encoder;
    struct dmabuf_kinds offered;
    uint32_t formats; // codec_format_bit of each that the encoder has, if they were asked for
};

struct text_report {
    keyword culprit; // of a failure: a route, an encoder, or empty
    char text[sizeof(((struct error *)NULL)->text)];
};

// As in struct watchdog_events.
struct overdue_report {
    keyword culprit;
    int64_t since, now;
};

struct packet_report {
    struct frame_times times;
    int64_t finished; // by the encoder; a repeated picture has this too
    uint64_t number;
    uint32_t dropped; // frames that newer ones have replaced since the last packet
    int32_t keyframe, after_loss, codec, width, height, depth, full_chroma, matrix, full_range;
};

// Sent while a stream is without the cursor. All is upright, and in the source's pixels.
struct cursor_report {
    int32_t visible;
    int32_t x, y; // of the hotspot
    int32_t source_width, source_height;
    int32_t width, height, hotspot_x, hotspot_y; // of the bitmap; 0x0: there is none
};

// An engine that crashes or hangs has no last words. This page, which it shares with the daemon,
// still tells whose code it was running.
struct crash_page {
    keyword capturing_in;  // the route or encoder that the capture thread is in, or empty
    keyword encoding_in;   // the encoder whose thread a fatal signal struck, or empty
    bool in_driver_thread; // it struck a thread that is none of ours
};
