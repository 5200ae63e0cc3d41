#include "encode/h264/nal.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "encode/colour_tags.h"
#include "encode/h264/args.h"

#define FUNCTION static inline
#define shared_or(word, value) (*(word) |= (value))
#include "encode/h264/bits.h"

enum {
    NAL_SEQUENCE = 0x67,
    NAL_PICTURE = 0x68,
    PROFILE_HIGH = 100,
    CONSTRAINED = 0x0c, // progressive, and no B-frames,
    PARAMETER_WORDS = 16,
    STRIDE = 64,
    READ_AHEAD = 2048
};

// Table A-1, from 4.1. Those below ask every frame to compress by four, or allow less than the
// vectors of the search, and leave little room for a bitrate that is raised later.
static const struct level {
    int idc, macroblock_rate, macroblocks, kept_macroblocks, megabits;
} levels[] = {
    {41, 245760, 8192, 32768, 50},      {42, 522240, 8704, 34816, 50},
    {50, 589824, 22080, 110400, 135},   {51, 983040, 36864, 184320, 240},
    {52, 2073600, 36864, 184320, 240},  {60, 4177920, 139264, 696320, 240},
    {61, 8355840, 139264, 696320, 480}, {62, 16711680, 139264, 696320, 800},
};

static int macroblocks_in(int pixels)
{
    return align_up(pixels, TILE) / TILE;
}

static const struct level *level_for(const struct encoder_options *options, int references)
{
    const struct slot_format *format = &options->slots->layout.format;
    int columns = macroblocks_in(format->width), rows = macroblocks_in(format->height);
    int side = max_int(columns, rows);
    const struct level *level = levels;
    while (level < levels + ARRAY_SIZE(levels) - 1 &&
           (columns * rows > level->macroblocks || side * side > 8 * level->macroblocks ||
            columns * rows * options->fps > level->macroblock_rate ||
            columns * rows * references > level->kept_macroblocks ||
            options->bitrate > level->megabits * 1e6))
        level++;
    return level;
}

// 7.4.1: two zeros must not be followed by a byte below 4.
static bool needs_escape(const uint8_t *three)
{
    return (uint8_t)(three[0] | three[1] | (three[2] & ~3)) == 0;
}

// A fixed count with no exit is a loop that compilers vectorise.
static bool stride_needs_escape(const uint8_t *from)
{
    uint8_t found = 0;
    for (int i = 0; i < STRIDE; i++)
        found |= needs_escape(from + i);
    return found;
}

// Returns the end of the copy. The GPU has just written `from`, so none of it is in a cache.
static uint8_t *copy_escaped(uint8_t *to, const uint8_t *from, const uint8_t *end)
{
    while (from < end) {
        __builtin_prefetch(from + READ_AHEAD);
        __builtin_prefetch(to + READ_AHEAD);
        if (end - from >= STRIDE + 2 && !stride_needs_escape(from)) {
            to = mempcpy(to, from, STRIDE);
            from += STRIDE;
            continue;
        }
        for (int i = 0; i < STRIDE && from < end; i++) {
            bool escapes = end - from > 2 && needs_escape(from);
            *to++ = *from++;
            if (escapes) {
                *to++ = *from++;
                *to++ = 3;
            }
        }
    }
    return to;
}

static bool reserve(struct annex_b *stream, size_t more)
{
    if (stream->size + more <= stream->capacity)
        return true;
    uint8_t *bytes = realloc(stream->bytes, stream->size + more);
    if (!bytes)
        return false;
    stream->bytes = bytes;
    stream->capacity = stream->size + more;
    return true;
}

bool annex_b_add(struct annex_b *stream, const uint8_t *unit, size_t size)
{
    static const uint8_t start_code[] = {0, 0, 0, 1};
    if (!reserve(stream, sizeof start_code + size + size / 2))
        return false;
    uint8_t *out = mempcpy(stream->bytes + stream->size, start_code, sizeof start_code);
    stream->size = copy_escaped(out, unit, unit + size) - stream->bytes;
    return true;
}

static void put_flag(struct bits *out, bool flag)
{
    put_bits(out, 1, flag);
}

// E.1.1
static void put_usability(struct bits *out, const struct encoder_options *options, int references)
{
    const struct slot_format *format = &options->slots->layout.format;
    struct colour_tags tags = colour_tags_of(format->matrix);
    put_flag(out, true);  // aspect_ratio_info_present_flag
    put_bits(out, 8, 1);  // square
    put_flag(out, false); // overscan_info_present_flag
    put_flag(out, true);  // video_signal_type_present_flag
    put_bits(out, 3, VUI_VIDEO_FORMAT_UNSPECIFIED);
    put_flag(out, format->full_range);
    put_flag(out, true); // colour_description_present_flag
    put_bits(out, 8, tags.primaries);
    put_bits(out, 8, tags.transfer);
    put_bits(out, 8, tags.matrix);
    put_flag(out, true); // chroma_loc_info_present_flag, for both fields
    put_unsigned(out, VUI_CHROMA_CENTRE);
    put_unsigned(out, VUI_CHROMA_CENTRE);

    put_flag(out, true); // timing_info_present_flag; a frame is two ticks
    put_bits(out, 32, 1000);
    put_bits(out, 32, (uint32_t)lround(2000 * options->fps));
    put_bits(out, 4, 0); // no fixed rate, no HRD of either kind, no pic_struct

    // Without these a decoder may hold frames back, in case they were reordered.
    put_flag(out, true);   // bitstream_restriction_flag
    put_flag(out, true);   // motion_vectors_over_pic_boundaries_flag
    put_unsigned(out, 0);  // max_bytes_per_pic_denom
    put_unsigned(out, 0);  // max_bits_per_mb_denom
    put_unsigned(out, 11); // log2_max_mv_length_horizontal
    put_unsigned(out, 11); // log2_max_mv_length_vertical
    put_unsigned(out, 0);  // max_num_reorder_frames
    put_unsigned(out, references);
}

