// Makes a certificate that no authority vouches for.
#pragma once

#include <openssl/evp.h>

#include "base/error.h"

// Stores it with its key in a state file. Takes the key, which is NULL if OpenSSL could make none.
bool self_signed_store(const char *path, EVP_PKEY *key, long days, struct error *error);
