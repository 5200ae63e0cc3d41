#include "doctor/rig.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

enum {
    TIME_LIMIT_SECONDS = 120
};

// As the engine does, it goes through host memory when dmabuf slots are refused.
static bool run_on_route(struct rig *rig, rig_task *task, struct error *report)
{
    const struct route_type *route = rig->setup->route;
    const struct config *config = rig->setup->config;
    bool insisted = strcmp(config->route, route->name) == 0 || config->gpu.by != GPU_AUTO;
    if (!chain_set_route(&rig->chain, route, 0, insisted, report))
        return false;
    return task(rig, report) ||
           (rig->chain.options.memory == SLOT_DMABUF &&
            chain_set_route(&rig->chain, route, SLOT_DMABUF, insisted, report) &&
            task(rig, report));
}

struct errand {
    const struct rig_setup *setup;
    rig_task *task;
};

static bool run_task(const void *data, struct error *report)
{
    const struct errand *errand = data;
    const struct rig_setup *setup = errand->setup;
    const struct config *config = setup->config;
    struct rig rig = {setup, {config->gpu, config_codec_format(config)}};
    bool passed = test_card_prove_encoder(&rig.chain, setup->encoder, report) &&
                  run_on_route(&rig, errand->task, report);
    chain_finish(&rig.chain);
    return passed;
}

static bool wait_for(pid_t child, struct error *report)
{
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail(report, "cannot start a process: %s", strerror(errno));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        return fail(report, "the driver hung for %d s: look at the kernel's log",
                    TIME_LIMIT_SECONDS);
    if (WIFSIGNALED(status))
        return fail(report, "the driver crashed (%s): update it", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status) == EXIT_SUCCESS;
}

bool run_apart(bool (*function)(const void *data, struct error *report), const void *data,
               struct error *report)
{
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return fail(report, "mmap: %s", strerror(errno));
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(TIME_LIMIT_SECONDS);
        exit(function(data, shared) ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    bool passed = wait_for(child, shared);
    *report = *shared;
    munmap(shared, sizeof *shared);
    return passed;
}

bool rig_run(const struct rig_setup *setup, rig_task *task, struct error *report)
{
    return run_apart(run_task, &(struct errand){setup, task}, report);
}
