// sway, Hyprland, labwc, niri and their kin, through the compositor's own protocols. They ask
// nobody's permission. The engine makes a connection of its own for the pictures.
#include "daemon/desktop/session.h"

#include <fcntl.h>
#include <math.h>

#include "base/text.h"
#include "daemon/desktop/wayland/data_control.h"
#include "daemon/desktop/wayland/injector.h"
#include "daemon/desktop/wayland/modes.h"

struct wayland_session {
    struct session_setup setup;
    enum {
        STATE_CONNECTING,
        STATE_READY,
        STATE_ENDED
    } state;
    struct wayland_connection *connection;
    struct modes *modes;
    struct desktop_facts facts;
    monitor_name chosen, pointed_at;
};

static void end(struct wayland_session *session, enum session_end how, const char *reason)
{
    if (session->state == STATE_ENDED)
        return;
    session->state = STATE_ENDED;
    session->setup.events->ended(session->setup.data, how, reason);
}

// wlroots and Hyprland name the outputs that have no screen like this.
static bool is_virtual(const struct wayland_session *session, const struct wayland_output *output)
{
    return session->setup.is_headless || strncmp(output->name, "HEADLESS-", 9) == 0;
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const struct monitor_info *)a)->name,
                      ((const struct monitor_info *)b)->name);
}

// Wayland has no primary monitor, and a compositor's own order is that in which they came.
static void list_monitors(struct wayland_session *session)
{
    struct desktop_facts *facts = &session->facts;
    const struct wayland_output *output;
    facts->monitor_count = 0;
    wl_list_for_each (output, &session->connection->display->outputs, link) {
        if (!output->is_described || facts->monitor_count == MONITORS_MAX)
            continue;
        struct rect upright = wayland_output_upright(output);
        struct monitor_info *monitor = &facts->monitors[facts->monitor_count++];
        *monitor =
            (struct monitor_info){.size = {upright.width, upright.height},
                                  .rate = output->millihertz / 1000.0,
                                  .scale = round(100.0 * upright.width / output->place.width) / 100,
                                  .is_virtual = is_virtual(session, output)};
        TEXT_COPY(monitor->name, output->name);
    }
    qsort(facts->monitors, facts->monitor_count, sizeof *facts->monitors, compare_names);
    session->setup.events->found(session->setup.data, facts);
}

// Returns false if it has no way to the picture.
static bool describe(struct desktop_facts *facts, const struct wayland_display *display)
{
    const char *clipboard = data_control_protocol(display);
    facts->picture = wayland_has_image_copy(display) ? "ext-image-copy-capture" : "wlr-screencopy";
    facts->input = wayland_injector_is_offered(display)
                       ? "a virtual keyboard and pointer"
                       : "uinput, as the compositor offers no virtual keyboard and pointer";
    facts->clipboard = clipboard ? clipboard : "none: the compositor lacks data-control";
    facts->resizing = modes_are_offered(display)
                          ? "wlr-output-management, for headless outputs"
                          : "none: the compositor lacks wlr-output-management";
    return wayland_has_image_copy(display) || wayland_has_screencopy(display);
}

static void open_monitor(void *data, const char *name)
{
    struct wayland_session *session = data;
    const struct monitor_info *monitor = desktop_facts_named(&session->facts, name);
    if (!monitor)
        return;
    struct capture_target target = {.kind = SOURCE_KIND_WAYLAND,
                                    .resizable = monitor->is_virtual && session->modes};
    TEXT_COPY(target.monitor, monitor->name);
    TEXT_COPY(target.display, session->setup.address.wayland);
    if (target.resizable)
        controls_grant_resize(session->setup.controls);
    session->setup.events->ready(session->setup.data, &target);
}

static void tell_area(struct wayland_session *session)
{
    const struct monitor_info *monitor = desktop_facts_named(&session->facts, session->pointed_at);
    controls_set_area(session->setup.controls, monitor ? monitor->size : (struct size){0});
}