// 7.3.2.1.1
static void put_sequence(struct bits *out, const struct encoder_options *options, int references)
{
    const struct slot_format *format = &options->slots->layout.format;
    int width = align_up(format->width, TILE), height = align_up(format->height, TILE);
    put_bits(out, 8, NAL_SEQUENCE);
    put_bits(out, 8, PROFILE_HIGH);
    put_bits(out, 8, CONSTRAINED);
    put_bits(out, 8, level_for(options, references)->idc);
    put_unsigned(out, 0); // seq_parameter_set_id
    put_unsigned(out, 1); // chroma_format_idc: 4:2:0
    put_unsigned(out, 0); // bit_depth_luma_minus8
    put_unsigned(out, 0); // bit_depth_chroma_minus8
    put_bits(out, 2, 0);  // no transform bypass, and flat scaling
    put_unsigned(out, FRAME_NUM_BITS - 4);
    put_unsigned(out, 2); // pic_order_cnt_type: as they are decoded
    put_unsigned(out, references);
    // gaps_in_frame_num_value_allowed_flag: a stream that lacks its invalidated frames is valid.
    put_flag(out, references > 1);
    put_unsigned(out, width / TILE - 1);
    put_unsigned(out, height / TILE - 1);
    put_flag(out, true); // frame_mbs_only_flag
    put_flag(out, true); // direct_8x8_inference_flag

    bool cropped = width != format->width || height != format->height;
    put_flag(out, cropped);
    const int margins[] = {0, width - format->width, 0, height - format->height};
    for (size_t i = 0; cropped && i < ARRAY_SIZE(margins); i++)
        put_unsigned(out, margins[i] / 2);
    put_flag(out, true); // vui_parameters_present_flag
    put_usability(out, options, references);
}

// 7.3.2.2
static void put_picture(struct bits *out, bool cabac)
{
    put_bits(out, 8, NAL_PICTURE);
    put_unsigned(out, cabac); // pic_parameter_set_id
    put_unsigned(out, 0);     // seq_parameter_set_id
    put_flag(out, cabac);
    put_flag(out, false); // bottom_field_pic_order_in_frame_present_flag
    put_unsigned(out, 0); // num_slice_groups_minus1
    put_unsigned(out, 0); // num_ref_idx_l0_default_active_minus1
    put_unsigned(out, 0); // num_ref_idx_l1_default_active_minus1
    put_bits(out, 3, 0);  // no weighted prediction
    put_signed(out, 0);   // pic_init_qp_minus26
    put_signed(out, 0);   // pic_init_qs_minus26
    put_signed(out, 0);   // chroma_qp_index_offset
    put_flag(out, false); // deblocking_filter_control_present_flag: it is on
    put_flag(out, false); // constrained_intra_pred_flag
    put_flag(out, false); // redundant_pic_cnt_present_flag
    put_flag(out, true);  // transform_8x8_mode_flag
    put_flag(out, false); // pic_scaling_matrix_present_flag
    put_signed(out, 0);   // second_chroma_qp_index_offset
}

static bool add_bits(struct annex_b *stream, struct bits *unit)
{
    put_flag(unit, true); // rbsp_stop_one_bit
    for (int i = 0; i < PARAMETER_WORDS; i++)
        unit->words[i] = htobe32(unit->words[i]);
    return annex_b_add(stream, (const uint8_t *)unit->words, (unit->position + 7) / 8);
}

bool annex_b_add_parameter_sets(struct annex_b *stream, const struct encoder_options *options,
                                int references)
{
    struct bits sequence = {(uint32_t[PARAMETER_WORDS]){0}};
    put_sequence(&sequence, options, references);
    bool added = add_bits(stream, &sequence);
    for (int cabac = 0; added && cabac < 2; cabac++) {
        struct bits picture = {(uint32_t[PARAMETER_WORDS]){0}};
        put_picture(&picture, cabac);
        added = add_bits(stream, &picture);
    }
    return added;
}

// 7.4.2.10: a picture may have 96 bins for each macroblock, and 32 for every three bytes.
bool annex_b_pad(struct annex_b *stream, size_t slice_bytes, size_t bins, size_t macroblocks)
{
    size_t allowed = 96 * macroblocks + 32 * slice_bytes / 3;
    size_t words = bins > allowed ? (bins - allowed + 31) / 32 : 0;
    if (!reserve(stream, 3 * words))
        return false;
    for (size_t i = 0; i < words; i++, stream->size += 3)
        memcpy(stream->bytes + stream->size, (uint8_t[]){0, 0, 3}, 3); // cabac_zero_word
    return true;
}
