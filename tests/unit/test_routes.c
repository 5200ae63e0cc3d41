// One suite for every route and kind of slot: random pictures, formats, sizes, damage and cursors
// on two canvases, each paint compared with the reference. Then what a desktop can get wrong.
//
//   test_routes [NAME]    only the cases that match, such as vulkan_to_*
//   TEST_ROUNDS           how many random setups each gets; see sources.h for TEST_DMABUFS
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "cuda/external.h"
#include "cuda/painter.h"
#include "reference.h"
#include "route/converter.h"
#include "route/egl/context.h"
#include "sources.h"
#include "unit.h"

enum {
    STEPS = 10,
    CURSOR_SIDE = 40,
    STREAMS = 2
};

struct subject {
    const struct route_type *route;
    enum slot_memory memory;
};

// A canvas, and what an encoder would know of it.
struct stream {
    struct scene *scene;
    struct canvas *canvas;
    struct canvas_options options;
    struct planes shown; // put together from the areas that were said to have changed
    struct region changed;
    int published;
};

struct scene {
    uint64_t seed;
    struct converter *converter;
    struct cuda *cuda;
    enum source_kind kind;
    struct source source;
    struct frame frame;
    struct cursor cursor;
    uint32_t bitmap[CURSOR_SIDE * CURSOR_SIDE];
    struct stream streams[STREAMS];
    const char *doing;
    int round, step;
    bool draws_late; // and signals the frame's fence, when a slot is published
};

static int roll(struct scene *scene, int low, int high)
{
    return random_int(&scene->seed, low, high);
}

static struct rect random_rect(struct scene *scene, int least, int width, int height)
{
    struct rect rect = {.width = roll(scene, least, width), .height = roll(scene, least, height)};
    rect.x = roll(scene, 0, width - rect.width);
    rect.y = roll(scene, 0, height - rect.height);
    return rect;
}

static void scribble(struct scene *scene, struct rect area)
{
    for (int y = area.y; y < area.y + area.height; y++) {
        uint8_t *row = scene->source.pixels + y * scene->source.stride;
        for (int byte = area.x * 4; byte < (area.x + area.width) * 4; byte++)
            row[byte] = (uint8_t)random_word(&scene->seed);
    }
}

static void reshape_cursor(struct scene *scene)
{
    scene->cursor.width = roll(scene, 1, CURSOR_SIDE);
    scene->cursor.height = roll(scene, 1, CURSOR_SIDE);
    scene->cursor.pixels = scene->bitmap;
    scene->cursor.shape++;
    for (size_t i = 0; i < ARRAY_SIZE(scene->bitmap); i++) {
        int alpha = clamp_int(roll(scene, -100, 355), 0, 255);
        scene->bitmap[i] = (uint32_t)alpha << 24;
        for (int channel = 0; channel < 3; channel++)
            scene->bitmap[i] |= roll(scene, 0, alpha) << 8 * channel;
    }
}

static void move_cursor(struct scene *scene)
{
    struct cursor *cursor = &scene->cursor;
    bool nearby = roll(scene, 0, 1);
    cursor->x =
        nearby ? cursor->x + roll(scene, -9, 9) : roll(scene, -30, scene->source.buffer.width);
    cursor->y =
        nearby ? cursor->y + roll(scene, -9, 9) : roll(scene, -30, scene->source.buffer.height);
    cursor->visible = roll(scene, 0, 7) > 0;
    if (roll(scene, 0, 3) == 0)
        reshape_cursor(scene);
}

static struct planes read_slot(const struct scene *scene, const struct slot *slot)
{
    const struct slot_layout *layout = &slot->layout;
    uint8_t *bytes = allocate(layout_size(layout));
    if (scene->cuda) {
        // On the capture stream, with no wait before it, as an encoder reads.
        assert_works(cuda_read_slot(scene->cuda, slot, bytes, &error));
    } else if (slot->memory == SLOT_DMABUF) {
        void *mapping = mmap(NULL, slot->dmabuf_size, PROT_READ, MAP_SHARED, slot->dmabuf, 0);
        assert_true(mapping != MAP_FAILED);
        memcpy(bytes, mapping, layout_size(layout));
        munmap(mapping, slot->dmabuf_size);
    } else {
        memcpy(bytes, slot->host, layout_size(layout));
    }
    struct planes planes = planes_of(bytes, layout);
    free(bytes);
    return planes;
}

