// A session of KWin's own screencast, which asks nobody. KWin offers it only to a program whose
// .desktop file names it.
//
// A virtual output lasts as long as its cast, and keeps its one mode of 60 Hz. So it is resized by
// making another, to which the windows move when the old one goes.
#include <kwin-protocol.h>
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/kwin/arranger.h"
#include "daemon/desktop/kwin/seat.h"
#include "daemon/desktop/wayland/connection.h"
#include "daemon/desktop/wayland/data_control.h"

// The name of our virtual monitor, whichever output it is at the moment.
#define VIRTUAL "virtual"
#define OUTPUT_PREFIX "punktd-"
#define NOT_ALLOWED                                                                     \
    "KWin keeps its screencast from this program: it must be the Exec of an installed " \
    "org.punktd.punktd.desktop"
// Fractional scaling counts in these parts, and KWin keeps no scale beyond the limit.
#define SCALE_PARTS 120.0
#define SCALE_MAX 5.0

struct cast {
    struct kwin *kwin;
    struct zkde_screencast_stream_unstable_v1 *stream; // NULL: there is no cast
    monitor_name monitor;
    uint32_t node;
    char suffix[64];  // of a virtual output's name; else empty
    struct size size; // likewise
};

struct kwin {
    struct session_setup setup;
    struct wayland_connection *connection;
    struct zkde_screencast_unstable_v1 *screencast;
    struct kde_output_order_v1 *order;
    monitor_name primary;
    bool order_is_complete;
    struct desktop_facts facts;

    struct kwin_seat *seat; // NULL until it has begun
    monitor_name first, pointed_at;
    bool stands_in; // for a real monitor, as none was on when it began
    struct cast casts[MONITORS_MAX];

    struct cast virtuals[2], *shown, *coming; // those two lead into `virtuals`, or are NULL
    struct wl_callback *round_trip;           // until the coming one's output is known
    struct mode_request mode;
    struct kwin_arranger *arranger;
};

static void end(struct kwin *kwin, const char *reason)
{
    kwin->setup.events->ended(kwin->setup.data, SESSION_FAILED, reason);
}

// KWin puts "Virtual-" before the name that it is given, except when it runs in a window.
static bool is_output_of(const struct cast *cast, const struct wayland_output *output)
{
    size_t whole = strlen(output->name), length = strlen(cast->suffix);
    return length <= whole && strcmp(output->name + whole - length, cast->suffix) == 0;
}

// NULL for a virtual output that is coming or going, or is another instance's.
static const char *name_of(const struct kwin *kwin, const struct wayland_output *output)
{
    if (!strstr(output->name, OUTPUT_PREFIX))
        return output->name;
    for (const struct cast *each = kwin->virtuals; each < kwin->virtuals + 2; each++) {
        if ((each == kwin->shown || kwin->setup.only_looks) && is_output_of(each, output))
            return VIRTUAL;
    }
    return NULL;
}

static struct wayland_output *find_output(const struct kwin *kwin, const char *monitor)
{
    struct wayland_output *output;
    wl_list_for_each (output, &kwin->connection->display->outputs, link) {
        const char *name = name_of(kwin, output);
        if (output->is_described && name && strcmp(name, monitor) == 0)
            return output;
    }
    return NULL;
}

static struct monitor_info describe(const struct kwin *kwin, const struct wayland_output *output)
{
    struct rect upright = wayland_output_upright(output);
    struct monitor_info info = {.size = {upright.width, upright.height},
                                .rate = output->millihertz / 1000.0,
                                .is_primary = strcmp(output->name, kwin->primary) == 0};
    TEXT_COPY(info.name, name_of(kwin, output));
    info.scale = round(SCALE_PARTS * info.size.width / output->place.width) / SCALE_PARTS;
    info.is_virtual = strcmp(info.name, VIRTUAL) == 0;
    return info;
}

