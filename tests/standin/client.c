// Shows what the stand-ins notice. `client DEED` encodes a few flat pictures from CUDA memory to
// standard output, by the book except for that one deed. Picture N has the level 40 + 20 N.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <ffnvcodec/dynlink_loader.h>

enum {
    WIDTH = 160,
    HEIGHT = 64,
    ROWS = HEIGHT * 3 / 2,
    PITCH = 256,
    PICTURES = 6,
};

static const char *deed;
static CudaFunctions *cu;
static NV_ENCODE_API_FUNCTION_LIST nv = {.version = NV_ENCODE_API_FUNCTION_LIST_VER};
static CUcontext context;
static CUstream stream, other_stream;
static CUdeviceptr memory;
static void *session, *resource, *bitstream;

#define CHECK(call) check(call, #call)
static void check(int result, const char *call)
{
    if (result != 0) {
        fprintf(stderr, "%s: %d\n", call, result);
        exit(1);
    }
}

static bool does(const char *what)
{
    return strcmp(deed, what) == 0;
}

static void open_cuda(void)
{
    CUdevice device;
    CHECK(cuda_load_functions(&cu, NULL));
    CHECK(cu->cuInit(0));
    CHECK(cu->cuDeviceGet(&device, 0));
    CHECK(cu->cuCtxCreate(&context, 0, device));
    CHECK(cu->cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cu->cuStreamCreate(&other_stream, CU_STREAM_NON_BLOCKING));
    CHECK(cu->cuMemAlloc(&memory, PITCH * (does("no-room-for-chroma") ? HEIGHT : ROWS)));
}

static void open_session(void)
{
    static NvencFunctions *library;
    CHECK(nvenc_load_functions(&library, NULL));
    CHECK(library->NvEncodeAPICreateInstance(&nv));
    NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS params = {
        .version = does("no-version") ? 0 : NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS_VER,
        .deviceType = NV_ENC_DEVICE_TYPE_CUDA,
        .device = context,
        .apiVersion = NVENCAPI_VERSION,
    };
    CHECK(nv.nvEncOpenEncodeSessionEx(&params, &session));
}

static void initialise(void)
{
    NV_ENC_PRESET_CONFIG preset = {.version = NV_ENC_PRESET_CONFIG_VER,
                                   .presetCfg.version = NV_ENC_CONFIG_VER};
    NV_ENC_INITIALIZE_PARAMS params = {
        .version = NV_ENC_INITIALIZE_PARAMS_VER,
        .encodeGUID = NV_ENC_CODEC_H264_GUID,
        .presetGUID = NV_ENC_PRESET_P1_GUID,
        .tuningInfo = NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY,
        .encodeWidth = WIDTH,
        .encodeHeight = HEIGHT,
        .frameRateNum = 60,
        .frameRateDen = 1,
        .enablePTD = 1,
        .encodeConfig = &preset.presetCfg,
    };
    CHECK(nv.nvEncGetEncodePresetConfigEx(session, params.encodeGUID, params.presetGUID,
                                          params.tuningInfo, &preset));
    preset.presetCfg.frameIntervalP = does("b-frames") ? 3 : 1;
    preset.presetCfg.rcParams.averageBitRate = 5000000;
    preset.presetCfg.encodeCodecConfig.h264Config.maxNumRefFrames = 5;
    CHECK(nv.nvEncInitializeEncoder(session, &params));
    CHECK(nv.nvEncSetIOCudaStreams(session, &stream, &stream));
}

static void create_buffers(void)
{
    NV_ENC_REGISTER_RESOURCE input = {
        .version = NV_ENC_REGISTER_RESOURCE_VER,
        .resourceType = NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR,
        .resourceToRegister = (void *)memory,
        .width = WIDTH,
        .height = HEIGHT,
        .pitch = does("odd-pitch") ? WIDTH + 2 : PITCH,
        .bufferFormat = NV_ENC_BUFFER_FORMAT_NV12,
    };
    CHECK(nv.nvEncRegisterResource(session, &input));
    resource = input.registeredResource;
    NV_ENC_CREATE_BITSTREAM_BUFFER output = {.version = NV_ENC_CREATE_BITSTREAM_BUFFER_VER};
    CHECK(nv.nvEncCreateBitstreamBuffer(session, &output));
    bitstream = output.bitstreamBuffer;
}

