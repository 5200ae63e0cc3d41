// What every unit test starts with.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

// cmocka has a `fail` of its own.
#include <cmocka.h>
#undef fail
#undef fail_msg
#define fail_msg(...) \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), abort())

#include "base/error.h"

#define TEST(name) static void name(UNUSED void **state)

// For a call that takes `&error`.
#define assert_works(call)                         \
    do {                                           \
        struct error error = {0};                  \
        if (!(call))                               \
            fail_msg("%s: %s", #call, error.text); \
    } while (0)

// The same numbers on every machine. Seed it with anything but 0.
static inline uint32_t random_word(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 32);
}

// From `low` to `high`, both included.
static inline int random_int(uint64_t *seed, int low, int high)
{
    return low + (int)(random_word(seed) % (uint32_t)(high - low + 1));
}

// A program's argument, if it has one, names the cases to run.
#define RUN_TESTS(tests, argc, argv)                        \
    (cmocka_set_test_filter((argc) > 1 ? (argv)[1] : NULL), \
     cmocka_run_group_tests(tests, NULL, NULL))
