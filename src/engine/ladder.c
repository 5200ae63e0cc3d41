#include "engine/ladder.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/candidates.h"
#include "engine/test_card.h"
#include "engine/whereabouts.h"

static bool is_auto(const char *choice)
{
    return strcmp(choice, "auto") == 0;
}

static bool may_try(const struct ladder *ladder, const char *choice, const char *name)
{
    return choice_allows(choice, name) && !verdicts_find(&ladder->skipped, name);
}

static void skip_for_good(struct ladder *ladder, const char *name, const char *reason)
{
    verdicts_set(&ladder->skipped, name, reason);
    verdicts_set(&ladder->lasting, name, reason);
}

static bool give_up(const struct ladder *ladder, const char *key, const char *choice,
                    struct error *error)
{
    const char *reason = verdicts_find(&ladder->skipped, choice);
    if (reason)
        return fail(error, "%s = %s cannot work: %s", key, choice, reason);
    return fail(error, "no %s works here: the log has the reason against each", key);
}

// Once frames flow, the first of them is the proof.
static bool pick_encoder(struct ladder *ladder, bool with_proof, struct error *error)
{
    const char *choice = ladder->config->encoder;
    for (const struct encoder_type *const *type = all_encoders; *type; type++) {
        if (!may_try(ladder, choice, (*type)->name))
            continue;
        whereabouts_enter((*type)->name);
        if (with_proof ? test_card_prove_encoder(&ladder->chain, *type, error)
                       : chain_set_encoder(&ladder->chain, *type, error))
            return true;
        skip_for_good(ladder, (*type)->name, error->text);
    }
    return give_up(ladder, "encoder", choice, error);
}

static int route_index(const struct route_type *type)
{
    int index = 0;
    while (all_routes[index] != type)
        index++;
    return index;
}

static bool open_route(struct ladder *ladder, const struct route_type *type)
{
    const struct config *config = ladder->config;
    bool insisted = !is_auto(config->route) || config->gpu.by != GPU_AUTO;
    struct error error;
    whereabouts_enter(type->name);
    if (chain_set_route(&ladder->chain, type, ladder->routes[route_index(type)].avoided, insisted,
                        &error))
        return true;
    verdicts_set(&ladder->skipped, type->name, error.text);
    return false;
}

bool ladder_init(struct ladder *ladder, const struct config *config, const struct verdicts *avoid,
                 struct error *error)
{
    *ladder = (struct ladder){
        config, {config->gpu, config_coding(config)}, .skipped = *avoid, .lasting = *avoid};
    for (const struct missing_encoder *missing = missing_encoders; missing->name; missing++) {
        if (may_try(ladder, config->encoder, missing->name))
            skip_for_good(ladder, missing->name, missing->reason);
    }
    if (!pick_encoder(ladder, true, error))
        return false;
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if (strcmp(config->route, (*type)->name) == 0 && !open_route(ladder, *type))
            return give_up(ladder, "route", config->route, error);
    }
    return true;
}

void ladder_finish(struct ladder *ladder)
{
    chain_finish(&ladder->chain);
}

// Sets `accepted` for the route that is open, in the source's order of preference.
static bool accept_dmabufs(struct ladder *ladder)
{
    const struct route *route = chain_route(&ladder->chain);
    int index = route_index(route->type);
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        const struct modifiers *offered = &ladder->offered.formats[format];
        for (int i = 0; i < offered->count; i++) {
            uint64_t modifier = offered->values[i];
            if (modifier_is_shared(offered, &route->accepts.formats[format], modifier) &&
                !modifiers_contain(&ladder->routes[index].refused, modifier))
                modifiers_add(&ladder->accepted.formats[format], modifier);
        }
    }
    if (dmabuf_kinds_count(&ladder->accepted))
        return true;

    struct error reason;
    error_set(&reason,
              "%s cannot import the desktop's dmabufs (%s): if the desktop is on another "
              "GPU, set [video] gpu",
              route->device,
              ladder->routes[index].refused.count ? ladder->routes[index].refusal.text
                                                  : "no format and modifier in common");
    verdicts_set(&ladder->skipped, route->type->name, reason.text);
    return false;
}

static void skip_dmabuf_routes(struct ladder *ladder, const char *reason)
{
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if ((*type)->takes_dmabufs && may_try(ladder, ladder->config->route, (*type)->name))
            verdicts_set(&ladder->skipped, (*type)->name, reason);
    }
}

// Leaves `accepted` empty when no route is left.
static void pick_dmabuf_route(struct ladder *ladder)
{
    ladder->accepted = (struct dmabuf_kinds){0};
    if (dmabuf_kinds_count(&ladder->offered) == 0)
        skip_dmabuf_routes(ladder, "the desktop offers no dmabufs, as when it renders in software: "
                                   "give it a GPU, its driver and access to /dev/dri");
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if ((*type)->takes_dmabufs && may_try(ladder, ladder->config->route, (*type)->name) &&
            open_route(ladder, *type) && accept_dmabufs(ladder))
            return;
    }
}

