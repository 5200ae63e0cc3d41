// The size, scale and rate of a virtual monitor, as they follow from the subscribers.
#pragma once

#include "daemon/desktop/session.h"
#include "daemon/stream/stream.h"

// Starts zeroed.
struct monitor {
    struct size own_size;          // while no client has set one; 0x0: it is not a virtual one
    bool is_made_for_us;           // by Mutter or a portal
    struct window asked;           // last; 0x0: nobody minds
    struct mode_request mode;      // last
    struct window wished, granted; // a browser's last window, and what the monitor got for it
    bool was_scaled;               // for a client
    bool is_lent;                  // it was last sized for an exclusive subscriber
    struct window before_lent;     // a browser's; 0x0: the configured size
    // It changes only while an engine runs, so one has to for this many frames at most.
    int return_frames;
    struct fraction output_rate;
};

// There is a new target, or with a zeroed one none. It gets a client's size at once.
void monitor_begin(struct monitor *monitor, struct capture_target *target);

// After any change to the streams or their subscribers. Only news is passed on.
void monitor_follow(struct monitor *monitor, struct host *host, struct supervisor *supervisor,
                    const struct stream *streams);

// Counts a frame of the source's size, and says whether no more are needed.
bool monitor_is_back(struct monitor *monitor, const struct slot_format *picture);
