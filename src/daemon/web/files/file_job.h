// A thread that writes, reads or lists in the downloads folder, so that the daemon's loop never
// waits for a disk. A file's bytes pass through a ring, and the loop looks in at its own pace.
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "daemon/web/files/downloads.h"

enum {
    FILE_JOBS_MAX = 16,
    FILE_RING = 4 << 20
};

// The loop only reads its members, and those after `state` only in the states that are named.
struct file_job {
    enum file_job_kind {
        JOB_UPLOAD,
        JOB_DOWNLOAD,
        JOB_LIST
    } kind;
    file_name name;
    _Atomic int64_t filled, emptied; // bytes that have entered the ring, and left it

    _Atomic enum file_job_state {
        JOB_OPENING,
        JOB_RUNNING,
        JOB_DONE, // a download's last bytes may still be in the ring
        JOB_FAILED
    } state;
    int64_t size;       // running, done
    file_name saved_as; // an upload, done
    json_t *listing;    // a list, done
    struct error error; // failed

    uint8_t *ring;
    sem_t wake;
    atomic_bool is_released;
    atomic_int holders; // the loop and the thread
};

// `size` is an upload's.
struct file_job *file_job_start(enum file_job_kind kind, const char *name, int64_t size,
                                struct error *error);
// An upload that is not done leaves nothing behind.
void file_job_release(struct file_job *job);

// For an upload. There must be room in the ring.
void file_job_put(struct file_job *job, const uint8_t *bytes, size_t size);
// For a download. Returns how many bytes there were.
size_t file_job_take(struct file_job *job, uint8_t *bytes, size_t most);

// Before the daemon exits: gives the released ones about 2 s to clean up.
void file_jobs_finish(void);
