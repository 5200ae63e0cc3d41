#include "daemon/moonlight/apps/apps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/desktop.h"
#include "daemon/moonlight/apps/launcher.h"

// A command that ends well this soon has handed over to a program that was running already.
#define HANDOVER (5 * SECOND)
#define DESKTOP_PATIENCE (3 * SECOND)
#define LOOK_AGAIN (100 * MILLISECOND)

static const struct app desktop = {.name = "Desktop"};

static const struct app *further_monitor_at(const struct host *host, int index)
{
    static struct app entry;
    const struct desktop_facts *facts = desktop_monitors(host->desktop);
    for (int i = 0; facts && host->config.moonlight_input && i < facts->monitor_count; i++) {
        const char *name = facts->monitors[i].name;
        if (!desktop_has_further_monitor(host->desktop, name) || index-- > 0)
            continue;
        snprintf(entry.name, sizeof entry.name, "%s (%.50s)", desktop.name, name);
        TEXT_COPY(entry.monitor, name);
        return &entry;
    }
    return NULL;
}

const struct app *apps_at(const struct apps *apps, int index)
{
    const struct config *config = &apps->host->config;
    bool lists_desktop = false;
    for (int i = 0; i < config->app_count; i++)
        lists_desktop |= strcasecmp(config->apps[i].name, desktop.name) == 0;
    index -= !lists_desktop;
    if (index >= config->app_count)
        return further_monitor_at(apps->host, index - config->app_count);
    return index < 0 ? &desktop : &config->apps[index];
}

// FNV-1a.
int app_id(const struct app *app)
{
    uint32_t hash = 2166136261U;
    for (const char *c = app->name; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 16777619U;
    return (int)(hash % INT32_MAX) + 1;
}

const struct app *apps_find(const struct apps *apps, int id)
{
    const struct app *app = NULL;
    for (int i = 0; (app = apps_at(apps, i)) && app_id(app) != id;)
        i++;
    return app;
}

void *app_read_cover(const struct app *app, size_t *size)
{
    char path[PATH_MAX];
    struct stat file;
    if (!app->cover[0])
        return NULL;
    errno = 0;
    CLEANUP(close_fd)
    int fd = home_expand(path, app->cover) ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fd >= 0 && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= COVER_MAX) {
        *size = file.st_size;
        void *bytes = allocate(*size + 1);
        if (read_all(fd, bytes, *size))
            return bytes;
        free(bytes);
    }
    log_warning("cannot read the cover of \"%s\", %s: %s", app->name, app->cover,
                errno ? strerror(errno) : "expected a file of at most 8 MiB");
    return NULL;
}

static void on_ended(void *data, const char *failure)
{
    struct apps *apps = data;
    bool has_handed_over = !failure && clock_now() - apps->started < HANDOVER;
    if (failure)
        log_warning("the app \"%s\" has ended: %s", apps->app.name, failure);
    else
        log_info(has_handed_over ? "the command of \"%s\" is done, and the desktop stays streamed"
                                 : "the app \"%s\" has ended",
                 apps->app.name);
    launcher_destroy(apps->launcher);
    apps->launcher = NULL;
    if (has_handed_over)
        return;
    apps->running = 0;
    apps->ended(apps->data, failure != NULL);
}

static void run_when_ready(void *data)
{
    struct apps *apps = data;
    if (!apps->is_desktop_ready(apps->data) && clock_now() - apps->chosen < DESKTOP_PATIENCE) {
        timer_start(&apps->start, LOOK_AGAIN);
        return;
    }
    struct error error;
    struct launch launch = {apps->app.command, apps->app.directory,
                            desktop_private_folder(apps->host->desktop), on_ended, apps};
    apps->started = clock_now();
    apps->launcher = launcher_create(apps->host->loop, &launch, &error);
    if (apps->launcher)
        log_info("started the app \"%s\"", apps->app.name);
    else
        on_ended(apps, error.text);
}

bool apps_allow(const struct apps *apps, const struct app *app)
{
    return apps->running == app_id(app) || app->monitor[0] ||
           (apps->app.monitor[0] && !app->command[0]);
}

void apps_start(struct apps *apps, const struct app *app)
{
    apps->running = app_id(app);
    apps->app = *app;
    apps->chosen = clock_now();
    if (app->command[0])
        timer_start(&apps->start, LOOK_AGAIN);
}

void apps_quit(struct apps *apps)
{
    if (apps->launcher)
        log_info("quitting the app \"%s\"", apps->app.name);
    timer_stop(&apps->start);
    launcher_destroy(apps->launcher);
    apps->launcher = NULL;
    apps->running = 0;
}

void apps_init(struct apps *apps)
{
    timer_init(&apps->start, apps->host->loop, run_when_ready, apps);
}

void apps_finish(struct apps *apps)
{
    apps_quit(apps);
    timer_finish(&apps->start);
}
