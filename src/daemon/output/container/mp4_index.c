#include "daemon/output/container/mp4_index.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/output/container/mp4_box.h"

enum {
    VIDEO, // in the order of the muxer's streams
    SOUND,
    TRACK_COUNT
};

enum {
    HEADER_MAX = 16 << 20, // of the file or a fragment; a larger one is not the muxer's
    IS_NO_KEYFRAME = 0x10000
};

// Flags that say which fields a tfhd box has, and a trun box.
enum {
    HAS_DEFAULT_DESCRIPTION = 0x2,
    HAS_DEFAULT_DURATION = 0x8,
    HAS_DEFAULT_SIZE = 0x10,
    HAS_DEFAULT_FLAGS = 0x20,

    HAS_OFFSET = 0x1,
    HAS_FIRST_FLAGS = 0x4,
    HAS_DURATIONS = 0x100,
    HAS_SIZES = 0x200,
    HAS_FLAGS = 0x400,
    HAS_TIME_OFFSETS = 0x800
};

struct sample {
    uint32_t duration, size, flags;
};

struct track {
    uint32_t timescale, samples;
    uint64_t last_start, end;          // of the last sample
    uint32_t run_length, run_duration; // the row of `durations` that is still open
    // The rows of stts, stss, stsz, stsc and co64. Each run of a fragment is a chunk.
    struct buffer durations, keyframes, sizes, chunk_lengths, chunk_positions;
};

struct mp4_index {
    off_t next; // where the first box starts that has not been read
    off_t old_position;
    struct buffer old, new; // the body of the first moov box, and the whole second one
    uint32_t timescale;
    struct track tracks[TRACK_COUNT];
};

struct mp4_index *mp4_index_create(void)
{
    return NEW(struct mp4_index);
}

void mp4_index_destroy(struct mp4_index *index)
{
    if (!index)
        return;
    for (struct track *track = index->tracks; track < index->tracks + TRACK_COUNT; track++) {
        free(track->durations.bytes);
        free(track->keyframes.bytes);
        free(track->sizes.bytes);
        free(track->chunk_lengths.bytes);
        free(track->chunk_positions.bytes);
    }
    free(index->old.bytes);
    free(index->new.bytes);
    free(index);
}

static void put32(struct buffer *buffer, uint64_t number)
{
    buffer_put_number(buffer, number, 4);
}

static void close_run(struct track *track)
{
    if (track->run_length) {
        put32(&track->durations, track->run_length);
        put32(&track->durations, track->run_duration);
    }
    track->run_length = 0;
}

// A sample lasts until the next one, also across a gap between fragments.
static void end_last_sample(struct track *track)
{
    if (!track->samples)
        return;
    uint32_t duration = (uint32_t)(track->end - track->last_start);
    if (duration != track->run_duration)
        close_run(track);
    track->run_duration = duration;
    track->run_length++;
}

static void add_sample(struct track *track, const struct sample *sample)
{
    end_last_sample(track);
    track->last_start = track->end;
    track->end += sample->duration;
    track->samples++;
    put32(&track->sizes, sample->size);
    if (!(sample->flags & IS_NO_KEYFRAME))
        put32(&track->keyframes, track->samples);
}

static uint32_t optional(struct span *body, bool is_there, uint32_t otherwise)
{
    return is_there ? (uint32_t)span_number(body, 4) : otherwise;
}

static void read_run(struct track *track, struct span body, struct sample usual, off_t fragment)
{
    uint64_t has = span_number(&body, 4), count = span_number(&body, 4);
    if (!count || count > HEADER_MAX)
        return;
    buffer_put_number(&track->chunk_positions, fragment + optional(&body, has & HAS_OFFSET, 0), 8);
    put32(&track->chunk_lengths, track->chunk_positions.size / 8);
    put32(&track->chunk_lengths, count);
    put32(&track->chunk_lengths, 1); // the only sample description
    uint32_t first_flags = optional(&body, has & HAS_FIRST_FLAGS, usual.flags);
    for (uint64_t i = 0; i < count; i++) {
        struct sample sample;
        sample.duration = optional(&body, has & HAS_DURATIONS, usual.duration);
        sample.size = optional(&body, has & HAS_SIZES, usual.size);
        sample.flags = optional(&body, has & HAS_FLAGS, i ? usual.flags : first_flags);
        optional(&body, has & HAS_TIME_OFFSETS, 0); // frames are never reordered
        add_sample(track, &sample);
    }
}

