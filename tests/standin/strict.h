// What all stand-ins share: faults on request, a log of calls, live handles, and the abort when a
// client breaks a rule. Each library has a copy of its own. The environment drives it:
//
//   STANDIN_FAIL   Faults, separated by commas: CALL=CODE, CALL=hang or CALL=crash. With @N behind
//                  it, only the Nth call in a process fails; with @N+, that one and all later ones.
//   STANDIN_BUSY   A path. CALL=sleep and CALL=spin only wait, in that way, while another process
//                  has this file locked: a GPU that a game fills, or much to compute.
//   STANDIN_ARMED  A path. A fault strikes only if this file exists, and removes it. So it strikes
//                  once among all processes, and at a time of the test's choosing.
//   STANDIN_LOG    A path. Every call appends a line: PID CALL KEY=VALUE...
//
// A call's name has no _v2 in either place.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

// Opens a driver's function, which gives the call its name. Until that returns, the library's one
// lock is held, which all the functions below need. `fault` is the code to fail with, or 0.
#define STRICT_CALL() \
    const int fault __attribute__((cleanup(strict_leave), unused)) = strict_enter(__func__)
int strict_enter(const char *call);
void strict_leave(const int *fault);

// Adds KEY=VALUE pairs to the current call's line in the log.
void strict_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Prints "stand-in violation: CALL: ...", logs it as the call `violation`, and aborts.
_Noreturn void strict_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition, ...) ((condition) ? (void)0 : strict_violation(__VA_ARGS__))

// A number from the environment, decimal or 0x.
long strict_setting(const char *name, long otherwise);

// Handles are zeroed objects that remember their kind, in words, and their owner. Destroying one
// that still owns another is a leak, and so a violation.
void *handle_create(const char *kind, size_t size, const void *owner);
void handle_destroy(void *handle);
// Returns `handle`, which must be live, of this kind and this owner's.
void *handle_check(const char *kind, const void *handle, const void *owner);
// Walks the live handles of a kind, newest first. Start with NULL; NULL ends it.
void *handle_next(const char *kind, const void *previous);