static void tell_facts(struct kwin *kwin)
{
    const struct wayland_display *display = kwin->connection->display;
    const char *clipboard = data_control_protocol(display);
    struct desktop_facts *facts = &kwin->facts;
    *facts = (struct desktop_facts){
        .picture = "KWin's screencast",
        .input = kwin_seat_describe_input(display),
        .clipboard = clipboard ? clipboard : "none: no data-control",
        .resizing =
            "a virtual output follows the viewer, with [capture] monitor = virtual or no monitor",
        .can_add_monitor = !kwin->setup.is_headless};
    if (!facts->can_add_monitor)
        facts->resizing = "none: a headless KWin keeps the size of punktd-desktop's --monitor";
    struct wayland_output *output;
    wl_list_for_each (output, &display->outputs, link) {
        if (output->is_described && name_of(kwin, output) && facts->monitor_count < MONITORS_MAX)
            facts->monitors[facts->monitor_count++] = describe(kwin, output);
    }
    kwin->setup.events->found(kwin->setup.data, facts);
}

static void follow_place(struct kwin *kwin)
{
    const struct wayland_output *output = find_output(kwin, kwin->pointed_at);
    if (output)
        kwin_seat_point_at(kwin->seat, output->place);
}

static void point_at(void *session, const char *monitor)
{
    struct kwin *kwin = session;
    TEXT_COPY(kwin->pointed_at, monitor);
    follow_place(kwin);
}

static void close_cast(struct cast *cast)
{
    if (cast && cast->stream) {
        zkde_screencast_stream_unstable_v1_close(cast->stream);
        cast->stream = NULL;
    }
}

static void lose_cast(struct cast *cast, const char *reason)
{
    struct kwin *kwin = cast->kwin;
    close_cast(cast);
    if (cast == kwin->coming)
        kwin->coming = NULL;
    if (strcmp(cast->monitor, kwin->first) == 0)
        end(kwin, reason);
    else
        log_debug("%s", reason);
}

static void on_closed(void *data, UNUSED struct zkde_screencast_stream_unstable_v1 *stream)
{
    lose_cast(data, "KWin has ended the screen cast");
}

static void on_failed(void *data, UNUSED struct zkde_screencast_stream_unstable_v1 *stream,
                      const char *message)
{
    struct cast *cast = data;
    struct error reason;
    error_set(&reason, "waiting for KWin: it cannot %s %s: %s",
              cast->suffix[0] ? "add monitor" : "cast", cast->monitor, message);
    lose_cast(cast, reason.text);
}

static bool has_requested_size(const struct kwin *kwin)
{
    return size_equal(kwin->shown->size, kwin->mode.size);
}

static void fit_virtual(struct kwin *kwin);

static void tell_ready(const struct cast *cast)
{
    struct capture_target target = {.id = cast->node, .resizable = cast->suffix[0]};
    TEXT_COPY(target.monitor, cast->monitor);
    cast->kwin->setup.events->ready(cast->kwin->setup.data, &target);
}

// The new output takes the old one's place, so that KWin finds it the nearest for the windows.
static void on_virtual_described(void *data, struct wl_callback *callback, UNUSED uint32_t serial)
{
    struct kwin *kwin = data;
    wl_callback_destroy(callback);
    kwin->round_trip = NULL;
    if (!kwin->coming)
        return;
    struct cast *replaced = kwin->shown;
    const struct wayland_output *old = find_output(kwin, VIRTUAL);
    kwin->shown = kwin->coming;
    kwin->coming = NULL;
    const struct wayland_output *output = find_output(kwin, VIRTUAL);
    if (old && output)
        kwin_arranger_request(kwin->arranger, output->name, kwin->mode.scale, old->place.x,
                              old->place.y);
    controls_grant_resize(kwin->setup.controls);
    tell_facts(kwin);
    follow_place(kwin);
    tell_ready(kwin->shown);
    close_cast(replaced);
    if (!old || !has_requested_size(kwin))
        fit_virtual(kwin);
}

static void on_created(void *data, UNUSED struct zkde_screencast_stream_unstable_v1 *stream,
                       uint32_t node)
{
    static const struct wl_callback_listener listener = {on_virtual_described};
    struct cast *cast = data;
    struct kwin *kwin = cast->kwin;
    cast->node = node;
    if (cast != kwin->coming) {
        tell_ready(cast);
    } else if (!kwin->round_trip) {
        kwin->round_trip = wl_display_sync(kwin->connection->display->proxy);
        wl_callback_add_listener(kwin->round_trip, &listener, kwin);
    }
}

static uint32_t pointer_mode(const struct kwin *kwin)
{
    return kwin->setup.config->cursor ? ZKDE_SCREENCAST_UNSTABLE_V1_POINTER_METADATA
                                      : ZKDE_SCREENCAST_UNSTABLE_V1_POINTER_HIDDEN;
}

