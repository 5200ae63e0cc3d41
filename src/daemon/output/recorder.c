#include "daemon/output/recorder.h"

#include "base/home.h"
#include "base/json.h"
#include "base/local_socket.h"
#include "base/text.h"
#include "daemon/output/recording_file.h"
#include "daemon/output/retired.h"
#include "daemon/stream/streams.h"
#include "daemon/stream/supervisor.h"

#define START_PATIENCE (15 * SECOND)

void recorder_init(struct recorder *recorder, struct host *host, struct feed *configured)
{
    recorder->configured = configured;
    feed_init(&recorder->feed, host, "record start");
    replay_init(&recorder->replay, host);
}

void recorder_finish(struct recorder *recorder)
{
    feed_finish(&recorder->feed);
    replay_finish(&recorder->replay);
    streams_request_screenshot(recorder->feed.host->streams, (struct screenshot_request){0});
    for (int i = 0; i < JOBS_KEPT; i++)
        retire_output(recorder->jobs[i].output);
}

// A recording that was started keeps its settings to its end.
void recorder_configure(struct recorder *recorder, const struct config *config)
{
    replay_configure(&recorder->replay, config);
}

// Takes the file's name, and the output's trouble if it has one. Whoever asks may be in another
// folder than the daemon.
static void note_output(struct job *job, json_t *description)
{
    json_auto_t *owned = description;
    const char *trouble = json_string_value(json_object_get(owned, "error"));
    const char *name = json_string_value(json_object_get(owned, "name"));
    if (name[0] != '/' && strcmp(name, "-") != 0 && getcwd(job->path, sizeof job->path))
        text_append(job->path, sizeof job->path, "/%s", name);
    else
        TEXT_COPY(job->path, name);
    TEXT_COPY(job->error.text, trouble ? trouble : "");
}

// Just after a start or a reload, the desktop is given time to answer.
static bool lacks_desktop(const struct host *host)
{
    return !supervisor_source(host->supervisor) && !host->awaits_desktop;
}

static void tend_start(struct recorder *recorder, struct job *job)
{
    struct feed *feed = &recorder->feed;
    note_output(job, feed_describe(feed));
    if (feed->state == OUTPUT_WRITING && output_has_written(feed->output)) {
        job->state = JOB_DONE;
        return;
    }
    if (output_state(feed->output) == OUTPUT_CONNECTING)
        error_set(&job->error, "nothing reads the FIFO %.600s", job->path);
    if (!job->error.text[0] && (clock_now() > job->deadline || lacks_desktop(feed->host)))
        error_set(&job->error, "the recording does not start: %s", feed->host->state.detail);
    if (job->error.text[0]) {
        output_excuse(feed->output);
        feed_finish(feed);
        job->state = JOB_FAILED;
    }
}

static void tend_finish(struct job *job)
{
    bool has_ended = output_join(job->output, 0);
    if (!has_ended && clock_now() < output_deadline(job->output))
        return;
    note_output(job, output_describe(job->output));
    if (!has_ended && output_state(job->output) == OUTPUT_CONNECTING) {
        error_set(&job->error, "nothing reads the FIFO %.600s", job->path);
        retire_output(job->output);
        job->output = NULL;
        job->state = JOB_FAILED;
        return;
    }
    job->state = output_destroy(job->output) ? JOB_DONE : JOB_FAILED;
    job->output = NULL;
    if (!has_ended || !job->error.text[0])
        error_set(&job->error, "%.600s lacks frames, as its disk was full or too slow", job->path);
}

static void on_screenshot(void *data, uint32_t number, const uint8_t *png, size_t size)
{
    struct recorder *recorder = data;
    struct stored_packet *packet =
        store_video(&(struct video_packet){.data = png, .size = size, .keyframe = true});
    struct queue picture = {0};
    queue_push(&picture, &packet->item, size);
    for (struct job *job = recorder->jobs; job < recorder->jobs + JOBS_KEPT; job++) {
        if (job->state != JOB_CAPTURING || (uint32_t)job->id > number)
            continue;
        struct sink_settings settings = {0};
        TEXT_COPY(settings.destination, job->path);
        job->output = output_create(&settings, excerpt_create(&picture, 0));
        job->state = JOB_FINISHING;
    }
    stored_packet_release(packet);
}

static void tend_screenshots(struct recorder *recorder)
{
    struct host *host = recorder->feed.host;
    int newest = 0;
    for (struct job *job = recorder->jobs; job < recorder->jobs + JOBS_KEPT; job++) {
        if (job->state == JOB_CAPTURING && (clock_now() > job->deadline || lacks_desktop(host))) {
            error_set(&job->error, "no picture comes: %s", host->state.detail);
            job->state = JOB_FAILED;
        } else if (job->state == JOB_CAPTURING) {
            newest = max_int(newest, job->id);
        }
    }
    streams_request_screenshot(host->streams,
                               (struct screenshot_request){newest, on_screenshot, recorder});
}

bool recorder_tend(struct recorder *recorder)
{
    if (feed_is_alive(&recorder->feed))
        feed_tend(&recorder->feed);
    tend_screenshots(recorder);
    bool is_busy = false;
    for (struct job *job = recorder->jobs; job < recorder->jobs + JOBS_KEPT; job++) {
        if (job->state == JOB_STARTING)
            tend_start(recorder, job);
        else if (job->state == JOB_FINISHING)
            tend_finish(job);
        is_busy |= job->state >= JOB_STARTING;
    }
    return is_busy || feed_is_alive(&recorder->feed);
}

// Where files go that are given no path, or only a folder.
struct naming {
    const char *kind, *usual; // of the folder, as for home_find_folder
    const char *stem, *ending;
};

