#include "output/output.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "output/recording_file.h"

enum {
    QUEUE_PACKETS = 256,
    QUEUE_BYTES = 32 << 20,
    DRAIN_SECONDS = 1
};

struct queued {
    uint8_t *data;
    size_t size;
};

struct output {
    char path[PATH_MAX];
    int fd;
    pthread_t thread;
    bool skipping, used; // the daemon's

    pthread_mutex_t lock; // for all below
    pthread_cond_t wake;
    struct queued queue[QUEUE_PACKETS]; // the first stays in it while it is written
    size_t first, count, bytes;
    bool closing;
    int failure;
};

static void drop_first(struct output *output)
{
    struct queued *packet = &output->queue[output->first];
    output->bytes -= packet->size;
    free(packet->data);
    output->first = (output->first + 1) % QUEUE_PACKETS;
    output->count--;
}

static void *run(void *data)
{
    struct output *output = data;
    pthread_setname_np(pthread_self(), "output");
    pthread_mutex_lock(&output->lock);
    while (!output->failure && (output->count || !output->closing)) {
        if (output->count == 0) {
            pthread_cond_wait(&output->wake, &output->lock);
            continue;
        }
        struct queued packet = output->queue[output->first];
        pthread_mutex_unlock(&output->lock);
        int failure = write_all(output->fd, packet.data, packet.size) ? 0 : errno;
        pthread_mutex_lock(&output->lock);
        output->failure = failure;
        drop_first(output);
    }
    pthread_mutex_unlock(&output->lock);
    return NULL;
}

static void free_output(struct output *output)
{
    while (output->count)
        drop_first(output);
    if (output->fd > STDOUT_FILENO) {
        if (!output->used)
            unlink(output->path);
        close(output->fd);
    }
    free(output);
}

static bool open_destination(struct output *output, const char *pattern, struct error *error)
{
    if (strcmp(pattern, "-") != 0) {
        output->fd = recording_file_create(pattern, output->path, error);
        return output->fd >= 0;
    }
    TEXT_COPY(output->path, pattern);
    output->fd = STDOUT_FILENO;
    return !isatty(output->fd) ||
           fail(error, "path = - would write video to a terminal: pipe it to a player or a file");
}

struct output *output_create(const char *pattern, struct error *error)
{
    struct output *output = NEW(struct output);
    pthread_mutex_init(&output->lock, NULL);
    pthread_cond_init(&output->wake, NULL);
    if (open_destination(output, pattern, error) &&
        (pthread_create(&output->thread, NULL, run, output) == 0 ||
         fail(error, "cannot start the output's thread")))
        return output;
    free_output(output);
    return NULL;
}

void output_destroy(struct output *output)
{
    if (!output)
        return;
    pthread_mutex_lock(&output->lock);
    output->closing = true;
    pthread_cond_signal(&output->wake);
    pthread_mutex_unlock(&output->lock);

    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += DRAIN_SECONDS;
    if (pthread_timedjoin_np(output->thread, NULL, &deadline) == 0)
        free_output(output);
    else
        pthread_detach(output->thread); // stuck in a write, it keeps its memory until we exit
}

const char *output_path(const struct output *output)
{
    return output->path;
}

bool output_write(struct output *output, const uint8_t *data, size_t size, bool keyframe)
{
    pthread_mutex_lock(&output->lock);
    bool has_room = output->count < QUEUE_PACKETS && output->bytes < QUEUE_BYTES;
    uint8_t *copy = has_room && (keyframe || !output->skipping) ? malloc(size) : NULL;
    if (copy) {
        output->queue[(output->first + output->count++) % QUEUE_PACKETS] =
            (struct queued){memcpy(copy, data, size), size};
        output->bytes += size;
        output->used = true;
    }
    pthread_mutex_unlock(&output->lock);
    pthread_cond_signal(&output->wake);
    if (!copy && !output->skipping)
        log_warning("the recording is not written fast enough: it skips to a keyframe");
    output->skipping = !copy;
    return copy != NULL;
}

bool output_wants_keyframe(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    bool drained = output->count == 0;
    pthread_mutex_unlock(&output->lock);
    return output->skipping && drained;
}

int output_failure(struct output *output)
{
    pthread_mutex_lock(&output->lock);
    int failure = output->failure;
    pthread_mutex_unlock(&output->lock);
    // On a still screen nothing is written, so no write would find that the reader has gone.
    struct pollfd reader = {.fd = output->fd};
    bool gone = poll(&reader, 1, 0) > 0 && (reader.revents & (POLLERR | POLLHUP));
    return !failure && gone ? EPIPE : failure;
}
