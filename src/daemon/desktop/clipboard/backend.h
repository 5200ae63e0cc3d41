// One way to reach a desktop's clipboard. It only moves names of types and bytes: which type is
// read, the limits and the checks are clipboard.c's. On the daemon's loop.
#pragma once

#include "daemon/desktop/clipboard/clip.h"

// The first member of each back end's own struct.
struct clipboard_backend {
    const struct clipboard_type *type;
    struct clipboard *clipboard; // NULL until it is granted, and the calls below do nothing
};

// None may block.
struct clipboard_type {
    // Takes the selection, with these MIME types. The list ends with NULL, and is lent. Input
    // that is injected afterwards must not overtake it.
    void (*offer)(struct clipboard_backend *backend, const char *const *types);
    // Asks the selection's owner for one of its types. clipboard_receive_from or clipboard_received
    // follows, at once or later.
    void (*read)(struct clipboard_backend *backend, const char *type);
    // Optional: the answer to the last `read` is no longer wanted, and must not be given.
    void (*cancel_read)(struct clipboard_backend *backend);
    // Optional: a clipboard_send_to has ended.
    void (*sent)(struct clipboard_backend *backend, uint32_t serial, bool success);
    void (*destroy)(struct clipboard_backend *backend);
    // Whether it answers pastes with clipboard_send_to, and can offer any types, or NULL for none.
    bool can_lend;
};

// The selection is a new one; call it for the one that is there at first, too. `types` ends with
// NULL, and is NULL if there is no selection. `is_ours`: it comes from `offer`.
void clipboard_changed(struct clipboard_backend *backend, const char *const *types, bool is_ours);

// The answer to `read`: a pipe, which is lent; or the bytes themselves, or why there are none. More
// than CLIPBOARD_IMAGE_LIMIT + 1 bytes need not be fetched.
void clipboard_receive_from(struct clipboard_backend *backend, int fd);
void clipboard_received(struct clipboard_backend *backend, const char *failure, const char *bytes,
                        size_t size);

// An application pastes: what was offered goes into a pipe, which is lent. `serial` is for `sent`.
void clipboard_send_to(struct clipboard_backend *backend, const char *type, int fd,
                       uint32_t serial);
// For a back end that sends it by itself. Lent, and the same for each type; NULL if there is none.
struct clip *clipboard_offered(const struct clipboard_backend *backend);
