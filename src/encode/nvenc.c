// Encoder `nvenc`: low-latency video from slots in CUDA memory, ordered on the capture stream.
#include "encode/encoder.h"

#include <math.h>

#include "base/log.h"
#include "encode/nvenc_codec.h"
#include "encode/references.h"

enum {
    KEYFRAME_SHARES_MAX = 16
};

struct nvenc {
    struct nvenc_session session;
    bool initialised;
    bool sets_buffer; // the card lets the size of its rate buffer be chosen
    bool warned;      // of a refused change
    NV_ENC_INITIALIZE_PARAMS params;
    NV_ENC_CONFIG config;
    struct references references;
    // The driver keeps pointers to these. The output stream is this session's own, so that it never
    // queues behind another encoder.
    CUstream input_stream, output_stream;

    struct slot_layout layout;
    NV_ENC_REGISTERED_PTR registered[SLOT_COUNT];
    NV_ENC_OUTPUT_PTR bitstream;
    uint8_t *packet; // a copy, so that the driver's buffer is never left locked
    size_t packet_capacity;
};

static void destroy(void *encoder)
{
    struct nvenc *nvenc = encoder;
    struct nvenc_session *session = &nvenc->session;
    if (nvenc->initialised) {
        NV_ENC_PIC_PARAMS end = {.version = NVENC_VERSION(&nvenc->session, NV_ENC_PIC_PARAMS),
                                 .encodePicFlags = NV_ENC_PIC_FLAG_EOS};
        session->api.nvEncEncodePicture(session->handle, &end);
    }
    for (int i = 0; i < SLOT_COUNT; i++) {
        if (nvenc->registered[i])
            session->api.nvEncUnregisterResource(session->handle, nvenc->registered[i]);
    }
    if (nvenc->bitstream)
        session->api.nvEncDestroyBitstreamBuffer(session->handle, nvenc->bitstream);
    nvenc_session_finish(session);
    if (nvenc->output_stream)
        cu.cuStreamDestroy(nvenc->output_stream);
    free(nvenc->packet);
    free(nvenc);
}

// A buffer of one frame, so that no frame takes longer to send than the next takes to come.
static void set_rate(struct nvenc *nvenc, int ceiling, double fps)
{
    uint32_t bitrate = (uint32_t)lround(BITRATE_AIM * ceiling);
    NV_ENC_RC_PARAMS *rate = &nvenc->config.rcParams;
    nvenc->params.frameRateNum = (uint32_t)lround(fps * 1000);
    nvenc->params.frameRateDen = 1000;
    rate->averageBitRate = rate->maxBitRate = bitrate;
    if (nvenc->sets_buffer)
        rate->vbvBufferSize = rate->vbvInitialDelay = (uint32_t)(bitrate / fps);
}

static bool initialise(struct nvenc *nvenc, const struct encoder_options *options,
                       struct error *error)
{
    const struct slot_format *format = &nvenc->layout.format;
    GUID codec;
    if (!nvenc_codec_find(&nvenc->session, options, &codec, error))
        return false;
    NV_ENC_INITIALIZE_PARAMS *params = &nvenc->params;
    *params = (NV_ENC_INITIALIZE_PARAMS){
        .version = NVENC_VERSION(&nvenc->session, NV_ENC_INITIALIZE_PARAMS),
        .encodeGUID = codec,
        .presetGUID = NV_ENC_PRESET_P1_GUID,
        .tuningInfo = NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY,
        .encodeWidth = format->width,
        .encodeHeight = format->height,
        .darWidth = format->width,
        .darHeight = format->height,
        .enablePTD = 1,
        .encodeConfig = &nvenc->config,
    };
    NV_ENC_PRESET_CONFIG preset = {.version = NVENC_VERSION(&nvenc->session, NV_ENC_PRESET_CONFIG),
                                   .presetCfg.version =
                                       NVENC_VERSION(&nvenc->session, NV_ENC_CONFIG)};
    if (!NVENC_CALL(error, &nvenc->session, nvEncGetEncodePresetConfigEx, params->encodeGUID,
                    params->presetGUID, params->tuningInfo, &preset))
        return false;

