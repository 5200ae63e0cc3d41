// Input through libei, to a real libeis that replaces and pauses its devices at the worst moments.
#include "daemon/desktop/libei/injector.h"
#include "unit.h"

#if HAVE_LIBEI && __has_include(<libeis.h>)
#include <fcntl.h>
#include <libeis.h>
#include <sys/socket.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "base/clock.h"
#include "base/text.h"

static struct rig {
    sd_event *loop;
    sd_bus *ours, *theirs;
    struct injector *injector, fallback;
    struct ei_monitor monitor;
    bool is_busy;

    const char *seat_name;          // NULL: there is no libei
    bool is_silent, closes_at_once; // in place of libeis
    int silent_end;
    struct eis *eis;
    struct eis_seat *seat;
    struct eis_device *keyboard, *pointer, *absolute;
    int connections, width;
    char log[256];
} rig;

static struct eis_device *add_device(enum eis_device_capability capability)
{
    struct eis_device *device = eis_seat_new_device(rig.seat);
    eis_device_configure_capability(device, capability);
    if (capability != EIS_DEVICE_CAP_KEYBOARD)
        eis_device_configure_capability(device, EIS_DEVICE_CAP_BUTTON);
    for (int i = 0; capability == EIS_DEVICE_CAP_POINTER_ABSOLUTE && i < 2; i++) {
        struct eis_region *region = eis_device_new_region(device);
        eis_region_set_offset(region, i * rig.width, 0);
        eis_region_set_size(region, rig.width, 100);
        eis_region_set_mapping_id(region, i ? "right" : "left");
        eis_region_add(region);
        eis_region_unref(region);
    }
    eis_device_add(device);
    eis_device_resume(device);
    return device;
}

static void replace(struct eis_device **device, enum eis_device_capability capability)
{
    if (*device)
        eis_device_remove(*device);
    eis_device_unref(*device);
    *device = capability ? add_device(capability) : NULL;
}

static void drop_seat(void)
{
    replace(&rig.keyboard, 0);
    replace(&rig.pointer, 0);
    replace(&rig.absolute, 0);
    rig.seat = eis_seat_unref(rig.seat);
}

static void add_seat(struct eis_client *client)
{
    drop_seat();
    eis_client_connect(client);
    rig.seat = eis_client_new_seat(client, rig.seat_name);
    eis_seat_configure_capability(rig.seat, EIS_DEVICE_CAP_KEYBOARD);
    eis_seat_configure_capability(rig.seat, EIS_DEVICE_CAP_POINTER);
    eis_seat_configure_capability(rig.seat, EIS_DEVICE_CAP_POINTER_ABSOLUTE);
    eis_seat_configure_capability(rig.seat, EIS_DEVICE_CAP_BUTTON);
    eis_seat_add(rig.seat);
    rig.connections++;
}

#define NOTE(...) text_append(rig.log, sizeof rig.log, __VA_ARGS__)

static void serve(void)
{
    eis_dispatch(rig.eis);
    for (struct eis_event *event; (event = eis_get_event(rig.eis)); eis_event_unref(event)) {
        enum eis_event_type type = eis_event_get_type(event);
        if (type == EIS_EVENT_CLIENT_CONNECT) {
            add_seat(eis_event_get_client(event));
        } else if (type == EIS_EVENT_SEAT_BIND &&
                   eis_event_seat_has_capability(event, EIS_DEVICE_CAP_KEYBOARD)) {
            replace(&rig.keyboard, EIS_DEVICE_CAP_KEYBOARD);
            replace(&rig.pointer, EIS_DEVICE_CAP_POINTER);
            replace(&rig.absolute, EIS_DEVICE_CAP_POINTER_ABSOLUTE);
        } else if (type == EIS_EVENT_KEYBOARD_KEY) {
            NOTE("%c%u ", "-+"[eis_event_keyboard_get_key_is_press(event)],
                 eis_event_keyboard_get_key(event));
        } else if (type == EIS_EVENT_BUTTON_BUTTON) {
            NOTE("%cbutton ", "-+"[eis_event_button_get_is_press(event)]);
        } else if (type == EIS_EVENT_POINTER_MOTION_ABSOLUTE) {
            NOTE("%g,%g ", eis_event_pointer_get_absolute_x(event),
                 eis_event_pointer_get_absolute_y(event));
        }
    }
}

// All sockets are local, so what is on its way is there by the next turn.
static void settle(void)
{
    for (int turn = 0; turn < 64; turn++) {
        serve();
        while (sd_event_run(rig.loop, 0) > 0)
            continue;
    }
}

static void expect(const char *log)
{
    settle();
    assert_string_equal(rig.log, log);
    rig.log[0] = '\0';
}

static bool send_event(enum input_kind kind, uint32_t code, bool pressed)
{
    return rig.injector->type->send(rig.injector,
                                    &(struct input_event){kind, code, pressed, .x = 25, .y = 5});
}

