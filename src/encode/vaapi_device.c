#include "encode/vaapi_device.h"

#include <errno.h>
#include <fcntl.h>
#include <libavutil/hwcontext_vaapi.h>
#include <stdio.h>
#include <xf86drm.h>

#include "base/text.h"

enum {
    FIRST_NODE = 128,
    NODE_COUNT = 64
};

#define NO_NODE_REMEDY                                                                      \
    "VAAPI needs an AMD or Intel GPU with its kernel driver loaded, and a container needs " \
    "--device /dev/dri"

// The better of two for one format comes first. No driver encodes the formats that are missing.
static const struct profile {
    struct codec_format codec_format;
    VAProfile va;
    unsigned surfaces;
    const char *name, *pixels; // FFmpeg's, in words: its older headers lack some
} profiles[] = {
    {{CODEC_H264, 8}, VAProfileH264High, VA_RT_FORMAT_YUV420, "high", "nv12"},
    {{CODEC_H264, 8}, VAProfileH264Main, VA_RT_FORMAT_YUV420, "main", "nv12"},
    {{CODEC_H264, 8},
     VAProfileH264ConstrainedBaseline,
     VA_RT_FORMAT_YUV420,
     "constrained_baseline",
     "nv12"},
    {{CODEC_HEVC, 8}, VAProfileHEVCMain, VA_RT_FORMAT_YUV420, "main", "nv12"},
    {{CODEC_HEVC, 10}, VAProfileHEVCMain10, VA_RT_FORMAT_YUV420_10, "main10", "p010le"},
    {{CODEC_HEVC, 8, true}, VAProfileHEVCMain444, VA_RT_FORMAT_YUV444, "rext", "vuyx"},
    {{CODEC_HEVC, 10, true}, VAProfileHEVCMain444_10, VA_RT_FORMAT_YUV444_10, "rext", "xv30le"},
    {{CODEC_AV1, 8}, VAProfileAV1Profile0, VA_RT_FORMAT_YUV420, "main", "nv12"},
    {{CODEC_AV1, 10}, VAProfileAV1Profile0, VA_RT_FORMAT_YUV420_10, "main", "p010le"},
};

// Debian's and Ubuntu's package with the VA driver for a kernel driver.
static const char *driver_package(const char *kernel_driver)
{
    if (strcmp(kernel_driver, "i915") == 0 || strcmp(kernel_driver, "xe") == 0)
        return "intel-media-va-driver-non-free, or i965-va-driver for a GPU from before 2015";
    return "mesa-va-drivers";
}

static bool read_kernel_driver(const char *path, char *name, size_t size, struct error *error)
{
    CLEANUP(close_fd) int node = open(path, O_RDWR | O_CLOEXEC);
    if (node < 0 && errno == ENOENT)
        return fail(error, "there is no render node %s: check [video] gpu; " NO_NODE_REMEDY, path);
    if (node < 0 && (errno == EACCES || errno == EPERM))
        return fail(error,
                    "%s: %s: join the render group (sudo usermod -aG render $USER) and log in "
                    "again; a container needs --device /dev/dri and --group-add",
                    path, strerror(errno));
    drmVersion *version = node < 0 ? NULL : drmGetVersion(node);
    if (!version)
        return fail(error, "%s: %s: see the kernel's log", path, strerror(errno));
    text_copy(name, size, version->name);
    drmFreeVersion(version);
    return true;
}

static VADisplay display_of(const struct vaapi_device *device)
{
    const AVHWDeviceContext *context = (const AVHWDeviceContext *)device->context->data;
    return ((const AVVAAPIDeviceContext *)context->hwctx)->display;
}

static bool load_driver(struct vaapi_device *device, const char *path, struct error *error)
{
    AVDictionary *options = NULL;
    ff.av_dict_set(&options, "connection_type", "drm", 0); // or FFmpeg goes on to try X11
    bool loaded = FFMPEG_CALL(error, av_hwdevice_ctx_create, &device->context,
                              AV_HWDEVICE_TYPE_VAAPI, path, options, 0);
    ff.av_dict_free(&options);
    return loaded;
}

