// A session of xdg-desktop-portal. After a look at its properties come the steps of
// `enum portal_step`: each is a call, whose outcome arrives later as a Response signal.
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/desktop/portal/messages.h"

// Also the name of the .desktop file.
#define APPLICATION_ID "org.punktd.punktd"
// The portal does not tell when it shows a dialog. It may if it takes longer than this.
#define DIALOG_AFTER SECOND
// For CreateSession, which never shows one.
#define ANSWER_LIMIT (25 * SECOND)

enum {
    RESPONSE_SUCCESS,
    RESPONSE_CANCELLED
};

struct portal {
    struct session_setup setup;
    struct portal_plan plan;
    enum portal_step step;
    bool pending, dialog_open; // of that step
    struct timer timeout;
    int is_kde;
};

static void end(struct portal *portal, enum session_end how, const char *reason)
{
    portal->pending = false;
    timer_stop(&portal->timeout);
    portal->setup.events->ended(portal->setup.data, how, reason);
}

static void end_in_failure(struct portal *portal, const char *step, const char *cause)
{
    struct error reason;
    error_set(&reason, "waiting for the portal: %s: %s", step, cause);
    end(portal, SESSION_FAILED, reason.text);
}

// These two report a step that failed, and return whether it went well.
static bool went_well(struct portal *portal, const char *step, int result)
{
    if (result < 0)
        end_in_failure(portal, step, strerror(-result));
    return result >= 0;
}

static bool replied_well(struct portal *portal, const char *step, sd_bus_message *reply)
{
    const char *refusal = bus_refusal(reply);
    if (refusal)
        end_in_failure(portal, step, refusal);
    return !refusal;
}

// An empty token removes the old one, which is spent.
static void keep_token(struct portal *portal, const char *token)
{
    struct error error;
    if (!portal_store_token(portal->setup.instance, portal->plan.purpose, token, &error))
        log_warning("cannot keep the portal's permission, so it will ask again: %s", error.text);
}

static int on_request_taken(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    // A token that it does not know is ignored, but one that is damaged would fail for ever.
    if (portal->plan.token[0] &&
        sd_bus_message_is_method_error(reply, "org.freedesktop.portal.Error.InvalidArgument"))
        keep_token(portal, "");
    replied_well(portal, portal_methods[portal->step], reply);
    return 0;
}

static void request(struct portal *portal, enum portal_step step)
{
    portal->step = step;
    portal->pending = true;
    portal->dialog_open = false;
    timer_start(&portal->timeout, step == STEP_CREATE_SESSION ? ANSWER_LIMIT : DIALOG_AFTER);
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    int result = portal_build_request(&portal->plan, step, portal->setup.bus, &call);
    if (result >= 0)
        result = sd_bus_call_async(portal->setup.bus, NULL, call, on_request_taken, portal, 0);
    went_well(portal, portal_methods[step], result);
}

static void on_timeout(void *data)
{
    struct portal *portal = data;
    if (portal->step == STEP_CREATE_SESSION) {
        end_in_failure(portal, "CreateSession", "no answer");
        return;
    }
    portal->dialog_open = true;
    struct error detail;
    error_set(&detail, "waiting for permission: a dialog is open on the desktop%s",
              portal->plan.is_remote && !portal->plan.can_persist
                  ? "; this portal asks at every start unless [web] input = no"
                  : "");
    portal->setup.events->asking(portal->setup.data, detail.text);
}

static void explain_what_is_missing(const struct portal *portal, const struct portal_grant *grant)
{
    const struct portal_plan *plan = &portal->plan;
    if (plan->offers_no_input) // the controls say what comes of that
        return;
    if (plan->why_no_input)
        log_info("viewers can only watch: %s", plan->why_no_input);
    else if (portal->setup.wanted.input && !grant->input)
        log_info("viewers can only watch: the permission does not include input; `punktd forget` "
                 "asks again");
    if (plan->is_remote && plan->has_clipboard && !grant->clipboard)
        log_info("viewers have no clipboard: the permission does not include it; `punktd forget` "
                 "asks again");
}

static void restart(void *data)
{
    end(data, SESSION_FAILED, "the desktop has replaced an input device that was in use");
}

