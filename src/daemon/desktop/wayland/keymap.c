#include "daemon/desktop/wayland/keymap.h"

#include <linux/input-event-codes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"

// The name of the added layout, by which our own keymap is known when it comes back.
#define MARK "punktd text"
// An X11 program fetches the keymap only when it gets to a key, so a key keeps its character for
// this long after it was typed.
#define SPARE_REST SECOND

enum {
    LAYOUTS_MAX = 4,
    NAME_SIZE = 256,
    LAST_X11_KEYCODE = 255,
    KEYMAP_SIZE_MAX = 4 << 20
};

// Ordinary character keys are used, because Chromium drops keys that no keyboard has.
static uint32_t spare_key(int index)
{
    static const struct {
        uint32_t first, last;
    } rows[] = {{KEY_1, KEY_EQUAL},
                {KEY_Q, KEY_RIGHTBRACE},
                {KEY_A, KEY_GRAVE},
                {KEY_BACKSLASH, KEY_SLASH}};
    size_t row = 0;
    for (; row + 1 < ARRAY_SIZE(rows) && rows[row].first + index > rows[row].last; row++)
        index -= (int)(rows[row].last - rows[row].first) + 1;
    return rows[row].first + index;
}

// A desktop that has four layouts lends its last one.
static xkb_layout_index_t added_layout(const struct keymap *keymap)
{
    return min_int((int)xkb_keymap_num_layouts(keymap->desktop), LAYOUTS_MAX - 1);
}

// Leaves `value` alone unless the process has the variable, and lets us look.
static void read_variable(pid_t process, const char *prefix, char value[NAME_SIZE])
{
    char path[32], *variable = NULL;
    size_t size = 0;
    snprintf(path, sizeof path, "/proc/%d/environ", (int)process);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    while (getdelim(&variable, &size, '\0', file) > 0) {
        if (strncmp(variable, prefix, strlen(prefix)) == 0)
            text_copy(value, NAME_SIZE, variable + strlen(prefix));
    }
    free(variable);
    fclose(file);
}

// For an empty name, libxkbcommon takes our own variable, or else its default.
bool keymap_init(struct keymap *keymap, pid_t compositor, struct error *error)
{
    char layout[NAME_SIZE] = "", variant[NAME_SIZE] = "", options[NAME_SIZE] = "";
    read_variable(compositor, "XKB_DEFAULT_LAYOUT=", layout);
    read_variable(compositor, "XKB_DEFAULT_VARIANT=", variant);
    read_variable(compositor, "XKB_DEFAULT_OPTIONS=", options);
    struct xkb_rule_names names = {
        .layout = layout, .variant = variant, .options = options[0] ? options : NULL};
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_FLAGS);
    *keymap = (struct keymap){context ? xkb_keymap_new_from_names(context, &names, 0) : NULL};
    xkb_context_unref(context);
    return keymap->desktop ||
           fail(
               error,
               "libxkbcommon cannot make a keymap: install xkb-data, and check XKB_DEFAULT_LAYOUT");
}

void keymap_finish(struct keymap *keymap)
{
    xkb_keymap_unref(keymap->desktop);
}

// Programs that only type text make keymaps of a few keys.
static bool is_keyboard(struct xkb_keymap *compiled)
{
    return xkb_keymap_key_by_name(compiled, "LFSH") == KEY_LEFTSHIFT + XKB_EVDEV_OFFSET &&
           xkb_keymap_num_layouts_for_key(compiled, KEY_A + XKB_EVDEV_OFFSET) > 0;
}

static bool is_same(struct xkb_keymap *a, struct xkb_keymap *b)
{
    char *first = xkb_keymap_get_as_string(a, XKB_KEYMAP_FORMAT_TEXT_V1);
    char *second = xkb_keymap_get_as_string(b, XKB_KEYMAP_FORMAT_TEXT_V1);
    bool same = first && second && strcmp(first, second) == 0;
    free(first);
    free(second);
    return same;
}

bool keymap_adopt(struct keymap *keymap, int fd, size_t size)
{
    char *text = size <= KEYMAP_SIZE_MAX ? allocate(size + 1) : NULL;
    bool is_foreign = text && pread(fd, text, size, 0) > 0 && !strstr(text, MARK);
    struct xkb_keymap *compiled = is_foreign ? keymap_from_text(text, size) : NULL;
    free(text);
    // sway 1.7 puts its own keymap in the place of ours at a reload, and the spare keys are gone.
    if (!compiled || !is_keyboard(compiled) ||
        (!keymap->has_spares && is_same(compiled, keymap->desktop))) {
        xkb_keymap_unref(compiled);
        return false;
    }
    xkb_keymap_unref(keymap->desktop);
    *keymap = (struct keymap){compiled};
    return true;
}

