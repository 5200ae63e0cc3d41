// An OpenGL ES 3.1 context on a device that can import dmabufs, with no window system. It is
// current on the thread that made it.
#pragma once

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GLES3/gl31.h>
// Needs the types above.
#include <GLES2/gl2ext.h>

#include "route/gpu_match.h"

// The extension functions, which have to be looked up.
#define EGL_FUNCTIONS(X)                                                   \
    X(PFNEGLQUERYDEVICESEXTPROC, eglQueryDevicesEXT)                       \
    X(PFNEGLQUERYDEVICESTRINGEXTPROC, eglQueryDeviceStringEXT)             \
    X(PFNEGLQUERYDMABUFMODIFIERSEXTPROC, eglQueryDmaBufModifiersEXT)       \
    X(PFNGLEGLIMAGETARGETTEXTURE2DOESPROC, glEGLImageTargetTexture2DOES)   \
    X(PFNGLEGLIMAGETARGETTEXSTORAGEEXTPROC, glEGLImageTargetTexStorageEXT) \
    X(PFNGLGETUNSIGNEDBYTEI_VEXTPROC, glGetUnsignedBytei_vEXT)

struct egl {
    EGLDisplay display;
    EGLContext context;
    char name[128];
    char render_node[64]; // its path; may be empty
    bool imports_sync_files;
#define X(type, name) type name;
    EGL_FUNCTIONS(X)
#undef X
};

// `egl` starts zeroed, and needs finishing even after a failure.
bool egl_init(struct egl *egl, const struct route_options *options, struct error *error);
void egl_finish(struct egl *egl);

bool gl_has_extension(const char *name);

// For `return egl_failed(...)`: names the call and EGL's last error.
bool egl_failed(const char *call, struct error *error);

// Fails if GL has recorded an error since the last check.
bool gl_check(const char *what, struct error *error);
