// Times the GPU routes and their baselines at one size, from the first call until the slot is
// ready on the stream. Prints "name p50 p99" in microseconds; gpu.py makes the table.
//
//   gpu WIDTH HEIGHT    measures
//   gpu hog             fills the GPU until its standard input closes
#include <dlfcn.h>
#include <stdio.h>

#include "../producer/tiled_image.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/samples.h"
#include "cuda/painter.h"
#include "engine/card_player.h"
#include "gpu_baseline.h"
#include "picture/colour.h"

enum {
    WARM_UP = 20,
    FRAMES = 200,
    KERNEL_RUNS = 100,
    KERNEL_BUFFERS = 4
};
// A pause before each frame lets the processor cool down, as it does between real frames. It
// varies, to stay out of step with another process's time slices.
enum {
    PAUSE_MICROSECONDS = 1000,
    PAUSE_SPREAD = 5000
};

// The cards of the routes that take dmabufs, in a context that stands for the desktop's.
static struct tiled_device *desktop;
static struct tiled_image images[PLAYER_CARDS];
static uint64_t modifiers[64]; // the first is theirs
static bool desktop_draws;     // in each frame, just before it is converted

#define FORMAT VK_FORMAT_B8G8R8A8_UNORM

static struct error error;
#define MUST(call) ((call) ? (void)0 : (fprintf(stderr, "%s: %s\n", #call, error.text), exit(1)))

// An encoder on the stream needs no thread to be woken, so that is kept out of the times.
static void spin_until(CUevent event)
{
    CUresult result;
    while ((result = cu.cuEventQuery(event)) == CUDA_ERROR_NOT_READY)
        continue;
    MUST(cuda_check(result, "cuEventQuery", &error));
}

static void *driver_symbol(const char *name)
{
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
}

static void draw(int number)
{
    if (desktop_draws)
        tiled_image_upload(&images[number % PLAYER_CARDS], &(struct area){0, 0, 256, 256}, 1);
}

// Returns the time that counts.
typedef int64_t step(void *data, int number);

static void measure_once(const char *name, bool paced, step *take, void *data)
{
    static struct samples samples;
    samples.count = 0;
    for (int number = 0; number < WARM_UP + FRAMES; number++) {
        draw(number);
        int64_t time = take(data, number);
        if (number >= WARM_UP)
            samples_add(&samples, time);
        if (paced)
            usleep(PAUSE_MICROSECONDS + number * 1237 % PAUSE_SPREAD);
    }
    printf("%s%s %.1f %.1f\n", name, paced ? "-paced" : "",
           (double)samples_percentile(&samples, 50) / MICROSECOND,
           (double)samples_percentile(&samples, 99) / MICROSECOND);
}

static void measure(const char *name, step *take, void *data)
{
    measure_once(name, false, take, data);
    measure_once(name, true, take, data);
}

static void measure_after_drawing(const char *name, step *take, void *data)
{
    char full_name[64];
    snprintf(full_name, sizeof full_name, "%s-drawn", name);
    desktop_draws = true;
    measure_once(full_name, true, take, data);
    desktop_draws = false;
}

static int64_t ready_at; // of the first slot that an update published, or the last
static bool waits_for_all;

static int claim(UNUSED void *data)
{
    return 0;
}

static void publish(void *data, int slot, UNUSED const struct region *changed)
{
    spin_until(canvas_slots(((struct chain *)data)->canvas)[slot].ready);
    ready_at = waits_for_all ? clock_now() : earlier(ready_at, clock_now());
}

static int64_t paint(struct card_player *player, struct test_card *card, int number)
{
    struct converter *converter = player->chain->converter;
    player->cursor.x = player->cursor.y = 100 + number % 50 * 5;
    MUST(!card || converter_import(converter, &card->buffer, &error));
    ready_at = NEVER;
    int64_t start = clock_now();
    MUST(converter_update(converter, card ? &card->frame : NULL, &player->cursor, &error));
    return ready_at - start;
}

static int64_t paint_frame(void *data, int number)
{
    struct card_player *player = data;
    return paint(player, &player->cards[number % PLAYER_CARDS], number);
}

static int64_t paint_cursor(void *data, int number)
{
    return paint(data, NULL, number);
}

static int64_t convert_with_gl(void *data, UNUSED int number)
{
    int64_t start = clock_now();
    MUST(baseline_convert(data, &error));
    spin_until(((struct baseline *)data)->slot.ready);
    return clock_now() - start;
}

static size_t free_memory(void)
{
    CUresult (*get_info)(size_t *, size_t *) = driver_symbol("cuMemGetInfo_v2");
    size_t available = 0, total = 0;
    MUST(cuda_check(get_info(&available, &total), "cuMemGetInfo", &error));
    return available;
}

