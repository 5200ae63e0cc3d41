// The secrets in the links. They are kept in the state file INSTANCE.links, as lines of ROLE TOKEN.
#pragma once

#include "base/error.h"

enum role {
    ROLE_CONTROL,
    ROLE_VIEW,
    ROLE_NONE,
    ROLE_COUNT = ROLE_NONE
};

enum {
    TOKEN_LENGTH = 48 // hexadecimal digits, which no chat program takes for punctuation
};

// Text that has not a token's length leaves it all zero, which matches none.
struct token {
    char text[TOKEN_LENGTH + 1];
};

#define LIFETIME_MAX (3650LL * 24 * 3600) // in seconds

struct tokens {
    struct token of[ROLE_COUNT];
};

const char *role_name(enum role role);

struct token token_from_text(const char *text);

bool token_generate(struct token *token, struct error *error);

// From a file that holds nothing else but white space. The error quotes none of it.
bool token_read(struct token *token, const char *path, struct error *error);

// How long a link is to last, as people write it: "2h", "1h 30min", "7 days".
bool lifetime_parse(int64_t *seconds, const char *text, struct error *error);

// Makes them the first time. If they cannot be stored, it warns: they then last for this run.
bool tokens_load(struct tokens *tokens, const char *instance, struct error *error);

// Replaces the token of this role, and that of the lesser one. After a failure nothing has changed.
bool tokens_rotate(struct tokens *tokens, enum role role, const char *instance,
                   struct error *error);
