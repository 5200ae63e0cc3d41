// The slots as VA surfaces. A dmabuf is one itself; host memory is uploaded into one.
#pragma once

#include "encode/repack.h"
#include "encode/vaapi_device.h"

struct vaapi_surfaces {
    AVBufferRef *context; // AVHWFramesContext
    const struct slot *slots;
    AVFrame *frames[SLOT_COUNT]; // host slots share the first
    struct repack repack;        // for 4:4:4
};

// VAAPI packs the three samples of a 4:4:4 pixel into one word, so such a slot cannot be a surface.
bool vaapi_surfaces_can_read(const struct slot *slot, struct error *error);

// Call finish even after a failure.
bool vaapi_surfaces_init(struct vaapi_surfaces *surfaces, const struct vaapi_device *device,
                         const struct slot *slots, int count, struct error *error);
void vaapi_surfaces_finish(struct vaapi_surfaces *surfaces);

// The surface with the job's picture. The encode before must have finished.
AVFrame *vaapi_surfaces_read(struct vaapi_surfaces *surfaces, const struct encode_job *job,
                             struct error *error);
