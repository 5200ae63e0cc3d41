// Whoever has access under a name: Moonlight's paired devices, links for one person, and remembered
// browsers. They are kept in the state file INSTANCE.devices, as JSON.
#pragma once

#include <openssl/x509.h>

#include "base/limits.h"
#include "daemon/client/tokens.h"

typedef char device_name[48];

// The SHA-256 of a whole certificate, a token or a public key, in hexadecimal.
struct fingerprint {
    char text[65];
};

enum device_kind {
    DEVICE_MOONLIGHT,
    DEVICE_LINK,
    DEVICE_BROWSER,
    DEVICE_KINDS
};

// Times are in seconds since 1970, and 0 is never.
struct device {
    enum device_kind kind;
    device_name name; // no two are the same, in any case
    struct fingerprint fingerprint;
    int64_t last_seen, expires;
    enum role role;          // not Moonlight's, whose rights the config sets
    struct token token;      // a link's
    struct fingerprint link; // of the token that a browser came with: it lasts as long as that
};

// Starts zeroed. Removing a device invalidates pointers to the others.
struct devices {
    char path[PATH_MAX]; // empty: they have not been loaded
    struct device list[DEVICES_MAX];
    int count;
    bool has_news; // that is not in the file

    // Optional: is told of a device that is about to be revoked.
    void (*revoked)(void *data, const struct device *device);
    void *data;
};

// Empty, which matches none, for NULL.
struct fingerprint fingerprint_of(const X509 *certificate);
struct fingerprint fingerprint_of_text(const char *text);
bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b);

const char *device_kind_name(enum device_kind kind);
bool device_name_check(const char *name, struct error *error);

// Does nothing once it has succeeded.
bool devices_load(struct devices *devices, const char *instance, struct error *error);

// Neither finds one that has expired.
struct device *devices_find(struct devices *devices, const struct fingerprint *fingerprint);
struct device *devices_find_named(struct devices *devices, const char *name);

// It takes the place of one with the same fingerprint. A number is added to a name that another
// has. Returns NULL, with nothing changed, unless that could be stored.
struct device *devices_add(struct devices *devices, const struct device *wanted,
                           struct error *error);
// Also a link's browsers. They are gone for this run, even if that cannot be stored.
bool devices_revoke(struct devices *devices, const char *name, struct error *error);

void devices_drop_expired(struct devices *devices);
// Drops the browsers whose link is neither among these nor among the devices.
void devices_drop_orphans(struct devices *devices, const struct tokens *tokens);

// Clients ask every few seconds, and a disk may be slow, so the time is stored only with the next
// change, or when they are finished.
void devices_note_seen(struct devices *devices, const struct fingerprint *fingerprint);
void devices_finish(struct devices *devices);
