// Registered CUDA memory, its mappings, and input buffers. A call that releases something does so
// even when told to fail, so that the check for leaks still holds.
#include "nvenc.h"

#include <string.h>

#define RESOURCE "registered resource"
#define CUDA_NOT_FOUND 500

struct resource {
    struct input layout;
    bool range_known; // CUDA could say which allocation it lies in
};

static size_t input_size(const struct session *session, const struct input *input)
{
    return input->pitch * total_rows(&session->coding.format, input->height);
}

static void check_layout(const struct session *session, const struct input *input,
                         NV_ENC_BUFFER_FORMAT format)
{
    REQUIRE(format == codings_buffer_format(&session->coding.format),
            "format %#x does not go with the chroma and depth", format);
    REQUIRE(input->width >= session->params.encodeWidth &&
                input->height >= session->params.encodeHeight,
            "%ux%u is smaller than the picture", input->width, input->height);
    REQUIRE(input->pitch % 4 == 0, "the pitch %u is no multiple of 4", input->pitch);
    REQUIRE(input->pitch >= row_bytes(&session->coding.format, input->width),
            "the pitch %u is less than a row", input->pitch);
}

// How many bytes of its allocation lie from `address` on.
static CUresult room_at(const void *address, size_t *room)
{
    CUdeviceptr base = 0;
    size_t size = 0;
    CUresult result = libcuda.cuMemGetAddressRange_v2(&base, &size, (uintptr_t)address);
    *room = base + size - (uintptr_t)address;
    return result;
}

static NVENCSTATUS nvEncRegisterResource(void *handle, NV_ENC_REGISTER_RESOURCE *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_REGISTER_RESOURCE);
    REQUIRE(params->resourceType == NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR &&
                params->bufferUsage == NV_ENC_INPUT_IMAGE && params->resourceToRegister,
            "the resource is no picture in CUDA memory");
    struct input layout = {.address = params->resourceToRegister,
                           .width = params->width,
                           .height = params->height,
                           .pitch = params->pitch};
    check_layout(session, &layout, params->bufferFormat);
    size_t room;
    bool range_known = room_at(layout.address, &room) == CUDA_SUCCESS;
    REQUIRE(!range_known || room >= input_size(session, &layout),
            "the planes need %zu bytes and have %zu", input_size(session, &layout), room);

    struct resource *resource = handle_create(RESOURCE, sizeof *resource, session);
    *resource = (struct resource){layout, range_known};
    resource->layout.resource = resource;
    params->registeredResource = resource;
    strict_note("pitch=%u", layout.pitch);
    return NV_ENC_SUCCESS;
}

static void check_unmapped(const struct resource *resource)
{
    for (struct input *input = NULL; (input = handle_next(INPUT, input));)
        REQUIRE(input->resource != resource, "the resource is mapped");
}

static NVENCSTATUS nvEncUnregisterResource(void *handle, NV_ENC_REGISTERED_PTR registered)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    struct resource *resource = handle_check(RESOURCE, registered, session);
    check_unmapped(resource);
    size_t room;
    REQUIRE(!resource->range_known || room_at(resource->layout.address, &room) != CUDA_NOT_FOUND,
            "the memory was freed while it was registered");
    handle_destroy(resource);
    return session_result(session, fault, INJECTED);
}

static NVENCSTATUS nvEncMapInputResource(void *handle, NV_ENC_MAP_INPUT_RESOURCE *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_MAP_INPUT_RESOURCE);
    struct resource *resource = handle_check(RESOURCE, params->registeredResource, session);
    check_unmapped(resource);
    struct input *input = handle_create(INPUT, sizeof *input, session);
    *input = resource->layout;
    params->mappedResource = input;
    params->mappedBufferFmt = codings_buffer_format(&session->coding.format);
    return NV_ENC_SUCCESS;
}

static struct input *unused_input(const struct session *session, void *handle, bool mapping)
{
    struct input *input = handle_check(INPUT, handle, session);
    REQUIRE(mapping == (input->resource != NULL), "a mapping is confused with an input buffer");
    REQUIRE(!input->readers || session->failed,
            "the encoder reads the input until its bitstream is locked");
    return input;
}

