#include "daemon/web/viewer/visitor.h"

#include "base/json.h"
#include "daemon/web/files/transfers.h"
#include "daemon/web/viewer/channel.h"

static void turn_away(struct visitor *visitor, enum close_code code, const char *reason)
{
    site_note_refusal(visitor->site, visitor->address, reason);
    channel_close(visitor->channel, code, reason);
}

static void challenge(struct visitor *visitor)
{
    struct error error;
    visitor->challenged = clock_now();
    if (token_generate(&visitor->challenge, &error))
        channel_send_json(visitor->channel, json_pack("{ss ss}", "type", "challenge", "nonce",
                                                      visitor->challenge.text));
    else
        channel_close(visitor->channel, CLOSE_GOING_AWAY, error.text);
}

// Another server that had the port before could keep a page connected, and relay our challenge to
// it. So the proof says how long ago the page began to connect, which must be after we began to
// listen.
static void take_proof(struct visitor *visitor, const struct request *request)
{
    visitor->grant = access_prove(visitor->site, request, &visitor->challenge);
    if (visitor->grant.role == ROLE_NONE)
        turn_away(visitor, CLOSE_WRONG_TOKEN, "the token or key is wrong");
    else if (visitor->challenged - request->age * MILLISECOND < visitor->site->listening_since)
        channel_close(visitor->channel, CLOSE_TOO_EARLY, "it began before the server listened");
}

static void obey_stranger(struct visitor *visitor, const struct request *request)
{
    if (request->type == REQUEST_CHALLENGE && !visitor->challenged)
        challenge(visitor);
    else if (request->type == REQUEST_PROVE && visitor->challenged &&
             !visitor->grant.credential.text[0])
        take_proof(visitor, request);
    else
        turn_away(visitor, CLOSE_MALFORMED, "the first message must be hello");
}

enum role visitor_identify(struct visitor *visitor, const struct token *token)
{
    struct site *site = visitor->site;
    visitor->grant = visitor->challenged ? access_find(site, &visitor->grant.credential)
                                         : access_find_token(site, token);
    return visitor->grant.role;
}

static const char *reason_against_files(const struct visitor *visitor)
{
    const struct config *config = &visitor->site->host->config;
    if (visitor->grant.role != ROLE_CONTROL)
        return "this link is for viewing only";
    return config->files && config->input ? NULL : "files are turned off on the host";
}

static void send_access(struct visitor *visitor)
{
    const struct grant *grant = &visitor->grant;
    channel_send_if_news(visitor->channel, &visitor->access,
                         json_pack("{ss so sb sb sb so}", "type", "access", "name",
                                   json_text_or_null(grant->name), "owner", grant->is_owner,
                                   "remembered", grant->is_browser, "files",
                                   !reason_against_files(visitor), "expires",
                                   grant->expires ? json_integer(grant->expires) : json_null()));
}

static json_t *watcher_to_json(const struct visitor *visitor, const struct client *client)
{
    struct devices *devices = clients_devices(client->host->clients);
    const struct device *device = devices_find(devices, &client->credential);
    const struct device *link = device ? devices_find(devices, &device->link) : NULL;
    return json_pack(
        "{so ss? ss? ss ss sb}", "name", json_text_or_null(device ? device->name : NULL), "kind",
        device ? device_kind_name(device->kind) : NULL, "link", link ? link->name : NULL, "address",
        client->address, "role", role_name(client->role), "you", client == visitor->client);
}

static void send_people(struct visitor *visitor)
{
    struct clients *clients = visitor->site->host->clients;
    json_t *watching = json_array(), *known = clients_list_devices(clients, &(struct error){0});
    for (int i = 0; i < clients_count(clients); i++)
        json_array_append_new(watching, watcher_to_json(visitor, clients_at(clients, i)));
    json_t *each = NULL;
    size_t index = 0;
    json_array_foreach (known, index, each) {
        if (json_is_true(json_object_get(each, "connected"))) // or it would be news each second
            json_object_set_new(each, "last_seen", json_null());
    }
    channel_send_if_news(visitor->channel, &visitor->people,
                         json_pack("{ss so so}", "type", "people", "watching", watching, "known",
                                   known ? known : json_array()));
}

void visitor_enter(struct visitor *visitor, struct client *client)
{
    visitor->client = client;
    visitor->transfers = transfers_create(visitor->site, visitor->channel);
    visitor_tend(visitor);
}

