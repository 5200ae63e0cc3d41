#include "daemon/moonlight/moonlight.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "config/address.h"
#include "daemon/client/client.h"
#include "daemon/moonlight/discovery.h"
#include "daemon/moonlight/http/api.h"
#include "daemon/stream/probe.h"

#define PLAINEST codec_format_bit((struct codec_format){CODEC_H264, 8})

struct moonlight {
    struct api api;
    struct tcp_port http, https;
    struct discovery *discovery;
    struct probe probe; // for the encoder's formats
    enum codec codec;   // the configured one
};

// Clients take the best codec that is offered, and few processors keep up with any but H.264. So of
// the software encoder's others, only the one that the user has chosen is offered.
static void on_probed(void *data, const struct pick_report *pick, UNUSED const char *reason)
{
    struct moonlight *moonlight = data;
    moonlight->api.formats = PLAINEST;
    for (int i = 0; pick && i < CODEC_FORMAT_COUNT; i++) {
        struct codec_format format = codec_format_at(i);
        bool is_plain = format.codec == CODEC_H264;
        if (is_plain ? format.depth == 8
                     : format.codec == moonlight->codec || strcmp(pick->encoder, "software") != 0)
            moonlight->api.formats |= pick->formats & codec_format_bit(format);
    }
}

static void close_ports(struct moonlight *moonlight)
{
    tcp_port_close(&moonlight->http);
    tcp_port_close(&moonlight->https);
    sessions_close_ports(moonlight->api.sessions);
}

static bool open_ports(struct moonlight *moonlight, const struct address *address,
                       struct error *error)
{
    struct api *api = &moonlight->api;
    struct address https = *address;
    https.port += MOONLIGHT_HTTPS;
    moonlight->https.tls = api->identity.tls;
    if (tcp_port_open(&moonlight->http, api->host->loop, address, error) &&
        tcp_port_open(&moonlight->https, api->host->loop, &https, error) &&
        sessions_open_ports(api->sessions, address, error))
        return true;
    close_ports(moonlight);
    return false;
}

// The old ports may be in the way of the new.
static bool move_to(struct moonlight *moonlight, const struct address *address, struct error *error)
{
    struct api *api = &moonlight->api;
    const char *instance = api->host->instance;
    if (!devices_load(api->devices, instance, error) ||
        (!api->identity.tls && !identity_load(&api->identity, instance, error)))
        return false;
    close_ports(moonlight);
    if (!open_ports(moonlight, address, error)) {
        struct error trouble;
        if (api->address.host[0] && !open_ports(moonlight, &api->address, &trouble))
            log_error("cannot go back to the old address: %s", trouble.text);
        return false;
    }
    sessions_end(api->sessions, NULL, "the host has moved to another address");
    api->address = *address;
    log_info("listening for Moonlight at %s", address_text(address).text);
    return true;
}

static void stop(struct moonlight *moonlight)
{
    struct api *api = &moonlight->api;
    sessions_end(api->sessions, NULL, "the host is stopping");
    apps_quit(&api->apps);
    close_ports(moonlight);
    probe_cancel(&moonlight->probe);
    discovery_destroy(moonlight->discovery);
    moonlight->discovery = NULL;
    api->address = (struct address){0};
}

static bool configure(void *service, const struct config *config, struct error *error)
{
    struct moonlight *moonlight = service;
    struct api *api = &moonlight->api;
    const struct address *address = &config->moonlight_listen;
    if (!address->host[0]) {
        stop(moonlight);
        return true;
    }
    bool moves =
        strcmp(api->address.host, address->host) != 0 || api->address.port != address->port;
    if (moves && !move_to(moonlight, address, error))
        return false;
    char name[sizeof api->name] = "";
    TEXT_COPY(name, config->moonlight_name);
    if (!*name)
        gethostname(name, sizeof name - 1);
    if (moves || strcmp(name, api->name) != 0) {
        TEXT_COPY(api->name, name);
        discovery_destroy(moonlight->discovery);
        moonlight->discovery = discovery_create(api->host->loop, name, address);
    }
    moonlight->codec = config_codec_format(config).codec;
    probe_start(&moonlight->probe, config, api->host->instance, NULL);
    return true;
}

static bool is_desktop_ready(void *data)
{
    return sessions_any_settled(((struct api *)data)->sessions);
}

static void on_app_ended(void *data, bool failed)
{
    struct sessions *sessions = ((struct api *)data)->sessions;
    if (failed)
        sessions_fail(sessions, "the app has failed");
    else
        sessions_end(sessions, NULL, "the app has ended");
}

static void on_revoked(void *data, const struct device *device)
{
    sessions_end(((struct api *)data)->sessions, &device->fingerprint, "its pairing was revoked");
}

static void *create(struct host *host)
{
    struct moonlight *moonlight = NEW(struct moonlight);
    struct api *api = &moonlight->api;
    api->host = host;
    api->formats = PLAINEST;
    api->devices = clients_devices(host->clients);
    api->devices->revoked = on_revoked;
    api->devices->data = api;
    api->pairing = pairing_create(host->loop, &api->identity, api->devices);
    api->apps = (struct apps){host, is_desktop_ready, on_app_ended, api};
    apps_init(&api->apps);
    api->sessions = sessions_create(host);
    moonlight->http = moonlight->https = (struct tcp_port){api_receive, api_forget, api};
    moonlight->probe = (struct probe){host->loop, on_probed, moonlight, .lists_formats = true};
    return moonlight;
}

static void destroy(void *service)
{
    struct moonlight *moonlight = service;
    struct api *api = &moonlight->api;
    stop(moonlight);
    apps_finish(&api->apps);
    sessions_destroy(api->sessions);
    pairing_destroy(api->pairing);
    api->devices->revoked = NULL;
    identity_finish(&api->identity);
    free(moonlight);
}

static bool is_active(void *service)
{
    return ((struct moonlight *)service)->api.address.host[0];
}

static json_t *formats_to_json(const struct moonlight *moonlight)
{
    if (moonlight->probe.engine)
        return json_null();
    json_t *list = json_array();
    for (int i = 0; i < CODEC_FORMAT_COUNT; i++) {
        if (moonlight->api.formats >> i & 1)
            json_array_append_new(list, json_string(codec_format_title(codec_format_at(i)).text));
    }
    return list;
}

static void describe(void *service, json_t *status)
{
    const struct moonlight *moonlight = service;
    const struct api *api = &moonlight->api;
    json_t *object = is_active(service) ? json_object() : json_null();
    json_object_set_new(status, "moonlight", object);
    if (!is_active(service))
        return;
    const struct json_field fields[] = {
        {"listen", json_string(address_text(&api->address).text)},
        {"name", json_from_text(api->name)},
        {"discovery", json_from_text(discovery_detail(moonlight->discovery))},
        {"formats", formats_to_json(moonlight)},
        {"app", json_text_or_null(api->apps.running ? api->apps.app.name : "")},
        {"pairing", pairing_to_json(api->pairing)},
    };
    sessions_describe(api->sessions, json_add_fields(object, fields, ARRAY_SIZE(fields)));
}

bool moonlight_give_pin(void *service, const struct pin_entry *entry, struct error *error)
{
    if (!is_active(service))
        return fail(error, "Moonlight is off: add `listen = 0.0.0.0` under [moonlight] in the "
                           "config, then run punktd reload");
    return pairing_give_pin(((struct moonlight *)service)->api.pairing, entry, error);
}

json_t *moonlight_pairing(void *service)
{
    return pairing_to_json(((struct moonlight *)service)->api.pairing);
}

const struct service_type moonlight_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
