#include "web/web.h"

#include <assert.h>
#include <sys/eventfd.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "desktop/desktop.h"
#include "web/site.h"
#include "web/tunnel.h"
#include "web/wire.h"

// A viewer has one from its first input until its release.
struct seat_place {
    unsigned viewer;
    struct seat_holder *holder; // NULL: free
};

struct web {
    struct consumer base;
    const struct consumer_host *host;
    struct site *site; // NULL: it does not listen
    int wake_fd;
    sd_event_source *wake;
    struct notice notice;
    bool has_tokens;
    struct wishes granted;
    bool has_lost_packet;
    struct timer refresh;
    struct controls *controls;
    struct size stream_size;
    struct seat_place places[VIEWERS_MAX];
};

static void copy_word(char *buffer, size_t size, const json_t *status, const char *field)
{
    const char *text = json_string_value(json_object_get(status, field));
    text_copy(buffer, size, text ? text : "");
}

// No one says when the bitrate changes, so while there are viewers this runs each second.
static void refresh_notice(void *data)
{
    struct web *web = data;
    struct notice *notice = &web->notice;
    if (!web->site)
        return;
    json_auto_t *status = web->host->status(web->host->data);
    copy_word(notice->state, sizeof notice->state, status, "state");
    copy_word(notice->detail, sizeof notice->detail, status, "detail");
    copy_word(notice->route, sizeof notice->route, status, "route");
    copy_word(notice->encoder, sizeof notice->encoder, status, "encoder");
    json_unpack(status, "{si si}", "bitrate", &notice->ceiling, "bitrate_now", &notice->bitrate);
    notice->abilities = controls_abilities(web->controls);
    site_set_notice(web->site, notice);
    if (web->granted.demand.packets)
        timer_start(&web->refresh, SECOND);
}

static void on_copied(void *data, const char *text, size_t size)
{
    struct web *web = data;
    if (web->site)
        site_post(web->site, wire_clipboard(text, size));
}

static struct seat_place *find_place(struct web *web, unsigned viewer)
{
    struct seat_place *found = NULL;
    for (struct seat_place *place = web->places; place < web->places + VIEWERS_MAX; place++) {
        if (!place->holder)
            found = place;
        else if (place->viewer == viewer)
            return place;
    }
    return found;
}

static void pass_input(struct web *web, const struct letter *letter)
{
    struct seat_place *place = find_place(web, letter->viewer);
    assert(place); // each viewer's release comes before its successor's input
    if (letter->kind == LETTER_RELEASE) {
        seat_leave(place->holder);
        place->holder = NULL;
        return;
    }
    if (!place->holder)
        *place = (struct seat_place){letter->viewer, seat_join(controls_seat(web->controls))};
    seat_set_stream_size(place->holder, web->stream_size);
    seat_send(place->holder, &letter->input);
}

static void read_letters(struct web *web)
{
    for (struct letter *letter; (letter = exchange_take(web->site->exchange, TO_DAEMON));) {
        if (letter->kind != LETTER_PASTED)
            pass_input(web, letter);
        else if (!controls_set_clipboard(web->controls, (const char *)letter->bytes, letter->size))
            log_debug("a viewer's clipboard is left out: it is not UTF-8 text");
        letter_release(letter);
    }
}

static void grant(struct web *web, const struct wishes *wishes)
{
    const struct consumer_host *host = web->host;
    struct wishes before = web->granted;
    web->granted = *wishes;
    host->demand_changed(host->data);
    controls_watch_clipboard(web->controls, wishes->clipboard);
    if (wishes->first_keyframes > before.first_keyframes) {
        host->want_keyframe(host->data, true);
        timer_start(&web->refresh, 0);
    } else if (wishes->later_keyframes > before.later_keyframes) {
        host->want_keyframe(host->data, false);
    }
    for (uint64_t drop = before.drops; drop < wishes->drops; drop++)
        host->count_drop(host->data);
    if (wishes->statuses > before.statuses)
        site_post(web->site, letter_from_json(LETTER_STATUS, host->status(host->data)));
}

static int on_wake(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *data)
{
    struct web *web = data;
    eventfd_read(fd, &(eventfd_t){0});
    if (!web->site)
        return 0;
    struct census census;
    read_letters(web);
    exchange_get_census(web->site->exchange, &census);
    grant(web, &census.wishes);
    return 0;
}

static void close_site(struct web *web)
{
    if (!web->site)
        return;
    site_close(web->site);
    read_letters(web); // the releases of what its viewers held
    site_destroy(web->site);
    web->site = NULL;
    web->granted = (struct wishes){0};
    controls_watch_clipboard(web->controls, false);
}

