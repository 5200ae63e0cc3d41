#include "route/egl/context.h"

#include "base/text.h"

enum {
    MAX_DEVICES = 32
};

bool egl_failed(const char *call, struct error *error)
{
    return fail(error, "%s: EGL error 0x%x", call, eglGetError());
}

bool gl_check(const char *what, struct error *error)
{
    GLenum code = glGetError();
    return code == GL_NO_ERROR || fail(error, "%s: GL error 0x%x", what, code);
}

static bool lists(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *found = list; found && (found = strstr(found, name)); found += length) {
        if (found[length] == ' ' || found[length] == '\0')
            return true;
    }
    return false;
}

bool gl_has_extension(const char *name)
{
    return lists((const char *)glGetString(GL_EXTENSIONS), name);
}

void egl_finish(struct egl *egl)
{
    if (egl->context) {
        eglMakeCurrent(egl->display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
        eglDestroyContext(egl->display, egl->context);
    }
    if (egl->display)
        eglTerminate(egl->display);
    egl->context = EGL_NO_CONTEXT;
    egl->display = EGL_NO_DISPLAY;
}

static bool open_context(struct egl *egl, EGLDeviceEXT device, struct error *error)
{
    static const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 1,
                                     EGL_NONE};
    egl->display = eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, NULL);
    if (!egl->display || !eglInitialize(egl->display, NULL, NULL))
        return egl_failed("eglInitialize", error);
    eglBindAPI(EGL_OPENGL_ES_API);
    egl->context = eglCreateContext(egl->display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
    if (!egl->context)
        return egl_failed("eglCreateContext for OpenGL ES 3.1", error);
    return eglMakeCurrent(egl->display, EGL_NO_SURFACE, EGL_NO_SURFACE, egl->context) ||
           egl_failed("eglMakeCurrent", error);
}

// Fills in what is known of the current context's device, and fails if it cannot import dmabufs.
static bool identify(struct egl *egl, EGLDeviceEXT device, struct gpu_identity *gpu,
                     struct error *error)
{
    const char *traits = egl->eglQueryDeviceStringEXT(device, EGL_EXTENSIONS);
    const char *node = lists(traits, "EGL_EXT_device_drm_render_node")
                           ? egl->eglQueryDeviceStringEXT(device, EGL_DRM_RENDER_NODE_FILE_EXT)
                           : NULL;
    TEXT_COPY(egl->render_node, node ? node : "");
    TEXT_COPY(egl->name, (const char *)glGetString(GL_RENDERER));
    gpu->name = egl->name;
    gpu->render_node = gpu_node_number(egl->render_node);
    // Mesa also renders in software on a DRM device that has no driver of its own.
    gpu->software = lists(traits, "EGL_MESA_device_software") || strstr(egl->name, "llvmpipe");
    if (gl_has_extension("GL_EXT_memory_object"))
        egl->glGetUnsignedBytei_vEXT(GL_DEVICE_UUID_EXT, 0, gpu->uuid);

    const char *extensions = eglQueryString(egl->display, EGL_EXTENSIONS);
    // A software device would wait on the CPU, with no timeout.
    egl->imports_sync_files = !gpu->software && lists(extensions, "EGL_ANDROID_native_fence_sync");
    if (!lists(extensions, "EGL_EXT_image_dma_buf_import_modifiers") ||
        !gl_has_extension("GL_OES_EGL_image_external_essl3"))
        return fail(error, "%s cannot import dmabufs through EGL: %s", gpu->name,
                    gpu_import_remedy(gpu));
    if (gpu->software && gpu->render_node)
        return fail(error, "Mesa has no driver for %s", egl->render_node);
    return true;
}

bool egl_init(struct egl *egl, const struct route_options *options, struct error *error)
{
#define X(type, name) egl->name = (type)eglGetProcAddress(#name);
    EGL_FUNCTIONS(X)
#undef X
    EGLDeviceEXT devices[MAX_DEVICES];
    EGLint count = 0;
    if (!egl->eglQueryDevicesEXT || !egl->eglQueryDevicesEXT(MAX_DEVICES, devices, &count) ||
        count == 0)
        return fail(error, "EGL finds no device: " GPU_DRIVER_REMEDY);

    struct gpu_search search = {options, .error = error};
    for (int i = 0; i < count; i++) {
        struct gpu_identity gpu = {0};
        bool usable = open_context(egl, devices[i], &search.reason) &&
                      identify(egl, devices[i], &gpu, &search.reason);
        if (gpu_search_try(&search, usable ? &gpu : NULL))
            return true;
        egl_finish(egl);
    }
    return false;
}
