// Each line as `--set LINE`, and then the first as the variable PUNKTD_LINE. They are refused with
// their place, or give settings that print as a file that loads.
#include "config/config.h"
#include "fuzz.h"

static void try_origin(const struct config_origin *origin, const char *place)
{
    static struct config config;
    struct error error = spoilt_error();
    if (!config_load(&config, origin, &error)) {
        REQUIRE(is_explained(&error) && strncmp(error.text, place, strlen(place)) == 0);
        return;
    }
    char *printed = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&printed, &size);
    config_print(&config, stream);
    fclose(stream);
    struct memory_file file = file_with(printed, size);
    REQUIRE(config_load(&config, &(struct config_origin){file.path}, &error));
    close(file.fd);
    free(printed);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    char *settings[4] = {take_line(&input)}, *variables[2] = {NULL}, **own = environ;
    for (size_t i = 1; i + 1 < ARRAY_SIZE(settings) && input.left; i++)
        settings[i] = take_line(&input);
    environ = variables;
    try_origin(&(struct config_origin){"/dev/null", .settings = (const char **)settings}, "--set");
    REQUIRE(asprintf(&variables[0], "PUNKTD_%s", settings[0]) > 0);
    try_origin(&(struct config_origin){"/dev/null"}, "PUNKTD_");
    environ = own;
    free(variables[0]);
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
        free(settings[i]);
    return 0;
}
