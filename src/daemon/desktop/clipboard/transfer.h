// Moves the clipboard's bytes through a pipe, to or from an application that may be slow or dead.
#pragma once

#include <systemd/sd-event.h>

#include "base/util.h"

struct transfer;

// Called once, from the loop, and may destroy the transfer. `failure` is NULL if all went well;
// `bytes` are the transfer's.
typedef void transfer_done(void *data, const char *failure, const char *bytes, size_t size);

// `fd` is lent. Both return NULL on failure. This one stops after `size` bytes.
struct transfer *transfer_receive(sd_event *loop, int fd, size_t size, transfer_done *done,
                                  void *data);
// `bytes` outlive it.
struct transfer *transfer_send(sd_event *loop, int fd, const char *bytes, size_t size,
                               transfer_done *done, void *data);

// Closes the pipe.
void transfer_destroy(struct transfer *transfer);
