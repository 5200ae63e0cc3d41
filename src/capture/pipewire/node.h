// What a desktop's node says of itself, and what follows from that for the link to it. The ways in
// which compositors differ are all here.
#pragma once

#include <spa/utils/dict.h>

#include "capture/source.h"

enum compositor {
    COMPOSITOR_OTHER,
    COMPOSITOR_MUTTER,
    COMPOSITOR_KWIN,
    COMPOSITOR_HYPRLAND,
    COMPOSITOR_WLROOTS
};

struct node {
    uint64_t serial;
    enum compositor compositor;
    bool drives;               // it starts the graph's cycles itself
    struct spa_rectangle size; // that it prefers, if it offers a range; else 0
    struct dmabuf_kinds dmabufs;
};

// What one link asks for.
struct link_plan {
    enum link_kind {
        LINK_PLAIN,    // the node chooses size and rate; the mode is a wish
        LINK_UNCAPPED, // likewise, but with no cap on the rate if that can be had
        // For Mutter's virtual monitor:
        LINK_DETOUR,   // gives it another size for a moment; its pictures are of no use
        LINK_SET_MODE, // gives it the mode
        LINK_IN_MODE,  // it has the mode, and is asked for every refresh
    } kind;
    struct monitor_mode mode;
};

// The properties come first, then each EnumFormat param.
void node_read_properties(struct node *node, const struct spa_dict *properties);
void node_read_format(struct node *node, const struct spa_pod *param);

// Else a cursor id of 0 means no news.
bool node_hides_cursor_by_id(const struct node *node);

// It sends frames only in cycles that someone else starts.
bool node_needs_driver(const struct node *node);

// The next link on the way from a monitor in mode `current` to what `options` ask for.
struct link_plan node_plan_link(const struct node *node, const struct capture_options *options,
                                const struct monitor_mode *current);

// Whether a link that was made by one plan does what the other asks.
bool link_plan_satisfies(const struct link_plan *plan, const struct link_plan *wanted);