static void read_track_fragment(struct mp4_index *index, struct span boxes, off_t fragment)
{
    struct track *track = NULL;
    struct sample usual = {0};
    for (struct box box; box_next(&boxes, &box);) {
        struct span *body = &box.body;
        if (box_is(&box, "tfhd")) {
            uint64_t has = span_number(body, 4), id = span_number(body, 4);
            track = id >= 1 && id <= TRACK_COUNT ? &index->tracks[id - 1] : NULL;
            optional(body, has & HAS_DEFAULT_DESCRIPTION, 0);
            usual.duration = optional(body, has & HAS_DEFAULT_DURATION, 0);
            usual.size = optional(body, has & HAS_DEFAULT_SIZE, 0);
            usual.flags = optional(body, has & HAS_DEFAULT_FLAGS, 0);
        } else if (track && box_is(&box, "tfdt")) {
            bool is_wide = span_number(body, 4) >> 24;
            track->end = span_number(body, is_wide ? 8 : 4);
        } else if (track && box_is(&box, "trun")) {
            read_run(track, *body, usual, fragment);
        }
    }
}

// Takes in a moov or moof box at `next`.
static bool read_header(struct mp4_index *index, int fd, size_t size)
{
    uint8_t *bytes = size <= HEADER_MAX ? allocate(size) : NULL;
    struct box header;
    bool is_read = bytes && pread(fd, bytes, size, index->next) == (ssize_t)size &&
                   box_next(&(struct span){bytes, size}, &header);
    if (is_read && box_is(&header, "moov")) {
        index->old_position = index->next;
        buffer_put(&index->old, header.body.bytes, header.body.size);
    }
    for (struct box box; is_read && box_next(&header.body, &box);) {
        if (box_is(&box, "traf"))
            read_track_fragment(index, box.body, index->next);
    }
    free(bytes);
    return is_read;
}

void mp4_index_follow(struct mp4_index *index, int fd, off_t size)
{
    uint8_t start[8];
    while (index->next < size && pread(fd, start, sizeof start, index->next) == sizeof start) {
        off_t length = (off_t)span_number(&(struct span){start, 4}, 4);
        bool is_header = memcmp(start + 4, "moov", 4) == 0 || memcmp(start + 4, "moof", 4) == 0;
        if (length < (off_t)sizeof start || length > size - index->next ||
            (is_header && !read_header(index, fd, length)))
            return;
        index->next += length;
    }
}

// The body of the first box of that type, or an empty one.
static struct span find(struct span boxes, const char *type)
{
    for (struct box box; box_next(&boxes, &box);) {
        if (box_is(&box, type))
            return box.body;
    }
    return (struct span){boxes.bytes, 0};
}

// Of an mvhd or mdhd box.
static uint32_t timescale_in(struct span body)
{
    span_take(&body, span_number(&body, 4) >> 24 ? 16 : 8);
    return (uint32_t)span_number(&body, 4);
}

static int64_t movie_time(const struct mp4_index *index, const struct track *track)
{
    uint64_t scale = track->timescale;
    return scale ? (int64_t)((track->end * index->timescale + scale - 1) / scale) : 0;
}

// Copies an mvhd, tkhd or mdhd box with a new duration, in version 1 if that needs 64 bits.
static void put_with_duration(struct buffer *out, struct box box, uint64_t duration)
{
    size_t start = box_begin(out, box.type);
    size_t old_width = span_number(&box.body, 1) ? 8 : 4, width = duration > INT32_MAX ? 8 : 4;
    size_t between = box_is(&box, "tkhd") ? 8 : 4;
    buffer_put_number(out, width == 8, 1);
    buffer_put_number(out, span_number(&box.body, 3), 3);
    for (int i = 0; i < 2; i++) // when it was made and changed
        buffer_put_number(out, span_number(&box.body, old_width), width);
    buffer_put_number(out, span_number(&box.body, between), between);
    span_take(&box.body, old_width);
    buffer_put_number(out, duration, width);
    buffer_put(out, box.body.bytes, box.body.size);
    box_end(out, start);
}

// A box of these 32-bit numbers, followed by `rows` unless that is NULL.
#define PUT_BOX(out, type, rows, ...)                         \
    put_box(out, type, rows, (const uint32_t[]){__VA_ARGS__}, \
            sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))

static void put_box(struct buffer *out, const char *type, const struct buffer *rows,
                    const uint32_t *numbers, size_t count)
{
    size_t start = box_begin(out, type);
    for (size_t i = 0; i < count; i++)
        put32(out, numbers[i]);
    if (rows)
        buffer_put(out, rows->bytes, rows->size);
    box_end(out, start);
}