    NV_ENC_CONFIG *config = &nvenc->config;
    *config = preset.presetCfg;
    config->version = NVENC_VERSION(&nvenc->session, NV_ENC_CONFIG);
    config->gopLength = NVENC_INFINITE_GOPLENGTH;
    config->frameIntervalP = 1;
    config->rcParams.rateControlMode = NV_ENC_PARAMS_RC_CBR;
    config->rcParams.enableLookahead = 0;
    config->rcParams.zeroReorderDelay = 1;
    nvenc->sets_buffer =
        nvenc_capability(&nvenc->session, codec, NV_ENC_CAPS_SUPPORT_CUSTOM_VBV_BUF_SIZE);
    set_rate(nvenc, options->bitrate, options->fps);
    references_init(&nvenc->references, options);
    if (!nvenc_capability(&nvenc->session, codec, NV_ENC_CAPS_SUPPORT_REF_PIC_INVALIDATION) ||
        !nvenc_capability(&nvenc->session, codec, NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES))
        nvenc->references.count = 1;
    nvenc_codec_configure(options, nvenc->references.count, config);
    nvenc->initialised = NVENC_CALL(error, &nvenc->session, nvEncInitializeEncoder, params);
    return nvenc->initialised;
}

static bool attach(struct nvenc *nvenc, const struct encoder_options *options, struct error *error)
{
    struct nvenc_session *session = &nvenc->session;
    nvenc->input_stream = options->cuda->stream;
    int lowest = 0, highest = 0;
    NV_ENC_CREATE_BITSTREAM_BUFFER output = {
        .version = NVENC_VERSION(&nvenc->session, NV_ENC_CREATE_BITSTREAM_BUFFER)};
    if (!CUDA_CALL(error, cuCtxGetStreamPriorityRange, &lowest, &highest) ||
        !CUDA_CALL(error, cuStreamCreateWithPriority, &nvenc->output_stream, CU_STREAM_NON_BLOCKING,
                   highest) ||
        !NVENC_CALL(error, session, nvEncSetIOCudaStreams, &nvenc->input_stream,
                    &nvenc->output_stream) ||
        !NVENC_CALL(error, session, nvEncCreateBitstreamBuffer, &output))
        return false;
    nvenc->bitstream = output.bitstreamBuffer;

    for (int i = 0; i < options->slot_count; i++) {
        NV_ENC_REGISTER_RESOURCE input = {
            .version = NVENC_VERSION(&nvenc->session, NV_ENC_REGISTER_RESOURCE),
            .resourceType = NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR,
            .width = nvenc->layout.format.width,
            .height = nvenc->layout.rows,
            .pitch = nvenc->layout.pitch,
            .resourceToRegister = (void *)(uintptr_t)options->slots[i].device,
            .bufferFormat = nvenc_buffer_format(&nvenc->layout.format),
            .bufferUsage = NV_ENC_INPUT_IMAGE,
        };
        if (!NVENC_CALL(error, session, nvEncRegisterResource, &input))
            return false;
        nvenc->registered[i] = input.registeredResource;
    }
    return true;
}

static void *create(const struct encoder_options *options, struct error *error)
{
    struct nvenc *nvenc = NEW(struct nvenc);
    nvenc->layout = options->slots[0].layout;
    if (nvenc_session_init(&nvenc->session, options->cuda, error) &&
        initialise(nvenc, options, error) && attach(nvenc, options, error))
        return nvenc;
    destroy(nvenc);
    return NULL;
}

// A reset makes the next frame a keyframe.
static bool reconfigure(struct nvenc *nvenc, bool reset, struct error *error)
{
    NV_ENC_RECONFIGURE_PARAMS change = {
        .version = NVENC_VERSION(&nvenc->session, NV_ENC_RECONFIGURE_PARAMS),
        .reInitEncodeParams = nvenc->params,
        .resetEncoder = reset,
        .forceIDR = reset};
    return NVENC_CALL(error, &nvenc->session, nvEncReconfigureEncoder, &change);
}

// NVIDIA does not say what may change without a reset. Where a driver refuses, a new bitrate or a
// return to smaller frames is worth one. Larger frames are not: the stream does without.
static bool follow_rate(struct nvenc *nvenc, const struct encode_job *job, struct error *error)
{
    NV_ENC_RC_PARAMS *rate = &nvenc->config.rcParams, before = *rate;
    uint32_t frames_before = nvenc->params.frameRateNum;
    // How many frames' shares of the bitrate the budget is.
    double shares = (double)job->budget * job->fps / (BITRATE_AIM * job->bitrate);
    // With a buffer of one frame, the only way to a larger P-frame is a lower rate.
    set_rate(nvenc, job->bitrate, job->sharpen ? fmax(job->fps / fmax(shares, 1), 1) : job->fps);
    // The tuning gives a keyframe one share, so each of a recording's would blur the screen.
    if (job->keyframe)
        rate->lowDelayKeyFrameScale = (uint8_t)clamp_int((int)shares, 1, KEYFRAME_SHARES_MAX);

    if (rate->averageBitRate == before.averageBitRate &&
        rate->lowDelayKeyFrameScale == before.lowDelayKeyFrameScale &&
        nvenc->params.frameRateNum == frames_before)
        return true;
    struct error refusal;
    if (reconfigure(nvenc, false, &refusal))
        return true;
    if (!nvenc->warned)
        log_warning("nvenc: the driver refuses a change of rate, so the picture may be softer: %s",
                    refusal.text);
    nvenc->warned = true;
    if (rate->averageBitRate != before.averageBitRate || nvenc->params.frameRateNum > frames_before)
        return reconfigure(nvenc, true, error);
    *rate = before;
    nvenc->params.frameRateNum = frames_before;
    return true;
}

