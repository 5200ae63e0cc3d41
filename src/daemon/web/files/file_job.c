#include "daemon/web/files/file_job.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/json.h"
#include "base/text.h"

// One whose disk hangs counts until its thread has ended.
static atomic_int job_count;

static void let_go(struct file_job *job)
{
    if (--job->holders > 0)
        return;
    sem_destroy(&job->wake);
    json_decref(job->listing);
    free(job->ring);
    free(job);
    job_count--;
}

// How many of `wanted` bytes from this position lie before the ring's end.
static size_t span(int64_t position, int64_t wanted)
{
    int64_t to_end = FILE_RING - position % FILE_RING;
    return wanted < to_end ? wanted : to_end;
}

static bool fail_to_write(struct file_job *job, const struct downloads *folder)
{
    return errno == ENOSPC
               ? fail(&job->error, "the disk of %.600s is full", folder->path)
               : fail(&job->error, "cannot write in %.600s: %s", folder->path, strerror(errno));
}

static bool check_room(struct file_job *job, const struct downloads *folder)
{
    struct statvfs disk;
    if (fstatvfs(folder->fd, &disk) != 0 || !disk.f_blocks) // some do not know their size
        return true;
    double room = (double)disk.f_bavail * (double)disk.f_frsize;
    return (double)job->size <= room ||
           fail(&job->error, "the disk of %.600s is too full: it has %.1f MB free", folder->path,
                room / 1e6);
}

static bool write_file(struct file_job *job, const struct downloads *folder, int fd)
{
    for (int64_t at = 0; at < job->size && !job->is_released; job->emptied = at) {
        size_t size = span(at, job->filled - at);
        if (!size)
            sem_wait(&job->wake);
        else if (!write_all(fd, job->ring + at % FILE_RING, size))
            return fail_to_write(job, folder);
        at += (int64_t)size;
        // Or gigabytes would wait in the page cache, and every other fsync would wait for them.
        if (size && at % FILE_RING == 0)
            sync_file_range(fd, at - FILE_RING, FILE_RING, SYNC_FILE_RANGE_WRITE);
    }
    return !job->is_released && (fsync(fd) == 0 || fail_to_write(job, folder));
}

// An empty file takes the name first: not every file system can rename without replacing.
static bool publish(struct file_job *job, const struct downloads *folder, const char *draft)
{
    CLEANUP(close_fd) int fd = downloads_create(folder, job->name, "", job->saved_as, &job->error);
    if (fd < 0)
        return false;
    if (renameat(folder->fd, draft, folder->fd, job->saved_as) == 0)
        return true;
    fail_to_write(job, folder);
    unlinkat(folder->fd, job->saved_as, 0);
    return false;
}

static bool upload(struct file_job *job, const struct downloads *folder)
{
    file_name draft;
    if (!check_room(job, folder))
        return false;
    CLEANUP(close_fd) int fd = downloads_create(folder, job->name, ".part", draft, &job->error);
    if (fd < 0)
        return false;
    job->state = JOB_RUNNING;
    if (write_file(job, folder, fd) && !job->is_released && publish(job, folder, draft))
        return true;
    unlinkat(folder->fd, draft, 0);
    return false;
}

static bool download(struct file_job *job, const struct downloads *folder)
{
    CLEANUP(close_fd) int fd = downloads_read(folder, job->name, &job->size, &job->error);
    if (fd < 0)
        return false;
    job->state = JOB_RUNNING;
    for (int64_t at = 0; at < job->size && !job->is_released; job->filled = at) {
        int64_t end = job->emptied + FILE_RING;
        size_t size = span(at, (end < job->size ? end : job->size) - at);
        if (!size)
            sem_wait(&job->wake);
        else if (!read_all(fd, job->ring + at % FILE_RING, size))
            return fail(&job->error, "cannot read it: %s",
                        errno == EPIPE ? "it has become shorter" : strerror(errno));
        at += (int64_t)size;
    }
    return true;
}

static bool list(struct file_job *job, const struct downloads *folder)
{
    job->listing = downloads_list(folder, &job->error);
    return json_object_set_new(job->listing, "folder", json_from_text(folder->path)) == 0;
}

static void *run(void *data)
{
    static bool (*const work[])(struct file_job *, const struct downloads *) = {
        [JOB_UPLOAD] = upload, [JOB_DOWNLOAD] = download, [JOB_LIST] = list};
    struct file_job *job = data;
    struct downloads folder;
    bool is_done = downloads_open(&folder, &job->error) && work[job->kind](job, &folder);
    close_fd(&folder.fd);
    job->state = is_done ? JOB_DONE : JOB_FAILED;
    let_go(job);
    return NULL;
}

struct file_job *file_job_start(enum file_job_kind kind, const char *name, int64_t size,
                                struct error *error)
{
    if (kind != JOB_LIST && !file_name_check(name, error))
        return NULL;
    if (job_count >= FILE_JOBS_MAX) {
        error_set(error, "%d files are under way already, the limit", FILE_JOBS_MAX);
        return NULL;
    }
    job_count++;
    struct file_job *job = NEW(struct file_job);
    *job = (struct file_job){.kind = kind, .size = size, .ring = malloc(FILE_RING), .holders = 2};
    TEXT_COPY(job->name, name);
    sem_init(&job->wake, false, 0);
    pthread_t thread;
    if (job->ring && pthread_create(&thread, NULL, run, job) == 0) {
        pthread_detach(thread);
        return job;
    }
    error_set(error, "the host is out of memory or threads");
    job->holders = 1;
    let_go(job);
    return NULL;
}

void file_job_release(struct file_job *job)
{
    job->is_released = true;
    sem_post(&job->wake);
    let_go(job);
}

void file_job_put(struct file_job *job, const uint8_t *bytes, size_t size)
{
    size_t first = span(job->filled, (int64_t)size);
    memcpy(job->ring + job->filled % FILE_RING, bytes, first);
    memcpy(job->ring, bytes + first, size - first);
    job->filled += (int64_t)size;
    sem_post(&job->wake);
}

size_t file_job_take(struct file_job *job, uint8_t *bytes, size_t most)
{
    size_t size = span(job->emptied, job->filled - job->emptied);
    size = size < most ? size : most;
    memcpy(bytes, job->ring + job->emptied % FILE_RING, size);
    job->emptied += (int64_t)size;
    sem_post(&job->wake);
    return size;
}

void file_jobs_finish(void)
{
    for (int pauses = 0; job_count && pauses < 2000; pauses++)
        usleep(MILLISECOND / MICROSECOND);
}
