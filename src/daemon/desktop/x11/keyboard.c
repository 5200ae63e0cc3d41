// A character is typed on the layout's own key, with the modifiers that it needs locked for that
// moment. One that the layout lacks is first put on a spare key: a keycode with no symbols.
#include "daemon/desktop/x11/keyboard.h"

#include <string.h>
#include <xcb/xkb.h>
#include <xcb/xtest.h>
#include <xkbcommon/xkbcommon-x11.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/x11/server.h"
#include "daemon/input/keys.h"

// Programs ask for the layout only when they get round to a key's event, so a spare key keeps its
// symbol for this long after it was typed.
#define SPARE_KEPT SECOND

enum {
    KEYCODE_FIRST = XKB_EVDEV_OFFSET + KEY_ESC,
    KEYCODE_COUNT = 256,
    SPARE_LEVELS = 2,
    // Every server makes it fourth, from 2. Programs get its layout along with its keys.
    XTEST_KEYBOARD = 5,
    NUM_LOCK = XCB_MOD_MASK_2,
    LEVEL_5 = XCB_MOD_MASK_3,
    LEVEL_3 = XCB_MOD_MASK_5,
    // The modifiers that choose a character. The others make shortcuts, and are left alone.
    CHOOSERS = XCB_MOD_MASK_SHIFT | XCB_MOD_MASK_LOCK | LEVEL_3 | LEVEL_5,
};

struct x11_keyboard {
    xcb_connection_t *connection;
    xcb_window_t root;
    int xkb_event;
    struct xkb_keymap *keymap; // NULL while it has to be read again
    struct xkb_state *trial;   // of that keymap
    bool is_down[KEYCODE_COUNT];

    // What we have put on spare keys. A property of the root window has a copy, so that the keys
    // are not lost for good when the daemon is killed.
    xkb_keysym_t spares[KEYCODE_COUNT][SPARE_LEVELS];
    xcb_atom_t spares_property;
    int64_t typed[KEYCODE_COUNT]; // when, as a character
};

bool x11_keyboard_is_usable(xcb_connection_t *connection)
{
    return xkb_x11_setup_xkb_extension(connection, 1, 0, 0, NULL, NULL, NULL, NULL);
}

static void set_key(struct x11_keyboard *keyboard, int key, bool pressed)
{
    xcb_test_fake_input(keyboard->connection, pressed ? XCB_KEY_PRESS : XCB_KEY_RELEASE, key,
                        XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}

static void tap(struct x11_keyboard *keyboard, int key)
{
    if (keyboard->is_down[key])
        set_key(keyboard, key, false);
    set_key(keyboard, key, true);
    set_key(keyboard, key, false);
    keyboard->is_down[key] = false;
    keyboard->typed[key] = clock_now();
}

static void lock_modifiers(struct x11_keyboard *keyboard, uint8_t which, uint8_t locked)
{
    xcb_xkb_latch_lock_state(keyboard->connection, XCB_XKB_ID_USE_CORE_KBD, which, locked & which,
                             false, 0, 0, false, 0);
}

static void forget_keymap(struct x11_keyboard *keyboard)
{
    xkb_state_unref(keyboard->trial);
    xkb_keymap_unref(keyboard->keymap);
    keyboard->trial = NULL;
    keyboard->keymap = NULL;
}

static xkb_keysym_t plain_keysym(const struct x11_keyboard *keyboard, int key)
{
    const xkb_keysym_t *keysyms;
    return xkb_keymap_key_get_syms_by_level(keyboard->keymap, key, 0, 0, &keysyms) ? *keysyms : 0;
}

static bool read_keymap(struct x11_keyboard *keyboard)
{
    if (keyboard->trial)
        return true;
    forget_keymap(keyboard);
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_DEFAULT_INCLUDES);
    if (context)
        keyboard->keymap =
            xkb_x11_keymap_new_from_device(context, keyboard->connection, XTEST_KEYBOARD, 0);
    xkb_context_unref(context);
    keyboard->trial = keyboard->keymap ? xkb_state_new(keyboard->keymap) : NULL;
    // Another layout takes the spare keys back.
    for (int key = KEYCODE_FIRST; keyboard->trial && key < KEYCODE_COUNT; key++) {
        if (plain_keysym(keyboard, key) != keyboard->spares[key][0])
            memset(keyboard->spares[key], 0, sizeof keyboard->spares[key]);
    }
    return keyboard->trial != NULL;
}

static void wait_until_unused(struct x11_keyboard *keyboard, int key)
{
    struct timespec end = clock_timespec(keyboard->typed[key] + SPARE_KEPT);
    xcb_flush(keyboard->connection);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
}

