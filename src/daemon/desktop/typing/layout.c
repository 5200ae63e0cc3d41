#include "daemon/desktop/typing/layout.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/desktop/wayland/connection.h"
#include "daemon/desktop/wayland/seat.h"
#include "daemon/input/event.h"
#include "daemon/input/keys.h"

// The levels of a key, as bits.
enum {
    WITH_SHIFT = 1,
    WITH_ALT_GR = 2,
    LEVELS = 4
};

struct layout {
    struct wayland_connection *connection;
    struct wayland_seat seat;
    struct wl_callback *ping;
    bool is_lost;
    struct xkb_state *state; // NULL until the keymap has come
    xkb_layout_index_t groups;
};

static uint32_t character_of(const struct layout *layout, xkb_layout_index_t group, unsigned level,
                             uint32_t key)
{
    struct xkb_keymap *keymap = xkb_state_get_keymap(layout->state);
    xkb_mod_mask_t shift = 1U << xkb_keymap_mod_get_index(keymap, XKB_MOD_NAME_SHIFT),
                   alt_gr = 1U << xkb_keymap_mod_get_index(keymap, "Mod5");
    xkb_state_update_mask(layout->state,
                          (level & WITH_SHIFT ? shift : 0) | (level & WITH_ALT_GR ? alt_gr : 0), 0,
                          0, 0, 0, group);
    return xkb_state_key_get_utf32(layout->state, key + XKB_EVDEV_OFFSET);
}

// The keypad's depend on Num Lock, and applications ignore some of the keys beyond it.
static bool is_typing_key(uint32_t key)
{
    return key < KEY_CAPSLOCK ? key != KEY_KPASTERISK
                              : key == KEY_102ND || key == KEY_RO || key == KEY_YEN;
}

static struct stroke find_in(const struct layout *layout, xkb_layout_index_t group,
                             uint32_t character)
{
    for (unsigned level = 0; level < LEVELS; level++) {
        for (uint32_t key = KEY_ESC; key <= KEY_YEN; key++) {
            if (is_typing_key(key) && character_of(layout, group, level, key) == character)
                return (struct stroke){
                    layout->groups > 1 ? STROKE_KEYSYM : STROKE_KEYS,
                    key,
                    {level & WITH_SHIFT ? KEY_LEFTSHIFT : 0, level & WITH_ALT_GR ? KEY_LEVEL3 : 0}};
        }
    }
    return (struct stroke){STROKE_NONE};
}

struct stroke layout_find(const struct layout *layout, uint32_t character)
{
    return layout->state ? find_in(layout, 0, character == '\n' ? '\r' : character)
                         : (struct stroke){STROKE_KEYSYM};
}

// Only the focused window is told which of several layouts is active. If they all have the
// character, but on different keys, it is safer to send its keysym. Otherwise the first layout is
// assumed, as at login: a viewer that switches its own layout does not switch the desktop's.
bool layout_key_types(const struct layout *layout, uint32_t key, bool shift, uint32_t character)
{
    xkb_layout_index_t on_key = 0, anywhere = 0;
    for (xkb_layout_index_t group = 0; group < layout->groups; group++) {
        on_key += character_of(layout, group, shift ? WITH_SHIFT : 0, key) == character;
        anywhere += find_in(layout, group, character).kind != STROKE_NONE;
    }
    return layout->groups && character_of(layout, 0, shift ? WITH_SHIFT : 0, key) == character &&
           (on_key == layout->groups || anywhere < layout->groups);
}

bool layout_is_mutters(const struct layout *layout)
{
    return layout->connection && wayland_version(layout->connection->display, "gtk_shell1");
}

static void forget_ping(struct layout *layout)
{
    wayland_forget(layout->ping);
    layout->ping = NULL;
}

static void on_pong(void *layout, UNUSED struct wl_callback *ping, UNUSED uint32_t serial)
{
    forget_ping(layout);
}

void layout_ping(struct layout *layout)
{
    static const struct wl_callback_listener listener = {on_pong};
    if (!layout->connection || layout->is_lost || layout->ping)
        return;
    layout->ping = wl_display_sync(layout->connection->display->proxy);
    wl_callback_add_listener(layout->ping, &listener, layout);
}

bool layout_is_busy(const struct layout *layout)
{
    return layout->ping && !layout->is_lost;
}

static void on_keymap(void *data, int fd, size_t size)
{
    struct layout *layout = data;
    struct xkb_keymap *keymap = keymap_from_file(fd, size);
    xkb_state_unref(layout->state);
    layout->state = keymap ? xkb_state_new(keymap) : NULL;
    layout->groups = layout->state ? xkb_keymap_num_layouts(keymap) : 0;
    // GNOME adds its language's layout after the user's, for shortcuts alone.
    if (layout->groups > 1 && layout_is_mutters(layout))
        layout->groups--;
    xkb_keymap_unref(keymap);
}

static void on_ready(void *data)
{
    struct layout *layout = data;
    layout->seat = (struct wayland_seat){on_keymap, .data = layout};
    wayland_seat_init(&layout->seat, layout->connection->display);
}

static void on_lost(void *data, const char *reason)
{
    ((struct layout *)data)->is_lost = true;
    log_debug("the keyboard's layout is not followed: %s", reason);
}

struct layout *layout_create(sd_event *loop, const char *socket_path)
{
    static const struct wayland_connection_events events = {{on_ready}, on_lost};
    struct layout *layout = NEW(struct layout);
    struct error error;
    if (*socket_path)
        layout->connection = wayland_connect(loop, socket_path, &events, layout, &error);
    if (*socket_path && !layout->connection)
        on_lost(layout, error.text);
    return layout;
}

void layout_destroy(struct layout *layout)
{
    if (!layout)
        return;
    forget_ping(layout);
    wayland_seat_finish(&layout->seat);
    wayland_disconnect(layout->connection);
    xkb_state_unref(layout->state);
    free(layout);
}
