// The codecs, chroma formats and depths: which the card has, and what each wants in the config.
#include "nvenc.h"

#include <string.h>

#define HEADERS (NVENCAPI_MAJOR_VERSION * 10 + NVENCAPI_MINOR_VERSION)

static const GUID *const guids[] = {
    &NV_ENC_CODEC_H264_GUID,
    &NV_ENC_CODEC_HEVC_GUID,
#if HEADERS >= 120
    &NV_ENC_CODEC_AV1_GUID,
#endif
};

bool same_guid(const GUID *a, const GUID *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

uint32_t codings_list(GUID *codecs)
{
    uint32_t count = strict_setting("STANDIN_NVENC_CODECS", COUNT(guids));
    for (uint32_t i = 0; codecs && i < count && i < COUNT(guids); i++)
        codecs[i] = *guids[i];
    return count;
}

enum coder_codec codings_codec(const GUID *guid)
{
    for (uint32_t i = 0; i < codings_list(NULL) && i < COUNT(guids); i++)
        if (same_guid(guid, guids[i]))
            return i;
    strict_violation("the card does not list this codec");
}

bool codings_have_444(enum coder_codec codec)
{
    return codec != CODER_AV1 && !strict_setting("STANDIN_NVENC_PLAIN", 0);
}

bool codings_have_10_bits(enum coder_codec codec)
{
    return (codec != CODER_H264 || HEADERS >= 130) && !strict_setting("STANDIN_NVENC_PLAIN", 0);
}

static void read_vui(struct coding *coding, const NV_ENC_CONFIG_H264_VUI_PARAMETERS *vui)
{
    coding->restricted = vui->bitstreamRestrictionFlag;
    REQUIRE(!vui->chromaSampleLocationFlag || !coding->format.full_chroma,
            "only 4:2:0 has a chroma location");
    if (!vui->videoSignalTypePresentFlag)
        return;
    coding->format.full_range = vui->videoFullRangeFlag;
    if (!vui->colourDescriptionPresentFlag)
        return;
    coding->format.primaries = vui->colourPrimaries;
    coding->format.transfer = vui->transferCharacteristics;
    coding->format.matrix = vui->colourMatrix;
}

static void read_samples(struct coding *coding, uint32_t chroma_idc, int input_depth, int depth)
{
    struct coder_format *format = &coding->format;
    REQUIRE(chroma_idc == 1 || (chroma_idc == 3 && codings_have_444(format->codec)),
            "chromaFormatIDC is %u", chroma_idc);
    REQUIRE(input_depth == depth &&
                (depth == 8 || (depth == 10 && codings_have_10_bits(format->codec))),
            "the depth is %d in and %d out", input_depth, depth);
    format->full_chroma = chroma_idc == 3;
    format->depth = depth;
}

static void read_slices(struct coding *coding, uint32_t mode, uint32_t data)
{
    REQUIRE(mode == 3 || (mode == 0 && data == 0), "slices are given by size, not by count");
    REQUIRE((int)data <= (coding->format.height + 31) / 32, "%u slices do not fit", data);
    coding->format.slices = (int)data;
}

// These three return the profile that the coding needs.
static const GUID *read_h264(struct coding *coding, const NV_ENC_CONFIG_H264 *h264)
{
#if HEADERS >= 122
    read_samples(coding, h264->chromaFormatIDC, h264->inputBitDepth, h264->outputBitDepth);
#else
    read_samples(coding, h264->chromaFormatIDC, 8, 8);
#endif
    read_vui(coding, &h264->h264VUIParameters);
    REQUIRE(h264->maxNumRefFrames <= 16, "H.264 has no %u references", h264->maxNumRefFrames);
    coding->references = h264->maxNumRefFrames;
    coding->searched = h264->numRefL0;
    read_slices(coding, h264->sliceMode, h264->sliceModeData);
    coding->idr_period = h264->idrPeriod;
    coding->repeats_sets = h264->repeatSPSPPS;
#if HEADERS >= 130
    if (coding->format.depth > 8 && !coding->format.full_chroma)
        return &NV_ENC_H264_PROFILE_HIGH_10_GUID;
#endif
    return coding->format.full_chroma ? &NV_ENC_H264_PROFILE_HIGH_444_GUID : NULL;
}

static const GUID *read_hevc(struct coding *coding, const NV_ENC_CONFIG_HEVC *hevc)
{
#if HEADERS >= 122
    read_samples(coding, hevc->chromaFormatIDC, hevc->inputBitDepth, hevc->outputBitDepth);
#else
    int depth = 8 + hevc->pixelBitDepthMinus8;
    read_samples(coding, hevc->chromaFormatIDC, depth, depth);
#endif
    read_vui(coding, &hevc->hevcVUIParameters);
    REQUIRE(hevc->maxNumRefFramesInDPB <= 5, "a level's largest picture has no %u references",
            hevc->maxNumRefFramesInDPB);
    coding->references = hevc->maxNumRefFramesInDPB;
    coding->searched = hevc->numRefL0;
    read_slices(coding, hevc->sliceMode, hevc->sliceModeData);
    coding->idr_period = hevc->idrPeriod;
    coding->repeats_sets = hevc->repeatSPSPPS;
    return coding->format.full_chroma ? &NV_ENC_HEVC_PROFILE_FREXT_GUID
           : coding->format.depth > 8 ? &NV_ENC_HEVC_PROFILE_MAIN10_GUID
                                      : &NV_ENC_HEVC_PROFILE_MAIN_GUID;
}

#if HEADERS >= 120
static const GUID *read_av1(struct coding *coding, const NV_ENC_CONFIG_AV1 *av1)
{
#if HEADERS >= 122
    read_samples(coding, av1->chromaFormatIDC, av1->inputBitDepth, av1->outputBitDepth);
#else
    read_samples(coding, av1->chromaFormatIDC, 8 + av1->inputPixelBitDepthMinus8,
                 8 + av1->pixelBitDepthMinus8);
#endif
    REQUIRE(av1->level == NV_ENC_LEVEL_AV1_AUTOSELECT, "the level is fixed at %u", av1->level);
    REQUIRE(!av1->outputAnnexBFormat, "no container takes AV1's Annex B");
    REQUIRE(av1->maxNumRefFramesInDPB <= 8, "AV1 has no %u references", av1->maxNumRefFramesInDPB);
    coding->references = av1->maxNumRefFramesInDPB;
    coding->searched = av1->numFwdRefs;
    coding->idr_period = av1->idrPeriod;
    coding->repeats_sets = av1->repeatSeqHdr;
    coding->format.primaries = av1->colorPrimaries;
    coding->format.transfer = av1->transferCharacteristics;
    coding->format.matrix = av1->matrixCoefficients;
    coding->format.full_range = av1->colorRange;
    return &NV_ENC_AV1_PROFILE_MAIN_GUID;
}
#endif

struct coding codings_read(const NV_ENC_INITIALIZE_PARAMS *params)
{
    const NV_ENC_CONFIG *config = params->encodeConfig;
    struct coding coding = {{codings_codec(&params->encodeGUID), .width = params->encodeWidth,
                             params->encodeHeight, CODER_UNTAGGED, CODER_UNTAGGED, CODER_UNTAGGED}};
    const GUID *profile = NULL;
    if (coding.format.codec == CODER_H264)
        profile = read_h264(&coding, &config->encodeCodecConfig.h264Config);
    if (coding.format.codec == CODER_HEVC)
        profile = read_hevc(&coding, &config->encodeCodecConfig.hevcConfig);
#if HEADERS >= 120
    if (coding.format.codec == CODER_AV1)
        profile = read_av1(&coding, &config->encodeCodecConfig.av1Config);
#endif
    REQUIRE(!profile || same_guid(profile, &config->profileGUID),
            "the profile does not go with the codec, chroma and depth");
    return coding;
}

NV_ENC_BUFFER_FORMAT codings_buffer_format(const struct coder_format *format)
{
    static const NV_ENC_BUFFER_FORMAT formats[2][2] = {
        {NV_ENC_BUFFER_FORMAT_NV12, NV_ENC_BUFFER_FORMAT_YUV420_10BIT},
        {NV_ENC_BUFFER_FORMAT_YUV444, NV_ENC_BUFFER_FORMAT_YUV444_10BIT}};
    return formats[format->full_chroma][format->depth > 8];
}
