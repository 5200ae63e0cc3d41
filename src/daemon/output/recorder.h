// Recordings that commands start and stop, and the replays and screenshots that they save. A disk
// may take any time, so each command makes a job, whose outcome is asked for until there is one.
#pragma once

#include "daemon/output/replay.h"

enum {
    JOBS_KEPT = 16
};

enum job_state {
    JOB_DONE,
    JOB_FAILED,
    JOB_STARTING,  // until the recording has its first frame
    JOB_CAPTURING, // until its screenshot has been taken
    JOB_FINISHING, // until its output has written all
};

struct job {
    int id; // 0: none
    enum job_state state;
    int64_t deadline;      // for starting or capturing
    struct output *output; // while it is finishing
    char path[PATH_MAX];
    struct error error;
};

// It must not move.
struct recorder {
    struct feed feed;
    struct feed *configured; // `[record] path`'s
    struct replay replay;
    struct job jobs[JOBS_KEPT];
    int last_id;
};

void recorder_init(struct recorder *recorder, struct host *host, struct feed *configured);
void recorder_finish(struct recorder *recorder);
void recorder_configure(struct recorder *recorder, const struct config *config);

// Returns whether it needs tending again.
bool recorder_tend(struct recorder *recorder);

// The request's `action` is start, stop, replay or screenshot, with an optional absolute `path`; or
// it has the `job` of an earlier reply. The reply is a new reference: the `job`, and once that is
// done the file's `path`. NULL after a failure. A screenshot to `-` goes to the runtime folder, for
// the asker to remove.
json_t *recorder_obey(struct recorder *recorder, const json_t *request, struct error *error);

// As outputs_recorder_state.
json_t *recorder_describe(struct recorder *recorder);
