// Turns a fragmented MP4, which plays wherever it is cut off, into an ordinary one, which editors
// and phones want. No sample moves: a header that lists them all is appended, and then the old
// header and the fragments are declared to be one box of media data. Box names and layouts are
// those of ISO/IEC 14496-12.
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct mp4_index;

struct mp4_ending {
    const uint8_t *header; // to be appended; it belongs to the index
    size_t header_size;
    uint8_t cover[16]; // to be written over the start of the old header
    off_t cover_position;
};

struct mp4_index *mp4_index_create(void);
void mp4_index_destroy(struct mp4_index *index);

// Reads the fragments that are new in a file of this size, best while they are still cached. It
// stops at one that is not whole, or cannot be read.
void mp4_index_follow(struct mp4_index *index, int fd, off_t size);

// Reads the rest, and fails if it cannot. Call it once.
bool mp4_index_end(struct mp4_index *index, int fd, off_t size, struct mp4_ending *ending);
