// The commands. Each returns the exit code.
#pragma once

#include <jansson.h>

#include "config/config.h"

enum {
    EXIT_USAGE = 2
};

struct invocation {
    const char *config_path; // NULL: the default one
    const char *record_path; // replaces the config's
    const char *instance;
    const char *device;         // its name, or a link's
    const char *device_address; // of one that pairs
    const char *expires;
    bool json, view_only, rotate, report;
    const char **settings; // of --set, up to a NULL
    const char *operand, *path;
    struct config config; // for the commands that read one
};

// Takes the request. Returns the reply as a new reference, or logs why there is none.
json_t *ask_daemon(const struct invocation *invocation, json_t *request);

int command_status(const struct invocation *invocation);
int command_link(const struct invocation *invocation);
int command_pair(const struct invocation *invocation);
int command_clients(const struct invocation *invocation);
int command_revoke(const struct invocation *invocation);
int command_record(const struct invocation *invocation);
int command_replay(const struct invocation *invocation);
int command_screenshot(const struct invocation *invocation);
int command_list(const struct invocation *invocation);
int command_keyframe(const struct invocation *invocation);
int command_bitrate(const struct invocation *invocation);
int command_reload(const struct invocation *invocation);
int command_forget(const struct invocation *invocation);
int command_monitors(const struct invocation *invocation);
int command_doctor(const struct invocation *invocation);
int command_bench(const struct invocation *invocation);