// Either slot, as when the encoder holds the other or drops frames.
static int claim(void *data)
{
    return roll(((struct stream *)data)->scene, 0, SLOT_COUNT - 1);
}

static void publish(void *data, int slot, const struct region *changed)
{
    struct stream *stream = data;
    if (stream->scene->draws_late) {
        stream->scene->draws_late = false;
        usleep(50 * 1000); // for a route that does not wait to read the old picture
        source_flush(&stream->scene->source);
        assert_int_equal(eventfd_write(stream->scene->frame.fence, 1), 0);
    }
    struct planes got = read_slot(stream->scene, &canvas_slots(stream->canvas)[slot]);
    if (stream->published++ == 0)
        stream->shown = read_slot(stream->scene, &canvas_slots(stream->canvas)[slot]);
    stream->changed = *changed;
    for (int i = 0; i < got.width * got.height; i++) {
        bool inside = false;
        for (int k = 0; k < changed->count; k++)
            inside |=
                rect_intersect(changed->rects[k], (struct rect){i % got.width, i / got.width, 1, 1})
                    .width;
        for (int plane = 0; plane < 3; plane++) {
            if (inside)
                stream->shown.samples[plane][i] = got.samples[plane][i];
            assert_int_equal(stream->shown.samples[plane][i], got.samples[plane][i]);
        }
    }
    free(got.samples[0]);
}

static void open_stream(struct scene *scene, struct stream *stream, struct slot_format format,
                        bool cursor)
{
    *stream = (struct stream){scene, .options = {format, cursor, claim, publish, stream}};
    assert_works((stream->canvas = canvas_create(scene->converter, &stream->options, &error)));
}

static void close_stream(struct stream *stream)
{
    canvas_destroy(stream->canvas);
    free(stream->shown.samples[0]);
    *stream = (struct stream){0};
}

static void open_source(struct scene *scene, enum pixel_format format, int width, int height)
{
    source_init(&scene->source, scene->kind, format, width, height, &scene->seed);
    scene->frame = (struct frame){&scene->source.buffer, scene->source.pixels, scene->source.stride,
                                  .crop = {0, 0, width, height}, .fence = -1};
    scribble(scene, scene->frame.crop);
    reshape_cursor(scene);
    move_cursor(scene);
}

static void close_all(struct scene *scene)
{
    for (int i = 0; i < STREAMS; i++)
        close_stream(&scene->streams[i]);
    converter_clear(scene->converter);
    converter_forget(scene->converter, &scene->source.buffer);
    source_finish(&scene->source);
}

// Every 48 turns have all kinds of slot.
static struct slot_format random_format(struct scene *scene, int turn)
{
    return (struct slot_format){.width = 2 * roll(scene, 8, 100),
                                .height = 2 * roll(scene, 8, 60),
                                .depth = 8 + 2 * (turn % 2),
                                .full_chroma = turn / 2 % 2,
                                .matrix = turn % 3,
                                .full_range = turn / 4 % 2};
}

// In every other round the first stream is the plain case, which has kernels of its own.
static void set_up(struct scene *scene, int round)
{
    bool plain = round % 2 == 0;
    enum pixel_format pixels = round / 2 % (plain ? 4 : PIXEL_FORMAT_COUNT);
    if (scene->kind != SOURCE_SHARED &&
        !converter_route(scene->converter)->accepts.formats[pixels].count)
        pixels %= 4;
    int width = roll(scene, 16, 250), height = roll(scene, 16, 130);
    open_source(scene, pixels, width, height);
    if (roll(scene, 0, 2) == 0)
        scene->frame.crop = random_rect(scene, 16, width, height);
    scene->frame.transform = plain ? 0 : roll(scene, 0, TRANSFORM_COUNT - 1);

    struct slot_format format = random_format(scene, round / 2 + round / 16);
    struct view view = view_of(&scene->frame, 0, 0);
    if (plain || round % 8 == 3) {
        format.width = view.width;
        format.height = view.height;
    }
    if (plain) {
        format.depth = 8;
        format.full_chroma = false;
    }
    open_stream(scene, scene->streams, format, true);
}

static void update(struct scene *scene, const struct frame *frame)
{
    if (frame && source_flush(&scene->source))
        converter_forget(scene->converter, frame->buffer);
    if (frame)
        assert_works(converter_import(scene->converter, frame->buffer, &error));
    assert_works(converter_update(scene->converter, frame, &scene->cursor, &error));
}

