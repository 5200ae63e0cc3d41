// Keeps the screen from blanking and the machine from sleeping, for as long as it exists. Desktops
// differ in whom they have for that, so all are asked.
#pragma once

#include <systemd/sd-event.h>

enum inhibition {
    INHIBIT_IDLE = 1 << 0,
    INHIBIT_SLEEP = 1 << 1
};

struct inhibitor;

// `folder` is as for bus_connect.
struct inhibitor *inhibitor_create(sd_event *loop, const char *folder);
void inhibitor_destroy(struct inhibitor *inhibitor);

// The bits that have been granted so far; none for NULL.
unsigned inhibitor_granted(const struct inhibitor *inhibitor);
