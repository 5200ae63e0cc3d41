// What the encoder can do, and the settings that it accepts.
#include "nvenc.h"

// Those of H.264 on a Turing card. The later codecs go twice as far.
#define MIN_WIDTH 145
#define MIN_HEIGHT 49
#define MAX_SIZE 4096

// Returns 1 for P1, and so on.
static int preset_number(const GUID *preset)
{
    const GUID *presets[] = {&NV_ENC_PRESET_P1_GUID, &NV_ENC_PRESET_P2_GUID, &NV_ENC_PRESET_P3_GUID,
                             &NV_ENC_PRESET_P4_GUID, &NV_ENC_PRESET_P5_GUID, &NV_ENC_PRESET_P6_GUID,
                             &NV_ENC_PRESET_P7_GUID};
    for (size_t i = 0; i < COUNT(presets); i++)
        if (same_guid(preset, presets[i]))
            return (int)i + 1;
    strict_violation("the preset is none of P1 to P7");
}

static void check_tuning(NV_ENC_TUNING_INFO tuning)
{
    REQUIRE(tuning == NV_ENC_TUNING_INFO_LOW_LATENCY ||
                tuning == NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY,
            "tuning %d is not for low latency", tuning);
}

static uint32_t max_size(enum coder_codec codec)
{
    return strict_setting("STANDIN_NVENC_MAX_SIZE", codec == CODER_H264 ? MAX_SIZE : 2 * MAX_SIZE);
}