static void assert_close(const struct scene *scene, struct planes got, struct planes wanted,
                         int tolerance)
{
    for (int plane = 0; plane < 3; plane++) {
        for (int i = 0; i < got.width * got.height; i++) {
            if (abs(got.samples[plane][i] - wanted.samples[plane][i]) > tolerance)
                fail_msg("%s, round %d, step %d, plane %d of %dx%d at %d, %d: %d instead of %d",
                         scene->doing, scene->round, scene->step, plane, got.width, got.height,
                         i % got.width, i / got.width, got.samples[plane][i],
                         wanted.samples[plane][i]);
        }
    }
}

static void assert_all_shown(const struct scene *scene)
{
    for (const struct stream *stream = scene->streams; stream < scene->streams + STREAMS;
         stream++) {
        if (!stream->canvas)
            continue;
        assert_true(stream->published);
        struct planes wanted = reference_paint(
            &scene->frame, stream->options.cursor ? &scene->cursor : &(struct cursor){0},
            stream->options.format, true);
        assert_close(scene, stream->shown, wanted, 1);
        free(wanted.samples[0]);
    }
}

// As the engine's timer would, it rechecks until the route's copy can be trusted.
static void assert_snapshot_is_exact(struct scene *scene)
{
    for (int rechecks = 0; !converter_prepare_snapshot(scene->converter); rechecks++) {
        assert_in_range(rechecks, 0, 1);
        assert_works(converter_recheck(scene->converter, &error));
    }
    struct snapshot snapshot;
    assert_works(converter_take_snapshot(scene->converter, &snapshot, &error));
    const struct frame *frame = &scene->frame;
    uint32_t colours = (1u << 3 * pixel_formats[snapshot.format].bits) - 1;
    for (int y = 0; y < frame->crop.height; y++) {
        const uint8_t *row = scene->source.pixels + (frame->crop.y + y) * scene->source.stride;
        for (int x = 0; x < frame->crop.width; x++) {
            uint32_t pixel;
            memcpy(&pixel, row + (frame->crop.x + x) * PIXEL_BYTES, sizeof pixel);
            assert_int_equal(snapshot.pixels[y * snapshot.pitch + x] & colours, pixel & colours);
        }
    }
    free(snapshot.pixels);
}

// Returns the frame, or NULL when only the cursor changes.
static const struct frame *change_something(struct scene *scene)
{
    struct frame *frame = &scene->frame;
    if (roll(scene, 0, 3) > 0)
        move_cursor(scene);
    if (roll(scene, 0, 2) == 0)
        return NULL;
    frame->damage_known = roll(scene, 0, 3) > 0;
    frame->damage.count = 0;
    for (int count = roll(scene, 0, 1) ? 1 : roll(scene, 0, 24); count > 0; count--) {
        struct rect area = random_rect(scene, 1, frame->buffer->width, frame->buffer->height);
        area.width = min_int(area.width, 20);
        area.height = min_int(area.height, 12);
        scribble(scene, area);
        region_add(&frame->damage, area);
    }
    return frame;
}

// A second stream comes and goes in the middle.
static void play_round(struct scene *scene)
{
    struct stream *first = scene->streams, *second = first + 1;
    for (scene->step = 0; scene->step < STEPS; scene->step++) {
        if (scene->step == 3)
            open_stream(scene, second, random_format(scene, scene->round), scene->round % 5);
        if (scene->step == 7)
            close_stream(second);
        update(scene, scene->step ? change_something(scene) : &scene->frame);
        assert_all_shown(scene);
    }
    // What was put together bit by bit is exactly what one conversion of the whole gives, and that
    // needs no frame and disturbs no other stream.
    int published = first->published;
    open_stream(scene, second, first->options.format, true);
    update(scene, NULL);
    assert_close(scene, first->shown, second->shown, 0);
    assert_int_equal(first->published, published);
    assert_snapshot_is_exact(scene);
}

static void open_plain_scene(struct scene *scene, const char *doing)
{
    scene->doing = doing;
    open_source(scene, PIXEL_BGRx, 150, 70);
    open_stream(scene, scene->streams, (struct slot_format){150, 70, .depth = 8}, true);
    update(scene, &scene->frame);
}

