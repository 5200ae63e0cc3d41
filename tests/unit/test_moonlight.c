// Moonlight's input, packets and bitrate, with no network.
#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "daemon/moonlight/control/input.h"
#include "daemon/moonlight/media/budget.h"
#include "daemon/moonlight/media/packetizer.h"
#include "unit.h"

static struct input_event events[8];
static int event_count;

static void keep(UNUSED void *data, const struct input_event *event)
{
    events[event_count++] = *event;
}

// Returns the number of events.
static int say(struct input_reader *reader, uint32_t kind, const void *fields, size_t size)
{
    uint8_t body[64];
    put_be(body, 4, 4 + size);
    put_le(body + 4, 4, kind);
    memcpy(body + 8, fields, size);
    event_count = 0;
    assert_works(input_read(reader, body, 8 + size, &error));
    return event_count;
}

TEST(a_gamepad_is_unplugged_by_its_own_message_alone)
{
    struct input_reader reader = {keep};
    uint8_t pad[26] = {0x1a, 0, 1, 0, 2, 0, 0x14, 0, 0x01, 0x10, 7, 255, 0x00, 0x80, 0xff, 0x7f};
    assert_int_equal(say(&reader, 0x55000004, (uint8_t[8]){0}, 8), 1);
    assert_int_equal(say(&reader, 0x0c, pad, sizeof pad), 1);
    struct gamepad_state wanted = {GAMEPAD_UP | GAMEPAD_A, 7, 255, INT16_MIN, INT16_MAX};
    assert_true(events[0].kind == INPUT_GAMEPAD && events[0].code == 1 && events[0].pressed);
    assert_memory_equal(&events[0].gamepad, &wanted, sizeof wanted);
    assert_int_equal(say(&reader, 0x55000004, (uint8_t[8]){1}, 8), 0);
    pad[4] = 1;
    assert_int_equal(say(&reader, 0x0c, pad, sizeof pad), 1);
    assert_true(events[0].code == 1 && !events[0].pressed);
}

TEST(fingers_are_lifted_and_a_pen_leans)
{
    struct input_reader reader = {keep};
    uint8_t touch[28] = {1, [4] = 9, [11] = 0x3f, [14] = 0x80, 0x3e}; // at 0.5, 0.25
    assert_int_equal(say(&reader, 0x55000002, touch, sizeof touch), 1);
    assert_true(events[0].code == 9 && events[0].x == 0.5 && events[0].y == 0.25);
    touch[4] = 3;
    say(&reader, 0x55000002, touch, sizeof touch);
    touch[0] = 7;
    assert_int_equal(say(&reader, 0x55000002, touch, sizeof touch), 2);
    assert_true(!events[0].pressed && !events[1].pressed && events[0].code + events[1].code == 12);

    uint8_t pen[28] = {1, 2, 1, [7] = 0x3f, [15] = 0x3f, [16] = 90, [18] = 30};
    say(&reader, 0x55000003, pen, sizeof pen);
    assert_int_equal(events[0].code, PEN_TOUCHES | PEN_ERASER | PEN_BUTTON_1);
    assert_true(events[0].pen.pressure == 0.5 && fabs(events[0].pen.tilt_x + 30) < 0.01);
}

TEST(text_that_is_not_utf8_is_left_out)
{
    const char text[] = "\xc3\xa9\xed\xa0\xbd\xc0\x80\xf0\x9f\x98\x80\x80\xe2\x82";
    assert_int_equal(say(&(struct input_reader){keep}, 0x17, text, strlen(text)), 2);
    assert_true(events[0].code == 0xe9 && events[1].code == 0x1f600);
}

TEST(frames_of_every_size_fit_the_protocols_blocks)
{
    struct packetizer packetizer;
    packetizer_init(&packetizer, PACKET_SIZE_MIN);
    size_t most = packetizer_frame_max(&packetizer), piece = PACKET_SIZE_MIN - 16;
    uint8_t *data = allocate(most);
    for (size_t size = most; size; size = size * 9 / 10) {
        packetizer_begin(&packetizer,
                         &(struct outgoing_frame){.loss = 0.15, .data = data, .size = size});
        size_t pieces = 0, announced = 0, count = 0;
        for (const uint8_t *packet; (packet = packetizer_next(&packetizer)); count++) {
            size_t word = get_le(packet + 28, 4), in_block = word >> 22,
                   position = word >> 12 & 1023;
            size_t parity = (in_block * (word >> 4 & 255) + 99) / 100;
            assert_true(parity ? in_block + parity <= BLOCK_MAX : in_block > 250);
            pieces += position < in_block;
            announced += position == 0 ? in_block + parity : 0;
        }
        assert_int_equal(count, announced);
        assert_int_equal(pieces, (size + FRAME_HEADER + piece - 1) / piece);
    }
    free(data);
    packetizer_finish(&packetizer);
}

static void run_link(struct budget *budget, int reviews, double loss, double capacity)
{
    while (reviews--) {
        double packets = budget->bitrate / 2.0 / (8 * 1344);
        budget->tally = (struct tally){packets, packets * loss, budget->total / 2.0 / 8};
        budget_review(budget, (budget->total > capacity ? 150 : 20) * MILLISECOND);
    }
}

TEST(scattered_loss_costs_parity_and_a_queue_costs_bitrate)
{
    const struct announcement asked = {
        .video.fps = {60, 1}, .bitrate = 20000000, .packet_size = 1360, .sound = AUDIO_STEREO};
    struct budget budget;
    budget_init(&budget, &asked);
    run_link(&budget, 20, 0, 1e9);
    int clean = budget.bitrate;
    run_link(&budget, 20, 0.05, 1e9);
    assert_true(budget.total == asked.bitrate && budget.loss >= 0.05 && budget.bitrate < clean);
    run_link(&budget, 14, 0, 8e6);
    assert_in_range(budget.total, 6e6, 8.5e6);
    run_link(&budget, 40, 0, 1e9);
    assert_int_equal(budget.total, asked.bitrate);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gamepad_is_unplugged_by_its_own_message_alone),
        cmocka_unit_test(fingers_are_lifted_and_a_pen_leans),
        cmocka_unit_test(text_that_is_not_utf8_is_left_out),
        cmocka_unit_test(frames_of_every_size_fit_the_protocols_blocks),
        cmocka_unit_test(scattered_loss_costs_parity_and_a_queue_costs_bitrate),
    };
    return RUN_TESTS(tests, argc, argv);
}
