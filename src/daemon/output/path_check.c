#include "daemon/output/path_check.h"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/text.h"
#include "daemon/output/recording_file.h"

struct path_check {
    path_check_done *done;
    void *data;
    sd_event_source *source;
    int finished; // an eventfd

    struct recording_file trial;
    struct error refusal;
    atomic_bool is_refused;
    atomic_int holders; // the loop and the thread
};

static void let_go(struct path_check *check)
{
    if (--check->holders > 0)
        return;
    close_fd(&check->finished);
    free(check);
}

static void *run(void *data)
{
    struct path_check *check = data;
    struct sink *sink = &check->trial.sink;
    struct stat found;
    recording_file_create(sink);
    // Opening and closing a FIFO would end its reader.
    if (stat(sink->name, &found) != 0 || !S_ISFIFO(found.st_mode))
        check->is_refused = !recording_file_open(sink, &check->refusal);
    recording_file_close(sink);
    eventfd_write(check->finished, 1);
    let_go(check);
    return NULL;
}

static int on_finished(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                       void *data)
{
    struct path_check *check = data;
    check->source = sd_event_source_disable_unref(check->source);
    check->done(check->data, check->is_refused ? check->refusal.text : NULL);
    let_go(check);
    return 0;
}

struct path_check *path_check_start(sd_event *loop, const char *path, path_check_done *done,
                                    void *data)
{
    struct path_check *check = NEW(struct path_check);
    *check = (struct path_check){
        .done = done, .data = data, .finished = eventfd(0, EFD_CLOEXEC), .holders = 2};
    TEXT_COPY(check->trial.sink.settings.destination, path);
    pthread_t thread;
    if (sd_event_add_io(loop, &check->source, check->finished, EPOLLIN, on_finished, check) >= 0 &&
        pthread_create(&thread, NULL, run, check) == 0) {
        pthread_detach(thread);
        return check;
    }
    check->holders = 1;
    path_check_cancel(check);
    return NULL;
}

void path_check_cancel(struct path_check *check)
{
    if (!check)
        return;
    sd_event_source_disable_unref(check->source);
    let_go(check);
}
