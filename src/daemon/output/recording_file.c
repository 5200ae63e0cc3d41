#include "daemon/output/recording_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"

enum {
    MAX_NUMBER = 99999,
    PIECE_SIZE = 64 << 10, // after each, a slow disk or reader is seen to make progress
    ROOM_TO_RESUME = 1 << 20
};

static bool expand(const char *pattern, char path[PATH_MAX])
{
    bool at_home = strncmp(pattern, "~/", 2) == 0;
    if (!home_expand(path, at_home ? "~/" : ""))
        return false;
    size_t used = strlen(path);
    time_t now = time(NULL);
    struct tm local;
    localtime_r(&now, &local);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" // the user's format is the point
    return strftime(path + used, PATH_MAX - used, pattern + (at_home ? 2 : 0), &local) > 0;
#pragma GCC diagnostic pop
}

void recording_path_quote(char pattern[PATH_MAX], const char *folder)
{
    pattern[0] = '\0';
    for (const char *c = folder; *c; c++)
        text_append(pattern, PATH_MAX, "%s%c", *c == '%' ? "%" : "", *c);
}

void recording_file_create(struct sink *sink)
{
    struct recording_file *file = (struct recording_file *)sink;
    file->fd = -1;
    if (!expand(sink->settings.destination, file->wanted))
        file->wanted[0] = '\0';
    TEXT_COPY(sink->name, file->wanted[0] ? file->wanted : sink->settings.destination);
}

// The failure is temporary if the disk is only full, or recording has worked here before.
static bool cannot_open(struct recording_file *file, int cause, struct error *error)
{
    file->has_failed |= file->sink.progress_at || cause == ENOSPC || cause == EDQUOT;
    file->sink.fault = file->has_failed ? FAULT_PASSING : FAULT_FINAL;
    if (file->last_kept[0])
        return fail(error, "cannot go on recording after %.600s: %s", file->last_kept,
                    strerror(cause));
    return fail(error, "cannot record to %.600s: %s", file->sink.name, strerror(cause));
}

static bool cannot_write(struct recording_file *file, int cause, struct error *error)
{
    if (cause == EPIPE) {
        file->sink.fault = FAULT_READER_LEFT;
        return fail(error, "the reader has closed the pipe");
    }
    file->has_failed = file->is_ours;
    file->sink.fault = file->is_ours ? FAULT_PASSING : FAULT_FINAL;
    return fail(error, "cannot write to %.600s: %s", sink_title(file->sink.name), strerror(cause));
}

static bool open_standard_output(struct recording_file *file, struct error *error)
{
    if (isatty(STDOUT_FILENO))
        return fail(error,
                    "path = - would write video to a terminal: pipe it to a player or a file");
    struct stat found;
    file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    if (fstat(file->fd, &found) != 0)
        return cannot_open(file, errno, error);
    file->sink.is_pipe = !S_ISREG(found.st_mode);
    return true;
}

static bool open_fifo(struct recording_file *file, struct stat *found, struct error *error)
{
    file->sink.is_pipe = true;
    file->fd = open(file->wanted, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->fd >= 0 ? fstat(file->fd, found) != 0 : errno != ENXIO)
        return cannot_open(file, errno, error);
    // In a folder such as /tmp, another user could lay one in the recording's way.
    if (!S_ISFIFO(found->st_mode) || found->st_uid != geteuid())
        return fail(error, "cannot record to %.600s: the FIFO is another user's", file->wanted);
    if (file->fd >= 0)
        return true;
    file->sink.fault = FAULT_NO_READER;
    return fail(error, "waiting for a reader of %.600s", file->wanted);
}

static bool take_next_name(struct recording_file *file)
{
    const char *ending = strrchr(file->wanted, '.');
    int stem = (int)(ending ? (size_t)(ending - file->wanted) : strlen(file->wanted));
    char number[16] = "";
    if (file->number)
        snprintf(number, sizeof number, "-%d", file->number);
    file->number++;
    errno = ENAMETOOLONG;
    return snprintf(file->sink.name, PATH_MAX, "%.*s%s%s", stem, file->wanted, number,
                    file->wanted + stem) < PATH_MAX;
}

