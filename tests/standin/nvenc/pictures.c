// A picture's way through the encoder. The hardware may read its input at any time from the input
// stream's turn until the bitstream is locked. So it is read at both ends, and must not differ.
#include "nvenc.h"

#include <string.h>

#define BITSTREAM "bitstream buffer"
#define CUDA_FAILED "a CUDA call failed"

struct bitstream {
    enum {
        EMPTY,
        SUBMITTED,
        ENCODED,
        LOCKED
    } state;
    const struct session *session;
    uint64_t number; // of the picture in its session
    struct input *input;
    struct picture picture;
    uint8_t *second_read; // the other half of picture.pixels' allocation
    CUevent read_done;
};

static size_t picture_size(const struct session *session)
{
    const struct coder_format *format = &session->coding.format;
    return row_bytes(format, format->width) * total_rows(format, format->height);
}

static NVENCSTATUS nvEncCreateBitstreamBuffer(void *handle, NV_ENC_CREATE_BITSTREAM_BUFFER *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_CREATE_BITSTREAM_BUFFER);
    void *pixels;
    CUevent event;
    if (libcuda.cuMemHostAlloc(&pixels, 2 * picture_size(session), 0))
        return session_result(session, NV_ENC_ERR_OUT_OF_MEMORY, CUDA_FAILED);
    if (libcuda.cuEventCreate(&event, CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) {
        libcuda.cuMemFreeHost(pixels);
        return session_result(session, NV_ENC_ERR_OUT_OF_MEMORY, CUDA_FAILED);
    }

    struct bitstream *bitstream = handle_create(BITSTREAM, sizeof *bitstream, session);
    bitstream->session = session;
    bitstream->picture.pixels = pixels;
    bitstream->second_read = bitstream->picture.pixels + picture_size(session);
    bitstream->read_done = event;
    params->bitstreamBuffer = bitstream;
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncDestroyBitstreamBuffer(void *handle, NV_ENC_OUTPUT_PTR buffer)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    struct bitstream *bitstream = handle_check(BITSTREAM, buffer, session);
    REQUIRE(bitstream->state != LOCKED, "the bitstream is locked");
    REQUIRE(bitstream->state == EMPTY || session->failed, "a picture is under way");
    libcuda.cuEventDestroy_v2(bitstream->read_done);
    libcuda.cuMemFreeHost(bitstream->picture.pixels);
    free(bitstream->picture.packet);
    handle_destroy(bitstream);
    return session_result(session, fault, INJECTED);
}

static void check_picture(const struct session *session, const NV_ENC_PIC_PARAMS *params,
                          const struct input *input)
{
    REQUIRE(!input->locked, "the input buffer is locked");
    REQUIRE(params->bufferFmt == codings_buffer_format(&session->coding.format),
            "bufferFmt is not the input's");
    REQUIRE(params->pictureStruct == NV_ENC_PIC_STRUCT_FRAME, "pictureStruct is not a frame");
    REQUIRE(!params->completionEvent, "Linux has no completion events");
    // FFmpeg gives no size with a mapped resource, so the driver can do without.
    REQUIRE((!params->inputWidth && !params->inputHeight) ||
                (params->inputWidth == session->params.encodeWidth &&
                 params->inputHeight == session->params.encodeHeight),
            "%ux%u is not the session's size", params->inputWidth, params->inputHeight);
    // The header allows the width where the pitch is not known.
    REQUIRE(params->inputPitch == input->pitch || params->inputPitch == params->inputWidth,
            "inputPitch is %u, the input's is %u", params->inputPitch, input->pitch);
}

