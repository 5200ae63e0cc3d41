#include "engine/report.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/io.h"
#include "base/text.h"
#include "base/watchdog.h"

struct engine_counts engine_counts;

static pthread_mutex_t socket_lock = PTHREAD_MUTEX_INITIALIZER;
static struct crash_page *crash_page;
static struct sigaction earlier_actions[NSIG];
static _Thread_local bool is_capture_thread;
static _Thread_local const char *inside; // NULL in a driver's threads

// Errors are left to the reader of commands, which sees the same socket close.
static void send_parts(enum report_type type, uint32_t stream, struct iovec body, struct iovec rest)
{
    pthread_mutex_lock(&socket_lock);
    struct report_header header;
    memset(&header, 0, sizeof header); // its padding too
    header.type = type;
    header.size = body.iov_len + rest.iov_len;
    header.stream = stream;
    header.counts =
        (struct frame_counts){engine_counts.captured, engine_counts.dropped, engine_counts.refused};
    struct iovec parts[] = {{&header, sizeof header}, body, rest};
    // One call as a rule, so that the daemon wakes once.
    ssize_t result = writev(ENGINE_SOCKET, parts, ARRAY_SIZE(parts));
    size_t sent = result > 0 ? result : 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        if (sent < parts[i].iov_len)
            write_all(ENGINE_SOCKET, (char *)parts[i].iov_base + sent, parts[i].iov_len - sent);
        sent -= sent < parts[i].iov_len ? sent : parts[i].iov_len;
    }
    pthread_mutex_unlock(&socket_lock);
}

void report_send(enum report_type type, uint32_t stream, const void *body, size_t size)
{
    send_parts(type, stream, (struct iovec){(void *)body, size}, (struct iovec){0});
}

void report_text(enum report_type type, uint32_t stream, const char *text)
{
    struct text_report report = {0};
    TEXT_COPY(report.text, text);
    report_send(type, stream, &report, sizeof report);
}

void report_packet(uint32_t stream, const struct packet_report *header, const void *data,
                   size_t size)
{
    send_parts(REPORT_PACKET, stream, (struct iovec){(void *)header, sizeof *header},
               (struct iovec){(void *)data, size});
}

void report_cursor(const struct cursor_report *header, const void *pixels, size_t size)
{
    send_parts(REPORT_CURSOR, 0, (struct iovec){(void *)header, sizeof *header},
               (struct iovec){(void *)pixels, size});
}

void report_and_exit(enum report_type type, const char *culprit, const struct error *error)
{
    struct text_report report = {0};
    TEXT_COPY(report.culprit, error->from_desktop ? "" : culprit);
    TEXT_COPY(report.text, error->text);
    report_send(type, 0, &report, sizeof report);
    _exit(EXIT_FAILURE);
}

// The signal then takes its course: to a core dump, or to a sanitizer's report.
static void on_crash(int number, siginfo_t *cause, UNUSED void *context)
{
    crash_page->in_driver_thread = !inside;
    if (inside && !is_capture_thread)
        memcpy(crash_page->encoding_in, inside, strlen(inside));
    sigaction(number, &earlier_actions[number], NULL);
    if (cause->si_code <= 0) // it was sent; a fault strikes again by itself
        raise(number);
}

bool crash_page_open(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    crash_page =
        mmap(NULL, sizeof *crash_page, PROT_READ | PROT_WRITE, MAP_SHARED, ENGINE_CRASH_PAGE, 0);
    if (crash_page == MAP_FAILED)
        return false;
    is_capture_thread = true;
    inside = "";
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        sigaction(crashes[i], &action, &earlier_actions[crashes[i]]);
    return true;
}

void crash_page_enter(const char *name)
{
    inside = name;
    if (!is_capture_thread)
        return;
    TEXT_COPY(crash_page->capturing_in, name);
    if (*name)
        watchdog_begin_setup(name, NEVER); // this thread's limit is the daemon's, on heartbeats
    else
        watchdog_end();
}
