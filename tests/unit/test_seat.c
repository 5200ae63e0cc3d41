// Several holders at one seat.
#include "base/text.h"
#include "daemon/input/seat.h"
#include "unit.h"

static struct seat *seat;
static struct seat_holder *ann, *bob;
static char heard[4096];
static bool is_full;

// Notes an event as +CODE or -CODE, then @X,Y unless they are 0.
static bool note(UNUSED struct injector *injector, const struct input_event *event)
{
    if (is_full && event->pressed)
        return false;
    text_append(heard, sizeof heard, " %c%u", event->pressed ? '+' : '-', event->code);
    if (event->x != 0 || event->y != 0)
        text_append(heard, sizeof heard, "@%g,%g", event->x, event->y);
    return true;
}

static const struct injector_type takes_all = {.kinds = ~0U, .send = note};
static const struct injector_type keys_only = {.kinds = 1 << INPUT_KEY | 1 << INPUT_KEYSYM,
                                               .send = note};
static struct injector full = {&takes_all}, keyboard = {&keys_only};
static struct injector mouse = {&takes_all,
                                .lacks = 1 << INPUT_TOUCH | 1 << INPUT_PEN | 1 << INPUT_WHEEL_FINE};

#define assert_heard(text) (assert_string_equal(heard + (*heard == ' '), text), *heard = '\0')
#define SEND(holder, ...) seat_send(holder, &(struct input_event){__VA_ARGS__})

static int set_up(UNUSED void **state)
{
    seat = seat_create(NULL);
    seat_set_injector(seat, &full);
    seat_set_area(seat, (struct size){800, 400});
    ann = seat_join(seat);
    bob = seat_join(seat);
    *heard = '\0';
    is_full = false;
    return 0;
}

static int tear_down(UNUSED void **state)
{
    seat_leave(ann);
    seat_leave(bob);
    seat_destroy(seat);
    return 0;
}

TEST(a_key_or_button_is_down_until_its_last_holder_lets_go)
{
    for (int i = 0; i < 2; i++) {
        enum input_kind kind = i ? INPUT_BUTTON : INPUT_KEY;
        uint32_t code = i ? BTN_LEFT : KEY_A;
        SEND(ann, kind, code, true);
        SEND(ann, kind, code, true);
        SEND(bob, kind, code, false);
        SEND(bob, kind, code, true);
        SEND(ann, kind, code, false);
        SEND(ann, kind, code, false);
        assert_heard(i ? "+272" : "+30");
        SEND(bob, kind, code, false);
        assert_heard(i ? "-272" : "-30");
    }
}

TEST(leaving_releases_only_what_no_one_else_holds)
{
    SEND(ann, INPUT_KEY, KEY_A, true);
    SEND(ann, INPUT_KEY, KEY_B, true);
    SEND(bob, INPUT_KEY, KEY_A, true);
    seat_leave(ann);
    ann = NULL;
    assert_heard("+30 +48 -48");
    seat_release_all(bob);
    assert_heard("-30");
}

TEST(another_injector_starts_with_nothing_held)
{
    SEND(ann, INPUT_KEY, KEY_A, true);
    SEND(bob, INPUT_KEY, KEY_A, true);
    seat_set_injector(seat, &full);
    assert_heard("+30");
    seat_set_injector(seat, NULL);
    SEND(ann, INPUT_KEY, KEY_B, true);
    assert_heard("-30");
    seat_set_injector(seat, &keyboard);
    SEND(ann, INPUT_KEY, KEY_B, false);
    SEND(ann, INPUT_KEY, KEY_A, true);
    assert_heard("+30");
}

TEST(a_press_that_was_left_out_is_not_released)
{
    is_full = true;
    SEND(ann, INPUT_KEY, KEY_A, true);
    is_full = false;
    SEND(ann, INPUT_KEY, BTN_LEFT, true);
    SEND(ann, INPUT_PEN, 2 * PEN_BUTTON_3, true);
    SEND(ann, INPUT_GAMEPAD, GAMEPADS_MAX, true);
    seat_set_injector(seat, &keyboard);
    SEND(ann, INPUT_BUTTON, BTN_LEFT, true);
    seat_release_all(ann);
    assert_heard("");

    for (uint32_t code = 1; code <= INJECTOR_HELD_MAX; code++)
        SEND(ann, INPUT_KEY, code, true);
    *heard = '\0';
    SEND(bob, INPUT_KEY, 100, true);
    SEND(bob, INPUT_KEY, 100, false);
    SEND(ann, INPUT_KEY, 1, false);
    SEND(bob, INPUT_KEY, 101, true);
    assert_heard("-1 +101");
}

