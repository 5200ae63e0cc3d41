#include "daemon/desktop/libei/devices.h"

#include <fcntl.h>
#include <libei.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/timer.h"
#include "picture/rect.h"

// For applications to hear that the seat has got a touchscreen.
#define NEW_TOUCHSCREEN_DELAY (250 * MILLISECOND)

enum {
    RESUMED_MAX = 16,
    FINGERS_MAX = 32, // Mutter's
    NOTCH = 120,
    STEPS_MAX = 100, // Mutter makes an event of each
};

struct ei_devices {
    struct ei *ei;
    // libei 1.3.901 crashes if it disconnects before its handshake is done, whoever ends it.
    bool has_shaken_hands;
    int socket, its_socket; // copies of one
    sd_event_source *source;
    struct timer wake;
    const struct ei_devices_events *events;
    void *data;

    struct ei_seat *seat;
    struct ei_device *resumed[RESUMED_MAX]; // with gaps
    uint32_t sequence;
    struct keysyms *keysyms;
    int64_t touch_from; // 0 until there has been a touchscreen
    struct ei_touch *fingers[FINGERS_MAX];
};

bool ei_devices_have_seat(const struct ei_devices *devices)
{
    return devices->seat;
}

bool ei_devices_are_mutters(const struct ei_devices *devices)
{
    const char *name = devices->seat ? ei_seat_get_name(devices->seat) : NULL;
    return name && strncmp(name, "mutter", strlen("mutter")) == 0;
}

struct keysyms *ei_devices_keysyms(const struct ei_devices *devices)
{
    return devices->keysyms;
}

static struct ei_device *find_with(const struct ei_devices *devices,
                                   enum ei_device_capability needed,
                                   enum ei_device_capability preferred)
{
    struct ei_device *found = NULL;
    for (int i = 0; i < RESUMED_MAX; i++) {
        struct ei_device *device = devices->resumed[i];
        if (device && ei_device_has_capability(device, needed) &&
            (!found || ei_device_has_capability(device, preferred)))
            found = device;
    }
    return found;
}

// It is asked for with the first touch. Any sooner would bring GNOME's keyboard onto the screen of
// those who never touch.
static struct ei_device *find_touchscreen(struct ei_devices *devices)
{
    if (devices->seat)
        ei_seat_bind_capabilities(devices->seat, EI_DEVICE_CAP_TOUCH, NULL);
    return clock_now() < devices->touch_from
               ? NULL
               : find_with(devices, EI_DEVICE_CAP_TOUCH, EI_DEVICE_CAP_TOUCH);
}

// Buttons go to the relative pointer, since the absolute one is replaced at each change of a
// monitor, even in the middle of a drag.
struct ei_device *ei_devices_find(struct ei_devices *devices, enum input_kind kind)
{
    switch (kind) {
    case INPUT_KEY:
    case INPUT_KEYSYM:
        return find_with(devices, EI_DEVICE_CAP_KEYBOARD, EI_DEVICE_CAP_KEYBOARD);
    case INPUT_BUTTON:
        return find_with(devices, EI_DEVICE_CAP_BUTTON, EI_DEVICE_CAP_POINTER);
    case INPUT_POINTER_TO:
        return find_with(devices, EI_DEVICE_CAP_POINTER_ABSOLUTE, EI_DEVICE_CAP_POINTER_ABSOLUTE);
    case INPUT_POINTER_BY:
        return find_with(devices, EI_DEVICE_CAP_POINTER, EI_DEVICE_CAP_POINTER);
    case INPUT_WHEEL_STEPS:
    case INPUT_WHEEL_SMOOTH:
    case INPUT_WHEEL_FINE:
        return find_with(devices, EI_DEVICE_CAP_SCROLL, EI_DEVICE_CAP_POINTER);
    case INPUT_TOUCH:
        return find_touchscreen(devices);
    default:
        return NULL;
    }
}

static struct rect rect_around(struct rect a, struct rect b)
{
    int x = min_int(a.x, b.x), y = min_int(a.y, b.y);
    return (struct rect){x, y, max_int(a.x + a.width, b.x + b.width) - x,
                         max_int(a.y + a.height, b.y + b.height) - y};
}

static struct rect find_region(struct ei_device *device, const struct ei_monitor *monitor)
{
    struct rect all = {0}, same_size = {0};
    struct ei_region *region;
    for (size_t i = 0; (region = ei_device_get_region(device, i)); i++) {
        struct rect rect = {ei_region_get_x(region), ei_region_get_y(region),
                            ei_region_get_width(region), ei_region_get_height(region)};
        const char *id = ei_region_get_mapping_id(region);
        if ((id && strcmp(id, monitor->mapping_id) == 0) ||
            (monitor->has_origin && rect.x == monitor->x && rect.y == monitor->y))
            return rect;
        if (rect.width == monitor->area.width && rect.height == monitor->area.height)
            same_size = rect;
        all = i ? rect_around(all, rect) : rect;
    }
    return same_size.width ? same_size : all;
}

