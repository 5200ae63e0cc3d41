#include "daemon/desktop/x11/agent.h"

#include <math.h>
#include <xcb/xtest.h>

#include "base/clock.h"
#include "daemon/desktop/x11/modes.h"
#include "daemon/desktop/x11/selection.h"

#define PIXELS_A_NOTCH 10.0

enum {
    STEPS_MAX = 100,
    // X11 has a button for each way of the wheel, and the one after each of these goes forwards.
    BUTTON_WHEEL_UP = 4,
    BUTTON_WHEEL_LEFT = 6,
    BUTTON_LAST = 10, // of the XTEST pointer
};

struct agent {
    struct x11_worker *worker;
    xcb_connection_t *connection;
    xcb_window_t root;
    bool has_input;
    struct x11_keyboard *keyboard;
    bool has_new_layout; // which is told once nothing else waits
    struct x11_selection *selection;
    double motion_x, motion_y, wheel_x, wheel_y; // the parts of a pixel or a notch that are left
};

static bool has_extension(xcb_connection_t *connection, xcb_extension_t *extension)
{
    const xcb_query_extension_reply_t *reply = xcb_get_extension_data(connection, extension);
    return reply && reply->present;
}

static void report_screen(struct agent *agent)
{
    struct x11_monitor monitors[X11_MONITORS_MAX];
    struct agent_screen screen = {.has_input = agent->has_input,
                                  .monitor_count =
                                      x11_read_monitors(agent->connection, agent->root, monitors)};
    for (int i = 0; i < screen.monitor_count; i++)
        screen.monitors[i] = (struct agent_monitor){
            modes_describe(agent->connection, agent->root, &monitors[i], screen.monitor_count),
            monitors[i].area.x, monitors[i].area.y};
    if (!xcb_connection_has_error(agent->connection))
        x11_worker_report(agent->worker, x11_message_create(AGENT_SCREEN, &screen, sizeof screen));
}

static void report_layout(struct agent *agent)
{
    struct x11_layout layout;
    agent->has_new_layout = false;
    x11_keyboard_describe(agent->keyboard, &layout);
    x11_worker_report(agent->worker, x11_message_create(AGENT_LAYOUT, &layout, sizeof layout));
}

static void set_button(struct agent *agent, int button, bool pressed)
{
    xcb_test_fake_input(agent->connection, pressed ? XCB_BUTTON_PRESS : XCB_BUTTON_RELEASE, button,
                        XCB_CURRENT_TIME, XCB_NONE, 0, 0, 0);
}

static int button_for(uint32_t code)
{
    static const int first[] = {1, 3, 2}; // left, right, middle
    return code < BTN_SIDE ? first[code - BTN_LEFT] : (int)(code - BTN_SIDE) + 8;
}

static int take_whole(double *left, double more)
{
    double whole;
    *left = modf(*left + more, &whole);
    return (int)whole;
}

static void scroll(struct agent *agent, int backwards_button, int steps)
{
    for (int i = 0; i < min_int(abs(steps), STEPS_MAX); i++) {
        set_button(agent, backwards_button + (steps > 0), true);
        set_button(agent, backwards_button + (steps > 0), false);
    }
}

static void move_pointer(struct agent *agent, bool is_relative, int x, int y)
{
    xcb_test_fake_input(agent->connection, XCB_MOTION_NOTIFY, is_relative, XCB_CURRENT_TIME,
                        is_relative ? XCB_NONE : agent->root, (int16_t)x, (int16_t)y, 0);
}

static void inject(struct agent *agent, const struct input_event *event)
{
    switch (event->kind) {
    case INPUT_BUTTON:
        if (button_for(event->code) <= BUTTON_LAST)
            set_button(agent, button_for(event->code), event->pressed);
        break;
    case INPUT_POINTER_TO:
        move_pointer(agent, false, (int)event->x, (int)event->y);
        break;
    case INPUT_POINTER_BY:
        move_pointer(agent, true, take_whole(&agent->motion_x, event->x),
                     take_whole(&agent->motion_y, event->y));
        break;
    case INPUT_WHEEL_STEPS:
        scroll(agent, BUTTON_WHEEL_LEFT, (int)lround(event->x));
        scroll(agent, BUTTON_WHEEL_UP, (int)lround(event->y));
        break;
    case INPUT_WHEEL_SMOOTH:
        scroll(agent, BUTTON_WHEEL_LEFT, take_whole(&agent->wheel_x, event->x / PIXELS_A_NOTCH));
        scroll(agent, BUTTON_WHEEL_UP, take_whole(&agent->wheel_y, event->y / PIXELS_A_NOTCH));
        break;
    default:
        x11_keyboard_send(agent->keyboard, event);
        break;
    }
}

static void serve(struct agent *agent, const struct desktop_abilities *wanted)
{
    if (wanted->input) {
        agent->keyboard = x11_keyboard_create(agent->connection, agent->root);
        report_layout(agent);
        // XTEST's devices are the server's, and keep what a daemon that was killed has pressed.
        for (int button = 1; button <= BUTTON_LAST; button++)
            set_button(agent, button, false);
    }
    if (wanted->clipboard)
        agent->selection = x11_selection_create(agent->worker, agent->connection, agent->root);
}

// Takes the message.
static void obey(struct agent *agent, struct x11_message *message)
{
    const void *body = message->body;
    if (message->type == AGENT_OFFER) {
        x11_selection_offer(agent->selection, message);
        return;
    }
    if (message->type == AGENT_SERVE)
        serve(agent, body);
    else if (message->type == AGENT_INPUT)
        inject(agent, body);
    else if (message->type == AGENT_SET_MODE)
        modes_set(agent->connection, agent->root, body);
    else if (message->type == AGENT_READ)
        x11_selection_read(agent->selection, body, message->serial);
    free(message);
}

static void take_event(struct agent *agent, const xcb_generic_event_t *event)
{
    if (x11_changes_monitors(agent->connection, agent->root, event))
        report_screen(agent);
    if (agent->keyboard)
        agent->has_new_layout |= x11_keyboard_take_event(agent->keyboard, event);
    if (agent->selection)
        x11_selection_take_event(agent->selection, event);
}

static int64_t deadline_of(const struct agent *agent)
{
    return agent->has_new_layout ? 0 : x11_selection_deadline(agent->selection);
}

void agent_run(struct x11_worker *worker, xcb_connection_t *connection, xcb_screen_t *screen,
               UNUSED struct error *error)
{
    struct agent agent = {.worker = worker, .connection = connection, .root = screen->root};
    agent.has_input = has_extension(connection, &xcb_test_id) && x11_keyboard_is_usable(connection);
    // A window manager that grabs the server while a window is dragged waits for our input.
    if (agent.has_input)
        xcb_test_grab_control(connection, true);
    x11_watch_monitors(connection, agent.root);
    report_screen(&agent);

    xcb_generic_event_t *event;
    struct x11_message *message;
    while (x11_worker_wait(worker, deadline_of(&agent), &event, &message)) {
        if (event)
            take_event(&agent, event);
        else if (message)
            obey(&agent, message);
        else if (agent.has_new_layout)
            report_layout(&agent);
        else
            x11_selection_time_out(agent.selection);
        free(event);
    }
    x11_selection_destroy(agent.selection);
    x11_keyboard_destroy(agent.keyboard);
}
