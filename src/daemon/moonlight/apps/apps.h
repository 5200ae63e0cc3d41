// The apps that clients can choose from, and the one that runs. "Desktop" is always among them.
#pragma once

#include "daemon/stream/host.h"

enum {
    COVER_MAX = 8 << 20
};

// Set the first four members, and call apps_init. It must not move.
struct apps {
    struct host *host;
    // Whether a client has had its picture for a moment, so that monitor and sink are as it wants.
    bool (*is_desktop_ready)(void *data);
    // The app has ended by itself, or could not be started.
    void (*ended)(void *data, bool failed);
    void *data;

    int running; // its id; 0: none
    struct app app;
    struct timer start;
    struct launcher *launcher; // NULL: it has no process
    int64_t chosen, started;
};

void apps_init(struct apps *apps);
void apps_finish(struct apps *apps);

// NULL past the last. Each further monitor has an entry, which lasts until the next call.
const struct app *apps_at(const struct apps *apps, int index);
const struct app *apps_find(const struct apps *apps, int id);
// It follows from the name, so clients' shortcuts outlast changes to the list.
int app_id(const struct app *app);

// NULL if it has none that can be read. The caller frees it.
void *app_read_cover(const struct app *app, size_t *size);

// Whether this app may be launched while another runs. A monitor's entry starts no program, so two
// clients can each show one.
bool apps_allow(const struct apps *apps, const struct app *app);

// While none runs. Games choose their mode as they start, so its command waits for the desktop.
void apps_start(struct apps *apps, const struct app *app);
// Ends all that it has started.
void apps_quit(struct apps *apps);
