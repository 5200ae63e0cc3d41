// A stand-in for libnvidia-encode.so.1: low-latency video, really encoded on the CPU. It reaches
// CUDA through libcuda.so.1, the driver's or the stand-in. Beside strict.h's settings it has:
//
//   STANDIN_NVENC_API       The newest API that it admits to, as major * 16 + minor.
//   STANDIN_NVENC_MAX_SIZE  The largest width and height.
//   STANDIN_NVENC_CODECS    How many of H.264, HEVC and AV1 it has, in that order.
//   STANDIN_NVENC_PLAIN     1: it has neither 4:4:4, 10 bits, several references nor invalidation.
//   STANDIN_NVENC_SESSIONS  How many sessions a process may have open. One more is refused, as a
//                           GeForce does.
//   STANDIN_NVENC_BLANK     With 1, it encodes zeros in place of its input.
//   STANDIN_NVENC_NEEDS_RESET  With 1, it refuses a reconfiguration without resetEncoder.
#pragma once

#include "../coder.h"
#include "../strict.h"

#include <ffnvcodec/dynlink_cuda.h>
#include <ffnvcodec/nvEncodeAPI.h>

#define SESSION "session"

// What the codec's own part of a config says.
struct coding {
    struct coder_format format;
    uint32_t references, searched, idr_period;
    bool repeats_sets, restricted;
};

struct session {
    CUcontext context;
    CUstream input_stream, output_stream;
    NV_ENC_INITIALIZE_PARAMS params;
    NV_ENC_CONFIG config;
    struct coding coding;
    struct codec *codec;        // NULL until the session is initialised
    uint64_t submitted, locked; // counts of pictures
    bool opened;                // false after a failed open, whose handle must be destroyed too
    bool needs_flush;
    bool failed; // a call has failed, so the client may abandon the pictures under way
    const char *last_error;
};

// A picture on its way from nvEncEncodePicture to nvEncLockBitstream.
struct picture {
    uint8_t *pixels; // in the input's layout, without padding
    uint64_t timestamp;
    uint32_t flags;
    uint8_t *packet;
    size_t packet_size;
    NV_ENC_PIC_TYPE type;
    int qp;
};

// session.c

enum need {
    NEED_OPEN,    // any open session
    NEED_CONTEXT, // and its CUDA context current
    NEED_ENCODER, // and initialised
};
struct session *session_check(void *handle, enum need need);
// Returns `status`, and keeps `why` for nvEncGetLastErrorString if that is a failure.
NVENCSTATUS session_result(struct session *session, int status, const char *why);

// Opens a call on the session `handle`, and returns from it if it is to fail.
#define SESSION_CALL(need)                                 \
    STRICT_CALL();                                         \
    struct session *session = session_check(handle, need); \
    if (fault)                                             \
    return session_result(session, fault, INJECTED)
#define INJECTED "the stand-in was told to fail"

// Checks a struct's version, and that its reserved end is zero.
#define CHECK_STRUCT(pointer, type) check_struct(pointer, sizeof(type), type##_VER, #type)
void check_struct(const void *pointer, size_t size, uint32_t version, const char *name);

// settings.c, inputs.c and pictures.c each fill in their calls.

void add_settings_calls(NV_ENCODE_API_FUNCTION_LIST *list);
void add_input_calls(NV_ENCODE_API_FUNCTION_LIST *list);
void add_picture_calls(NV_ENCODE_API_FUNCTION_LIST *list);

// codings.c

bool same_guid(const GUID *a, const GUID *b);
// Returns how many there are. `codecs` may be NULL.
uint32_t codings_list(GUID *codecs);
enum coder_codec codings_codec(const GUID *guid);
bool codings_have_444(enum coder_codec codec);
bool codings_have_10_bits(enum coder_codec codec);
struct coding codings_read(const NV_ENC_INITIALIZE_PARAMS *params);
NV_ENC_BUFFER_FORMAT codings_buffer_format(const struct coder_format *format);

static inline size_t row_bytes(const struct coder_format *format, size_t width)
{
    return width * (format->depth > 8 ? 2 : 1);
}

// Of all planes together.
static inline size_t total_rows(const struct coder_format *format, size_t height)
{
    return format->full_chroma ? 3 * height : height * 3 / 2;
}

// inputs.c

// What a picture can be read from: a mapped resource, or a buffer of NVENC's own.
struct input {
    struct resource *resource; // NULL for a buffer
    uint8_t *address;          // on the device for a resource, else on the host
    uint32_t width, height, pitch;
    bool locked;
    int readers; // pictures whose bitstream has not been locked yet
};
#define INPUT "input buffer or mapping"

// Enqueues a copy of the session's picture from `input` to `pixels`, which must be pinned.
CUresult input_read(const struct session *session, const struct input *input, uint8_t *pixels,
                    CUstream stream);

// pictures.c

// Encodes what has been submitted, so that a change of settings affects only later pictures.
NVENCSTATUS pictures_finish(struct session *session);

// codec.c

struct codec *codec_create(const NV_ENC_INITIALIZE_PARAMS *params, const struct coding *coding);
void codec_destroy(struct codec *codec);
void codec_set_rate(struct codec *codec, const NV_ENC_INITIALIZE_PARAMS *params);
void codec_force_keyframe(struct codec *codec);
void codec_invalidate(struct codec *codec, uint64_t timestamp);
void codec_encode(struct codec *codec, struct picture *picture);

// libcuda.c

struct libcuda {
    CUresult (*cuCtxGetCurrent)(CUcontext *context);
    CUresult (*cuStreamGetCtx)(CUstream stream, CUcontext *context);
    CUresult (*cuMemGetAddressRange_v2)(CUdeviceptr *base, size_t *size, CUdeviceptr address);
    CUresult (*cuMemHostAlloc)(void **address, size_t size, unsigned flags);
    CUresult (*cuMemFreeHost)(void *address);
    tcuMemcpy2DAsync_v2 *cuMemcpy2DAsync_v2;
    tcuEventCreate *cuEventCreate;
    tcuEventRecord *cuEventRecord;
    tcuEventSynchronize *cuEventSynchronize;
    tcuEventDestroy_v2 *cuEventDestroy_v2;
};
extern struct libcuda libcuda;
void libcuda_load(void);
