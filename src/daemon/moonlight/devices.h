// The devices that have paired. They are kept in the state file INSTANCE.devices, as JSON.
#pragma once

#include <openssl/x509.h>

#include "base/error.h"
#include "base/limits.h"

typedef char device_name[48];

// The SHA-256 of a whole certificate, in hexadecimal.
struct fingerprint {
    char text[65];
};

struct device {
    device_name name; // no two are the same, in any case
    struct fingerprint fingerprint;
    int64_t last_seen; // in seconds since 1970
};

// Starts zeroed. A device moves when another is removed.
struct devices {
    char path[PATH_MAX]; // empty: they have not been loaded
    struct device list[DEVICES_MAX];
    int count;
    bool has_news; // that is not in the file
};

// Empty, which matches none, for NULL.
struct fingerprint fingerprint_of(const X509 *certificate);
bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b);

// Does nothing the second time.
bool devices_load(struct devices *devices, const char *instance, struct error *error);

struct device *devices_find(struct devices *devices, const struct fingerprint *fingerprint);
struct device *devices_find_named(struct devices *devices, const char *name);

bool device_name_is_valid(const char *name);

// One that is there already takes the name. A number is added to a name that another has. Returns
// NULL, with nothing changed, unless that could be stored.
struct device *devices_add(struct devices *devices, const struct fingerprint *fingerprint,
                           const char *name, struct error *error);
// It is gone for this run, even if that cannot be stored.
bool devices_remove(struct devices *devices, struct device *device, struct error *error);

// Clients ask every few seconds, and a disk may be slow, so the time is stored only with the next
// change, or when they are finished.
void devices_note_seen(struct devices *devices, struct device *device);
void devices_finish(struct devices *devices);
