// One line a message, to standard error or the journal. Any thread may log.
#pragma once

#include <syslog.h>

#include "base/util.h"

void log_message(int priority, const char *file, int line, const char *format, ...) PRINTF(4, 5);

#define log_error(...) log_message(LOG_ERR, __FILE__, __LINE__, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __FILE__, __LINE__, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __FILE__, __LINE__, __VA_ARGS__)
// Shown when PUNKTD_DEBUG is set.
#define log_debug(...) log_message(LOG_DEBUG, __FILE__, __LINE__, __VA_ARGS__)

enum log_field {
    LOG_INSTANCE,
    LOG_STATE,
    LOG_ROUTE,
    LOG_ENCODER,
    LOG_FIELD_COUNT
};

// In the journal, every later message of this process has the field. An empty value removes it.
void log_set_field(enum log_field field, const char *value);
