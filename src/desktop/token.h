// The portal's restore token, which stands for a permission that was given once. It is kept in
// $XDG_STATE_HOME/punktd/INSTANCE.token, with a line that says what it is a permission for.
#pragma once

#include "base/error.h"

typedef char restore_token[256];

// Leaves `token` empty if there is none for this `purpose`.
void token_load(const char *instance, const char *purpose, restore_token token);

// Whenever the power fails, the file holds either the old token or the new one.
bool token_store(const char *instance, const char *purpose, const char *token, struct error *error);

// That there was none is no failure.
bool token_forget(const char *instance, struct error *error);
