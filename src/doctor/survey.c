#include "doctor/survey.h"

#include "base/timer.h"
#include "daemon/desktop/desktop.h"
#include "doctor/surroundings.h"

#define PATIENCE (10 * SECOND)
#define WAITING "waiting for a desktop: "
#define NONE "none: "

struct look {
    struct survey *survey;
    struct error *error;
    bool is_over;
};

static void on_found(void *data, const char *title, const struct desktop_facts *facts)
{
    struct look *look = data;
    *look->survey = (struct survey){title, *facts};
    look->is_over = true;
}

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

static void on_waiting(void *data, const char *reason)
{
    struct look *look = data;
    error_set(look->error, "%s", after(reason, WAITING));
    look->is_over = true;
}

static void on_timeout(void *data)
{
    on_waiting(data, "the desktop does not answer");
}

bool survey_take(struct survey *survey, const struct config *config, const char *instance,
                 struct error *error)
{
    static const struct desktop_events events = {.found = on_found, .waiting = on_waiting};
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    if (strcmp(config->source, "pipewire") == 0) {
        *survey = (struct survey){"PipeWire",
                                  {.picture = "the node that [capture] node names",
                                   .input = NONE "a node takes no input",
                                   .clipboard = NONE "a node has no clipboard",
                                   .resizing = NONE "a node has its own size"}};
        return true;
    }
    int result = sd_event_new(&loop);
    if (result < 0)
        return fail(error, "sd_event_new: %s", strerror(-result));
    *survey = (struct survey){0};
    struct look look = {survey, error};
    struct timer timeout;
    timer_init(&timeout, loop, on_timeout, &look);
    timer_start(&timeout, PATIENCE);
    struct desktop *desktop = desktop_create(loop, config, instance, &events, &look);
    while (!look.is_over && result >= 0)
        result = sd_event_run(loop, UINT64_MAX);
    desktop_destroy(desktop);
    timer_finish(&timeout);
    if (result < 0)
        return fail(error, "sd_event_run: %s", strerror(-result));
    return survey->title != NULL;
}

static void print_means(const char *subject, const char *means)
{
    const char *text = after(means, NONE);
    print_finding(text == means ? "ok" : "no", subject, text);
}

bool survey_report(const struct config *config, const char *instance)
{
    struct survey survey;
    struct error error;
    if (!survey_take(&survey, config, instance, &error)) {
        print_finding("no", "found", error.text);
        return false;
    }
    print_finding("ok", "found", survey.title);
    print_means("picture", survey.facts.picture);
    print_means("input", survey.facts.input);
    print_means("clipboard", survey.facts.clipboard);
    print_means("resizing", survey.facts.resizing);
    return true;
}
