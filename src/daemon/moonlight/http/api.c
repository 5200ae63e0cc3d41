#include "daemon/moonlight/http/api.h"

#include <ifaddrs.h>
#include <linux/if_packet.h>

#include "base/text.h"
#include "config/address.h"
#include "daemon/moonlight/http/reply.h"
#include "daemon/net/socket.h"

enum {
    BAD_REQUEST = 400,
    UNAUTHORISED = 401, // makes a client show the host as not paired
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    UNAVAILABLE = 503
};

struct call {
    struct api *api;
    struct exchange *exchange;
    struct http_request request;
    struct device *device; // whose certificate this connection has; NULL: a stranger's
};

static int codec_mask(uint32_t formats)
{
    // In the order of codec_format_at. H.264 has no bits for ten-bit pictures.
    static const int bits[CODEC_FORMAT_COUNT] = {
        0x1, 0, 0x40000, 0, 0x100, 0x200, 0x80000, 0x100000, 0x10000, 0x20000, 0x200000, 0x400000};
    int mask = 0;
    for (int i = 0; i < CODEC_FORMAT_COUNT; i++)
        mask |= formats >> i & 1 ? bits[i] : 0;
    return mask;
}

// That of the interface which the client has reached, so that it can wake the machine.
static void find_mac(const struct address *address, uint8_t mac[6])
{
    struct ifaddrs *all = NULL;
    if (getifaddrs(&all) < 0)
        return;
    int reached = interface_with_address(address->host);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        const struct sockaddr_ll *link = (const void *)each->ifa_addr;
        if (link && link->sll_family == AF_PACKET && link->sll_ifindex == reached)
            memcpy(mac, link->sll_addr, 6);
    }
    freeifaddrs(all);
}

static void answer_serverinfo(struct call *call)
{
    const struct api *api = call->api;
    const struct address *local = &call->exchange->local;
    int running = call->device ? api->apps.running : 0;
    uint8_t mac[6] = {0};
    char mac_text[3 * sizeof mac];
    if (call->device)
        find_mac(local, mac);
    OPENSSL_buf2hexstr_ex(mac_text, sizeof mac_text, NULL, mac, sizeof mac, ':');
    struct reply reply;
    reply_begin(&reply);
    reply_add_text(&reply, "hostname", api->name);
    reply_add_text(&reply, "uniqueid", api->identity.uuid);
    // These two choose the dialect, and allow 4K.
    reply_add_text(&reply, "appversion", "7.1.431.-1");
    reply_add_text(&reply, "GfeVersion", "3.23.0.74");
    reply_add_number(&reply, "HttpsPort", api->address.port + MOONLIGHT_HTTPS);
    reply_add_number(&reply, "ExternalPort", api->address.port);
    reply_add_text(&reply, "mac", mac_text);
    reply_add_text(&reply, "LocalIP", strchr(local->host, ':') ? "127.0.0.1" : local->host);
    reply_add_number(&reply, "ServerCodecModeSupport", codec_mask(api->formats));
    reply_add_number(
        &reply, "MaxLumaPixelsHEVC",
        api->formats & codec_format_bit((struct codec_format){CODEC_HEVC, 8}) ? 1869449984 : 0);
    reply_add_number(&reply, "PairStatus", call->device != NULL);
    reply_add_number(&reply, "currentgame", running);
    reply_add_text(&reply, "state", running ? "PUNKTD_SERVER_BUSY" : "PUNKTD_SERVER_FREE");
    reply_send(&reply, call->exchange);
}

// Over HTTPS, /pair is the last step of pairing, by which time the certificate is known.
static void answer_pair(struct call *call)
{
    if (call->device)
        reply_with_number(call->exchange, "paired", 1);
    else
        pairing_take_request(call->api->pairing, call->exchange, &call->request);
}

// Clients ask for this without proof of who they are, so it can only end an attempt.
static void answer_unpair(struct call *call)
{
    pairing_cancel(call->api->pairing, &call->exchange->peer);
    reply_with_number(call->exchange, "paired", call->device != NULL);
}

static void answer_applist(struct call *call)
{
    const struct api *api = call->api;
    uint32_t deep = codec_format_bit((struct codec_format){CODEC_HEVC, 10}) |
                    codec_format_bit((struct codec_format){CODEC_AV1, 10});
    struct reply reply;
    reply_begin(&reply);
    const struct app *app = NULL;
    for (int i = 0; (app = apps_at(&api->apps, i)); i++) {
        fputs("<App>", reply.file);
        reply_add_number(&reply, "IsHdrSupported", (api->formats & deep) != 0);
        reply_add_text(&reply, "AppTitle", app->name);
        reply_add_number(&reply, "ID", app_id(app));
        fputs("</App>", reply.file);
    }
    reply_send(&reply, call->exchange);
}

static const struct app *app_named_in(const struct call *call)
{
    int64_t id = 0;
    return query_number(&call->request, "appid", 1, INT32_MAX, &id)
               ? apps_find(&call->api->apps, (int)id)
               : NULL;
}

