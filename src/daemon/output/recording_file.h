// Where `[record] path` leads: a file and those that follow it, a FIFO, or standard output. It is
// the part that the raw sink and the container's sink share.
#pragma once

#include "daemon/output/sink.h"

enum file_condition {
    FILE_INTACT,
    FILE_MOVED,    // or deleted: its name leads elsewhere
    FILE_TRUNCATED // or otherwise changed in length; no more is written to it
};

// The first member of both sinks.
struct recording_file {
    struct sink sink;
    char wanted[PATH_MAX];    // with ~ and strftime's fields expanded
    char last_kept[PATH_MAX]; // the last file that was closed with something in it
    int number;               // of the next name to try
    bool has_failed;          // at some time, in a way that may pass

    int fd;
    bool is_ours; // a file that we have made; the rest is only for those
    off_t size, position;
    enum file_condition condition;
};

// Writes a folder's path so that nothing in it expands.
void recording_path_quote(char pattern[PATH_MAX], const char *folder);

// These four do what a sink's calls of the same names do. `open` makes the folders, and never
// touches an existing file: name.mkv gives way to name-1.mkv and so on. `close` removes a file that
// stayed empty.
void recording_file_create(struct sink *sink);
bool recording_file_open(struct sink *sink, struct error *error);
bool recording_file_idle(struct sink *sink, int64_t now, struct error *error);
void recording_file_close(struct sink *sink);

// Writes at `position`, and moves that on.
bool recording_file_write(struct recording_file *file, const void *bytes, size_t size,
                          struct error *error);

// Waits until the disk has all that was written.
bool recording_file_sync(struct recording_file *file, struct error *error);

// Closes the file. It fails if the disk only now tells of a write that went wrong.
bool recording_file_end(struct recording_file *file, struct error *error);

// Ends the file, and opens the next.
bool recording_file_next(struct recording_file *file, struct error *error);
