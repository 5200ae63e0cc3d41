// A config file is refused with its place, or is within the limits and prints as one that is the
// same.
#include "base/limits.h"
#include "config/config.h"
#include "fuzz.h"

static bool load(struct config *config, const void *text, size_t size)
{
    struct memory_file file = file_with(text, size);
    const char *path = file.path;
    struct error error = spoilt_error();
    bool loaded = config_load(config, &(struct config_origin){path}, &error);
    REQUIRE(loaded || (is_explained(&error) && strncmp(error.text, path, strlen(path)) == 0));
    close(file.fd);
    return loaded;
}

static bool is_picture(struct size size)
{
    return min_int(size.width, size.height) >= PICTURE_MIN &&
           max_int(size.width, size.height) <= PICTURE_MAX;
}

static void try_file(const void *text, size_t size)
{
    struct config config, again;
    if (!load(&config, text, size))
        return;
    REQUIRE(is_picture(config_monitor_size(&config)));
    REQUIRE(!config.size.width || is_picture(config.size));
    REQUIRE(config.bitrate >= BITRATE_MIN && config.bitrate <= BITRATE_MAX);
    REQUIRE(fraction_value(config.fps) >= FPS_MIN && fraction_value(config.fps) <= FPS_MAX);

    char *printed = NULL;
    FILE *file = open_memstream(&printed, &size);
    config_print(&config, file);
    fclose(file);
    REQUIRE(load(&again, printed, size));
    REQUIRE(memcmp((const uint8_t *)&config, (const uint8_t *)&again, sizeof config) == 0);
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_file(bytes, size);

    // Most changes to a file spoil a name. As the value of a key that takes any text, the first
    // line also gets to the quotes and comments.
    char *value = take_line(&(struct input){bytes, size}), *text = NULL;
    REQUIRE(asprintf(&text, "[web]\nkey = %s", value) > 0);
    try_file(text, strlen(text));
    free(text);
    free(value);
    return 0;
}
