#include "base/log.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION // it would always be this file
#include <systemd/sd-journal.h>

#include "base/text.h"

enum {
    TEXT_MAX = PATH_MAX + 1024,
    FIELD_MAX = 64
};

static pthread_mutex_t fields_lock = PTHREAD_MUTEX_INITIALIZER;
static char fields[LOG_FIELD_COUNT][FIELD_MAX]; // NAME=value, or empty

void log_set_field(enum log_field field, const char *value)
{
    static const char *const names[LOG_FIELD_COUNT] = {
        [LOG_INSTANCE] = "PUNKTD_INSTANCE",
        [LOG_STATE] = "PUNKTD_STATE",
        [LOG_ROUTE] = "PUNKTD_ROUTE",
        [LOG_ENCODER] = "PUNKTD_ENCODER",
    };
    pthread_mutex_lock(&fields_lock);
    fields[field][0] = '\0';
    if (*value)
        text_append(fields[field], FIELD_MAX, "%s=%s", names[field], value);
    pthread_mutex_unlock(&fields_lock);
}

static void send_to_journal(int priority, const char *file, int line, const char *text)
{
    char message[TEXT_MAX + 8], level[24], code_file[128], code_line[24];
    char extra[LOG_FIELD_COUNT][FIELD_MAX];
    snprintf(message, sizeof message, "MESSAGE=%s", text);
    snprintf(level, sizeof level, "PRIORITY=%d", priority);
    snprintf(code_file, sizeof code_file, "CODE_FILE=%s", file);
    snprintf(code_line, sizeof code_line, "CODE_LINE=%d", line);
    pthread_mutex_lock(&fields_lock);
    memcpy(extra, fields, sizeof extra);
    pthread_mutex_unlock(&fields_lock);

    char *usual[] = {message, level, code_file, code_line, "SYSLOG_IDENTIFIER=punktd"};
    struct iovec entry[ARRAY_SIZE(usual) + LOG_FIELD_COUNT];
    int count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(entry); i++) {
        char *field = i < ARRAY_SIZE(usual) ? usual[i] : extra[i - ARRAY_SIZE(usual)];
        if (*field)
            entry[count++] = (struct iovec){field, strlen(field)};
    }
    sd_journal_sendv(entry, count);
}

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat file;
    if (!stream || fstat(STDERR_FILENO, &file) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(stream, identity) == 0;
}

void log_message(int priority, const char *file, int line, const char *format, ...)
{
    if (priority == LOG_DEBUG && !getenv("PUNKTD_DEBUG"))
        return;

    char text[TEXT_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);

    if (stderr_is_journal()) {
        send_to_journal(priority, file, line, text);
        return;
    }
    const char *label = priority == LOG_ERR       ? "error: "
                        : priority == LOG_WARNING ? "warning: "
                                                  : "";
    fprintf(stderr, "punktd: %s%s\n", label, text);
}
