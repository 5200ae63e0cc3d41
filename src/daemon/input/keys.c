#include "daemon/input/keys.h"

#include <string.h>
#include <sys/mman.h>

#include "base/util.h"
#include "daemon/input/event.h"

const uint32_t modifier_keys[] = {KEY_LEFTSHIFT, KEY_RIGHTSHIFT, KEY_RIGHTALT,
                                  KEY_LEVEL3,    KEY_LEFTALT,    KEY_LEFTCTRL,
                                  KEY_RIGHTCTRL, KEY_LEFTMETA,   KEY_RIGHTMETA};

bool key_is_modifier(uint32_t key)
{
    for (size_t i = 0; i < ARRAY_SIZE(modifier_keys); i++)
        if (key == modifier_keys[i])
            return true;
    return false;
}

bool keysym_is_function(xkb_keysym_t keysym)
{
    return keysym >= XKB_KEY_ISO_Lock && keysym <= XKB_KEY_Delete;
}

bool keysyms_type_the_same(xkb_keysym_t a, xkb_keysym_t b)
{
    uint32_t character =
        keysym_is_function(a) || keysym_is_function(b) ? 0 : xkb_keysym_to_utf32(a);
    return a == b || (character && character == xkb_keysym_to_utf32(b));
}

xkb_keysym_t keysym_of_character(uint32_t character)
{
    return character == '\n' ? XKB_KEY_Return : xkb_utf32_to_keysym(character);
}

struct xkb_keymap *keymap_from_text(const char *text, size_t size)
{
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_DEFAULT_INCLUDES);
    struct xkb_keymap *keymap =
        context ? xkb_keymap_new_from_buffer(context, text, strnlen(text, size),
                                             XKB_KEYMAP_FORMAT_TEXT_V1, XKB_KEYMAP_COMPILE_NO_FLAGS)
                : NULL;
    xkb_context_unref(context);
    return keymap;
}

struct xkb_keymap *keymap_from_file(int fd, size_t size)
{
    char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (text == MAP_FAILED)
        return NULL;
    struct xkb_keymap *keymap = keymap_from_text(text, size);
    munmap(text, size);
    return keymap;
}