static bool pick_memory_route(struct ladder *ladder, struct error *error)
{
    const char *choice = ladder->config->route;
    skip_dmabuf_routes(ladder, "the desktop offers dmabufs, but sent shared memory");
    for (const struct route_type *const *type = all_routes; *type; type++) {
        const struct encoder_type *encoder = ladder->chain.encoder_type;
        if ((*type)->takes_dmabufs || !may_try(ladder, choice, (*type)->name))
            continue;
        if (is_auto(choice) && type[1] && !((*type)->writes & encoder->reads)) {
            struct error reason;
            error_set(&reason, "encoder %s would need the picture back from the GPU",
                      encoder->name);
            verdicts_set(&ladder->skipped, (*type)->name, reason.text);
        } else if (open_route(ladder, *type)) {
            return true;
        }
    }
    return give_up(ladder, "route", choice, error);
}

bool ladder_negotiate(struct ladder *ladder, const struct dmabuf_kinds *offered,
                      struct error *error)
{
    if (!dmabuf_kinds_equal(offered, &ladder->offered)) {
        ladder->offered = *offered;
        ladder->skipped = ladder->lasting;
    }
    if (!pick_encoder(ladder, false, error))
        return false;
    pick_dmabuf_route(ladder);
    return dmabuf_kinds_count(&ladder->accepted) || pick_memory_route(ladder, error);
}

// What refused one size gets another chance at the next.
static void note_size(struct ladder *ladder, int width, int height)
{
    if (ladder->width && (width != ladder->width || height != ladder->height)) {
        for (const struct encoder_type *const *type = all_encoders; *type; type++)
            verdicts_set(&ladder->skipped, (*type)->name,
                         verdicts_find(&ladder->lasting, (*type)->name));
        for (int i = 0; i < ROUTES_MAX; i++)
            ladder->routes[i].avoided = 0;
    }
    ladder->width = width;
    ladder->height = height;
}

bool ladder_pick(struct ladder *ladder, const struct buffer *buffer, int width, int height,
                 bool *usable, struct error *error)
{
    note_size(ladder, width, height);
    *usable = true;
    if (!pick_encoder(ladder, false, error))
        return false;
    if (buffer->plane_count == 0)
        return pick_memory_route(ladder, error);
    pick_dmabuf_route(ladder);
    *usable = modifiers_contain(&ladder->accepted.formats[buffer->format], buffer->modifier);
    return true;
}

void ladder_blame_import(struct ladder *ladder, const struct buffer *buffer,
                         const struct error *error)
{
    const struct route_type *type = chain_route(&ladder->chain)->type;
    int index = route_index(type);
    modifiers_add(&ladder->routes[index].refused, buffer->modifier);
    error_set(&ladder->routes[index].refusal, "modifier 0x%" PRIx64 ": %s", buffer->modifier,
              error->text);
    log_warning("route %s drops %s", type->name, ladder->routes[index].refusal.text);
}

static void retreat_to_host_memory(struct ladder *ladder, const struct route_type *route,
                                   const struct error *error)
{
    ladder->routes[route_index(route)].avoided = SLOT_CUDA | SLOT_DMABUF;
    log_warning("route %s hands its pictures to %s through host memory: %s", route->name,
                ladder->chain.encoder_type->name, error->text);
}

// Drivers differ in which dmabufs they make and take, but all can go through host memory.
static bool retreat_from_dmabuf_slots(struct ladder *ladder, const struct error *error)
{
    if (ladder->chain.options.memory != SLOT_DMABUF)
        return false;
    retreat_to_host_memory(ladder, chain_route(&ladder->chain)->type, error);
    return true;
}

void ladder_blame_route(struct ladder *ladder, const struct error *error)
{
    if (!retreat_from_dmabuf_slots(ladder, error))
        verdicts_set(&ladder->skipped, chain_route(&ladder->chain)->type->name, error->text);
}

// A driver may refuse CUDA memory for where it came from. That is so when the same frame goes
// through in memory of the chain's own.
static bool blame_cuda_slots(struct ladder *ladder, const struct error *error)
{
    struct chain *chain = &ladder->chain;
    const struct config *config = ladder->config;
    const struct route_type *route = chain_route(chain)->type;
    bool has_way_out = is_auto(config->route) || (route->writes & SLOT_HOST);
    struct error reason;
    if (!has_way_out || !(chain->options.memory & chain->encoder_type->reads & SLOT_CUDA) ||
        !test_card_try_encoder(chain, chain_format(chain).picture, config->bitrate,
                               config_fps(config), &reason))
        return false;
    error_set(&reason, "encoder %s refuses this route's memory: %s", chain->encoder_type->name,
              error->text);
    if (is_auto(config->route))
        verdicts_set(&ladder->skipped, route->name, reason.text);
    else
        retreat_to_host_memory(ladder, route, error);
    return true;
}

void ladder_blame_encoder(struct ladder *ladder, const struct error *error)
{
    if (!retreat_from_dmabuf_slots(ladder, error) && !blame_cuda_slots(ladder, error))
        verdicts_set(&ladder->skipped, ladder->chain.encoder_type->name, error->text);
}