static int on_call(sd_bus_message *call, UNUSED void *data, UNUSED sd_bus_error *error)
{
    if (!rig.seat_name)
        return sd_bus_reply_method_errorf(call, SD_BUS_ERROR_UNKNOWN_METHOD, "no");
    int ends[2] = {-1, -1};
    if (rig.is_silent)
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    rig.silent_end = ends[1];
    if (rig.closes_at_once)
        close_fd(&rig.silent_end);
    CLEANUP(close_fd) int fd = rig.is_silent ? ends[0] : eis_backend_fd_add_client(rig.eis);
    return sd_bus_reply_method_return(call, "h", fd);
}

static sd_bus_message *new_request(UNUSED void *data)
{
    sd_bus_message *call = NULL;
    sd_bus_message_new_method_call(rig.ours, &call, NULL, "/", "a.b", "Connect");
    return call;
}

static struct ei_monitor get_monitor(UNUSED void *data)
{
    return rig.monitor;
}

static bool is_busy(UNUSED void *data)
{
    return rig.is_busy;
}

static bool send_to_fallback(UNUSED struct injector *injector, const struct input_event *event)
{
    NOTE("fallback%u ", event->code);
    rig.is_busy = true;
    return true;
}

static void destroy_fallback(UNUSED struct injector *injector)
{
}

static sd_bus *open_bus(int fd, bool is_server)
{
    sd_bus *bus = NULL;
    assert_true(sd_bus_new(&bus) >= 0 && sd_bus_set_fd(bus, fd, fd) >= 0 &&
                sd_bus_set_server(bus, is_server, (sd_id128_t){.bytes = {is_server}}) >= 0 &&
                sd_bus_start(bus) >= 0 && sd_bus_attach_event(bus, rig.loop, 0) >= 0);
    return bus;
}

static void start(const char *seat_name)
{
    static const struct injector_type fallback = {
        .kinds = ~0U, .send = send_to_fallback, .destroy = destroy_fallback};
    rig = (struct rig){.seat_name = seat_name,
                       .eis = eis_new(NULL),
                       .width = 200,
                       .silent_end = -1,
                       .fallback.type = &fallback,
                       .monitor = {.mapping_id = "left", .area = {100, 50}}};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_true(eis_setup_backend_fd(rig.eis) >= 0 && sd_event_new(&rig.loop) >= 0);
    rig.ours = open_bus(ends[0], false);
    rig.theirs = open_bus(ends[1], true);
    sd_bus_add_object(rig.theirs, NULL, "/", on_call, NULL);
    rig.injector = ei_injector_create(&(struct ei_setup){.loop = rig.loop,
                                                         .new_request = new_request,
                                                         .monitor = get_monitor,
                                                         .is_busy = is_busy,
                                                         .fallback = &rig.fallback,
                                                         .fallback_kinds = 1 << INPUT_LOCK});
}

static int stop(UNUSED void **state)
{
    rig.injector->type->destroy(rig.injector);
    serve();
    drop_seat();
    close_fd(&rig.silent_end);
    eis_unref(rig.eis);
    sd_bus_close_unref(rig.ours);
    sd_bus_close_unref(rig.theirs);
    sd_event_unref(rig.loop);
    return 0;
}

TEST(what_comes_before_the_answer_is_kept_for_either_way)
{
    start("seat");
    send_event(INPUT_KEY, 30, true);
    expect("+30 ");
    stop(NULL);
    start(NULL);
    send_event(INPUT_KEY, 30, true);
    expect("fallback30 ");
}

TEST(places_are_scaled_to_the_monitors_region)
{
    start("seat");
    const struct ei_monitor monitors[] = {{.mapping_id = "right", .area = {100, 50}},
                                          {.has_origin = true, .x = 200, .area = {200, 100}},
                                          {.has_origin = true, .area = {200, 100}},
                                          {.area = {400, 100}}};
    const char *const places[] = {"250,10 ", "225,5 ", "25,5 ", "25,5 "};
    for (size_t i = 0; i < ARRAY_SIZE(monitors); i++) {
        rig.monitor = monitors[i];
        send_event(INPUT_POINTER_TO, 0, false);
        expect(places[i]);
    }
}

TEST(a_click_on_its_way_to_a_replaced_device_lands_in_its_place)
{
    start("mutter default seat");
    settle();
    send_event(INPUT_POINTER_TO, 0, false);
    send_event(INPUT_BUTTON, BTN_LEFT, true);
    rig.width = 400;
    replace(&rig.absolute, EIS_DEVICE_CAP_POINTER_ABSOLUTE);
    expect("100,10 +button ");
    // A drag outlasts the next.
    replace(&rig.absolute, EIS_DEVICE_CAP_POINTER_ABSOLUTE);
    send_event(INPUT_BUTTON, BTN_LEFT, false);
    expect("-button ");
    assert_int_equal(rig.connections, 1);
}