static void hand_over_controls(struct portal *portal, const struct portal_grant *grant)
{
    struct controls *controls = portal->setup.controls;
    // A desktop that names a virtual monitor's size has chosen it.
    if (grant->is_virtual && !grant->size.width)
        controls_grant_resize(controls);
    controls_set_area(controls, grant->size);
    if (portal->plan.offers_no_input)
        controls_lack_input(controls, portal->plan.why_no_input);
    if (!portal->plan.is_remote)
        return;
    struct remote remote = {.bus = portal->setup.bus,
                            .is_portal = true,
                            .node = grant->node,
                            .lacks_touch = !grant->touch,
                            .is_kde = portal->is_kde,
                            .restart = restart,
                            .data = portal};
    TEXT_COPY(remote.monitor.mapping_id, grant->mapping_id);
    TEXT_COPY(remote.session, portal->plan.session);
    controls_attach(controls, &remote);
    if (grant->input)
        controls_grant_input(controls);
    if (grant->clipboard)
        controls_grant_clipboard(controls);
}

static void take_stream(struct portal *portal, sd_bus_message *response)
{
    const char *token = portal_read_text(response, "restore_token");
    keep_token(portal, token);
    if (!*token)
        log_warning("the portal does not remember this permission, and may ask at every start%s",
                    portal->plan.is_remote ? "; it may remember one with [web] input = no" : "");

    struct portal_grant grant;
    if (!portal_read_grant(response, &grant)) {
        end(portal, SESSION_DENIED, "the portal shared no screen");
        return;
    }
    explain_what_is_missing(portal, &grant);
    hand_over_controls(portal, &grant);
    struct capture_target target = {.id = grant.node, .restricted = true};
    if (grant.is_virtual) {
        target.width = config_monitor_size(portal->setup.config).width;
        target.height = config_monitor_size(portal->setup.config).height;
    }
    portal->setup.events->ready(portal->setup.data, &target);
}

// Start tells whether it was granted.
static int on_clipboard_requested(UNUSED sd_bus_message *reply, void *data,
                                  UNUSED sd_bus_error *error)
{
    request(data, STEP_START);
    return 0;
}

static void request_clipboard(struct portal *portal)
{
    static const struct bus_object clipboard = {PORTAL_NAME, PORTAL_PATH, PORTAL_CLIPBOARD};
    went_well(portal, "RequestClipboard",
              bus_call(portal->setup.bus, &clipboard, "RequestClipboard", on_clipboard_requested,
                       portal, "oa{sv}", portal->plan.session, 0));
}

// The portal does not say whether a person has answered. "Cancelled" surely comes from one, except
// at SelectSources: wlroots' back end also says that, at times slowly, while its output is missing.
// Any other failure counts as a person's if it took as long as a dialog and no permission was
// stored.
static void end_unsuccessful(struct portal *portal, uint32_t code)
{
    bool cancelled = code == RESPONSE_CANCELLED;
    bool by_person = portal->dialog_open && !portal->plan.token[0];
    struct error reason;
    error_set(&reason, "waiting for the portal: %s: %s", portal_methods[portal->step],
              cancelled ? "it has no monitor to share" : "its back end failed");
    if (cancelled && portal->step != STEP_SELECT_SOURCES)
        end(portal, SESSION_DENIED, "permission to share the screen was denied");
    else if (by_person)
        end(portal, SESSION_DISMISSED, "the dialog was closed without giving permission");
    else
        end(portal, portal->dialog_open ? SESSION_FAILED_SLOWLY : SESSION_FAILED, reason.text);
}

static int on_response(sd_bus_message *response, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    uint32_t code = 0;
    if (!portal->pending || sd_bus_message_read(response, "u", &code) < 0)
        return 0;
    portal->pending = false;
    timer_stop(&portal->timeout);
    if (code != RESPONSE_SUCCESS) {
        end_unsuccessful(portal, code);
    } else if (portal->step == STEP_CREATE_SESSION) {
        TEXT_COPY(portal->plan.session, portal_read_text(response, "session_handle"));
        request(portal, portal->plan.is_remote ? STEP_SELECT_DEVICES : STEP_SELECT_SOURCES);
    } else if (portal->step == STEP_START) {
        take_stream(portal, response);
    } else if (portal->step == STEP_SELECT_SOURCES && portal->plan.is_remote &&
               portal->plan.has_clipboard) {
        request_clipboard(portal);
    } else {
        request(portal, portal->step + 1);
    }
    return 0;
}

// If that is how a dialog ends, the Response that follows says more.
static int on_closed(UNUSED sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    if (!portal->dialog_open || !portal->pending)
        end(portal, SESSION_CLOSED, "the portal has ended the screen cast");
    return 0;
}

