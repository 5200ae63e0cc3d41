// What is asked of each compositor's node.
#include <drm_fourcc.h>
#include <spa/param/video/format-utils.h>

#include "capture/pipewire/format.h"
#include "capture/pipewire/node.h"
#include "unit.h"

static uint64_t memory[FORMAT_PARAMS_SIZE / 8];
static const struct spa_pod *params[FORMAT_PARAMS_MAX];

static int build_offer(const struct format_offer *offer)
{
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    return format_build_offer(&builder, params, offer);
}

static struct modifiers modifiers_taken_from(const char *name, const struct modifiers *offered)
{
    struct dmabuf_kinds kinds = {.formats[0] = *offered};
    build_offer(&(struct format_offer){.dmabufs = &kinds});
    struct node node = {0};
    struct spa_dict_item property = {PW_KEY_MEDIA_NAME, name};
    node_read_properties(&node, &SPA_DICT_INIT(&property, 1));
    node_read_format(&node, params[0]);
    return node.dmabufs.formats[0];
}

TEST(hyprland_is_asked_for_no_modifier_with_several_planes)
{
    const uint64_t amd = AMD_FMT_MOD | AMD_FMT_MOD_SET(TILE, AMD_FMT_MOD_TILE_GFX9_64K_R_X);
    const uint64_t single[] = {DRM_FORMAT_MOD_LINEAR,       DRM_FORMAT_MOD_INVALID,
                               I915_FORMAT_MOD_Y_TILED,     fourcc_mod_code(INTEL, 9),
                               UINT64_C(0x300000000e08014), amd};
    struct modifiers offered = {0};
    modifiers_add(&offered, amd | AMD_FMT_MOD_SET(DCC, 1));
    modifiers_add(&offered, I915_FORMAT_MOD_Y_TILED_CCS);
    modifiers_add(&offered, I915_FORMAT_MOD_Y_TILED_GEN12_RC_CCS);
    for (size_t i = 0; i < ARRAY_SIZE(single); i++)
        modifiers_add(&offered, single[i]);

    struct modifiers taken = modifiers_taken_from("xdph-streaming-abcdef", &offered);
    assert_int_equal(taken.count, ARRAY_SIZE(single));
    assert_memory_equal(taken.values, single, sizeof single);
    assert_int_equal(modifiers_taken_from("meta-screen-cast-src", &offered).count, offered.count);
}

TEST(the_largest_offer_fits_and_each_uncapped_format_has_a_capped_one_behind_it)
{
    static struct dmabuf_kinds kinds;
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        for (uint64_t modifier = 0; modifier < 100; modifier++)
            modifiers_add(&kinds.formats[format], modifier);
    }
    int count = build_offer(&(struct format_offer){.uncapped = true, .dmabufs = &kinds});
    assert_in_range(count, 4 * PIXEL_FORMAT_COUNT, FORMAT_PARAMS_MAX);
    for (int i = 0; i < count; i++) {
        assert_non_null(params[i]);
        const struct spa_pod_prop *highest =
            spa_pod_find_prop(params[i], NULL, SPA_FORMAT_VIDEO_maxFramerate);
        const struct spa_fraction *range = SPA_POD_CHOICE_VALUES(&highest->value);
        assert_int_equal(range[2].num >= FPS_MAX, i % 2);
    }
}

// The consumer's wish may prevail over the node's, and would then resize the output.
TEST(a_virtual_output_of_kwin_is_asked_for_the_size_that_it_has)
{
    static const struct dmabuf_kinds none;
    struct node node = {.compositor = COMPOSITOR_KWIN};
    struct capture_options options = {0};
    build_offer(&(struct format_offer){.mode = {1366, 768}, .dmabufs = &none});
    node_read_format(&node, params[0]);
    struct link_plan plan = node_plan_link(&node, &options, &(struct monitor_mode){0});
    assert_true(plan.kind == LINK_PLAIN && plan.mode.width == 1366 && plan.mode.height == 768);

    options.target = (struct capture_target){.width = 800, .height = 600}; // as through a portal
    plan = node_plan_link(&node, &options, &(struct monitor_mode){0});
    assert_true(plan.mode.width == 800 && plan.mode.height == 600);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hyprland_is_asked_for_no_modifier_with_several_planes),
        cmocka_unit_test(a_virtual_output_of_kwin_is_asked_for_the_size_that_it_has),
        cmocka_unit_test(
            the_largest_offer_fits_and_each_uncapped_format_has_a_capped_one_behind_it),
    };
    return RUN_TESTS(tests, argc, argv);
}
