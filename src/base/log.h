// One line a message, to standard error or the journal. Any thread may log.
#pragma once

#include <syslog.h>

#include "base/util.h"

void log_message(int priority, const char *format, ...) PRINTF(2, 3);

#define log_error(...) log_message(LOG_ERR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_INFO, __VA_ARGS__)
// Shown when PUNKTD_DEBUG is set.
#define log_debug(...) log_message(LOG_DEBUG, __VA_ARGS__)
