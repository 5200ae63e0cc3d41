#include "capture/pipewire/node.h"

#include <drm_fourcc.h>

#include "base/properties.h"
#include "capture/pipewire/format.h"

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

void node_read_properties(struct node *node, const struct spa_dict *properties)
{
    static const struct {
        const char *key, *start;
        enum compositor compositor;
    } names[] = {
        {PW_KEY_MEDIA_NAME, "meta-screen-cast", COMPOSITOR_MUTTER},
        {PW_KEY_NODE_NAME, "kwin", COMPOSITOR_KWIN},
        {PW_KEY_MEDIA_NAME, "xdph-streaming", COMPOSITOR_HYPRLAND},
        {PW_KEY_MEDIA_NAME, "xdpw-stream", COMPOSITOR_WLROOTS},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (starts_with(property_text(properties, names[i].key), names[i].start))
            node->compositor = names[i].compositor;
    }
    node->drives = spa_atob(property_text(properties, PW_KEY_NODE_DRIVER));
}

// AMD and Intel keep the state of their compression in planes of its own.
static bool may_have_more_planes(uint64_t modifier)
{
    const uint64_t intel_tile_4 = fourcc_mod_code(INTEL, 9);
    if (IS_AMD_FMT_MOD(modifier))
        return AMD_FMT_MOD_GET(DCC, modifier);
    return modifier >> 56 == DRM_FORMAT_MOD_VENDOR_INTEL && modifier > I915_FORMAT_MOD_Yf_TILED &&
           modifier != intel_tile_4;
}

void node_read_format(struct node *node, const struct spa_pod *param)
{
    const struct spa_rectangle *size = format_size_in_range(param);
    if (size && !node->size.width)
        node->size = *size;
    struct dmabuf_kinds offered = {0};
    format_collect_dmabufs(param, &offered);
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        for (int i = 0; i < offered.formats[format].count; i++) {
            uint64_t modifier = offered.formats[format].values[i];
            // Hyprland's portal offers those too, but only ever sends the first plane.
            if (node->compositor != COMPOSITOR_HYPRLAND || !may_have_more_planes(modifier))
                modifiers_add(&node->dmabufs.formats[format], modifier);
        }
    }
}

bool node_hides_cursor_by_id(const struct node *node)
{
    return node->compositor == COMPOSITOR_MUTTER || node->compositor == COMPOSITOR_KWIN;
}

// The portal for wlroots, from 0.8.0 to 0.8.2, captures once a cycle. It would get those of a sound
// card or of PipeWire's dummy driver, 47 a second.
bool node_needs_driver(const struct node *node)
{
    return node->compositor == COMPOSITOR_WLROOTS && !node->drives;
}

static bool same_size(const struct monitor_mode *a, const struct monitor_mode *b)
{
    return a->width == b->width && a->height == b->height;
}

static bool same_rate(const struct monitor_mode *a, const struct monitor_mode *b)
{
    return a->rate.num == b->rate.num && a->rate.denom == b->rate.denom;
}

// Mutter leaves out each refresh that follows the last sooner than the link's highest rate allows,
// if only by a microsecond. Where that is the refresh rate, a third of all frames are lost.
//
// A virtual monitor takes that same number as its refresh rate, but only along with a new size. So
// one link sets the mode, and the next, of the same size, raises the cap.
struct link_plan node_plan_link(const struct node *node, const struct capture_options *options,
                                const struct monitor_mode *current)
{
    struct monitor_mode mode = {options->target.width, options->target.height, options->fps};
    // After KWin 6.7 a virtual output takes the size that is agreed, and should keep its own.
    struct monitor_mode own = {(int)node->size.width, (int)node->size.height, options->fps};
    if (node->compositor != COMPOSITOR_MUTTER)
        return (struct link_plan){LINK_PLAIN, mode.width ? mode : own};
    if (!mode.width || !own.width)
        return (struct link_plan){LINK_UNCAPPED, mode};
    if (!same_size(current, &mode))
        return (struct link_plan){LINK_SET_MODE, mode};
    if (same_rate(current, &mode))
        return (struct link_plan){LINK_IN_MODE, mode};
    mode.height += mode.height > PICTURE_MIN + 2 ? -2 : 2;
    return (struct link_plan){LINK_DETOUR, mode};
}

// Only Mutter's virtual monitor needs another link for another rate.
bool link_plan_satisfies(const struct link_plan *plan, const struct link_plan *wanted)
{
    return plan->kind == wanted->kind && same_size(&plan->mode, &wanted->mode);
}