static void lift_finger(struct ei_devices *devices, uint32_t finger)
{
    if (devices->fingers[finger])
        devices->fingers[finger] = ei_touch_unref(devices->fingers[finger]); // which lifts it
}

static void send_place(struct ei_devices *devices, struct ei_device *device,
                       const struct input_event *event, const struct ei_monitor *monitor)
{
    struct rect region = find_region(device, monitor);
    double x = region.x + event->x * region.width, y = region.y + event->y * region.height;
    if (event->kind == INPUT_POINTER_TO) {
        ei_device_pointer_motion_absolute(device, x, y);
    } else if (event->code >= FINGERS_MAX) {
        return;
    } else if (!event->pressed) {
        lift_finger(devices, event->code);
    } else if (devices->fingers[event->code]) {
        ei_touch_motion(devices->fingers[event->code], x, y);
    } else {
        devices->fingers[event->code] = ei_device_touch_new(device);
        ei_touch_down(devices->fingers[event->code], x, y);
    }
}

static int32_t in_parts(double notches)
{
    return clamp_int((int)lround(notches * NOTCH), -STEPS_MAX * NOTCH, STEPS_MAX * NOTCH);
}

void ei_devices_send(struct ei_devices *devices, struct ei_device *device,
                     const struct input_event *event, const struct ei_monitor *monitor)
{
    if (event->kind == INPUT_KEY)
        ei_device_keyboard_key(device, event->code, event->pressed);
    else if (event->kind == INPUT_BUTTON)
        ei_device_button_button(device, event->code, event->pressed);
    else if (event->kind == INPUT_POINTER_BY)
        ei_device_pointer_motion(device, event->x, event->y);
    else if (event->kind == INPUT_POINTER_TO || event->kind == INPUT_TOUCH)
        send_place(devices, device, event, monitor);
    else if (event->kind != INPUT_WHEEL_SMOOTH)
        ei_device_scroll_discrete(device, in_parts(event->x), in_parts(event->y));
    else if (event->x != 0 || event->y != 0)
        ei_device_scroll_delta(device, event->x, event->y);
    else
        ei_device_scroll_stop(device, true, true);
    ei_device_frame(device, ei_now(devices->ei));
}

// When a write fails, libei queues its events with nothing to wake the loop, and takes no ping.
static bool notice_disconnect(struct ei_devices *devices)
{
    struct ei_event *event = ei_peek_event(devices->ei);
    if (!event)
        return false;
    ei_event_unref(event);
    timer_start(&devices->wake, 0);
    return true;
}

void ei_devices_ping(struct ei_devices *devices)
{
    if (notice_disconnect(devices))
        return;
    struct ei_ping *ping = ei_new_ping(devices->ei);
    ei_ping(ping);
    ei_ping_unref(ping);
    notice_disconnect(devices);
}

static void add_seat(struct ei_devices *devices, struct ei_seat *seat)
{
    devices->seat = ei_seat_ref(seat);
    ei_seat_bind_capabilities(seat, EI_DEVICE_CAP_KEYBOARD, EI_DEVICE_CAP_POINTER,
                              EI_DEVICE_CAP_POINTER_ABSOLUTE, EI_DEVICE_CAP_BUTTON,
                              EI_DEVICE_CAP_SCROLL, NULL);
}

static void add_device(struct ei_devices *devices, struct ei_device *device)
{
    struct ei_keymap *keymap = ei_device_keyboard_get_keymap(device);
    if (keymap && ei_keymap_get_type(keymap) == EI_KEYMAP_TYPE_XKB) {
        keysyms_destroy(devices->keysyms);
        devices->keysyms = keysyms_create(ei_keymap_get_fd(keymap), ei_keymap_get_size(keymap));
    }
    if (!devices->touch_from && ei_device_has_capability(device, EI_DEVICE_CAP_TOUCH))
        devices->touch_from = clock_now() + NEW_TOUCHSCREEN_DELAY;
}

static void resume_device(struct ei_devices *devices, struct ei_device *device)
{
    for (int i = 0; i < RESUMED_MAX; i++) {
        if (!devices->resumed[i]) {
            devices->resumed[i] = ei_device_ref(device);
            ei_device_start_emulating(device, ++devices->sequence);
            devices->events->resumed(devices->data);
            return;
        }
    }
}

