#include "web/audience.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

// What every browser with WebCodecs decodes, and every encoder makes.
static const struct coding plainest = {CODEC_H264, 8, false};

static void tell_state(struct audience *audience)
{
    for (int i = 0; i < audience->count; i++)
        viewer_tell_state(audience->viewers[i], audience->count);
}

static struct viewer *refuse(struct audience *audience, struct channel *channel,
                             const char *address, enum close_code code, const char *reason)
{
    hub_note_refusal(audience->hub, address, reason);
    channel_close(channel, code, reason);
    return NULL;
}

struct viewer *audience_admit(struct audience *audience, struct channel *channel,
                              const char *address, const struct message *message)
{
    if (message->type != MESSAGE_HELLO)
        return refuse(audience, channel, address, CLOSE_MALFORMED,
                      "the first message must be hello");
    enum role role = exchange_check_token(audience->hub->exchange, &message->token);
    if (role == ROLE_NONE)
        return refuse(audience, channel, address, CLOSE_WRONG_TOKEN, "the token is wrong");
    if (audience->count == VIEWERS_MAX)
        return refuse(audience, channel, address, CLOSE_FULL, "there is no room for more viewers");

    struct viewer_facts facts = {++audience->joined, .role = role, .joined = clock_now()};
    TEXT_COPY(facts.address, address);
    struct viewer *viewer = viewer_create(audience->hub, channel, &facts, message);
    audience->viewers[audience->count++] = viewer;
    log_info("viewer %u has joined from %s, %s", facts.id, address,
             role == ROLE_CONTROL ? "with full control" : "view-only");
    tell_state(audience);
    return viewer;
}

void audience_remove(struct audience *audience, struct viewer *viewer)
{
    int kept = 0;
    for (int i = 0; i < audience->count; i++) {
        if (audience->viewers[i] != viewer)
            audience->viewers[kept++] = audience->viewers[i];
    }
    audience->count = kept;
    const char *reason = viewer->channel->close_reason;
    log_info("viewer %u from %s has left%s%s", viewer->facts.id, viewer->facts.address,
             *reason ? ": " : "", reason);
    viewer_destroy(viewer);
    tell_state(audience);
}

void audience_offer(struct audience *audience, struct letter *letter)
{
    int64_t now = clock_now();
    for (int i = 0; i < audience->count; i++)
        viewer_offer(audience->viewers[i], letter, now);
}

void audience_heed_notice(struct audience *audience)
{
    for (int i = 0; i < audience->count; i++) {
        struct viewer *viewer = audience->viewers[i];
        if (tokens_check(&audience->hub->notice.tokens, &viewer->token) == ROLE_NONE)
            channel_close(viewer->channel, CLOSE_ROTATED, "the token was rotated");
    }
    tell_state(audience);
}

static bool all_decode(const struct audience *audience, struct coding coding)
{
    for (int i = 0; i < audience->count; i++) {
        if (!codings_include(&audience->viewers[i]->decodes, coding))
            return false;
    }
    return true;
}

// Of the viewers that may resize, the one that was last active; NULL if there is none.
static const struct viewer *find_leader(const struct audience *audience)
{
    const struct viewer *leader = NULL;
    for (int i = 0; i < audience->count; i++) {
        const struct viewer *viewer = audience->viewers[i];
        if (viewer_abilities(viewer).resize && viewer->window.size.width &&
            (!leader || viewer->last_active > leader->last_active))
            leader = viewer;
    }
    return leader;
}

// Frames are held only while no viewer can take one. One that cannot decode them does not hold: it
// waits for a frame in another format.
static bool all_hold(const struct audience *audience, int64_t now)
{
    for (int i = 0; i < audience->count; i++) {
        const struct viewer *viewer = audience->viewers[i];
        if (!viewer->is_paused && !rate_is_behind(&viewer->rate, now))
            return false;
    }
    return audience->count > 0;
}

// The bitrate follows the fastest viewer. Returns false if there is none.
static bool follow_fastest(struct demand *demand, const struct audience *audience,
                           bool with_stalled, int64_t now)
{
    int fastest = 0;
    bool any_tried = false;
    for (int i = 0; i < audience->count; i++) {
        const struct rate *rate = &audience->viewers[i]->rate;
        if (viewer_is_watching(audience->viewers[i]) &&
            (with_stalled || !rate_is_stalled(rate, now))) {
            fastest = max_int(fastest, rate->estimate);
            any_tried |= !rate_is_untried(rate);
        }
    }
    demand->bitrate = fastest == BITRATE_MAX ? 0 : fastest;
    demand->thrifty = fastest && !any_tried;
    return fastest > 0;
}

void audience_tend(struct audience *audience, int64_t now)
{
    const struct notice *notice = &audience->hub->notice;
    struct census *census = &audience->hub->census;
    struct wishes *wishes = &census->wishes;
    census->count = audience->count;
    wishes->clipboard = false;
    wishes->demand = (struct demand){.frames = audience->count > 0, .packets = audience->count > 0};
    for (int i = 0; i < audience->count; i++) {
        viewer_tend(audience->viewers[i], now);
        census->viewers[i] = audience->viewers[i]->facts;
        wishes->clipboard |= census->viewers[i].role == ROLE_CONTROL;
        wishes->demand.sound |= audience->viewers[i]->wants_sound;
    }

    wishes->demand.hold = all_hold(audience, now);
    // A link that has died keeps its last estimate, which must not swamp a slower one that lives.
    if (!follow_fastest(&wishes->demand, audience, false, now))
        follow_fastest(&wishes->demand, audience, true, now);
    if (!all_decode(audience, notice->coding) && all_decode(audience, plainest))
        wishes->demand.coding = plainest;
    const struct viewer *leader = find_leader(audience);
    if (leader) {
        wishes->demand.monitor_size = leader->window.size;
        wishes->demand.monitor_scale = (float)leader->window.scale;
    }
}
