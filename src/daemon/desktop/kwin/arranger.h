// Sets the scale and the position of one of KWin's outputs, through its output management.
#pragma once

#include "wayland/display.h"

struct kwin_arranger;

// The display outlives it.
struct kwin_arranger *kwin_arranger_create(struct wayland_display *display);
void kwin_arranger_destroy(struct kwin_arranger *arranger);

// Once, as soon as there is an output of that name. Replaces a request that still waits.
void kwin_arranger_request(struct kwin_arranger *arranger, const char *name, double scale, int x,
                           int y);