static void begin_cast(struct cast *cast, struct kwin *kwin, const char *monitor,
                       struct zkde_screencast_stream_unstable_v1 *stream)
{
    static const struct zkde_screencast_stream_unstable_v1_listener listener = {
        on_closed, on_created, on_failed};
    cast->kwin = kwin;
    cast->stream = stream;
    TEXT_COPY(cast->monitor, monitor);
    zkde_screencast_stream_unstable_v1_add_listener(stream, &listener, cast);
}

// At scale 1, since KWin 5 multiplies the size by the scale and KWin 6.3 does not.
static void add_virtual(struct kwin *kwin)
{
    struct cast *cast = kwin->coming = &kwin->virtuals[kwin->shown == &kwin->virtuals[0]];
    cast->size = kwin->mode.size;
    begin_cast(cast, kwin, VIRTUAL,
               zkde_screencast_unstable_v1_stream_virtual_output(
                   kwin->screencast, cast->suffix, cast->size.width, cast->size.height,
                   wl_fixed_from_int(1), pointer_mode(kwin)));
}

static void fit_virtual(struct kwin *kwin)
{
    if (!kwin->shown || kwin->coming)
        return;
    const struct wayland_output *output = find_output(kwin, VIRTUAL);
    if (!has_requested_size(kwin))
        add_virtual(kwin);
    else if (output)
        kwin_arranger_request(kwin->arranger, output->name, kwin->mode.scale, output->place.x,
                              output->place.y);
}

static void set_mode(void *session, UNUSED const char *monitor, const struct mode_request *mode)
{
    struct kwin *kwin = session;
    double scale = kwin->mode.scale;
    if (mode->size.width)
        kwin->mode.size = mode->size;
    if (mode->scale > 0)
        kwin->mode.scale = round(fmin(fmax(mode->scale, 1), SCALE_MAX) * SCALE_PARTS) / SCALE_PARTS;
    if (kwin->mode.scale != scale || !has_requested_size(kwin))
        fit_virtual(kwin);
}

static void close_monitor(void *session, const char *monitor)
{
    struct kwin *kwin = session;
    for (int i = 0; i < MONITORS_MAX; i++) {
        if (strcmp(kwin->casts[i].monitor, monitor) == 0)
            close_cast(&kwin->casts[i]);
    }
}

static void open_monitor(void *session, const char *monitor)
{
    struct kwin *kwin = session;
    const struct wayland_output *output = find_output(kwin, monitor);
    close_monitor(kwin, monitor);
    for (int i = 0; output && i < MONITORS_MAX; i++) {
        if (!kwin->casts[i].stream) {
            begin_cast(&kwin->casts[i], kwin, monitor,
                       zkde_screencast_unstable_v1_stream_output(kwin->screencast, output->proxy,
                                                                 pointer_mode(kwin)));
            return;
        }
    }
}

static void begin(struct kwin *kwin)
{
    const char *wanted = kwin->setup.config->monitor;
    kwin->stands_in = strcmp(wanted, "auto") == 0 && kwin->facts.monitor_count == 0;
    bool is_virtual = kwin->stands_in || strcmp(wanted, VIRTUAL) == 0;
    struct error error;
    const struct monitor_info *monitor =
        is_virtual ? NULL : desktop_facts_find(&kwin->facts, wanted, &error);
    if (!is_virtual && !monitor) {
        end(kwin, error.text);
        return;
    }
    TEXT_COPY(kwin->first, is_virtual ? VIRTUAL : monitor->name);
    kwin->seat = kwin_seat_create(&kwin->setup, kwin->connection->display);
    point_at(kwin, kwin->first);
    if (is_virtual) {
        kwin->arranger = kwin_arranger_create(kwin->connection->display);
        kwin->mode =
            (struct mode_request){.size = config_monitor_size(kwin->setup.config), .scale = 1};
        add_virtual(kwin);
    } else {
        open_monitor(kwin, kwin->first);
    }
}

static bool has_real_monitor(const struct desktop_facts *facts)
{
    for (int i = 0; i < facts->monitor_count; i++) {
        if (!facts->monitors[i].is_virtual)
            return true;
    }
    return false;
}