// The second last "};" of a keymap's text closes its symbols.
static char *end_of_symbols(char *text)
{
    char *last = NULL, *before = NULL;
    for (char *end = text; (end = strstr(end, "};")); end++) {
        before = last;
        last = end;
    }
    return before;
}

// What is said of a key later overrides what was said of it before.
static void write_spare_keys(int fd, const struct keymap *keymap)
{
    unsigned group = added_layout(keymap) + 1;
    for (int i = 0; i < SPARE_KEYS; i++) {
        const char *name =
            xkb_keymap_key_get_name(keymap->desktop, spare_key(i) + XKB_EVDEV_OFFSET);
        if (name && keymap->spare[i])
            dprintf(fd,
                    "key <%s> { type[Group%u] = \"ONE_LEVEL\", symbols[Group%u] = [ 0x%08x ] };\n",
                    name, group, group, keymap->spare[i]);
    }
    dprintf(fd, "name[Group%u] = \"" MARK "\";\n", group);
}

int keymap_export(const struct keymap *keymap, uint32_t *size)
{
    char *text = xkb_keymap_get_as_string(keymap->desktop, XKB_KEYMAP_FORMAT_TEXT_V1);
    char *end = text ? end_of_symbols(text) : NULL;
    int fd = end ? memfd_create("punktd-keymap", MFD_CLOEXEC) : -1;
    if (fd >= 0) {
        dprintf(fd, "%.*s", (int)(end - text), text);
        write_spare_keys(fd, keymap);
        if (dprintf(fd, "%s%c", end, '\0') < 0)
            close_fd(&fd);
        *size = (uint32_t)lseek(fd, 0, SEEK_CUR);
    }
    free(text);
    return fd;
}

static bool find_on_key(struct xkb_keymap *compiled, xkb_keycode_t code, xkb_keysym_t keysym,
                        struct stroke *stroke)
{
    xkb_layout_index_t count = xkb_keymap_num_layouts_for_key(compiled, code);
    xkb_layout_index_t layout = count ? stroke->layout % count : 0;
    xkb_mod_mask_t caps_lock = 1U << xkb_keymap_mod_get_index(compiled, XKB_MOD_NAME_CAPS);
    for (xkb_level_index_t level = 0; level < xkb_keymap_num_levels_for_key(compiled, code, layout);
         level++) {
        const xkb_keysym_t *keysyms = NULL;
        if (xkb_keymap_key_get_syms_by_level(compiled, code, layout, level, &keysyms) != 1 ||
            !keysyms_type_the_same(*keysyms, keysym))
            continue;
        xkb_mod_mask_t masks[8];
        size_t ways = xkb_keymap_key_get_mods_for_level(compiled, code, layout, level, masks,
                                                        ARRAY_SIZE(masks));
        for (size_t i = 0; i < ways; i++) {
            if (!(masks[i] & caps_lock)) {
                stroke->key = code - XKB_EVDEV_OFFSET;
                stroke->modifiers = masks[i];
                return true;
            }
        }
    }
    return false;
}

bool keymap_find(struct keymap *keymap, xkb_layout_index_t layout, xkb_keysym_t keysym,
                 struct stroke *stroke)
{
    *stroke = (struct stroke){.layout = layout};
    bool is_intact = !keymap->has_spares || layout != added_layout(keymap);
    for (xkb_keycode_t code = XKB_EVDEV_OFFSET + 1; is_intact && code <= LAST_X11_KEYCODE; code++) {
        if (find_on_key(keymap->desktop, code, keysym, stroke))
            return true;
    }
    for (int i = 0; i < SPARE_KEYS; i++) {
        if (keymap->spare[i] == keysym) {
            keymap->needed[i] = clock_now();
            *stroke = (struct stroke){spare_key(i), .layout = added_layout(keymap)};
            return true;
        }
    }
    return false;
}

bool keymap_restore(struct keymap *keymap, xkb_layout_index_t layout)
{
    if (!keymap->has_spares || layout != added_layout(keymap))
        return false;
    *keymap = (struct keymap){keymap->desktop};
    return true;
}

bool keymap_add(struct keymap *keymap, xkb_keysym_t keysym)
{
    int oldest = 0;
    for (int i = 1; i < SPARE_KEYS; i++)
        oldest = keymap->needed[i] < keymap->needed[oldest] ? i : oldest;
    if (keymap->spare[oldest] && clock_now() < keymap->needed[oldest] + SPARE_REST)
        return false;
    keymap->spare[oldest] = keysym;
    keymap->needed[oldest] = clock_now();
    keymap->has_spares = true;
    return true;
}
