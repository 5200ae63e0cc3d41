// Loads NVIDIA's encoder library, and opens sessions.
#pragma once

#include <ffnvcodec/nvEncodeAPI.h>

#include "cuda/context.h"

// 122 for version 12.2.
#define NVENC_HEADERS (NVENCAPI_MAJOR_VERSION * 10 + NVENCAPI_MINOR_VERSION)

struct nvenc_session {
    NV_ENCODE_API_FUNCTION_LIST api;
    int version; // of the API in use, like NVENC_HEADERS: that, or an older driver's
    void *handle;
};

// The `version` of a struct of this type, in the session's API.
#define NVENC_VERSION(session, type) nvenc_struct_version(session, #type, type##_VER)
uint32_t nvenc_struct_version(const struct nvenc_session *session, const char *type,
                              uint32_t in_headers);

// `session` starts zeroed, and needs finishing even after a failure.
bool nvenc_session_init(struct nvenc_session *session, const struct cuda *cuda,
                        struct error *error);
void nvenc_session_finish(struct nvenc_session *session);

// Calls a function on the session, and names it and the driver's answer if it fails.
#define NVENC_CALL(error, session, function, ...) \
    nvenc_check(session, (session)->api.function((session)->handle, __VA_ARGS__), #function, error)
bool nvenc_check(const struct nvenc_session *session, NVENCSTATUS status, const char *call,
                 struct error *error);

// 0 when the driver does not answer.
int nvenc_capability(const struct nvenc_session *session, GUID codec, NV_ENC_CAPS capability);
