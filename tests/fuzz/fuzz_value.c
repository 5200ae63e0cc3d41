// Every kind of value takes the input, or explains and changes nothing. What it took, it formats
// as text that means the same.
#include "config/keys.h"
#include "fuzz.h"

static void try_key(const struct key *key, const char *text)
{
    uint8_t *field = allocate(key->size), *again = allocate(key->size);
    struct error error = spoilt_error();
    if (key->type->parse(key, text, field, &error)) {
        char formatted[PATH_MAX];
        key->type->format(field, formatted, sizeof formatted);
        REQUIRE(key->type->parse(key, formatted, again, &error));
    } else {
        REQUIRE(is_explained(&error));
    }
    REQUIRE(memcmp(field, again, key->size) == 0);
    free(field);
    free(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = take_line(&(struct input){bytes, size});
    for (size_t i = 0; i < config_key_count; i++) {
        if (i == 0 || config_keys[i].type != config_keys[i - 1].type)
            try_key(&config_keys[i], text);
    }
    free(text);
    return 0;
}
