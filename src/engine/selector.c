#include "engine/selector.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/candidates.h"
#include "engine/examine.h"
#include "engine/report.h"
#include "engine/test_card.h"

static bool is_auto(const char *choice)
{
    return strcmp(choice, "auto") == 0;
}

static bool may_try(const struct selector *selector, const char *choice, const char *name)
{
    return choice_allows(choice, name) && !skip_reason(&selector->skipped, name);
}

static void skip_for_good(struct selector *selector, const char *name, const char *reason)
{
    skip_set(&selector->skipped, name, reason);
    if (codec_format_equal(selector->chain.codec_format, selector->proven))
        skip_set(&selector->lasting, name, reason);
}

static bool give_up(const struct skip_list *skipped, const char *key, const char *choice,
                    struct error *error)
{
    const char *reason = skip_reason(skipped, choice);
    if (reason)
        return fail(error, "%s = %s cannot work: %s", key, choice, reason);
    return fail(error, "no %s works here: the log has the reason against each", key);
}

// Once frames flow, the first of them is the proof.
static bool pick_encoder(struct selector *selector, bool with_proof, struct error *error)
{
    const char *choice = selector->config->encoder;
    for (const struct encoder_type *const *type = all_encoders; *type; type++) {
        if (!may_try(selector, choice, (*type)->name))
            continue;
        crash_page_enter((*type)->name);
        if (with_proof ? test_card_prove_encoder(&selector->chain, *type, error)
                       : chain_set_encoder(&selector->chain, *type, error))
            return true;
        skip_for_good(selector, (*type)->name, error->text);
    }
    return give_up(&selector->skipped, "encoder", choice, error);
}

static int route_index(const struct route_type *type)
{
    int index = 0;
    while (all_routes[index] != type)
        index++;
    return index;
}

static bool open_route(struct selector *selector, const struct route_type *type)
{
    const struct config *config = selector->config;
    bool insisted = !is_auto(config->route) || config->gpu.by != GPU_AUTO;
    struct error error;
    const struct encoder_type *encoder = selector->chain.encoder_type;
    crash_page_enter(type->name);
    if (is_auto(config->route) && type->writes == SLOT_CUDA && !(encoder->reads & SLOT_CUDA))
        error_set(&error, "encoder %s would need the picture back from the GPU", encoder->name);
    else if (chain_set_route(&selector->chain, type, selector->routes[route_index(type)].avoided,
                             insisted, &error))
        return true;
    skip_set(&selector->skipped, type->name, error.text);
    return false;
}

static void report_choice(const struct selector *selector)
{
    const struct encoder_type *encoder = selector->chain.encoder_type;
    struct choice_report report = {.skipped = selector->skipped};
    TEXT_COPY(report.encoder, encoder ? encoder->name : "");
    crash_page_enter("");
    report_send(REPORT_CHOICE, 0, &report, sizeof report);
}

// Ends the process unless the settings can work here.
static void conclude(const struct selector *selector, bool works, const struct error *error)
{
    report_choice(selector);
    if (!works)
        report_and_exit(REPORT_FATAL, "", error);
}

void selector_report_pick(const struct selector *selector)
{
    const struct route *route = chain_route(&selector->chain);
    struct pick_report report = {.offered = selector->offered};
    TEXT_COPY(report.route, route ? route->type->name : "");
    TEXT_COPY(report.encoder, selector->chain.encoder_type->name);
    report_send(REPORT_PICK, 0, &report, sizeof report);
}

static bool open_forced_route(struct selector *selector, struct error *error)
{
    const char *choice = selector->config->route;
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if (strcmp(choice, (*type)->name) == 0 && !open_route(selector, *type))
            return give_up(&selector->skipped, "route", choice, error);
    }
    return true;
}

void selector_init(struct selector *selector, const struct config *config,
                   struct codec_format codec_format, const struct skip_list *avoid)
{
    *selector = (struct selector){.config = config,
                                  .chain = {.gpu = config->gpu, .codec_format = codec_format},
                                  .proven = codec_format,
                                  .avoided = *avoid};
    for (const struct missing_encoder *missing = missing_encoders; missing->name; missing++) {
        if (choice_allows(config->encoder, missing->name))
            skip_set(&selector->avoided, missing->name, missing->reason);
    }
    selector->skipped = selector->lasting = selector->avoided;
    struct error error;
    conclude(selector, pick_encoder(selector, true, &error) && open_forced_route(selector, &error),
             &error);
}

void selector_finish(struct selector *selector)
{
    chain_finish(&selector->chain);
}

