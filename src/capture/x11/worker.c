#include "capture/x11/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "capture/x11/server.h"

#define EXIT_PATIENCE (1500 * MILLISECOND)
#define EXIT_POLL (2 * MILLISECOND)

enum {
    WAITING_MESSAGES_MAX = 16384,
    WAITING_BYTES_MAX = 64 << 20
};

struct mailbox {
    struct queue queue;
    int bell; // an eventfd, readable while the queue is not empty
};

struct x11_worker {
    atomic_int references; // the owner's and the thread's
    struct x11_address address;
    void (*run)(struct x11_worker *, xcb_connection_t *, xcb_screen_t *, struct error *);
    int socket, memory;
    xcb_connection_t *connection; // the thread's

    pthread_mutex_t lock; // for the rest
    struct mailbox to_thread, to_owner;
    bool is_stopped;
};

// Workers that their owners have given up, and whose threads still run.
static atomic_int finishing;

struct x11_message *x11_message_create(int type, const void *body, size_t size)
{
    struct x11_message *message = allocate(sizeof *message + size + 1);
    message->type = type;
    message->size = size;
    if (body)
        memcpy(message->body, body, size);
    return message;
}

static void put(struct x11_worker *worker, struct mailbox *mailbox, struct x11_message *message)
{
    pthread_mutex_lock(&worker->lock);
    queue_push(&mailbox->queue, &message->item, message->size);
    eventfd_write(mailbox->bell, 1);
    pthread_mutex_unlock(&worker->lock);
}

// With the lock.
static struct x11_message *take(struct mailbox *mailbox)
{
    if (mailbox->queue.count == 1)
        eventfd_read(mailbox->bell, &(eventfd_t){0});
    return queue_pop(&mailbox->queue);
}

static void mailbox_finish(struct mailbox *mailbox)
{
    while (mailbox->queue.count)
        free(queue_pop(&mailbox->queue));
    close_fd(&mailbox->bell);
}

static void destroy(struct x11_worker *worker)
{
    mailbox_finish(&worker->to_thread);
    mailbox_finish(&worker->to_owner);
    close_fd(&worker->socket);
    close_fd(&worker->memory);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

static void unref(struct x11_worker *worker)
{
    if (atomic_fetch_sub(&worker->references, 1) > 1)
        return;
    destroy(worker);
    finishing--;
}

static void *run_thread(void *data)
{
    struct x11_worker *worker = data;
    struct error error = {0};
    xcb_screen_t *screen = NULL;
    worker->connection =
        x11_connect(fcntl(worker->socket, F_DUPFD_CLOEXEC, 0), &worker->address, &screen, &error);
    if (worker->connection) {
        worker->run(worker, worker->connection, screen, &error);
        // The server drops the requests of a client that has hung up.
        x11_round_trip(worker->connection);
        if (!error.text[0] || xcb_connection_has_error(worker->connection))
            error_set(&error, "the X server %s has gone", worker->address.display);
        xcb_disconnect(worker->connection);
    }
    x11_worker_report(worker, x11_message_create(X11_ENDED, &error, sizeof error));
    unref(worker);
    return NULL;
}

// Or keys would stay down on the server.
static void wait_for_threads(void)
{
    struct timespec pause = clock_timespec(EXIT_POLL);
    for (int64_t end = clock_now() + EXIT_PATIENCE; finishing > 0 && clock_now() < end;)
        nanosleep(&pause, NULL);
}

static void wait_at_exit(void)
{
    atexit(wait_for_threads);
}

static bool start_thread(struct x11_worker *worker, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, wait_at_exit);
    pthread_t thread;
    bool has_files =
        worker->memory >= 0 && worker->to_thread.bell >= 0 && worker->to_owner.bell >= 0;
    int result = has_files ? pthread_create(&thread, NULL, run_thread, worker) : EMFILE;
    if (result != 0)
        return fail(error, "cannot start a thread for the X server: %s", strerror(result));
    pthread_detach(thread);
    return true;
}

struct x11_worker *x11_worker_start(const struct x11_job *job, struct error *error)
{
    struct x11_address address;
    int socket = -1;
    if (!x11_address_init(&address, job->display, job->authority, error) ||
        (socket = x11_open_socket(&address, job->is_guess, error)) < 0)
        return NULL;
    struct x11_worker *worker = NEW(struct x11_worker);
    *worker = (struct x11_worker){
        .references = 2,
        .address = address,
        .run = job->run,
        .socket = socket,
        .memory = memfd_create("x11", MFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .to_thread = {.queue = {.max_count = WAITING_MESSAGES_MAX, .max_bytes = WAITING_BYTES_MAX},
                      .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)},
        .to_owner.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (start_thread(worker, error))
        return worker;
    destroy(worker);
    return NULL;
}

void x11_worker_stop(struct x11_worker *worker, bool finish)
{
    if (!worker)
        return;
    if (!finish)
        shutdown(worker->socket, SHUT_RDWR);
    pthread_mutex_lock(&worker->lock);
    worker->is_stopped = true;
    eventfd_write(worker->to_thread.bell, 1);
    pthread_mutex_unlock(&worker->lock);
    finishing++;
    unref(worker);
}

void x11_worker_send(struct x11_worker *worker, struct x11_message *message)
{
    put(worker, &worker->to_thread, message);
}

bool x11_worker_is_full(struct x11_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    bool is_full = queue_is_full(&worker->to_thread.queue);
    pthread_mutex_unlock(&worker->lock);
    return is_full;
}

int x11_worker_fd(const struct x11_worker *worker)
{
    return worker->to_owner.bell;
}

struct x11_message *x11_worker_receive(struct x11_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct x11_message *message = take(&worker->to_owner);
    pthread_mutex_unlock(&worker->lock);
    return message;
}

int x11_worker_memory(const struct x11_worker *worker)
{
    return worker->memory;
}

void x11_worker_report(struct x11_worker *worker, struct x11_message *message)
{
    put(worker, &worker->to_owner, message);
}

bool x11_worker_wait(struct x11_worker *worker, int64_t deadline, xcb_generic_event_t **event,
                     struct x11_message **message)
{
    struct pollfd files[] = {{xcb_get_file_descriptor(worker->connection), POLLIN},
                             {worker->to_thread.bell, POLLIN}};
    *message = NULL;
    for (;;) {
        xcb_flush(worker->connection);
        *event = xcb_poll_for_event(worker->connection);
        if (*event || xcb_connection_has_error(worker->connection))
            return *event != NULL;
        pthread_mutex_lock(&worker->lock);
        *message = take(&worker->to_thread);
        bool is_stopped = worker->is_stopped;
        pthread_mutex_unlock(&worker->lock);
        if (*message || is_stopped)
            return *message != NULL;
        int64_t left = deadline - clock_now();
        struct timespec timeout = clock_timespec(left);
        if (left <= 0 || ppoll(files, ARRAY_SIZE(files), &timeout, NULL) == 0)
            return true;
    }
}
