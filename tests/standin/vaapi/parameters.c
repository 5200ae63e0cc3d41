// Reads and checks a picture's parameter buffers.
#include "driver.h"

#define CONTENT(buffer, offset, type)                                                            \
    (REQUIRE((buffer)->size >= (offset) + sizeof(type), "the buffer is too small for a " #type), \
     (const type *)((buffer)->data + (offset)))

static void start_sequence(struct parameters *parameters, unsigned keyframe_period,
                           unsigned ip_period, int depth, bool full_chroma)
{
    // Intel's driver keeps 16 bits of it, and Mesa 22 divides by it.
    REQUIRE(keyframe_period > 0 && keyframe_period <= UINT16_MAX, "the keyframe period is %u",
            keyframe_period);
    REQUIRE(ip_period == 1, "B-frames were asked for");
    parameters->has_sequence = true;
    parameters->format.depth = depth;
    parameters->format.full_chroma = full_chroma;
}

static void start_picture(struct parameters *parameters, bool keyframe, VABufferID coded,
                          VASurfaceID reconstructed, unsigned qp)
{
    parameters->keyframe = keyframe;
    parameters->coded = coded;
    parameters->reconstructed = reconstructed;
    if (!parameters->rate.bitrate)
        parameters->rate.qp = qp;
}

static void read_h264(struct parameters *parameters, const struct buffer *buffer)
{
    struct coder_format *format = &parameters->format;
    if (buffer->type == VAEncSequenceParameterBufferType) {
        const VAEncSequenceParameterBufferH264 *sps =
            CONTENT(buffer, 0, VAEncSequenceParameterBufferH264);
        start_sequence(parameters, sps->intra_idr_period, sps->ip_period, 8, false);
        format->width = sps->picture_width_in_mbs * 16 - sps->frame_crop_right_offset * 2;
        format->height = sps->picture_height_in_mbs * 16 - sps->frame_crop_bottom_offset * 2;
    } else if (buffer->type == VAEncPictureParameterBufferType) {
        const VAEncPictureParameterBufferH264 *pps =
            CONTENT(buffer, 0, VAEncPictureParameterBufferH264);
        start_picture(parameters, pps->pic_fields.bits.idr_pic_flag, pps->coded_buf,
                      pps->CurrPic.picture_id, pps->pic_init_qp);
    } else {
        const VAEncSliceParameterBufferH264 *slice =
            CONTENT(buffer, 0, VAEncSliceParameterBufferH264);
        REQUIRE((int)slice->macroblock_address == parameters->macroblocks,
                "the slice does not follow the one before");
        parameters->macroblocks += (int)slice->num_macroblocks;
        parameters->reference = slice->RefPicList0[0].picture_id;
    }
}

static void read_hevc(struct parameters *parameters, const struct buffer *buffer)
{
    if (buffer->type == VAEncSequenceParameterBufferType) {
        const VAEncSequenceParameterBufferHEVC *sps =
            CONTENT(buffer, 0, VAEncSequenceParameterBufferHEVC);
        start_sequence(parameters, sps->intra_idr_period, sps->ip_period,
                       8 + sps->seq_fields.bits.bit_depth_luma_minus8,
                       sps->seq_fields.bits.chroma_format_idc == 3);
        parameters->format.width = sps->pic_width_in_luma_samples;
        parameters->format.height = sps->pic_height_in_luma_samples;
    } else if (buffer->type == VAEncPictureParameterBufferType) {
        const VAEncPictureParameterBufferHEVC *pps =
            CONTENT(buffer, 0, VAEncPictureParameterBufferHEVC);
        start_picture(parameters, pps->pic_fields.bits.idr_pic_flag, pps->coded_buf,
                      pps->decoded_curr_pic.picture_id, pps->pic_init_qp);
    } else {
        parameters->reference =
            CONTENT(buffer, 0, VAEncSliceParameterBufferHEVC)->ref_pic_list0[0].picture_id;
    }
}

static void read_av1(struct parameters *parameters, const struct buffer *buffer)
{
    if (buffer->type == VAEncSequenceParameterBufferType) {
        const VAEncSequenceParameterBufferAV1 *sequence =
            CONTENT(buffer, 0, VAEncSequenceParameterBufferAV1);
        start_sequence(parameters, sequence->intra_period, sequence->ip_period, 0, false);
    } else if (buffer->type == VAEncPictureParameterBufferType) {
        const VAEncPictureParameterBufferAV1 *frame =
            CONTENT(buffer, 0, VAEncPictureParameterBufferAV1);
        start_picture(parameters, frame->picture_flags.bits.frame_type == 0, frame->coded_buf,
                      frame->reconstructed_frame, frame->base_qindex);
        parameters->format.width = frame->frame_width_minus_1 + 1;
        parameters->format.height = frame->frame_height_minus_1 + 1;
        parameters->reference = frame->reference_frames[frame->ref_frame_idx[0] % 8];
    }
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
        header->type == VAEncPackedHeaderSequence  ? VA_ENC_PACKED_HEADER_SEQUENCE
        : header->type == VAEncPackedHeaderPicture ? VA_ENC_PACKED_HEADER_PICTURE
        : header->type == VAEncPackedHeaderSlice   ? VA_ENC_PACKED_HEADER_SLICE
                                                   : VA_ENC_PACKED_HEADER_MISC;
}

void parameters_read(struct parameters *parameters, const struct buffer *buffer)
{
    static void (*const readers[])(struct parameters *, const struct buffer *) = {
        [CODER_H264] = read_h264, [CODER_HEVC] = read_hevc, [CODER_AV1] = read_av1};
    switch (buffer->type) {
    case VAEncSequenceParameterBufferType:
    case VAEncPictureParameterBufferType:
    case VAEncSliceParameterBufferType:
        parameters->slices += buffer->type == VAEncSliceParameterBufferType;
        readers[parameters->format.codec](parameters, buffer);
        break;
    case VAEncMiscParameterBufferType:
        read_rate(&parameters->rate, buffer);
        break;
    case VAEncPackedHeaderParameterBufferType:
        read_packed_header(parameters, CONTENT(buffer, 0, VAEncPackedHeaderParameterBuffer));
        break;
    case VAEncPackedHeaderDataBufferType:
        break; // a library's slices need that library's headers
    default:
        strict_violation("a buffer of type %d is no parameter", buffer->type);
    }
}