static void upload(int level)
{
    static uint8_t pixels[ROWS + 1][WIDTH];
    memset(pixels, level, sizeof pixels);
    CUDA_MEMCPY2D copy = {
        .srcMemoryType = CU_MEMORYTYPE_HOST,
        .srcHost = pixels,
        .srcPitch = WIDTH,
        .dstMemoryType = CU_MEMORYTYPE_DEVICE,
        .dstDevice = memory,
        .dstPitch = PITCH,
        .WidthInBytes = WIDTH,
        .Height = does("copy-too-much") ? ROWS + 1 : ROWS,
    };
    CHECK(cu->cuMemcpy2DAsync(&copy, does("upload-on-other-stream") ? other_stream : stream));
}

static void write_packet(void)
{
    NV_ENC_LOCK_BITSTREAM lock = {.version = NV_ENC_LOCK_BITSTREAM_VER,
                                  .outputBitstream = bitstream};
    CHECK(nv.nvEncLockBitstream(session, &lock));
    fwrite(lock.bitstreamBufferPtr, 1, lock.bitstreamSizeInBytes, stdout);
    CHECK(nv.nvEncUnlockBitstream(session, bitstream));
}

static void encode(int number)
{
    NV_ENC_MAP_INPUT_RESOURCE map = {.version = NV_ENC_MAP_INPUT_RESOURCE_VER,
                                     .registeredResource = resource};
    CHECK(nv.nvEncMapInputResource(session, &map));
    NV_ENC_PIC_PARAMS picture = {
        .version = NV_ENC_PIC_PARAMS_VER,
        .inputWidth = WIDTH,
        .inputHeight = HEIGHT,
        .inputPitch = PITCH,
        .inputTimeStamp = 1000 + number,
        .inputBuffer = does("skip-map") ? resource : map.mappedResource,
        .outputBitstream = bitstream,
        .bufferFmt = map.mappedBufferFmt,
        .pictureStruct = NV_ENC_PIC_STRUCT_FRAME,
    };
    CHECK(nv.nvEncEncodePicture(session, &picture));
    if (does("overwrite-input"))
        upload(0);
    if (does("unmap-early"))
        CHECK(nv.nvEncUnmapInputResource(session, map.mappedResource));
    write_packet();
    CHECK(nv.nvEncUnmapInputResource(session, map.mappedResource));
}

static void close_all(void)
{
    NV_ENC_PIC_PARAMS end = {.version = NV_ENC_PIC_PARAMS_VER,
                             .encodePicFlags = NV_ENC_PIC_FLAG_EOS};
    if (!does("skip-flush"))
        CHECK(nv.nvEncEncodePicture(session, &end));
    if (does("free-early"))
        CHECK(cu->cuMemFree(memory));
    if (!does("leak-resource"))
        CHECK(nv.nvEncUnregisterResource(session, resource));
    CHECK(nv.nvEncDestroyBitstreamBuffer(session, bitstream));
    CHECK(nv.nvEncDestroyEncoder(session));
    if (!does("leak-memory"))
        CHECK(cu->cuMemFree(memory));
    CHECK(cu->cuStreamDestroy(stream));
    CHECK(cu->cuStreamDestroy(other_stream));
    CHECK(cu->cuCtxDestroy(context));
}

int main(int argc, char **argv)
{
    deed = argc > 1 ? argv[1] : "";
    open_cuda();
    open_session();
    if (does("no-context"))
        CHECK(cu->cuCtxPopCurrent(NULL));
    initialise();
    create_buffers();
    for (int number = 0; number < PICTURES; number++) {
        upload(40 + 20 * number);
        encode(number);
    }
    close_all();
    return 0;
}
