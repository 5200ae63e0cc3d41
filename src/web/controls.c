#include "web/controls.h"

static bool post(struct hub *hub, enum letter_kind kind, const struct input_event *event)
{
    struct letter *letter = letter_create(kind, 0, NULL, 0);
    letter->input = *event;
    return hub_post(hub, letter);
}

static void release_keysym(struct controls *controls, struct hub *hub)
{
    if (controls->keysym)
        post(hub, LETTER_RELEASE, &(struct input_event){INPUT_KEYSYM, controls->keysym});
    controls->keysym = 0;
}

static void send_keysym(struct controls *controls, struct hub *hub, const struct input_event *event)
{
    if (event->pressed || event->code == controls->keysym)
        release_keysym(controls, hub);
    if (event->pressed && post(hub, LETTER_INPUT, event))
        controls->keysym = event->code;
}

// A repeated press is left out, and so is the release of what another viewer may be holding.
static void send_press(struct controls *controls, struct hub *hub, const struct input_event *event)
{
    bool *held = &controls->held[event->code];
    if (*held != event->pressed && post(hub, *held ? LETTER_RELEASE : LETTER_INPUT, event)) {
        *held = event->pressed;
        controls->held_count += *held ? 1 : -1;
    }
}

void controls_send(struct controls *controls, struct hub *hub, const struct input_event *event)
{
    if (event->kind == INPUT_KEY || event->kind == INPUT_BUTTON)
        send_press(controls, hub, event);
    else if (event->kind == INPUT_KEYSYM)
        send_keysym(controls, hub, event);
    else
        post(hub, LETTER_INPUT, event);
}

void controls_release_all(struct controls *controls, struct hub *hub)
{
    release_keysym(controls, hub);
    for (uint32_t code = 0; controls->held_count && code < KEY_CNT; code++) {
        bool is_button = input_code_is_valid(INPUT_BUTTON, code);
        send_press(controls, hub,
                   &(struct input_event){is_button ? INPUT_BUTTON : INPUT_KEY, code});
    }
}
