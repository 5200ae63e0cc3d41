// The codecs' levels, HDR's colours, and the order in which formats are offered.
#include <spa/param/video/format-utils.h>
#include <string.h>

#include "capture/pipewire/format.h"
#include "encode/levels.h"
#include "picture/pq.h"
#include "unit.h"

TEST(the_levels_end_at_8192x4352)
{
    struct error error;
    assert_true(levels_allow_size(&(struct video_format){CODEC_AV1, {8192, 4352}}, &error));
    assert_true(levels_allow_size(&(struct video_format){CODEC_H264, {4352, 8192}}, &error));
    assert_false(levels_allow_size(&(struct video_format){CODEC_HEVC, {8192, 4354}}, &error));
    assert_non_null(strstr(error.text, "8192x4354 is beyond HEVC's levels"));

    assert_int_equal(levels_fps(&(struct slot_format){8192, 4352}, 1000), 120);
    assert_int_equal(levels_fps(&(struct slot_format){1920, 1080}, 1000), 1000);
}

// White is at BT.2408's 58 %. Then red, green, blue, and half-transparent white and black.
TEST(srgb_colours_get_their_pq_values)
{
    uint32_t pixels[] = {0xffffffff, 0xff0000ff, 0xff00ff00, 0xffff0000, 0x80808080, 0x80000000, 0};
    const uint32_t wanted[] = {0xff949494, 0xff385388, 0xff599277, 0xff91324a,
                               0x804a4a4a, 0x80000000, 0};
    pq_from_srgb(pixels, ARRAY_SIZE(pixels));
    for (size_t i = 0; i < ARRAY_SIZE(pixels); i++)
        assert_int_equal(pixels[i], wanted[i]);
}

// A letter for each format on offer: 8 bits, ten bits or HDR, and in capitals for dmabufs.
static void assert_offer(bool deep, const char *wanted)
{
    struct dmabuf_kinds dmabufs = {0};
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        for (uint64_t modifier = 0; modifier < 100; modifier++)
            modifiers_add(&dmabufs.formats[format], modifier);
    }
    static uint64_t memory[FORMAT_PARAMS_SIZE / 8];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    const struct spa_pod *params[FORMAT_PARAMS_MAX];
    int count = format_build_offer(&builder, params,
                                   &(struct format_offer){.deep = deep, .dmabufs = &dmabufs});

    char letters[FORMAT_PARAMS_MAX + 1] = "";
    for (int i = 0; i < count; i++) {
        struct stream_format format;
        assert_true(params[i] && format_parse(params[i], &format));
        int kind = format.matrix == MATRIX_BT2020 ? 2 : pixel_formats[format.format].bits > 8;
        letters[i] = (format.dmabuf ? "ETH" : "eth")[kind];
    }
    assert_string_equal(letters, wanted);
}

TEST(a_deep_stream_asks_for_hdr_and_ten_bits_first)
{
    assert_offer(false, "EEEETTTTHHHHeeeetttthhhh");
    assert_offer(true, "HHHHTTTTEEEEtttteeeehhhh");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_levels_end_at_8192x4352),
        cmocka_unit_test(srgb_colours_get_their_pq_values),
        cmocka_unit_test(a_deep_stream_asks_for_hdr_and_ten_bits_first),
    };
    return RUN_TESTS(tests, argc, argv);
}