// The one with a free level, else the one that was typed longest ago. 0 if there is none.
static int choose_spare(struct x11_keyboard *keyboard)
{
    int oldest = 0;
    for (int key = KEYCODE_COUNT - 1; key >= KEYCODE_FIRST; key--) {
        bool is_ours = keyboard->spares[key][0];
        if (is_ours ? !keyboard->spares[key][1]
                    : xkb_keymap_num_layouts_for_key(keyboard->keymap, key) == 0)
            return key;
        if (is_ours && (!oldest || keyboard->typed[key] < keyboard->typed[oldest]))
            oldest = key;
    }
    if (oldest) {
        wait_until_unused(keyboard, oldest);
        memset(keyboard->spares[oldest], 0, sizeof keyboard->spares[oldest]);
    }
    return oldest;
}

static bool put_on_spare(struct x11_keyboard *keyboard, xkb_keysym_t keysym)
{
    int key = choose_spare(keyboard);
    if (!key)
        return false;
    xkb_keysym_t *spare = keyboard->spares[key];
    spare[spare[0] != 0] = keysym;
    xcb_change_property(keyboard->connection, XCB_PROP_MODE_REPLACE, keyboard->root,
                        keyboard->spares_property, XCB_ATOM_CARDINAL, 32,
                        KEYCODE_COUNT * SPARE_LEVELS, keyboard->spares);
    // The server would make a small and a capital letter of one that stands alone.
    xcb_change_keyboard_mapping(keyboard->connection, 1, key, SPARE_LEVELS,
                                (xcb_keysym_t[]){spare[0], keysym});
    forget_keymap(keyboard);
    return read_keymap(keyboard);
}

struct stroke {
    int key; // 0: no key has the keysym
    uint8_t choosers;
};

// A spare key's second level may get a symbol of its own before a program looks.
static bool will_stay(const struct x11_keyboard *keyboard, int key, uint8_t choosers)
{
    return !choosers || !keyboard->spares[key][0] || keyboard->spares[key][1];
}

// The lowest keycodes are the main block's.
static struct stroke find_stroke(struct x11_keyboard *keyboard, xkb_keysym_t keysym,
                                 const xcb_xkb_get_state_reply_t *state)
{
    // Libraries differ on what Caps Lock does outside ASCII.
    uint8_t present = state->mods & CHOOSERS & (keysym > 0x7f ? ~XCB_MOD_MASK_LOCK : ~0);
    const uint8_t trials[] = {present, 0, XCB_MOD_MASK_SHIFT, LEVEL_3,
                              LEVEL_3 | XCB_MOD_MASK_SHIFT};
    struct stroke best = {0};
    for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
        xkb_state_update_mask(keyboard->trial, 0, 0, trials[i] | (state->mods & NUM_LOCK), 0, 0,
                              state->group);
        for (int key = KEYCODE_FIRST; key < (best.key ? best.key : KEYCODE_COUNT); key++) {
            if (keysyms_type_the_same(xkb_state_key_get_one_sym(keyboard->trial, key), keysym) &&
                will_stay(keyboard, key, trials[i]))
                best = (struct stroke){key, trials[i]};
        }
    }
    return best;
}

static void set_held_choosers(struct x11_keyboard *keyboard, bool pressed)
{
    for (int key = KEYCODE_FIRST; key < KEYCODE_COUNT; key++) {
        xkb_keysym_t keysym = keyboard->is_down[key] ? plain_keysym(keyboard, key) : 0;
        if (keysym == XKB_KEY_Shift_L || keysym == XKB_KEY_Shift_R ||
            keysym == XKB_KEY_ISO_Level3_Shift || keysym == XKB_KEY_ISO_Level5_Shift)
            set_key(keyboard, key, pressed);
    }
}

static void type_stroke(struct x11_keyboard *keyboard, struct stroke stroke,
                        const xcb_xkb_get_state_reply_t *state)
{
    bool must_lift = state->baseMods & CHOOSERS & ~stroke.choosers;
    bool must_lock = (state->mods & CHOOSERS) != stroke.choosers;
    if (must_lift)
        set_held_choosers(keyboard, false);
    if (must_lock)
        lock_modifiers(keyboard, CHOOSERS, stroke.choosers);
    tap(keyboard, stroke.key);
    if (must_lock)
        lock_modifiers(keyboard, CHOOSERS, state->lockedMods);
    if (must_lift)
        set_held_choosers(keyboard, true);
}

static xcb_xkb_get_state_reply_t *read_state(struct x11_keyboard *keyboard)
{
    return xcb_xkb_get_state_reply(keyboard->connection,
                                   xcb_xkb_get_state(keyboard->connection, XCB_XKB_ID_USE_CORE_KBD),
                                   NULL);
}

static void type_keysym(struct x11_keyboard *keyboard, xkb_keysym_t keysym)
{
    AUTO_FREE xcb_xkb_get_state_reply_t *state = read_state(keyboard);
    if (!keysym || !state || !read_keymap(keyboard))
        return;
    struct stroke stroke = find_stroke(keyboard, keysym, state);
    if (!stroke.key && put_on_spare(keyboard, keysym))
        stroke = find_stroke(keyboard, keysym, state);
    if (stroke.key)
        type_stroke(keyboard, stroke, state);
    else if (!xcb_connection_has_error(keyboard->connection))
        log_warning("a character is left out: the X server's layout has no spare key for it");
}

