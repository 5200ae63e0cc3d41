// The profiles of each model, and the surfaces that go with them.
#include "driver.h"

const struct surface_kind surface_kinds[SURFACE_KIND_COUNT] = {
    {VA_FOURCC_NV12, VA_RT_FORMAT_YUV420, 8},
    {VA_FOURCC_P010, VA_RT_FORMAT_YUV420_10, 10},
    {VA_FOURCC_XYUV, VA_RT_FORMAT_YUV444, 8, true},
    {VA_FOURCC_Y410, VA_RT_FORMAT_YUV444_10, 10, true},
};

const struct profile profiles[PROFILE_COUNT] = {
    {VAProfileH264ConstrainedBaseline, CODER_H264, VA_RT_FORMAT_YUV420},
    {VAProfileH264Main, CODER_H264, VA_RT_FORMAT_YUV420},
    {VAProfileH264High, CODER_H264, VA_RT_FORMAT_YUV420},
    {VAProfileHEVCMain, CODER_HEVC, VA_RT_FORMAT_YUV420},
    {VAProfileHEVCMain10, CODER_HEVC, VA_RT_FORMAT_YUV420_10},
    {VAProfileHEVCMain444, CODER_HEVC, VA_RT_FORMAT_YUV444},
    {VAProfileHEVCMain444_10, CODER_HEVC, VA_RT_FORMAT_YUV444_10},
    {VAProfileAV1Profile0, CODER_AV1, VA_RT_FORMAT_YUV420 | VA_RT_FORMAT_YUV420_10},
};

const struct profile *profile_find(const struct model *model, VAProfile va)
{
    for (const struct profile *each = profiles; each < profiles + PROFILE_COUNT; each++) {
        bool only_intel = each->surfaces & (VA_RT_FORMAT_YUV444 | VA_RT_FORMAT_YUV444_10);
        if (each->va == va && (each->codec == CODER_H264 || model->recent) &&
            !(only_intel && model->like_mesa))
            return each;
    }
    return NULL;
}

const struct surface_kind *surface_kind_find(unsigned fourcc_or_format)
{
    for (const struct surface_kind *each = surface_kinds; each < surface_kinds + SURFACE_KIND_COUNT;
         each++)
        if (each->fourcc == fourcc_or_format || each->format == fourcc_or_format)
            return each;
    strict_violation("there are no surfaces of the kind %#x", fourcc_or_format);
}
