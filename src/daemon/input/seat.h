// The desktop's one keyboard and pointer, its touchscreen and its gamepads, shared by all who may
// give input. A key is down for as long as any of them holds it. On the daemon's loop.
#pragma once

#include "config/config.h"
#include "daemon/input/gamepad.h"
#include "daemon/input/injector.h"

struct seat;

// One client's place at the seat.
struct seat_holder;

struct seat *seat_create(sd_event *loop);
// All holders have left.
void seat_destroy(struct seat *seat);

// Releases all that is held through the injector before. With NULL, input is left out.
void seat_set_injector(struct seat *seat, struct injector *injector);

// The same, for a second one, which gets the kinds that the first lacks.
void seat_set_spare_injector(struct seat *seat, struct injector *injector);

// The size of what is captured, upright, in the injector's coordinates. While it is 0x0, events
// with a place are left out.
void seat_set_area(struct seat *seat, struct size area);

// Sends the pointer's last place again, if that is recent: the desktop may have ignored it.
void seat_repeat_pointer(struct seat *seat);

struct seat_holder *seat_join(struct seat *seat);
// Releases what it holds, unplugs its gamepads, and frees it. NULL is allowed.
void seat_leave(struct seat_holder *holder);

// The size of the stream that its places refer to; 0x0, as at first, for the source's own shape.
void seat_set_stream_size(struct seat_holder *holder, struct size size);

// A game has changed the motors of the gamepad that the holder names `code`. It is called from the
// loop, and must not make the holder leave.
typedef void seat_rumble_callback(void *data, uint32_t code, struct rumble rumble);
void seat_listen_for_rumble(struct seat_holder *holder, seat_rumble_callback *callback, void *data);

// Numbers out of range are clamped. Unknown codes, presses past INJECTOR_HELD_MAX and gamepads past
// the seat's GAMEPADS_MAX are left out. A holder has one keysym down at a time. Where no injector
// takes them, text becomes keysyms, fine scrolling becomes whole notches, and the pen and the first
// finger move the pointer.
void seat_send(struct seat_holder *holder, const struct input_event *event);

// Whether pressing the key now is known to type that character.
bool seat_key_types(const struct seat_holder *holder, uint32_t key, uint32_t character);

// Releases what it holds, as when its window loses the focus. Its gamepads come to rest.
void seat_release_all(struct seat_holder *holder);
