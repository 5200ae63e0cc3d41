#include "engine/candidates.h"

const struct route_type *const all_routes[] = {&direct_route, &vulkan_route, &egl_route,
                                               &upload_route, &cpu_route,    NULL};

const struct encoder_type *const all_encoders[] = {
    &nvenc_encoder,
#if HAVE_FFMPEG
    &vaapi_encoder,
#endif
    &cuda_encoder,  &software_encoder, NULL,
};

const struct missing_encoder missing_encoders[] = {
#if !HAVE_FFMPEG
    {"vaapi", "this punktd was built with FFMPEG=0"},
#endif
    {NULL, NULL},
};
