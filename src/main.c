// Reads the command line, and runs one command.
#include <errno.h>
#include <getopt.h>
#include <malloc.h>

#include "base/home.h"
#include "base/local_socket.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/control.h"
#include "daemon/daemon.h"
#include "daemon/moonlight/apps/launcher.h"
#include "engine/engine.h"

static struct config_origin origin_of(const struct invocation *invocation)
{
    return (struct config_origin){invocation->config_path, invocation->record_path,
                                  invocation->instance, invocation->settings};
}

static int command_run(const struct invocation *invocation)
{
    struct config_origin origin = origin_of(invocation);
    return daemon_main(&invocation->config, &origin);
}

// No error, since the config may be checked on another machine, or before a secret is mounted.
static void warn_if_unreadable(const char *key, const char *typed)
{
    char path[PATH_MAX];
    if (*typed && home_expand(path, typed) && access(path, R_OK) != 0)
        log_warning("[web] %s: punktd will not start without %s: %s", key, path, strerror(errno));
}

static int command_check(const struct invocation *invocation)
{
    const struct config *config = &invocation->config;
    config_print(config, stdout);
    if (config->listen.host[0]) {
        warn_if_unreadable("certificate", config->certificate);
        warn_if_unreadable("key", config->private_key);
        warn_if_unreadable("token_file", config->token_file);
        warn_if_unreadable("metrics_token_file", config->metrics_token_file);
    }
    return EXIT_SUCCESS;
}

static int command_engine(UNUSED const struct invocation *invocation)
{
    return engine_main();
}

static int command_run_app(UNUSED const struct invocation *invocation)
{
    return launcher_main();
}

enum option_bit {
    OPTION_CONFIG = 1 << 0,
    OPTION_RECORD = 1 << 1,
    OPTION_NAME = 1 << 2,
    OPTION_JSON = 1 << 3,
    OPTION_VIEW_ONLY = 1 << 4,
    OPTION_ROTATE = 1 << 5,
    OPTION_FOR = 1 << 6,
    OPTION_FROM = 1 << 7,
    OPTION_EXPIRES = 1 << 8,
    OPTION_SET = 1 << 9,
    OPTION_REPORT = 1 << 10,
    OPTIONS_OF_SETTINGS = OPTION_CONFIG | OPTION_SET,
    TAKES_PATH = 1 << 11, // no option, but a last operand that may be left out
};

static const struct option options[] = {
    {"config", required_argument, NULL, OPTION_CONFIG},
    {"set", required_argument, NULL, OPTION_SET},
    {"record", required_argument, NULL, OPTION_RECORD},
    {"name", required_argument, NULL, OPTION_NAME},
    {"json", no_argument, NULL, OPTION_JSON},
    {"view-only", no_argument, NULL, OPTION_VIEW_ONLY},
    {"rotate", no_argument, NULL, OPTION_ROTATE},
    {"for", required_argument, NULL, OPTION_FOR},
    {"from", required_argument, NULL, OPTION_FROM},
    {"expires", required_argument, NULL, OPTION_EXPIRES},
    {"report", no_argument, NULL, OPTION_REPORT},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    {0},
};

