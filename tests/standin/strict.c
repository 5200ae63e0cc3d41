#include "strict.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

struct fault {
    char call[64];
    long first, calls;
    int code; // 0 hangs
    bool repeats, crashes, sleeps, spins;
};

struct handle {
    struct handle *next;
    const char *kind;
    const void *owner;
    max_align_t object[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fault faults[8];
static size_t fault_count;
static int log_fd = -1;
static struct handle *handles;
static char call_name[64];
static char notes[512];

static void log_line(const char *call, const char *text)
{
    // One write, so that the lines of several libraries and processes stay whole.
    char line[1024];
    int length = snprintf(line, sizeof line, "%d %s%s\n", getpid(), call, text);
    if (log_fd >= 0 && write(log_fd, line, length) != length)
        abort();
}

void strict_violation(const char *format, ...)
{
    char text[512];
    int length = snprintf(text, sizeof text, " %s: ", call_name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof text - length, format, arguments);
    va_end(arguments);
    fprintf(stderr, "stand-in violation:%s\n", text);
    log_line("violation", text);
    abort();
}

void strict_note(const char *format, ...)
{
    size_t length = strlen(notes);
    REQUIRE(length + 2 < sizeof notes, "too many notes for one line of the log");
    notes[length++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(notes + length, sizeof notes - length, format, arguments);
    va_end(arguments);
}

long strict_setting(const char *name, long otherwise)
{
    const char *text = getenv(name);
    if (!text)
        return otherwise;
    char *end;
    long value = strtol(text, &end, 0);
    REQUIRE(end != text && !*end, "%s=%s is not a number", name, text);
    return value;
}

// Returns what follows the fault in `text`.
static const char *parse_fault(const char *text, struct fault *fault)
{
    size_t length = strcspn(text, "=");
    REQUIRE(text[length] && length < sizeof fault->call, "STANDIN_FAIL: no CALL= at '%s'", text);
    *fault = (struct fault){.first = 1, .repeats = true};
    memcpy(fault->call, text, length);

    char *rest = (char *)text + length + 1;
    if (strncmp(rest, "hang", 4) == 0) {
        rest += 4;
    } else if (strncmp(rest, "crash", 5) == 0) {
        fault->crashes = true;
        rest += 5;
    } else if (strncmp(rest, "sleep", 5) == 0) {
        fault->sleeps = true;
        rest += 5;
    } else if (strncmp(rest, "spin", 4) == 0) {
        fault->spins = true;
        rest += 4;
    } else {
        fault->code = (int)strtol(rest, &rest, 10);
        REQUIRE(fault->code, "STANDIN_FAIL: no error code in '%s'", text);
    }
    if (*rest == '@') {
        fault->first = strtol(rest + 1, &rest, 10);
        fault->repeats = *rest == '+';
        rest += fault->repeats;
    }
    REQUIRE(!*rest || *rest == ',', "STANDIN_FAIL: cannot read '%s'", rest);
    return *rest ? rest + 1 : rest;
}

static void read_environment(void)
{
    const char *path = getenv("STANDIN_LOG");
    if (path) {
        log_fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
        REQUIRE(log_fd >= 0, "cannot open %s", path);
    }
    for (const char *text = getenv("STANDIN_FAIL"); text && *text; fault_count++) {
        REQUIRE(fault_count < COUNT(faults), "STANDIN_FAIL: too many faults");
        text = parse_fault(text, &faults[fault_count]);
    }
}

static bool strikes(struct fault *fault)
{
    if (strcmp(fault->call, call_name) != 0)
        return false;
    fault->calls++;
    if (fault->calls < fault->first || (fault->calls > fault->first && !fault->repeats))
        return false;
    const char *armed = getenv("STANDIN_ARMED");
    return !armed || unlink(armed) == 0;
}

// Only this thread hangs: the others may go on calling.
static _Noreturn void hang(void)
{
    log_line(call_name, " fault=hang");
    pthread_mutex_unlock(&lock);
    for (;;)
        pause();
}

// The library's lock stays held, as a driver's would.
static void wait_while_busy(bool spins)
{
    const char *path = getenv("STANDIN_BUSY");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    REQUIRE(file >= 0, "cannot open STANDIN_BUSY");
    if (flock(file, LOCK_SH | LOCK_NB) < 0)
        log_line(call_name, " fault=busy");
    while (flock(file, LOCK_SH | (spins ? LOCK_NB : 0)) < 0)
        continue;
    close(file);
}

int strict_enter(const char *call)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_mutex_lock(&lock);
    snprintf(call_name, sizeof call_name, "%.*s", (int)strcspn(call, "_"), call);
    notes[0] = '\0';
    pthread_once(&once, read_environment);

    for (size_t i = 0; i < fault_count; i++) {
        if (!strikes(&faults[i]))
            continue;
        if (faults[i].sleeps || faults[i].spins) {
            wait_while_busy(faults[i].spins);
            continue;
        }
        if (faults[i].crashes)
            abort();
        if (!faults[i].code)
            hang();
        return faults[i].code;
    }
    return 0;
}

void strict_leave(const int *fault)
{
    if (*fault)
        strict_note("fault=%d", *fault);
    log_line(call_name, notes);
    pthread_mutex_unlock(&lock);
}

void *handle_create(const char *kind, size_t size, const void *owner)
{
    struct handle *handle = calloc(1, sizeof *handle + size);
    REQUIRE(handle, "out of memory");
    handle->next = handles;
    handle->kind = kind;
    handle->owner = owner;
    handles = handle;
    return handle->object;
}

static struct handle *header_of(const void *object)
{
    return (struct handle *)((const char *)object - offsetof(struct handle, object));
}

void handle_destroy(void *object)
{
    struct handle *handle = header_of(object);
    for (struct handle **link = &handles; *link;) {
        REQUIRE((*link)->owner != object, "leak: the %s still has its %s", handle->kind,
                (*link)->kind);
        if (*link == handle)
            *link = handle->next;
        else
            link = &(*link)->next;
    }
    free(handle);
}

void *handle_next(const char *kind, const void *previous)
{
    struct handle *handle = previous ? header_of(previous)->next : handles;
    while (handle && strcmp(handle->kind, kind) != 0)
        handle = handle->next;
    return handle ? handle->object : NULL;
}

void *handle_check(const char *kind, const void *object, const void *owner)
{
    void *live = handle_next(kind, NULL);
    while (live && live != object)
        live = handle_next(kind, live);
    REQUIRE(live, "%p is no live %s", object, kind);
    REQUIRE(header_of(live)->owner == owner, "the %s %p has another owner", kind, object);
    return live;
}
