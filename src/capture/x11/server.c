#include "capture/x11/server.h"

#include <X11/Xauth.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <xcb/randr.h>
#include <xcb/shm.h>
#include <xcb/xfixes.h>

#include "base/text.h"
#include "picture/region.h"

#define COOKIE "MIT-MAGIC-COOKIE-1"
#define XWAYLAND "XWAYLAND"

bool x11_address_init(struct x11_address *address, const char *display, const char *authority,
                      struct error *error)
{
    AUTO_FREE char *host = NULL;
    const char *home = getenv("HOME");
    *address = (struct x11_address){0};
    TEXT_COPY(address->display, display);
    TEXT_COPY(address->authority, authority);
    if (!*authority && home)
        text_append(address->authority, sizeof address->authority, "%s/.Xauthority", home);
    return (display[0] == ':' &&
            xcb_parse_display(display, &host, &address->number, &address->screen)) ||
           fail(error, "DISPLAY must name an X server on this machine, as in :0");
}

static int connect_to(int number, bool is_abstract)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    int length = snprintf(name.sun_path + is_abstract, sizeof name.sun_path - 1,
                          "/tmp/.X11-unix/X%d", number);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&name,
                           offsetof(struct sockaddr_un, sun_path) + 1 + length) < 0)
        close_fd(&fd);
    return fd;
}

int x11_open_socket(const struct x11_address *address, bool only_trusted, struct error *error)
{
    // A server with its own /tmp has only the abstract one in common with us.
    int fd = connect_to(address->number, false);
    if (fd < 0)
        fd = connect_to(address->number, true);
    if (fd < 0) {
        error_set(error, "the X server %s takes no connection: %s", address->display,
                  strerror(errno));
        return -1;
    }
    // Anybody can take a display's number while it is free, and would get what viewers type.
    struct ucred server = {.uid = (uid_t)-1};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &server, &(socklen_t){sizeof server});
    if (only_trusted && server.uid != 0 && server.uid != getuid()) {
        error_set(error, "the X server %s is another user's; `[capture] source = x11` takes it",
                  address->display);
        close_fd(&fd);
    }
    return fd;
}

static bool field_is(const char *field, size_t length, const char *text)
{
    return length == strlen(text) && memcmp(field, text, length) == 0;
}

// libxcb and libXau would look only in the file that this process's own XAUTHORITY names.
static Xauth *find_cookie(const struct x11_address *address)
{
    char number[16], host[HOST_NAME_MAX + 1] = "";
    snprintf(number, sizeof number, "%d", address->number);
    gethostname(host, sizeof host - 1);
    FILE *file = fopen(address->authority, "re");
    if (!file)
        return NULL;
    Xauth *entry;
    while ((entry = XauReadAuth(file))) {
        bool is_here =
            entry->family == FamilyWild ||
            (entry->family == FamilyLocal && field_is(entry->address, entry->address_length, host));
        if (is_here && field_is(entry->name, entry->name_length, COOKIE) &&
            (!entry->number_length || field_is(entry->number, entry->number_length, number)))
            break;
        XauDisposeAuth(entry);
    }
    fclose(file);
    return entry;
}

static bool has_extension(xcb_connection_t *connection, const char *name)
{
    AUTO_FREE xcb_query_extension_reply_t *reply = xcb_query_extension_reply(
        connection, xcb_query_extension(connection, strlen(name), name), NULL);
    return reply && reply->present;
}

// A client has to tell some extensions which version it speaks before it uses them.
static bool check_extensions(xcb_connection_t *connection, struct error *error)
{
    static const char *const needed[] = {"MIT-SHM", "DAMAGE", "XFIXES", "RANDR"};
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (!has_extension(connection, needed[i]))
            return fail(error, "lacks the extension %s", needed[i]);
    }
    free(xcb_xfixes_query_version_reply(connection, xcb_xfixes_query_version(connection, 4, 0),
                                        NULL));
    AUTO_FREE xcb_randr_query_version_reply_t *randr =
        xcb_randr_query_version_reply(connection, xcb_randr_query_version(connection, 1, 5), NULL);
    AUTO_FREE xcb_shm_query_version_reply_t *shm =
        xcb_shm_query_version_reply(connection, xcb_shm_query_version(connection), NULL);
    return (randr && randr->minor_version >= 5 && shm && shm->minor_version >= 2) ||
           fail(error, "is too old: it needs RandR 1.5 and MIT-SHM 1.2");
}

// Before 23.1 it shows only in its monitors' names or, with no monitor, in a screen of no size.
static bool is_xwayland(xcb_connection_t *connection, xcb_window_t root)
{
    struct x11_monitor monitors[X11_MONITORS_MAX];
    return has_extension(connection, XWAYLAND) || !x11_read_monitors(connection, root, monitors) ||
           strncmp(monitors[0].name, XWAYLAND, strlen(XWAYLAND)) == 0;
}

