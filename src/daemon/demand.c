#include "daemon/demand.h"

#include "base/limits.h"

static void add_needs(struct demand *all, const struct demand *one)
{
    all->frames |= one->frames || one->packets;
    all->packets |= one->packets;
    all->sound |= one->sound;
    all->as_configured |= one->as_configured;
    all->seekable |= one->seekable;
    all->steady |= one->steady;
}

struct demand demand_merge(const struct demand *demands, int count)
{
    struct demand all = {.hold = true, .thrifty = true};
    int active = 0;
    for (const struct demand *one = demands; one < demands + count; one++) {
        add_needs(&all, one);
        active += one->frames || one->packets;
        if (one->packets) {
            all.hold &= one->hold;
            all.thrifty &= one->thrifty;
            all.bitrate = max_int(all.bitrate, one->bitrate ? one->bitrate : BITRATE_MAX);
        }
        if (one->monitor_size.width) {
            all.monitor_size = one->monitor_size;
            all.monitor_scale = one->monitor_scale;
        }
        if (one->coding.depth)
            all.coding = one->coding;
    }
    if (all.as_configured || active > 1)
        all.coding = (struct coding){0};
    if (all.as_configured) {
        all.bitrate = 0;
        all.monitor_size = (struct size){0};
    }
    return all;
}

struct pace demand_pace(const struct demand *demand, int ceiling)
{
    return (struct pace){
        .bitrate = demand->bitrate ? clamp_int(demand->bitrate, BITRATE_MIN, ceiling) : ceiling,
        .hold = demand->hold,
        .thrifty = demand->thrifty,
        .unwanted = !demand->packets,
        .seekable = demand->seekable,
        .steady = demand->steady,
    };
}
