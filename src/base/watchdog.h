// Finds a thread of this process that is stuck in a driver. Each thread says which step it is in,
// and the watchdog's own thread judges. While frames flow, these calls do not enter the kernel.
#pragma once

#include "base/clock.h"
#include "base/error.h"

// Called on the watchdog's thread, with the step's name, many times a second while it lasts.
struct watchdog_events {
    // A frame has taken several times as long as the slowest of late, and since `since` all threads
    // that may be working on it have slept. A GPU that other programs keep busy looks the same.
    void (*overdue)(const char *name, int64_t since, int64_t now);
    // A step has passed its limit.
    void (*hung)(const char *name, const struct error *error);
};

// Until this call, steps are noted but not judged.
bool watchdog_start(const struct watchdog_events *events);

// Each replaces the thread's present step. `name` is a constant: the route or the encoder. Time in
// which the process was stopped or waited for a processor does not count towards `limit`, which may
// be NEVER. It is raised to several times the thread's longest step.
void watchdog_begin_frame(const char *name, int64_t limit);
// A step with no usual time, as a thread's first frame is too. It may hold a driver's lock, so
// meanwhile no frame is overdue.
void watchdog_begin_setup(const char *name, int64_t limit);
void watchdog_end(void);

// Around a step's wait for another program. Other threads' work may be queued behind that on the
// GPU, so meanwhile no frame is overdue.
void watchdog_excuse(bool is_waiting);

// Before a thread that has begun a step exits.
void watchdog_leave(void);
