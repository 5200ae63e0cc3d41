#include "capture/capture.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/util.h"

static const struct source_type *const source_types[SOURCE_KIND_COUNT] = {
    [SOURCE_KIND_PIPEWIRE] = &pipewire_source,
    [SOURCE_KIND_WAYLAND] = &wayland_source,
    [SOURCE_KIND_X11] = &x11_source,
};

struct capture {
    struct source_setup setup;
    const struct source_type *type;
    void *source;
};

static struct source_history *map_history(int fd, struct error *error)
{
    struct source_history *history = MAP_FAILED;
    if (ftruncate(fd, sizeof *history) == 0)
        history = mmap(NULL, sizeof *history, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (history == MAP_FAILED) {
        error_set(error, "cannot map the file that keeps the cursor: %s", strerror(errno));
        return NULL;
    }
    // The engine that left it may have crashed.
    struct cursor *cursor = &history->cursor.cursor;
    cursor->pixels = history->cursor.pixels;
    cursor->width = clamp_int(cursor->width, 0, CURSOR_MAX);
    cursor->height = clamp_int(cursor->height, 0, CURSOR_MAX);
    cursor->visible = cursor->visible && cursor->width && cursor->height;
    return history;
}

struct capture *capture_create(struct pw_loop *loop, const struct capture_options *options,
                               int history_fd, const struct capture_events *events, void *data,
                               struct error *error)
{
    struct capture *capture = NEW(struct capture);
    capture->type = source_types[options->target.kind];
    capture->setup = (struct source_setup){.loop = loop,
                                           .options = *options,
                                           .history = map_history(history_fd, error),
                                           .events = events,
                                           .data = data};
    if (capture->setup.history)
        capture->source = capture->type->create(&capture->setup, error);
    if (capture->source)
        return capture;
    capture_destroy(capture);
    return NULL;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    if (capture->source)
        capture->type->destroy(capture->source);
    if (capture->setup.history)
        munmap(capture->setup.history, sizeof *capture->setup.history);
    free(capture);
}

void capture_connect(struct capture *capture, int fd)
{
    if (capture->type->connect)
        capture->type->connect(capture->source, fd);
    else
        close(fd);
}

void capture_renegotiate(struct capture *capture)
{
    capture->type->renegotiate(capture->source);
}

void capture_resize(struct capture *capture, int width, int height)
{
    capture->setup.options.target.width = width;
    capture->setup.options.target.height = height;
    capture->type->reconfigure(capture->source);
}

void capture_set_rate(struct capture *capture, struct spa_fraction fps)
{
    capture->setup.options.fps = fps;
    capture->type->reconfigure(capture->source);
}

const struct cursor_tracker *capture_cursor(const struct capture *capture)
{
    return &capture->setup.history->cursor;
}
