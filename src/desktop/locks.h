// Follows Caps Lock and Num Lock on a session of Mutter's. The portal does not tell their state.
#pragma once

#include "desktop/remote.h"

struct locks;

struct locks *locks_create(const struct remote *remote);
void locks_destroy(struct locks *locks);

// Whether the key with this evdev code must be tapped to get its lock on or off, which the caller
// is then taken to do. False while the state is unknown.
bool locks_need_tap(struct locks *locks, uint32_t code, bool on);
