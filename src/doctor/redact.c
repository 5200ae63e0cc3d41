#include "doctor/redact.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/text.h"

enum {
    LONGEST_LINE = 4096
};

// In this order. The first group of each is what goes, unless it starts with one of `harmless`.
static const struct pattern {
    const char *expression, *mark;
    const char *harmless[8];
} patterns[] = {
    {"(\\b[a-z]+://[^ ]*)", "[url]"},
    {"(\\b(unix|tcp):[a-z]+=[^ ]*)", "[address]"},
    {"(\\B/[^ :;,()'\"]+)",
     "[path]",
     {"/dev/", "/etc/", "/lib/", "/lib64/", "/usr/", "/sys/", "/proc/"}},
    {"(\\b([0-9]{1,3}\\.){3}[0-9]{1,3})([^-.0-9]|\\.?$|\\. )", "[address]"},
    {"(([0-9a-f]{1,4}:){5,}[0-9a-f]+|(\\b[0-9a-f:]+|\\B)::[0-9a-f:]+\\b)", "[address]"},
    {"([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})", "[id]"},
};

// Returns the place behind the mark.
static char *replace(const char *line, char *start, const char *end, const char *mark)
{
    char rest[LONGEST_LINE];
    TEXT_COPY(rest, end);
    size_t room = LONGEST_LINE - (start - line);
    snprintf(start, room, "%s%s", mark, rest);
    return start + strnlen(start, strlen(mark));
}

static bool is_harmless(const struct pattern *pattern, const char *text)
{
    for (const char *const *prefix = pattern->harmless; *prefix; prefix++) {
        if (strncmp(text, *prefix, strlen(*prefix)) == 0)
            return true;
    }
    return false;
}

static void hide_pattern(char *line, const struct pattern *pattern)
{
    regex_t regex;
    regmatch_t found[2];
    if (regcomp(&regex, pattern->expression, REG_EXTENDED | REG_ICASE) != 0)
        abort();
    for (char *at = line; regexec(&regex, at, ARRAY_SIZE(found), found, 0) == 0;) {
        char *start = at + found[1].rm_so, *end = at + found[1].rm_eo;
        at = is_harmless(pattern, start) ? end : replace(line, start, end, pattern->mark);
    }
    regfree(&regex);
}

// Only where it is a whole word, since a name may be as short as a letter.
static void hide_word(char *line, const char *word, const char *mark)
{
    for (char *at = line; word && *word && (at = strstr(at, word));) {
        char *end = at + strlen(word);
        bool is_whole = (at == line || !isalnum((uint8_t)at[-1])) && !isalnum((uint8_t)*end);
        at = is_whole ? replace(line, at, end, mark) : at + 1;
    }
}

static void redact(char *line)
{
    const struct passwd *user = getpwuid(getuid());
    const char *home = getenv("HOME");
    struct utsname system;
    uname(&system);
    if (home && strlen(home) > 1) // it may have spaces, at which a path seems to end
        hide_word(line, home, "/home");
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        hide_pattern(line, &patterns[i]);
    hide_word(line, system.nodename, "[host]");
    system.nodename[strcspn(system.nodename, ".")] = '\0';
    hide_word(line, system.nodename, "[host]");
    hide_word(line, user ? user->pw_name : NULL, "[user]");
    hide_word(line, getenv("USER"), "[user]");
}

// A line that is too long is cut at a space, so that no secret is left in halves.
static void copy_lines(FILE *from)
{
    char *whole = NULL, line[LONGEST_LINE];
    for (size_t size = 0; getline(&whole, &size, from) >= 0; fflush(stdout)) {
        whole[strcspn(whole, "\n")] = '\0';
        TEXT_COPY(line, whole);
        if (strlen(line) < strlen(whole))
            *(strrchr(line, ' ') ? strrchr(line, ' ') : line) = '\0';
        text_make_printable(line);
        redact(line);
        puts(line);
    }
    free(whole);
}

int run_redacted(int (*function)(const void *data), const void *data)
{
    int ends[2], status = 0;
    fflush(NULL);
    pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();
    if (child < 0) {
        log_error("cannot start a process: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    if (child == 0) {
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        setvbuf(stdout, NULL, _IOLBF, 0);
        exit(function(data));
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    if (!output)
        abort();
    copy_lines(output);
    fclose(output);
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}
