// Mutter and KWin type only what their layout has, and take no keymap from a client. So other
// characters are pasted, from a clipboard that is borrowed for a moment. Applications differ in
// what makes them paste, so each way is tried until the text is asked for.
#include "daemon/desktop/typing/typist.h"

#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/timer.h"
#include "daemon/desktop/typing/key_pacer.h"
#include "daemon/desktop/typing/layout.h"
#include "daemon/input/keys.h"

// For an application to act on a key or a click.
#define SETTLE_TIME (300 * MILLISECOND)
// For it to ask for the text after the Paste key, which most ignore, and after anything else.
#define KEY_PATIENCE (500 * MILLISECOND)
#define PASTE_PATIENCE (1 * SECOND)
// For a manager of the clipboard to read it, which is not to be taken for the paste.
#define MANAGER_TIME (100 * MILLISECOND)
// For the application to read the text before the next key comes.
#define STEP_TIME (30 * MILLISECOND)
// For IBus to begin or end its input of a number, which another process does.
#define NUMBER_TIME (150 * MILLISECOND)

enum {
    WAITING_MAX = 8192,
    PASTE_MAX = 1024, // bytes
    UTF8_MAX = 4,
    SLICES = 6,
};

// An event that waits is a task with nothing to run.
struct waiting_event {
    struct typist_task task;
    struct input_event event;
};

enum phase {
    PHASE_IDLE,
    PHASE_PAUSED,    // until the timer
    PHASE_BORROWING, // until the clipboard has the text
    PHASE_LENT,      // until the timer, so that a clipboard's manager has had its look
    PHASE_PASTING,   // until an application has taken it, or the timer
    PHASE_PASTED,    // until the timer
    PHASE_COPYING,   // the Copy key has gone, and may have had an effect by the timer
    PHASE_NUMBERING, // Ctrl+Shift+U has gone, and the number follows at the timer
};

// Ways to enter a character that no key types. The one that does least harm where it fails comes
// first.
enum way {
    WAY_PASTE_KEY, // terminals and browsers
    WAY_SHORTCUT,  // GTK and Qt
    WAY_NUMBER,    // Ctrl+Shift+U, for GNOME's terminals, and when there is no clipboard
};

struct typist {
    struct injector base;
    sd_event *loop;
    struct injector *injector;
    struct key_pacer pacer;
    struct layout *layout;
    struct clipboard *clipboard;

    struct queue waiting;
    enum phase phase;
    struct timer timer;
    int64_t slice;
    int slices_left;
    int pasted_count; // of the characters that wait first

    bool is_down[KEY_CNT]; // at the injector
    uint32_t last_key;     // which the desktop may be repeating
    int64_t last_press, last_command;
    enum way way; // for the application, until the focus may have moved
};

static bool inject(struct typist *typist, struct input_event event)
{
    typist->pacer.is_on = layout_is_mutters(typist->layout);
    return key_pacer_send(&typist->pacer, &event);
}

static bool set_key(struct typist *typist, uint32_t key, bool pressed)
{
    if (key && typist->is_down[key] != pressed &&
        inject(typist, (struct input_event){INPUT_KEY, key, pressed}))
        typist->is_down[key] = pressed;
    return typist->is_down[key] == pressed;
}

// Releases the first `count` modifiers. Returns a bit for each that was down.
static unsigned lift_modifiers(struct typist *typist, size_t count)
{
    unsigned lifted = 0;
    for (size_t i = 0; i < count; i++) {
        lifted |= typist->is_down[modifier_keys[i]] << i;
        set_key(typist, modifier_keys[i], false);
    }
    return lifted;
}

static void restore_modifiers(struct typist *typist, unsigned lifted)
{
    for (size_t i = 0; i < ARRAY_SIZE(modifier_keys); i++)
        if (lifted & 1U << i)
            set_key(typist, modifier_keys[i], true);
}

static void strike(struct typist *typist, struct stroke stroke, uint32_t character)
{
    if (stroke.kind == STROKE_KEYSYM) {
        for (int pressed = 1; pressed >= 0; pressed--)
            inject(typist,
                   (struct input_event){INPUT_KEYSYM, keysym_of_character(character), pressed});
        return;
    }
    const uint32_t keys[] = {stroke.modifiers[0], stroke.modifiers[1], stroke.key};
    set_key(typist, stroke.key, false);
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        set_key(typist, keys[i], true);
    for (size_t i = ARRAY_SIZE(keys); i-- > 0;)
        set_key(typist, keys[i], false);
}

