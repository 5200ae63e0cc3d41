// The slots as VA surfaces. A dmabuf is one itself; host memory is uploaded into one.
#pragma once

#include "encode/vaapi_device.h"
#include "picture/slot.h"

struct vaapi_surfaces {
    AVBufferRef *context; // AVHWFramesContext
    const struct slot *slots;
    AVFrame *frames[SLOT_COUNT]; // host slots share the first
};

// Call finish even after a failure.
bool vaapi_surfaces_init(struct vaapi_surfaces *surfaces, const struct vaapi_device *device,
                         const struct slot *slots, int count, struct error *error);
void vaapi_surfaces_finish(struct vaapi_surfaces *surfaces);

// The surface with the slot's picture. The encode before must have finished.
AVFrame *vaapi_surfaces_read(struct vaapi_surfaces *surfaces, int slot, struct error *error);