static void make_images(struct slot_format format)
{
    MUST(tiled_device_modifiers(desktop, FORMAT, modifiers, ARRAY_SIZE(modifiers)));
    for (int i = 0; i < PLAYER_CARDS; i++) {
        struct test_card card;
        MUST(test_card_init(&card, format.width, format.height, i, &error));
        tiled_image_init(&images[i], desktop, FORMAT, format.width, format.height, modifiers[0]);
        memcpy(images[i].canvas, card.frame.pixels, (size_t)card.frame.stride * format.height);
        tiled_image_upload(&images[i], &(struct area){0, 0, format.width, format.height}, 1);
        test_card_finish(&card);
    }
}

// The memory is what punktd allocates, after the driver has made its contexts: the slots, the
// patch, the sprite and the mirror. The desktop's buffers are not in it.
static void open_route(struct card_player *player, const struct route_type *type,
                       struct slot_format format)
{
    struct chain *chain = player->chain;
    MUST(chain_set_route(chain, type, 0, false, &error));
    for (int i = 0; i < PLAYER_CARDS; i++) {
        MUST(test_card_init(&player->cards[i], format.width, format.height, i, &error));
    }
    for (int i = 0; type->takes_dmabufs && i < PLAYER_CARDS; i++) {
        struct buffer *buffer = &player->cards[i].buffer;
        buffer->plane_count = 1;
        buffer->modifier = modifiers[0];
        buffer->planes[0] =
            (struct dmabuf_plane){dup(images[i].fd), images[i].offset, images[i].stride};
    }
    size_t before = free_memory();
    MUST(chain_set_canvas(chain, (struct canvas_options){format, true, claim, publish, chain},
                          &error));
    paint_frame(player, 0);
    double used = (double)(before - free_memory()) / (1 << 20);
    printf("%s-memory %.1f %.1f\n", type->name, used, used);
}

static void drop_cards(struct card_player *player)
{
    for (int i = 0; i < PLAYER_CARDS; i++) {
        converter_forget(player->chain->converter, &player->cards[i].buffer);
        test_card_finish(&player->cards[i]);
    }
}

static void measure_baseline(const char *name, struct cuda *cuda, struct slot_format format)
{
    struct baseline baseline;
    struct test_card card;
    MUST(test_card_init(&card, format.width, format.height, 0, &error) &&
         baseline_init(&baseline, cuda, format, card.frame.pixels, &error));
    measure(name, convert_with_gl, &baseline);
    measure_after_drawing(name, convert_with_gl, &baseline);
    baseline_finish(&baseline);
    test_card_finish(&card);
}

// Both frames are the same card, since damage that was wrong would not be believed for long.
static void measure_window(const char *name, struct card_player *player)
{
    struct frame *frames[] = {&player->cards[0].frame, &player->cards[1].frame};
    frames[0]->damage = (struct region){1, {{701, 403, 400, 240}}};
    paint_frame(player, 0);
    frames[0]->damage_known = true;
    *frames[1] = *frames[0];
    measure(name, paint_frame, player);
}

static void measure_with_a_second_canvas(const char *name, struct card_player *player)
{
    struct chain second = {0};
    struct canvas_options options = {{1920, 1080, .depth = 8}, true, claim, publish, &second};
    MUST((second.canvas = canvas_create(player->chain->converter, &options, &error)));
    waits_for_all = true;
    measure_once(name, true, paint_frame, player);
    waits_for_all = false;
    canvas_destroy(second.canvas);
}

static void measure_direct(struct card_player *player, struct slot_format format)
{
    open_route(player, &direct_route, format);
    measure("direct", paint_frame, player);
    measure_after_drawing("direct", paint_frame, player);
    measure_with_a_second_canvas("direct-and-1080p", player);
    measure_window("direct-desktop", player);
    drop_cards(player);
}

// The baseline runs first as it would in a program of its own, and then again with the order of
// contexts that the route has arranged (see cuda_move_behind), which helps it too.
static void measure_vulkan(struct card_player *player, struct slot_format format)
{
    measure_baseline("gl", player->chain->cuda, format);
    open_route(player, &vulkan_route, format);
    measure("vulkan", paint_frame, player);
    measure_after_drawing("vulkan", paint_frame, player);
    measure_with_a_second_canvas("vulkan-and-1080p", player);
    measure("cursor", paint_cursor, player);
    measure_window("vulkan-desktop", player);
    measure_baseline("gl-ordered", player->chain->cuda, format);
    drop_cards(player);
}

static void measure_upload(struct card_player *player, struct slot_format format)
{
    open_route(player, &upload_route, format);
    measure("upload", paint_frame, player);
    measure_window("upload-desktop", player);

    // Memory that is not offered for pinning goes the driver's slow way.
    struct test_card card = player->cards[0];
    drop_cards(player);
    MUST(test_card_init(&card, format.width, format.height, 0, &error));
    card.buffer.mapping = NULL;
    player->cursor.visible = false;
    for (int i = 0; i < PLAYER_CARDS; i++) {
        player->cards[i] = card;
        player->cards[i].frame.buffer = &player->cards[i].buffer;
    }
    measure("unpinned", paint_frame, player);
    drop_cards(player);
}