static bool submit(struct nvenc *nvenc, const struct encode_job *job,
                   const NV_ENC_MAP_INPUT_RESOURCE *input, struct error *error)
{
    NV_ENC_PIC_PARAMS picture = {
        .version = NVENC_VERSION(&nvenc->session, NV_ENC_PIC_PARAMS),
        .inputWidth = nvenc->layout.format.width,
        .inputHeight = nvenc->layout.format.height,
        .inputPitch = nvenc->layout.pitch,
        .encodePicFlags =
            job->keyframe ? NV_ENC_PIC_FLAG_FORCEIDR | NV_ENC_PIC_FLAG_OUTPUT_SPSPPS : 0,
        .frameIdx = (uint32_t)job->number,
        .inputTimeStamp = job->number,
        .inputBuffer = input->mappedResource,
        .outputBitstream = nvenc->bitstream,
        .bufferFmt = input->mappedBufferFmt,
        .pictureStruct = NV_ENC_PIC_STRUCT_FRAME,
    };
    return NVENC_CALL(error, &nvenc->session, nvEncEncodePicture, &picture);
}

// Locking blocks until the frame is encoded.
static bool collect(struct nvenc *nvenc, const struct encode_job *job, struct packet *packet,
                    struct error *error)
{
    NV_ENC_LOCK_BITSTREAM output = {.version =
                                        NVENC_VERSION(&nvenc->session, NV_ENC_LOCK_BITSTREAM),
                                    .outputBitstream = nvenc->bitstream};
    if (!NVENC_CALL(error, &nvenc->session, nvEncLockBitstream, &output))
        return false;
    size_t size = output.bitstreamSizeInBytes;
    if (size >= nvenc->packet_capacity) {
        free(nvenc->packet);
        nvenc->packet_capacity = 2 * size + 1;
        nvenc->packet = allocate(nvenc->packet_capacity);
    }
    *packet = (struct packet){
        .data = memcpy(nvenc->packet, output.bitstreamBufferPtr, size),
        .size = size,
        .keyframe = output.pictureType == NV_ENC_PIC_TYPE_IDR,
        .sharp = job->sharpen && output.frameAvgQP <= nvenc->config.rcParams.minQP.qpInterP,
    };
    references_add(&nvenc->references, job->number, packet);
    return NVENC_CALL(error, &nvenc->session, nvEncUnlockBitstream, nvenc->bitstream);
}

// The slot's `ready` is not waited for: NVENC reads it after what is on its input stream.
static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct nvenc *nvenc = encoder;
    struct nvenc_session *session = &nvenc->session;
    NV_ENC_MAP_INPUT_RESOURCE input = {
        .version = NVENC_VERSION(&nvenc->session, NV_ENC_MAP_INPUT_RESOURCE),
        .registeredResource = nvenc->registered[job->slot]};
    if (!follow_rate(nvenc, job, error) ||
        !NVENC_CALL(error, session, nvEncMapInputResource, &input))
        return false;
    if (!submit(nvenc, job, &input, error) || !collect(nvenc, job, packet, error)) {
        session->api.nvEncUnmapInputResource(session->handle, input.mappedResource);
        return false;
    }
    return NVENC_CALL(error, session, nvEncUnmapInputResource, input.mappedResource);
}

// NVENC knows a frame by its timestamp, which is its number.
static bool invalidate(void *encoder, uint64_t first)
{
    struct nvenc *nvenc = encoder;
    if (!references_invalidate(&nvenc->references, first))
        return false;
    for (uint64_t number = first; number < nvenc->references.next; number++) {
        struct error error;
        if (!NVENC_CALL(&error, &nvenc->session, nvEncInvalidateRefFrames, number)) {
            log_debug("nvenc: a keyframe follows, after %s", error.text);
            return false;
        }
    }
    return true;
}

const struct encoder_type nvenc_encoder = {
    .name = "nvenc",
    .reads = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .encode = encode,
    .invalidate = invalidate,
};