static bool check_server(xcb_connection_t *connection, int number, xcb_screen_t **screen,
                         struct error *error)
{
    if (xcb_connection_has_error(connection))
        return fail(error, "has refused the connection: does XAUTHORITY name its file?");
    xcb_screen_iterator_t screens = xcb_setup_roots_iterator(xcb_get_setup(connection));
    if (number >= screens.rem)
        return fail(error, "has no such screen");
    for (int i = 0; i < number; i++)
        xcb_screen_next(&screens);
    *screen = screens.data;
    return check_extensions(connection, error) &&
           (!is_xwayland(connection, screens.data->root) ||
            fail(error, "is Xwayland, which has no picture of the desktop"));
}

xcb_connection_t *x11_connect(int socket, const struct x11_address *address, xcb_screen_t **screen,
                              struct error *error)
{
    Xauth *cookie = find_cookie(address);
    xcb_auth_info_t proof = {0};
    if (cookie)
        proof =
            (xcb_auth_info_t){cookie->name_length, cookie->name, cookie->data_length, cookie->data};
    xcb_connection_t *connection = xcb_connect_to_fd(socket, cookie ? &proof : NULL);
    XauDisposeAuth(cookie);
    bool was_connected = !xcb_connection_has_error(connection);
    if (check_server(connection, address->screen, screen, error))
        return connection;
    error_set(error, "the X server %s %s", address->display,
              was_connected && xcb_connection_has_error(connection) ? "has gone" : error->text);
    xcb_disconnect(connection);
    return NULL;
}

void x11_round_trip(xcb_connection_t *connection)
{
    free(xcb_get_input_focus_reply(connection, xcb_get_input_focus(connection), NULL));
}

xcb_atom_t x11_atom(xcb_connection_t *connection, const char *name)
{
    AUTO_FREE xcb_intern_atom_reply_t *reply = xcb_intern_atom_reply(
        connection, xcb_intern_atom(connection, false, strlen(name), name), NULL);
    return reply ? reply->atom : XCB_ATOM_NONE;
}

void x11_atom_name(xcb_connection_t *connection, xcb_atom_t atom, char *name, size_t size)
{
    AUTO_FREE xcb_get_atom_name_reply_t *reply =
        xcb_get_atom_name_reply(connection, xcb_get_atom_name(connection, atom), NULL);
    snprintf(name, size, "%.*s", reply ? xcb_get_atom_name_name_length(reply) : 0,
             reply ? xcb_get_atom_name_name(reply) : "");
    text_make_printable(name);
}

int x11_read_monitors(xcb_connection_t *connection, xcb_window_t root,
                      struct x11_monitor monitors[X11_MONITORS_MAX])
{
    AUTO_FREE xcb_randr_get_monitors_reply_t *reply = xcb_randr_get_monitors_reply(
        connection, xcb_randr_get_monitors(connection, root, true), NULL);
    AUTO_FREE xcb_get_geometry_reply_t *geometry =
        xcb_get_geometry_reply(connection, xcb_get_geometry(connection, root), NULL);
    if (!reply || !geometry)
        return 0;
    struct rect screen = {0, 0, geometry->width, geometry->height};
    int count = 0;
    for (xcb_randr_monitor_info_iterator_t each = xcb_randr_get_monitors_monitors_iterator(reply);
         each.rem && count < X11_MONITORS_MAX; xcb_randr_monitor_info_next(&each)) {
        const xcb_randr_monitor_info_t *info = each.data;
        struct rect area = {info->x, info->y, info->width, info->height};
        struct x11_monitor *monitor = &monitors[count];
        *monitor = (struct x11_monitor){
            .area = rect_intersect(screen, area),
            .is_primary = info->primary,
            .output = info->nOutput == 1 ? *xcb_randr_monitor_info_outputs(info) : 0};
        x11_atom_name(connection, info->name, monitor->name, sizeof monitor->name);
        count += !rect_is_empty(monitor->area);
    }
    if (count == 0 && !rect_is_empty(screen))
        monitors[count++] = (struct x11_monitor){.name = "screen", .area = screen};
    return count;
}

// Monitors that `xrandr --setmonitor` makes are told of only by the root window.
void x11_watch_monitors(xcb_connection_t *connection, xcb_window_t root)
{
    xcb_randr_select_input(connection, root, XCB_RANDR_NOTIFY_MASK_SCREEN_CHANGE);
    xcb_change_window_attributes(connection, root, XCB_CW_EVENT_MASK,
                                 &(uint32_t){XCB_EVENT_MASK_STRUCTURE_NOTIFY});
}

bool x11_changes_monitors(xcb_connection_t *connection, xcb_window_t root,
                          const xcb_generic_event_t *event)
{
    const xcb_query_extension_reply_t *randr = xcb_get_extension_data(connection, &xcb_randr_id);
    if (x11_event_type(event) == XCB_CONFIGURE_NOTIFY)
        return ((const xcb_configure_notify_event_t *)event)->window == root;
    return randr && x11_event_type(event) == randr->first_event + XCB_RANDR_SCREEN_CHANGE_NOTIFY;
}