static void put_tables(struct buffer *out, const struct track *track, bool is_sound)
{
    const uint32_t roll = 0x726f6c6c; // "roll"
    uint32_t chunks = track->chunk_positions.size / 8;
    PUT_BOX(out, "stts", &track->durations, 0, track->durations.size / 8);
    if (!is_sound)
        PUT_BOX(out, "stss", &track->keyframes, 0, track->keyframes.size / 4);
    PUT_BOX(out, "stsc", &track->chunk_lengths, 0, chunks);
    PUT_BOX(out, "stsz", &track->sizes, 0, 0, track->samples);
    PUT_BOX(out, "co64", &track->chunk_positions, 0, chunks);
    if (is_sound) { // each packet of AAC needs the one before it
        struct buffer minus_one = {(uint8_t[]){0xff, 0xff}, 2};
        PUT_BOX(out, "sgpd", &minus_one, 1 << 24, roll, 2, 1);
        PUT_BOX(out, "sbgp", NULL, 0, roll, 1, track->samples, 1);
    }
}

// "Play it all from its start". Without that and the roll group, QuickTime guesses how much AAC to
// skip, and the sound comes early.
static void put_edit_list(struct buffer *out, int64_t duration)
{
    size_t start = box_begin(out, "edts");
    PUT_BOX(out, "elst", NULL, 1 << 24, 1, (uint32_t)(duration >> 32), (uint32_t)duration, 0, 0,
            1 << 16);
    box_end(out, start);
}

static void put_copy(struct buffer *out, const char *type, struct span body)
{
    size_t start = box_begin(out, type);
    buffer_put(out, body.bytes, body.size);
    box_end(out, start);
}

// Copies a trak box, or one inside it, and fills in what the fragments had to say.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the boxes that the muxer nests
static void put_track_box(struct mp4_index *index, const struct track *track, struct box box)
{
    struct buffer *out = &index->new;
    bool is_sound = track == &index->tracks[SOUND];
    if (box_is(&box, "tkhd")) {
        put_with_duration(out, box, movie_time(index, track));
        if (is_sound)
            put_edit_list(out, movie_time(index, track));
    } else if (box_is(&box, "mdhd")) {
        put_with_duration(out, box, track->end);
    } else if (box_is(&box, "stbl")) {
        size_t start = box_begin(out, box.type);
        put_copy(out, "stsd", find(box.body, "stsd"));
        put_tables(out, track, is_sound);
        box_end(out, start);
    } else if (box_is(&box, "trak") || box_is(&box, "mdia") || box_is(&box, "minf")) {
        size_t start = box_begin(out, box.type);
        for (struct box inner; box_next(&box.body, &inner);)
            put_track_box(index, track, inner);
        box_end(out, start);
    } else {
        put_copy(out, box.type, box.body);
    }
}

static void put_movie(struct mp4_index *index)
{
    struct span old = {index->old.bytes, index->old.size};
    struct box box, track_boxes[TRACK_COUNT];
    int count = 0;
    int64_t duration = 0;
    index->timescale = timescale_in(find(old, "mvhd"));
    for (struct span rest = old; count < TRACK_COUNT && box_next(&rest, &box);) {
        if (!box_is(&box, "trak"))
            continue;
        struct track *track = &index->tracks[count];
        track_boxes[count++] = box;
        track->timescale = timescale_in(find(find(box.body, "mdia"), "mdhd"));
        end_last_sample(track);
        close_run(track);
        duration = later(duration, movie_time(index, track));
    }
    size_t start = box_begin(&index->new, "moov");
    put_with_duration(&index->new, (struct box){"mvhd", find(old, "mvhd")}, duration);
    for (int i = 0; i < count; i++)
        put_track_box(index, &index->tracks[i], track_boxes[i]);
    box_end(&index->new, start);
}

bool mp4_index_end(struct mp4_index *index, int fd, off_t size, struct mp4_ending *ending)
{
    mp4_index_follow(index, fd, size);
    if (index->next != size || !index->old.size)
        return false;
    put_movie(index);
    *ending = (struct mp4_ending){.header = index->new.bytes,
                                  .header_size = index->new.size,
                                  .cover_position = index->old_position};
    struct buffer cover = {ending->cover, .capacity = sizeof ending->cover};
    put32(&cover, 1); // the size is in the 64 bits after the type
    buffer_put(&cover, "mdat", 4);
    buffer_put_number(&cover, size - index->old_position, 8);
    return true;
}