static void point_at(void *data, const char *monitor)
{
    struct wayland_session *session = data;
    TEXT_COPY(session->pointed_at, monitor);
    tell_area(session);
}

static void set_mode(void *data, const char *monitor, const struct mode_request *mode)
{
    struct wayland_session *session = data;
    if (session->modes)
        modes_request(session->modes, monitor, mode);
}

static void take_controls(struct wayland_session *session)
{
    const struct session_setup *setup = &session->setup;
    struct wayland_display *display = session->connection->display;
    session->modes = modes_create(display);
    if (setup->wanted.clipboard)
        controls_take_clipboard(setup->controls, data_control_create(display));
    if (!setup->wanted.input)
        return;
    struct error error;
    struct injector *injector =
        wayland_injector_create(session->connection, session->pointed_at, &error);
    if (injector)
        controls_take_injector(setup->controls, injector);
    else
        controls_lack_input(setup->controls, error.text);
}

// waypipe passes on the compositor of another machine, as `ssh -X` does an X server.
static bool is_forwarded(const struct wayland_display *display)
{
    char path[32], name[16] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", wayland_peer(display));
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read(fd, name, sizeof name - 1) > 0 && strcmp(name, "waypipe\n") == 0;
}

static void on_ready(void *data)
{
    struct wayland_session *session = data;
    if (strcmp(session->setup.config->source, "auto") == 0 &&
        is_forwarded(session->connection->display)) {
        end(session, SESSION_ABSENT,
            "WAYLAND_DISPLAY is another machine's, through waypipe; `[capture] source = wayland` "
            "takes it");
        return;
    }
    if (!describe(&session->facts, session->connection->display)) {
        end(session, SESSION_ABSENT,
            "the Wayland compositor offers neither ext-image-copy-capture nor wlr-screencopy");
        return;
    }
    list_monitors(session);
    if (session->setup.only_looks)
        return;
    struct error error;
    const struct monitor_info *monitor =
        desktop_facts_find(&session->facts, session->setup.config->monitor, &error);
    if (!monitor) {
        end(session, SESSION_FAILED, error.text);
        return;
    }
    const struct display_address *address = &session->setup.address;
    if (monitor->is_virtual || (address->has_login && address->wayland_is_own))
        controls_set_headless(session->setup.controls);
    session->state = STATE_READY;
    TEXT_COPY(session->chosen, monitor->name);
    point_at(session, session->chosen);
    take_controls(session);
    open_monitor(session, session->chosen);
}

static void on_outputs_changed(void *data)
{
    struct wayland_session *session = data;
    if (session->state != STATE_READY)
        return;
    list_monitors(session);
    tell_area(session);
    struct error error;
    if (!desktop_facts_find(&session->facts, session->chosen, &error))
        end(session, SESSION_FAILED, error.text);
}

static void on_lost(void *data, const char *reason)
{
    struct wayland_session *session = data;
    end(session, session->state == STATE_READY ? SESSION_FAILED : SESSION_ABSENT, reason);
}

static void *create(const struct session_setup *setup)
{
    static const struct wayland_connection_events events = {{on_ready, on_outputs_changed},
                                                            on_lost};
    struct wayland_session *session = NEW(struct wayland_session);
    struct error error;
    session->setup = *setup;
    session->connection =
        wayland_connect(setup->loop, setup->address.wayland, &events, session, &error);
    if (!session->connection)
        end(session, SESSION_ABSENT, error.text);
    return session;
}

static void destroy(void *data)
{
    struct wayland_session *session = data;
    modes_destroy(session->modes);
    wayland_disconnect(session->connection);
    free(session);
}

const struct session_type wayland_session = {.name = "wayland",
                                             .title = "the Wayland compositor",
                                             .create = create,
                                             .destroy = destroy,
                                             .open_monitor = open_monitor,
                                             .point_at = point_at,
                                             .set_mode = set_mode,
                                             .needs = NEEDS_WAYLAND};
