#include "encode/references.h"

#include <string.h>

#include "encode/levels.h"

enum {
    NAL_SLICE = 1,
    NAL_IDR = 5,
    NAL_SPS = 7,
    IS_REFERENCE = 2 << 5, // nal_ref_idc
    SLICE_ALL_P = 5,
    REPEAT_SIZE_MAX = 32,
    PROFILE_HIGH = 100,
    CHROMA_444 = 3,
    ESCAPE = 3, // follows two zero bytes that would otherwise begin a start code
    BITS_MIN = 4,
    BITS_MAX = 16,
    ADDED_BITS = 8, // a whole byte, so that what a slice aligns stays aligned
};

// Both are of one NAL unit, and deal with its escapes.
struct reader {
    const uint8_t *next, *end;
    int zeros; // bytes in a row, before `next`
    uint64_t bits;
    int count;
};

struct writer {
    uint8_t *next;
    int zeros;
    uint64_t bits;
    int count;
};

// Past the end there are ones, which end any code.
static uint32_t read_bits(struct reader *in, int count)
{
    for (; in->count < count; in->count += 8) {
        if (in->zeros == 2 && in->next < in->end && *in->next == ESCAPE) {
            in->next++;
            in->zeros = 0;
        }
        uint8_t byte = in->next < in->end ? *in->next++ : UINT8_MAX;
        in->zeros = byte ? 0 : in->zeros + 1;
        in->bits = in->bits << 8 | byte;
    }
    in->count -= count;
    return (uint32_t)(in->bits >> in->count & ((UINT64_C(1) << count) - 1));
}

// `out` may be NULL.
static void write_bits(struct writer *out, int count, uint32_t value)
{
    if (!out)
        return;
    out->bits = out->bits << count | value;
    for (out->count += count; out->count >= 8; out->count -= 8) {
        uint8_t byte = (uint8_t)(out->bits >> (out->count - 8));
        if (out->zeros == 2 && byte <= ESCAPE) {
            *out->next++ = ESCAPE;
            out->zeros = 0;
        }
        out->zeros = byte ? 0 : out->zeros + 1;
        *out->next++ = byte;
    }
}

static uint32_t copy_bits(struct reader *in, struct writer *out, int count)
{
    uint32_t value = read_bits(in, count);
    write_bits(out, count, value);
    return value;
}

// An Exp-Golomb code.
static uint32_t copy_unsigned(struct reader *in, struct writer *out)
{
    int zeros = 0;
    while (zeros < 31 && !copy_bits(in, out, 1))
        zeros++;
    return (1U << zeros) - 1 + copy_bits(in, out, zeros);
}

// A unit ends with a one, and zeros up to the next byte.
static void copy_rest(struct reader *in, struct writer *out)
{
    while (in->next < in->end)
        copy_bits(in, out, 8);
    copy_bits(in, out, in->count);
    write_bits(out, -out->count & 7, 0);
    out->next -= out->next[-1] == 0;
}

// Finds the next unit from `*position` on, and moves that past it.
static bool find_unit(const struct packet *packet, const uint8_t **position, struct reader *unit)
{
    const uint8_t *end = packet->data + packet->size;
    const uint8_t *start = memmem(*position, end - *position, "\0\0\1", 3);
    if (!start)
        return false;
    start += 3;
    const uint8_t *next = memmem(start, end - start, "\0\0\1", 3);
    *position = next ? next : end;
    *unit = (struct reader){.next = start, .end = *position};
    while (unit->end > start && unit->end[-1] == 0)
        unit->end--;
    return true;
}

static int copy_unit_type(struct reader *in, struct writer *out)
{
    return (int)copy_bits(in, out, 8) & 31;
}

// 7.3.2.1.1. Copies an SPS as far as frame_num's length, and returns that without copying it; 0 if
// scaling lists are in the way.
static int read_frame_num_bits(struct reader *in, struct writer *out)
{
    uint32_t profile = copy_bits(in, out, 24) >> 16; // with the constraints and the level
    copy_unsigned(in, out);                          // seq_parameter_set_id
    if (profile >= PROFILE_HIGH) {
        if (copy_unsigned(in, out) == CHROMA_444)
            copy_bits(in, out, 1); // separate_colour_plane_flag
        copy_unsigned(in, out);    // the depths of luma and chroma
        copy_unsigned(in, out);
        if (copy_bits(in, out, 2) & 1) // seq_scaling_matrix_present_flag
            return 0;
    }
    uint32_t extra = copy_unsigned(in, NULL);
    return extra <= BITS_MAX - BITS_MIN ? BITS_MIN + (int)extra : 0;
}