void x11_keyboard_send(struct x11_keyboard *keyboard, const struct input_event *event)
{
    int key = (int)event->code + XKB_EVDEV_OFFSET;
    if (event->kind == INPUT_TEXT) {
        type_keysym(keyboard, keysym_of_character(event->code));
    } else if (event->kind == INPUT_KEYSYM && event->pressed) {
        type_keysym(keyboard, event->code);
    } else if (event->kind == INPUT_LOCK) {
        lock_modifiers(keyboard, event->code == KEY_CAPSLOCK ? XCB_MOD_MASK_LOCK : NUM_LOCK,
                       event->pressed ? UINT8_MAX : 0);
    } else if (event->kind == INPUT_KEY && key < KEYCODE_COUNT) {
        keyboard->is_down[key] = event->pressed;
        set_key(keyboard, key, event->pressed);
    }
}

bool x11_keyboard_take_event(struct x11_keyboard *keyboard, const xcb_generic_event_t *event)
{
    if (x11_event_type(event) != keyboard->xkb_event)
        return false;
    if (((const xcb_xkb_state_notify_event_t *)event)->xkbType != XCB_XKB_STATE_NOTIFY)
        forget_keymap(keyboard);
    return true;
}

void x11_keyboard_describe(struct x11_keyboard *keyboard, struct x11_layout *layout)
{
    AUTO_FREE xcb_xkb_get_state_reply_t *state = read_state(keyboard);
    *layout = (struct x11_layout){0};
    for (int shift = 0; shift < 2 && state && read_keymap(keyboard); shift++) {
        xkb_state_update_mask(keyboard->trial, shift ? XCB_MOD_MASK_SHIFT : 0, 0, state->lockedMods,
                              0, 0, state->group);
        for (int key = KEYCODE_FIRST; key < KEYCODE_COUNT; key++) {
            if (!keyboard->spares[key][0])
                layout->characters[key - XKB_EVDEV_OFFSET][shift] =
                    xkb_state_key_get_utf32(keyboard->trial, key);
        }
    }
}

static void recall_spares(struct x11_keyboard *keyboard)
{
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        keyboard->connection,
        xcb_get_property(keyboard->connection, false, keyboard->root, keyboard->spares_property,
                         XCB_ATOM_CARDINAL, 0, KEYCODE_COUNT * SPARE_LEVELS),
        NULL);
    if (reply && xcb_get_property_value_length(reply) == sizeof keyboard->spares)
        memcpy(keyboard->spares, xcb_get_property_value(reply), sizeof keyboard->spares);
}

struct x11_keyboard *x11_keyboard_create(xcb_connection_t *connection, xcb_window_t root)
{
    const xcb_query_extension_reply_t *xkb = xcb_get_extension_data(connection, &xcb_xkb_id);
    struct x11_keyboard *keyboard = NEW(struct x11_keyboard);
    keyboard->connection = connection;
    keyboard->root = root;
    keyboard->xkb_event = xkb ? xkb->first_event : -1;
    keyboard->spares_property = x11_atom(connection, "_PUNKTD_SPARE_KEYS");
    uint16_t events = XCB_XKB_EVENT_TYPE_NEW_KEYBOARD_NOTIFY | XCB_XKB_EVENT_TYPE_MAP_NOTIFY;
    xcb_xkb_select_events(connection, XTEST_KEYBOARD, events, 0, events, UINT8_MAX, UINT8_MAX,
                          NULL);
    uint16_t parts = XCB_XKB_STATE_PART_GROUP_STATE | XCB_XKB_STATE_PART_MODIFIER_LOCK;
    xcb_xkb_select_events_aux(
        connection, XCB_XKB_ID_USE_CORE_KBD, XCB_XKB_EVENT_TYPE_STATE_NOTIFY, 0, 0, 0, 0,
        &(xcb_xkb_select_events_details_t){.affectState = parts, .stateDetails = parts});
    recall_spares(keyboard);
    // What a daemon that was killed has left down. The server passes on no other release.
    for (int key = KEYCODE_FIRST; key < KEYCODE_COUNT; key++)
        set_key(keyboard, key, false);
    return keyboard;
}

void x11_keyboard_destroy(struct x11_keyboard *keyboard)
{
    if (!keyboard)
        return;
    for (int key = KEYCODE_FIRST; key < KEYCODE_COUNT; key++) {
        // Reading the keymap may show that the key is no longer ours.
        if (!keyboard->spares[key][0] || !read_keymap(keyboard) || !keyboard->spares[key][0])
            continue;
        wait_until_unused(keyboard, key);
        xcb_change_keyboard_mapping(keyboard->connection, 1, key, 1, &(xcb_keysym_t){0});
    }
    xcb_delete_property(keyboard->connection, keyboard->root, keyboard->spares_property);
    forget_keymap(keyboard);
    free(keyboard);
}
