// URLs. All but the scheme, host and port may be a secret: a stream key, a passphrase, a password.
#pragma once

#include <limits.h>

#include "base/error.h"

bool is_url(const char *text);

// Fails for one that could never work, or would not do what it says. The error quotes no part of
// it.
bool url_check(const char *url, struct error *error);

// The rest take a URL that has passed the check.

// Whether we wait for the other side to call.
bool url_listens(const char *url);

// Gets a name as FFmpeg spells it, and the value as the server is to get it.
typedef void url_parameter_fn(void *data, const char *name, const char *value);

// Takes it apart into an address and options, with which FFmpeg sends each name and secret exactly.
void url_for_ffmpeg(const char *url, char address[PATH_MAX], url_parameter_fn *option, void *data);

// What may be shown of it.
void url_show(const char *url, char *text, size_t size);

// Copies a foreign message about the URL, without the words that hold a piece of its secrets.
void url_censor(const char *url, const char *message, char *text, size_t size);
