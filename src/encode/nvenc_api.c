#include "encode/nvenc_api.h"

#include <dlfcn.h>
#include <string.h>

#include "base/text.h"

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

// A struct's `version` is the API's, with a revision of its own and in some structs the top bit.
#define REVISION(number) ((uint32_t)(number) << 16)
#define TOP_BIT (1U << 31)
#define REVISION_OF(version) ((version) & (REVISION(0xff) | TOP_BIT))

// Each API, and the first driver with it.
static const struct {
    int version;
    const char *driver;
} releases[] = {{111, "470.57"}, {120, "520.56"}, {121, "530.41"},
                {122, "550.54"}, {130, "570"},    {131, "610"}};

// The revisions of older APIs that differ from those of 12.1, newest first.
static const struct {
    const char *type;
    int until;
    uint32_t revision;
} old_revisions[] = {
    {"NV_ENC_INITIALIZE_PARAMS", 120, REVISION(5) | TOP_BIT},
    {"NV_ENC_LOCK_BITSTREAM", 120, REVISION(2)},
    {"NV_ENC_CONFIG", 111, REVISION(7) | TOP_BIT},
    {"NV_ENC_REGISTER_RESOURCE", 111, REVISION(3)},
    {"NV_ENC_PIC_PARAMS", 111, REVISION(4) | TOP_BIT},
    {"NV_ENC_LOCK_BITSTREAM", 111, REVISION(1)},
};

// The oldest API that has the fields which punktd uses where these headers have them. Some moved in
// 12.2, and a later header that revises a struct may have moved more.
static int oldest_api(void)
{
    if (NVENC_HEADERS < 122)
        return 111;
    bool is_like_122 = REVISION_OF(NV_ENC_CONFIG_VER) == (REVISION(9) | TOP_BIT) &&
                       REVISION_OF(NV_ENC_PRESET_CONFIG_VER) == (REVISION(5) | TOP_BIT) &&
                       REVISION_OF(NV_ENC_INITIALIZE_PARAMS_VER) == (REVISION(7) | TOP_BIT) &&
                       REVISION_OF(NV_ENC_RECONFIGURE_PARAMS_VER) == (REVISION(2) | TOP_BIT) &&
                       REVISION_OF(NV_ENC_REGISTER_RESOURCE_VER) == REVISION(5) &&
                       REVISION_OF(NV_ENC_PIC_PARAMS_VER) == (REVISION(7) | TOP_BIT) &&
                       REVISION_OF(NV_ENC_LOCK_BITSTREAM_VER) == (REVISION(2) | TOP_BIT);
    return is_like_122 ? 122 : NVENC_HEADERS;
}

static uint32_t api_version(const struct nvenc_session *session)
{
    return (uint32_t)(session->version / 10 | session->version % 10 << 24);
}

uint32_t nvenc_struct_version(const struct nvenc_session *session, const char *type,
                              uint32_t in_headers)
{
    uint32_t revision = REVISION_OF(in_headers);
    for (size_t i = 0; i < ARRAY_SIZE(old_revisions); i++) {
        if (session->version <= old_revisions[i].until && strcmp(type, old_revisions[i].type) == 0)
            revision = old_revisions[i].revision;
    }
    return (NVENCAPI_STRUCT_VERSION(0) & ~NVENCAPI_VERSION) | api_version(session) | revision;
}

// `driver` is as the driver says it: 0xc2 for 12.2.
static bool choose_version(struct nvenc_session *session, uint32_t driver, struct error *error)
{
    int major = (int)(driver >> 4), minor = (int)(driver & 0xf), oldest = oldest_api();
    session->version = min_int(major * 10 + minor, NVENC_HEADERS);
    if (session->version >= oldest)
        return true;
    error_set(error,
              "the driver has NVENC API %d.%d, and this punktd needs %d.%d: update the driver",
              major, minor, oldest / 10, oldest % 10);
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        if (releases[i].version == oldest)
            text_append(error->text, sizeof error->text, " to %s or later", releases[i].driver);
    }
    if (session->version >= releases[0].version)
        text_append(error->text, sizeof error->text,
                    ", or build punktd with nv-codec-headers %d.%d", major, minor);
    return false;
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
    if (!nvenc_check(session, get_version(&version), "NvEncodeAPIGetMaxSupportedVersion", error) ||
        !choose_version(session, version, error))
        return false;
    session->api.version = NVENC_VERSION(session, NV_ENCODE_API_FUNCTION_LIST);
    return nvenc_check(session, create(&session->api), "NvEncodeAPICreateInstance", error);
}

bool nvenc_session_init(struct nvenc_session *session, const struct cuda *cuda, struct error *error)
{
    if (!load_api(session, error))
        return false;
    NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS params = {
        .version = NVENC_VERSION(session, NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS),
        .deviceType = NV_ENC_DEVICE_TYPE_CUDA,
        .device = cuda->context,
        .apiVersion = api_version(session),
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
    NV_ENC_CAPS_PARAM query = {.version = NVENC_VERSION(session, NV_ENC_CAPS_PARAM),
                               .capsToQuery = capability};
    int value = 0;
    NVENCSTATUS status = session->api.nvEncGetEncodeCaps(session->handle, codec, &query, &value);
    return status == NV_ENC_SUCCESS ? value : 0;
}
