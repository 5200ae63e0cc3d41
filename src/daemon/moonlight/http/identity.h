// The host's certificate and key, in the state file INSTANCE.moonlight.pem. Clients pin it when
// they pair, so it is never replaced.
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

struct identity {
    SSL_CTX *tls; // NULL: it has not been loaded. Lets any client in, with or without a certificate
    X509 *certificate;
    EVP_PKEY *key;
    char uuid[37];
};

// Makes it the first time.
bool identity_load(struct identity *identity, const char *instance, struct error *error);
void identity_finish(struct identity *identity);