// As the engine's timer would, without the waiting. The two steps take 100 ms at most.
static void recheck(struct scene *scene)
{
    int64_t wait = converter_deadline(scene->converter) - clock_now();
    assert_works(converter_recheck(scene->converter, &error));
    int64_t second_wait = converter_deadline(scene->converter) - clock_now();
    assert_works(converter_recheck(scene->converter, &error));
    assert_true(wait <= 75 * MILLISECOND && second_wait <= 25 * MILLISECOND);
}

static void send_with_wrong_damage(struct scene *scene)
{
    scribble(scene, (struct rect){roll(scene, 100, 149), roll(scene, 40, 69), 1, 1});
    scene->frame.damage_known = true;
    scene->frame.damage = (struct region){1, {{0, 0, 20, 10}}};
    update(scene, &scene->frame);
}

// The check comes with the frame or after it, depending on how long ago the last one was.
static void wrong_damage_before_stillness(struct scene *scene)
{
    open_plain_scene(scene, "wrong damage before stillness");
    int64_t start = clock_now();
    update(scene, &scene->frame);
    int published = scene->streams->published;
    send_with_wrong_damage(scene);
    bool was_missed =
        scene->streams->published == published || scene->streams->changed.rects[0].x == 0;
    assert_true(was_missed || clock_now() - start > 50 * MILLISECOND);
    if (was_missed)
        recheck(scene);
    assert_all_shown(scene);
    send_with_wrong_damage(scene);
    assert_all_shown(scene);
}

static void wrong_damage_after_stillness(struct scene *scene)
{
    open_plain_scene(scene, "wrong damage after stillness");
    usleep(80 * 1000);
    send_with_wrong_damage(scene);
    assert_all_shown(scene);
}

static void one_changed_bit(struct scene *scene)
{
    open_plain_scene(scene, "one changed bit");
    struct stream *stream = scene->streams;
    for (int i = 150 * 70 - 1; i >= 0 && !scene->cuda; i -= 1499) {
        scene->source.pixels[i / 150 * scene->source.stride + i % 150 * 4 + i % 3] ^= 1;
        update(scene, &scene->frame);
        assert_int_equal(stream->changed.count, 1);
        assert_int_equal(stream->changed.rects[0].x, align_down(i % 150, TILE));
        assert_int_equal(stream->changed.rects[0].y, align_down(i / 150, TILE));
        assert_in_range(region_area(&stream->changed), 1, TILE * TILE);
        int published = stream->published;
        update(scene, &scene->frame);
        assert_int_equal(stream->published, published);
    }
}

static void drawing_that_ends_late(struct scene *scene, int frames_of_film)
{
    open_plain_scene(scene, "drawing that ends late");
    for (int frame = 0; frame < frames_of_film; frame++) {
        scribble(scene, scene->frame.crop);
        update(scene, &scene->frame);
    }
    scribble(scene, (struct rect){0, 35, 150, 35});
    source_flush(&scene->source);
    recheck(scene);
    assert_all_shown(scene);
}

static void late_drawing(struct scene *scene)
{
    drawing_that_ends_late(scene, 0);
}

static void late_drawing_after_a_film(struct scene *scene)
{
    drawing_that_ends_late(scene, 12);
}

// The slot goes to the encoder before the fence has signalled, so the GPU must do the waiting.
static void late_fences(struct scene *scene)
{
    open_plain_scene(scene, "late fences");
    assert_true(converter_route(scene->converter)->waits_for_fences);
    for (scene->step = 0; scene->step < 12; scene->step++) {
        scribble(scene, scene->frame.crop);
        scene->frame.fence = eventfd(0, EFD_CLOEXEC);
        scene->draws_late = true;
        assert_works(converter_update(scene->converter, &scene->frame, &scene->cursor, &error));
        close_fd(&scene->frame.fence);
        assert_all_shown(scene);
    }
}

// Its frames are painted straight from the buffer, so the mirror has to catch up.
static void a_film_that_ends(struct scene *scene)
{
    open_plain_scene(scene, "a film that ends");
    struct stream *second = scene->streams + 1;
    for (scene->step = 0; scene->step < 26; scene->step++) {
        scribble(scene, scene->frame.crop);
        move_cursor(scene);
        update(scene, &scene->frame);
        if (scene->step == 12) {
            open_stream(scene, second, random_format(scene, 3), true);
            update(scene, NULL);
        }
        if (scene->step % 12 < 2)
            assert_all_shown(scene);
    }
    close_stream(second);
    converter_forget(scene->converter, &scene->source.buffer);
    open_stream(scene, second, random_format(scene, 5), false);
    update(scene, NULL);
    assert_all_shown(scene);
}