static void strike_alone(struct typist *typist, struct stroke stroke)
{
    unsigned lifted = lift_modifiers(typist, ARRAY_SIZE(modifier_keys));
    strike(typist, stroke, 0);
    restore_modifiers(typist, lifted);
}

// Types those that the layout has, with no modifier held but `with`, which may be empty.
static void type_alone(struct typist *typist, const char *characters, const uint32_t with[2])
{
    unsigned lifted = lift_modifiers(typist, ARRAY_SIZE(modifier_keys));
    for (int i = 0; i < 2; i++)
        set_key(typist, with[i], true);
    for (const char *each = characters; *each; each++)
        strike(typist, layout_find(typist->layout, *each), *each);
    for (int i = 0; i < 2; i++)
        set_key(typist, with[i], false);
    restore_modifiers(typist, lifted);
}

// Enter and Escape close dialogs and launchers. WAY_NUMBER means a terminal, where they do not.
static bool may_move_focus(const struct typist *typist, const struct input_event *event)
{
    if (event->kind == INPUT_KEY && (event->code == KEY_LEFTMETA || event->code == KEY_RIGHTMETA))
        return true;
    if (typist->way == WAY_NUMBER)
        return false;
    if (event->kind != INPUT_KEY)
        return event->code == '\n';
    return event->code == KEY_ENTER || event->code == KEY_KPENTER || event->code == KEY_ESC;
}

static void note_press(struct typist *typist, const struct input_event *event)
{
    if (may_move_focus(typist, event))
        typist->way = WAY_PASTE_KEY;
    bool is_key = event->kind == INPUT_KEY, is_command = !is_key && event->kind != INPUT_TEXT;
    if (is_key && key_is_modifier(event->code))
        return;
    for (size_t i = LEVEL_MODIFIERS; i < ARRAY_SIZE(modifier_keys); i++)
        is_command |= typist->is_down[modifier_keys[i]];
    is_command |= is_key && (event->code == KEY_COPY || event->code == KEY_DELETE ||
                             event->code == KEY_INSERT);
    typist->last_key = is_key ? event->code : 0;
    typist->last_press = clock_now();
    if (is_command) {
        typist->last_command = typist->last_press;
        typist->way = WAY_PASTE_KEY;
    }
}

static bool takes_text(const struct typist *typist)
{
    return injector_takes(typist->injector, INPUT_TEXT);
}

static bool send_now(struct typist *typist, const struct input_event *event)
{
    // A menu acts when the button is released.
    if (event->kind == INPUT_BUTTON || event->kind == INPUT_TOUCH || event->kind == INPUT_TEXT ||
        (event->kind == INPUT_KEY && event->pressed))
        note_press(typist, event);
    if (event->kind == INPUT_KEY && event->code == KEY_COPY && event->pressed) {
        strike(typist, (struct stroke){STROKE_KEYS, KEY_COPY}, 0);
        typist->phase = PHASE_COPYING;
        timer_start(&typist->timer, SETTLE_TIME);
        return true;
    }
    if (event->kind == INPUT_KEY)
        return set_key(typist, event->code, event->pressed);
    if (event->kind != INPUT_TEXT || takes_text(typist))
        return inject(typist, *event);
    unsigned lifted = lift_modifiers(typist, LEVEL_MODIFIERS);
    strike(typist, layout_find(typist->layout, event->code), event->code);
    restore_modifiers(typist, lifted);
    return true;
}

// NULL for a task.
static const struct input_event *event_of(const struct queue_item *item)
{
    const struct waiting_event *waiting = (const struct waiting_event *)item;
    return item && !waiting->task.run ? &waiting->event : NULL;
}

// Whether it is a printable character that no key types.
static bool is_foreign(const struct typist *typist, const struct input_event *event)
{
    return event && event->kind == INPUT_TEXT && event->code >= ' ' && !takes_text(typist) &&
           layout_find(typist->layout, event->code).kind == STROKE_NONE;
}

static void do_next(struct typist *typist)
{
    struct typist_task *task = queue_pop(&typist->waiting);
    if (task->run) {
        task->run(task);
        return;
    }
    send_now(typist, event_of(&task->item));
    free(task);
}

// The release of a key may be among what waits, and the desktop would repeat it meanwhile.
static void wait_in(struct typist *typist, enum phase phase, int64_t delay)
{
    set_key(typist, typist->last_key, false);
    typist->phase = phase;
    typist->slices_left = 0;
    if (delay)
        timer_start(&typist->timer, delay);
}

