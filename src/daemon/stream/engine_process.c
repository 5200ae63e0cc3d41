#include "daemon/stream/engine_process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"
#include "base/threads.h"
#include "base/timer.h"

#define SILENCE_LIMIT (3 * SECOND)
// A driver's first start, with its shaders to compile, on a slow machine.
#define BUSY_LIMIT (60 * SECOND)
#define STOP_LIMIT (1200 * MILLISECOND)
// A process that is stuck in the kernel does not die when it is killed. We go on without it.
#define KILL_LIMIT (500 * MILLISECOND)
// An engine that has missed a heartbeat is looked at, and then again at each later step.
#define FIRST_STEP (HEARTBEAT + 20 * MILLISECOND)
#define LATER_STEP (100 * MILLISECOND)

enum {
    SEND_BUFFER = 4 << 20
};

struct engine_process {
    const struct engine_process_events *events;
    void *data;
    pid_t pid;
    int socket, crash_page;
    sd_event_source *input, *child;
    struct timer deadline;
    int64_t time_left;      // after the timer's present step
    int64_t step_ends;      // 0: there has been none
    int64_t held_up;        // when the daemon itself last woke from a stop or a stall
    struct threads threads; // at the end of the last step
    struct report_reader reader;
    bool busy, stopping, is_stopped;
    int64_t last_heard, patience;
    const char *killed_for;
};

// A deadline is counted down in steps, so that time in which the daemon itself was stopped costs
// one step.
static void start_step(struct engine_process *process, int64_t step)
{
    int64_t now = clock_now();
    if (process->step_ends && now > process->step_ends + LATER_STEP)
        process->held_up = now;
    step = earlier(step, process->time_left);
    process->time_left -= step;
    process->step_ends = now + step;
    timer_start(&process->deadline, step);
}

static void set_deadline(struct engine_process *process, int64_t delay)
{
    process->time_left = delay;
    process->threads = (struct threads){0};
    start_step(process, FIRST_STEP);
}

void engine_process_kill(struct engine_process *process, const char *reason)
{
    if (process->killed_for)
        return;
    process->killed_for = reason;
    if (process->pid)
        kill(process->pid, SIGKILL);
    set_deadline(process, KILL_LIMIT);
}

// `its_fault` is false when it left by itself, or someone else killed it.
static void report_end(struct engine_process *process, const char *how, bool its_fault)
{
    struct engine_end end = {.how = how};
    struct crash_page last;
    if (its_fault && !process->is_stopped &&
        pread(process->crash_page, &last, sizeof last, 0) == sizeof last) {
        // While a driver is being set up, all other threads are that driver's.
        end.in_driver_thread = last.in_driver_thread && !process->busy;
        snprintf(end.inside, sizeof end.inside, "%.*s", (int)sizeof end.inside - 1,
                 last.encoding_in[0] ? last.encoding_in : last.capturing_in);
    }
    process->events->ended(process->data, &end);
}

// A silent engine gets back the time in which it waited for a processor. One that a signal has
// stopped will not answer, unless the daemon was stopped with it and has only woken first.
static void look_at_threads(struct engine_process *process)
{
    struct threads before = process->threads, after = threads_observe(process->pid, NULL);
    process->threads = after;
    process->time_left += LATER_STEP - threads_own_time(&before, &after, LATER_STEP);
    int64_t now = clock_now();
    bool is_awake = now < process->step_ends + LATER_STEP && now > process->held_up + SILENCE_LIMIT;
    process->is_stopped =
        is_awake && before.stopped && after.stopped && before.cpu_time == after.cpu_time;
    if (process->is_stopped)
        engine_process_kill(process, "it was stopped by a signal");
}

static void on_deadline(void *data)
{
    struct engine_process *process = data;
    if (!process->killed_for && !process->stopping)
        look_at_threads(process);
    if (process->time_left)
        start_step(process, LATER_STEP);
    else if (process->killed_for)
        report_end(process, process->killed_for, true);
    else
        engine_process_kill(process, "it hung and stopped answering");
}

static void note_sign_of_life(struct engine_process *process, enum report_type type)
{
    // A first packet ends the setting up. Later ones come from another thread, and say nothing of
    // the one that captures. Nor does the watchdog.
    if ((type == REPORT_PACKET && !process->busy) || type == REPORT_OVERDUE || process->stopping ||
        process->killed_for)
        return;
    // A driver that is this slow to compile a shader may have another to compile later.
    int64_t now = clock_now(), took = now - process->last_heard;
    if (process->busy && 2 * took > process->patience)
        process->patience = 2 * took;
    process->last_heard = now;
    if (type == REPORT_PACKET || type == REPORT_BUSY || type == REPORT_ALIVE)
        process->busy = type == REPORT_BUSY;
    set_deadline(process, process->busy ? BUSY_LIMIT : process->patience);
}