static void stop_device(struct ei_devices *devices, struct ei_device *device, bool is_removed)
{
    devices->events->stopped(devices->data, device, is_removed);
    for (int i = 0; is_removed && i < FINGERS_MAX; i++) {
        if (devices->fingers[i] && ei_touch_get_device(devices->fingers[i]) == device)
            lift_finger(devices, i);
    }
    for (int i = 0; i < RESUMED_MAX; i++) {
        if (devices->resumed[i] == device)
            devices->resumed[i] = ei_device_unref(device);
    }
}

static void handle(struct ei_devices *devices, struct ei_event *event)
{
    enum ei_event_type type = ei_event_get_type(event);
    if (type == EI_EVENT_CONNECT)
        devices->has_shaken_hands = true;
    else if (type == EI_EVENT_SEAT_ADDED && !devices->seat)
        add_seat(devices, ei_event_get_seat(event));
    else if (type == EI_EVENT_SEAT_REMOVED && ei_event_get_seat(event) == devices->seat)
        devices->seat = ei_seat_unref(devices->seat);
    else if (type == EI_EVENT_DEVICE_ADDED)
        add_device(devices, ei_event_get_device(event));
    else if (type == EI_EVENT_DEVICE_RESUMED)
        resume_device(devices, ei_event_get_device(event));
    else if (type == EI_EVENT_DEVICE_PAUSED || type == EI_EVENT_DEVICE_REMOVED)
        stop_device(devices, ei_event_get_device(event), type == EI_EVENT_DEVICE_REMOVED);
    else if (type == EI_EVENT_KEYBOARD_MODIFIERS)
        keysyms_set_layout(devices->keysyms, ei_event_keyboard_get_xkb_group(event));
    else if (type == EI_EVENT_PONG)
        devices->events->answered(devices->data);
}

static bool has_hung_up(int socket)
{
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) != 0;
}

static void dispatch(void *data)
{
    struct ei_devices *devices = data;
    bool is_disconnected = !devices->has_shaken_hands && has_hung_up(devices->socket);
    if (!is_disconnected)
        ei_dispatch(devices->ei);
    for (struct ei_event *event; (event = ei_get_event(devices->ei)); ei_event_unref(event)) {
        is_disconnected |= ei_event_get_type(event) == EI_EVENT_DISCONNECT;
        handle(devices, event);
    }
    devices->events->dispatched(devices->data, is_disconnected);
}

static int on_io(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t flags, void *data)
{
    dispatch(data);
    return 0;
}

static void on_log(UNUSED struct ei *ei, UNUSED enum ei_log_priority priority, const char *message,
                   UNUSED struct ei_log_context *context)
{
    log_debug("libei: %s", message);
}

struct ei_devices *ei_devices_create(sd_event *loop, int fd, const struct ei_devices_events *events,
                                     void *data)
{
    if (has_hung_up(fd))
        return NULL;
    struct ei_devices *devices = NEW(struct ei_devices);
    *devices = (struct ei_devices){.ei = ei_new_sender(NULL),
                                   .socket = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                   .its_socket = fcntl(fd, F_DUPFD_CLOEXEC, 0),
                                   .events = events,
                                   .data = data};
    timer_init(&devices->wake, loop, dispatch, devices);
    if (devices->ei && devices->socket >= 0 && devices->its_socket >= 0) {
        ei_log_set_handler(devices->ei, on_log);
        ei_log_set_priority(devices->ei, EI_LOG_PRIORITY_WARNING); // below it, keys are logged
        ei_configure_name(devices->ei, "punktd");
        if (ei_setup_backend_fd(devices->ei, devices->its_socket) >= 0 &&
            sd_event_add_io(loop, &devices->source, ei_get_fd(devices->ei), EPOLLIN, on_io,
                            devices) >= 0)
            return devices;
    }
    ei_devices_destroy(devices);
    return NULL;
}

// In place of ei_unref, at the cost of libei's few hundred bytes. It closes its socket by itself if
// a write fails.
static void abandon(struct ei_devices *devices)
{
    struct stat ours, its;
    if (fstat(devices->socket, &ours) == 0 && fstat(devices->its_socket, &its) == 0 &&
        ours.st_dev == its.st_dev && ours.st_ino == its.st_ino)
        close(devices->its_socket);
    if (devices->ei)
        close(ei_get_fd(devices->ei));
}

void ei_devices_destroy(struct ei_devices *devices)
{
    if (!devices)
        return;
    sd_event_source_disable_unref(devices->source);
    timer_finish(&devices->wake);
    for (int i = 0; i < FINGERS_MAX; i++)
        lift_finger(devices, i);
    for (int i = 0; i < RESUMED_MAX; i++)
        ei_device_unref(devices->resumed[i]);
    ei_seat_unref(devices->seat);
    if (devices->has_shaken_hands)
        ei_unref(devices->ei);
    else
        abandon(devices);
    close_fd(&devices->socket);
    keysyms_destroy(devices->keysyms);
    free(devices);
}
