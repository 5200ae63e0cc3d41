// What the kernel says of a process's threads: whether they work, sleep, or are kept from running.
#pragma once

#include <sys/types.h>

#include "base/util.h"

struct threads {
    int count; // 0: nothing is known
    int runnable, asleep;
    int stopped;      // by a signal, and not by a debugger
    int64_t cpu_time; // of the whole process
};

// Counts all threads but those for which `leaves_out`, if it is given, is true.
struct threads threads_observe(pid_t process, bool (*leaves_out)(pid_t thread));

// Of the `time` between two observations, the part in which they were not waiting for a processor.
int64_t threads_own_time(const struct threads *before, const struct threads *after, int64_t time);
