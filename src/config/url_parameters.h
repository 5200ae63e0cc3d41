// What follows the ? of an SRT or UDP URL. FFmpeg would pass over a name that it does not know,
// such as a misspelt passphrase, and each of its versions decodes values in another way.
#pragma once

#include "base/error.h"

// Gets the name as FFmpeg spells it, and the value with its %XX decoded.
typedef void url_parameter_fn(void *data, const char *name, const char *value);

// Calls `take`, unless that is NULL, for each parameter. Fails for one that is unknown, repeated or
// malformed, and whenever the URL reads as encrypted and would not be. The error quotes no value.
bool url_parameters_read(const char *url, url_parameter_fn *take, void *data, struct error *error);