// Returns whether there may be more.
static bool read_reports(struct engine_process *process)
{
    ssize_t got = report_reader_fill(&process->reader, process->socket);
    if (got < 0 && errno == EAGAIN)
        return false;

    struct report report;
    enum report_outcome outcome;
    while ((outcome = report_reader_next(&process->reader, &report)) == REPORT_READ) {
        note_sign_of_life(process, report.type);
        process->events->report(process->data, &report);
    }
    if (outcome == REPORT_INVALID)
        engine_process_kill(process, "it sent a report that makes no sense");
    if (got > 0 && outcome != REPORT_INVALID)
        return true;
    sd_event_source_set_enabled(process->input, SD_EVENT_OFF);
    return false;
}

static int on_input(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                    void *data)
{
    read_reports(data);
    return 0;
}

static int on_child(sd_event_source *source, const siginfo_t *end, void *data)
{
    struct engine_process *process = data;
    if (!process) {
        sd_event_source_set_floating(source, false); // the loop's reference was the last
        return 0;
    }
    process->pid = 0;
    while (read_reports(process))
        continue;
    struct error how;
    if (end->si_code == CLD_EXITED)
        error_set(&how, "it exited with code %d", end->si_status);
    else
        error_set(&how, "it died of signal %d (%s)", end->si_status, strsignal(end->si_status));
    bool crashed = end->si_code != CLD_EXITED && end->si_status != SIGKILL;
    report_end(process, process->killed_for ? process->killed_for : how.text,
               process->killed_for || crashed);
    return 0;
}

static int spawn(struct engine_process *process, int socket)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, ENGINE_SOCKET);
    posix_spawn_file_actions_adddup2(&files, process->crash_page, ENGINE_CRASH_PAGE);
    // Standard output may be the video, which a talkative driver must not get into.
    posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    // This very binary, even after an upgrade has replaced its file.
    char *arguments[] = {"punktd", "engine", NULL};
    int result =
        posix_spawn(&process->pid, "/proc/self/exe", &files, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return -result;
}

static int start_process(struct engine_process *process, sd_event *loop,
                         const struct engine_start *start)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    CLEANUP(close_fd) int theirs = ends[1];
    process->socket = ends[0];
    setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &(int){SEND_BUFFER}, sizeof(int));
    process->crash_page = memfd_create("crash-page", MFD_CLOEXEC);
    if (process->crash_page < 0 || ftruncate(process->crash_page, sizeof(struct crash_page)) < 0)
        return -errno;
    // The start fits in the socket's buffer, so this does not wait for the engine.
    if (!write_all(process->socket, start, ENGINE_START_SIZE) ||
        fcntl(process->socket, F_SETFL, O_NONBLOCK) < 0)
        return -errno;

    int result = spawn(process, theirs);
    if (result >= 0)
        result =
            sd_event_add_child(loop, &process->child, process->pid, WEXITED, on_child, process);
    if (result >= 0)
        result =
            sd_event_add_io(loop, &process->input, process->socket, EPOLLIN, on_input, process);
    return result;
}

struct engine_process *engine_process_create(sd_event *loop, const struct engine_start *start,
                                             const struct engine_process_events *events, void *data,
                                             struct error *error)
{
    struct engine_process *process = NEW(struct engine_process);
    *process = (struct engine_process){.events = events,
                                       .data = data,
                                       .socket = -1,
                                       .crash_page = -1,
                                       .busy = true,
                                       .last_heard = clock_now(),
                                       .patience = SILENCE_LIMIT};
    timer_init(&process->deadline, loop, on_deadline, process);
    set_deadline(process, BUSY_LIMIT);
    int result = start_process(process, loop, start);
    if (result >= 0)
        return process;
    error_set(error, "it could not be started: %s", strerror(-result));
    engine_process_destroy(process);
    return NULL;
}

void engine_process_destroy(struct engine_process *process)
{
    if (!process)
        return;
    if (process->pid)
        kill(process->pid, SIGKILL);
    if (process->pid && process->child) {
        // The loop keeps the watch, to reap it whenever it does go.
        sd_event_source_set_userdata(process->child, NULL);
        sd_event_source_set_floating(process->child, true);
    }
    sd_event_source_unref(process->child);
    sd_event_source_disable_unref(process->input);
    timer_finish(&process->deadline);
    close_fd(&process->socket);
    close_fd(&process->crash_page);
    report_reader_finish(&process->reader);
    free(process);
}

pid_t engine_process_id(const struct engine_process *process)
{
    return process->pid;
}

void engine_process_send(struct engine_process *process, const struct command *command, int fd)
{
    if (!process->stopping && !command_send(process->socket, command, fd) && errno == EAGAIN)
        engine_process_kill(process, "it stopped taking commands");
}

bool engine_process_is_behind(const struct engine_process *process)
{
    int unread = 0, room = 0;
    ioctl(process->socket, SIOCOUTQ, &unread);
    getsockopt(process->socket, SOL_SOCKET, SO_SNDBUF, &room, &(socklen_t){sizeof room});
    return unread > room / 2;
}

void engine_process_stop(struct engine_process *process)
{
    if (process->stopping || process->killed_for)
        return;
    process->stopping = true;
    shutdown(process->socket, SHUT_WR);
    set_deadline(process, STOP_LIMIT);
}