static void on_outputs_changed(void *data)
{
    struct kwin *kwin = data;
    if (!kwin->screencast || (kwin->order && !kwin->order_is_complete))
        return;
    tell_facts(kwin);
    if (kwin->setup.only_looks)
        return;
    if (!kwin->seat) {
        begin(kwin);
    } else if (kwin->stands_in && has_real_monitor(&kwin->facts)) {
        end(kwin, "a monitor is on again");
    } else {
        follow_place(kwin);
    }
}

// The primary monitor comes first.
static void on_order(void *data, UNUSED struct kde_output_order_v1 *order, const char *name)
{
    struct kwin *kwin = data;
    if (kwin->order_is_complete || !kwin->primary[0])
        TEXT_COPY(kwin->primary, name);
    kwin->order_is_complete = false;
}

static void on_order_done(void *data, UNUSED struct kde_output_order_v1 *order)
{
    ((struct kwin *)data)->order_is_complete = true;
    on_outputs_changed(data);
}

// If the portal takes over, this log line is the only explanation of its dialog.
static void end_absent(struct kwin *kwin)
{
    static bool has_explained;
    bool is_kwin = wayland_version(kwin->connection->display, "org_kde_plasma_shell") > 0;
    if (is_kwin && !has_explained)
        log_info(NOT_ALLOWED);
    has_explained |= is_kwin;
    kwin->setup.events->ended(kwin->setup.data, SESSION_ABSENT,
                              is_kwin ? NOT_ALLOWED : "the compositor is not KWin");
}

static void on_ready(void *data)
{
    static const struct kde_output_order_v1_listener listener = {on_order, on_order_done};
    struct kwin *kwin = data;
    struct wayland_display *display = kwin->connection->display;
    if (wayland_version(display, zkde_screencast_unstable_v1_interface.name) <
        ZKDE_SCREENCAST_UNSTABLE_V1_STREAM_VIRTUAL_OUTPUT_SINCE_VERSION) {
        end_absent(kwin);
        return;
    }
    kwin->screencast = wayland_bind(display, &zkde_screencast_unstable_v1_interface, 2);
    kwin->order = wayland_bind(display, &kde_output_order_v1_interface, 1);
    if (kwin->order)
        kde_output_order_v1_add_listener(kwin->order, &listener, kwin);
    on_outputs_changed(kwin);
}

static void on_lost(void *data, const char *reason)
{
    struct kwin *kwin = data;
    kwin->setup.events->ended(kwin->setup.data, kwin->screencast ? SESSION_FAILED : SESSION_ABSENT,
                              reason);
}

static void *create(const struct session_setup *setup)
{
    static const struct wayland_connection_events events = {{on_ready, on_outputs_changed},
                                                            on_lost};
    struct kwin *kwin = NEW(struct kwin);
    struct error error;
    kwin->setup = *setup;
    for (int i = 0; i < 2; i++)
        snprintf(kwin->virtuals[i].suffix, sizeof kwin->virtuals[i].suffix,
                 OUTPUT_PREFIX "%.32s-%d", setup->instance, i + 1);
    kwin->connection = wayland_connect(setup->loop, setup->address.wayland, &events, kwin, &error);
    if (!kwin->connection)
        on_lost(kwin, error.text);
    return kwin;
}

static void destroy(void *session)
{
    struct kwin *kwin = session;
    for (int i = 0; i < MONITORS_MAX; i++)
        wayland_forget(kwin->casts[i].stream);
    for (size_t i = 0; i < ARRAY_SIZE(kwin->virtuals); i++)
        wayland_forget(kwin->virtuals[i].stream);
    kwin_seat_destroy(kwin->seat);
    kwin_arranger_destroy(kwin->arranger);
    wayland_forget(kwin->round_trip);
    wayland_forget(kwin->order);
    wayland_forget(kwin->screencast);
    wayland_disconnect(kwin->connection);
    free(kwin);
}

const struct session_type kwin_session = {
    .name = "wayland",
    .title = "KWin",
    .needs = NEEDS_WAYLAND,
    .types_by_pasting = true,
    .create = create,
    .destroy = destroy,
    .open_monitor = open_monitor,
    .close_monitor = close_monitor,
    .point_at = point_at,
    .set_mode = set_mode,
};
