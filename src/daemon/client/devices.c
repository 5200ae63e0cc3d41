#include "daemon/client/devices.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>

#include "base/log.h"
#include "base/state.h"
#include "base/text.h"

enum {
    SUFFIX_ROOM = sizeof "-256" - 1
};

static const struct {
    const char *name;
    const char *field; // that has the credential in the file, and so tells the kind
} kinds[DEVICE_KINDS] = {
    [DEVICE_MOONLIGHT] = {"moonlight", "certificate"},
    [DEVICE_LINK] = {"link", "token"},
    [DEVICE_BROWSER] = {"browser", "key"},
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

struct fingerprint fingerprint_of_text(const char *text)
{
    struct fingerprint fingerprint = {""};
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    if (*text && EVP_Digest(text, strlen(text), digest, &size, EVP_sha256(), NULL))
        OPENSSL_buf2hexstr_ex(fingerprint.text, sizeof fingerprint.text, NULL, digest, size, '\0');
    return fingerprint;
}

bool fingerprint_equal(const struct fingerprint *a, const struct fingerprint *b)
{
    return a->text[0] && strcmp(a->text, b->text) == 0;
}

const char *device_kind_name(enum device_kind kind)
{
    return kinds[kind].name;
}

bool device_name_check(const char *name, struct error *error)
{
    char printable[sizeof(device_name) - SUFFIX_ROOM];
    TEXT_COPY(printable, name);
    text_make_printable(printable);
    json_auto_t *as_utf8 = json_string(name);
    return (as_utf8 && *name && *name != '-' && strcmp(text_trim(printable), name) == 0) ||
           fail(error, "expected a name of at most %zu bytes of plain text, with no - at its start",
                sizeof printable - 1);
}

static bool read_device(struct device *device, json_t *entry)
{
    enum device_kind kind = DEVICE_MOONLIGHT;
    while (kind < DEVICE_BROWSER && !json_object_get(entry, kinds[kind].field))
        kind++;
    const char *name = NULL, *credential = NULL, *rights = "", *link = "";
    json_int_t last_seen = 0, expires = 0;
    if (json_unpack(entry, "{ss ss sI s?s s?I s?s}", "name", &name, kinds[kind].field, &credential,
                    "last_seen", &last_seen, "rights", &rights, "expires", &expires, "link", &link))
        return false;
    // Cut short within a character, it could not be stored again.
    if (strlen(name) >= sizeof device->name || strlen(link) >= sizeof device->link.text ||
        strlen(credential) >= sizeof device->fingerprint.text)
        return false;
    *device = (struct device){
        .kind = kind,
        .last_seen = last_seen,
        .expires = expires,
        .role = strcmp(rights, role_name(ROLE_CONTROL)) == 0 ? ROLE_CONTROL : ROLE_VIEW,
    };
    TEXT_COPY(device->name, name);
    TEXT_COPY(device->link.text, link);
    if (kind == DEVICE_LINK) {
        device->token = token_from_text(credential);
        device->fingerprint = fingerprint_of_text(device->token.text);
    } else {
        TEXT_COPY(device->fingerprint.text, credential);
    }
    return device->fingerprint.text[0];
}

static json_t *write_device(const struct device *device)
{
    const char *credential =
        device->kind == DEVICE_LINK ? device->token.text : device->fingerprint.text;
    return json_pack("{ss ss sI ss* so* ss*}", "name", device->name, kinds[device->kind].field,
                     credential, "last_seen", (json_int_t)device->last_seen, "rights",
                     device->kind == DEVICE_MOONLIGHT ? NULL : role_name(device->role), "expires",
                     device->expires ? json_integer(device->expires) : NULL, "link",
                     device->link.text[0] ? device->link.text : NULL);
}

bool devices_load(struct devices *devices, const char *instance, struct error *error)
{
    char path[PATH_MAX];
    if (devices->path[0])
        return true;
    if (!state_path(instance, "devices", path, error))
        return fail(error, "cannot keep devices and links: %s", error->text);
    state_keep_private(path);
    bool is_missing = access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    json_auto_t *list = is_missing ? json_array() : json_load_file(path, 0, NULL);
    size_t count = json_array_size(list);
    bool is_valid = json_is_array(list) && count <= DEVICES_MAX;
    for (size_t i = 0; is_valid && i < count; i++)
        is_valid = read_device(&devices->list[i], json_array_get(list, i));
    if (!is_valid)
        return fail(error,
                    "cannot read the devices and links in %.600s: restore it, or remove it and add "
                    "them again",
                    path);
    devices->count = (int)count;
    TEXT_COPY(devices->path, path);
    return true;
}

static bool store(struct devices *devices, struct error *error)
{
    json_auto_t *list = json_array();
    for (int i = 0; i < devices->count; i++)
        json_array_append_new(list, write_device(&devices->list[i]));
    char *text = json_dumps(list, JSON_INDENT(2));
    bool is_stored = text ? state_store(devices->path, text, error) : fail(error, "out of memory");
    free(text);
    devices->has_news = !is_stored;
    return is_stored || fail(error, "cannot store the devices and links: %s", error->text);
}

static bool has_expired(const struct device *device)
{
    return device->expires && device->expires <= time(NULL);
}

struct device *devices_find(struct devices *devices, const struct fingerprint *fingerprint)
{
    for (struct device *each = devices->list; each < devices->list + devices->count; each++) {
        if (fingerprint_equal(&each->fingerprint, fingerprint) && !has_expired(each))
            return each;
    }
    return NULL;
}

struct device *devices_find_named(struct devices *devices, const char *name)
{
    for (struct device *each = devices->list; each < devices->list + devices->count; each++) {
        if (strcasecmp(each->name, name) == 0 && !has_expired(each))
            return each;
    }
    return NULL;
}

static void drop(struct devices *devices, int index)
{
    struct device *device = &devices->list[index];
    memmove(device, device + 1, (--devices->count - index) * sizeof *device);
    devices->has_news = true;
}

void devices_drop_expired(struct devices *devices)
{
    for (int i = devices->count - 1; i >= 0; i--) {
        if (has_expired(&devices->list[i]))
            drop(devices, i);
    }
}

void devices_drop_orphans(struct devices *devices, const struct tokens *tokens)
{
    struct fingerprint control = fingerprint_of_text(tokens->of[ROLE_CONTROL].text),
                       view = fingerprint_of_text(tokens->of[ROLE_VIEW].text);
    for (int i = devices->count - 1; i >= 0; i--) {
        const struct fingerprint *link = &devices->list[i].link;
        if (devices->list[i].kind == DEVICE_BROWSER && !fingerprint_equal(link, &control) &&
            !fingerprint_equal(link, &view) && !devices_find(devices, link))
            drop(devices, i);
    }
}

struct device *devices_add(struct devices *devices, const struct device *wanted,
                           struct error *error)
{
    devices_drop_expired(devices);
    struct device *device = devices_find(devices, &wanted->fingerprint);
    if (!device && devices->count == DEVICES_MAX) {
        error_set(error, "there are %d devices and links, the limit: punktd revoke makes room",
                  DEVICES_MAX);
        return NULL;
    }
    struct device added = *wanted;
    const struct device *namesake = NULL;
    for (int i = 2; (namesake = devices_find_named(devices, added.name)) && namesake != device;
         i++) {
        TEXT_COPY(added.name, wanted->name);
        text_append(added.name, sizeof added.name, "-%d", i);
    }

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

bool devices_revoke(struct devices *devices, const char *name, struct error *error)
{
    const struct device *named = devices_find_named(devices, name);
    if (!named)
        return fail(error, "no device or link is called \"%.64s\": punktd clients lists them",
                    name);
    struct fingerprint revoked = named->fingerprint;
    for (int i = devices->count - 1; i >= 0; i--) {
        const struct device *each = &devices->list[i];
        if (!fingerprint_equal(&each->fingerprint, &revoked) &&
            !fingerprint_equal(&each->link, &revoked))
            continue;
        log_info("revoked \"%s\"", each->name);
        if (devices->revoked)
            devices->revoked(devices->data, each);
        drop(devices, i);
    }
    return store(devices, error) ||
           fail(error, "%s; it is revoked only until punktd restarts", error->text);
}

void devices_note_seen(struct devices *devices, const struct fingerprint *fingerprint)
{
    struct device *device = devices_find(devices, fingerprint);
    if (!device)
        return;
    device->last_seen = time(NULL);
    devices->has_news = true;
}

void devices_finish(struct devices *devices)
{
    struct error error;
    if (devices->has_news && !store(devices, &error))
        log_warning("%s", error.text);
}
