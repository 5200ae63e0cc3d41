#include "run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "fail.h"
#include "metadata.h"
#include "picture.h"

enum {
    CURSOR_STEP = 5
};

struct run {
    struct source *source;
    const char *scene;
    struct cursor cursor;
    FILE *log;
    unsigned negotiation; // The pool that the last frame went to. A new one starts afresh.
};

static void describe_changes(const struct run *run, const struct layout *layout,
                             struct metadata *metadata)
{
    struct area areas[SCENE_MAX_CHANGES];
    const struct scene *scene = picture_scene(run->scene, layout->width, layout->height);
    metadata->damage_count = scene_changes(scene, areas);
    for (size_t i = 0; i < metadata->damage_count; i++) {
        int64_t values[4] = {areas[i].x, areas[i].y, areas[i].width, areas[i].height};
        memcpy(metadata->damage[i], values, sizeof(values));
    }
}

static void send_frame(struct run *run, struct buffer *buffer, uint32_t number)
{
    const struct layout *layout = &buffer->layout;
    bool first = run->negotiation != run->source->negotiations;
    run->negotiation = run->source->negotiations;

    struct metadata metadata;
    metadata_init(&metadata, buffer, ++run->source->sequence);
    picture_paint_scene(buffer, run->scene, number);
    if (!first)
        describe_changes(run, layout, &metadata);

    // The cursor crosses the screen between the stripes of the number.
    struct cursor *cursor = &metadata.cursor;
    *cursor = run->cursor;
    cursor->has_bitmap &= first;
    cursor->position[0] = (int64_t)number * CURSOR_STEP % layout->width;
    cursor->position[1] = layout->height / 4;

    int64_t time = metadata_write(&metadata, buffer);
    source_send(run->source, buffer, HOLD_NONE);
    if (run->log)
        fprintf(run->log, "%" PRIu32 " %" PRId64 " %" PRId64 " %" PRId64 "\n", number, time,
                cursor->position[0], cursor->position[1]);
}

static FILE *open_log(const char *path)
{
    FILE *log = path ? fopen(path, "w") : NULL;
    if (path && !log)
        fail("cannot write %s", path);
    return log;
}

void run_scene(struct source *source, struct request *request)
{
    struct run run = {
        .source = source,
        .scene = request_text(request, "scene", "numbered"),
        .log = open_log(request_text(request, "log", NULL)),
    };
    cursor_read(&run.cursor, request);
    int64_t first = request_integer(request, "first", 1);
    int64_t frames = request_integer(request, "frames", INT64_MAX);
    double period = SECOND / request_real(request, "rate", 60);
    double jitter = SECOND * request_real(request, "jitter", 0);
    double patience = SECOND * request_real(request, "patience", 0);
    request_finish(request);

    picture_scene(run.scene, source->offer.layout.width, source->offer.layout.height);
    unsigned short random[3] = {1, 2, 3};
    int64_t start = now(), sent = 0, starved = 0, unheard = 0;
    for (int64_t i = 0; i < frames; i++) {
        int64_t due = start + (int64_t)((double)i * period + (2 * erand48(random) - 1) * jitter);
        if (!source_idle(source, due))
            break;
        // After a stall, keep the pace instead of sending the backlog in a burst.
        if (now() - due > 4 * period)
            start += now() - due;
        struct buffer *buffer = patience > 0 ? source_take_surely(source, now() + (int64_t)patience)
                                             : source_take(source);
        if (buffer) {
            send_frame(&run, buffer, first + i);
            sent++;
        } else if (source_streaming(source)) {
            starved++;
        } else {
            unheard++;
        }
    }
    if (run.log)
        fclose(run.log);
    free(run.cursor.pixels);
    printf("ok sent=%" PRId64 " starved=%" PRId64 " unheard=%" PRId64 "\n", sent, starved, unheard);
}
