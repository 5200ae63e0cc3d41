#include "web/site.h"

#include "base/json.h"
#include "base/text.h"
#include "config/address.h"
#include "web/wire.h"

static void on_accepted(void *data, int fd)
{
    struct letter *letter = letter_create(LETTER_CONNECTION, 0, NULL, 0);
    letter->fd = fd;
    site_post(data, letter);
}

struct site *site_create(const struct site_setup *setup, struct site *old, struct error *error)
{
    struct site *site = NEW(struct site);
    site->address = *setup->address;
    site->certificate = *setup->certificate;
    site->exchange = exchange_create();
    exchange_set_notice(site->exchange, setup->notice);
    site->server = server_create(&site->certificate, site->exchange, setup->wake_fd, error);
    if (site->server)
        site->listener = listener_create(setup->loop, &site->address, old ? old->listener : NULL,
                                         on_accepted, site, error);
    if (site->listener)
        return site;
    site_destroy(site);
    return NULL;
}

void site_close(struct site *site)
{
    listener_destroy(site->listener);
    server_destroy(site->server);
    site->listener = NULL;
    site->server = NULL;
}

void site_destroy(struct site *site)
{
    site_close(site);
    exchange_destroy(site->exchange);
    free(site);
}

bool site_matches(const struct site *site, const struct address *address,
                  const struct certificate *certificate)
{
    return strcmp(site->address.host, address->host) == 0 && site->address.port == address->port &&
           certificate_equal(&site->certificate, certificate);
}

bool site_post(struct site *site, struct letter *letter)
{
    bool is_posted = exchange_post(site->exchange, TO_SERVER, letter);
    server_wake(site->server);
    return is_posted;
}

void site_set_notice(struct site *site, const struct notice *notice)
{
    exchange_set_notice(site->exchange, notice);
    server_wake(site->server);
}

struct url site_url(const struct site *site, const struct token *token)
{
    const struct certificate *certificate = &site->certificate;
    struct address address = listener_public_address(site->listener);
    struct url url = {""};
    if (certificate->name[0])
        text_append(url.text, sizeof url.text, "https://%s:%d/", certificate->name, address.port);
    else
        text_append(url.text, sizeof url.text, "%s://%s/",
                    certificate->fingerprint[0] ? "https" : "http", address_text(&address).text);
    if (token)
        text_append(url.text, sizeof url.text, "#%s", token->text);
    return url;
}

static json_t *describe_viewer(const struct viewer_facts *facts)
{
    return json_pack("{sI ss ss sI si sf sI sI}", "id", (json_int_t)facts->id, "address",
                     facts->address, "role", role_name(facts->role), "seconds",
                     (json_int_t)((clock_now() - facts->joined) / SECOND), "estimate",
                     facts->estimate, "rtt", milliseconds(facts->round_trip), "sent",
                     (json_int_t)facts->sent, "skipped", (json_int_t)facts->skipped);
}

static json_t *describe_delays(struct exchange *exchange)
{
    struct samples delays;
    exchange_get_delays(exchange, &delays);
    return json_pack("{sf sf}", "p50", milliseconds(samples_percentile(&delays, 50)), "p99",
                     milliseconds(samples_percentile(&delays, 99)));
}

void site_describe(const struct site *site, json_t *status)
{
    json_t *viewers = json_array();
    json_object_set_new(status, "viewers", viewers);
    json_object_set_new(status, "web", json_null());
    if (!site)
        return;
    struct census census;
    exchange_get_census(site->exchange, &census);
    for (int i = 0; i < census.count; i++)
        json_array_append_new(viewers, describe_viewer(&census.viewers[i]));
    json_object_set_new(
        status, "web",
        json_pack("{ss so sI sI}", "listen", address_text(&site->listener->bound).text,
                  "fingerprint", json_text_or_null(site->certificate.fingerprint), "bytes_sent",
                  (json_int_t)census.bytes_sent, "refused", (json_int_t)census.refused));
    json_object_set_new(json_object_get(status, "latency"), "send",
                        describe_delays(site->exchange));
}
