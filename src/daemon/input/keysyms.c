#include "daemon/input/keysyms.h"

#include "daemon/input/keys.h"

// The keys that select a level.
enum {
    SHIFT,
    LEVEL_3,
    SELECTOR_COUNT
};

struct keysyms {
    struct xkb_keymap *keymap;
    struct xkb_state *state, *trial; // the desktop's, and one to try modifiers on
    uint32_t layout;
    bool is_down[KEY_CNT];
};

struct keysyms *keysyms_create(int fd, size_t size)
{
    struct xkb_keymap *keymap = keymap_from_file(fd, size);
    if (!keymap)
        return NULL;
    struct keysyms *keysyms = NEW(struct keysyms);
    keysyms->keymap = keymap;
    keysyms->state = or_abort(xkb_state_new(keymap));
    keysyms->trial = or_abort(xkb_state_new(keymap));
    return keysyms;
}

void keysyms_destroy(struct keysyms *keysyms)
{
    if (!keysyms)
        return;
    xkb_state_unref(keysyms->state);
    xkb_state_unref(keysyms->trial);
    xkb_keymap_unref(keysyms->keymap);
    free(keysyms);
}

static void set_key(struct xkb_state *state, uint32_t code, bool pressed)
{
    xkb_state_update_key(state, code + XKB_EVDEV_OFFSET, pressed ? XKB_KEY_DOWN : XKB_KEY_UP);
}

void keysyms_follow(struct keysyms *keysyms, const struct input_event *event)
{
    if (keysyms && event->kind == INPUT_KEY && keysyms->is_down[event->code] != event->pressed) {
        keysyms->is_down[event->code] = event->pressed;
        set_key(keysyms->state, event->code, event->pressed);
    }
    if (!keysyms || event->kind != INPUT_LOCK)
        return;
    const char *lock = event->code == KEY_CAPSLOCK ? XKB_MOD_NAME_CAPS : XKB_MOD_NAME_NUM;
    if (xkb_state_mod_name_is_active(keysyms->state, lock, XKB_STATE_MODS_LOCKED) !=
        event->pressed) {
        set_key(keysyms->state, event->code, true);
        set_key(keysyms->state, event->code, false);
    }
}

void keysyms_set_layout(struct keysyms *keysyms, uint32_t layout)
{
    if (keysyms)
        keysyms->layout = layout;
}

static void reset_trial(const struct keysyms *keysyms, xkb_mod_mask_t modifiers)
{
    xkb_state_update_mask(keysyms->trial, modifiers, 0, 0, 0, 0, keysyms->layout);
}

// 0 if there is none.
static uint32_t find_key(const struct keysyms *keysyms, uint32_t keysym, xkb_mod_mask_t modifiers)
{
    uint32_t found = 0;
    reset_trial(keysyms, modifiers);
    for (uint32_t code = KEY_ESC; code < KEY_CNT && !found; code++) {
        if (input_code_is_valid(INPUT_KEY, code) &&
            xkb_state_key_get_one_sym(keysyms->trial, code + XKB_EVDEV_OFFSET) == keysym)
            found = code;
    }
    return found;
}

static xkb_mod_mask_t modifiers_of(const struct keysyms *keysyms, uint32_t code)
{
    reset_trial(keysyms, 0);
    set_key(keysyms->trial, code, true);
    xkb_mod_mask_t modifiers = xkb_state_serialize_mods(keysyms->trial, XKB_STATE_MODS_DEPRESSED);
    set_key(keysyms->trial, code, false);
    return modifiers;
}

// With the fewest keys that give the keysym while `modifiers` are on.
static bool find_chord(const struct keysyms *keysyms, struct chord *chord, xkb_mod_mask_t modifiers)
{
    const uint32_t selectors[] = {[SHIFT] = find_key(keysyms, XKB_KEY_Shift_L, 0),
                                  [LEVEL_3] = find_key(keysyms, XKB_KEY_ISO_Level3_Shift, 0)};
    for (unsigned chosen = 0; chosen < 1 << SELECTOR_COUNT; chosen++) {
        xkb_mod_mask_t all = modifiers;
        int count = 0;
        for (int i = 0; i < SELECTOR_COUNT; i++) {
            if (chosen & 1 << i && selectors[i]) {
                all |= modifiers_of(keysyms, selectors[i]);
                if (!keysyms->is_down[selectors[i]])
                    chord->keys[count++] = selectors[i];
            }
        }
        chord->keys[count] = find_key(keysyms, chord->keysym, all);
        if (chord->keys[count]) {
            chord->count = count + 1;
            return true;
        }
    }
    return false;
}

int keysyms_translate(struct keysyms *keysyms, struct chord *chord, const struct input_event *event,
                      struct input_event keys[KEYSYM_KEYS_MAX])
{
    int count = 0;
    while ((event->pressed || event->code == chord->keysym) && chord->count > 0) {
        keys[count] = (struct input_event){INPUT_KEY, chord->keys[--chord->count], false};
        keysyms_follow(keysyms, &keys[count++]);
    }
    if (!keysyms || !event->pressed)
        return count;
    chord->keysym = event->code;
    // What the modifiers that are held rule out is still found for a shortcut: Ctrl+Shift+v.
    if (!find_chord(keysyms, chord,
                    xkb_state_serialize_mods(keysyms->state, XKB_STATE_MODS_EFFECTIVE)))
        find_chord(keysyms, chord, 0);
    for (int i = 0; i < chord->count; i++)
        keys[count++] = (struct input_event){INPUT_KEY, chord->keys[i], true};
    return count;
}
