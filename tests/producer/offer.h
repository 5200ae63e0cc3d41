// What the source offers, and the PipeWire parameters that say so.
#pragma once

#include <spa/pod/builder.h>

#include "memory.h"
#include "request.h"

enum {
    MAX_BUFFERS = 8,
    MAX_DAMAGE = 32
};

struct offer {
    const struct memory *memory;
    struct layout layout;
    uint64_t modifiers[MAX_MODIFIERS];
    size_t modifier_count;
    bool shared_too;    // Memfds as an alternative to dmabufs.
    bool explicit_sync; // With implicit sync as an alternative.
    bool follows;       // It starts no cycles, and takes a buffer only in one.
    int buffers;
    int framerate;   // 0 for frames on damage, as compositors announce.
    int cursor_size; // The side of the largest bitmap. 0 for no cursor metadata.
    bool hdr;        // BT.2020 PQ
    bool header, damage, crop, transform;
};

// The parameters for one call of pw_stream_update_params.
struct params {
    struct spa_pod_builder builder;
    uint8_t storage[4096];
    const struct spa_pod *pods[16];
    uint32_t count;
};

void offer_read(struct offer *offer, struct request *request);

// Lists the formats. `fixed`, unless NULL, is the modifier that was chosen and comes first.
void offer_formats(const struct offer *offer, const uint64_t *fixed, struct params *params);

// Describes the buffers and their metadata, once a format has settled the kind of memory.
void offer_buffers(const struct offer *offer, const struct memory *memory, struct params *params);

// Picks the best of our modifiers among those that a negotiated format leaves.
uint64_t offer_choose_modifier(const struct offer *offer, const struct spa_pod_prop *property);
