// The two processes share a socket, which is the child's standard input. The daemon sends a
// request, and later perhaps a byte that means quit. The child's last words are why the app failed.
#include "daemon/moonlight/apps/launcher.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/home.h"
#include "base/io.h"
#include "base/local_socket.h"
#include "base/text.h"

#define QUIT_LIMIT (5 * SECOND)
#define KILL_EVERY (50 * MILLISECOND)

struct request {
    char command[8192];
    char directory[PATH_MAX];
    char environment[PATH_MAX]; // a file of it, as punktd-desktop writes; empty: as inherited
};

struct launcher {
    int socket;
    sd_event_source *child;
    void (*ended)(void *data, const char *failure);
    void *data;
};

// A daemon that was started on a private desktop, or joined to one, has no folder from the desktop.
static void find_environment(const char *folder, struct request *request)
{
    const char *joined = getenv("PIPEWIRE_RUNTIME_DIR");
    if (!folder[0] && joined && strstr(joined, DESKTOP_FOLDER_PREFIX))
        folder = joined;
    if (folder[0])
        text_append(request->environment, sizeof request->environment, "%s/environment", folder);
}

static bool make_request(const struct launch *launch, struct request *request, struct error *error)
{
    const char *directory = launch->directory[0] ? launch->directory : "~/";
    struct stat file;
    if (strlen(launch->command) >= sizeof request->command)
        return fail(error, "its command is longer than %zu bytes", sizeof request->command - 1);
    TEXT_COPY(request->command, launch->command);
    if (!home_expand(request->directory, directory) || stat(request->directory, &file) < 0 ||
        !S_ISDIR(file.st_mode))
        return fail(error, "its directory, %s, is not a folder", directory);
    find_environment(launch->desktop_folder, request);
    if (request->environment[0] && access(request->environment, R_OK) < 0)
        return fail(error, "the headless desktop is not running yet");
    return true;
}

// Nothing that a service starts can leave its sandbox, in which Steam and Flatpak do not work. The
// user's service manager is outside, and has the session's environment too.
static bool is_user_service(void)
{
    const char *manager = getenv("MANAGERPID");
    return manager && strtol(manager, NULL, 10) == getppid();
}

// Returns an errno, or 0.
static int spawn(pid_t *pid, const char *const *arguments, int input)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    // The daemon's standard output may be a recording.
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    int result =
        posix_spawnp(pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static bool spawn_self(pid_t *pid, int socket, struct error *error)
{
    char self[32]; // which is this program even after an upgrade has replaced its file
    snprintf(self, sizeof self, "/proc/%d/exe", getpid());
    const char *direct[] = {self, LAUNCHER_COMMAND, NULL};
    const char *managed[] = {"systemd-run", "--user",    "--pipe",
                             "--quiet",     "--collect", "--description=An app of punktd's",
                             "--",          self,        LAUNCHER_COMMAND,
                             NULL};
    const char *const *arguments = is_user_service() ? managed : direct;
    int result = spawn(pid, arguments, socket);
    return result == 0 || fail(error, "cannot run %s: %s", arguments[0], strerror(result));
}

static int on_child(sd_event_source *source, const siginfo_t *end, void *data)
{
    struct launcher *launcher = data;
    if (!launcher) // it was quit, and the loop can let go of the source now
        return sd_event_source_set_floating(source, false);
    struct error failure = {0};
    launcher->child = sd_event_source_unref(launcher->child);
    if (recv(launcher->socket, failure.text, sizeof failure.text - 1, MSG_DONTWAIT) <= 0 &&
        end->si_status != 0)
        error_set(&failure, "%s has failed, and the log may say why",
                  is_user_service() ? "systemd-run" : "punktd " LAUNCHER_COMMAND);
    launcher->ended(launcher->data, failure.text[0] ? failure.text : NULL);
    return 0;
}

struct launcher *launcher_create(sd_event *loop, const struct launch *launch, struct error *error)
{
    struct request request = {0};
    int sockets[2];
    if (!make_request(launch, &request, error))
        return NULL;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0) {
        error_set(error, "socketpair: %s", strerror(errno));
        return NULL;
    }
    CLEANUP(close_fd) int theirs = sockets[1];
    struct launcher *launcher = NEW(struct launcher);
    *launcher =
        (struct launcher){.socket = sockets[0], .ended = launch->ended, .data = launch->data};
    pid_t pid;
    if (spawn_self(&pid, theirs, error)) {
        int result = sd_event_add_child(loop, &launcher->child, pid, WEXITED, on_child, launcher);
        if (result >= 0 && send(launcher->socket, &request, sizeof request, MSG_DONTWAIT) > 0)
            return launcher;
        error_set(error, "cannot start it: %s", strerror(result < 0 ? -result : errno));
    }
    launcher_destroy(launcher);
    return NULL;
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    if (launcher->child) {
        send(launcher->socket, "q", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
        // The loop keeps it, to reap the child.
        sd_event_source_set_userdata(launcher->child, NULL);
        sd_event_source_set_floating(launcher->child, true);
        sd_event_source_unref(launcher->child);
    }
    close(launcher->socket);
    free(launcher);
}

// From here on, in `punktd run-app`.

static bool load_environment(const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    clearenv();
    char *entry = NULL;
    for (size_t size = 0; getdelim(&entry, &size, '\0', file) > 0;) {
        char *value = entry, *name = strsep(&value, "=");
        if (value)
            setenv(name, value, true);
    }
    free(entry);
    fclose(file);
    return true;
}

static bool start_command(const struct request *request, pid_t *pid, struct error *error)
{
    if (request->environment[0] && !load_environment(request->environment, error))
        return false;
    unsetenv("NOTIFY_SOCKET");
    if (chdir(request->directory) < 0)
        return fail(error, "cannot enter %s: %s", request->directory, strerror(errno));
    CLEANUP(close_fd) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int result = spawn(pid, (const char *[]){"/bin/sh", "-c", request->command, NULL}, nothing);
    return result == 0 || fail(error, "cannot run /bin/sh: %s", strerror(result));
}

// 0 if it has gone.
static pid_t parent_of(pid_t pid)
{
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    CLEANUP(close_fd) int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')'); // "PID (NAME) STATE PARENT ..."
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static bool is_descendant(pid_t pid)
{
    while (pid > 1 && (pid = parent_of(pid)) != getpid())
        ;
    return pid == getpid();
}

static void signal_descendants(int number)
{
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (is_descendant(pid))
            kill(pid, number);
    }
    if (processes)
        closedir(processes);
}

