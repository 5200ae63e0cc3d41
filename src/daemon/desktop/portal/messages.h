// What to ask of a given portal, and the messages that say so. session.c has the conversation.
#pragma once

#include "daemon/desktop/session.h"

// Stands for a permission that was given once. It is kept in $XDG_STATE_HOME/punktd/INSTANCE.token,
// with a line that says what it is a permission for.
typedef char restore_token[256];

// In this order.
enum portal_step {
    STEP_CREATE_SESSION,
    STEP_SELECT_DEVICES, // of a RemoteDesktop session alone
    STEP_SELECT_SOURCES,
    STEP_START,
};
extern const char *const portal_methods[];

// Starts zeroed.
struct portal_plan {
    uint32_t sources, cursor; // the portal's bits; 0: not mentioned
    bool has_clipboard;       // the portal has, and it is wanted
    bool is_remote;           // a RemoteDesktop session
    uint32_t devices;
    bool offers_no_input;
    const char *why_no_input; // if that is wanted and will not be asked for
    bool can_persist;
    char purpose[96]; // a token restores the old choice, so it is no good once this is another
    restore_token token;
    object_path session; // its path, once there is one
};

// Each reads the reply to Properties.GetAll on its interface, in this order. The last loads the
// token.
bool portal_plan_screen_cast(struct portal_plan *plan, sd_bus_message *properties,
                             const struct config *config, struct error *error);
void portal_plan_clipboard(struct portal_plan *plan, sd_bus_message *properties, bool wanted);
void portal_plan_remote_desktop(struct portal_plan *plan, sd_bus_message *properties,
                                const struct session_setup *setup);

// Whenever the power fails, the file holds either the old token or the new one. An empty one
// deletes it.
bool portal_store_token(const char *instance, const char *purpose, const char *token,
                        struct error *error);

// Returns a negative errno on failure.
int portal_build_request(const struct portal_plan *plan, enum portal_step step, sd_bus *bus,
                         sd_bus_message **request);

// What Start has given.
struct portal_grant {
    uint32_t node;
    bool is_virtual;
    struct size size;    // in the pointer's coordinates; 0x0 if it does not say
    char mapping_id[64]; // of its region in libei; may be empty
    bool input, touch, clipboard;
};

// These read a Response signal. A text is the message's, and empty if it is not there.
const char *portal_read_text(sd_bus_message *response, const char *key);
bool portal_read_grant(sd_bus_message *response, struct portal_grant *grant);
