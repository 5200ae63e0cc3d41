// What to ask of a given portal, and the messages that say so. portal.c has the conversation.
#pragma once

#include "desktop/session.h"
#include "desktop/token.h"

#define PORTAL_PATH "/org/freedesktop/portal/desktop"
#define PORTAL_SCREEN_CAST "org.freedesktop.portal.ScreenCast"
#define PORTAL_REMOTE_DESKTOP "org.freedesktop.portal.RemoteDesktop"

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
    uint32_t sources, cursor, devices; // the portal's bits; 0: not mentioned
    bool can_persist;
    char purpose[96]; // a token restores the old choice, so it is no good once this is another
    restore_token token;
    char session[256]; // its path, once there is one
};

// Each reads the reply to Properties.GetAll on its interface, the first one first.
bool portal_plan_screen_cast(struct portal_plan *plan, sd_bus_message *properties,
                             const struct config *config, struct error *error);
void portal_plan_remote_desktop(struct portal_plan *plan, sd_bus_message *properties,
                                const struct config *config);

// Returns a negative errno on failure.
int portal_build_request(const struct portal_plan *plan, enum portal_step step, sd_bus *bus,
                         sd_bus_message **request);

// These read a Response signal. A text is the message's, and empty if it is not there.
const char *portal_read_text(sd_bus_message *response, const char *key);
bool portal_read_stream(sd_bus_message *response, uint32_t *node, bool *is_virtual);
