// What may be shown of a URL, and of what others say about it.
#include "config/url.h"
#include "unit.h"

TEST(a_url_is_shown_without_its_secrets)
{
    static const char *const cases[][2] = {
        {"udp://10.0.0.1:5000", "udp://10.0.0.1:5000"},
        {"rtmp://host/live/key", "rtmp://host/..."},
        {"rtmp://me:p@ss@host:1935/key", "rtmp://host:1935/..."},
        {"rtmp://me:12/34@host/live/key", "rtmp://..."},
        {"srt://[::1]:9000?streamid=me@home", "srt://[::1]:9000/..."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char shown[64];
        assert_works(url_check(cases[i][0], &error));
        url_show(cases[i][0], shown, sizeof shown);
        assert_string_equal(shown, cases[i][1]);
    }
}

TEST(a_message_loses_the_words_that_quote_a_secret)
{
    const char *url = "rtmp://me:hunter2@host/app/Key_abcdef%20ghij?t=xy";
    static const char *const cases[][2] = {
        {"Connection to tcp://host:1935 failed: refused",
         "Connection to tcp://host:1935 failed: refused"},
        {"Server error: Key_abcdef%20ghij?t=xy is taken", "Server error: ... is taken"},
        {"decoded 'Key_abcdef ghij'", "decoded ... ..."},
        {"cut short: abcd", "cut short: ..."},
        {"joined: Xhunter2X, short: xy", "joined: ... short: ..."},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char censored[80];
        url_censor(url, cases[i][0], censored, sizeof censored);
        assert_string_equal(censored, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_shown_without_its_secrets),
        cmocka_unit_test(a_message_loses_the_words_that_quote_a_secret),
    };
    return RUN_TESTS(tests, argc, argv);
}
