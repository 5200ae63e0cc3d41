// The library's entry points, and the life of a session.
#include "nvenc.h"

#include <limits.h>
#include <string.h>

#define OUR_API (NVENCAPI_MAJOR_VERSION << 4 | NVENCAPI_MINOR_VERSION)
// Every struct that CHECK_STRUCT sees ends in at least this many reserved bytes.
#define RESERVED_END 128

void check_struct(const void *pointer, size_t size, uint32_t version, const char *name)
{
    static const uint8_t zeros[RESERVED_END];
    REQUIRE(pointer, "the %s is NULL", name);
    uint32_t given = *(const uint32_t *)pointer;
    REQUIRE(given == version, "the %s has version %#x, not %#x", name, given, version);
    REQUIRE(memcmp((const uint8_t *)pointer + size - RESERVED_END, zeros, RESERVED_END) == 0,
            "the reserved fields of the %s are not zero", name);
}

struct session *session_check(void *handle, enum need need)
{
    struct session *session = handle_check(SESSION, handle, NULL);
    REQUIRE(session->opened, "the session failed to open");
    CUcontext current = NULL;
    if (need >= NEED_CONTEXT && libcuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS)
        REQUIRE(current == session->context, "the session's CUDA context is not current");
    REQUIRE(need < NEED_ENCODER || session->codec, "the encoder is not initialised");
    return session;
}

NVENCSTATUS session_result(struct session *session, int status, const char *why)
{
    if (status != NV_ENC_SUCCESS) {
        session->failed = true;
        session->last_error = why;
    }
    return status;
}

static bool is_at_session_limit(void)
{
    long count = 0;
    for (const struct session *each = NULL; (each = handle_next(SESSION, each));)
        count += each->opened;
    return count >= strict_setting("STANDIN_NVENC_SESSIONS", LONG_MAX);
}

static NVENCSTATUS nvEncOpenEncodeSessionEx(NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS *params,
                                            void **handle)
{
    STRICT_CALL();
    CHECK_STRUCT(params, NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS);
    REQUIRE(params->apiVersion == NVENCAPI_VERSION, "apiVersion is %#x", params->apiVersion);
    REQUIRE(params->deviceType == NV_ENC_DEVICE_TYPE_CUDA && params->device,
            "the device is no CUDA context");
    libcuda_load();

    struct session *session = handle_create(SESSION, sizeof *session, NULL);
    session->context = params->device;
    int status = !fault && is_at_session_limit() ? NV_ENC_ERR_INCOMPATIBLE_CLIENT_KEY : fault;
    session->opened = status == NV_ENC_SUCCESS;
    session->last_error = "";
    *handle = session;
    strict_note("opened=%d", session->opened);
    return session_result(session, status, fault ? INJECTED : "");
}

static NVENCSTATUS nvEncDestroyEncoder(void *handle)
{
    STRICT_CALL();
    struct session *session = handle_check(SESSION, handle, NULL);
    if (session->codec) {
        session_check(handle, NEED_CONTEXT);
        REQUIRE(!session->needs_flush || session->failed,
                "the encoder was not flushed with NV_ENC_PIC_FLAG_EOS");
        codec_destroy(session->codec);
    }
    handle_destroy(session);
    return fault;
}

static const char *nvEncGetLastErrorString(void *handle)
{
    STRICT_CALL();
    const struct session *session = handle_check(SESSION, handle, NULL);
    return session->last_error;
}

static CUstream read_stream(const struct session *session, NV_ENC_CUSTREAM_PTR pointer)
{
    REQUIRE(pointer, "a pointer to a stream is NULL");
    CUstream stream = *(CUstream *)pointer;
    CUcontext context = NULL;
    if (libcuda.cuStreamGetCtx(stream, &context) == CUDA_SUCCESS)
        REQUIRE(context == session->context, "the stream is of another context");
    return stream;
}

static NVENCSTATUS nvEncSetIOCudaStreams(void *handle, NV_ENC_CUSTREAM_PTR input,
                                         NV_ENC_CUSTREAM_PTR output)
{
    SESSION_CALL(NEED_ENCODER);
    session->input_stream = read_stream(session, input);
    session->output_stream = read_stream(session, output);
    for (const struct session *each = NULL; (each = handle_next(SESSION, each));)
        REQUIRE(each == session || !each->output_stream ||
                    each->output_stream != session->output_stream,
                "two sessions would wait for each other on one output stream");
    strict_note("input=%p output=%p", (void *)session->input_stream,
                (void *)session->output_stream);
    return NV_ENC_SUCCESS;
}

static uint32_t newest_api(void)
{
    return strict_setting("STANDIN_NVENC_API", OUR_API);
}

EXPORT NVENCSTATUS NvEncodeAPIGetMaxSupportedVersion(uint32_t *version)
{
    STRICT_CALL();
    if (!fault)
        *version = newest_api();
    return fault;
}

EXPORT NVENCSTATUS NvEncodeAPICreateInstance(NV_ENCODE_API_FUNCTION_LIST *list)
{
    STRICT_CALL();
    CHECK_STRUCT(list, NV_ENCODE_API_FUNCTION_LIST);
    if (fault)
        return fault;
    if (newest_api() < OUR_API)
        return NV_ENC_ERR_INVALID_VERSION;

    list->nvEncOpenEncodeSessionEx = nvEncOpenEncodeSessionEx;
    list->nvEncDestroyEncoder = nvEncDestroyEncoder;
    list->nvEncGetLastErrorString = nvEncGetLastErrorString;
    list->nvEncSetIOCudaStreams = nvEncSetIOCudaStreams;
    add_settings_calls(list);
    add_input_calls(list);
    add_picture_calls(list);
    return NV_ENC_SUCCESS;
}