static struct consumer *web_create(const struct consumer_host *host)
{
    static const struct controls_listener listener = {refresh_notice, on_copied};
    struct web *web = NEW(struct web);
    *web = (struct web){{&web_consumer}, host, .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    web->controls = desktop_controls(host->desktop);
    sd_event_add_io(host->loop, &web->wake, web->wake_fd, EPOLLIN, on_wake, web);
    timer_init(&web->refresh, host->loop, refresh_notice, web);
    controls_listen(web->controls, &listener, web);
    return &web->base;
}

static void web_destroy(struct consumer *consumer)
{
    struct web *web = (struct web *)consumer;
    close_site(web);
    controls_listen(web->controls, NULL, NULL);
    timer_finish(&web->refresh);
    sd_event_source_disable_unref(web->wake);
    close_fd(&web->wake_fd);
    free(web);
}

// Logs are kept and passed around, so the link goes to a terminal alone.
static void announce(const struct web *web)
{
    const struct site *site = web->site;
    log_info("listening for viewers at %s; punktd link prints the link", site_url(site, NULL).text);
    if (site->certificate.fingerprint[0])
        log_info("the certificate's SHA-256 fingerprint is %s", site->certificate.fingerprint);
    if (geteuid() == 0)
        log_warning("running as root: whoever has the link may get root's keyboard");
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\n    Open %s\n\n", site_url(site, &web->notice.tokens.of[ROLE_CONTROL]).text);
    tunnel_suggest(&site->listener->bound);
}

static bool open_site(struct web *web, const struct config *config, struct error *error)
{
    const struct consumer_host *host = web->host;
    struct certificate certificate;
    if (!web->wake)
        return fail(error, "cannot start the web server: there are too many open files");
    if (!web->has_tokens && !tokens_load(&web->notice.tokens, host->instance, error))
        return false;
    web->has_tokens = true;
    if (!certificate_prepare(&certificate, config, host->instance, error))
        return false;
    if (web->site && site_matches(web->site, &config->listen, &certificate))
        return true;
    struct site_setup setup = {host->loop, &config->listen, &certificate, &web->notice,
                               web->wake_fd};
    struct site *site = site_create(&setup, web->site, error);
    if (!site)
        return false;
    close_site(web);
    web->site = site;
    announce(web);
    return true;
}

static bool web_configure(struct consumer *consumer, const struct config *config,
                          struct error *error)
{
    struct web *web = (struct web *)consumer;
    if (!config->listen.host[0])
        close_site(web);
    else if (!open_site(web, config, error))
        return false;
    web->notice.coding = config_coding(config);
    web->notice.ceiling = config->bitrate;
    web->stream_size = config->size;
    timer_start(&web->refresh, 0); // once the rest of the daemon has the config too
    return true;
}

static bool web_is_configured(struct consumer *consumer)
{
    return ((struct web *)consumer)->site != NULL;
}

static struct demand web_demand(struct consumer *consumer)
{
    return ((struct web *)consumer)->granted.demand;
}

static void web_describe(struct consumer *consumer, json_t *status)
{
    site_describe(((struct web *)consumer)->site, status);
}

static void web_video(struct consumer *consumer, const struct video_packet *packet)
{
    struct web *web = (struct web *)consumer;
    if (!web->granted.demand.packets)
        return;
    struct letter *letter = wire_video(packet);
    letter->video.after_gap = web->has_lost_packet;
    web->has_lost_packet = !site_post(web->site, letter);
    if (web->has_lost_packet) {
        web->host->count_drop(web->host->data);
        web->host->want_keyframe(web->host->data, false);
    }
}

static void web_sound(struct consumer *consumer, const struct sound_packet *packet)
{
    struct web *web = (struct web *)consumer;
    if (web->granted.demand.sound)
        site_post(web->site, wire_sound(packet));
}

static void web_state_changed(struct consumer *consumer)
{
    refresh_notice(consumer);
}

json_t *web_link(struct consumer *consumer, bool view_only, bool rotate, struct error *error)
{
    struct web *web = (struct web *)consumer;
    struct site *site = web->site;
    enum role role = view_only ? ROLE_VIEW : ROLE_CONTROL;
    if (!site) {
        error_set(error, "there is no link: add `listen = 127.0.0.1:8420` under [web] in the "
                         "config, then run punktd reload");
        return NULL;
    }
    if (rotate) {
        if (!tokens_rotate(&web->notice.tokens, role, web->host->instance, error))
            return NULL;
        site_set_notice(site, &web->notice);
        log_info("rotated %s", view_only ? "the view-only token" : "both tokens");
    }
    const struct address *bound = &site->listener->bound;
    return json_pack("{ss ss si so}", "url", site_url(site, &web->notice.tokens.of[role]).text,
                     "host", bound->host, "port", bound->port, "fingerprint",
                     json_text_or_null(site->certificate.fingerprint));
}

const struct consumer_type web_consumer = {
    .create = web_create,
    .destroy = web_destroy,
    .configure = web_configure,
    .is_configured = web_is_configured,
    .demand = web_demand,
    .describe = web_describe,
    .video = web_video,
    .sound = web_sound,
    .state_changed = web_state_changed,
};
