// What no compositor at hand does: pictures upside down, and desktops with several layouts.
#include <linux/input-event-codes.h>
#include <sys/mman.h>

#include "capture/wayland/copier.h"
#include "daemon/desktop/wayland/keymap.h"
#include "picture/view.h"
#include "unit.h"

TEST(rows_in_reverse_order_give_the_same_upright_picture)
{
    struct rect crop = {0, 0, 40, 20}, pixel = {3, 5, 1, 1}, mirrored = {3, 14, 1, 1};
    for (int transform = 0; transform < TRANSFORM_COUNT; transform++) {
        struct frame plain = {.crop = crop, .transform = transform};
        struct frame inverted = {.crop = crop, .transform = transform_upside_down(transform)};
        struct view first = view_of(&plain, 0, 0), second = view_of(&inverted, 0, 0);
        assert_true(rect_equal(view_upright(&first, pixel), view_upright(&second, mirrored)));
    }
}

static bool adopt_text(struct keymap *keymap, const char *text)
{
    CLEANUP(close_fd) int fd = memfd_create("keymap", 0);
    assert_int_equal(write(fd, text, strlen(text) + 1), strlen(text) + 1);
    return keymap_adopt(keymap, fd, strlen(text) + 1);
}

static bool adopt_layouts(struct keymap *keymap, const char *layouts)
{
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_ENVIRONMENT_NAMES);
    struct xkb_keymap *compiled =
        xkb_keymap_new_from_names(context, &(struct xkb_rule_names){.layout = layouts}, 0);
    char *text = xkb_keymap_get_as_string(compiled, XKB_KEYMAP_FORMAT_TEXT_V1);
    bool adopted = adopt_text(keymap, text);
    free(text);
    xkb_keymap_unref(compiled);
    xkb_context_unref(context);
    return adopted;
}

// What an application gets for the stroke.
static uint32_t typed_by(const struct keymap *keymap, struct stroke stroke)
{
    uint32_t size = 0;
    CLEANUP(close_fd) int fd = keymap_export(keymap, &size);
    char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_DEFAULT_INCLUDES);
    struct xkb_keymap *compiled =
        xkb_keymap_new_from_string(context, text, XKB_KEYMAP_FORMAT_TEXT_V1, 0);
    assert_non_null(compiled);
    struct xkb_state *state = xkb_state_new(compiled);
    xkb_state_update_mask(state, stroke.modifiers, 0, 0, 0, 0, stroke.layout);
    uint32_t character = xkb_state_key_get_utf32(state, stroke.key + XKB_EVDEV_OFFSET);
    xkb_state_unref(state);
    xkb_keymap_unref(compiled);
    xkb_context_unref(context);
    munmap(text, size);
    return character;
}

static struct stroke stroke_for(struct keymap *keymap, xkb_layout_index_t layout,
                                uint32_t character)
{
    struct stroke stroke;
    xkb_keysym_t keysym = xkb_utf32_to_keysym(character);
    if (!keymap_find(keymap, layout, keysym, &stroke))
        keymap_add(keymap, keysym);
    assert_true(keymap_find(keymap, layout, keysym, &stroke));
    assert_int_equal(typed_by(keymap, stroke), character);
    return stroke;
}

TEST(each_of_four_layouts_types_any_character_and_keeps_its_keys)
{
    static const uint32_t by_place[] = {'1', '1', '&', '1'};
    struct keymap keymap;
    struct error error;
    assert_true(keymap_init(&keymap, 0, &error));
    assert_true(adopt_layouts(&keymap, "us,de,fr,ru"));
    assert_int_equal(stroke_for(&keymap, 1, '@').key, KEY_Q);
    assert_int_equal(stroke_for(&keymap, 3, U'Ж').key, KEY_SEMICOLON);
    for (xkb_layout_index_t layout = 0; layout < 4; layout++) {
        for (const uint32_t *character = U"日1Жq"; *character; character++)
            stroke_for(&keymap, layout, *character);
        keymap_restore(&keymap, layout);
        assert_int_equal(typed_by(&keymap, (struct stroke){KEY_1, .layout = layout}),
                         by_place[layout]);
    }
    keymap_finish(&keymap);
}

TEST(a_spare_key_that_was_just_typed_keeps_its_character)
{
    struct keymap keymap;
    struct error error;
    struct stroke stroke;
    assert_true(keymap_init(&keymap, 0, &error));
    for (int i = 0; i < SPARE_KEYS; i++) {
        assert_true(keymap_add(&keymap, xkb_utf32_to_keysym(U'一' + i)));
        keymap.needed[i] = clock_now() + 3600 * SECOND; // however slow this test is
    }
    assert_false(keymap_add(&keymap, XKB_KEY_Greek_pi));
    keymap.needed[5] = clock_now() - 2 * SECOND;
    assert_true(keymap_add(&keymap, XKB_KEY_Greek_pi));
    assert_true(keymap_find(&keymap, 0, XKB_KEY_Greek_pi, &stroke));
    assert_int_equal(stroke.key, KEY_6);
    keymap_finish(&keymap);
}

TEST(only_a_new_keymap_of_a_real_keyboard_is_adopted)
{
    struct keymap keymap;
    struct error error;
    uint32_t size = 0;
    assert_true(keymap_init(&keymap, 0, &error));
    CLEANUP(close_fd) int own = keymap_export(&keymap, &size);
    assert_true(adopt_layouts(&keymap, "fr(bepo)"));
    assert_false(adopt_layouts(&keymap, "fr(bepo)"));
    assert_false(keymap_adopt(&keymap, own, size));
    assert_false(adopt_text(&keymap, "xkb_keymap { xkb_keycodes { <K1> = 9; }; xkb_types { };"
                                     "xkb_compat { }; xkb_symbols { key <K1> { [ a ] }; }; };"));
    assert_int_equal(typed_by(&keymap, (struct stroke){KEY_Q}), 'b');
    keymap_finish(&keymap);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_in_reverse_order_give_the_same_upright_picture),
        cmocka_unit_test(each_of_four_layouts_types_any_character_and_keeps_its_keys),
        cmocka_unit_test(a_spare_key_that_was_just_typed_keeps_its_character),
        cmocka_unit_test(only_a_new_keymap_of_a_real_keyboard_is_adopted),
    };
    return RUN_TESTS(tests, argc, argv);
}
