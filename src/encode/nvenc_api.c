#include "encode/nvenc_api.h"

#include <dlfcn.h>

static const char *status_name(NVENCSTATUS status)
{
#define NAME(code) [NV_ENC_ERR_##code] = "NV_ENC_ERR_" #code
    static const char *const names[] = {
        NAME(NO_ENCODE_DEVICE),        NAME(UNSUPPORTED_DEVICE),  NAME(INVALID_ENCODERDEVICE),
        NAME(INVALID_DEVICE),          NAME(DEVICE_NOT_EXIST),    NAME(INVALID_PTR),
        NAME(INVALID_PARAM),           NAME(INVALID_CALL),        NAME(OUT_OF_MEMORY),
        NAME(ENCODER_NOT_INITIALIZED), NAME(UNSUPPORTED_PARAM),   NAME(LOCK_BUSY),
        NAME(NOT_ENOUGH_BUFFER),       NAME(INVALID_VERSION),     NAME(MAP_FAILED),
        NAME(NEED_MORE_INPUT),         NAME(ENCODER_BUSY),        NAME(GENERIC),
        NAME(INCOMPATIBLE_CLIENT_KEY), NAME(UNIMPLEMENTED),       NAME(RESOURCE_REGISTER_FAILED),
        NAME(RESOURCE_NOT_REGISTERED), NAME(RESOURCE_NOT_MAPPED),
    };
#undef NAME
    return (size_t)status < ARRAY_SIZE(names) && names[status] ? names[status] : "unknown error";
}

bool nvenc_check(const struct nvenc_session *session, NVENCSTATUS status, const char *call,
                 struct error *error)
{
    if (status == NV_ENC_SUCCESS)
        return true;
    const char *detail = session->handle && session->api.nvEncGetLastErrorString
                             ? session->api.nvEncGetLastErrorString(session->handle)
                             : NULL;
    bool has_detail = detail && *detail;
    return fail(error, "%s: %s (%d)%s%s", call, status_name(status), status, has_detail ? ": " : "",
                has_detail ? detail : "");
}

// The oldest driver with the API that these headers describe.
static const char *needed_driver(void)
{
    switch (NVENC_HEADERS) {
    case 111:
        return "470.57";
    case 120:
        return "520.56";
    case 121:
        return "530.41";
    case 122:
        return "550.54";
    default:
        return "570";
    }
}

static bool load_api(struct nvenc_session *session, struct error *error)
{
    // Never closed, like libcuda: a driver library leaves threads and exit handlers behind.
    void *library = dlopen("libnvidia-encode.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error,
                    "%s: install the driver's encode library; a container needs "
                    "NVIDIA_DRIVER_CAPABILITIES to include video",
                    dlerror());
    NVENCSTATUS (*get_version)(uint32_t *) = dlsym(library, "NvEncodeAPIGetMaxSupportedVersion");
    NVENCSTATUS(*create)
    (NV_ENCODE_API_FUNCTION_LIST *) = dlsym(library, "NvEncodeAPICreateInstance");
    if (!get_version || !create)
        return fail(error,
                    "libnvidia-encode.so.1 lacks its entry points: update the NVIDIA driver");

    uint32_t version = 0;
    if (!nvenc_check(session, get_version(&version), "NvEncodeAPIGetMaxSupportedVersion", error))
        return false;
    if (version < (NVENCAPI_MAJOR_VERSION << 4 | NVENCAPI_MINOR_VERSION))
        return fail(
            error,
            "the driver has NVENC API %u.%u, and punktd needs %d.%d: update to driver %s or later",
            version >> 4, version & 0xf, NVENCAPI_MAJOR_VERSION, NVENCAPI_MINOR_VERSION,
            needed_driver());
    session->api.version = NV_ENCODE_API_FUNCTION_LIST_VER;
    return nvenc_check(session, create(&session->api), "NvEncodeAPICreateInstance", error);
}

bool nvenc_session_init(struct nvenc_session *session, const struct cuda *cuda, struct error *error)
{
    if (!load_api(session, error))
        return false;
    NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS params = {
        .version = NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER,
        .deviceType = NV_ENC_DEVICE_TYPE_CUDA,
        .device = cuda->context,
        .apiVersion = NVENCAPI_VERSION,
    };
    NVENCSTATUS status = session->api.nvEncOpenEncodeSessionEx(&params, &session->handle);
    // A handle may come with a failure too, and then it is good for being destroyed alone.
    if (nvenc_check(&(struct nvenc_session){0}, status, "nvEncOpenEncodeSessionEx", error))
        return true;
    if (status == NV_ENC_ERR_UNSUPPORTED_DEVICE || status == NV_ENC_ERR_NO_ENCODE_DEVICE)
        return fail(error, "%s has no NVENC (%s)", cuda->name, error->text);
    // Older drivers give the first code at the session limit, and newer ones the second.
    if (status == NV_ENC_ERR_OUT_OF_MEMORY || status == NV_ENC_ERR_INCOMPATIBLE_CLIENT_KEY)
        return fail(error,
                    "%s is out of NVENC sessions or memory: a GeForce's session limit counts "
                    "each stream of every program (%s)",
                    cuda->name, error->text);
    return false;
}

void nvenc_session_finish(struct nvenc_session *session)
{
    if (session->handle)
        session->api.nvEncDestroyEncoder(session->handle);
}

int nvenc_capability(const struct nvenc_session *session, GUID codec, NV_ENC_CAPS capability)
{
    NV_ENC_CAPS_PARAM query = {.version = NV_ENC_CAPS_PARAM_VER, .capsToQuery = capability};
    int value = 0;
    NVENCSTATUS status = session->api.nvEncGetEncodeCaps(session->handle, codec, &query, &value);
    return status == NV_ENC_SUCCESS ? value : 0;
}
