#include "doctor/versions.h"

#include <pipewire/version.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "doctor/rig.h"
#include "doctor/surroundings.h"
#include "encode/nvenc_api.h"
#include "route/vulkan/device.h"
#if HAVE_FFMPEG
#include "encode/vaapi_device.h"
#endif
#if HAVE_X264
#include <x264.h>
#endif

// What follows `key` on the first line that starts with it.
static bool read_value(const char *path, const char *key, struct error *value)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found)
        return false;
    const char *start = line + strlen(key) + strspn(line + strlen(key), " \t:=\"");
    error_set(value, "%.*s", (int)strcspn(start, "\"\n"), start);
    return true;
}

static bool describe_punktd(UNUSED const void *config, struct error *text)
{
    error_set(text, VERSION ", built with X264=%d FFMPEG=%d LIBEI=%d and NVENC's headers %d.%d",
              HAVE_X264, HAVE_FFMPEG, HAVE_LIBEI, NVENCAPI_MAJOR_VERSION, NVENCAPI_MINOR_VERSION);
    return true;
}

static bool describe_system(UNUSED const void *config, struct error *text)
{
    return read_value("/etc/os-release", "PRETTY_NAME", text);
}

static bool describe_kernel(UNUSED const void *config, struct error *text)
{
    struct utsname system;
    uname(&system);
    error_set(text, "%s on %s", system.release, system.machine);
    return true;
}

static bool describe_processor(UNUSED const void *config, struct error *text)
{
    read_value("/proc/cpuinfo", "model name", text);
    text_append(text->text, sizeof text->text, " (%ld threads)", sysconf(_SC_NPROCESSORS_ONLN));
    return true;
}

static bool describe_desktop(UNUSED const void *config, struct error *text)
{
    const char *name = getenv("XDG_CURRENT_DESKTOP");
    error_set(text, "%s", name ? name : "");
    return name;
}

static bool describe_pipewire(UNUSED const void *config, struct error *text)
{
    error_set(text, "%s", pw_get_library_version());
    return true;
}

static bool describe_nvidia(UNUSED const void *config, struct error *text)
{
    return read_value("/sys/module/nvidia/version", "", text);
}

static bool describe_nvenc(const void *config, struct error *text)
{
    struct cuda *cuda = cuda_create(&((const struct config *)config)->gpu, text);
    struct nvenc_session session = {0};
    if (cuda)
        nvenc_session_init(&session, cuda, text); // a card without NVENC has a version too
    if (session.version)
        error_set(text, "API %d.%d on %s", session.version / 10, session.version % 10, cuda->name);
    nvenc_session_finish(&session);
    cuda_destroy(cuda);
    return session.version;
}

static bool describe_vulkan(const void *config, struct error *text)
{
    struct vulkan vulkan = {0};
    struct route_options options = {.gpu = ((const struct config *)config)->gpu};
    bool found = vulkan_init(&vulkan, &options, text);
    if (found) {
        VkPhysicalDeviceDriverProperties driver = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
        VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &driver};
        vkGetPhysicalDeviceProperties2(vulkan.physical, &all);
        error_set(text, "%s %s on %s", driver.driverName, driver.driverInfo, vulkan.name);
    }
    vulkan_finish(&vulkan);
    return found;
}

#if HAVE_FFMPEG
static bool describe_vaapi(const void *data, struct error *text)
{
    const struct config *config = data;
    struct codec_format codec_format = config_codec_format(config);
    struct vaapi_device device = {0};
    char node[64];
    bool found = vaapi_find_render_node(&config->gpu, codec_format, node, sizeof node, text) &&
                 vaapi_device_init(&device, node, codec_format, text);
    error_set(text, "%s", device.name);
    vaapi_device_finish(&device);
    return found;
}

static bool describe_ffmpeg(UNUSED const void *config, struct error *text)
{
    if (!ffmpeg_load(text))
        return false;
    error_set(text, "%s", ff.av_version_info());
    return true;
}
#endif

#if HAVE_X264
static bool describe_x264(UNUSED const void *config, struct error *text)
{
    error_set(text, "%s", X264_POINTVER);
    return true;
}
#endif

// Why a driver is not there is told with its routes and encoders.
void versions_report(const struct config *config)
{
    static const struct {
        const char *subject;
        bool (*describe)(const void *config, struct error *text);
    } parts[] = {
        {"punktd", describe_punktd},
        {"system", describe_system},
        {"Linux", describe_kernel},
        {"processor", describe_processor},
        {"desktop", describe_desktop},
        {"PipeWire", describe_pipewire},
#if HAVE_X264
        {"x264", describe_x264},
#endif
#if HAVE_FFMPEG
        {"FFmpeg", describe_ffmpeg},
        {"VAAPI", describe_vaapi},
#endif
        {"NVIDIA's driver", describe_nvidia},
        {"NVENC", describe_nvenc},
        {"Vulkan", describe_vulkan},
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        struct error text;
        if (run_apart(parts[i].describe, config, &text))
            print_finding("", parts[i].subject, text.text);
    }
}