TEST(a_key_that_is_down_on_a_replaced_keyboard_is_released)
{
    for (int is_mutter = 0; is_mutter < 2; is_mutter++) {
        if (is_mutter)
            stop(NULL);
        start(is_mutter ? "mutter default seat" : "seat");
        send_event(INPUT_KEY, 28, true);
        expect("+28 ");
        send_event(INPUT_KEY, 28, false);
        send_event(INPUT_KEY, 30, true);
        replace(&rig.keyboard, EIS_DEVICE_CAP_KEYBOARD);
        expect("-28 +30 ");
        assert_int_equal(rig.connections, 1 + is_mutter);
    }
}

TEST(a_paused_device_holds_up_the_others_only_for_a_while_and_gets_its_releases)
{
    start("seat");
    send_event(INPUT_KEY, 29, true);
    expect("+29 ");
    // libeis 1.4 pauses only a device that has had no events yet.
    replace(&rig.keyboard, EIS_DEVICE_CAP_KEYBOARD);
    eis_device_pause(rig.keyboard);
    settle();
    send_event(INPUT_KEY, 30, true);
    send_event(INPUT_KEY, 30, false);
    send_event(INPUT_KEY, 29, false);
    send_event(INPUT_BUTTON, BTN_LEFT, true);
    for (int64_t until = clock_now() + 30 * SECOND; !rig.log[0] && clock_now() < until; settle())
        usleep(50000);
    expect("+button ");
    eis_device_resume(rig.keyboard);
    expect("-29 ");
}

TEST(the_two_channels_wait_for_each_other)
{
    start("seat");
    settle();
    send_event(INPUT_KEY, 30, true);
    send_event(INPUT_LOCK, KEY_CAPSLOCK, true);
    send_event(INPUT_KEY, 30, false);
    expect("+30 fallback58 ");
    rig.is_busy = false;
    sd_bus_emit_signal(rig.theirs, "/", "a.b", "Answer", "");
    expect("-30 ");
}

TEST(a_compositor_that_hangs_costs_bounded_memory_and_no_release)
{
    start("seat");
    settle();
    int taken = 0;
    while (taken < 100000 && send_event(INPUT_KEY, 30, true))
        taken++;
    assert_in_range(taken, 1000, 10000);
    assert_true(send_event(INPUT_KEY, 30, false));
}

TEST(a_compositor_that_leaves_is_not_connected_to_again)
{
    for (int writes_first = 0; writes_first < 2; writes_first++) {
        if (writes_first)
            stop(NULL);
        start("mutter default seat");
        send_event(INPUT_KEY, 29, true);
        expect("+29 ");
        struct eis_client *client = eis_seat_get_client(rig.seat);
        if (!writes_first) {
            replace(&rig.keyboard, 0);
            while (sd_event_run(rig.loop, 0) > 0)
                continue;
        }
        eis_client_disconnect(client);
        send_event(INPUT_KEY, 30, true);
        send_event(INPUT_KEY, 31, true);
        for (int64_t until = clock_now() + 30 * SECOND; !rig.log[0] && clock_now() < until;)
            settle();
        expect("fallback30 fallback31 ");
        assert_int_equal(rig.connections, 1);
    }
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < 256; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

TEST(either_side_may_go_during_the_handshake)
{
#ifdef __SANITIZE_ADDRESS__
    __lsan_disable(); // libei's context is abandoned
#endif
    int before = count_descriptors();
    for (int ending = 0; ending < 3; ending++) {
        start("seat");
        rig.is_silent = true;
        send_event(INPUT_KEY, 30, true);
        rig.closes_at_once = ending == 0;
        settle();
        if (ending < 2) {
            close_fd(&rig.silent_end);
            expect("fallback30 ");
        }
        stop(NULL);
        assert_int_equal(count_descriptors(), before);
    }
    start(NULL);
}

#define CASE(name) cmocka_unit_test_teardown(name, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(what_comes_before_the_answer_is_kept_for_either_way),
        CASE(places_are_scaled_to_the_monitors_region),
        CASE(a_click_on_its_way_to_a_replaced_device_lands_in_its_place),
        CASE(a_key_that_is_down_on_a_replaced_keyboard_is_released),
        CASE(a_paused_device_holds_up_the_others_only_for_a_while_and_gets_its_releases),
        CASE(a_compositor_that_leaves_is_not_connected_to_again),
        CASE(either_side_may_go_during_the_handshake),
        CASE(the_two_channels_wait_for_each_other),
        CASE(a_compositor_that_hangs_costs_bounded_memory_and_no_release),
    };
    return RUN_TESTS(tests, argc, argv);
}
#else
static void any_case(UNUSED void **state)
{
    print_message("needs libei and libeis 1.4\n");
    skip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
