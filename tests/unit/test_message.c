// What viewers send, and which requests are let in.
#include <linux/input-event-codes.h>

#include "daemon/web/http/origin.h"
#include "daemon/web/viewer/message.h"
#include "unit.h"

#define TOKEN "0123456789ABCDEF0123456789ABCDEF0123456789ABCDEF"

// With ' for ", to be readable.
static bool try_parse(struct message *message, const char *text)
{
    char json[512];
    size_t size = strlen(text);
    for (size_t i = 0; i < size; i++)
        json[i] = text[i] == '\'' ? '"' : text[i];
    return message_parse(message, json, size, false, &(struct error){0});
}

static struct message parse(const char *text)
{
    struct message message;
    if (!try_parse(&message, text))
        fail_msg("refused: %s", text);
    return message;
}

TEST(hello_gives_the_token_the_formats_and_a_window_that_can_be_encoded)
{
    struct message hello =
        parse("{'type':'hello','token':'" TOKEN "','sound':true,'width':1281,'height':720.2,"
              "'scale':1.5,'decodes':[{'codec':'vp9'},{'codec':'av1','depth':10,'chroma':444}]}");
    assert_string_equal(hello.token.text, TOKEN);
    assert_true(hello.on && hello.window.scale == 1.5);
    assert_int_equal(hello.window.size.width, 1280);
    assert_int_equal(hello.window.size.height, 720);
    assert_true(codec_formats_include(&hello.decodes, (struct codec_format){CODEC_AV1, 10, true}));
    assert_false(
        codec_formats_include(&hello.decodes, (struct codec_format){CODEC_H264, 8, false}));

    hello = parse("{'type':'hello','token':'" TOKEN "0','width':0,'height':600,'later':[]}");
    assert_string_equal(hello.token.text, "");
    assert_int_equal(hello.window.size.width, 0);
    assert_true(codec_formats_include(&hello.decodes, (struct codec_format){CODEC_HEVC, 8, false}));
}

TEST(a_window_too_large_to_encode_shrinks_with_its_shape_and_scale)
{
    struct window window = parse("{'type':'resize','width':5120,'height':2880,'scale':2}").window;
    assert_int_equal(window.size.width, 4096);
    assert_int_equal(window.size.height, 2304);
    assert_float_equal(window.scale, 1.6, 1e-6);
    window = parse("{'type':'resize','width':1e300,'height':1e300}").window;
    assert_int_equal(window.size.width, 3072);
    window = parse("{'type':'resize','width':1e300,'height':1,'scale':-1}").window;
    assert_int_equal(window.size.height, 160);
    assert_float_equal(window.scale, 1, 0);
}

static void assert_input(const char *text, struct input_event wanted)
{
    struct input_event got = parse(text).input;
    if (got.kind != wanted.kind || got.code != wanted.code || got.pressed != wanted.pressed ||
        got.x != wanted.x || got.y != wanted.y)
        fail_msg("%s: kind %d, code %u, at %g, %g", text, got.kind, got.code, got.x, got.y);
}

TEST(input_comes_out_in_the_desktops_units)
{
    assert_input("{'type':'key','code':30,'down':true}",
                 (struct input_event){INPUT_KEY, KEY_A, true});
    assert_input("{'type':'key','code':767,'down':false}", (struct input_event){INPUT_KEY, 767});
    assert_input("{'type':'lock','code':69,'down':true}",
                 (struct input_event){INPUT_LOCK, 69, true});
    assert_input("{'type':'keysym','code':233,'down':true}",
                 (struct input_event){INPUT_KEYSYM, 233, true});
    assert_input("{'type':'button','code':273,'down':true}",
                 (struct input_event){INPUT_BUTTON, BTN_RIGHT, true});
    assert_input("{'type':'pointer','x':1,'y':0.25}",
                 (struct input_event){INPUT_POINTER_TO, .x = 1, .y = 0.25});
    assert_input("{'type':'motion','dx':-3,'dy':0.5}",
                 (struct input_event){INPUT_POINTER_BY, .x = -3, .y = 0.5});
    assert_input("{'type':'wheel','dx':0,'dy':-240}",
                 (struct input_event){INPUT_WHEEL_STEPS, .y = -2});
    assert_input("{'type':'wheel','dx':120,'dy':30}",
                 (struct input_event){INPUT_WHEEL_SMOOTH, .x = 10, .y = 2.5});
}

