// One line of input: a command and its options (`key=value`, `key=1,2,3`), with tabs between.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    REQUEST_MAX_OPTIONS = 32
};

struct request {
    const char *command;
    size_t count;
    struct request_option {
        const char *key, *value;
        bool used;
    } options[REQUEST_MAX_OPTIONS];
};

// The request points into the line, which it cuts up.
void request_parse(struct request *request, char *line);

// Fails when the command never asked for an option, so that a misspelt one cannot pass unseen.
void request_finish(const struct request *request);

const char *request_text(struct request *request, const char *key, const char *fallback);
int64_t request_integer(struct request *request, const char *key, int64_t fallback);
double request_real(struct request *request, const char *key, double fallback);

// Reads up to `limit` integers and returns how many there were.
size_t request_list(struct request *request, const char *key, int64_t *values, size_t limit);

// Reads exactly `count` integers. Returns false and leaves them alone when the key is absent.
bool request_tuple(struct request *request, const char *key, int64_t *values, size_t count);

// Reads the file that the key names, which must hold `size` bytes. The caller frees the result.
// Returns NULL when the key is absent.
void *request_file(struct request *request, const char *key, size_t size);