// Returns whether any child is left.
static bool reap(pid_t command, struct error *failure)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == command && WIFSIGNALED(status))
            error_set(failure, "its command was ended by a signal: %s",
                      strsignal(WTERMSIG(status)));
        else if (pid == command && WEXITSTATUS(status) != 0)
            error_set(failure, "its command has exited with status %d", WEXITSTATUS(status));
    }
    return pid == 0;
}

// Returns whether it was told to quit before the last child had ended.
static bool watch_children(pid_t command, int signals, struct error *failure)
{
    struct pollfd sources[] = {{signals, POLLIN}, {STDIN_FILENO, POLLIN}};
    while (reap(command, failure)) {
        struct signalfd_siginfo signal;
        char byte;
        poll(sources, ARRAY_SIZE(sources), -1);
        if (read(signals, &signal, sizeof signal) > 0 && signal.ssi_signo != SIGCHLD)
            return true;
        if (sources[1].revents && read(STDIN_FILENO, &byte, 1) > 0)
            return true;
        if (sources[1].revents) // the daemon has crashed, which is no reason to lose a game
            sources[1].fd = -1;
    }
    return false;
}

// Killing is repeated, as a process may fork between the look and the signal.
static void end_children(void)
{
    struct error ignored;
    signal_descendants(SIGTERM);
    for (int64_t deadline = clock_now() + QUIT_LIMIT; reap(0, &ignored);) {
        if (clock_now() > deadline)
            signal_descendants(SIGKILL);
        usleep(KILL_EVERY / MICROSECOND);
    }
}

int launcher_main(void)
{
    static struct request request;
    if (recv(STDIN_FILENO, &request, sizeof request, 0) != sizeof request) {
        fputs("punktd: " LAUNCHER_COMMAND " is for the daemon's own use\n", stderr);
        return 2;
    }
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGCHLD);
    sigaddset(&watched, SIGTERM);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    CLEANUP(close_fd) int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, "punktd-app");

    struct error failure = {0};
    pid_t command;
    if (start_command(&request, &command, &failure) && watch_children(command, signals, &failure))
        end_children();
    if (failure.text[0])
        send(STDIN_FILENO, failure.text, strlen(failure.text), MSG_NOSIGNAL);
    return EXIT_SUCCESS;
}