static bool has_entry_point(VADisplay display, VAProfile profile, VAEntrypoint wanted)
{
    VAEntrypoint *offered = allocate(vaMaxNumEntrypoints(display) * sizeof *offered);
    int count = 0;
    bool found = false;
    if (vaQueryConfigEntrypoints(display, profile, offered, &count) == VA_STATUS_SUCCESS)
        for (int i = 0; i < count; i++)
            found |= offered[i] == wanted;
    free(offered);
    return found;
}

// `usual` is what a driver has that does not say.
static unsigned attribute(VADisplay display, VAProfile profile, VAEntrypoint entry,
                          VAConfigAttribType type, unsigned usual)
{
    VAConfigAttrib offered = {.type = type};
    if (vaGetConfigAttributes(display, profile, entry, &offered, 1) != VA_STATUS_SUCCESS)
        return 0;
    return offered.value == VA_ATTRIB_NOT_SUPPORTED ? usual : offered.value;
}

// Where a slice's rows must be a power of two, libavcodec makes up to twice as many as asked for.
static int max_slices(VADisplay display, VAProfile profile, VAEntrypoint entry)
{
    int most = (int)attribute(display, profile, entry, VAConfigAttribEncMaxSlices, 0);
    unsigned shapes = attribute(display, profile, entry, VAConfigAttribEncSliceStructure, 0);
    if (shapes &
        (VA_ENC_SLICE_STRUCTURE_ARBITRARY_ROWS | VA_ENC_SLICE_STRUCTURE_ARBITRARY_MACROBLOCKS))
        return most;
    return shapes & VA_ENC_SLICE_STRUCTURE_POWER_OF_TWO_ROWS ? most / 2 : 0;
}

// Limits that the driver does not tell are left for it to enforce.
static void read_limits(const struct vaapi_device *device, VAProfile profile, VAEntrypoint entry,
                        struct vaapi_mode *mode)
{
    mode->max_width = mode->max_height = INT_MAX;
    VADisplay display = display_of(device);
    mode->max_slices = max_slices(display, profile, entry);
    AVVAAPIHWConfig config;
    if (vaCreateConfig(display, profile, entry, NULL, 0, &config.config_id) != VA_STATUS_SUCCESS)
        return;
    AVHWFramesConstraints *limits =
        ff.av_hwdevice_get_hwframe_constraints(device->context, &config);
    if (limits) {
        mode->min_width = limits->min_width;
        mode->min_height = limits->min_height;
        mode->max_width = limits->max_width;
        mode->max_height = limits->max_height;
    }
    ff.av_hwframe_constraints_free(&limits);
    vaDestroyConfig(display, config.config_id);
}

// Rate control is VBR alone: CBR pads a still picture, and every driver with CBR has VBR too.
static void add_mode(struct vaapi_device *device, struct codec_format codec_format,
                     bool controls_rate, bool low_power)
{
    VADisplay display = display_of(device);
    VAEntrypoint entry = low_power ? VAEntrypointEncSliceLP : VAEntrypointEncSlice;
    unsigned rate = controls_rate ? VA_RC_VBR : VA_RC_CQP;
    for (const struct profile *each = profiles; each < profiles + ARRAY_SIZE(profiles); each++) {
        if (!codec_format_equal(each->codec_format, codec_format) ||
            !has_entry_point(display, each->va, entry) ||
            !(attribute(display, each->va, entry, VAConfigAttribRTFormat, VA_RT_FORMAT_YUV420) &
              each->surfaces) ||
            !(attribute(display, each->va, entry, VAConfigAttribRateControl, VA_RC_CQP) & rate))
            continue;
        struct vaapi_mode *mode = &device->modes[device->mode_count++];
        *mode = (struct vaapi_mode){
            .low_power = low_power, .controls_rate = controls_rate, .profile = each->name};
        read_limits(device, each->va, entry, mode);
        return;
    }
}

