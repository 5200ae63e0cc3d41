// Headers that the encoders at hand do not make. Theirs are checked against FFmpeg, end to end.
#include <string.h>

#include "daemon/web/viewer/codec_string.h"
#include "unit.h"

#define CHECK(codec, bytes, wanted) check(codec, bytes, sizeof(bytes) - 1, wanted)

// Each shorter copy is a block of its own, so that a sanitizer sees a read past its end.
static void check(enum codec codec, const char *bytes, size_t size, const char *wanted)
{
    struct video_format format = {codec, {.depth = 10}};
    assert_string_equal(codec_string(&format, (const uint8_t *)bytes, size).text, wanted);
    while (--size) {
        uint8_t *start = memcpy(allocate(size), bytes, size);
        assert_memory_equal(codec_string(&format, start, size).text, wanted, 5);
        free(start);
    }
}

TEST(h264_is_named_by_its_sequence_parameters_wherever_they_are)
{
    CHECK(CODEC_H264, "\0\0\0\1\x09\x10\0\0\1\x27\x64\x00\x2a\xac", "avc1.64002A");
}

TEST(hevc_has_its_tier_and_constraints_without_the_escapes)
{
    CHECK(CODEC_HEVC,
          "\x00\x00\x00\x01\x40\x01\x0c\x01\xff\xff\x24\x08\x00\x00\x03\x00\x9c\x08\x00\x00"
          "\x03\x00\x00\x99\x95\x98\x09\x00\x00\x00\x01\x42\x01\x01\x24\x08\x00\x00\x03\x00"
          "\x9c\x08\x00\x00\x03\x00\x00\x99\x90\x04\x10\x20\x9b\x2c",
          "hev1.4.10.H153.9C.08");
}

TEST(av1_has_its_level_and_tier_behind_any_timing)
{
    CHECK(CODEC_AV1, "\x12\x00\x0a\x0a\x00\x00\x00\x6e\xaf\xff\x9b\x5f\x20\x08", "av01.0.13H.10");
    // With a fixed frame rate, and then with a model of the decoder.
    CHECK(CODEC_AV1,
          "\x12\x00\x0a\x13\x04\x00\x00\x00\x04\x00\x00\x00\xf2\x50\x00\x00\xdd\x5f\xff\x36"
          "\xbe\x40\x10",
          "av01.0.13H.10");
    CHECK(CODEC_AV1,
          "\x12\x00\x0a\x1d\x04\x00\x00\x00\x04\x00\x00\x00\xf1\x78\x00\x00\x00\x0a\x53\x00"
          "\x00\x37\x5f\x91\x5f\x90\xba\xaf\xff\x9b\x5f\x20\x08",
          "av01.0.13H.10");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(h264_is_named_by_its_sequence_parameters_wherever_they_are),
        cmocka_unit_test(hevc_has_its_tier_and_constraints_without_the_escapes),
        cmocka_unit_test(av1_has_its_level_and_tier_behind_any_timing),
    };
    return RUN_TESTS(tests, argc, argv);
}