// Waits for `delay`, and longer while the compositor is busy: it would otherwise paste after the
// clipboard is given back. The time passes in slices, and each lasts until a ping is answered.
static void wait_on_compositor(struct typist *typist, enum phase phase, int64_t delay)
{
    typist->slice = delay / SLICES;
    wait_in(typist, phase, typist->slice);
    typist->slices_left = SLICES;
    layout_ping(typist->layout);
}

static bool start_next_slice(struct typist *typist)
{
    if (!typist->slices_left || (!layout_is_busy(typist->layout) && --typist->slices_left == 0))
        return false;
    layout_ping(typist->layout);
    timer_start(&typist->timer, typist->slice);
    return true;
}

static void on_lent(void *data, bool success)
{
    struct typist *typist = data;
    if (!success) {
        typist->way = WAY_NUMBER;
        wait_in(typist, PHASE_PAUSED, 1);
        return;
    }
    // Mutter always keeps a copy. Elsewhere there may be no manager at all.
    wait_on_compositor(typist, PHASE_LENT,
                       layout_is_mutters(typist->layout) ? PASTE_PATIENCE : MANAGER_TIME);
}

// KDE's terminal takes Shift+Insert. GNOME's would paste the selected text for it, but to them
// Ctrl+V only says that the next character is meant literally.
static void press_paste(struct typist *typist)
{
    if (typist->way == WAY_PASTE_KEY)
        strike_alone(typist, (struct stroke){STROKE_KEYS, KEY_PASTE});
    else if (layout_is_mutters(typist->layout))
        type_alone(typist, "v", (const uint32_t[]){KEY_LEFTCTRL, 0});
    else
        strike_alone(typist, (struct stroke){STROKE_KEYS, KEY_INSERT, {KEY_LEFTSHIFT}});
    wait_on_compositor(typist, PHASE_PASTING,
                       typist->way == WAY_PASTE_KEY ? KEY_PATIENCE : PASTE_PATIENCE);
}

static void on_taken(void *data)
{
    struct typist *typist = data;
    if (typist->phase == PHASE_LENT && layout_is_mutters(typist->layout))
        wait_in(typist, PHASE_LENT, 1);
    else if (typist->phase == PHASE_PASTING || typist->phase == PHASE_PASTED)
        wait_on_compositor(typist, PHASE_PASTED, STEP_TIME);
}

// Begins to type the foreign characters that wait first.
static void begin_foreign(struct typist *typist)
{
    static const struct loan_events events = {on_lent, on_taken};
    if (!typist->clipboard || typist->way == WAY_NUMBER) {
        type_alone(typist, "u", (const uint32_t[]){KEY_LEFTCTRL, KEY_LEFTSHIFT});
        wait_in(typist, PHASE_NUMBERING, NUMBER_TIME);
        return;
    }
    char text[PASTE_MAX + 2 * UTF8_MAX] = "";
    size_t size = 0;
    typist->pasted_count = 0;
    for (const struct queue_item *item = typist->waiting.first;
         size < PASTE_MAX && is_foreign(typist, event_of(item)); item = item->next) {
        xkb_keysym_to_utf8(KEYSYM_UNICODE + event_of(item)->code, text + size, 2 * UTF8_MAX);
        size = strlen(text);
        typist->pasted_count++;
    }
    wait_in(typist, PHASE_BORROWING, 0);
    clipboard_borrow(typist->clipboard, text, &events, typist);
}

static bool is_idle(const struct typist *typist)
{
    return typist->phase == PHASE_IDLE && !typist->pacer.waiting.count;
}

static void work(void *data)
{
    struct typist *typist = data;
    while (is_idle(typist) && typist->waiting.count) {
        const struct input_event *event = event_of(typist->waiting.first);
        if (event && !is_foreign(typist, event)) {
            do_next(typist);
            continue;
        }
        int64_t last = event ? typist->last_command : typist->last_press;
        int64_t delay = last + SETTLE_TIME - clock_now();
        if (delay > 0)
            wait_in(typist, PHASE_PAUSED, delay);
        else if (event)
            begin_foreign(typist);
        else
            do_next(typist);
    }
}

static void type_number(struct typist *typist)
{
    struct queue_item *item = queue_pop(&typist->waiting);
    char number[16];
    snprintf(number, sizeof number, "%x ", event_of(item)->code);
    free(item);
    type_alone(typist, number, (const uint32_t[]){0, 0});
}

