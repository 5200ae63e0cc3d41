#include "doctor/rig.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "cuda/driver.h"
#include "doctor/card_dmabuf.h"

enum {
    TIME_LIMIT_SECONDS = 120
};

bool rig_paint(struct rig *rig, struct test_card *card, struct error *error)
{
    if (!test_card_paint(card, &rig->cursor, rig->chain.converter, error))
        return false;
    CUevent ready = canvas_slots(rig->chain.canvas)[rig->chain.newest].ready;
    return !ready || CUDA_CALL(error, cuEventSynchronize, ready);
}

bool rig_encode(struct rig *rig, struct packet *packet, struct error *error)
{
    struct encode_job *job = &rig->job;
    job->slot = rig->chain.newest;
    job->changed = &rig->chain.changed;
    job->budget = (int64_t)(job->bitrate / job->fps) * (job->keyframe || job->sharpen ? 8 : 1);
    if (!chain_encode(&rig->chain, job, packet, error))
        return false;
    job->number++;
    job->keyframe = false;
    rig->chain.changed.count = 0;
    rig->chain.slot = (rig->chain.newest + 1) % SLOT_COUNT;
    return true;
}

static bool make_cards(struct rig *rig, struct error *error)
{
    const struct rig_setup *setup = rig->setup;
    for (int i = 0; i < RIG_CARDS; i++) {
        struct test_card *card = &rig->cards[i];
        if (!test_card_init(card, setup->width, setup->height, i, error) ||
            (setup->route->takes_dmabufs && !test_card_move_to_dmabuf(card, &rig->chain, error)))
            return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(rig->bitmap); i++)
        rig->bitmap[i] = 0xff000000 | __builtin_bswap32(RIG_CURSOR_COLOUR) >> 8;
    rig->cursor = (struct cursor){true, 0, 0, RIG_CURSOR_SIDE, RIG_CURSOR_SIDE, rig->bitmap, 1};
    return true;
}

static bool join(struct rig *rig, unsigned avoided, struct error *error)
{
    const struct rig_setup *setup = rig->setup;
    const struct config *config = setup->config;
    bool insisted = strcmp(config->route, setup->route->name) == 0 || config->gpu.by != GPU_AUTO;
    struct slot_format format =
        chain_slot_format(&rig->chain, setup->width, setup->height, MATRIX_BT709);
    return chain_set_route(&rig->chain, setup->route, avoided, insisted, error) &&
           chain_set_canvas(&rig->chain, (struct canvas_options){format}, error) &&
           chain_start_encoder(
               &rig->chain,
               (struct encoder_options){.bitrate = rig->job.bitrate, .fps = rig->job.fps}, error);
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
    static struct rig rig;
    rig = (struct rig){setup, {config->gpu, config_codec_format(config)}};
    rig.job = (struct encode_job){
        .keyframe = true, .bitrate = config->bitrate, .fps = fraction_value(config->fps)};
    // As the engine does, it goes through host memory when dmabuf slots are refused.
    bool passed = test_card_prove_encoder(&rig.chain, setup->encoder, report) &&
                  (join(&rig, 0, report) ||
                   (rig.chain.options.memory == SLOT_DMABUF && join(&rig, SLOT_DMABUF, report))) &&
                  make_cards(&rig, report) && errand->task(&rig, report);
    chain_finish(&rig.chain);
    for (int i = 0; i < RIG_CARDS; i++)
        test_card_finish(&rig.cards[i]);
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