static void snapshots_of_what_the_mirror_lacks(struct scene *scene)
{
    open_plain_scene(scene, "snapshots of what the mirror lacks");
    for (int frame = 0; frame < 12; frame++) {
        scribble(scene, scene->frame.crop);
        update(scene, &scene->frame);
    }
    assert_snapshot_is_exact(scene);
    update(scene, &scene->frame);
    send_with_wrong_damage(scene);
    assert_snapshot_is_exact(scene);
    assert_all_shown(scene);
}

static void frames_that_nobody_watched(struct scene *scene)
{
    open_plain_scene(scene, "frames that nobody watched");
    close_stream(scene->streams);
    for (int frame = 0; frame < 12; frame++) {
        scribble(scene, scene->frame.crop);
        update(scene, &scene->frame);
    }
    struct slot_format format = random_format(scene, 0);
    struct planes wanted = reference_paint(&scene->frame, &scene->cursor, format, true);
    scribble(scene, scene->frame.crop); // the buffer is the desktop's again
    source_flush(&scene->source);
    open_stream(scene, scene->streams, format, true);
    update(scene, NULL);
    assert_close(scene, scene->streams->shown, wanted, 1);
    free(wanted.samples[0]);
}

static struct converter *open_subject(const struct subject *subject, struct cuda **cuda,
                                      struct error *error)
{
    struct route_options options = {subject->memory, .allow_software = true};
    if (subject->memory == SLOT_DMABUF) {
        options.render_node = getenv("TEST_RENDER_NODE");
        if (!options.render_node && subject->route == &egl_route) {
            error_set(error, "TEST_RENDER_NODE names no node for GBM");
            return NULL;
        }
    }
    if (subject->memory == SLOT_CUDA && !(options.cuda = *cuda = cuda_create(&options.gpu, error)))
        return NULL;
    return converter_create(subject->route, &options, error);
}

static void open_scene(struct scene *scene, const struct subject *subject)
{
    *scene = (struct scene){.seed = 1, .doing = "random changes"};
    struct error reason = {.text = "this machine has no dmabufs"};
    if (!source_kind_for(subject->route, &scene->kind) ||
        (subject->memory == SLOT_DMABUF && scene->kind != SOURCE_UDMABUF) ||
        !(scene->converter = open_subject(subject, &scene->cuda, &reason))) {
        cuda_destroy(scene->cuda);
        print_message("%s\n", reason.text);
        skip();
    }
}

static void matches_the_reference(void **state)
{
    struct scene scene;
    open_scene(&scene, *state);
    const char *rounds = getenv("TEST_ROUNDS");
    for (; scene.round < (rounds ? strtol(rounds, NULL, 10) : 2); scene.round++) {
        set_up(&scene, scene.round);
        play_round(&scene);
        close_all(&scene);
    }
    // A texture is a copy, which does not show what is drawn after the import.
    bool live = scene.kind != SOURCE_TEXTURE, unfenced = live && scene.kind != SOURCE_SHARED;
    void (*const cases[])(struct scene *) = {
        one_changed_bit,
        wrong_damage_before_stillness,
        wrong_damage_after_stillness,
        scene.kind == SOURCE_TILED && scene.cuda && getenv("STANDIN_SYNC_FILES") ? late_fences
                                                                                 : NULL,
        a_film_that_ends,
        snapshots_of_what_the_mirror_lacks,
        frames_that_nobody_watched,
        unfenced ? late_drawing : NULL,
        unfenced ? late_drawing_after_a_film : NULL,
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        if (cases[i]) {
            cases[i](&scene);
            close_all(&scene);
        }
    }
    converter_destroy(scene.converter);
    cuda_destroy(scene.cuda);
}

static void software_egl_refuses_dmabuf_slots(UNUSED void **state)
{
    enum source_kind kind;
    if (!source_kind_for(&egl_route, &kind) || kind != SOURCE_MEMFD) {
        print_message("needs TEST_DMABUFS=memfd\n");
        skip();
    }
    struct route_options options = {SLOT_DMABUF, .render_node = MEMFD_NODE, .allow_software = true};
    struct error error;
    struct converter *converter = converter_create(&egl_route, &options, &error);
    assert_non_null(converter);
    assert_null(canvas_create(converter, &(struct canvas_options){{256, 256, .depth = 8}}, &error));
    assert_non_null(strstr(error.text, "loses what it writes"));
    converter_destroy(converter);
}

