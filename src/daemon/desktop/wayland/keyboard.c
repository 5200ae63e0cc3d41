#include "daemon/desktop/wayland/keyboard.h"

#include <input-protocol.h>
#include <linux/input-event-codes.h>
#include <string.h>

#include "base/log.h"
#include "daemon/desktop/wayland/keymap.h"
#include "daemon/desktop/wayland/seat.h"

struct modifier_state {
    xkb_mod_mask_t depressed, latched, locked;
    xkb_layout_index_t layout;
};

struct keyboard {
    struct wayland_seat seat;
    struct zwp_virtual_keyboard_manager_v1 *manager;
    struct zwp_virtual_keyboard_v1 *device;

    struct keymap keymap;
    bool keymap_is_sent;
    struct xkb_state *state; // of the keys that are pressed by their place
    bool is_down[KEY_CNT];
    struct modifier_state sent;

    uint32_t keysym_key; // that is held for a keysym, or 0
    bool keysym_is_by_place;
};

static struct modifier_state own_modifiers(const struct keyboard *keyboard)
{
    struct xkb_state *state = keyboard->state;
    return (struct modifier_state){xkb_state_serialize_mods(state, XKB_STATE_MODS_DEPRESSED),
                                   xkb_state_serialize_mods(state, XKB_STATE_MODS_LATCHED),
                                   xkb_state_serialize_mods(state, XKB_STATE_MODS_LOCKED),
                                   xkb_state_serialize_layout(state, XKB_STATE_LAYOUT_EFFECTIVE)};
}

static bool send_keymap(struct keyboard *keyboard)
{
    uint32_t size = 0;
    CLEANUP(close_fd) int fd = keymap_export(&keyboard->keymap, &size);
    if (fd < 0)
        return false;
    zwp_virtual_keyboard_v1_keymap(keyboard->device, WL_KEYBOARD_KEYMAP_FORMAT_XKB_V1, fd, size);
    keyboard->keymap_is_sent = true;
    keyboard->sent.layout = XKB_LAYOUT_INVALID; // the compositor starts afresh
    return true;
}

static void send_modifiers(struct keyboard *keyboard, struct modifier_state state)
{
    if (!keyboard->keymap_is_sent && !send_keymap(keyboard))
        log_warning("cannot give the compositor a new keymap, so keys may come out wrong");
    if (memcmp(&state, &keyboard->sent, sizeof state) != 0)
        zwp_virtual_keyboard_v1_modifiers(keyboard->device, state.depressed, state.latched,
                                          state.locked, state.layout);
    keyboard->sent = state;
}

static void send_key(struct keyboard *keyboard, uint32_t key, bool pressed)
{
    zwp_virtual_keyboard_v1_key(keyboard->device, wayland_event_time(), key, pressed);
}

void keyboard_send_key(struct keyboard *keyboard, uint32_t key, bool pressed)
{
    if (keyboard->is_down[key] == pressed)
        return;
    keyboard->is_down[key] = pressed;
    if (keymap_restore(&keyboard->keymap, own_modifiers(keyboard).layout))
        keyboard->keymap_is_sent = false;
    send_modifiers(keyboard, own_modifiers(keyboard));
    send_key(keyboard, key, pressed);
    xkb_state_update_key(keyboard->state, key + XKB_EVDEV_OFFSET,
                         pressed ? XKB_KEY_DOWN : XKB_KEY_UP);
    send_modifiers(keyboard, own_modifiers(keyboard));
}

static xkb_mod_mask_t mask_of(const struct keyboard *keyboard, const char *modifier)
{
    return 1U << xkb_keymap_mod_get_index(keyboard->keymap.desktop, modifier);
}

// Not by a tap, as the keymap may have made that key another Control or Escape.
void keyboard_set_lock(struct keyboard *keyboard, uint32_t key, bool on)
{
    struct modifier_state state = own_modifiers(keyboard);
    xkb_mod_mask_t lock =
        mask_of(keyboard, key == KEY_CAPSLOCK ? XKB_MOD_NAME_CAPS : XKB_MOD_NAME_NUM);
    xkb_state_update_mask(keyboard->state, state.depressed, state.latched,
                          on ? state.locked | lock : state.locked & ~lock, 0, 0,
                          xkb_state_serialize_layout(keyboard->state, XKB_STATE_LAYOUT_LOCKED));
    send_modifiers(keyboard, own_modifiers(keyboard));
}

bool keyboard_key_types(const struct keyboard *keyboard, uint32_t key, bool shift,
                        uint32_t character)
{
    struct modifier_state own = own_modifiers(keyboard);
    struct xkb_state *trial = xkb_state_new(keyboard->keymap.desktop);
    if (!trial)
        return false;
    xkb_state_update_mask(trial, shift ? mask_of(keyboard, XKB_MOD_NAME_SHIFT) : 0, 0, own.locked,
                          0, 0, own.layout);
    bool types = xkb_state_key_get_utf32(trial, key + XKB_EVDEV_OFFSET) == character;
    xkb_state_unref(trial);
    return types;
}

