// The producer has one way to handle an error: it says so and ends.
#pragma once

#include <stddef.h>

// Prints "error MESSAGE" as the reply to the current command and exits with 1.
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Returns the result of a system call, or fails with errno's text when it is negative.
int must(int result, const char *call);

// Zeroed memory. Never NULL.
void *allocate(size_t size);
