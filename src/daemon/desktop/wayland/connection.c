#include "daemon/desktop/wayland/connection.h"

#include <string.h>

static int on_io(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *data)
{
    struct wayland_connection *connection = data;
    struct error error;
    if (!wayland_display_read(connection->display, &error)) {
        sd_event_source_set_enabled(source, SD_EVENT_OFF);
        connection->events->lost(connection->data, error.text);
    }
    return 0;
}

static int before_sleep(sd_event_source *source, void *data)
{
    struct wayland_connection *connection = data;
    bool is_sent = wayland_display_flush(connection->display);
    return sd_event_source_set_io_events(source, is_sent ? EPOLLIN : EPOLLIN | EPOLLOUT);
}

struct wayland_connection *wayland_connect(sd_event *loop, const char *socket_path,
                                           const struct wayland_connection_events *events,
                                           void *data, struct error *error)
{
    struct wayland_display *display =
        wayland_display_create(socket_path, &events->display, data, error);
    if (!display)
        return NULL;
    struct wayland_connection *connection = NEW(struct wayland_connection);
    *connection = (struct wayland_connection){
        .display = display, .loop = loop, .events = events, .data = data};
    int result = sd_event_add_io(loop, &connection->source, wl_display_get_fd(display->proxy),
                                 EPOLLIN, on_io, connection);
    if (result >= 0)
        result = sd_event_source_set_prepare(connection->source, before_sleep);
    if (result >= 0)
        return connection;
    error_set(error, "cannot watch the Wayland compositor's socket: %s", strerror(-result));
    wayland_disconnect(connection);
    return NULL;
}

void wayland_disconnect(struct wayland_connection *connection)
{
    if (!connection)
        return;
    sd_event_source_disable_unref(connection->source);
    wayland_display_destroy(connection->display);
    free(connection);
}