static NVENCSTATUS nvEncGetEncodeGUIDCount(void *handle, uint32_t *count)
{
    SESSION_CALL(NEED_OPEN);
    *count = codings_list(NULL);
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncGetEncodeGUIDs(void *handle, GUID *codecs, uint32_t room, uint32_t *count)
{
    SESSION_CALL(NEED_OPEN);
    REQUIRE(room >= codings_list(NULL), "there is no room for the GUIDs");
    *count = codings_list(codecs);
    return NV_ENC_SUCCESS;
}

static int capability(enum coder_codec codec, NV_ENC_CAPS which)
{
    switch (which) {
    case NV_ENC_CAPS_WIDTH_MIN:
        return MIN_WIDTH;
    case NV_ENC_CAPS_HEIGHT_MIN:
        return MIN_HEIGHT;
    case NV_ENC_CAPS_WIDTH_MAX:
    case NV_ENC_CAPS_HEIGHT_MAX:
        return (int)max_size(codec);
    case NV_ENC_CAPS_SUPPORT_YUV444_ENCODE:
        return codings_have_444(codec);
    case NV_ENC_CAPS_SUPPORT_10BIT_ENCODE:
        return codings_have_10_bits(codec);
    case NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES:
    case NV_ENC_CAPS_SUPPORT_REF_PIC_INVALIDATION:
        return !strict_setting("STANDIN_NVENC_PLAIN", 0);
    case NV_ENC_CAPS_SUPPORTED_RATECONTROL_MODES:
        return NV_ENC_PARAMS_RC_VBR | NV_ENC_PARAMS_RC_CBR;
    case NV_ENC_CAPS_NUM_ENCODER_ENGINES:
    case NV_ENC_CAPS_SUPPORT_CABAC:
    case NV_ENC_CAPS_SUPPORT_CUSTOM_VBV_BUF_SIZE:
    case NV_ENC_CAPS_SUPPORT_DYN_BITRATE_CHANGE:
        return 1;
    default:
        return 0;
    }
}

static NVENCSTATUS nvEncGetEncodeCaps(void *handle, GUID codec, NV_ENC_CAPS_PARAM *query,
                                      int *value)
{
    SESSION_CALL(NEED_OPEN);
    CHECK_STRUCT(query, NV_ENC_CAPS_PARAM);
    *value = capability(codings_codec(&codec), query->capsToQuery);
    return NV_ENC_SUCCESS;
}

// The preset does a client no favours: what it needs for streaming, it has to set.
static NVENCSTATUS nvEncGetEncodePresetConfigEx(void *handle, GUID codec, GUID preset,
                                                NV_ENC_TUNING_INFO tuning,
                                                NV_ENC_PRESET_CONFIG *answer)
{
    SESSION_CALL(NEED_OPEN);
    bool h264 = codings_codec(&codec) == CODER_H264;
    check_tuning(tuning);
    strict_note("preset=%d", preset_number(&preset));
    CHECK_STRUCT(answer, NV_ENC_PRESET_CONFIG);
    CHECK_STRUCT(&answer->presetCfg, NV_ENC_CONFIG);
    answer->presetCfg = (NV_ENC_CONFIG){
        .version = NV_ENC_CONFIG_VER,
        .profileGUID = NV_ENC_CODEC_PROFILE_AUTOSELECT_GUID,
        .gopLength = 250,
        .frameIntervalP = 1,
        .frameFieldMode = NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME,
        .rcParams = {.version = NV_ENC_RC_PARAMS_VER, .rateControlMode = NV_ENC_PARAMS_RC_VBR},
    };
    answer->presetCfg.rcParams.lowDelayKeyFrameScale =
        tuning == NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY ? 1 : 2;
    if (h264)
        answer->presetCfg.encodeCodecConfig.h264Config =
            (NV_ENC_CONFIG_H264){.idrPeriod = 250, .chromaFormatIDC = 1};
    return NV_ENC_SUCCESS;
}

static void check_config(const NV_ENC_INITIALIZE_PARAMS *params)
{
    const NV_ENC_CONFIG *config = params->encodeConfig;
    CHECK_STRUCT(config, NV_ENC_CONFIG);
    const NV_ENC_RC_PARAMS *rate = &config->rcParams;
    struct coding coding = codings_read(params);
    REQUIRE(config->frameIntervalP == 1, "frameIntervalP is %d: B-frames delay the stream",
            config->frameIntervalP);
    REQUIRE(!rate->enableLookahead, "lookahead delays the stream");
    REQUIRE(rate->rateControlMode != NV_ENC_PARAMS_RC_CONSTQP && rate->averageBitRate,
            "there is no bitrate");
    REQUIRE(config->frameFieldMode == NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME, "it is interlaced");
    strict_note("cbr=%d bitrate=%u vbv=%u gop=%u idr_period=%u references=%u",
                rate->rateControlMode == NV_ENC_PARAMS_RC_CBR, rate->averageBitRate,
                rate->vbvBufferSize, config->gopLength, coding.idr_period, coding.references);
    REQUIRE(!coding.searched ||
                capability(coding.format.codec, NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES),
            "numRefL0 is set, without NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES");
    strict_note("searched=%u slices=%d", coding.searched, coding.format.slices);
    const NV_ENC_QP *least = &rate->minQP;
    uint32_t coarsest = coding.format.codec == CODER_AV1 ? 255 : 51;
    REQUIRE(!rate->enableMinQP || (least->qpIntra <= coarsest && least->qpInterP <= coarsest),
            "minQP is beyond the codec's quantisers");
    REQUIRE(rate->vbvInitialDelay <= rate->vbvBufferSize, "the buffer starts more than full");
    strict_note("min_qp=%u keyframe_scale=%u", rate->enableMinQP ? least->qpInterP : 0,
                rate->lowDelayKeyFrameScale);
    strict_note("zero_reorder=%d restriction=%u", rate->zeroReorderDelay, coding.restricted);
}

static void check_params(const NV_ENC_INITIALIZE_PARAMS *params)
{
    CHECK_STRUCT(params, NV_ENC_INITIALIZE_PARAMS);
    check_tuning(params->tuningInfo);
    REQUIRE(!params->enableEncodeAsync, "Linux has no asynchronous mode");
    REQUIRE(params->enablePTD, "enablePTD is off");
    REQUIRE(params->frameRateNum && params->frameRateDen, "there is no frame rate");
    REQUIRE(params->encodeWidth % 2 == 0 && params->encodeHeight % 2 == 0,
            "4:2:0 has no odd sizes");
    strict_note("width=%u height=%u fps=%g preset=%d tuning=%d", params->encodeWidth,
                params->encodeHeight, (double)params->frameRateNum / params->frameRateDen,
                preset_number(&params->presetGUID), params->tuningInfo);
    check_config(params);
}

static void keep_params(struct session *session, const NV_ENC_INITIALIZE_PARAMS *params)
{
    session->config = *params->encodeConfig;
    session->params = *params;
    session->params.encodeConfig = &session->config;
    session->coding = codings_read(params);
}

static NVENCSTATUS nvEncInitializeEncoder(void *handle, NV_ENC_INITIALIZE_PARAMS *params)
{
    SESSION_CALL(NEED_CONTEXT);
    REQUIRE(!session->codec, "the encoder is initialised already");
    check_params(params);
    if (params->encodeWidth < MIN_WIDTH || params->encodeHeight < MIN_HEIGHT)
        return session_result(session, NV_ENC_ERR_INVALID_PARAM, "the picture is too small");
    uint32_t most = max_size(codings_codec(&params->encodeGUID));
    if (params->encodeWidth > most || params->encodeHeight > most)
        return session_result(session, NV_ENC_ERR_INVALID_PARAM, "the picture is too large");
    keep_params(session, params);
    session->codec = codec_create(&session->params, &session->coding);
    return NV_ENC_SUCCESS;
}

static void check_only_rate_changes(const NV_ENC_INITIALIZE_PARAMS *old,
                                    const NV_ENC_INITIALIZE_PARAMS *new)
{
    REQUIRE(new->encodeWidth == old->encodeWidth &&new->encodeHeight ==
                old->encodeHeight &&new->maxEncodeWidth ==
                old->maxEncodeWidth &&new->maxEncodeHeight == old->maxEncodeHeight,
            "the size changes, without NV_ENC_CAPS_SUPPORT_DYN_RES_CHANGE");
    const NV_ENC_CONFIG *before = old->encodeConfig, *after = new->encodeConfig;
    REQUIRE(after->gopLength == before->gopLength &&
                codings_read(new).idr_period == codings_read(old).idr_period,
            "the GOP structure changes");
    REQUIRE(after->rcParams.rateControlMode == before->rcParams.rateControlMode,
            "the mode changes, without NV_ENC_CAPS_SUPPORT_DYN_RCMODE_CHANGE");
}

static NVENCSTATUS nvEncReconfigureEncoder(void *handle, NV_ENC_RECONFIGURE_PARAMS *change)
{
    SESSION_CALL(NEED_ENCODER);
    REQUIRE(change->version == NV_ENC_RECONFIGURE_PARAMS_VER,
            "the NV_ENC_RECONFIGURE_PARAMS has version %#x", change->version);
    check_params(&change->reInitEncodeParams);
    check_only_rate_changes(&session->params, &change->reInitEncodeParams);
    REQUIRE(!change->resetEncoder || change->forceIDR, "resetEncoder needs an IDR picture");
    if (!change->resetEncoder && strict_setting("STANDIN_NVENC_NEEDS_RESET", 0))
        return session_result(session, NV_ENC_ERR_INVALID_PARAM, "this change needs a reset");

    NVENCSTATUS status = pictures_finish(session);
    if (status != NV_ENC_SUCCESS)
        return status;
    keep_params(session, &change->reInitEncodeParams);
    codec_set_rate(session->codec, &session->params);
    if (change->forceIDR)
        codec_force_keyframe(session->codec);
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncInvalidateRefFrames(void *handle, uint64_t timestamp)
{
    SESSION_CALL(NEED_ENCODER);
    REQUIRE(capability(session->coding.format.codec, NV_ENC_CAPS_SUPPORT_REF_PIC_INVALIDATION),
            "the card lacks NV_ENC_CAPS_SUPPORT_REF_PIC_INVALIDATION");
    REQUIRE(session->submitted == session->locked, "a picture is under way");
    strict_note("timestamp=%llu", (unsigned long long)timestamp);
    codec_invalidate(session->codec, timestamp);
    return NV_ENC_SUCCESS;
}

void add_settings_calls(NV_ENCODE_API_FUNCTION_LIST *list)
{
    list->nvEncGetEncodeGUIDCount = nvEncGetEncodeGUIDCount;
    list->nvEncGetEncodeGUIDs = nvEncGetEncodeGUIDs;
    list->nvEncGetEncodeCaps = nvEncGetEncodeCaps;
    list->nvEncGetEncodePresetConfigEx = nvEncGetEncodePresetConfigEx;
    list->nvEncInitializeEncoder = nvEncInitializeEncoder;
    list->nvEncInvalidateRefFrames = nvEncInvalidateRefFrames;
    list->nvEncReconfigureEncoder = nvEncReconfigureEncoder;
}
