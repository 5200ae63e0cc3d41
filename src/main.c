// Reads the command line, and runs one command.
#include <errno.h>
#include <getopt.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/daemon.h"
#include "engine/engine.h"

static struct config_origin origin_of(const struct invocation *invocation)
{
    return (struct config_origin){invocation->config_path, invocation->record_path,
                                  invocation->instance};
}

static int command_run(const struct invocation *invocation)
{
    struct config_origin origin = origin_of(invocation);
    return daemon_main(&invocation->config, &origin);
}

static int command_check(const struct invocation *invocation)
{
    config_print(&invocation->config, stdout);
    return EXIT_SUCCESS;
}

static int command_engine(UNUSED const struct invocation *invocation)
{
    return engine_main();
}

static const struct command {
    const char *name;
    const char *operand; // NULL: it takes none
    bool reads_config;
    int (*run)(const struct invocation *invocation);
    const char *help; // NULL: not for users
} commands[] = {
    {"", NULL, true, command_run, "with no command, run the daemon"},
    {"check", NULL, true, command_check, "print the effective settings, as a config file"},
    {"status", NULL, false, command_status, "say what the running daemon is doing, and why"},
    {"link", NULL, false, command_link, "print the link that opens the desktop in a browser"},
    {"keyframe", NULL, false, command_keyframe, "have it send a keyframe"},
    {"bitrate", "RATE", false, command_bitrate, "change its bitrate, for example to 8M"},
    {"reload", NULL, false, command_reload, "have it read its settings again, as SIGHUP does"},
    {"forget", NULL, false, command_forget, "forget the portal's permission, and ask again"},
    {"doctor", NULL, true, command_doctor, "try every route and encoder, and say what to mend"},
    {"bench", NULL, true, command_bench, "time every route and encoder that works here"},
    {"engine", NULL, false, command_engine, NULL},
};

static void print_help(void)
{
    puts("Usage: punktd [COMMAND] [OPTION]...\n"
         "Turns a desktop into low-latency video.\n\nCommands:");
    for (const struct command *command = commands; command < commands + ARRAY_SIZE(commands);
         command++) {
        char usage[32];
        snprintf(usage, sizeof usage, "%s %s", command->name,
                 command->operand ? command->operand : "");
        if (command->help)
            printf("  %-15s %s\n", usage, command->help);
    }
    puts("\nOptions:\n"
         "  --config FILE   the settings; by default ~/.config/punktd/host.conf, if it exists\n"
         "  --record PATH   record there, whatever [record] path says\n"
         "  --name NAME     tells daemons apart; NAME.conf comes before host.conf\n"
         "  --json          print the status as JSON\n"
         "  --view-only     print the link that gives no control\n"
         "  --rotate        replace the links first, and drop their viewers\n"
         "  --help, --version");
}

static bool is_plain_name(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return length > 0 && length <= 32 && !name[length];
}

// Returns an exit code, or -1 to go on.
static int read_options(struct invocation *invocation, int argc, char **argv)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"record", required_argument, NULL, 'r'},
        {"name", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        {"view-only", no_argument, NULL, 'v'},
        {"rotate", no_argument, NULL, 'R'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, "c:hV", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            invocation->config_path = optarg;
            break;
        case 'r':
            invocation->record_path = optarg;
            break;
        case 'n':
            if (*optarg) // a unit that is no template has an empty instance
                invocation->instance = optarg;
            break;
        case 'j':
            invocation->json = true;
            break;
        case 'v':
            invocation->view_only = true;
            break;
        case 'R':
            invocation->rotate = true;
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
    error_set(error, "unknown command \"%.64s\": did you mean %s? See punktd --help", name,
              nearest->name);
    return NULL;
}

static bool prepare(struct invocation *invocation, const struct command *command, char **operands,
                    struct error *error)
{
    if (command->operand && !*operands)
        return fail(error, "expected punktd %s %s", command->name, command->operand);
    if (command->operand)
        invocation->operand = *operands++;
    if (*operands)
        return fail(error, "unexpected \"%.64s\": see punktd --help", *operands);
    if (invocation->json && command->run != command_status)
        return fail(error, "--json goes with punktd status");
    if ((invocation->view_only || invocation->rotate) && command->run != command_link)
        return fail(error, "--view-only and --rotate go with punktd link");
    if (!is_plain_name(invocation->instance))
        return fail(error, "--name: expected up to 32 letters, digits, - and _");
    struct config_origin origin = origin_of(invocation);
    return !command->reads_config || config_load(&invocation->config, &origin, error);
}

int main(int argc, char **argv)
{
    static struct invocation invocation = {.instance = "default"};
    // So that an index in [video] gpu means what it does to nvidia-smi. Here, because setenv is
    // not safe once there are threads.
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", false);
    int exit_code = read_options(&invocation, argc, argv);
    if (exit_code >= 0)
        return exit_code;

    struct error error;
    char **words = argv + optind;
    const struct command *command = find_command(*words ? *words++ : "", &error);
    if (!command || !prepare(&invocation, command, words, &error)) {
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
