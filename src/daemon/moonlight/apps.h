// The apps that clients can choose from, and the one that runs. "Desktop" is always among them.
#pragma once

#include "daemon/stream/host.h"

enum {
    COVER_MAX = 8 << 20
};

// Set the first three members, and leave the others zero.
struct apps {
    struct host *host;
    // The app has ended by itself.
    void (*ended)(void *data);
    void *data;

    int running; // its id; 0: none
    char name[sizeof((struct app){0}.name)];
    struct launcher *launcher; // NULL: it has no process
    int64_t started;
};

// NULL past the last.
const struct app *apps_at(const struct apps *apps, int index);
const struct app *apps_find(const struct apps *apps, int id);
// It follows from the name, so clients' shortcuts outlast changes to the list.
int app_id(const struct app *app);

// NULL if it has none that can be read. The caller frees it.
void *app_read_cover(const struct app *app, size_t *size);

// While none runs.
bool apps_start(struct apps *apps, const struct app *app, struct error *error);
// Ends all that it has started.
void apps_quit(struct apps *apps);
