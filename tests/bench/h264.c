// Encodes one scene or clip with the `cuda` encoder's kernels and with x264, at each quantiser
// given, and prints a line for each frame: encoder, quantiser, keyframe, bytes, wall and CPU time
// in microseconds, and the mean squared error.
//
// Usage: h264 SCENE|- WIDTH HEIGHT FRAMES X264_THREADS QP...
//
// With -, the pictures come from standard input, as NV12.
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <x264.h>

#include "../h264/rig.h"
#include "../producer/scene.h"
#include "base/clock.h"
#include "base/io.h"
#include "camera.h"

enum {
    KEYFRAME_INTERVAL = 60
};

struct film {
    int width, height, frames;
    size_t size; // of a picture
    uint8_t *pictures;
    struct region changed;
};

struct times {
    int64_t wall, cpu;
};

static struct times times_since(struct times start)
{
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    return (struct times){clock_now() - start.wall, cpu.tv_sec * SECOND + cpu.tv_nsec - start.cpu};
}

static uint8_t *picture_of(const struct film *film, int number)
{
    return film->pictures + number * film->size;
}

// BT.709's weights for blue, green and red, in 1024ths.
static void convert(const struct film *film, const uint8_t *pixels, uint8_t *picture)
{
    static const int weights[3][3] = {{63, 629, 187}, {450, -347, -103}, {-41, -409, 450}};
    size_t width = film->width;
    for (size_t y = 0; y < (size_t)film->height; y++) {
        for (size_t x = 0; x < width; x++) {
            const uint8_t *pixel = pixels + 4 * (y * width + x), *pair = pixel - 4 * (x % 2);
            int luma = 0, chroma = 0;
            for (size_t i = 0; i < 3; i++) {
                luma += weights[0][i] * pixel[i];
                if (y % 2 == 0)
                    chroma += weights[1 + x % 2][i] * (pair[i] + pair[4 + i] + pair[4 * width + i] +
                                                       pair[4 * width + 4 + i]);
            }
            picture[y * width + x] = 16 + ((luma + 512) >> 10);
            if (y % 2 == 0)
                picture[(film->height + y / 2) * width + x] = 128 + ((chroma + 2048) >> 12);
        }
    }
}

static void shoot(struct film *film, const char *name)
{
    struct area changes[SCENE_MAX_CHANGES] = {{0, 0, film->width, film->height}};
    struct scene *scene = scene_create(name, film->width, film->height);
    uint8_t *pixels = allocate((size_t)4 * film->width * film->height);
    for (int number = 0; number < film->frames; number++) {
        if (scene) {
            scene_paint(scene, number, pixels, (size_t)4 * film->width);
            convert(film, pixels, picture_of(film, number));
        } else {
            camera_paint(film->width, film->height, number, picture_of(film, number));
        }
    }
    if (scene)
        scene_changes(scene, changes);
    region_add(
        &film->changed,
        rect_align((struct rect){changes->x, changes->y, changes->width, changes->height}, TILE));
    free(pixels);
    scene_destroy(scene);
}

static bool read_film(struct film *film)
{
    region_add(&film->changed, rect_align((struct rect){0, 0, film->width, film->height}, TILE));
    return read_all(STDIN_FILENO, film->pictures, film->size * film->frames);
}

static double squared_error(const uint8_t *a, const uint8_t *b, int b_pitch, int width, int rows)
{
    int64_t sum = 0;
    for (int y = 0; y < rows; y++, a += width, b += b_pitch) {
        for (int x = 0; x < width; x++)
            sum += (int64_t)(a[x] - b[x]) * (a[x] - b[x]);
    }
    return (double)sum;
}

static void report(const char *name, const struct film *film, int number, int qp, size_t bytes,
                   struct times taken, const x264_image_t *decoded)
{
    const uint8_t *luma = picture_of(film, number),
                  *chroma = luma + (size_t)film->width * film->height;
    double error =
        squared_error(luma, decoded->plane[0], decoded->i_stride[0], film->width, film->height) +
        squared_error(chroma, decoded->plane[1], decoded->i_stride[1], film->width,
                      film->height / 2);
    printf("%s %d %d %zu %.1f %.1f %f\n", name, qp, number % KEYFRAME_INTERVAL == 0, bytes,
           (double)taken.wall / MICROSECOND, (double)taken.cpu / MICROSECOND,
           error / (double)film->size);
}

