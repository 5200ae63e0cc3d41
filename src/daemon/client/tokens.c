#include "daemon/client/tokens.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

#include "base/home.h"
#include "base/log.h"
#include "base/state.h"
#include "base/text.h"
#include "config/values.h"

#define ENDING "links"

const char *role_name(enum role role)
{
    return role == ROLE_CONTROL ? "control" : "view";
}

struct token token_from_text(const char *text)
{
    struct token token = {0};
    if (strlen(text) == TOKEN_LENGTH)
        TEXT_COPY(token.text, text);
    return token;
}

bool token_generate(struct token *token, struct error *error)
{
    unsigned char bytes[TOKEN_LENGTH / 2];
    return (RAND_priv_bytes(bytes, sizeof bytes) == 1 &&
            OPENSSL_buf2hexstr_ex(token->text, sizeof token->text, NULL, bytes, sizeof bytes, 0)) ||
           fail(error, "cannot make a token: the system gives no random numbers");
}

static bool generate(struct tokens *tokens, enum role first, struct error *error)
{
    for (enum role role = first; role < ROLE_COUNT; role++) {
        if (!token_generate(&tokens->of[role], error))
            return false;
    }
    return true;
}

bool token_read(struct token *token, const char *path, struct error *error)
{
    char expanded[PATH_MAX], text[64] = "", rest[2];
    FILE *file = home_expand(expanded, path) ? fopen(expanded, "re") : NULL;
    if (!file)
        return fail(error, "%.600s: %s", path, strerror(errno));
    bool is_alone = fscanf(file, " %63[0-9A-Fa-f] %1s", text, rest) == 1;
    fclose(file);
    *token = token_from_text(text);
    return (is_alone && token->text[0]) ||
           fail(error, "expected %d hexadecimal digits in %.600s, as openssl rand -hex %d makes",
                TOKEN_LENGTH, path, TOKEN_LENGTH / 2);
}

bool lifetime_parse(int64_t *seconds, const char *text, struct error *error)
{
    double sum = duration_of(text);
    if (sum < 1 || sum > LIFETIME_MAX)
        return fail(error, "expected a time from 1s to 3650d, such as 30min, 2h or 7d");
    *seconds = (int64_t)sum;
    return true;
}

static bool store(const struct tokens *tokens, const char *instance, struct error *error)
{
    char path[PATH_MAX], text[256] = "";
    for (enum role role = 0; role < ROLE_COUNT; role++)
        text_append(text, sizeof text, "%s %s\n", role_name(role), tokens->of[role].text);
    return state_path(instance, ENDING, path, error) && state_store(path, text, error);
}

static bool read_tokens(struct tokens *tokens, FILE *file)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        char name[16], text[64];
        if (fscanf(file, "%15s %63[0-9A-Fa-f]", name, text) != 2 ||
            strcmp(name, role_name(role)) != 0 || strlen(text) != TOKEN_LENGTH)
            return false;
        tokens->of[role] = token_from_text(text);
    }
    return true;
}

bool tokens_load(struct tokens *tokens, const char *instance, struct error *error)
{
    char path[PATH_MAX];
    bool has_path = state_path(instance, ENDING, path, error);
    FILE *file = has_path ? fopen(path, "re") : NULL;
    if (file) {
        bool is_whole = read_tokens(tokens, file);
        fclose(file);
        state_keep_private(path);
        return is_whole || fail(error, "%.600s is damaged: remove it to get new links", path);
    }
    if (has_path && errno != ENOENT && errno != ENOTDIR)
        return fail(error, "cannot read the links' tokens: %.600s: %s", path, strerror(errno));
    if (!generate(tokens, ROLE_CONTROL, error))
        return false;
    if (!store(tokens, instance, error))
        log_warning("the links will change at the next start: %s", error->text);
    return true;
}

bool tokens_rotate(struct tokens *tokens, enum role role, const char *instance, struct error *error)
{
    struct tokens next = *tokens;
    if (!generate(&next, role, error) || !store(&next, instance, error))
        return fail(error, "the old links stay: %s", error->text);
    *tokens = next;
    return true;
}