// Terminals know the Copy key, and GTK does not. Neither takes Ctrl+Insert for an interrupt.
static void copy_otherwise(struct typist *typist)
{
    if (typist->clipboard && clipboard_copied_at(typist->clipboard) >= typist->last_press)
        return;
    strike_alone(typist, (struct stroke){STROKE_KEYS, KEY_INSERT, {KEY_LEFTCTRL}});
    typist->last_press = typist->last_command = clock_now();
}

// Ends the phase.
static void conclude(struct typist *typist)
{
    enum phase phase = typist->phase;
    typist->phase = PHASE_IDLE;
    typist->slices_left = 0;
    timer_stop(&typist->timer);
    if (typist->clipboard)
        clipboard_give_back(typist->clipboard);
    for (int i = 0; phase == PHASE_PASTED && i < typist->pasted_count; i++)
        free(queue_pop(&typist->waiting));
    if (phase == PHASE_NUMBERING)
        type_number(typist);
    if (phase == PHASE_COPYING)
        copy_otherwise(typist);
}

static void on_timer(void *data)
{
    struct typist *typist = data;
    if (start_next_slice(typist))
        return;
    if (typist->phase == PHASE_PASTING)
        typist->way++;
    if (typist->phase == PHASE_LENT ||
        (typist->phase == PHASE_PASTING && typist->way < WAY_NUMBER)) {
        press_paste(typist);
        return;
    }
    bool was_numbering = typist->phase == PHASE_NUMBERING;
    conclude(typist);
    if (was_numbering)
        wait_in(typist, PHASE_PAUSED, NUMBER_TIME);
    work(typist);
}

// Foreign characters are left out.
static void flush(struct typist *typist)
{
    conclude(typist);
    while (typist->waiting.count) {
        do_next(typist);
        conclude(typist);
    }
    key_pacer_flush(&typist->pacer);
}

void typist_add_task(struct typist *typist, struct typist_task *task, size_t size)
{
    if (queue_is_full(&typist->waiting))
        flush(typist);
    queue_push(&typist->waiting, &task->item, size);
    work(typist);
}

static bool send_event(struct injector *base, const struct input_event *event)
{
    struct typist *typist = (struct typist *)base;
    if (is_idle(typist) && !is_foreign(typist, event))
        return send_now(typist, event);
    struct waiting_event *waiting = NEW(struct waiting_event);
    waiting->event = *event;
    typist_add_task(typist, &waiting->task, sizeof *waiting);
    return true;
}

static bool takes(const struct injector *base, enum input_kind kind)
{
    return kind == INPUT_TEXT || injector_takes(((const struct typist *)base)->injector, kind);
}

static bool key_types(struct injector *base, uint32_t key, bool shift, uint32_t character)
{
    const struct typist *typist = (struct typist *)base;
    if (typist->injector->type->key_types)
        return typist->injector->type->key_types(typist->injector, key, shift, character);
    return layout_key_types(typist->layout, key, shift, character);
}

void typist_set_injector(struct typist *typist, struct injector *injector, const char *wayland_path)
{
    flush(typist);
    layout_destroy(typist->layout);
    memset(typist->is_down, 0, sizeof typist->is_down);
    typist->injector = typist->pacer.injector = injector;
    typist->layout = NULL;
    if (!injector)
        return;
    bool needs_layout = !takes_text(typist) || !injector->type->key_types;
    typist->layout = layout_create(typist->loop, needs_layout ? wayland_path : "");
}

void typist_set_clipboard(struct typist *typist, struct clipboard *clipboard)
{
    flush(typist);
    typist->clipboard = clipboard;
}

struct injector *typist_injector(struct typist *typist)
{
    return &typist->base;
}

struct typist *typist_create(sd_event *loop)
{
    static const struct injector_type type = {
        .takes = takes, .send = send_event, .key_types = key_types};
    struct typist *typist = NEW(struct typist);
    typist->base.type = &type;
    typist->loop = loop;
    typist->waiting =
        (struct queue){.max_count = WAITING_MAX, .max_bytes = 2 * CLIPBOARD_IMAGE_LIMIT};
    timer_init(&typist->timer, loop, on_timer, typist);
    key_pacer_init(&typist->pacer, loop, work, typist);
    return typist;
}

void typist_destroy(struct typist *typist)
{
    typist_set_injector(typist, NULL, "");
    timer_finish(&typist->timer);
    key_pacer_finish(&typist->pacer);
    free(typist);
}
