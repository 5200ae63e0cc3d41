#include "daemon/assignment.h"

#include <sys/mman.h>

#include "daemon/demand.h"

void assignment_init(struct assignment *assignment, const struct config *configured)
{
    *assignment = (struct assignment){configured, .config = *configured, .cursor = -1};
}

void assignment_finish(struct assignment *assignment)
{
    close_fd(&assignment->cursor);
}

void assignment_set_demand(struct assignment *assignment, const struct demand *demand)
{
    assignment->coding_refused &= coding_equal(demand->coding, assignment->demand.coding);
    assignment->demand = *demand;
}

void assignment_set_target(struct assignment *assignment, const struct capture_target *target)
{
    close_fd(&assignment->cursor);
    assignment->has_target = target != NULL;
    if (!target)
        return;
    assignment->target = *target;
    assignment_follow_monitor_size(assignment);
    assignment->cursor = memfd_create("cursor", MFD_CLOEXEC);
}

bool assignment_follow_pace(struct assignment *assignment, int bitrate_ceiling)
{
    struct pace before = assignment->pace;
    assignment->pace = demand_pace(&assignment->demand, bitrate_ceiling);
    return !pace_equal(&before, &assignment->pace);
}

// With no demand on it, a monitor stays as it is.
bool assignment_follow_monitor_size(struct assignment *assignment)
{
    struct capture_target *target = &assignment->target;
    struct size size = assignment->demand.as_configured ? assignment->configured->monitor_size
                                                        : assignment->demand.monitor_size;
    if (!assignment->has_target || !target->width || !size.width ||
        (size.width == target->width && size.height == target->height))
        return false;
    target->width = size.width;
    target->height = size.height;
    return true;
}

static struct coding wanted_coding(const struct assignment *assignment)
{
    bool is_granted = assignment->demand.coding.depth && !assignment->coding_refused;
    return is_granted ? assignment->demand.coding : config_coding(assignment->configured);
}

bool assignment_wants_another_coding(const struct assignment *assignment)
{
    return !coding_equal(wanted_coding(assignment), config_coding(&assignment->config));
}

void assignment_follow_config(struct assignment *assignment)
{
    assignment->coding_refused = false;
    assignment->config = *assignment->configured;
    config_set_coding(&assignment->config, wanted_coding(assignment));
}

bool assignment_refuse_coding(struct assignment *assignment)
{
    if (coding_equal(config_coding(&assignment->config), config_coding(assignment->configured)))
        return false;
    assignment->coding_refused = true;
    assignment->config = *assignment->configured;
    return true;
}