static bool find_encoder(struct vaapi_device *device, struct codec_format codec_format,
                         struct error *error)
{
    const struct profile *profile = profiles;
    while (!codec_format_equal(profile->codec_format, codec_format)) {
        if (++profile == profiles + ARRAY_SIZE(profiles))
            return fail(error, "VAAPI has no %s", codec_format_title(codec_format).text);
    }
    if (!ffmpeg_load(error))
        return false;
    char name[16];
    snprintf(name, sizeof name, "%s_vaapi", codec_name(codec_format.codec));
    device->encoder = ff.avcodec_find_encoder_by_name(name);
    device->pixels = ff.av_get_pix_fmt(profile->pixels);
    if (device->encoder && device->pixels != AV_PIX_FMT_NONE)
        return true;
    return fail(error, "this libavcodec has no %s for %s: install an FFmpeg%s built with VAAPI",
                name, codec_format_title(codec_format).text,
                codec_format.codec == CODEC_AV1 || codec_format.full_chroma ? " of 6.1 or later"
                                                                            : "");
}

bool vaapi_device_init(struct vaapi_device *device, const char *path,
                       struct codec_format codec_format, struct error *error)
{
    *device = (struct vaapi_device){0};
    char kernel_driver[32];
    if (!read_kernel_driver(path, kernel_driver, sizeof kernel_driver, error))
        return false;
    // Its VA driver only decodes, and would start CUDA to say so.
    if (strcmp(kernel_driver, "nvidia-drm") == 0)
        return fail(error, "%s is an NVIDIA card, which encodes through nvenc instead", path);
    if (!find_encoder(device, codec_format, error))
        return false;

    const char *package = driver_package(kernel_driver);
    if (!load_driver(device, path, error))
        return fail(error, "no VA driver loads for %s (%s): %s: install %s%s", path, kernel_driver,
                    error->text, package,
                    getenv("LIBVA_DRIVER_NAME") ? ", or unset LIBVA_DRIVER_NAME" : "");
    snprintf(device->name, sizeof device->name, "%s (%s)", path,
             vaQueryVendorString(display_of(device)));

    add_mode(device, codec_format, true, true);
    add_mode(device, codec_format, true, false);
    add_mode(device, codec_format, false, true);
    add_mode(device, codec_format, false, false);
    bool basic = codec_format.depth == 8 && !codec_format.full_chroma;
    return device->mode_count > 0 ||
           fail(error,
                "%s has no %s encoder: if the GPU has one, install a driver that is built with "
                "it, such as %s",
                device->name,
                basic ? codec_title(codec_format.codec) : codec_format_title(codec_format).text,
                package);
}

void vaapi_device_finish(struct vaapi_device *device)
{
    if (device->context)
        ff.av_buffer_unref(&device->context);
}

static bool can_encode(const char *path, struct codec_format codec_format, struct error *error)
{
    struct vaapi_device device;
    bool usable = vaapi_device_init(&device, path, codec_format, error);
    vaapi_device_finish(&device);
    return usable;
}

static void name_node(int index, char *path, size_t size)
{
    snprintf(path, size, "/dev/dri/renderD%ld", (long)FIRST_NODE + index);
}

bool vaapi_find_render_node(const struct gpu_choice *gpu, struct codec_format codec_format,
                            char *path, size_t size, struct error *error)
{
    if (gpu->by == GPU_BY_INDEX) {
        name_node(gpu->index, path, size);
        return can_encode(path, codec_format, error);
    }
    error_set(error, "there is no render node in /dev/dri: " NO_NODE_REMEDY);
    int tried = 0;
    for (int index = 0; index < NODE_COUNT; index++) {
        name_node(index, path, size);
        if (access(path, F_OK) < 0 && errno == ENOENT)
            continue;
        struct error reason;
        if (can_encode(path, codec_format, &reason))
            return true;
        if (tried++ == 0)
            *error = reason;
        else if (!strstr(error->text, reason.text))
            text_append(error->text, sizeof error->text, "; %s", reason.text);
    }
    return false;
}