static const struct command {
    const char *name;
    const char *operand; // NULL: it takes none
    unsigned options;    // enum option_bit: those that it takes beside --name
    int (*run)(const struct invocation *invocation);
    const char *help; // NULL: not for users
} commands[] = {
    {"", NULL, OPTIONS_OF_SETTINGS | OPTION_RECORD, command_run, "with no command, run the daemon"},
    {"check", NULL, OPTIONS_OF_SETTINGS | OPTION_RECORD, command_check,
     "print the effective settings, as a config file"},
    {"status", NULL, OPTION_JSON, command_status, "say what the running daemon is doing, and why"},
    {"list", NULL, OPTION_JSON, command_list, "list the daemons that are running"},
    {"link", NULL, OPTION_VIEW_ONLY | OPTION_ROTATE | OPTION_FOR | OPTION_EXPIRES, command_link,
     "print the link that opens the desktop in a browser"},
    {"pair", "PIN", OPTION_FOR | OPTION_FROM, command_pair,
     "pair with the Moonlight client that shows this PIN"},
    {"clients", NULL, OPTION_JSON, command_clients, "list the devices and links that have access"},
    {"revoke", "NAME", 0, command_revoke, "end a device's or a link's access"},
    {"record", "start|stop", TAKES_PATH, command_record, "start a recording, or end it"},
    {"replay", NULL, TAKES_PATH, command_replay, "save the last seconds, as [record] replay says"},
    {"screenshot", NULL, TAKES_PATH, command_screenshot, "save the screen as a PNG; - prints it"},
    {"keyframe", NULL, 0, command_keyframe, "have it send a keyframe"},
    {"bitrate", "RATE", 0, command_bitrate, "change its bitrate, for example to 8M"},
    {"reload", NULL, 0, command_reload, "have it read its settings again, as SIGHUP does"},
    {"forget", NULL, 0, command_forget, "forget the portal's permission, and ask again"},
    {"monitors", NULL, OPTIONS_OF_SETTINGS | OPTION_JSON, command_monitors,
     "list the monitors that [capture] monitor can name"},
    {"doctor", NULL, OPTIONS_OF_SETTINGS | OPTION_REPORT, command_doctor,
     "try every route and encoder, and say what to mend"},
    {"bench", NULL, OPTIONS_OF_SETTINGS, command_bench,
     "time every route and encoder that works here"},
    {"engine", NULL, 0, command_engine, NULL},
    {LAUNCHER_COMMAND, NULL, 0, command_run_app, NULL},
};

static void print_help(void)
{
    puts("Usage: punktd [COMMAND] [OPTION]...\n"
         "Turns a desktop into low-latency video.\n\nCommands:");
    for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands);
         command++) {
        char usage[32];
        snprintf(usage, sizeof usage, "%s%s%s%s", command->name, command->operand ? " " : "",
                 command->operand ? command->operand : "",
                 command->options & TAKES_PATH ? " [PATH]" : "");
        if (command->help)
            printf("  %-24s  %s\n", usage, command->help);
    }
    puts("\nOptions:\n"
         "  --config FILE   the settings; by default ~/.config/punktd/host.conf, if it exists\n"
         "  --set SECTION.KEY=VALUE  override a setting, as PUNKTD_SECTION_KEY does\n"
         "  --record PATH   record there, whatever [record] path says\n"
         "  --name NAME     tells daemons apart; NAME.conf comes before host.conf\n"
         "  --json          print the status or a list as JSON\n"
         "  --view-only     print the link that gives no control\n"
         "  --rotate        replace the links first, and drop their viewers\n"
         "  --for NAME      whose link it is, or what to call the device that pairs\n"
         "  --expires TIME  how long that link lasts, such as 2h\n"
         "  --from ADDRESS  which one pairs, if several wait\n"
         "  --report        have doctor add versions and timings, and leave out names\n"
         "  --help, --version");
}

static bool is_plain_name(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return length > 0 && length <= 32 && !name[length];
}

// Returns an exit code, or -1 to go on. `given` gets the bit of each option that is there.
static int read_options(struct invocation *invocation, unsigned *given, int argc, char **argv)
{
    const char **next_setting = invocation->settings = allocate(argc * sizeof(char *));
    for (int option; (option = getopt_long(argc, argv, "c:hV", options, NULL)) != -1;) {
        option = option == 'c' ? OPTION_CONFIG : option;
        *given |= option;
        switch (option) {
        case OPTION_CONFIG:
            invocation->config_path = optarg;
            break;
        case OPTION_SET:
            *next_setting++ = optarg;
            break;
        case OPTION_RECORD:
            invocation->record_path = optarg;
            break;
        case OPTION_NAME:
            if (*optarg) // a unit that is no template has an empty instance
                invocation->instance = optarg;
            break;
        case OPTION_JSON:
            invocation->json = true;
            break;
        case OPTION_VIEW_ONLY:
            invocation->view_only = true;
            break;
        case OPTION_ROTATE:
            invocation->rotate = true;
            break;
        case OPTION_FOR:
            invocation->device = optarg;
            break;
        case OPTION_FROM:
            invocation->device_address = optarg;
            break;
        case OPTION_EXPIRES:
            invocation->expires = optarg;
            break;
        case OPTION_REPORT:
            invocation->report = true;
            break;
        case 'h':
            print_help();
            return EXIT_SUCCESS;
        case 'V':
            puts("punktd " VERSION);
            return EXIT_SUCCESS;
        default:
            log_info("see punktd --help");
            return EXIT_USAGE;
        }
    }
    return -1;
}

