// Decodes H.264 with NVDEC.
//
//   in:  for each packet its size, as a 32-bit word, and its bytes
//   out: the pictures, as NV12
#include <dlfcn.h>
#include <stdio.h>

#include "base/io.h"
#include "cuda/memory.h"

#include <ffnvcodec/dynlink_nvcuvid.h>

#define NVDEC(name, ...) \
    require(((t##name *)dlsym(library, #name))(__VA_ARGS__) == CUDA_SUCCESS, #name)

static void *library;
static struct cuda *cuda;
static struct error error;
static CUvideodecoder decoder;
static struct rect shown;
static int coded_height;

static void require(bool works, const char *what)
{
    if (works)
        return;
    fprintf(stderr, "%s failed. %s\n", what, error.text);
    exit(EXIT_FAILURE);
}

static int on_format(void *unused, CUVIDEOFORMAT *format)
{
    (void)unused;
    CUVIDDECODECREATEINFO info = {.ulWidth = format->coded_width,
                                  .ulHeight = format->coded_height,
                                  .ulNumDecodeSurfaces = format->min_num_decode_surfaces,
                                  .CodecType = format->codec,
                                  .ChromaFormat = format->chroma_format,
                                  .ulTargetWidth = format->coded_width,
                                  .ulTargetHeight = format->coded_height,
                                  .ulNumOutputSurfaces = 1};
    shown = (struct rect){0, 0, format->display_area.right, format->display_area.bottom};
    coded_height = (int)format->coded_height;
    if (!decoder)
        NVDEC(cuvidCreateDecoder, &decoder, &info);
    return format->min_num_decode_surfaces;
}

static int on_coded(void *unused, CUVIDPICPARAMS *picture)
{
    (void)unused;
    NVDEC(cuvidDecodePicture, decoder, picture);
    return 1;
}

static int on_decoded(void *unused, CUVIDPARSERDISPINFO *picture)
{
    (void)unused;
    unsigned long long device = 0;
    unsigned pitch = 0;
    CUVIDPROCPARAMS how = {.progressive_frame = 1, .output_stream = cuda->stream};
    NVDEC(cuvidMapVideoFrame64, decoder, picture->picture_index, &device, &pitch, &how);
    uint8_t *bytes = allocate((size_t)shown.width * shown.height);
    for (int plane = 0; plane < 2; plane++) {
        struct rect rows = {0, 0, shown.width, shown.height >> plane};
        struct cuda_surface from = {.device = device + (size_t)plane * coded_height * pitch,
                                    .pitch = (int)pitch};
        require(cuda_copy(cuda->stream, (struct cuda_surface){bytes, .pitch = rows.width}, from,
                          rows, &error) &&
                    CUDA_CALL(&error, cuStreamSynchronize, cuda->stream) &&
                    write_all(STDOUT_FILENO, bytes, (size_t)rows.width * rows.height),
                "copying");
    }
    free(bytes);
    NVDEC(cuvidUnmapVideoFrame64, decoder, device);
    return 1;
}

int main(void)
{
    library = dlopen("libnvcuvid.so.1", RTLD_NOW);
    cuda = cuda_create(&(struct gpu_choice){GPU_AUTO}, &error);
    require(library && cuda, "loading the driver");
    CUvideoparser parser = NULL;
    CUVIDPARSERPARAMS settings = {.CodecType = cudaVideoCodec_H264,
                                  .ulMaxNumDecodeSurfaces = 1,
                                  .pfnSequenceCallback = on_format,
                                  .pfnDecodePicture = on_coded,
                                  .pfnDisplayPicture = on_decoded};
    NVDEC(cuvidCreateVideoParser, &parser, &settings);
    for (uint32_t size; read_all(STDIN_FILENO, &size, sizeof size);) {
        uint8_t *bytes = allocate(size);
        require(read_all(STDIN_FILENO, bytes, size), "reading");
        CUVIDSOURCEDATAPACKET packet = {CUVID_PKT_ENDOFPICTURE, size, bytes};
        NVDEC(cuvidParseVideoData, parser, &packet);
        free(bytes);
    }
    NVDEC(cuvidParseVideoData, parser, &(CUVIDSOURCEDATAPACKET){CUVID_PKT_ENDOFSTREAM});
    NVDEC(cuvidDestroyVideoParser, parser);
    NVDEC(cuvidDestroyDecoder, decoder);
    cuda_destroy(cuda);
    return EXIT_SUCCESS;
}