// Sets `accepted` for the route that is open, in the source's order of preference.
static bool accept_dmabufs(struct selector *selector)
{
    const struct route *route = chain_route(&selector->chain);
    int index = route_index(route->type);
    if (*route->gave_up.text) {
        skip_set(&selector->skipped, route->type->name, route->gave_up.text);
        return false;
    }
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        const struct modifiers *offered = &selector->offered.formats[format];
        for (int i = 0; i < offered->count; i++) {
            uint64_t modifier = offered->values[i];
            if (modifier_is_shared(offered, &route->accepts.formats[format], modifier) &&
                !modifiers_contain(&selector->routes[index].refused, modifier))
                modifiers_add(&selector->accepted.formats[format], modifier);
        }
    }
    if (dmabuf_kinds_count(&selector->accepted))
        return true;

    struct error reason;
    error_set(&reason,
              "%s cannot import the desktop's dmabufs (%s): if the desktop is on another "
              "GPU, set [video] gpu",
              route->device,
              selector->routes[index].refused.count ? selector->routes[index].refusal.text
                                                    : "no format and modifier in common");
    skip_set(&selector->skipped, route->type->name, reason.text);
    return false;
}

static void skip_dmabuf_routes(struct selector *selector, const char *reason)
{
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if ((*type)->takes_dmabufs && may_try(selector, selector->config->route, (*type)->name))
            skip_set(&selector->skipped, (*type)->name, reason);
    }
}

// Leaves `accepted` empty when no route is left.
static void pick_dmabuf_route(struct selector *selector)
{
    selector->accepted = (struct dmabuf_kinds){0};
    if (dmabuf_kinds_count(&selector->offered) == 0)
        skip_dmabuf_routes(selector,
                           "the desktop offers no dmabufs, as when it renders in software: "
                           "give it a GPU, its driver and access to /dev/dri");
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if ((*type)->takes_dmabufs && may_try(selector, selector->config->route, (*type)->name) &&
            open_route(selector, *type) && accept_dmabufs(selector))
            return;
    }
}

static bool pick_memory_route(struct selector *selector, struct error *error)
{
    const char *choice = selector->config->route;
    skip_dmabuf_routes(selector, "the desktop offers dmabufs, but sent shared memory");
    for (const struct route_type *const *type = all_routes; *type; type++) {
        if (!(*type)->takes_dmabufs && may_try(selector, choice, (*type)->name) &&
            open_route(selector, *type))
            return true;
    }
    return give_up(&selector->skipped, "route", choice, error);
}

static void retreat_to_host_memory(struct selector *selector, const struct route_type *route,
                                   const struct error *error)
{
    selector->routes[route_index(route)].avoided = SLOT_CUDA | SLOT_DMABUF;
    selector->routes[route_index(route)].examined = NULL;
    log_warning("route %s hands its pictures to %s through host memory: %s", route->name,
                selector->chain.encoder_type->name, error->text);
}

// Drivers differ in which dmabufs they make and take, but all can go through host memory.
static bool retreat_from_dmabuf_slots(struct selector *selector, const struct error *error)
{
    if (selector->chain.options.memory != SLOT_DMABUF)
        return false;
    retreat_to_host_memory(selector, chain_route(&selector->chain)->type, error);
    return true;
}

// A pair that `auto` had a part in is examined once. One that fails in another way than by a wrong
// picture is left to the first real frame.
static bool gives_right_pictures(struct selector *selector)
{
    struct chain *chain = &selector->chain;
    const struct route_type *route = chain_route(chain)->type;
    const struct encoder_type **examined = &selector->routes[route_index(route)].examined;
    if ((!is_auto(selector->config->route) && !is_auto(selector->config->encoder)) ||
        (route == &cpu_route && chain->encoder_type == &software_encoder) ||
        *examined == chain->encoder_type)
        return true;
    struct error error;
    enum exam_result result = examine(chain, NULL, &error);
    if (result == EXAM_PASSED || result == EXAM_FAILED) {
        *examined = chain->encoder_type;
        return true;
    }
    error_set(&error, "a test card came out wrong: %s", error.text);
    if (!retreat_from_dmabuf_slots(selector, &error))
        skip_for_good(selector, result == EXAM_WRONG_SLOT ? route->name : chain->encoder_type->name,
                      error.text);
    return false;
}

void selector_negotiate(struct selector *selector, const struct dmabuf_kinds *offered)
{
    struct error error;
    if (!dmabuf_kinds_equal(offered, &selector->offered)) {
        selector->offered = *offered;
        selector->skipped = selector->lasting;
        selector->skipped = selector_skipped_for(selector, selector->chain.codec_format);
    }
    // Examining now spares the first frames the wait.
    bool works;
    do {
        works = pick_encoder(selector, false, &error);
        if (works)
            pick_dmabuf_route(selector);
        works = works &&
                (dmabuf_kinds_count(&selector->accepted) || pick_memory_route(selector, &error));
    } while (works && !gives_right_pictures(selector));
    conclude(selector, works, &error);
    selector_report_pick(selector);
}