static void get_properties(struct portal *portal, const char *interface,
                           sd_bus_message_handler_t on_reply)
{
    went_well(portal, "GetAll",
              sd_bus_call_method_async(portal->setup.bus, NULL, PORTAL_NAME, PORTAL_PATH,
                                       BUS_PROPERTIES, "GetAll", on_reply, portal, "s", interface));
}

static int on_remote_desktop(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    portal_plan_remote_desktop(&portal->plan, reply, &portal->setup);
    request(portal, STEP_CREATE_SESSION);
    return 0;
}

static int on_clipboard(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    portal_plan_clipboard(&portal->plan, reply, portal->setup.wanted.clipboard);
    get_properties(portal, PORTAL_REMOTE_DESKTOP, on_remote_desktop);
    return 0;
}

// The connection has one session and one request at a time, so their paths need no telling apart.
static int listen_to(struct portal *portal, const char *sender)
{
    sd_bus *bus = portal->setup.bus;
    int result =
        sd_bus_match_signal_async(bus, NULL, sender, NULL, "org.freedesktop.portal.Request",
                                  "Response", on_response, NULL, portal);
    if (result >= 0)
        result =
            sd_bus_match_signal_async(bus, NULL, sender, NULL, "org.freedesktop.portal.Session",
                                      "Closed", on_closed, NULL, portal);
    return result;
}

static int on_screen_cast(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    bool lacks_it = sd_bus_message_is_method_error(reply, SD_BUS_ERROR_INVALID_ARGS) ||
                    sd_bus_message_is_method_error(reply, SD_BUS_ERROR_UNKNOWN_INTERFACE);
    if (!lacks_it && !replied_well(portal, "ScreenCast", reply))
        return 0;
    struct error cause;
    if (!portal_plan_screen_cast(&portal->plan, reply, portal->setup.config, &cause))
        end_in_failure(portal, "ScreenCast", cause.text);
    else if (went_well(portal, "AddMatch", listen_to(portal, sd_bus_message_get_sender(reply))))
        get_properties(portal, PORTAL_CLIPBOARD, on_clipboard);
    return 0;
}

// Portals before 1.19.4 lack the registry, and later ones want the .desktop file installed. Both
// go on without the id.
static int on_registered(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    if (refusal)
        log_debug("the portal did not take the application id: %s", refusal->name);
    get_properties(data, PORTAL_SCREEN_CAST, on_screen_cast);
    return 0;
}

static int on_kwin(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    sd_bus_message_read(reply, "b", &((struct portal *)data)->is_kde);
    return 0;
}

static void *create(const struct session_setup *setup)
{
    struct portal *portal = NEW(struct portal);
    portal->setup = *setup;
    timer_init(&portal->timeout, sd_bus_get_event(setup->bus), on_timeout, portal);
    bus_call(setup->bus, &bus_itself, "NameHasOwner", on_kwin, portal, "s", "org.kde.KWin");
    went_well(portal, "Register",
              sd_bus_call_method_async(setup->bus, NULL, PORTAL_NAME, PORTAL_PATH,
                                       "org.freedesktop.host.portal.Registry", "Register",
                                       on_registered, portal, "sa{sv}", APPLICATION_ID, 0));
    return portal;
}

static void destroy(void *session)
{
    struct portal *portal = session;
    timer_finish(&portal->timeout);
    free(portal);
}

static int on_connection(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct portal *portal = data;
    int fd = -1;
    if (replied_well(portal, "OpenPipeWireRemote", reply) &&
        went_well(portal, "OpenPipeWireRemote", sd_bus_message_read(reply, "h", &fd)))
        portal->setup.events->connection(portal->setup.data, fd);
    return 0;
}

static void open_connection(void *session)
{
    struct portal *portal = session;
    went_well(portal, "OpenPipeWireRemote",
              sd_bus_call_method_async(portal->setup.bus, NULL, PORTAL_NAME, PORTAL_PATH,
                                       PORTAL_SCREEN_CAST, "OpenPipeWireRemote", on_connection,
                                       portal, "oa{sv}", portal->plan.session, 0));
}

const struct session_type portal_session = {
    .name = "portal",
    .bus_name = PORTAL_NAME,
    .title = "the portal",
    .create = create,
    .destroy = destroy,
    .open_connection = open_connection,
};
