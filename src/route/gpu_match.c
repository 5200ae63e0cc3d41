#include "route/gpu_match.h"

#include <sys/stat.h>

#include "base/text.h"
#include "cuda/context.h"

dev_t gpu_node_number(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_rdev : 0;
}

static bool matches(const struct route_options *options, const struct gpu_identity *gpu, int index,
                    struct error *error)
{
    if (gpu->software && !options->allow_software)
        return fail(error, "%s runs on the CPU", gpu->name);
    if (options->cuda)
        return memcmp(options->cuda->uuid, gpu->uuid, GPU_UUID_SIZE) == 0 ||
               fail(error, "%s is not CUDA's %s", gpu->name, options->cuda->name);
    // A software device has no node, and can write any GPU's linear buffers.
    if (options->render_node)
        return gpu_node_number(options->render_node) == gpu->render_node || gpu->software ||
               fail(error, "%s is not the encoder's GPU", gpu->name);
    return gpu_is_chosen(&options->gpu, index, gpu->uuid) ||
           fail(error, "%s is not the one that [video] gpu names", gpu->name);
}

bool gpu_search_try(struct gpu_search *search, const struct gpu_identity *gpu)
{
    if (gpu && matches(search->options, gpu, search->usable++, &search->reason))
        return true;
    struct error *error = search->error;
    if (search->tried++ == 0)
        *error = search->reason;
    else
        text_append(error->text, sizeof error->text, "; %s", search->reason.text);
    return false;
}

const char *gpu_import_remedy(const struct gpu_identity *gpu)
{
    if (gpu->software)
        return GPU_DRIVER_REMEDY;
    if (!gpu->render_node)
        return "it has no node in /dev/dri; pass that into a container, and for NVIDIA load "
               "nvidia-drm with modeset=1";
    return "update its driver, and for NVIDIA load nvidia-drm with modeset=1";
}
