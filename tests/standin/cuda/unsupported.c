// Functions that clients look up, and that answer CUDA_ERROR_NOT_SUPPORTED here.
#include "cuda.h"

#define UNSUPPORTED(name)               \
    EXPORT CUresult name(void)          \
    {                                   \
        STRICT_CALL();                  \
        return (CUresult)NOT_SUPPORTED; \
    }

// There is no Vulkan or GL device to share with.
UNSUPPORTED(cuImportExternalMemory)
UNSUPPORTED(cuExternalMemoryGetMappedBuffer)
UNSUPPORTED(cuDestroyExternalMemory)
UNSUPPORTED(cuImportExternalSemaphore)
UNSUPPORTED(cuWaitExternalSemaphoresAsync)
UNSUPPORTED(cuSignalExternalSemaphoresAsync)
UNSUPPORTED(cuDestroyExternalSemaphore)
UNSUPPORTED(cuGLGetDevices_v2)
UNSUPPORTED(cuGraphicsGLRegisterImage)
UNSUPPORTED(cuGraphicsEGLRegisterImage)
UNSUPPORTED(cuGraphicsResourceGetMappedEglFrame)
UNSUPPORTED(cuSurfObjectCreate)
UNSUPPORTED(cuSurfObjectDestroy)
UNSUPPORTED(cuGraphicsUnregisterResource)
UNSUPPORTED(cuGraphicsMapResources)
UNSUPPORTED(cuGraphicsUnmapResources)
UNSUPPORTED(cuGraphicsSubResourceGetMappedArray)
UNSUPPORTED(cuGraphicsResourceGetMappedPointer_v2)

// FFmpeg loads no libcuda without these, and calls none of them to upload and encode.
UNSUPPORTED(cuDriverGetVersion)
UNSUPPORTED(cuCtxSetLimit)
UNSUPPORTED(cuMemAllocPitch_v2)
UNSUPPORTED(cuMemAllocManaged)
UNSUPPORTED(cuMemcpy)
UNSUPPORTED(cuMemcpyAsync)
UNSUPPORTED(cuMemcpy2D_v2)
UNSUPPORTED(cuMemcpyHtoD_v2)
UNSUPPORTED(cuMemcpyHtoDAsync_v2)
UNSUPPORTED(cuMemcpyDtoHAsync_v2)
UNSUPPORTED(cuMemcpyDtoD_v2)
UNSUPPORTED(cuMemcpyDtoDAsync_v2)
UNSUPPORTED(cuCtxGetDevice)
UNSUPPORTED(cuDevicePrimaryCtxRetain)
UNSUPPORTED(cuDevicePrimaryCtxRelease)
UNSUPPORTED(cuDevicePrimaryCtxSetFlags)
UNSUPPORTED(cuDevicePrimaryCtxGetState)
UNSUPPORTED(cuDevicePrimaryCtxReset)
UNSUPPORTED(cuStreamQuery)
UNSUPPORTED(cuStreamAddCallback)
UNSUPPORTED(cuLinkCreate)
UNSUPPORTED(cuLinkAddData)
UNSUPPORTED(cuLinkComplete)
UNSUPPORTED(cuLinkDestroy)
UNSUPPORTED(cuModuleGetGlobal)
UNSUPPORTED(cuTexObjectCreate)
UNSUPPORTED(cuTexObjectDestroy)
UNSUPPORTED(cuArrayCreate_v2)
UNSUPPORTED(cuArray3DCreate_v2)
UNSUPPORTED(cuArrayDestroy)