// The frames in a round, by a keyframe's parameter sets; 0 if they do not say.
static int frame_num_period(const struct packet *keyframe)
{
    struct reader in;
    for (const uint8_t *position = keyframe->data; find_unit(keyframe, &position, &in);) {
        if (copy_unit_type(&in, NULL) == NAL_SPS) {
            int bits = read_frame_num_bits(&in, NULL);
            return bits ? 1 << bits : 0;
        }
    }
    return 0;
}

static void write_unsigned(struct writer *out, uint32_t value)
{
    int zeros = 31 - __builtin_clz(value + 1);
    write_bits(out, zeros, 0);
    write_bits(out, zeros + 1, value + 1);
}

static int new_bits(const struct renumberer *renumberer)
{
    return renumberer->bits + (renumberer->widens ? ADDED_BITS : 0);
}

static void write_frame_num(const struct renumberer *renumberer, struct writer *out)
{
    int bits = new_bits(renumberer);
    write_bits(out, bits, renumberer->frames & ((1U << bits) - 1));
}

static void renumber_unit(struct renumberer *renumberer, struct reader *in, struct writer *out)
{
    int type = copy_unit_type(in, out);
    if (type == NAL_SPS) {
        renumberer->bits = read_frame_num_bits(in, out);
        write_unsigned(out, new_bits(renumberer) - BITS_MIN);
    } else if (type == NAL_SLICE || type == NAL_IDR) {
        for (int i = 0; i < 3; i++) // first_mb_in_slice, slice_type and pic_parameter_set_id
            copy_unsigned(in, out);
        read_bits(in, renumberer->bits);
        write_frame_num(renumberer, out);
    }
    copy_rest(in, out);
}

static uint8_t *reserve(struct renumberer *renumberer, size_t size)
{
    if (renumberer->capacity < size) {
        free(renumberer->bytes);
        renumberer->bytes = allocate(size);
        renumberer->capacity = size;
    }
    return renumberer->bytes;
}

static struct writer begin_unit(uint8_t *start)
{
    return (struct writer){.next = mempcpy(start, "\0\0\0\1", 4)};
}

void renumber(struct renumberer *renumberer, struct packet *packet)
{
    renumberer->frames++;
    if (packet->keyframe) {
        renumberer->frames = renumberer->repeats = 0;
        renumberer->bits = __builtin_ctz(frame_num_period(packet));
    }
    if (!renumberer->widens && renumberer->repeats % (1U << renumberer->bits) == 0)
        return;
    // Enough for an escape after every two bytes, and for a unit's longer start code and count.
    uint8_t *end = reserve(renumberer, 3 * packet->size);
    struct reader in;
    for (const uint8_t *position = packet->data; find_unit(packet, &position, &in);) {
        struct writer out = begin_unit(end);
        renumber_unit(renumberer, &in, &out);
        end = out.next;
    }
    packet->data = renumberer->bytes;
    packet->size = end - renumberer->bytes;
}

// 7.3.3 and 7.3.4.
struct packet renumber_add_repeat(struct renumberer *renumberer, int macroblocks)
{
    renumberer->frames++;
    renumberer->repeats++;
    struct writer out = begin_unit(reserve(renumberer, REPEAT_SIZE_MAX));
    write_bits(&out, 8, IS_REFERENCE | NAL_SLICE);
    write_unsigned(&out, 0); // first_mb_in_slice
    write_unsigned(&out, SLICE_ALL_P);
    write_unsigned(&out, 0); // pic_parameter_set_id
    write_frame_num(renumberer, &out);
    write_bits(&out, 3, 0);            // the references' count, order and marking are as usual
    write_unsigned(&out, 0);           // slice_qp_delta
    write_unsigned(&out, 1);           // disable_deblocking_filter_idc
    write_unsigned(&out, macroblocks); // mb_skip_run
    write_bits(&out, 1, 1);
    write_bits(&out, -out.count & 7, 0);
    return (struct packet){.data = renumberer->bytes, .size = out.next - renumberer->bytes};
}

void references_init(struct references *references, const struct encoder_options *options)
{
    int most = levels_references(options->codec, &options->slots->layout.format);
    *references = (struct references){.count = clamp_int(options->references, 1, most),
                                      .is_h264 = options->codec == CODEC_H264};
}

void references_add(struct references *references, uint64_t number, const struct packet *packet)
{
    if (packet->keyframe) {
        references->usable = 0;
        references->last_keyframe = number;
        references->period =
            references->is_h264 && references->count > 1 ? frame_num_period(packet) : 0;
    }
    references->usable = (references->usable << 1 | 1) & ((1U << references->count) - 1);
    references->next = number + 1;
}

bool references_invalidate(struct references *references, uint64_t first)
{
    uint64_t lost = first < references->next ? references->next - first : 0;
    uint64_t newest = references->next - 1 - references->last_keyframe;
    bool hides_wrap = references->period && newest % references->period < lost;
    references->usable &= lost < (uint64_t)references->count && !hides_wrap ? ~0U << lost : 0;
    return references->usable != 0;
}