static bool open_new_file(struct recording_file *file, struct error *error)
{
    if (!make_folders_for(file->wanted))
        return cannot_open(file, errno, error);
    while (take_next_name(file)) {
        // It shows all that was on the screen, so it is the user's alone.
        file->fd = open(file->sink.name, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
        if (file->fd >= 0 || errno != EEXIST || file->number > MAX_NUMBER)
            break;
    }
    if (file->fd < 0) {
        file->number--;
        return cannot_open(file, errno, error);
    }
    file->is_ours = true;
    file->size = file->position = 0;
    file->condition = FILE_INTACT;
    // A disk that stays all but full would otherwise get a scrap of a file at each try.
    int cause = file->has_failed ? posix_fallocate(file->fd, 0, ROOM_TO_RESUME) : 0;
    if (file->has_failed && ftruncate(file->fd, 0) != 0)
        cause = errno;
    return !cause || cannot_open(file, cause, error);
}

bool recording_file_open(struct sink *sink, struct error *error)
{
    struct recording_file *file = (struct recording_file *)sink;
    struct stat found;
    sink->is_pipe = false;
    if (!file->wanted[0])
        return fail(error,
                    "cannot record: the path is too long once it is expanded, or ~ is unknown");
    if (strcmp(file->wanted, "-") == 0)
        return open_standard_output(file, error);
    if (file->number == 0 && stat(file->wanted, &found) == 0 && S_ISFIFO(found.st_mode))
        return open_fifo(file, &found, error);
    return open_new_file(file, error);
}

// Only by the inode, since asking for a file's times makes NFS write it all out.
static bool has_lost_its_name(const struct recording_file *file)
{
    struct statx named, opened;
    if (statx(AT_FDCWD, file->sink.name, 0, STATX_INO, &named) != 0)
        return errno == ENOENT || errno == ENOTDIR;
    return statx(file->fd, "", AT_EMPTY_PATH, STATX_INO, &opened) == 0 &&
           named.stx_ino != opened.stx_ino;
}

// Also when it was moved to another disk, since the copy there lacks its end.
static bool is_deleted(const struct recording_file *file)
{
    struct statx opened;
    return statx(file->fd, "", AT_EMPTY_PATH, STATX_NLINK, &opened) == 0 && opened.stx_nlink == 0;
}

// The next file can only start with a keyframe.
static void note_condition(struct recording_file *file, enum file_condition condition)
{
    if (file->condition == FILE_INTACT) {
        error_set(&file->sink.past_trouble,
                  "%.600s was %s while it was written: a new file follows", file->sink.name,
                  condition == FILE_MOVED ? "deleted or moved" : "truncated");
        log_warning("%s", file->sink.past_trouble.text);
        file->sink.wants_keyframe = true;
    }
    file->condition = condition;
    if (file->size > 0 && (condition == FILE_TRUNCATED || is_deleted(file)))
        file->sink.has_lost_file = true;
}

static void check_length(struct recording_file *file)
{
    off_t end = lseek(file->fd, 0, SEEK_END);
    if (end >= 0 && end != file->size)
        note_condition(file, FILE_TRUNCATED);
}

static void check_condition(struct recording_file *file)
{
    check_length(file);
    if (file->condition == FILE_INTACT && has_lost_its_name(file))
        note_condition(file, FILE_MOVED);
}

// On a still screen nothing may be written, so no write would find these things out.
bool recording_file_idle(struct sink *sink, UNUSED int64_t now, struct error *error)
{
    struct recording_file *file = (struct recording_file *)sink;
    if (file->is_ours)
        check_condition(file);
    struct pollfd reader = {.fd = file->fd};
    bool gone = sink->is_pipe && poll(&reader, 1, 0) > 0 && (reader.revents & (POLLERR | POLLHUP));
    return !gone || cannot_write(file, EPIPE, error);
}

static bool write_pieces(struct recording_file *file, const char *bytes, size_t size)
{
    for (size_t piece = 0; size > 0; bytes += piece, size -= piece) {
        piece = size < PIECE_SIZE ? size : PIECE_SIZE;
        if (!write_all(file->fd, bytes, piece))
            return false;
        file->sink.progress_at = clock_now();
    }
    return true;
}

// The file is otherwise in append mode, so that no write can hide a truncation behind a hole.
static bool overwrite(struct recording_file *file, const char *bytes, size_t size)
{
    return fcntl(file->fd, F_SETFL, 0) == 0 && lseek(file->fd, file->position, SEEK_SET) >= 0 &&
           write_pieces(file, bytes, size) && fcntl(file->fd, F_SETFL, O_APPEND) == 0;
}

bool recording_file_write(struct recording_file *file, const void *bytes, size_t size,
                          struct error *error)
{
    if (file->is_ours)
        check_length(file);
    if (file->condition == FILE_TRUNCATED)
        return true;
    if (!(file->position == file->size ? write_pieces : overwrite)(file, bytes, size))
        return cannot_write(file, errno, error);
    file->position += (off_t)size;
    file->size = later(file->size, file->position);
    return true;
}

bool recording_file_sync(struct recording_file *file, struct error *error)
{
    return fdatasync(file->fd) == 0 || errno == EINVAL || cannot_write(file, errno, error);
}

static bool close_file(struct recording_file *file)
{
    if (file->fd < 0)
        return true;
    if (file->is_ours && file->size > 0)
        TEXT_COPY(file->last_kept, file->condition == FILE_INTACT ? file->sink.name : "");
    if (file->is_ours && file->size == 0 && lseek(file->fd, 0, SEEK_END) == 0 &&
        !has_lost_its_name(file) && unlink(file->sink.name) == 0)
        file->number--;
    int fd = file->fd;
    file->fd = -1;
    return close(fd) == 0;
}

void recording_file_close(struct sink *sink)
{
    struct recording_file *file = (struct recording_file *)sink;
    close_file(file);
    if (file->last_kept[0]) // the one after it may never have been made, or is removed
        TEXT_COPY(sink->name, file->last_kept);
}

bool recording_file_end(struct recording_file *file, struct error *error)
{
    if (file->is_ours)
        check_condition(file);
    return close_file(file) || cannot_write(file, errno, error);
}

bool recording_file_next(struct recording_file *file, struct error *error)
{
    if (!recording_file_end(file, error) || !open_new_file(file, error))
        return false;
    log_info("recording to %s", file->sink.name);
    return true;
}
