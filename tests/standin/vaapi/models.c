#include "models.h"

#include <stdlib.h>
#include <string.h>
#include <va/va.h>

#define ALL (VA_RC_CQP | VA_RC_CBR | VA_RC_VBR)

static const struct model models[] = {
    {"amd", "amdgpu", .normal = ALL, .like_mesa = true},
    {"intel", "i915", .low_power = ALL},
    {"intel-both", "i915", .normal = ALL, .low_power = ALL},
    {"intel-cqp", "i915", .low_power = VA_RC_CQP},
    {"intel-mixed", "i915", .normal = ALL, .low_power = VA_RC_CQP},
    {"intel-no-firmware", "i915", .normal = ALL, .low_power = ALL, .lacks_firmware = true},
    {"amd-recent", "amdgpu", .normal = ALL, .like_mesa = true, .recent = true},
    {"intel-recent", "i915", .low_power = ALL, .recent = true},
    {"decoder", "amdgpu", .like_mesa = true},
    {"driverless", .kernel_driver = "virtio_gpu"},
    {"nvidia", .kernel_driver = "nvidia-drm"},
    {"denied", .kernel_driver = NULL},
};

const struct model *model_of_node(int index)
{
    const char *name = getenv("STANDIN_DRI");
    for (; name && index > 0; index--) {
        name = strchr(name, ',');
        name = name ? name + 1 : NULL;
    }
    size_t length = name && index == 0 ? strcspn(name, ",") : 0;
    if (length == 0)
        return NULL;
    for (size_t i = 0; i < sizeof models / sizeof models[0]; i++)
        if (strlen(models[i].name) == length && strncmp(models[i].name, name, length) == 0)
            return &models[i];
    abort();
}