TEST(malformed_messages_are_refused)
{
    static const char *const texts[] = {
        "",
        "null",
        "{'type':5}",
        "{'type':'release'} x",
        "{'type':'release\\u0000'}",
        "{'type':'release','type':'keyframe'}",
        "{'type':'release','x':'\xff'}",
        "{'type':'hello','token':null}",
        "{'type':'hello','token':'','decodes':{}}",
        "{'type':'hello','token':'','decodes':[0]}",
        "{'type':'ack','seq':-1}",
        "{'type':'ack','seq':4294967296}",
        "{'type':'key','code':0,'down':true}",
        "{'type':'key','code':272,'down':true}",
        "{'type':'key','code':768,'down':true}",
        "{'type':'key','code':4294967326,'down':true}",
        "{'type':'key','code':30,'down':1}",
        "{'type':'button','code':30,'down':true}",
        "{'type':'pointer','x':1e999,'y':0}",
        "{'type':'pointer','x':0}",
        "{'type':'resize','width':'wide','height':1}",
        "{'type':'pause'}",
    };
    struct message message;
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        if (try_parse(&message, texts[i]))
            fail_msg("accepted: %s", texts[i]);
    }
    assert_false(message_parse(&message, "", 0, true, &(struct error){0}));
    assert_false(message_parse(&message, "\1text", 5, true, &(struct error){0}));
    assert_works(message_parse(&message, "\3text", 5, true, &error));
    assert_int_equal(message.text_size, 4);
    assert_memory_equal(message.text, "text", 4);
}

TEST(with_tls_any_host_may_ask_but_only_from_its_own_origin)
{
    struct error error;
    assert_true(
        origin_is_allowed("Desk.example:8420", "https://desk.example:8420", true, 8420, &error));
    assert_true(origin_is_allowed("desk.example", "", true, 443, &error));
    assert_false(origin_is_allowed("desk.example", "http://desk.example", true, 443, &error));
    assert_false(origin_is_allowed("desk.example", "https://desk.example.org", true, 443, &error));
    assert_false(origin_is_allowed("desk.example", "https://desk.example:1", true, 443, &error));
    assert_false(origin_is_allowed("", "", false, 443, &error));
}

TEST(a_port_that_a_proxy_has_dropped_is_not_compared)
{
    static const struct {
        const char *host, *origin;
        bool is_tls, allowed;
    } cases[] = {
        {"desk.example", "https://desk.example:8443", true, true},
        {"[fd00::1]", "https://[fd00::1]:8443", true, true},
        {"localhost", "https://localhost:8443", false, true},
        {"localhost", "http://localhost:8080", false, true},
        {"desk.example", "http://desk.example:8443", true, false},
        {"desk.example", "https://desk.example.org:8443", true, false},
        {"desk.example", "https://desk.example:1@other.example", true, false},
        {"desk.example:8420", "https://desk.example:8443", true, false},
        {"desk.example:84", "https://desk.example:8443", true, false},
        {"desk.example", "https://desk.example:8443", false, false},
        {"", "https://:8443", true, false},
    };
    struct error error;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(
            origin_is_allowed(cases[i].host, cases[i].origin, cases[i].is_tls, 8420, &error),
            cases[i].allowed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hello_gives_the_token_the_formats_and_a_window_that_can_be_encoded),
        cmocka_unit_test(a_window_too_large_to_encode_shrinks_with_its_shape_and_scale),
        cmocka_unit_test(input_comes_out_in_the_desktops_units),
        cmocka_unit_test(malformed_messages_are_refused),
        cmocka_unit_test(a_port_that_a_proxy_has_dropped_is_not_compared),
        cmocka_unit_test(with_tls_any_host_may_ask_but_only_from_its_own_origin),
    };
    return RUN_TESTS(tests, argc, argv);
}