// Several buffers in turn, so that the cache does not hold them.
struct kernel_bench {
    struct cuda_painter painter;
    struct paint_params params;
    struct cuda_surface sources[KERNEL_BUFFERS];
    struct slot slots[KERNEL_BUFFERS];
    int copied_rows; // 0: convert
};

static void init_kernel_bench(struct kernel_bench *bench, const struct cuda *cuda,
                              struct slot_format format)
{
    struct test_card card;
    MUST(cuda_painter_init(&bench->painter, cuda, &error) &&
         test_card_init(&card, format.width, format.height, 0, &error));
    struct cuda_surface host = {card.frame.pixels, .pitch = card.frame.stride};
    for (int i = 0; i < KERNEL_BUFFERS; i++) {
        bench->sources[i].pitch = host.pitch;
        bench->slots[i] = (struct slot){SLOT_CUDA, slot_layout_for(format, SLOT_CUDA)};
        MUST(CUDA_CALL(&error, cuMemAlloc, &bench->sources[i].device, card.buffer.mapping_size) &&
             cuda_copy(cuda->stream, bench->sources[i], host,
                       (struct rect){0, 0, host.pitch, format.height}, &error) &&
             cuda_slot_init(&bench->slots[i], &error));
    }
    struct view view = view_of(&card.frame, 0, 0);
    bench->params = (struct paint_params){.areas = {view.content},
                                          .area_count = 1,
                                          .task = PAINT_FROM_MIRROR,
                                          .depth = 8,
                                          .width = format.width,
                                          .height = format.height,
                                          .pitch = bench->slots[0].layout.pitch,
                                          .rows = format.height,
                                          .source = view.source,
                                          .content = view.content};
    paint_set_source(&bench->params, card.buffer.format, card.frame.crop);
    colour_set_weights(&bench->params, &format);
    test_card_finish(&card);
}

static int64_t run_kernels(void *data, UNUSED int number)
{
    struct kernel_bench *bench = data;
    CUstream stream = bench->painter.cuda->stream;
    CUresult (*copy)(CUdeviceptr, CUdeviceptr, size_t, CUstream) =
        driver_symbol("cuMemcpyDtoDAsync_v2");
    int64_t start = clock_now();
    for (int run = 0; run < KERNEL_RUNS; run++) {
        int i = run % KERNEL_BUFFERS;
        struct cuda_surface from = bench->sources[i], to = bench->sources[(i + 2) % KERNEL_BUFFERS];
        size_t size = (size_t)from.pitch * bench->copied_rows;
        bench->painter.mirror = from.device;
        MUST(size ? cuda_check(copy(to.device, from.device, size, stream), "cuMemcpyDtoDAsync",
                               &error)
                  : cuda_paint(&bench->painter, &bench->params, &(struct cuda_cursor){0}, 0,
                               &bench->slots[i], &bench->slots[i], &error));
    }
    MUST(CUDA_CALL(&error, cuStreamSynchronize, stream));
    return (clock_now() - start) / KERNEL_RUNS;
}

static void measure_kernel(const struct cuda *cuda, struct slot_format format)
{
    static struct kernel_bench bench;
    init_kernel_bench(&bench, cuda, format);
    measure_once("kernel", false, run_kernels, &bench);
    bench.copied_rows = format.height;
    measure_once("copy", false, run_kernels, &bench);
    // The kernel reads 4 bytes a pixel and writes 1.5; a copy writes as much as it reads.
    bench.copied_rows = format.height * 11 / 16;
    measure_once("copy-same-traffic", false, run_kernels, &bench);
}

static void fill_the_gpu(const struct cuda *cuda)
{
    static struct kernel_bench bench;
    init_kernel_bench(&bench, cuda, (struct slot_format){7680, 4320, .depth = 8});
    puts("ready");
    while (!wait_readable(STDIN_FILENO, 0))
        run_kernels(&bench, 0);
}

int main(int argc, char **argv)
{
    static struct chain chain;
    static struct card_player player = {
        .chain = &chain, .cursor = {true, 0, 0, CARD_CURSOR_SIDE, CARD_CURSOR_SIDE, player.bitmap}};
    setlinebuf(stdout);
    memset(player.bitmap, 0x80, sizeof player.bitmap);
    desktop = argc < 3 ? NULL : tiled_device_create();
    MUST(chain_set_encoder(&chain, &nvenc_encoder, &error));
    if (argc < 3) {
        fill_the_gpu(chain.cuda);
        return 0;
    }
    struct slot_format format = {(int)strtol(argv[1], NULL, 10), (int)strtol(argv[2], NULL, 10),
                                 .depth = 8};
    make_images(format);
    measure_vulkan(&player, format);
    measure_direct(&player, format);
    if (argc == 3) { // any further argument leaves out the rest
        measure_upload(&player, format);
        measure_kernel(chain.cuda, format);
    }
    return 0;
}
