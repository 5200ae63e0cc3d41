#include "daemon/stream/monitor.h"

#include <math.h>

#include "daemon/desktop/desktop.h"

// Long enough for a new rate; and five seconds, for a desktop that overrules the size.
enum {
    RETURN_FRAMES_MIN = 5,
    RETURN_FRAMES_MAX = 50
};

enum {
    REFRESH_MAX = 240,
    MUTTER_LEAST_AREA = 800 * 480 // in its own units; it offers no scale that would leave less
};

struct wanted {
    // Whose window it follows: that of the first client with a stream of its own, so that two
    // players do not take turns, and else that of the client with control that was last active.
    const struct subscriber *leader;
    bool has_output, has_control;
    struct fraction client_rate, output_rate;
};

static struct fraction faster(struct fraction a, struct fraction b)
{
    return b.numerator && (!a.numerator || fraction_value(b) > fraction_value(a)) ? b : a;
}

static void add(struct wanted *wanted, const struct subscriber *each)
{
    const struct subscriber *leader = wanted->leader;
    bool is_output = each->kind == SUBSCRIBER_OUTPUT;
    struct fraction *rate = is_output ? &wanted->output_rate : &wanted->client_rate;
    *rate = faster(*rate, each->params.fps);
    wanted->has_output |= is_output;
    wanted->has_control |= each->kind == SUBSCRIBER_CONTROL;
    if (each->window.size.width &&
        (!leader || (!leader->is_exclusive &&
                     (each->is_exclusive || each->last_active > leader->last_active))))
        wanted->leader = each;
}

// A change costs a virtual monitor a pause. So for browsers it never goes below what they get, and
// no output changes it under a client with control.
static struct fraction rate_for(struct monitor *monitor, const struct config *config,
                                const struct wanted *wanted)
{
    const struct subscriber *leader = wanted->leader;
    if (!wanted->has_control)
        monitor->output_rate = wanted->output_rate;
    struct fraction least = leader && leader->is_exclusive ? leader->params.fps : config->fps;
    return faster(faster(least, wanted->client_rate), monitor->output_rate);
}

static bool differ_in_scale_alone(struct window a, struct window b)
{
    double one = fmax(a.scale, 1), other = fmax(b.scale, 1);
    return one != other && lround(a.size.width / one) == lround(b.size.width / other) &&
           lround(a.size.height / one) == lround(b.size.height / other);
}

// If the scale changes and the size does not, in its own units or in pixels, Mutter leaves windows
// at twice or half their size. Two rows avoid that, also on the way back to the monitor's own size.
//
// When the scale falls, it first offers windows the new size at the old scale, and corrects that
// only for those that have yet to take it. None can take an odd height, whose last row the
// picture leaves out.
static struct window fit_for_mutter(struct monitor *monitor, struct window window)
{
    if (size_equal(window.size, monitor->wished.size) && window.scale == monitor->wished.scale)
        return monitor->granted;
    monitor->wished = window;
    bool must_grow = window.scale > 1 && window.size.width * (window.size.height - 2) <
                                             MUTTER_LEAST_AREA * window.scale * window.scale;
    // Only to 2: with two rows less, a fractional scale would no longer divide the height.
    bool doubles_in_place = size_equal(window.size, monitor->granted.size) &&
                            monitor->granted.scale <= 1 && window.scale == 2;
    if (monitor->granted.scale > 1 && window.scale == 1)
        window.size.height++;
    else if (doubles_in_place || differ_in_scale_alone(window, monitor->granted) ||
             differ_in_scale_alone(window, (struct window){monitor->own_size}))
        window.size.height += must_grow ? 2 : -2;
    return monitor->granted = window;
}

// Without a leader it goes back to its own size for an output, and to its size before after
// a client with a stream of its own. Else it stays as it is.
static struct window window_for(struct monitor *monitor, const struct wanted *wanted)
{
    const struct subscriber *leader = wanted->leader;
    struct window window = leader ? leader->window : (struct window){0};
    if (leader && !leader->is_exclusive && monitor->is_made_for_us)
        window = fit_for_mutter(monitor, window);
    monitor->was_scaled |= window.scale > 1;
    // A scale that no client has set is the user's, and is left alone.
    if (!leader && wanted->has_output)
        window = (struct window){monitor->own_size, monitor->was_scaled ? 1 : 0};
    else if (!leader && monitor->is_lent)
        window = monitor->before_lent.size.width ? monitor->before_lent
                                                 : (struct window){monitor->own_size};
    else if (leader && leader->is_exclusive && monitor->was_scaled)
        window.scale = 1;
    if (leader || wanted->has_output) {
        monitor->is_lent = leader && leader->is_exclusive;
        monitor->return_frames = monitor->is_lent ? RETURN_FRAMES_MAX : 0;
    }
    if (!monitor->is_lent && window.size.width)
        monitor->before_lent = leader ? window : (struct window){0};
    return window;
}

void monitor_begin(struct monitor *monitor, struct capture_target *target)
{
    bool is_clients =
        monitor->asked.size.width && !size_equal(monitor->asked.size, monitor->own_size);
    monitor->own_size = (struct size){target->own_width, target->own_height};
    monitor->is_made_for_us = target->width != 0;
    monitor->mode = (struct mode_request){0};
    if (target->width && is_clients) {
        target->width = monitor->asked.size.width;
        target->height = monitor->asked.size.height;
    }
}

static bool mode_equal(const struct mode_request *a, const struct mode_request *b)
{
    return size_equal(a->size, b->size) && a->scale == b->scale &&
           a->rate.numerator == b->rate.numerator && a->rate.denominator == b->rate.denominator;
}

void monitor_follow(struct monitor *monitor, struct host *host, struct supervisor *supervisor,
                    const struct stream *streams)
{
    struct wanted wanted = {0};
    for (const struct stream *stream = streams; stream; stream = stream->next) {
        EACH_SUBSCRIBER (each, stream)
            add(&wanted, each);
    }
    const struct capture_target *target = supervisor_target(supervisor);
    struct window window = monitor->asked = window_for(monitor, &wanted);
    struct mode_request mode = {window.size, window.scale,
                                rate_for(monitor, &host->config, &wanted)};
    bool is_virtual = target && target->own_width;
    if (is_virtual && fraction_value(mode.rate) > REFRESH_MAX)
        mode.rate = (struct fraction){REFRESH_MAX, 1};
    supervisor_set_rate(supervisor, mode.rate);
    if (!is_virtual || mode_equal(&mode, &monitor->mode))
        return;
    if (!mode.size.width && !monitor->mode.rate.numerator) // the target is a new one
        mode.size = monitor->own_size;
    // As after a reload while nobody watches.
    if (!streams && monitor->is_made_for_us && monitor->mode.rate.numerator &&
        fraction_value(mode.rate) != fraction_value(monitor->mode.rate))
        monitor->return_frames = RETURN_FRAMES_MAX;
    monitor->mode = mode;
    if (mode.size.width)
        supervisor_resize_monitor(supervisor, mode.size);
    desktop_set_mode(host->desktop, target->monitor, &mode);
}

bool monitor_is_back(struct monitor *monitor, const struct slot_format *picture)
{
    struct size size = monitor->asked.size;
    bool has_size = monitor->return_frames <= RETURN_FRAMES_MAX - RETURN_FRAMES_MIN &&
                    (!size.width || (picture->width == align_down(size.width, 2) &&
                                     picture->height == align_down(size.height, 2)));
    monitor->return_frames = has_size ? 0 : max_int(monitor->return_frames - 1, 0);
    return !monitor->return_frames;
}
