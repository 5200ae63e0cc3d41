// What the fuzz targets share: their entry, their checks, and numbers made of the input's bytes.
#pragma once

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/limits.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

// The log is shut out while fuzzing. The stack that libFuzzer prints names the line.
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

struct input {
    const uint8_t *next;
    size_t left;
};

// An input that has run out gives zeros.
static inline uint8_t take_byte(struct input *input)
{
    if (!input->left)
        return 0;
    input->left--;
    return *input->next++;
}

// Mostly small, so that sizes and offsets often fit each other. Else at an edge, or anything.
static inline uint32_t take_number(struct input *input)
{
    static const uint32_t edges[] = {1023,       1024,       1025,       4096,       8192,
                                     8193,       65536,      0x40000000, 0x7ffffffc, 0x7fffffff,
                                     0x80000000, 0xfffffff8, 0xfffffffc, 0xffffffff};
    enum {
        FIRST_EDGE = 254 - ARRAY_SIZE(edges)
    };
    uint8_t first = take_byte(input);
    if (first < 254)
        return first < FIRST_EDGE ? first : edges[first - FIRST_EDGE];
    uint32_t number = 0;
    for (int i = 0; i < (first == 254 ? 2 : 4); i++)
        number = number << 8 | take_byte(input);
    return number;
}

// A picture's width or height.
static inline int take_side(struct input *input)
{
    return clamp_int((int)take_number(input), PICTURE_MIN, PICTURE_MAX);
}

// Fills a block with one byte, and then its start with some numbers.
static inline void take_block(struct input *input, void *block, size_t size)
{
    memset(block, take_byte(input), size);
    size_t count = take_byte(input) % 64;
    for (size_t i = 0; i < count && (i + 1) * sizeof(uint32_t) <= size; i++)
        ((uint32_t *)block)[i] = take_number(input);
}

// Up to the next line break. The caller frees it.
static inline char *take_line(struct input *input)
{
    const uint8_t *end = memchr(input->next, '\n', input->left);
    size_t length = end ? (size_t)(end - input->next) : input->left;
    char *line = strndup((const char *)input->next, length);
    input->next += length;
    input->left -= length;
    take_byte(input);
    return line;
}

struct memory_file {
    int fd; // the caller closes it
    char path[32];
};

static inline struct memory_file file_with(const void *bytes, size_t size)
{
    struct memory_file file = {memfd_create("fuzz", MFD_CLOEXEC)};
    REQUIRE(write(file.fd, bytes, size) == (ssize_t)size);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

// For a parser to fill in: all of it is wrong until then.
static inline struct error spoilt_error(void)
{
    struct error error;
    memset(error.text, 'x', sizeof error.text);
    return error;
}

#define IS_STRING(array) (memchr(array, '\0', sizeof(array)) != NULL)

static inline bool is_explained(const struct error *error)
{
    return IS_STRING(error->text) && error->text[0];
}
