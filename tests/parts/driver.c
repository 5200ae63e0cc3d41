// Drives the seat, discovery and the launcher. It takes a command from each line of its standard
// input, with tabs between the words, and prints "done" after each. What the parts report is
// printed as it comes.
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "daemon/desktop/desktop.h"
#include "daemon/loop.h"
#include "daemon/moonlight/apps/launcher.h"
#include "daemon/moonlight/discovery.h"

static sd_event *loop;
static struct controls *controls;
static struct seat_holder *holders[2];
static struct discovery *discovery;
static struct launcher *launcher;
static char *rest; // of the line

static const char *word(void)
{
    return rest ? strsep(&rest, "\t") : "";
}

static double number(void)
{
    return strtod(word(), NULL);
}

static void on_rumble(void *data, uint32_t code, struct rumble rumble)
{
    printf("rumble %td %u %u %u\n", (struct seat_holder **)data - holders, code, rumble.low,
           rumble.high);
}

static struct seat_holder **holder(void)
{
    struct seat_holder **place = &holders[number() != 0];
    if (!*place) {
        *place = seat_join(controls_seat(controls));
        seat_listen_for_rumble(*place, on_rumble, place);
    }
    return place;
}

static void on_ready(UNUSED void *data, UNUSED const char *source,
                     UNUSED const struct capture_target *target)
{
}

static void on_monitors_changed(UNUSED void *data)
{
}

static void on_waiting(UNUSED void *data, const char *reason)
{
    fprintf(stderr, "%s\n", reason);
}

// A session with the desktop that is there.
static void use_desktop(void)
{
    static const struct desktop_events events = {
        .ready = on_ready, .waiting = on_waiting, .monitors_changed = on_monitors_changed};
    static struct config config;
    struct error error;
    if (!config_load(&config, &(struct config_origin){"/dev/null", .instance = "default"}, &error))
        abort();
    struct desktop *desktop = desktop_create(loop, &config, "default", &events, NULL);
    desktop_set_wanted(desktop, true, false);
    controls = desktop_controls(desktop);
}

// IS-HEADLESS: in place of a session with a desktop of 1024x512 that takes no input.
static void lack_input(void)
{
    controls_set_live(controls, false);
    controls_end_session(controls);
    controls_begin_session(controls, (struct desktop_abilities){.input = true}, number() != 0);
    controls_set_area(controls, (struct size){1024, 512});
    controls_lack_input(controls, "it takes no input");
    controls_set_live(controls, true);
}

static void print_input(void)
{
    printf("input %d\n", controls_abilities(controls).input);
}

static enum input_kind kind_named(const char *name)
{
    static const char *const names[] = {
        [INPUT_KEY] = "key",       [INPUT_BUTTON] = "button",    [INPUT_POINTER_TO] = "to",
        [INPUT_POINTER_BY] = "by", [INPUT_WHEEL_FINE] = "wheel", [INPUT_TEXT] = "text",
        [INPUT_TOUCH] = "touch",   [INPUT_PEN] = "pen",          [INPUT_GAMEPAD] = "gamepad"};
    for (size_t kind = 0; kind < ARRAY_SIZE(names); kind++)
        if (names[kind] && strcmp(names[kind], name) == 0)
            return kind;
    abort();
}

// HOLDER KIND CODE PRESSED, then X Y and a pen's state, or a gamepad's.
static void send_input(void)
{
    struct seat_holder *sender = *holder();
    struct input_event event = {kind_named(word())};
    event.code = (uint32_t)number();
    event.pressed = number() != 0;
    double n[7];
    for (size_t i = 0; i < ARRAY_SIZE(n); i++)
        n[i] = number();
    if (event.kind == INPUT_GAMEPAD) {
        event.gamepad =
            (struct gamepad_state){(uint16_t)n[0], (uint8_t)n[1], (uint8_t)n[2], (int16_t)n[3],
                                   (int16_t)n[4],  (int16_t)n[5], (int16_t)n[6]};
    } else {
        event.x = n[0];
        event.y = n[1];
        event.pen = (struct pen_state){n[2], n[3], n[4]};
    }
    seat_send(sender, &event);
}

// HOLDER
static void leave(void)
{
    struct seat_holder **place = holder();
    seat_leave(*place);
    *place = NULL;
}

static void withdraw(void)
{
    discovery_destroy(discovery);
    discovery = NULL;
}

// NAME ADDRESS PORT
static void announce(void)
{
    const char *name = word();
    struct address listen;
    snprintf(listen.host, sizeof listen.host, "%s", word());
    listen.port = (int)number();
    withdraw();
    discovery = discovery_create(loop, name, &listen);
}

static void print_detail(void)
{
    printf("detail %s\n", discovery_detail(discovery));
}

static void quit(void)
{
    launcher_destroy(launcher);
    launcher = NULL;
}

static void on_ended(UNUSED void *data, const char *failure)
{
    printf("ended %s\n", failure ? failure : "well");
    quit();
}

// COMMAND DIRECTORY FOLDER
static void launch(void)
{
    struct launch app = {word(), .ended = on_ended};
    app.directory = word();
    app.desktop_folder = word();
    struct error error;
    launcher = launcher_create(loop, &app, &error);
    if (!launcher)
        printf("refused %s\n", error.text);
}

static int on_line(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                   UNUSED void *data)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } commands[] = {{"desktop", use_desktop}, {"lack", lack_input},
                    {"input", print_input},   {"send", send_input},
                    {"leave", leave},         {"announce", announce},
                    {"detail", print_detail}, {"withdraw", withdraw},
                    {"launch", launch},       {"quit", quit}};
    static char line[4096];
    if (!fgets(line, sizeof line, stdin))
        _exit(0);
    line[strcspn(line, "\n")] = '\0';
    rest = line;
    const char *name = word();
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            commands[i].run();
            puts("done");
            return 0;
        }
    }
    abort();
}

static int on_signal(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *signal,
                     UNUSED void *data)
{
    quit();
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], LAUNCHER_COMMAND) == 0)
        return launcher_main();
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct error error;
    if (!loop_create(&loop, on_signal, NULL, &error) ||
        sd_event_add_io(loop, NULL, STDIN_FILENO, EPOLLIN, on_line, NULL) < 0)
        return 1;
    controls = controls_create(loop);
    return sd_event_loop(loop);
}
