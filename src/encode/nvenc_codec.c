#include "encode/nvenc_codec.h"

#include <string.h>

#include "encode/colour_tags.h"
#include "encode/quantiser.h"

#define HAS_AV1 (NVENC_HEADERS >= 120)
#define HAS_NAMED_DEPTHS (NVENC_HEADERS >= 122)
#define HAS_10_BIT_H264 (NVENC_HEADERS >= 130)

enum {
    CODECS_MAX = 16,
    SLICES_BY_COUNT = 3, // as `sliceMode`
    SLICES_MAX = 16,
    SLICE_HEIGHT_MIN = 32,
    AV1_SHARP_INDEX = 18, // with the step of QP_SHARP
    // Where the highest levels' main tiers end.
    HEVC_MAIN_TIER_BITRATE = 240 * 1000 * 1000,
    AV1_MAIN_TIER_BITRATE = 160 * 1000 * 1000,
};

static const GUID *const guids[CODEC_COUNT] = {
    &NV_ENC_CODEC_H264_GUID,
    &NV_ENC_CODEC_HEVC_GUID,
#if HAS_AV1
    &NV_ENC_CODEC_AV1_GUID,
#endif
};

static bool check_headers(struct codec_format codec_format, struct error *error)
{
    bool deep_h264 = codec_format.codec == CODEC_H264 && codec_format.depth > 8;
    if (guids[codec_format.codec] && (HAS_10_BIT_H264 || !deep_h264))
        return true;
    return fail(error,
                "this punktd was built with NVENC headers %d.%d, which have no %s: build it with "
                "nv-codec-headers %d or later",
                NVENCAPI_MAJOR_VERSION, NVENCAPI_MINOR_VERSION,
                codec_format_title(codec_format).text, deep_h264 ? 13 : 12);
}

static bool check_codec_format(const struct nvenc_session *session,
                               const struct encoder_options *options, struct error *error)
{
    struct codec_format codec_format = options_codec_format(options);
    GUID codec = *guids[codec_format.codec], offered[CODECS_MAX];
    uint32_t count = 0;
    if (!NVENC_CALL(error, session, nvEncGetEncodeGUIDs, offered, CODECS_MAX, &count))
        return false;
    bool found = false;
    for (uint32_t i = 0; i < count; i++)
        found |= memcmp(&offered[i], &codec, sizeof codec) == 0;

    const char *key = NULL;
    if (!found)
        key = "codec";
    else if (codec_format.full_chroma &&
             !nvenc_capability(session, codec, NV_ENC_CAPS_SUPPORT_YUV444_ENCODE))
        key = "chroma";
    else if (codec_format.depth > 8 &&
             !nvenc_capability(session, codec, NV_ENC_CAPS_SUPPORT_10BIT_ENCODE))
        key = "depth";
    return !key || fail(error, "the NVENC of %s has no %s: change [video] %s", options->cuda->name,
                        codec_format_title(codec_format).text, key);
}

static bool check_size(const struct nvenc_session *session, const struct encoder_options *options,
                       struct error *error)
{
    GUID codec = *guids[options->codec];
    const char *title = codec_title(options->codec);
    int width = options->slots->layout.format.width, height = options->slots->layout.format.height;
    int least_width = nvenc_capability(session, codec, NV_ENC_CAPS_WIDTH_MIN);
    int least_height = nvenc_capability(session, codec, NV_ENC_CAPS_HEIGHT_MIN);
    int most_width = nvenc_capability(session, codec, NV_ENC_CAPS_WIDTH_MAX);
    int most_height = nvenc_capability(session, codec, NV_ENC_CAPS_HEIGHT_MAX);
    if (most_width == 0 || most_height == 0)
        return fail(error, "nvEncGetEncodeCaps: this card's NVENC reports no %s", title);
    if (width < least_width || height < least_height || width > most_width || height > most_height)
        return fail(error, "NVENC encodes %s from %dx%d to %dx%d, not %dx%d: set [video] size",
                    title, least_width, least_height, most_width, most_height, width, height);
    return true;
}

