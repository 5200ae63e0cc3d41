#include "daemon/moonlight/devices.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "base/log.h"
#include "base/state.h"
#include "base/text.h"

#define LAYOUT "{ss ss sI}"

enum {
    SUFFIX_ROOM = sizeof "-256" - 1
};

struct fingerprint fingerprint_of(const X509 *certificate)
{
    struct fingerprint fingerprint = {""};
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (certificate && X509_digest(certificate, EVP_sha256(), digest, &size))
        OPENSSL_buf2hexstr_ex(fingerprint.text, sizeof fingerprint.text, NULL, digest, size, '\0');
    return fingerprint;
}

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b)
{
    return a->text[0] && strcmp(a->text, b->text) == 0;
}

static bool read_device(struct device *device, json_t *entry)
{
    const char *name = NULL, *fingerprint = NULL;
    json_int_t last_seen = 0;
    if (json_unpack(entry, LAYOUT, "name", &name, "certificate", &fingerprint, "last_seen",
                    &last_seen) != 0)
        return false;
    TEXT_COPY(device->name, name);
    TEXT_COPY(device->fingerprint.text, fingerprint);
    device->last_seen = last_seen;
    return true;
}

bool devices_load(struct devices *devices, const char *instance, struct error *error)
{
    char path[PATH_MAX];
    if (devices->path[0])
        return true;
    if (!state_path(instance, "devices", path, error))
        return fail(error, "cannot keep paired devices: %s", error->text);
    state_keep_private(path);
    json_auto_t *list =
        access(path, F_OK) != 0 && errno == ENOENT ? json_array() : json_load_file(path, 0, NULL);
    size_t count = json_array_size(list);
    bool is_valid = json_is_array(list) && count <= DEVICES_MAX;
    for (size_t i = 0; is_valid && i < count; i++)
        is_valid = read_device(&devices->list[i], json_array_get(list, i));
    if (!is_valid)
        return fail(
            error,
            "cannot read the paired devices in %.600s: restore it, or remove it and pair again",
            path);
    devices->count = (int)count;
    TEXT_COPY(devices->path, path);
    return true;
}

static bool store(struct devices *devices, struct error *error)
{
    json_auto_t *list = json_array();
    for (const struct device *each = devices->list; each < devices->list + devices->count; each++)
        json_array_append_new(list, json_pack(LAYOUT, "name", each->name, "certificate",
                                              each->fingerprint.text, "last_seen",
                                              (json_int_t)each->last_seen));
    char *text = json_dumps(list, JSON_INDENT(2));
    bool is_stored = text ? state_store(devices->path, text, error) : fail(error, "out of memory");
    free(text);
    devices->has_news = !is_stored;
    return is_stored || fail(error, "cannot store the paired devices: %s", error->text);
}

struct device *devices_find(struct devices *devices, const struct fingerprint *fingerprint)
{
    for (int i = 0; i < devices->count; i++) {
        if (fingerprint_equal(&devices->list[i].fingerprint, fingerprint))
            return &devices->list[i];
    }
    return NULL;
}

struct device *devices_find_named(struct devices *devices, const char *name)
{
    for (int i = 0; i < devices->count; i++) {
        if (strcasecmp(devices->list[i].name, name) == 0)
            return &devices->list[i];
    }
    return NULL;
}

bool device_name_is_valid(const char *name)
{
    char printable[sizeof(device_name) - SUFFIX_ROOM];
    TEXT_COPY(printable, name);
    text_make_printable(printable);
    json_auto_t *as_utf8 = json_string(name);
    return as_utf8 && *name && *name != '-' && strcmp(text_trim(printable), name) == 0;
}

struct device *devices_add(struct devices *devices, const struct fingerprint *fingerprint,
                           const char *name, struct error *error)
{
    struct device *device = devices_find(devices, fingerprint);
    if (!device && devices->count == DEVICES_MAX) {
        error_set(error, "%d devices are paired, which is the limit: punktd revoke makes room",
                  DEVICES_MAX);
        return NULL;
    }
    struct device added = {.fingerprint = *fingerprint, .last_seen = time(NULL)};
    TEXT_COPY(added.name, name);
    const struct device *namesake = NULL;
    for (int i = 2; (namesake = devices_find_named(devices, added.name)) && namesake != device; i++)
        snprintf(added.name, sizeof added.name, "%s-%d", name, i);

    int count_before = devices->count;
    device = device ? device : &devices->list[devices->count++];
    struct device before = *device;
    *device = added;
    if (store(devices, error))
        return device;
    *device = before;
    devices->count = count_before;
    return NULL;
}

bool devices_remove(struct devices *devices, struct device *device, struct error *error)
{
    memmove(device, device + 1, (devices->list + --devices->count - device) * sizeof *device);
    return store(devices, error);
}

void devices_note_seen(struct devices *devices, struct device *device)
{
    device->last_seen = time(NULL);
    devices->has_news = true;
}

void devices_finish(struct devices *devices)
{
    struct error error;
    if (devices->has_news && !store(devices, &error))
        log_warning("%s", error.text);
}
