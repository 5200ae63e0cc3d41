#include "engine/whereabouts.h"

#include <signal.h>
#include <sys/mman.h>

#include "base/text.h"

static struct whereabouts unshared, *whereabouts = &unshared;
static struct sigaction earlier_actions[NSIG];

// The signal then takes its course: to a core dump, or to a sanitizer's report.
static void on_crash(int number, siginfo_t *cause, UNUSED void *context)
{
    whereabouts->crash_elsewhere = gettid() != getpid();
    sigaction(number, &earlier_actions[number], NULL);
    if (cause->si_code <= 0) // it was sent; a fault strikes again by itself
        raise(number);
}

bool whereabouts_share(int fd)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    void *page = mmap(NULL, sizeof *whereabouts, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return false;
    whereabouts = page;
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
        sigaction(crashes[i], &action, &earlier_actions[crashes[i]]);
    return true;
}

void whereabouts_enter(const char *name)
{
    TEXT_COPY(whereabouts->inside, name);
}
