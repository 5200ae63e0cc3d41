// Writes the raw stream to a file or standard output, on a thread of its own: a slow disk or
// reader never holds up the daemon. All calls are the daemon's.
#pragma once

#include "base/error.h"

struct output;

// `pattern` is `[record] path`.
struct output *output_create(const char *pattern, struct error *error);

// Gives what is queued a second to be written. A file that stayed empty is removed.
void output_destroy(struct output *output);

// The file's real path, or "-".
const char *output_path(const struct output *output);

// Copies the packet. Returns false if it was dropped: an output that falls behind skips to the
// next keyframe.
bool output_write(struct output *output, const uint8_t *data, size_t size, bool keyframe);

// It has been skipping, and has room again.
bool output_wants_keyframe(struct output *output);

// The errno that ended the writing, or 0.
int output_failure(struct output *output);
