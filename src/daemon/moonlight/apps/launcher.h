// Runs an app's command in the streamed desktop, outside the service's sandbox. On the daemon's
// loop.
//
// The command is the child of `punktd run-app`, which adopts whatever the command leaves behind. So
// an app lasts until its last process has ended, and quitting finds them all. It outlives a daemon
// that crashes.
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"

#define LAUNCHER_COMMAND "run-app"

struct launch {
    const char *command;        // for /bin/sh
    const char *directory;      // empty: the home folder. It may begin with ~/
    const char *desktop_folder; // desktop_private_folder()
    // The app has ended by itself, and the launcher is still to be destroyed, which this may do.
    // `failure` is NULL if the command's own exit status was 0.
    void (*ended)(void *data, const char *failure);
    void *data;
};

struct launcher;

// `launch` is copied.
struct launcher *launcher_create(sd_event *loop, const struct launch *launch, struct error *error);
// Quits the app, without waiting for it: all of its processes get SIGTERM, and five seconds later
// SIGKILL. NULL is allowed.
void launcher_destroy(struct launcher *launcher);

// All of `punktd run-app`. Returns the exit code.
int launcher_main(void);