static void vulkan_refuses_a_short_dmabuf(UNUSED void **state)
{
    enum source_kind kind;
    if (!source_kind_for(&vulkan_route, &kind) || kind != SOURCE_MEMFD) {
        print_message("needs TEST_DMABUFS=memfd\n");
        skip();
    }
    struct route_options options = {SLOT_HOST, .allow_software = true};
    struct error error;
    struct converter *converter = converter_create(&vulkan_route, &options, &error);
    assert_non_null(converter);
    struct source source;
    source_init(&source, kind, PIXEL_BGRx, 256, 256, &(uint64_t){1});
    assert_int_equal(ftruncate(source.buffer.planes[0].fd, 65536), 0);
    assert_false(converter_import(converter, &source.buffer, &error));
    assert_non_null(strstr(error.text, "it has 65536 bytes"));
    source_finish(&source);
    converter_destroy(converter);
}

// The stand-in of route direct maps memory by another call, so this is the driver's own
// registration: of a texture's image, for want of a dmabuf's.
static void cuda_sees_each_drawing_in_an_egl_image(UNUSED void **state)
{
    enum {
        WIDTH = 208,
        HEIGHT = 144
    };
    static uint32_t drawn[WIDTH * HEIGHT], seen[WIDTH * HEIGHT];
    enum source_kind kind;
    if (!source_kind_for(&direct_route, &kind) || kind != SOURCE_TILED) {
        print_message("needs TEST_DMABUFS=nvidia\n");
        skip();
    }
    struct route_options options = {SLOT_CUDA};
    struct egl egl = {0};
    struct cuda_painter painter = {0};
    struct cuda_image image = {0};
    assert_works((options.cuda = cuda_create(&options.gpu, &error)) &&
                 egl_init(&egl, &options, &error) &&
                 cuda_painter_init(&painter, options.cuda, &error) &&
                 CUDA_CALL(&error, cuMemAlloc, &painter.mirror, sizeof seen));
    GLuint texture = 0;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, WIDTH, HEIGHT);
    EGLImage egl_image = eglCreateImage(egl.display, egl.context, EGL_GL_TEXTURE_2D,
                                        (EGLClientBuffer)(uintptr_t)texture, NULL);
    assert_works(cuda_image_init(&image, egl_image, WIDTH, HEIGHT, &error));

    struct paint_params copy = {.areas = {{0, 0, WIDTH, HEIGHT}},
                                .area_count = 1,
                                .source = {.width = WIDTH, .height = HEIGHT},
                                .mirror_pitch = WIDTH};
    struct mirror_copy memory = {.surface = image.surface, .mirror = painter.mirror};
    for (uint64_t seed = 1, drawing = 0; drawing < 3; drawing++) {
        for (size_t i = 0; i < ARRAY_SIZE(drawn); i++)
            drawn[i] = random_word(&seed);
        glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, drawn);
        glFinish();
        assert_works(cuda_copy_to_mirror(&painter, options.cuda->stream, &copy, memory, &error) &&
                     cuda_read(options.cuda->stream, seen, painter.mirror, sizeof seen, &error));
        assert_memory_equal(seen, drawn, sizeof seen);
    }
    cuda_image_finish(&image);
    cuda_painter_finish(&painter);
    egl_finish(&egl);
    cuda_destroy(options.cuda);
}

#define CASE(route, memory, name)                                                \
    {                                                                            \
#route "_to_" name, matches_the_reference, NULL, NULL, &(struct subject) \
        {                                                                        \
            &route##_route, memory                                               \
        }                                                                        \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(cpu, SLOT_HOST, "host"),
        CASE(upload, SLOT_CUDA, "cuda"),
        CASE(direct, SLOT_CUDA, "cuda"),
        CASE(vulkan, SLOT_HOST, "host"),
        CASE(vulkan, SLOT_CUDA, "cuda"),
        CASE(vulkan, SLOT_DMABUF, "dmabuf"),
        CASE(egl, SLOT_HOST, "host"),
        CASE(egl, SLOT_CUDA, "cuda"),
        CASE(egl, SLOT_DMABUF, "dmabuf"),
        cmocka_unit_test(software_egl_refuses_dmabuf_slots),
        cmocka_unit_test(cuda_sees_each_drawing_in_an_egl_image),
        cmocka_unit_test(vulkan_refuses_a_short_dmabuf),
    };
    return RUN_TESTS(tests, argc, argv);
}
