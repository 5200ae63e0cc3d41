#include "capture/x11/grabber.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <xcb/damage.h>
#include <xcb/shm.h>
#include <xcb/xinput.h>

#include "base/clock.h"
#include "base/limits.h"
#include "capture/x11/server.h"

// No event tells that a program has moved the pointer.
#define POINTER_POLL (200 * MILLISECOND)

enum {
    OFF_SCREEN = -2 * CURSOR_MAX
};

// What has happened since the last update.
enum news {
    NEWS_MONITORS = 1 << 0,
    NEWS_DAMAGE = 1 << 1,
    NEWS_SHAPE = 1 << 2,
    NEWS_MOTION = 1 << 3,
};

struct grabber {
    struct x11_worker *worker;
    xcb_connection_t *connection;
    xcb_window_t root;
    enum pixel_format format;
    xcb_damage_damage_t damage;
    xcb_xfixes_region_t damaged;
    xcb_shm_seg_t segment;
    size_t segment_size;
    int damage_event, cursor_event;

    struct grabber_request request;
    bool is_requested;
    unsigned news;
    int64_t next_update, next_poll;
    struct rect area; // of the monitor; empty while it is missing
    int pointer_x, pointer_y;
};

static uint32_t root_red_mask(xcb_screen_t *screen)
{
    for (xcb_depth_iterator_t depth = xcb_screen_allowed_depths_iterator(screen); depth.rem;
         xcb_depth_next(&depth)) {
        const xcb_visualtype_t *visuals = xcb_depth_visuals(depth.data);
        for (int i = 0; i < depth.data->visuals_len; i++) {
            if (visuals[i].visual_id == screen->root_visual)
                return visuals[i].red_mask;
        }
    }
    return 0;
}

static bool find_format(struct grabber *grabber, xcb_screen_t *screen, struct error *error)
{
    uint32_t red = root_red_mask(screen);
    for (grabber->format = 0; grabber->format < PIXEL_FORMAT_COUNT; grabber->format++) {
        const struct pixel_format_info *info = &pixel_formats[grabber->format];
        if (screen->root_depth >= 3 * info->bits && red == ((1U << info->bits) - 1)
                                                               << info->red_shift)
            return true;
    }
    return fail(error, "the X server's screen has a depth of %d bits; it needs 24 or 30",
                screen->root_depth);
}

// Raw events come whichever window has the pointer, and from version 2.1 on also during a grab.
static void watch_motion(struct grabber *grabber)
{
    xcb_connection_t *connection = grabber->connection;
    const xcb_query_extension_reply_t *input = xcb_get_extension_data(connection, &xcb_input_id);
    if (!input || !input->present)
        return;
    struct {
        xcb_input_event_mask_t head;
        uint32_t bits;
    } mask = {{XCB_INPUT_DEVICE_ALL_MASTER, 1}, XCB_INPUT_XI_EVENT_MASK_RAW_MOTION};
    xcb_discard_reply(connection, xcb_input_xi_query_version(connection, 2, 2).sequence);
    xcb_input_xi_select_events(connection, grabber->root, 1, &mask.head);
}

static bool watch(struct grabber *grabber)
{
    xcb_connection_t *connection = grabber->connection;
    const xcb_query_extension_reply_t *damage = xcb_get_extension_data(connection, &xcb_damage_id);
    const xcb_query_extension_reply_t *fixes = xcb_get_extension_data(connection, &xcb_xfixes_id);
    if (!damage || !fixes)
        return false;
    grabber->damage_event = damage->first_event + XCB_DAMAGE_NOTIFY;
    grabber->cursor_event = fixes->first_event + XCB_XFIXES_CURSOR_NOTIFY;
    grabber->damage = xcb_generate_id(connection);
    grabber->damaged = xcb_generate_id(connection);
    grabber->segment = xcb_generate_id(connection);
    xcb_discard_reply(connection, xcb_damage_query_version(connection, 1, 1).sequence);
    xcb_damage_create(connection, grabber->damage, grabber->root,
                      XCB_DAMAGE_REPORT_LEVEL_NON_EMPTY);
    xcb_xfixes_create_region(connection, grabber->damaged, 0, NULL);
    xcb_xfixes_select_cursor_input(connection, grabber->root,
                                   XCB_XFIXES_CURSOR_NOTIFY_MASK_DISPLAY_CURSOR);
    x11_watch_monitors(connection, grabber->root);
    watch_motion(grabber);
    return true;
}