void visitor_leave(struct visitor *visitor)
{
    transfers_destroy(visitor->transfers);
    record_requests_finish(&visitor->recorder);
    json_decref(visitor->access);
    json_decref(visitor->people);
    *visitor = (struct visitor){visitor->site, visitor->channel, visitor->address};
}

static bool check_access(struct visitor *visitor)
{
    const struct grant *had = &visitor->grant;
    struct grant grant = access_find(visitor->site, &had->credential);
    if (grant.role == had->role) {
        visitor->grant = grant;
    } else if (had->expires && had->expires <= time(NULL)) {
        channel_close(visitor->channel, CLOSE_EXPIRED, "the link has expired");
    } else if (had->name[0] && (!had->is_owner ||
                                access_find_token(visitor->site, &had->token).role != ROLE_NONE)) {
        channel_close(visitor->channel, CLOSE_REVOKED, "its access was revoked");
    } else {
        channel_close(visitor->channel, CLOSE_ROTATED, "the token was rotated");
    }
    return !visitor->channel->close_code;
}

void visitor_tend(struct visitor *visitor)
{
    if (!check_access(visitor))
        return;
    transfers_forbid(visitor->transfers, reason_against_files(visitor));
    if (visitor->challenged)
        send_access(visitor);
    if (visitor->watches_people && visitor->grant.is_owner)
        send_people(visitor);
    if (visitor->grant.is_owner && (visitor->challenged || visitor->recorder.job))
        record_requests_tend(&visitor->recorder, visitor->site->host, visitor->channel);
}

static bool remember(struct visitor *visitor, const struct request *request, struct error *error)
{
    if (visitor->grant.is_browser)
        return fail(error, "this browser is remembered already");
    const struct device *browser = access_remember(visitor->site, &visitor->grant, request, error);
    if (!browser)
        return false;
    visitor->grant = access_find(visitor->site, &browser->fingerprint);
    client_set_credential(visitor->client, &visitor->grant.credential);
    send_access(visitor);
    return true;
}

static bool invite(struct visitor *visitor, const struct request *request, struct error *error)
{
    struct invitation invitation = {request->name, request->control ? ROLE_CONTROL : ROLE_VIEW,
                                    request->seconds};
    const struct device *link = access_invite(visitor->site, &invitation, error);
    if (link)
        channel_send_json(visitor->channel,
                          json_pack("{ss ss ss++}", "type", "invited", "name", link->name, "url",
                                    visitor->site->url, "#", link->token.text));
    return link != NULL;
}

static bool change_access(struct visitor *visitor, const struct request *request,
                          struct error *error)
{
    struct clients *clients = visitor->site->host->clients;
    const struct grant *grant = &visitor->grant;
    if (request->type == REQUEST_REMEMBER)
        return remember(visitor, request, error);
    if (request->type == REQUEST_FORGET)
        return grant->is_browser ? clients_revoke(clients, grant->name, error)
                                 : fail(error, "this browser is not remembered");
    if (!grant->is_owner)
        return fail(error, "only the desktop's owner may do that");
    if (request->type == REQUEST_INVITE)
        return invite(visitor, request, error);
    if (request->type == REQUEST_REVOKE)
        return clients_revoke(clients, request->name, error);
    if (request->type == REQUEST_ROTATE)
        return access_rotate(visitor->site, ROLE_VIEW, error);
    if (request->type == REQUEST_RECORD)
        return record_requests_begin(&visitor->recorder, visitor->site->host, request->name, error);
    visitor->watches_people = request->on;
    return true;
}

void visitor_obey(struct visitor *visitor, const struct request *request)
{
    struct error error;
    if (!visitor->client)
        obey_stranger(visitor, request);
    else if (request->type == REQUEST_CHALLENGE || request->type == REQUEST_PROVE)
        channel_close(visitor->channel, CLOSE_MALFORMED, "a proof comes before hello");
    else if (request->type >= REQUEST_LIST)
        transfers_obey(visitor->transfers, request);
    else if (check_access(visitor) && !change_access(visitor, request, &error))
        channel_send_json(visitor->channel, json_pack("{ss so}", "type", "refused", "detail",
                                                      json_from_text(error.text)));
}

void visitor_receive_file(struct visitor *visitor, const void *bytes, size_t size)
{
    if (!transfers_receive(visitor->transfers, bytes, size))
        channel_close(visitor->channel, CLOSE_MALFORMED, "more of a file came than was allowed");
}
