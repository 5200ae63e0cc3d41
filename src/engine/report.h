// The engine's reports to the daemon, and its crash page. Any thread may call.
#pragma once

#include <stdatomic.h>

#include "engine/protocol.h"

// They go with every report.
extern struct engine_counts {
    atomic_uint_fast64_t captured, dropped, refused;
} engine_counts;

// `stream` is 0 for the engine as a whole.
void report_send(enum report_type type, uint32_t stream, const void *body, size_t size);
void report_text(enum report_type type, uint32_t stream, const char *text);
void report_packet(uint32_t stream, const struct packet_report *header, const void *data,
                   size_t size);
void report_cursor(const struct cursor_report *header, const void *pixels, size_t size);

// Sends REPORT_FAILED or REPORT_FATAL and ends the process on the spot. A driver that has failed
// may hang when it is asked to clean up, and the kernel does that better.
_Noreturn void report_and_exit(enum report_type type, const char *culprit,
                               const struct error *error);

// Maps the daemon's page, and from now on notes there where a fatal signal strikes.
bool crash_page_open(void);
// For the capture thread and the encode threads, before they call into a route or an encoder; ""
// once they are back. The name is a constant. For the capture thread's watchdog, it is a setup.
void crash_page_enter(const char *name);
