// Whatever URL a secret is put into, neither its error, its name nor a censored message shows it.
// The first line is the URL, and the second a message about it.
#include "config/config.h"
#include "config/url.h"
#include "fuzz.h"

// Longer than any input, so that none has it by itself.
enum {
    SECRET_LENGTH = 300
};

static void try_url(const char *url, const char *message, const char *secret)
{
    struct config config;
    struct error error = spoilt_error();
    const char *piece = secret + SECRET_LENGTH - 20;
    if (!config_set(&config, "push", "url", url, &error)) {
        REQUIRE(is_explained(&error) && !strstr(error.text, piece));
        return;
    }
    char shown[PATH_MAX], quoting[PATH_MAX], small[8];
    url_show(config.pushes[0].url, shown, sizeof shown);
    REQUIRE(!strstr(shown, secret));
    snprintf(quoting, sizeof quoting, "%s%s%s", message, url, message);
    url_censor(config.pushes[0].url, quoting, shown, sizeof shown);
    REQUIRE(!strstr(shown, secret));
    url_show(config.pushes[0].url, small, sizeof small);
    url_censor(config.pushes[0].url, message, small, sizeof small);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size >= SECRET_LENGTH)
        return 0;
    struct input input = {bytes, size};
    char *start = take_line(&input), *message = take_line(&input);
    char secret[SECRET_LENGTH + 1] = "", url[PATH_MAX];
    memset(secret, 'Z', SECRET_LENGTH);
    const char *scheme_end = strstr(start, "://");
    if (scheme_end) {
        snprintf(url, sizeof url, "%s/%s", start, secret);
        try_url(url, message, secret);
        snprintf(url, sizeof url, "%.*s://me:%s@%s", (int)(scheme_end - start), start, secret,
                 scheme_end + 3);
        try_url(url, message, secret);
    }
    free(start);
    free(message);
    return 0;
}