TEST(a_holder_has_one_keysym_down_and_a_lock_lifts_no_key)
{
    SEND(bob, INPUT_KEYSYM, 'c', true);
    SEND(ann, INPUT_KEYSYM, 'a', true);
    SEND(ann, INPUT_KEYSYM, KEYSYM_UNICODE + 'b', true);
    SEND(ann, INPUT_KEYSYM, 'b', false);
    assert_heard("+99 +97 -97 +98 -98");
    SEND(bob, INPUT_KEY, KEY_CAPSLOCK, true);
    SEND(ann, INPUT_LOCK, KEY_CAPSLOCK, false);
    SEND(ann, INPUT_LOCK, KEY_NUMLOCK, false);
    assert_heard("+58 -69");
}

TEST(text_is_typed_as_keysyms_where_the_injector_takes_none)
{
    SEND(ann, INPUT_TEXT, 0x436);
    assert_heard("-1078");
    seat_set_injector(seat, &keyboard);
    SEND(ann, INPUT_TEXT, 0x436); // Cyrillic_zhe
    SEND(ann, INPUT_TEXT, '\n');
    assert_heard("+1750 -1750 +65293 -65293");
}

TEST(each_holder_has_fingers_and_a_stream_of_its_own)
{
    seat_set_stream_size(bob, (struct size){200, 200});
    SEND(ann, INPUT_TOUCH, 7, true, 0.25, 0.375);
    SEND(bob, INPUT_TOUCH, 7, true, 0.25, 0.375);
    SEND(ann, INPUT_TOUCH, 7, true, 0.5, 0.5);
    SEND(bob, INPUT_POINTER_TO, .x = 1, .y = 0.1); // in a black bar
    assert_heard("+0@200,150 +1@200,100 +0@400,200 -0@799.875,0");
    SEND(bob, INPUT_TOUCH, 7, false);
    seat_release_all(ann);
    assert_heard("-1@200,100 -0@400,200");
}

TEST(the_pen_and_the_first_finger_are_the_pointer_unless_an_injector_takes_them)
{
    seat_set_injector(seat, &mouse);
    SEND(ann, INPUT_TOUCH, 7, true, 0.25, 0.5);
    SEND(ann, INPUT_TOUCH, 8, true, 0.5, 0.5);
    SEND(ann, INPUT_TOUCH, 8, false);
    SEND(ann, INPUT_TOUCH, 7, true, 0.75, 0.5);
    SEND(ann, INPUT_TOUCH, 7, false);
    assert_heard("-0@200,200 +272 -0@600,200 -272");
    SEND(ann, INPUT_PEN, PEN_TOUCHES | PEN_BUTTON_1, true, 0.5, 0.5);
    SEND(ann, INPUT_PEN, PEN_TOUCHES, false);
    assert_heard("-0@400,200 +272 +273 -272 -273");

    seat_set_spare_injector(seat, &full);
    SEND(ann, INPUT_PEN, 0, true, 0.25, 0.5);
    SEND(ann, INPUT_PEN, PEN_TOUCHES, true, 0.5, 0.5);
    seat_set_spare_injector(seat, NULL);
    assert_heard("+0@200,200 +1@400,200 -1@400,200");
}

TEST(parts_of_a_notch_add_up_where_the_injector_takes_only_whole_ones)
{
    seat_set_injector(seat, &mouse);
    for (int i = 0; i < 239; i++)
        SEND(ann, INPUT_WHEEL_FINE, .y = 1.0 / 120);
    assert_heard("-0@0,1");
    SEND(ann, INPUT_WHEEL_FINE, .y = 1.0 / 120);
    SEND(ann, INPUT_WHEEL_FINE, .y = 0.75);
    SEND(ann, INPUT_WHEEL_FINE, .x = 2.5, .y = -1);
    assert_heard("-0@0,1 -0@2,-1");
}

#define SEATED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SEATED(a_key_or_button_is_down_until_its_last_holder_lets_go),
        SEATED(leaving_releases_only_what_no_one_else_holds),
        SEATED(another_injector_starts_with_nothing_held),
        SEATED(a_press_that_was_left_out_is_not_released),
        SEATED(a_holder_has_one_keysym_down_and_a_lock_lifts_no_key),
        SEATED(text_is_typed_as_keysyms_where_the_injector_takes_none),
        SEATED(each_holder_has_fingers_and_a_stream_of_its_own),
        SEATED(the_pen_and_the_first_finger_are_the_pointer_unless_an_injector_takes_them),
        SEATED(parts_of_a_notch_add_up_where_the_injector_takes_only_whole_ones),
    };
    return RUN_TESTS(tests, argc, argv);
}
