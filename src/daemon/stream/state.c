#include "daemon/stream/state.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/desktop.h"
#include "daemon/desktop/inhibitor.h"

// Idle stays inhibited across a short break: a desktop that has seen no input for hours locks the
// moment that it is allowed to.
#define GRACE (10 * SECOND)

void state_allow_sleep(struct state *state)
{
    inhibitor_destroy(state->inhibitor);
    state->inhibitor = NULL;
    timer_stop(&state->grace);
}

static void on_grace_over(void *data)
{
    state_allow_sleep(data);
}

void state_init(struct state *state)
{
    timer_init(&state->grace, state->loop, on_grace_over, state);
    state_set(state, 0, STATE_WAITING, "starting");
}

void state_finish(struct state *state)
{
    inhibitor_destroy(state->inhibitor);
    timer_finish(&state->grace);
}

const char *state_name(const struct state *state)
{
    static const char *const names[] = {
        [STATE_WAITING] = "waiting", [STATE_STREAMING] = "streaming", [STATE_IDLE] = "idle"};
    return names[state->activity];
}

static void inhibit_for(struct state *state, enum activity next)
{
    if (next == STATE_STREAMING) {
        timer_stop(&state->grace);
        if (!state->inhibitor)
            state->inhibitor =
                inhibitor_create(state->loop, desktop_private_folder(state->desktop));
    } else if (next == STATE_IDLE) {
        state_allow_sleep(state);
    } else if (state->activity == STATE_STREAMING) {
        timer_start(&state->grace, GRACE);
    }
}

static void announce(struct state *state, enum activity activity, const char *detail)
{
    if (activity == state->activity && strcmp(detail, state->detail) == 0)
        return;
    inhibit_for(state, activity);
    state->activity = activity;
    TEXT_COPY(state->detail, detail);
    log_set_field(LOG_STATE, state_name(state));

    // A line break in it would begin another of systemd's variables.
    char line[sizeof state->detail];
    TEXT_COPY(line, detail);
    text_make_printable(line);
    sd_notifyf(0, "STATUS=%s", line);
    state->changed(state->data);
}

bool state_set(struct state *state, int screen, enum activity activity, const char *detail)
{
    struct screen_state *own = &state->screens[screen], *busiest = state->screens;
    if (activity == own->activity && strcmp(detail, own->detail.text) == 0)
        return false;
    own->activity = activity;
    TEXT_COPY(own->detail.text, detail);
    for (int i = 1; i < STREAMS_MAX; i++)
        busiest = state->screens[i].activity > busiest->activity ? &state->screens[i] : busiest;
    announce(state, busiest->activity, busiest->detail.text);
    return true;
}
