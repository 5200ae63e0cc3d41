// The certificate for TLS: the user's own, or one that punktd makes and keeps in the state file
// INSTANCE.pem, with its key.
#pragma once

#include "config/config.h"

// All empty: no TLS.
struct certificate {
    char chain_path[PATH_MAX], key_path[PATH_MAX];
    char fingerprint[3 * 32]; // SHA-256, as browsers show it
    uint8_t issuers[32];      // a digest of the rest of its chain
    char name[256];           // the host for the link, if the user's own names one
    bool is_generated;
    bool is_local; // it is served on loopback alone
};

// Finds and checks the one that the config asks for, if any. A generated one is replaced when it is
// about to expire.
bool certificate_prepare(struct certificate *certificate, const struct config *config,
                         const char *instance, struct error *error);

// Whether a client would be sent the same.
bool certificate_equal(const struct certificate *a, const struct certificate *b);