static void answer_appasset(struct call *call)
{
    const struct app *app = app_named_in(call);
    size_t size = 0;
    void *cover = app ? app_read_cover(app, &size) : NULL;
    if (cover)
        reply_with_bytes(call->exchange, "image/png", cover, size);
    else
        reply_with_failure(call->exchange, NOT_FOUND, "This app has no cover");
    free(cover);
}

// The launch's other parameters are ignored, as ANNOUNCE repeats them. On failure it replies
// itself.
static bool begin_session(struct call *call, const struct app *app)
{
    struct session_options options = {call->device, call->exchange->peer, .monitor = app->monitor,
                                      .formats = call->api->formats};
    struct error error;
    int64_t version = 0, key_id = 0;
    if (!query_number(&call->request, "corever", 1, INT32_MAX, &version)) {
        reply_with_failure(call->exchange, BAD_REQUEST,
                           "This Moonlight is too old to encrypt its stream: please update it");
        return false;
    }
    if (query_hex(&call->request, "rikey", options.key, KEY_SIZE) != KEY_SIZE ||
        !query_number(&call->request, "rikeyid", INT32_MIN, UINT32_MAX, &key_id)) {
        reply_with_failure(call->exchange, BAD_REQUEST, "The request has no valid key");
        return false;
    }
    options.key_id = (uint32_t)key_id;
    bool has_begun = sessions_begin(call->api->sessions, &options, &error);
    if (!has_begun)
        reply_with_failure(call->exchange, UNAVAILABLE, error.text);
    return has_begun;
}

static void reply_with_session(struct call *call, const char *name)
{
    struct address rtsp = call->exchange->local;
    char url[sizeof(struct address_text) + 16];
    rtsp.port = call->api->address.port + MOONLIGHT_RTSP;
    snprintf(url, sizeof url, "rtspenc://%s", address_text(&rtsp).text);
    struct reply reply;
    reply_begin(&reply);
    reply_add_text(&reply, "sessionUrl0", url);
    reply_add_number(&reply, name, 1);
    reply_send(&reply, call->exchange);
}

#define ONLY_WATCHING "The host lets clients only watch: choose Desktop"

static bool may_control(const struct call *call, const struct app *app)
{
    return !app->command[0] || call->api->host->config.moonlight_input;
}

static void answer_launch(struct call *call)
{
    const struct app *app = app_named_in(call);
    int running = call->api->apps.running;
    if (!app)
        reply_with_failure(call->exchange, NOT_FOUND, "The host has no such app");
    else if (running && !apps_allow(&call->api->apps, app))
        reply_with_failure(call->exchange, BAD_REQUEST, "Another app is running: quit that first");
    else if (!running && !may_control(call, app))
        reply_with_failure(call->exchange, FORBIDDEN, ONLY_WATCHING);
    else if (begin_session(call, app)) {
        if (!running)
            apps_start(&call->api->apps, app);
        reply_with_session(call, "gamesession");
    }
}

static void answer_resume(struct call *call)
{
    if (!call->api->apps.running)
        reply_with_failure(call->exchange, UNAVAILABLE, "No app is running");
    else if (begin_session(call, &call->api->apps.app))
        reply_with_session(call, "resume");
}

static void answer_cancel(struct call *call)
{
    if (call->api->apps.running && !may_control(call, &call->api->apps.app)) {
        reply_with_failure(call->exchange, FORBIDDEN, ONLY_WATCHING);
        return;
    }
    sessions_end(call->api->sessions, NULL, "the app was quit");
    apps_quit(&call->api->apps);
    reply_with_number(call->exchange, "cancel", 1);
}

static const struct route {
    const char *path;
    void (*answer)(struct call *call);
    bool is_public; // over plain HTTP
} routes[] = {
    {"/serverinfo", answer_serverinfo, true},
    {"/pair", answer_pair, true},
    {"/unpair", answer_unpair, true},
    {"/applist", answer_applist},
    {"/appasset", answer_appasset},
    {"/launch", answer_launch},
    {"/resume", answer_resume},
    {"/cancel", answer_cancel},
};

static void answer(struct call *call)
{
    struct devices *devices = call->api->devices;
    const SSL *tls = call->exchange->tls;
    struct fingerprint fingerprint = fingerprint_of(tls ? SSL_get0_peer_certificate(tls) : NULL);
    call->device = devices_find(devices, &fingerprint);
    if (call->device)
        devices_note_seen(devices, &fingerprint);
    const struct route *route = routes, *end = routes + ARRAY_SIZE(routes);
    while (route < end && strcmp(route->path, call->request.path) != 0)
        route++;
    if (!call->device && (tls || route == end || !route->is_public))
        reply_with_failure(call->exchange, UNAUTHORISED, "This client is not paired with the host");
    else if (route == end)
        reply_with_failure(call->exchange, NOT_FOUND, "The host has no such page");
    else
        route->answer(call);
}

void api_receive(void *data, struct exchange *exchange)
{
    struct call call = {data, exchange};
    enum parse_outcome outcome =
        http_parse(&call.request, exchange->request, exchange->request_size);
    if (outcome == PARSED)
        answer(&call);
    else if (outcome == PARSE_INVALID)
        exchange_reply(exchange, NULL, 0);
}

void api_forget(void *data, struct exchange *exchange)
{
    pairing_forget(((struct api *)data)->pairing, exchange);
}