static NVENCSTATUS nvEncUnmapInputResource(void *handle, NV_ENC_INPUT_PTR mapping)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    handle_destroy(unused_input(session, mapping, true));
    return session_result(session, fault, INJECTED);
}

static NVENCSTATUS nvEncCreateInputBuffer(void *handle, NV_ENC_CREATE_INPUT_BUFFER *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_CREATE_INPUT_BUFFER);
    // Always padded, to catch a client that takes the width for the pitch.
    struct input layout = {.width = params->width,
                           .height = params->height,
                           .pitch = (row_bytes(&session->coding.format, params->width) | 255) + 1};
    check_layout(session, &layout, params->bufferFmt);
    struct input *input =
        handle_create(INPUT, sizeof *input + input_size(session, &layout), session);
    *input = layout;
    input->address = (uint8_t *)(input + 1);
    params->inputBuffer = input;
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncDestroyInputBuffer(void *handle, NV_ENC_INPUT_PTR buffer)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    handle_destroy(unused_input(session, buffer, false));
    return session_result(session, fault, INJECTED);
}

static NVENCSTATUS nvEncLockInputBuffer(void *handle, NV_ENC_LOCK_INPUT_BUFFER *params)
{
    SESSION_CALL(NEED_ENCODER);
    CHECK_STRUCT(params, NV_ENC_LOCK_INPUT_BUFFER);
    struct input *input = unused_input(session, params->inputBuffer, false);
    REQUIRE(!input->locked, "the input buffer is locked already");
    input->locked = true;
    params->bufferDataPtr = input->address;
    params->pitch = input->pitch;
    return NV_ENC_SUCCESS;
}

static NVENCSTATUS nvEncUnlockInputBuffer(void *handle, NV_ENC_INPUT_PTR buffer)
{
    STRICT_CALL();
    struct session *session = session_check(handle, NEED_ENCODER);
    struct input *input = unused_input(session, buffer, false);
    REQUIRE(input->locked, "the input buffer is not locked");
    input->locked = false;
    return session_result(session, fault, INJECTED);
}

static CUresult read_rows(const struct input *input, size_t first_row, size_t width, size_t rows,
                          uint8_t *to, CUstream stream)
{
    const uint8_t *from = input->address + first_row * input->pitch;
    if (!input->resource) {
        for (size_t y = 0; y < rows; y++)
            memcpy(to + y * width, from + y * input->pitch, width);
        return CUDA_SUCCESS;
    }
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_DEVICE,
        .srcDevice = (uintptr_t)from,
        .srcPitch = input->pitch,
        .dstMemoryType = CU_MEMORYTYPE_HOST,
        .dstHost = to,
        .dstPitch = width,
        .WidthInBytes = width,
        .Height = rows,
    };
    return libcuda.cuMemcpy2DAsync_v2(&copy, stream);
}

CUresult input_read(const struct session *session, const struct input *input, uint8_t *pixels,
                    CUstream stream)
{
    const struct coder_format *format = &session->coding.format;
    size_t width = row_bytes(format, format->width), height = format->height;
    CUresult result = CUDA_SUCCESS;
    for (size_t plane = 0; plane < (format->full_chroma ? 3 : 2) && !result; plane++)
        result = read_rows(input, plane * input->height, width,
                           plane > 0 && !format->full_chroma ? height / 2 : height,
                           pixels + plane * width * height, stream);
    return result;
}

void add_input_calls(NV_ENCODE_API_FUNCTION_LIST *list)
{
    list->nvEncRegisterResource = nvEncRegisterResource;
    list->nvEncUnregisterResource = nvEncUnregisterResource;
    list->nvEncMapInputResource = nvEncMapInputResource;
    list->nvEncUnmapInputResource = nvEncUnmapInputResource;
    list->nvEncCreateInputBuffer = nvEncCreateInputBuffer;
    list->nvEncDestroyInputBuffer = nvEncDestroyInputBuffer;
    list->nvEncLockInputBuffer = nvEncLockInputBuffer;
    list->nvEncUnlockInputBuffer = nvEncUnlockInputBuffer;
}