static const struct command *find_command(const char *name, struct error *error)
{
    const struct command *nearest = &commands[1];
    for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands);
         command++) {
        if (strcmp(name, command->name) == 0)
            return command;
        if (command->help && *command->name &&
            text_distance(name, command->name) < text_distance(name, nearest->name))
            nearest = command;
    }
    if (text_distance(name, nearest->name) <= MISSPELT)
        error_set(error, "unknown command \"%.64s\": did you mean %s? See punktd --help", name,
                  nearest->name);
    else
        error_set(error, "unknown command \"%.64s\": see punktd --help", name);
    return NULL;
}

// An option that would be ignored is refused, since the user expects something of it.
static bool check_options(const struct command *command, unsigned given, struct error *error)
{
    if (command->run == command_list && given & OPTION_NAME)
        return fail(error, "--name has no effect on this command, which lists every daemon");
    unsigned ignored = given & ~(command->options | OPTION_NAME);
    if (!ignored)
        return true;
    const struct option *option = options;
    while (!(option->val & ignored))
        option++;
    error_set(error, "--%s has no effect on this command; it goes with:", option->name);
    const char *before = " ";
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        const char *name = commands[i].name;
        if (commands[i].options & option->val) {
            text_append(error->text, sizeof error->text, "%spunktd%s%s", before, *name ? " " : "",
                        name);
            before = ", ";
        }
    }
    return false;
}

static bool prepare(struct invocation *invocation, const struct command *command, unsigned given,
                    char **operands, struct error *error)
{
    if (command->operand && !*operands)
        return fail(error, "expected punktd %s %s", command->name, command->operand);
    if (command->operand)
        invocation->operand = *operands++;
    if (*operands && command->options & TAKES_PATH)
        invocation->path = *operands++;
    if (*operands)
        return fail(error, "unexpected \"%.64s\": see punktd --help", *operands);
    // On a private desktop, a command is for the daemon of that desktop's name if there is one.
    const char *desktop = local_desktop_name();
    if (!(given & OPTION_NAME) && !(command->options & OPTION_CONFIG) && desktop &&
        control_is_served(desktop))
        invocation->instance = desktop;
    if (!is_plain_name(invocation->instance))
        return fail(error, "--name: expected up to 32 letters, digits, - and _");
    struct config_origin origin = origin_of(invocation);
    return !(command->options & OPTION_CONFIG) || config_load(&invocation->config, &origin, error);
}

int main(int argc, char **argv)
{
    static struct invocation invocation = {.instance = "default"};
    // So that an index in [video] gpu means what it does to nvidia-smi. Here, because setenv is
    // not safe once there are threads.
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", false);
    // The threads of streams and outputs come and go, and heaps of their own are never trimmed
    // whole.
    mallopt(M_ARENA_MAX, 1);
    unsigned given = 0;
    int exit_code = read_options(&invocation, &given, argc, argv);
    if (exit_code >= 0)
        return exit_code;

    struct error error;
    char **words = argv + optind;
    const struct command *command = find_command(*words ? *words++ : "", &error);
    if (!command || !check_options(command, given, &error) ||
        !prepare(&invocation, command, given, words, &error)) {
        log_error("%s", error.text);
        return EXIT_USAGE;
    }
    exit_code = command->run(&invocation);
    if (fflush(stdout) != 0) {
        log_error("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return exit_code;
}
