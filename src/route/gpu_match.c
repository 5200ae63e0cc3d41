#include "route/gpu_match.h"

#include "cuda/context.h"

bool gpu_matches(const struct route_options *options, const struct gpu_identity *gpu,
                 struct error *error)
{
    if (gpu->software && !options->allow_software)
        return fail(error, "%s runs on the CPU: install the GPU's own driver", gpu->name);
    if (options->cuda)
        return memcmp(options->cuda->uuid, gpu->uuid, GPU_UUID_SIZE) == 0 ||
               fail(error, "%s is not CUDA's %s: install the rest of NVIDIA's driver", gpu->name,
                    options->cuda->name);
    if (options->render_node)
        return options->render_node == gpu->render_node ||
               fail(error, "%s is not the encoder's GPU", gpu->name);
    return gpu_is_chosen(&options->gpu, gpu->index, gpu->uuid) ||
           fail(error, "%s is not the one that [video] gpu names", gpu->name);
}
