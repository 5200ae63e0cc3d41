// One suite for every route and kind of slot: random pictures, formats, sizes, damage and cursors,
// each paint compared with the reference.
//
//   test_routes [NAME]    only the cases that match, such as vulkan_to_*
//   TEST_ROUNDS           how many random setups each gets; see sources.h for TEST_DMABUFS
#include <sys/mman.h>

#include "cuda/memory.h"
#include "reference.h"
#include "route/canvas.h"
#include "sources.h"
#include "unit.h"

enum {
    STEPS = 10,
    CURSOR_SIDE = 40
};

struct subject {
    const struct route_type *route;
    enum slot_memory memory;
};

struct scene {
    uint64_t seed;
    struct canvas *canvas;
    struct cuda *cuda;
    struct source source;
    struct frame frame;
    struct view view;
    struct slot_format format;
    bool fixed_size;
    struct cursor cursor;
    uint32_t bitmap[CURSOR_SIDE * CURSOR_SIDE];
    int slot; // painted last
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

// Every other round is the plain case, which has kernels of its own.
static void set_up(struct scene *scene, enum source_kind kind, int round)
{
    bool plain = round % 2 == 0;
    enum pixel_format format = round / 2 % (plain ? 4 : PIXEL_FORMAT_COUNT);
    if (!plain && kind != SOURCE_SHARED &&
        !canvas_route(scene->canvas)->accepts.formats[format].count)
        format %= 4;
    int width = roll(scene, 16, 250), height = roll(scene, 16, 130);
    source_init(&scene->source, kind, format, width, height, &scene->seed);
    scene->frame = (struct frame){&scene->source.buffer, scene->source.pixels, scene->source.stride,
                                  .crop = {0, 0, width, height}, .fence = -1};
    if (roll(scene, 0, 2) == 0)
        scene->frame.crop = random_rect(scene, 16, width, height);
    scene->frame.transform = plain ? 0 : roll(scene, 0, TRANSFORM_COUNT - 1);
    scene->fixed_size = !plain && round % 8 != 3;
    scene->view =
        view_of(&scene->frame, scene->fixed_size ? roll(scene, 16, 200) : 0, roll(scene, 16, 120));
    scene->format = (struct slot_format){scene->view.width, scene->view.height, .depth = 8};
    if (!plain) {
        // Every 16 rounds have all eight kinds of slot, and pair them anew with the sources.
        int slot_kind = round / 2 + round / 16;
        scene->format.depth += 2 * (slot_kind % 2);
        scene->format.full_chroma = slot_kind / 2 % 2;
        scene->format.matrix = slot_kind / 4 % 2 ? MATRIX_BT2020 : MATRIX_BT709;
    }
    scribble(scene, (struct rect){0, 0, width, height});
    reshape_cursor(scene);
    move_cursor(scene);
    assert_works(canvas_resize(scene->canvas, scene->format, &error));
}

static struct planes read_slot(const struct scene *scene)
{
    const struct slot *slot = &canvas_route(scene->canvas)->slots[scene->slot];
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

// Into either slot, as when the encoder holds the other or drops frames.
static struct planes paint(struct scene *scene, const struct frame *frame)
{
    if (frame && source_flush(&scene->source))
        canvas_forget(scene->canvas, frame->buffer);
    if (frame)
        assert_works(canvas_import(scene->canvas, frame->buffer, &error));
    if (canvas_update(scene->canvas, frame, &scene->view, &scene->cursor)->count == 0)
        return read_slot(scene);

    scene->slot = roll(scene, 0, SLOT_COUNT - 1);
    assert_works(canvas_paint(scene->canvas, scene->slot, &error));
    struct planes early = scene->cuda ? read_slot(scene) : (struct planes){0};
    assert_works(canvas_finish(scene->canvas, &error));
    return scene->cuda ? early : read_slot(scene);
}

static void assert_close(struct planes got, struct planes wanted, int tolerance, int round,
                         int step)
{
    for (int plane = 0; plane < 3; plane++) {
        for (int i = 0; i < got.width * got.height; i++) {
            if (abs(got.samples[plane][i] - wanted.samples[plane][i]) > tolerance)
                fail_msg("round %d, step %d, plane %d of %dx%d at %d, %d: %d instead of %d", round,
                         step, plane, got.width, got.height, i % got.width, i / got.width,
                         got.samples[plane][i], wanted.samples[plane][i]);
        }
    }
    free(wanted.samples[0]);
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

static void play_round(struct scene *scene, int round)
{
    struct planes got = {0};
    for (int step = 0; step < STEPS; step++) {
        free(got.samples[0]);
        got = paint(scene, step ? change_something(scene) : &scene->frame);
        assert_close(
            got, reference_paint(&scene->frame, &scene->cursor, scene->format, scene->fixed_size),
            1, round, step);
    }
    // What was put together bit by bit is exactly what one conversion of the whole gives.
    assert_works(canvas_resize(scene->canvas, scene->format, &error));
    assert_close(got, paint(scene, &scene->frame), 0, round, STEPS);
    free(got.samples[0]);
}

static struct canvas *open_subject(const struct subject *subject, struct cuda **cuda,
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
    return canvas_create(subject->route, &options, error);
}

static void matches_the_reference(void **state)
{
    const struct subject *subject = *state;
    struct scene scene = {.seed = 1};
    enum source_kind kind;
    struct error reason = {.text = "this machine has no dmabufs"};
    if (!source_kind_for(subject->route, &kind) ||
        (subject->memory == SLOT_DMABUF && kind != SOURCE_UDMABUF) ||
        !(scene.canvas = open_subject(subject, &scene.cuda, &reason))) {
        cuda_destroy(scene.cuda);
        print_message("%s\n", reason.text);
        skip();
    }
    const char *rounds = getenv("TEST_ROUNDS");
    for (int round = 0; round < (rounds ? strtol(rounds, NULL, 10) : 2); round++) {
        set_up(&scene, kind, round);
        play_round(&scene, round);
        canvas_forget(scene.canvas, &scene.source.buffer);
        source_finish(&scene.source);
    }
    canvas_destroy(scene.canvas);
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
    struct canvas *canvas = canvas_create(&egl_route, &options, &error);
    assert_non_null(canvas);
    assert_false(canvas_resize(canvas, (struct slot_format){256, 256, .depth = 8}, &error));
    assert_non_null(strstr(error.text, "loses what it writes"));
    canvas_destroy(canvas);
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
    struct canvas *canvas = canvas_create(&vulkan_route, &options, &error);
    assert_non_null(canvas);
    struct source source;
    source_init(&source, kind, PIXEL_BGRx, 256, 256, &(uint64_t){1});
    assert_int_equal(ftruncate(source.buffer.planes[0].fd, 65536), 0);
    assert_false(canvas_import(canvas, &source.buffer, &error));
    assert_non_null(strstr(error.text, "it has 65536 bytes"));
    source_finish(&source);
    canvas_destroy(canvas);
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
        CASE(vulkan, SLOT_HOST, "host"),
        CASE(vulkan, SLOT_CUDA, "cuda"),
        CASE(vulkan, SLOT_DMABUF, "dmabuf"),
        CASE(egl, SLOT_HOST, "host"),
        CASE(egl, SLOT_CUDA, "cuda"),
        CASE(egl, SLOT_DMABUF, "dmabuf"),
        cmocka_unit_test(software_egl_refuses_dmabuf_slots),
        cmocka_unit_test(vulkan_refuses_a_short_dmabuf),
    };
    return RUN_TESTS(tests, argc, argv);
}
