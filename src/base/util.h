// Small things that every folder uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(string, first) __attribute__((format(printf, string, first)))
#define UNUSED __attribute__((unused))
// Calls function(&variable) when the variable goes out of scope.
#define CLEANUP(function) __attribute__((cleanup(function)))

// A zeroed object. A process that cannot get a few bytes has no useful way to go on, so this
// aborts; pictures and other large blocks are allocated with a check instead.
#define NEW(type) ((type *)allocate(sizeof(type)))

static inline void *or_abort(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

static inline void *allocate(size_t size)
{
    return or_abort(calloc(1, size));
}

static inline int min_int(int a, int b)
{
    return a < b ? a : b;
}

static inline int max_int(int a, int b)
{
    return a > b ? a : b;
}

static inline int clamp_int(int value, int low, int high)
{
    return min_int(max_int(value, low), high);
}

// `step` is a power of two.
static inline int align_down(int value, int step)
{
    return value & -step;
}

static inline int align_up(int value, int step)
{
    return align_down(value + step - 1, step);
}

static inline void close_fd(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