bool nvenc_codec_find(const struct nvenc_session *session, const struct encoder_options *options,
                      GUID *codec, struct error *error)
{
    if (!check_headers(options_codec_format(options), error))
        return false;
    *codec = *guids[options->codec];
    return check_codec_format(session, options, error) && check_size(session, options, error);
}

// What the three codecs' settings are made from.
struct plan {
    struct slot_format format;
    struct colour_tags tags;
    int bitrate;
    int chroma_idc;
    int slices;
    int references;
    NV_ENC_NUM_REF_FRAMES searched; // of the references
};

static NV_ENC_CONFIG_H264_VUI_PARAMETERS vui_of(const struct plan *plan)
{
    bool subsampled = !plan->format.full_chroma;
    return (NV_ENC_CONFIG_H264_VUI_PARAMETERS){
        .videoSignalTypePresentFlag = 1,
        .videoFormat = (int)VUI_VIDEO_FORMAT_UNSPECIFIED,
        .videoFullRangeFlag = plan->format.full_range,
        .colourDescriptionPresentFlag = 1,
        .colourPrimaries = plan->tags.primaries,
        .transferCharacteristics = plan->tags.transfer,
        .colourMatrix = plan->tags.matrix,
        .chromaSampleLocationFlag = subsampled,
        .chromaSampleLocationTop = subsampled ? VUI_CHROMA_CENTRE : 0,
        .chromaSampleLocationBot = subsampled ? VUI_CHROMA_CENTRE : 0,
        .bitstreamRestrictionFlag = 1, // tells decoders to hold no frame back
    };
}

static void set_h264(NV_ENC_CONFIG *config, const struct plan *plan)
{
    NV_ENC_CONFIG_H264 *h264 = &config->encodeCodecConfig.h264Config;
    config->profileGUID = NV_ENC_H264_PROFILE_HIGH_GUID;
#if HAS_10_BIT_H264
    if (plan->format.depth > 8)
        config->profileGUID = NV_ENC_H264_PROFILE_HIGH_10_GUID;
#endif
    if (plan->format.full_chroma)
        config->profileGUID = NV_ENC_H264_PROFILE_HIGH_444_GUID;
#if HAS_NAMED_DEPTHS
    h264->inputBitDepth = h264->outputBitDepth = plan->format.depth;
#endif
    h264->level = NV_ENC_LEVEL_AUTOSELECT;
    h264->idrPeriod = NVENC_INFINITE_GOPLENGTH;
    h264->repeatSPSPPS = 1;
    h264->chromaFormatIDC = plan->chroma_idc;
    h264->enableFillerDataInsertion = 0;
    h264->sliceMode = SLICES_BY_COUNT;
    h264->sliceModeData = plan->slices;
    h264->maxNumRefFrames = plan->references;
    h264->numRefL0 = plan->searched;
    h264->h264VUIParameters = vui_of(plan);
}

static void set_hevc(NV_ENC_CONFIG *config, const struct plan *plan)
{
    NV_ENC_CONFIG_HEVC *hevc = &config->encodeCodecConfig.hevcConfig;
    config->profileGUID = plan->format.full_chroma ? NV_ENC_HEVC_PROFILE_FREXT_GUID
                          : plan->format.depth > 8 ? NV_ENC_HEVC_PROFILE_MAIN10_GUID
                                                   : NV_ENC_HEVC_PROFILE_MAIN_GUID;
#if HAS_NAMED_DEPTHS
    hevc->inputBitDepth = hevc->outputBitDepth = plan->format.depth;
#else
    hevc->pixelBitDepthMinus8 = plan->format.depth - 8;
#endif
    hevc->level = NV_ENC_LEVEL_AUTOSELECT;
    hevc->tier =
        plan->bitrate > HEVC_MAIN_TIER_BITRATE ? NV_ENC_TIER_HEVC_HIGH : NV_ENC_TIER_HEVC_MAIN;
    hevc->idrPeriod = NVENC_INFINITE_GOPLENGTH;
    hevc->repeatSPSPPS = 1;
    hevc->chromaFormatIDC = plan->chroma_idc;
    hevc->enableFillerDataInsertion = 0;
    hevc->sliceMode = SLICES_BY_COUNT;
    hevc->sliceModeData = plan->slices;
    hevc->maxNumRefFramesInDPB = plan->references;
    hevc->numRefL0 = plan->searched;
    hevc->hevcVUIParameters = vui_of(plan);
}