static const struct naming recordings = {"VIDEOS", "~/Videos", "recording", "mkv"},
                           replays = {"VIDEOS", "~/Videos", "replay", "mkv"},
                           screenshots = {"PICTURES", "~/Pictures", "screenshot", "png"};

static bool choose_path(char path[PATH_MAX], const char *asked, const struct naming *naming,
                        struct error *error)
{
    char folder[PATH_MAX];
    text_copy(path, PATH_MAX, asked);
    if (!*asked && !home_find_folder(folder, naming->kind, naming->usual))
        return fail(error, "there is no %s, since the user has no home: give a path",
                    naming->usual);
    if (!*asked) {
        recording_path_quote(path, folder);
        text_append(path, PATH_MAX, "/");
    }
    if (path[strlen(path) - 1] == '/')
        text_append(path, PATH_MAX, "%s-%%F-%%H%%M%%S.%s", naming->stem, naming->ending);
    return (path[0] == '/' && (naming == &screenshots || container_of(path)) &&
            strlen(path) < PATH_MAX - 1) ||
           fail(error, "that is no path for a %s", naming->stem);
}

static bool start(struct recorder *recorder, struct job *job, const char *asked,
                  struct error *error)
{
    struct feed *feed = &recorder->feed;
    const struct config *config = &feed->host->config;
    char path[PATH_MAX];
    if (feed_is_alive(feed)) {
        note_output(job, feed_describe(feed));
        return fail(error, "already recording to %.600s", job->path);
    }
    if (lacks_desktop(feed->host))
        return fail(error, "there is nothing to record: %s", feed->host->state.detail);
    if (!choose_path(path, asked, &recordings, error) ||
        !destination_check(path, config_video_with(config, &config->record_video).codec, error))
        return false;
    feed_configure(feed, config, path, &config->record_video);
    job->state = JOB_STARTING;
    job->deadline = clock_now() + START_PATIENCE;
    return true;
}

static bool is_starting(const struct recorder *recorder)
{
    for (int i = 0; i < JOBS_KEPT; i++) {
        if (recorder->jobs[i].state == JOB_STARTING)
            return true;
    }
    return false;
}

static struct feed *feed_to_stop(struct recorder *recorder)
{
    return recorder->feed.output ? &recorder->feed : recorder->configured;
}

json_t *recorder_describe(struct recorder *recorder)
{
    const struct feed *feed = feed_to_stop(recorder);
    json_auto_t *output = feed->output ? feed_describe(feed) : NULL;
    return json_pack("{sO? sO? sb}", "recording", json_object_get(output, "name"), "trouble",
                     json_object_get(output, "error"), "replay", recorder->replay.length > 0);
}

static bool stop(struct recorder *recorder, struct job *job, UNUSED const char *asked,
                 struct error *error)
{
    struct feed *feed = feed_to_stop(recorder);
    if (is_starting(recorder))
        return fail(error, "the recording is only just starting");
    if (!feed->output)
        return fail(error, "nothing is being recorded");
    job->output = feed_take_output(feed);
    job->state = JOB_FINISHING;
    output_stop(job->output);
    return true;
}

static bool save_replay(struct recorder *recorder, struct job *job, const char *asked,
                        struct error *error)
{
    char path[PATH_MAX];
    if (choose_path(path, asked, &replays, error))
        job->output = replay_save(&recorder->replay, path, error);
    job->state = job->output ? JOB_FINISHING : JOB_FAILED;
    return job->output;
}

static bool take_screenshot(struct recorder *recorder, struct job *job, const char *asked,
                            struct error *error)
{
    const struct host *host = recorder->feed.host;
    struct sockaddr_un scratch;
    if (lacks_desktop(host))
        return fail(error, "there is no picture: %s", host->state.detail);
    if (strcmp(asked, "-") == 0) {
        if (!local_address_create(host->instance, "png", &scratch, error))
            return false;
        recording_path_quote(job->path, scratch.sun_path);
    } else if (!choose_path(job->path, asked, &screenshots, error)) {
        return false;
    }
    job->state = JOB_CAPTURING;
    job->deadline = clock_now() + START_PATIENCE;
    return true;
}

static const struct {
    const char *name;
    bool (*begin)(struct recorder *recorder, struct job *job, const char *asked,
                  struct error *error);
} actions[] = {
    {"start", start}, {"stop", stop}, {"replay", save_replay}, {"screenshot", take_screenshot}};

static struct job *begin_job(struct recorder *recorder, const char *action, const char *path,
                             struct error *error)
{
    struct job *job = &recorder->jobs[(recorder->last_id + 1) % JOBS_KEPT];
    if (job->state >= JOB_STARTING) {
        error_set(error, "too many files are still being written");
        return NULL;
    }
    *job = (struct job){.id = ++recorder->last_id};
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (strcmp(action, actions[i].name) == 0)
            return actions[i].begin(recorder, job, path, error) ? job : NULL;
    }
    error_set(error, "there is no such action");
    return NULL;
}

json_t *recorder_obey(struct recorder *recorder, const json_t *request, struct error *error)
{
    const char *action = "", *path = "";
    int id = 0;
    json_unpack((json_t *)request, "{s?s s?s s?i}", "action", &action, "path", &path, "job", &id);
    struct job *job =
        id > 0 ? &recorder->jobs[id % JOBS_KEPT] : begin_job(recorder, action, path, error);
    if (!job)
        return NULL;
    recorder_tend(recorder);
    if (id > 0 && job->id != id)
        error_set(error, "the outcome is no longer known");
    else if (job->state == JOB_FAILED)
        error_set(error, "%s", job->error.text);
    else
        return json_pack("{si so*}", "job", job->id, "path",
                         job->state == JOB_DONE ? json_from_text(job->path) : NULL);
    return NULL;
}
