#include "base/threads.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

// The letter that ps shows, or 0.
static char state_of(DIR *tasks, pid_t thread)
{
    char path[32], stat[64] = "";
    snprintf(path, sizeof path, "%d/stat", thread);
    CLEANUP(close_fd) int fd = openat(dirfd(tasks), path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, stat, sizeof stat - 1) < 0)
        return 0;
    const char *name_end = strrchr(stat, ')');
    return *(name_end ? name_end + strspn(name_end, ") ") : "");
}

struct threads threads_observe(pid_t process, bool (*leaves_out)(pid_t thread))
{
    char path[32];
    clockid_t clock;
    struct timespec used;
    snprintf(path, sizeof path, "/proc/%d/task", process);
    bool has_clock = clock_getcpuclockid(process, &clock) == 0 && clock_gettime(clock, &used) == 0;
    DIR *tasks = has_clock ? opendir(path) : NULL;
    if (!tasks)
        return (struct threads){0};
    struct threads threads = {.cpu_time = used.tv_sec * SECOND + used.tv_nsec};
    for (struct dirent *entry; (entry = readdir(tasks));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (!thread || (leaves_out && leaves_out(thread)))
            continue;
        char state = state_of(tasks, thread);
        threads.count++;
        threads.runnable += state == 'R';
        threads.asleep += state == 'S';
        threads.stopped += state == 'T';
    }
    closedir(tasks);
    return threads;
}

int64_t threads_own_time(const struct threads *before, const struct threads *after, int64_t time)
{
    return before->count && after->runnable ? earlier(time, after->cpu_time - before->cpu_time)
                                            : time;
}
