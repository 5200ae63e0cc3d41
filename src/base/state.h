// What punktd keeps between runs: files in $XDG_STATE_HOME/punktd that only its user can read.
#pragma once

#include <limits.h>

#include "base/error.h"

// The file INSTANCE.ENDING there.
bool state_path(const char *instance, const char *ending, char path[PATH_MAX], struct error *error);

// Makes the folders. Whenever the power fails, the file holds either the old text or the new one.
bool state_store(const char *path, const char *text, struct error *error);

// For a secret that a copy or a backup has left open to others: warns, and closes it again.
void state_keep_private(const char *path);