static NVENCSTATUS nvEncEncodePicture(void *handle, NV_ENC_PIC_PARAMS *params)
{
    SESSION_CALL(NEED_CONTEXT);
    CHECK_STRUCT(params, NV_ENC_PIC_PARAMS);
    strict_note("flags=%u", params->encodePicFlags);
    if (!session->codec && params->encodePicFlags & NV_ENC_PIC_FLAG_EOS)
        return NV_ENC_ERR_ENCODER_NOT_INITIALIZED;
    session->needs_flush = !(params->encodePicFlags & NV_ENC_PIC_FLAG_EOS);
    if (!session->needs_flush)
        return NV_ENC_SUCCESS;

    struct input *input = handle_check(INPUT, params->inputBuffer, session);
    struct bitstream *bitstream = handle_check(BITSTREAM, params->outputBitstream, session);
    check_picture(session, params, input);
    REQUIRE(bitstream->state == EMPTY, "the bitstream buffer is in use");
    if (input_read(session, input, bitstream->picture.pixels, session->input_stream) ||
        libcuda.cuEventRecord(bitstream->read_done, session->input_stream))
        return session_result(session, NV_ENC_ERR_GENERIC, CUDA_FAILED);

    input->readers++;
    bitstream->state = SUBMITTED;
    bitstream->number = session->submitted++;
    bitstream->input = input;
    bitstream->picture.timestamp = params->inputTimeStamp;
    bitstream->picture.flags = params->encodePicFlags;
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS encode(struct session *session, struct bitstream *bitstream)
{
    if (bitstream->state != SUBMITTED)
        return NV_ENC_SUCCESS;
    const struct input *input = handle_check(INPUT, bitstream->input, session);
    if (libcuda.cuEventSynchronize(bitstream->read_done) ||
        input_read(session, input, bitstream->second_read, session->output_stream) ||
        libcuda.cuEventRecord(bitstream->read_done, session->output_stream) ||
        libcuda.cuEventSynchronize(bitstream->read_done))
        return session_result(session, NV_ENC_ERR_GENERIC, CUDA_FAILED);
    REQUIRE(memcmp(bitstream->picture.pixels, bitstream->second_read, picture_size(session)) == 0,
            "the input changed while it was being encoded");
    if (strict_setting("STANDIN_NVENC_BLANK", 0))
        memset(bitstream->picture.pixels, 0, picture_size(session));
    codec_encode(session->codec, &bitstream->picture);
    bitstream->state = ENCODED;
    return NV_ENC_SUCCESS;
}

NVENCSTATUS pictures_finish(struct session *session)
{
    NVENCSTATUS status = NV_ENC_SUCCESS;
    for (uint64_t number = session->locked; number < session->submitted; number++)
        for (struct bitstream *each = NULL; !status && (each = handle_next(BITSTREAM, each));)
            if (each->session == session && each->number == number)
                status = encode(session, each);
    return status;
}

static NVENCSTATUS nvEncLockBitstream(void *handle, NV_ENC_LOCK_BITSTREAM *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_LOCK_BITSTREAM);
    struct bitstream *bitstream = handle_check(BITSTREAM, params->outputBitstream, session);
    REQUIRE(bitstream->state != LOCKED, "the bitstream is locked already");
    REQUIRE(bitstream->state != EMPTY, "no picture was submitted for this bitstream");
    REQUIRE(bitstream->number == session->locked, "an earlier picture must be locked first");
    REQUIRE(!params->doNotWait, "doNotWait polls: Linux has no event to wait for");
    NVENCSTATUS status = encode(session, bitstream);
    if (status != NV_ENC_SUCCESS)
        return status;

    struct input *input = handle_check(INPUT, bitstream->input, session);
    input->readers--;
    session->locked++;
    bitstream->state = LOCKED;
    params->bitstreamBufferPtr = bitstream->picture.packet;
    params->bitstreamSizeInBytes = bitstream->picture.packet_size;
    params->outputTimeStamp = bitstream->picture.timestamp;
    params->pictureType = bitstream->picture.type;
    params->frameAvgQP = bitstream->picture.qp;
    params->pictureStruct = NV_ENC_PIC_STRUCT_FRAME;
    params->frameIdx = bitstream->number;
    strict_note("size=%u type=%d", params->bitstreamSizeInBytes, params->pictureType);
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncUnlockBitstream(void *handle, NV_ENC_OUTPUT_PTR buffer)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    struct bitstream *bitstream = handle_check(BITSTREAM, buffer, session);
    REQUIRE(bitstream->state == LOCKED, "the bitstream is not locked");
    // A client that reads on gets no video.
    memset(bitstream->picture.packet, 0xff, bitstream->picture.packet_size);
    bitstream->state = EMPTY;
    return session_result(session, fault, INJECTED);
}

void add_picture_calls(NV_ENCODE_API_FUNCTION_LIST *list)
{
    list->nvEncCreateBitstreamBuffer = nvEncCreateBitstreamBuffer;
    list->nvEncDestroyBitstreamBuffer = nvEncDestroyBitstreamBuffer;
    list->nvEncEncodePicture = nvEncEncodePicture;
    list->nvEncLockBitstream = nvEncLockBitstream;
    list->nvEncUnlockBitstream = nvEncUnlockBitstream;
}