enum learning keyboard_learn(struct keyboard *keyboard, xkb_keysym_t keysym)
{
    struct stroke stroke;
    if (keysym == XKB_KEY_NoSymbol ||
        keymap_find(&keyboard->keymap, own_modifiers(keyboard).layout, keysym, &stroke))
        return KEYSYM_KNOWN;
    if (!keymap_add(&keyboard->keymap, keysym))
        return KEYSYM_NO_ROOM;
    keyboard->keymap_is_sent = false;
    return KEYSYM_LEARNT;
}

static void lift_keysym(struct keyboard *keyboard)
{
    uint32_t key = keyboard->keysym_key;
    keyboard->keysym_key = 0;
    if (key && keyboard->keysym_is_by_place) {
        keyboard_send_key(keyboard, key, false);
    } else if (key) {
        send_key(keyboard, key, false);
        send_modifiers(keyboard, own_modifiers(keyboard));
    }
}

void keyboard_hold_keysym(struct keyboard *keyboard, xkb_keysym_t keysym, bool is_text)
{
    lift_keysym(keyboard);
    struct modifier_state own = own_modifiers(keyboard);
    struct stroke stroke;
    if (keysym == XKB_KEY_NoSymbol || !keymap_find(&keyboard->keymap, own.layout, keysym, &stroke))
        return;
    keyboard->keysym_key = stroke.key;
    // Keys such as Shift and the arrows act with whatever else is held.
    keyboard->keysym_is_by_place =
        !is_text && keysym_is_function(keysym) && !stroke.modifiers && stroke.layout == own.layout;
    keyboard_send_key(keyboard, stroke.key, keyboard->keysym_is_by_place);
    if (keyboard->keysym_is_by_place)
        return;
    xkb_mod_mask_t shortcuts = mask_of(keyboard, XKB_MOD_NAME_CTRL) |
                               mask_of(keyboard, XKB_MOD_NAME_ALT) |
                               mask_of(keyboard, XKB_MOD_NAME_LOGO);
    send_modifiers(keyboard, (struct modifier_state){
                                 .depressed = stroke.modifiers | (own.depressed & shortcuts),
                                 .locked = own.locked & mask_of(keyboard, XKB_MOD_NAME_NUM),
                                 .layout = stroke.layout});
    send_key(keyboard, stroke.key, true);
}

// What is held and locked stays so.
static void renew_state(struct keyboard *keyboard)
{
    struct modifier_state old =
        keyboard->state ? own_modifiers(keyboard) : (struct modifier_state){0};
    xkb_state_unref(keyboard->state);
    keyboard->state = or_abort(xkb_state_new(keyboard->keymap.desktop));
    xkb_state_update_mask(keyboard->state, 0, 0, old.locked, 0, 0, old.layout);
    for (uint32_t key = 0; key < KEY_CNT; key++) {
        if (keyboard->is_down[key])
            xkb_state_update_key(keyboard->state, key + XKB_EVDEV_OFFSET, XKB_KEY_DOWN);
    }
}

static void on_keymap(void *data, int fd, size_t size)
{
    struct keyboard *keyboard = data;
    if (keymap_adopt(&keyboard->keymap, fd, size)) {
        renew_state(keyboard);
        keyboard->keymap_is_sent = false;
    }
}

// With its keymap at once: applications may be told of the keyboard before it is used.
static bool plug_in(struct keyboard *keyboard)
{
    struct zwp_virtual_keyboard_v1 *old = keyboard->device;
    keyboard->device = zwp_virtual_keyboard_manager_v1_create_virtual_keyboard(
        keyboard->manager, keyboard->seat.proxy);
    if (!send_keymap(keyboard)) {
        zwp_virtual_keyboard_v1_destroy(keyboard->device);
        keyboard->device = old;
        return false;
    }
    if (old)
        zwp_virtual_keyboard_v1_destroy(old);
    return true;
}

// Where ours is the only keyboard, sway 1.7 shows its own keymap only as one is plugged in.
// On later versions, unplugging the old one leaves the seat with no active keyboard, and a window
// that has yet to notice the keyboard would never get the focus. The next one becomes active.
static void on_keyboard_added(void *keyboard)
{
    plug_in(keyboard);
    plug_in(keyboard);
}

struct keyboard *keyboard_create(struct wayland_display *display, struct error *error)
{
    struct keyboard *keyboard = NEW(struct keyboard);
    if (!keymap_init(&keyboard->keymap, wayland_peer(display), error)) {
        free(keyboard);
        return NULL;
    }
    renew_state(keyboard);
    keyboard->seat = (struct wayland_seat){on_keymap, on_keyboard_added, keyboard};
    wayland_seat_init(&keyboard->seat, display);
    keyboard->manager = wayland_bind(display, &zwp_virtual_keyboard_manager_v1_interface, 1);
    if (plug_in(keyboard))
        return keyboard;
    error_set(error, "cannot write a keymap for the compositor");
    keyboard_destroy(keyboard);
    return NULL;
}

void keyboard_destroy(struct keyboard *keyboard)
{
    if (keyboard->device)
        zwp_virtual_keyboard_v1_destroy(keyboard->device);
    wayland_forget(keyboard->manager);
    wayland_seat_finish(&keyboard->seat);
    xkb_state_unref(keyboard->state);
    keymap_finish(&keyboard->keymap);
    free(keyboard);
}
