#include "desktop/token.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/state.h"

#define ENDING "token"

void token_load(const char *instance, const char *purpose, restore_token token)
{
    char path[PATH_MAX], stored_purpose[128];
    struct error none;
    FILE *file = state_path(instance, ENDING, path, &none) ? fopen(path, "re") : NULL;
    if (!file || fscanf(file, "%255[!-~]\n%127[^\n]", token, stored_purpose) != 2 ||
        strcmp(stored_purpose, purpose) != 0)
        token[0] = '\0';
    if (file)
        fclose(file);
}

bool token_store(const char *instance, const char *purpose, const char *token, struct error *error)
{
    char path[PATH_MAX], text[1024];
    snprintf(text, sizeof text, "%s\n%s\n", token, purpose);
    return state_path(instance, ENDING, path, error) && state_store(path, text, error);
}

bool token_forget(const char *instance, struct error *error)
{
    char path[PATH_MAX];
    return state_path(instance, ENDING, path, error) &&
           (unlink(path) == 0 || errno == ENOENT ||
            fail(error, "%.600s: %s", path, strerror(errno)));
}
