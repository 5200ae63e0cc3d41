// Clients name keys as Windows does, by their places on a US keyboard.
#pragma once

#include "base/util.h"

// evdev's KEY_*, or 0. An untranslated key is one that has no place there.
unsigned keycode_from_windows(uint8_t key, bool is_untranslated);