static x264_image_t image_of(const struct film *film, uint8_t *picture)
{
    return (x264_image_t){X264_CSP_NV12,
                          2,
                          {film->width, film->width},
                          {picture, picture + (size_t)film->width * film->height}};
}

static void run_ours(const struct film *film, struct h264_rig *rig, int qp)
{
    uint8_t *picture = allocate(film->size);
    x264_image_t decoded = image_of(film, picture);
    for (int number = 0; number < film->frames; number++) {
        struct encode_job job = {.changed = &film->changed,
                                 .keyframe = number % KEYFRAME_INTERVAL == 0};
        h264_rig_load(rig, picture_of(film, number));
        struct times start = times_since((struct times){0});
        struct packet packet = h264_rig_encode(rig, &job, qp);
        struct times taken = times_since(start);
        h264_rig_read_decoded(rig, picture);
        report("cuda", film, number, qp, packet.size, taken, &decoded);
    }
    free(picture);
}

// x264 is told of the damage too.
static uint8_t *mark_unchanged(const struct film *film)
{
    int columns = align_up(film->width, TILE) / TILE,
        count = columns * align_up(film->height, TILE) / TILE;
    uint8_t *marks = allocate(count);
    for (int i = 0; i < count; i++) {
        struct rect tile = {i % columns * TILE, i / columns * TILE, TILE, TILE};
        marks[i] =
            rect_is_empty(rect_intersect(tile, film->changed.rects[0])) ? X264_MBINFO_CONSTANT : 0;
    }
    return marks;
}

static void run_x264(const struct film *film, int threads, int qp)
{
    x264_param_t params;
    x264_param_default_preset(&params, "veryfast", "zerolatency");
    params.i_log_level = X264_LOG_ERROR;
    params.i_csp = X264_CSP_NV12;
    params.i_width = film->width;
    params.i_height = film->height;
    params.i_keyint_max = KEYFRAME_INTERVAL;
    params.analyse.b_mb_info = 1;
    params.rc.i_rc_method = X264_RC_CQP;
    params.rc.i_qp_constant = qp;
    params.i_threads = threads;
    params.b_full_recon = 1;
    x264_t *x264 = x264_encoder_open(&params);
    uint8_t *marks = mark_unchanged(film);
    for (int number = 0; number < film->frames; number++) {
        x264_picture_t picture, decoded;
        x264_picture_init(&picture);
        picture.img = image_of(film, picture_of(film, number));
        picture.i_pts = number;
        picture.prop.mb_info = marks;
        x264_nal_t *units = NULL;
        struct times start = times_since((struct times){0});
        int count = 0, size = x264_encoder_encode(x264, &units, &count, &picture, &decoded);
        report("x264", film, number, qp, size, times_since(start), &decoded.img);
    }
    x264_encoder_close(x264);
    free(marks);
}

static int number_in(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    if (argc < 7)
        return EXIT_FAILURE;
    struct film film = {number_in(argv[2]), number_in(argv[3]), .frames = number_in(argv[4])};
    film.size = (size_t)film.width * film.height * 3 / 2;
    film.pictures = allocate(film.size * film.frames);
    if (strcmp(argv[1], "-") != 0)
        shoot(&film, argv[1]);
    else if (!read_film(&film))
        return EXIT_FAILURE;
    struct h264_rig rig;
    h264_rig_init(&rig, &(struct h264_setup){film.width, film.height});
    for (int i = 6; i < argc; i++) {
        run_ours(&film, &rig, number_in(argv[i]));
        run_x264(&film, number_in(argv[5]), number_in(argv[i]));
    }
    h264_rig_finish(&rig);
    free(film.pictures);
    return EXIT_SUCCESS;
}
