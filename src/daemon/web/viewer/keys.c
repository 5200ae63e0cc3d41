#include "daemon/web/viewer/keys.h"

#include <string.h>

#include "daemon/input/keys.h"

// Desktops begin to repeat after 400 to 660 ms. From then on, each 30 ms cost a character.
#define PATIENCE (250 * MILLISECOND)
#define PATIENCE_IN_REPEAT (120 * MILLISECOND)
// A key that was lifted goes down again only once the viewer has held it this long, so that a
// short press stays one character.
#define LONG_HOLD (500 * MILLISECOND)

static void set_key(struct keys *keys, uint32_t code, bool pressed)
{
    client_send_input(keys->client, &(struct input_event){INPUT_KEY, code, pressed});
}

static void on_silence(void *data)
{
    struct keys *keys = data;
    set_key(keys, keys->last.code, false);
    keys->state = KEYS_LIFTED;
}

static void forget_last(struct keys *keys)
{
    timer_stop(&keys->silence);
    keys->last = (struct keystroke){0};
}

void keys_send(struct keys *keys, const struct input_event *event)
{
    if (event->kind == INPUT_KEY) {
        keys->is_down[event->code] = event->pressed;
        if (event->code == keys->last.code)
            forget_last(keys);
    }
    client_send_input(keys->client, event);
}

void keys_type(struct keys *keys, const uint32_t *characters, size_t count)
{
    for (size_t i = 0; i < count; i++)
        client_send_input(keys->client, &(struct input_event){INPUT_TEXT, characters[i], true});
}

void keys_press(struct keys *keys, const struct keystroke *stroke)
{
    forget_last(keys);
    keys->last = *stroke;
    if (stroke->character &&
        !seat_key_types(keys->client->hands, stroke->code, stroke->character)) {
        keys->state = KEYS_TYPED;
        keys_type(keys, &stroke->character, 1);
        return;
    }
    keys->state = KEYS_HELD;
    set_key(keys, stroke->code, true);
    timer_start(&keys->silence, PATIENCE);
}

void keys_hold(struct keys *keys, const struct keystroke *stroke)
{
    if (stroke->code != keys->last.code)
        return;
    if (keys->state == KEYS_TYPED) {
        keys_type(keys, &keys->last.character, stroke->repeats);
        return;
    }
    if (keys->state == KEYS_LIFTED && stroke->repeats)
        set_key(keys, stroke->code, false);
    if (keys->state == KEYS_LIFTED && (stroke->repeats || stroke->held > LONG_HOLD))
        set_key(keys, stroke->code, true);
    timer_start(&keys->silence, stroke->repeats ? PATIENCE_IN_REPEAT : PATIENCE);
}

void keys_release_all(struct keys *keys)
{
    forget_last(keys);
    memset(keys->is_down, 0, sizeof keys->is_down);
    client_release_input(keys->client);
}

void keys_suspend(struct keys *keys)
{
    keys->are_suspended = true;
    client_release_input(keys->client);
}

void keys_resume(struct keys *keys)
{
    for (size_t i = 0; keys->are_suspended && i < ARRAY_SIZE(modifier_keys); i++)
        if (keys->is_down[modifier_keys[i]])
            set_key(keys, modifier_keys[i], true);
    keys->are_suspended = false;
}

void keys_init(struct keys *keys, struct client *client)
{
    *keys = (struct keys){.client = client};
    timer_init(&keys->silence, client->host->loop, on_silence, keys);
}

void keys_finish(struct keys *keys)
{
    if (keys->client)
        timer_finish(&keys->silence);
    keys->client = NULL;
}
