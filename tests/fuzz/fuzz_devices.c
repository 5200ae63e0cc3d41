// A file of devices, or one with a token, is refused with a reason or is taken whole. Devices that
// were taken are stored so that they read back the same.
#include "base/state.h"
#include "daemon/client/devices.h"
#include "fuzz.h"

// The one state file, which is in memory.
static struct memory_file state;

bool state_path(UNUSED const char *instance, UNUSED const char *ending, char path[PATH_MAX],
                UNUSED struct error *error)
{
    memcpy(path, state.path, sizeof state.path);
    return true;
}

bool state_store(UNUSED const char *path, const char *text, UNUSED struct error *error)
{
    close(state.fd);
    state = file_with(text, strlen(text));
    return true;
}

void state_keep_private(UNUSED const char *path)
{
}

static void check_same(const struct device *a, const struct device *b)
{
    REQUIRE(a->kind == b->kind && strcmp(a->name, b->name) == 0 && a->expires == b->expires);
    REQUIRE(fingerprint_equal(&a->fingerprint, &b->fingerprint));
    REQUIRE(a->kind == DEVICE_MOONLIGHT || a->role == b->role);
    REQUIRE(strcmp(a->link.text, b->link.text) == 0);
}

static void try_devices(void)
{
    static struct devices devices, again;
    struct error error = spoilt_error();
    devices.path[0] = again.path[0] = '\0';
    if (!devices_load(&devices, "", &error)) {
        REQUIRE(is_explained(&error));
        return;
    }
    devices.has_news = true;
    devices_finish(&devices);
    REQUIRE(devices_load(&again, "", &error) && again.count == devices.count);
    for (int i = 0; i < devices.count; i++)
        check_same(&devices.list[i], &again.list[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    state = file_with(bytes, size);
    struct token token;
    struct error error = spoilt_error();
    if (token_read(&token, state.path, &error))
        REQUIRE(strlen(token.text) == TOKEN_LENGTH);
    else
        REQUIRE(is_explained(&error));
    try_devices();
    close(state.fd);
    return 0;
}
