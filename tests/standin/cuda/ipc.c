// Device memory that another process maps. An exported allocation moves into a memfd, which the
// importer opens through /proc and keeps locked. So a handle dies with its process, and a mapping
// does not. cuMemFree notes `mapped=1` when it takes memory from under an importer.
#include "cuda.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LAZY_ENABLE_PEER_ACCESS 1

// Passed by value, so it must be as large as the driver's.
union handle {
    struct {
        pid_t pid;
        int file;
        ino_t inode;
    };
    char bytes[64];
};

static void *map(void *address, size_t size, int flags, int file)
{
    void *start = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, 0);
    REQUIRE(start != MAP_FAILED, "cannot map %zu bytes", size);
    return start;
}

static void move_into_file(struct range *range)
{
    range->file = memfd_create("device memory", MFD_CLOEXEC);
    REQUIRE(write(range->file, range->start, range->size) == (ssize_t)range->size, "out of memory");
    map(range->start, range->size, MAP_SHARED | MAP_FIXED, range->file);
}

void ipc_withdraw(const struct range *range)
{
    if (!range->file)
        return;
    strict_note("mapped=%d", flock(range->file, LOCK_EX | LOCK_NB) != 0);
    memset(range->start, JUNK, range->size);
    map(range->start, range->size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
    close(range->file);
}

EXPORT CUresult cuIpcGetMemHandle(union handle *handle, CUdeviceptr address)
{
    CONTEXT_CALL();
    struct range *range = overlapping(DEVICE_MEMORY, (void *)address, 1);
    REQUIRE(range && range->start == (void *)address, "%#llx is not from cuMemAlloc", address);
    handle_check(DEVICE_MEMORY, range, context);
    REQUIRE(range->size % IPC_BLOCK == 0, "%zu bytes share a block with other memory", range->size);
    if (!range->file)
        move_into_file(range);
    struct stat file;
    REQUIRE(fstat(range->file, &file) == 0, "the memfd has been closed");
    memset(handle, 0, sizeof *handle);
    handle->pid = getpid();
    handle->file = range->file;
    handle->inode = file.st_ino;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, union handle handle, unsigned flags)
{
    CONTEXT_CALL();
    REQUIRE(flags == LAZY_ENABLE_PEER_ACCESS, "the flags must be 1");
    REQUIRE(handle.pid != getpid(), "the handle is this process's own");
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.file);
    struct stat file;
    if (stat(path, &file) != 0 || file.st_ino != handle.inode)
        return (CUresult)INVALID_HANDLE;
    struct range *range = handle_create(IPC_MAPPING, sizeof *range, context);
    range->file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(flock(range->file, LOCK_SH) == 0, "cannot lock %s", path);
    range->size = file.st_size;
    range->start = map(NULL, range->size, MAP_SHARED, range->file);
    *address = (uintptr_t)range->start;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    CONTEXT_CALL();
    struct range *range = overlapping(IPC_MAPPING, (void *)address, 1);
    REQUIRE(range && range->start == (void *)address, "%#llx was not opened", address);
    streams_finish_all();
    munmap(range->start, range->size);
    close(range->file);
    handle_destroy(handle_check(IPC_MAPPING, range, context));
    return CUDA_SUCCESS;
}
