#include "engine/screenshot.h"

#include <png.h>
#include <pthread.h>

#include "engine/report.h"
#include "picture/view.h"

enum {
    CHANNELS = 3,
    COMPRESSION_LEVEL = 2 // of zlib's 9: the higher ones take several times as long
};

// The thread's, while it is busy.
static struct {
    struct snapshot snapshot;
    uint32_t number;
} job;
static atomic_bool is_busy;

// Ten bits become sixteen, with the high byte first.
static uint8_t *put_sample(uint8_t *to, uint32_t word, int bits)
{
    if (bits == 8) {
        *to++ = (uint8_t)word;
        return to;
    }
    uint32_t sample = word & 0x3ff;
    sample = sample << 6 | sample >> 4;
    *to++ = sample >> 8;
    *to++ = (uint8_t)sample;
    return to;
}

static void fill_row(uint8_t *row, const struct snapshot *snapshot, const struct axes *axes, int y)
{
    const struct pixel_format_info format = pixel_formats[snapshot->format];
    ptrdiff_t pitch = snapshot->pitch, step = axes->across_y * pitch + axes->across_x;
    ptrdiff_t at = (axes->origin_y + y * axes->down_y) * pitch + axes->origin_x + y * axes->down_x;
    for (int x = axes->width; x > 0; x--, at += step) {
        uint32_t pixel = snapshot->pixels[at];
        row = put_sample(row, pixel >> format.red_shift, format.bits);
        row = put_sample(row, pixel >> format.green_shift, format.bits);
        row = put_sample(row, pixel >> format.blue_shift, format.bits);
    }
}

// libpng aborts when it is out of memory, which is all that can go wrong.
static void write_png(FILE *file, const struct snapshot *snapshot)
{
    // H.273's numbers for BT.2020, PQ, RGB and full range.
    static const uint8_t hdr[] = {9, 16, 0, 1};
    struct axes axes =
        upright_axes((struct rect){0, 0, snapshot->width, snapshot->height}, snapshot->transform);
    png_struct *png = or_abort(png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL));
    png_info *info = or_abort(png_create_info_struct(png));
    png_init_io(png, file);
    png_set_compression_level(png, COMPRESSION_LEVEL);
    png_set_filter(png, 0, PNG_FILTER_UP);
    png_set_IHDR(png, info, axes.width, axes.height,
                 pixel_formats[snapshot->format].bits == 8 ? 8 : 16, PNG_COLOR_TYPE_RGB,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(png, info);
    if (snapshot->matrix == MATRIX_BT2020)
        png_write_chunk(png, (const uint8_t *)"cICP", hdr, sizeof hdr);
    uint8_t *row = allocate(sizeof(uint16_t) * CHANNELS * axes.width);
    for (int y = 0; y < axes.height; y++) {
        fill_row(row, snapshot, &axes, y);
        png_write_row(png, row);
    }
    free(row);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
}

static void *compress_and_send(UNUSED void *data)
{
    char *report = NULL;
    size_t size = 0;
    pthread_setname_np(pthread_self(), "screenshot");
    FILE *file = or_abort(open_memstream(&report, &size));
    fwrite(&job.number, sizeof job.number, 1, file);
    write_png(file, &job.snapshot);
    fclose(file);
    free(job.snapshot.pixels);
    is_busy = false; // before the report, which the next request may follow at once
    report_send(REPORT_SCREENSHOT, 0, report, size);
    free(report);
    return NULL;
}

bool screenshot_is_busy(void)
{
    return is_busy;
}

bool screenshot_send(const struct snapshot *snapshot, uint32_t number, struct error *error)
{
    pthread_t thread;
    job.snapshot = *snapshot;
    job.number = number;
    is_busy = true;
    if (pthread_create(&thread, NULL, compress_and_send, NULL) != 0)
        return fail(error, "cannot start a thread for the screenshot");
    pthread_detach(thread);
    return true;
}
