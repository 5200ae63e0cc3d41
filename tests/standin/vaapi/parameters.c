// Reads and checks a picture's parameter buffers.
#include "driver.h"

#include <va/va_enc_h264.h>

#define CONTENT(buffer, offset, type)                                                            \
    (REQUIRE((buffer)->size >= (offset) + sizeof(type), "the buffer is too small for a " #type), \
     (const type *)((buffer)->data + (offset)))

static void read_sequence(struct parameters *parameters,
                          const VAEncSequenceParameterBufferH264 *sps)
{
    // Intel's driver keeps 16 bits of it, and Mesa 22 divides by it.
    REQUIRE(sps->intra_idr_period > 0 && sps->intra_idr_period <= UINT16_MAX,
            "the keyframe period is %u", sps->intra_idr_period);
    REQUIRE(sps->ip_period == 1, "B-frames were asked for");
    parameters->has_sequence = true;
    parameters->width = sps->picture_width_in_mbs * 16 - sps->frame_crop_right_offset * 2;
    parameters->height = sps->picture_height_in_mbs * 16 - sps->frame_crop_bottom_offset * 2;
}

static void read_picture(struct parameters *parameters, const VAEncPictureParameterBufferH264 *pps)
{
    parameters->keyframe = pps->pic_fields.bits.idr_pic_flag;
    parameters->coded = pps->coded_buf;
    parameters->reconstructed = pps->CurrPic.picture_id;
    if (!parameters->rate.bitrate)
        parameters->rate.qp = pps->pic_init_qp;
}

static void read_slice(struct parameters *parameters, const VAEncSliceParameterBufferH264 *slice)
{
    int blocks = whole_blocks(parameters->width) * whole_blocks(parameters->height) / 256;
    REQUIRE((int)slice->num_macroblocks == blocks, "the slice is not the whole picture");
    parameters->has_slice = true;
    parameters->reference = slice->RefPicList0[0].picture_id;
}

static void read_rate(struct rate *rate, const struct buffer *buffer)
{
    size_t start = sizeof(VAEncMiscParameterBuffer);
    VAEncMiscParameterType type = CONTENT(buffer, 0, VAEncMiscParameterBuffer)->type;
    if (type == VAEncMiscParameterTypeRateControl) {
        const VAEncMiscParameterRateControl *control =
            CONTENT(buffer, start, VAEncMiscParameterRateControl);
        REQUIRE(control->target_percentage > 0 && control->target_percentage <= 100 &&
                    control->window_size > 0,
                "the target is %u%% over %u ms", control->target_percentage, control->window_size);
        rate->bitrate = control->bits_per_second;
        rate->qp = control->min_qp;
    } else if (type == VAEncMiscParameterTypeHRD) {
        const VAEncMiscParameterHRD *hrd = CONTENT(buffer, start, VAEncMiscParameterHRD);
        REQUIRE(hrd->initial_buffer_fullness <= UINT32_MAX / 64, "Mesa overflows on this buffer");
        rate->buffer_bits = hrd->buffer_size;
    } else {
        REQUIRE(type == VAEncMiscParameterTypeFrameRate, "parameter %d is not on offer", type);
        uint32_t fraction = CONTENT(buffer, start, VAEncMiscParameterFrameRate)->framerate;
        rate->fps_num = fraction & 0xFFFF;
        rate->fps_den = fraction >> 16 ? fraction >> 16 : 1;
        REQUIRE(rate->fps_den < 4096 && rate->fps_num * 100 / rate->fps_den <= UINT16_MAX,
                "Intel's driver cannot hold the frame rate %u/%u", rate->fps_num, rate->fps_den);
    }
}

static void read_packed_header(struct parameters *parameters,
                               const VAEncPackedHeaderParameterBuffer *header)
{
    parameters->packed_headers |=
        header->type == VAEncPackedHeaderSequence ? VA_ENC_PACKED_HEADER_SEQUENCE
        : header->type == VAEncPackedHeaderSlice  ? VA_ENC_PACKED_HEADER_SLICE
                                                  : VA_ENC_PACKED_HEADER_MISC;
}

void parameters_read(struct parameters *parameters, const struct buffer *buffer)
{
    switch (buffer->type) {
    case VAEncSequenceParameterBufferType:
        read_sequence(parameters, CONTENT(buffer, 0, VAEncSequenceParameterBufferH264));
        break;
    case VAEncPictureParameterBufferType:
        read_picture(parameters, CONTENT(buffer, 0, VAEncPictureParameterBufferH264));
        break;
    case VAEncSliceParameterBufferType:
        read_slice(parameters, CONTENT(buffer, 0, VAEncSliceParameterBufferH264));
        break;
    case VAEncMiscParameterBufferType:
        read_rate(&parameters->rate, buffer);
        break;
    case VAEncPackedHeaderParameterBufferType:
        read_packed_header(parameters, CONTENT(buffer, 0, VAEncPackedHeaderParameterBuffer));
        break;
    case VAEncPackedHeaderDataBufferType:
        break; // x264's slices need x264's headers
    default:
        strict_violation("a buffer of type %d is no parameter", buffer->type);
    }
}