// The memory never shrinks, as the owner may still have it mapped.
static bool reserve_memory(struct grabber *grabber, struct error *error)
{
    xcb_connection_t *connection = grabber->connection;
    size_t size = (size_t)grabber->area.width * grabber->area.height * PIXEL_BYTES;
    if (size <= grabber->segment_size)
        return true;
    int memory = x11_worker_memory(grabber->worker), copy = -1;
    if (ftruncate(memory, (off_t)size) < 0 || (copy = fcntl(memory, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail(error, "cannot get memory for the X server's picture: %s", strerror(errno));
    if (grabber->segment_size)
        xcb_shm_detach(connection, grabber->segment);
    grabber->segment_size = size;
    // libxcb closes the copy.
    AUTO_FREE xcb_generic_error_t *refusal = xcb_request_check(
        connection, xcb_shm_attach_fd_checked(connection, grabber->segment, copy, false));
    return !refusal ||
           fail(error, "the X server takes no shared memory (error %d)", refusal->error_code);
}

static void find_monitor(struct grabber *grabber)
{
    struct x11_monitor monitors[X11_MONITORS_MAX];
    int count = x11_read_monitors(grabber->connection, grabber->root, monitors);
    struct rect area = {0};
    for (int i = 0; i < count; i++) {
        if (strcmp(monitors[i].name, grabber->request.monitor) == 0)
            area = monitors[i].area;
    }
    bool fits = min_int(area.width, area.height) >= PICTURE_MIN &&
                max_int(area.width, area.height) <= PICTURE_MAX;
    grabber->area = fits ? area : (struct rect){0};
    if (fits)
        return;
    struct error reason;
    error_set(&reason, "waiting for monitor %s to be on, with %d to %d pixels a side",
              grabber->request.monitor, PICTURE_MIN, PICTURE_MAX);
    x11_worker_report(grabber->worker,
                      x11_message_create(GRABBER_WAITING, reason.text, strlen(reason.text)));
}

// Within the monitor. The server tells of damage again only after this.
static struct region take_damage(struct grabber *grabber)
{
    xcb_connection_t *connection = grabber->connection;
    xcb_damage_subtract(connection, grabber->damage, XCB_NONE, grabber->damaged);
    AUTO_FREE xcb_xfixes_fetch_region_reply_t *reply = xcb_xfixes_fetch_region_reply(
        connection, xcb_xfixes_fetch_region(connection, grabber->damaged), NULL);
    struct rect area = grabber->area, whole = {0, 0, area.width, area.height};
    struct region damage = {0};
    for (int i = 0; reply && i < xcb_xfixes_fetch_region_rectangles_length(reply); i++) {
        xcb_rectangle_t each = xcb_xfixes_fetch_region_rectangles(reply)[i];
        region_add(&damage, rect_intersect(whole, (struct rect){each.x - area.x, each.y - area.y,
                                                                each.width, each.height}));
    }
    return damage;
}

// Whole rows, as the server writes with no other stride. It fails if the screen has shrunk.
static bool fetch(struct grabber *grabber, const struct region *damage)
{
    struct rect area = grabber->area;
    struct region rows = {0};
    for (int i = 0; i < damage->count; i++)
        region_add(&rows,
                   (struct rect){0, damage->rects[i].y, area.width, damage->rects[i].height});
    xcb_shm_get_image_cookie_t requests[REGION_RECTS];
    for (int i = 0; i < rows.count; i++)
        requests[i] =
            xcb_shm_get_image(grabber->connection, grabber->root, (int16_t)area.x,
                              (int16_t)(area.y + rows.rects[i].y), area.width, rows.rects[i].height,
                              UINT32_MAX, XCB_IMAGE_FORMAT_Z_PIXMAP, grabber->segment,
                              rows.rects[i].y * area.width * PIXEL_BYTES);
    bool fetched = true;
    for (int i = 0; i < rows.count; i++) {
        AUTO_FREE xcb_shm_get_image_reply_t *reply =
            xcb_shm_get_image_reply(grabber->connection, requests[i], NULL);
        fetched &= reply != NULL;
    }
    return fetched;
}

// Returns whether it has moved.
static bool find_pointer(struct grabber *grabber)
{
    AUTO_FREE xcb_query_pointer_reply_t *reply = xcb_query_pointer_reply(
        grabber->connection, xcb_query_pointer(grabber->connection, grabber->root), NULL);
    bool is_here = reply && reply->same_screen;
    int x = is_here ? reply->root_x - grabber->area.x : OFF_SCREEN;
    int y = is_here ? reply->root_y - grabber->area.y : OFF_SCREEN;
    bool has_moved = x != grabber->pointer_x || y != grabber->pointer_y;
    grabber->pointer_x = x;
    grabber->pointer_y = y;
    return has_moved;
}

// A server that shows no cursor gives none.
static struct x11_message *create_update_with_shape(struct grabber *grabber)
{
    AUTO_FREE xcb_xfixes_get_cursor_image_reply_t *image = xcb_xfixes_get_cursor_image_reply(
        grabber->connection, xcb_xfixes_get_cursor_image(grabber->connection), NULL);
    bool is_usable = image && max_int(image->width, image->height) <= CURSOR_MAX &&
                     image->length >= (uint32_t)image->width * image->height;
    size_t count = is_usable ? (size_t)image->width * image->height : 0;
    struct x11_message *message = x11_message_create(
        GRABBER_UPDATE, NULL, sizeof(struct grabber_update) + count * PIXEL_BYTES);
    struct grabber_update *update = (struct grabber_update *)message->body;
    update->has_shape = true;
    if (!is_usable)
        return message;
    update->hotspot_x = image->xhot;
    update->hotspot_y = image->yhot;
    update->cursor_width = image->width;
    update->cursor_height = image->height;
    const uint32_t *argb = xcb_xfixes_get_cursor_image_cursor_image(image);
    for (size_t i = 0; i < count; i++)
        update->cursor_pixels[i] =
            (argb[i] & 0xff00ff00) | (argb[i] >> 16 & 0xff) | (argb[i] & 0xff) << 16;
    return message;
}

static void report(struct grabber *grabber, const struct region *damage, bool has_shape,
                   int64_t now)
{
    struct x11_message *message =
        has_shape ? create_update_with_shape(grabber)
                  : x11_message_create(GRABBER_UPDATE, NULL, sizeof(struct grabber_update));
    struct grabber_update *update = (struct grabber_update *)message->body;
    update->format = grabber->format;
    update->width = grabber->area.width;
    update->height = grabber->area.height;
    update->damage = *damage;
    update->drawn = now;
    update->pointer_x = grabber->pointer_x;
    update->pointer_y = grabber->pointer_y;
    grabber->is_requested = false;
    x11_worker_report(grabber->worker, message);
}

static bool grab(struct grabber *grabber, int64_t now, struct error *error)
{
    unsigned news = grabber->news;
    bool is_whole = news & NEWS_MONITORS, wants_cursor = grabber->request.cursor;
    grabber->news = 0;
    grabber->next_poll = now + POINTER_POLL;
    if (is_whole)
        find_monitor(grabber);
    if (rect_is_empty(grabber->area))
        return true;
    if (!reserve_memory(grabber, error))
        return false;

    struct region damage =
        is_whole || news & NEWS_DAMAGE ? take_damage(grabber) : (struct region){0};
    if (is_whole)
        damage = (struct region){1, {{0, 0, grabber->area.width, grabber->area.height}}};
    bool fetched = fetch(grabber, &damage);
    bool has_moved = wants_cursor && find_pointer(grabber);
    bool has_shape = wants_cursor && (is_whole || news & NEWS_SHAPE);
    if (!fetched)
        grabber->news = NEWS_MONITORS;
    else if (damage.count || has_moved || has_shape)
        report(grabber, &damage, has_shape, now);
    // X has no frames, and programs draw in several goes. So after a pause two may come at once.
    int64_t interval = grabber->request.interval;
    if (news)
        grabber->next_update = later(grabber->next_update, now - interval) + interval;
    return true;
}

static unsigned news_of(const struct grabber *grabber, const xcb_generic_event_t *event)
{
    int type = x11_event_type(event);
    if (type == grabber->damage_event)
        return NEWS_DAMAGE;
    if (x11_changes_monitors(grabber->connection, grabber->root, event))
        return NEWS_MONITORS;
    if (!grabber->request.cursor)
        return 0;
    return type == grabber->cursor_event ? NEWS_SHAPE : type == XCB_GE_GENERIC ? NEWS_MOTION : 0;
}

static int64_t deadline_of(const struct grabber *grabber)
{
    if (!grabber->is_requested)
        return NEVER;
    if (grabber->news)
        return grabber->next_update;
    return grabber->request.cursor ? grabber->next_poll : NEVER;
}

void grabber_run(struct x11_worker *worker, xcb_connection_t *connection, xcb_screen_t *screen,
                 struct error *error)
{
    struct grabber grabber = {
        .worker = worker, .connection = connection, .root = screen->root, .news = NEWS_MONITORS};
    if (!find_format(&grabber, screen, error) || !watch(&grabber))
        return;
    xcb_generic_event_t *event;
    struct x11_message *message;
    while (x11_worker_wait(worker, deadline_of(&grabber), &event, &message)) {
        if (event) {
            grabber.news |= news_of(&grabber, event);
        } else if (message && message->type == GRABBER_RESTART) {
            grabber.news |= NEWS_MONITORS;
        } else if (message) {
            memcpy(&grabber.request, message->body, sizeof grabber.request);
            grabber.is_requested = true;
        } else if (!grab(&grabber, clock_now(), error)) {
            return;
        }
        free(event);
        free(message);
    }
}