struct skip_list selector_skipped_for(const struct selector *selector,
                                      struct codec_format codec_format)
{
    const struct skip_list *known = codec_format_equal(codec_format, selector->proven)
                                        ? &selector->lasting
                                        : &selector->avoided;
    struct skip_list skipped = selector->skipped;
    for (const struct encoder_type *const *type = all_encoders; *type; type++)
        skip_set(&skipped, (*type)->name, skip_reason(known, (*type)->name));
    return skipped;
}

const struct encoder_type *selector_next_encoder(const struct selector *selector,
                                                 const struct skip_list *skipped,
                                                 struct error *error)
{
    const char *choice = selector->config->encoder;
    for (const struct encoder_type *const *type = all_encoders; *type; type++) {
        if (choice_allows(choice, (*type)->name) && !skip_reason(skipped, (*type)->name))
            return *type;
    }
    give_up(skipped, "encoder", choice, error);
    return NULL;
}

// What refused one size or format gets another chance at the next.
static void start_afresh(struct selector *selector, struct codec_format codec_format)
{
    selector->skipped = selector_skipped_for(selector, codec_format);
    for (int i = 0; i < ROUTES_MAX; i++) {
        if (selector->routes[i].avoided ||
            !codec_format_equal(codec_format, selector->chain.codec_format))
            selector->routes[i].examined = NULL;
        selector->routes[i].avoided = 0;
    }
    selector->chain.codec_format = codec_format;
}

bool selector_pick(struct selector *selector, const struct buffer *buffer,
                   const struct video_format *format, bool *usable, struct error *error)
{
    if (!video_format_equal(format, &selector->format))
        start_afresh(selector, codec_format_of(format->codec, &format->picture));
    selector->format = *format;
    *usable = true;
    do {
        if (!pick_encoder(selector, false, error) ||
            (buffer->plane_count == 0 && !pick_memory_route(selector, error))) {
            report_choice(selector);
            start_afresh(selector, selector->proven);
            selector->format = (struct video_format){0};
            return false;
        }
        if (buffer->plane_count) {
            pick_dmabuf_route(selector);
            *usable =
                modifiers_contain(&selector->accepted.formats[buffer->format], buffer->modifier);
        }
    } while (*usable && !gives_right_pictures(selector));
    return true;
}

void selector_reject_import(struct selector *selector, const struct buffer *buffer,
                            const struct error *error)
{
    const struct route_type *type = chain_route(&selector->chain)->type;
    int index = route_index(type);
    modifiers_add(&selector->routes[index].refused, buffer->modifier);
    error_set(&selector->routes[index].refusal, "modifier 0x%" PRIx64 ": %s", buffer->modifier,
              error->text);
    log_warning("route %s drops %s", type->name, selector->routes[index].refusal.text);
}

bool selector_route_can_feed(struct selector *selector, const struct encoder_type *encoder)
{
    struct error error;
    error_set(&error, "encoder %s of another stream reads no dmabufs", encoder->name);
    return (encoder->reads & SLOT_DMABUF) || !retreat_from_dmabuf_slots(selector, &error);
}

void selector_reject_route(struct selector *selector, const struct error *error)
{
    if (!retreat_from_dmabuf_slots(selector, error))
        skip_set(&selector->skipped, chain_route(&selector->chain)->type->name, error->text);
}

// A driver may refuse CUDA memory for where it came from. That is so when the same frame goes
// through in memory of the chain's own.
static bool reject_cuda_slots(struct selector *selector, const struct error *error)
{
    struct chain *chain = &selector->chain;
    const struct config *config = selector->config;
    const struct route_type *route = chain_route(chain)->type;
    bool has_way_out = is_auto(config->route) || (route->writes & SLOT_HOST);
    struct error reason;
    if (!has_way_out || !(chain->options.memory & chain->encoder_type->reads & SLOT_CUDA) ||
        !test_card_try_encoder(chain, selector->format.picture, config->bitrate,
                               fraction_value(config->fps), &reason))
        return false;
    error_set(&reason, "encoder %s refuses this route's memory: %s", chain->encoder_type->name,
              error->text);
    if (is_auto(config->route))
        skip_set(&selector->skipped, route->name, reason.text);
    else
        retreat_to_host_memory(selector, route, error);
    return true;
}

void selector_reject_encoder(struct selector *selector, const struct error *error)
{
    if (!retreat_from_dmabuf_slots(selector, error) && !reject_cuda_slots(selector, error))
        skip_set(&selector->skipped, selector->chain.encoder_type->name, error->text);
}
