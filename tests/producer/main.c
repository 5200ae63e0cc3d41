// A scripted PipeWire Video/Source: `producer NODE_NAME`. It reads one command a line from
// standard input and answers each with "ok key=value ...", or with "error MESSAGE" and its end.
// tests/harness/producer.py describes the commands and their options.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"
#include "metadata.h"
#include "picture.h"
#include "run.h"

static int64_t read_deadline(struct request *request)
{
    return now() + (int64_t)(request_real(request, "timeout", 0) * SECOND);
}

static void make_offer(struct source *source, struct request *request)
{
    struct offer offer;
    offer_read(&offer, request);
    request_finish(request);
    source_offer(source, &offer);
    puts("ok");
}

static void report_state(struct source *source, struct request *request)
{
    static const struct {
        const char *name;
        enum spa_meta_type type;
    } metas[] = {{"cursor_meta", SPA_META_Cursor}, {"damage_meta", SPA_META_VideoDamage}};
    bool streaming = source_wait(source, read_deadline(request));
    request_finish(request);
    printf("ok streaming=%d negotiations=%u", streaming, source->negotiations);
    if (streaming) {
        const struct buffer *buffer = source->buffers;
        printf(" memory=%s modifier=%" PRIu64 " buffers=%u", buffer->memory->name,
               buffer->layout.modifier, source->buffer_count);
        unsigned unreleased = 0;
        for (unsigned i = 0; i < source->buffer_count; i++)
            unreleased += !sync_released(&source->buffers[i]);
        printf(" explicit_sync=%d unreleased=%u", buffer->timelines[0] != 0, unreleased);
        for (size_t i = 0; i < SPA_N_ELEMENTS(metas); i++)
            printf(" %s=%d", metas[i].name,
                   spa_buffer_find_meta(buffer->pw->buffer, metas[i].type) != NULL);
    }
    putchar('\n');
}

static void paint(struct buffer *buffer, struct request *request)
{
    size_t size = (size_t)buffer->layout.width * buffer->layout.height * 4;
    uint8_t *pixels = request_file(request, "picture", size);
    if (pixels)
        picture_paint_pixels(buffer, pixels, request_integer(request, "packed", false));
    else
        picture_paint_scene(buffer, request_text(request, "scene", "numbered"),
                            request_integer(request, "number", 0));
    free(pixels);
}

static enum hold read_hold(struct request *request)
{
    static const char *const names[] = {
        [HOLD_NONE] = "no", [HOLD_FENCE] = "fence", [HOLD_POINT] = "point"};
    const char *name = request_text(request, "hold", names[HOLD_NONE]);
    for (size_t i = 0; i < SPA_N_ELEMENTS(names); i++)
        if (strcmp(names[i], name) == 0)
            return i;
    fail("a frame cannot be held by %s", name);
}

static void send_frame(struct source *source, struct request *request)
{
    struct buffer *buffer = source_take_surely(source, read_deadline(request));
    if (!buffer)
        fail(source_streaming(source) ? "the consumer holds every buffer" : "nothing consumes");
    struct metadata metadata;
    metadata_init(&metadata, buffer, source->sequence + 1);
    metadata_read(&metadata, request);
    cursor_read(&metadata.cursor, request);
    enum hold hold = read_hold(request);
    paint(buffer, request);
    if (request_integer(request, "shrink", false))
        must(ftruncate((int)buffer->pw->buffer->datas->fd, 0), "ftruncate");
    bool is_lost = request_integer(request, "lost", false);
    request_finish(request);

    int64_t time = metadata_write(&metadata, buffer);
    source->sequence = metadata.sequence;
    if (!is_lost)
        source_send(source, buffer, hold);
    free(metadata.cursor.pixels);
    printf("ok time=%" PRId64 "\n", time);
}

static void complete_frames(struct source *source, struct request *request)
{
    request_finish(request);
    unsigned count = 0;
    for (unsigned i = 0; i < source->buffer_count; i++) {
        if (source->buffers[i].held) {
            sync_complete(&source->buffers[i]);
            count++;
        }
    }
    printf("ok completed=%u\n", count);
}

static void dump_frame(struct source *source, struct request *request)
{
    int64_t size[2] = {source->offer.layout.width, source->offer.layout.height};
    request_tuple(request, "size", size, 2);
    const char *scene = request_text(request, "scene", "numbered");
    const char *path = request_text(request, "file", "");
    uint32_t number = request_integer(request, "number", 0);
    request_finish(request);

    uint8_t *pixels = allocate(size[0] * size[1] * 4);
    scene_paint(picture_scene(scene, size[0], size[1]), number, pixels, size[0] * 4);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(pixels, size[0] * size[1] * 4, 1, file) != 1 || fclose(file) != 0)
        fail("cannot write %s", path);
    free(pixels);
    puts("ok");
}

static void execute(struct source *source, struct request *request)
{
    static const struct {
        const char *name;
        void (*function)(struct source *source, struct request *request);
    } commands[] = {
        {"offer", make_offer}, {"state", report_state}, {"frame", send_frame},
        {"run", run_scene},    {"dump", dump_frame},    {"complete", complete_frames},
    };
    for (size_t i = 0; i < SPA_N_ELEMENTS(commands); i++) {
        if (strcmp(commands[i].name, request->command) == 0) {
            commands[i].function(source, request);
            return;
        }
    }
    fail("no command is called %s", request->command);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        fail("usage: producer NODE_NAME");
    // A line that stdio had read ahead would not wake the loop.
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct source source;
    source_init(&source, argv[1]);
    char line[8192];
    for (;;) {
        while (source_idle(&source, now() + 60 * SECOND))
            continue;
        if (!fgets(line, sizeof(line), stdin))
            break;
        struct request request;
        request_parse(&request, line);
        source_catch_up(&source);
        execute(&source, &request);
    }
    source_finish(&source);
    return 0;
}
