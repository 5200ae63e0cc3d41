#include "daemon/desktop/kwin/seat.h"

#include <kwin-protocol.h>
#include <libgen.h>

#include "base/text.h"
#include "daemon/desktop/kwin/fake_input.h"
#include "daemon/desktop/wayland/data_control.h"

enum {
    ALL_DEVICES = 7, // the portal's bits
    FAKE_INPUT_OF_PLASMA_6 = 5,
};

struct kwin_seat {
    // The clipboard's own functions, but for `offer`.
    struct clipboard_type clipboard_type;
    void (*offer)(struct clipboard_backend *backend, const char *const *types);
    // Fake input, as libei's fallback.
    struct injector fallback, *fake_input;

    struct controls *controls;
    struct wayland_display *display;
    sd_bus *bus; // may be NULL
    struct ei_monitor monitor;
    uint32_t layout;
    struct wl_callback *round_trip; // libei's events must not overtake what was asked before it
};

static void on_round_trip(void *data, struct wl_callback *callback, UNUSED uint32_t serial)
{
    wl_callback_destroy(callback);
    ((struct kwin_seat *)data)->round_trip = NULL;
}

static void start_round_trip(struct kwin_seat *seat)
{
    static const struct wl_callback_listener listener = {on_round_trip};
    if (!wayland_display_flush(seat->display) && seat->round_trip)
        return;
    wayland_forget(seat->round_trip);
    seat->round_trip = wl_display_sync(seat->display->proxy);
    wl_callback_add_listener(seat->round_trip, &listener, seat);
}

static void offer(struct clipboard_backend *backend, const char *const *types)
{
    struct kwin_seat *seat = (struct kwin_seat *)backend->type;
    seat->offer(backend, types);
    start_round_trip(seat);
}

static void give_clipboard(struct kwin_seat *seat)
{
    struct clipboard_backend *backend = data_control_create(seat->display);
    if (!backend)
        return;
    seat->clipboard_type = *backend->type;
    seat->offer = backend->type->offer;
    seat->clipboard_type.offer = offer;
    backend->type = &seat->clipboard_type;
    controls_take_clipboard(seat->controls, backend);
}

static bool send_fake(struct injector *fallback, const struct input_event *event)
{
    struct kwin_seat *seat = wl_container_of(fallback, seat, fallback);
    bool is_sent = seat->fake_input->type->send(seat->fake_input, event);
    if (is_sent && event->kind == INPUT_LOCK)
        start_round_trip(seat);
    return is_sent;
}

static void destroy_fake(struct injector *fallback)
{
    struct kwin_seat *seat = wl_container_of(fallback, seat, fallback);
    seat->fake_input->type->destroy(seat->fake_input);
}

static sd_bus_message *new_ei_request(void *data)
{
    static const struct bus_object eis = {"org.kde.KWin", "/org/kde/KWin/EIS/RemoteDesktop",
                                          "org.kde.KWin.EIS.RemoteDesktop"};
    struct kwin_seat *seat = data;
    sd_bus_message *call = NULL;
    if (!seat->bus || bus_new_call(seat->bus, &call, &eis, "connectToEIS") < 0 ||
        sd_bus_message_append(call, "i", ALL_DEVICES) < 0)
        return sd_bus_message_unref(call);
    return call;
}

static struct ei_monitor get_monitor(void *data)
{
    return ((struct kwin_seat *)data)->monitor;
}

static bool is_busy(void *data)
{
    return ((struct kwin_seat *)data)->round_trip;
}

static int on_layout(sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    sd_bus_message_read(message, "u", &((struct kwin_seat *)data)->layout);
    return 0;
}

// Of the active layout, KWin tells only the window that has the focus, and the bus.
static void connect_bus(struct kwin_seat *seat, const struct session_setup *setup)
{
    static const struct bus_object layouts = {"org.kde.keyboard", "/Layouts",
                                              "org.kde.KeyboardLayouts"};
    char socket[sizeof setup->address.wayland];
    TEXT_COPY(socket, setup->address.wayland);
    if (bus_connect(&seat->bus, setup->loop, setup->is_headless ? dirname(socket) : "") < 0)
        return;
    sd_bus_match_signal_async(seat->bus, NULL, layouts.name, layouts.path, layouts.interface,
                              "layoutChanged", on_layout, NULL, seat);
    bus_call(seat->bus, &layouts, "getLayout", on_layout, seat, "");
}

static void give_input(struct kwin_seat *seat, const struct session_setup *setup)
{
    static const struct injector_type type = {
        .kinds = ~0U, .send = send_fake, .destroy = destroy_fake};
    seat->fake_input = fake_input_create(seat->display, &seat->monitor, &seat->layout);
    if (!seat->fake_input) {
        controls_lack_input(seat->controls, "KWin does not offer org_kde_kwin_fake_input");
        return;
    }
    seat->fallback = (struct injector){
        .type = &type, .lacks = ~seat->fake_input->type->kinds | seat->fake_input->lacks};
    // The KWin on the login's bus is the one at the desk.
    if (!(setup->address.has_login && setup->address.wayland_is_own))
        connect_bus(seat, setup);
    controls_take_injector(
        seat->controls, ei_injector_create(&(struct ei_setup){.loop = setup->loop,
                                                              .data = seat,
                                                              .new_request = new_ei_request,
                                                              .monitor = get_monitor,
                                                              .is_busy = is_busy,
                                                              .layout = &seat->layout,
                                                              .fallback = &seat->fallback,
                                                              .fallback_kinds = 1 << INPUT_LOCK}));
}

struct kwin_seat *kwin_seat_create(const struct session_setup *setup,
                                   struct wayland_display *display)
{
    struct kwin_seat *seat = NEW(struct kwin_seat);
    seat->controls = setup->controls;
    seat->display = display;
    if (setup->wanted.input)
        give_input(seat, setup);
    if (setup->wanted.clipboard)
        give_clipboard(seat);
    return seat;
}

void kwin_seat_destroy(struct kwin_seat *seat)
{
    if (!seat)
        return;
    wayland_forget(seat->round_trip);
    sd_bus_close_unref(seat->bus);
    free(seat);
}

void kwin_seat_point_at(struct kwin_seat *seat, struct rect place)
{
    seat->monitor = (struct ei_monitor){
        .has_origin = true, .x = place.x, .y = place.y, .area = {place.width, place.height}};
    controls_set_area(seat->controls, seat->monitor.area);
}

const char *kwin_seat_describe_input(const struct wayland_display *display)
{
    uint32_t version = wayland_version(display, org_kde_kwin_fake_input_interface.name);
    if (HAVE_LIBEI && version >= FAKE_INPUT_OF_PLASMA_6)
        return "libei, or KWin's fake input before Plasma 6.1";
    return version ? "KWin's fake input" : "none: install punktd's .desktop file";
}