#if HAS_AV1
static void set_av1(NV_ENC_CONFIG *config, const struct plan *plan)
{
    NV_ENC_CONFIG_AV1 *av1 = &config->encodeCodecConfig.av1Config;
    config->profileGUID = NV_ENC_AV1_PROFILE_MAIN_GUID;
    config->rcParams.minQP = (NV_ENC_QP){AV1_SHARP_INDEX, AV1_SHARP_INDEX, AV1_SHARP_INDEX};
#if HAS_NAMED_DEPTHS
    av1->inputBitDepth = av1->outputBitDepth = plan->format.depth;
#else
    av1->inputPixelBitDepthMinus8 = av1->pixelBitDepthMinus8 = plan->format.depth - 8;
#endif
    av1->level = NV_ENC_LEVEL_AV1_AUTOSELECT; // here 0 would be level 2.0
    av1->tier = plan->bitrate > AV1_MAIN_TIER_BITRATE ? NV_ENC_TIER_AV1_1 : NV_ENC_TIER_AV1_0;
    av1->idrPeriod = NVENC_INFINITE_GOPLENGTH;
    av1->repeatSeqHdr = 1;
    av1->outputAnnexBFormat = 0;
    av1->chromaFormatIDC = plan->chroma_idc;
    av1->enableBitstreamPadding = 0;
    av1->maxNumRefFramesInDPB = plan->references > 1 ? plan->references : 0; // 0: the driver's
    av1->numFwdRefs = plan->searched;
    av1->colorPrimaries = plan->tags.primaries;
    av1->transferCharacteristics = plan->tags.transfer;
    av1->matrixCoefficients = plan->tags.matrix;
    av1->colorRange = plan->format.full_range;
    av1->chromaSamplePosition = 0; // unknown: AV1 has no number for the centre
}
#endif

void nvenc_codec_configure(const struct encoder_options *options, int references,
                           NV_ENC_CONFIG *config)
{
    // Without a floor, CBR spends the whole bitrate on ever finer copies of a quiet screen.
    config->rcParams.enableMinQP = 1;
    config->rcParams.minQP = (NV_ENC_QP){QP_SHARP, QP_SHARP, QP_SHARP};

    const struct slot_format *format = &options->slots->layout.format;
    struct plan plan = {
        .format = *format,
        .tags = colour_tags_of(format->matrix),
        .bitrate = options->bitrate,
        .chroma_idc = format->full_chroma ? 3 : 1,
        .slices =
            clamp_int(min_int(options->slices, format->height / SLICE_HEIGHT_MIN), 1, SLICES_MAX),
        .references = references,
        // The older ones are only there to fall back on: searching them would take time.
        .searched = references > 1 ? NV_ENC_NUM_REF_FRAMES_1 : NV_ENC_NUM_REF_FRAMES_AUTOSELECT,
    };
    if (options->codec == CODEC_H264)
        set_h264(config, &plan);
    if (options->codec == CODEC_HEVC)
        set_hevc(config, &plan);
#if HAS_AV1
    if (options->codec == CODEC_AV1)
        set_av1(config, &plan);
#endif
}

NV_ENC_BUFFER_FORMAT nvenc_buffer_format(const struct slot_format *format)
{
    if (format->full_chroma)
        return format->depth > 8 ? NV_ENC_BUFFER_FORMAT_YUV444_10BIT : NV_ENC_BUFFER_FORMAT_YUV444;
    return format->depth > 8 ? NV_ENC_BUFFER_FORMAT_YUV420_10BIT : NV_ENC_BUFFER_FORMAT_NV12;
}
