#include "daemon/web/http/http.h"

#include <ctype.h>
#include <libwebsockets.h>
#include <openssl/crypto.h>

#include "base/text.h"
#include "config/address.h"
#include "config/proxy.h"
#include "daemon/web/access.h"
#include "daemon/web/files/transfers.h"
#include "daemon/web/http/assets.h"
#include "daemon/web/http/metrics.h"
#include "daemon/web/http/origin.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define DOWNLOADS "/download/"

static const char *const every_header[][2] = {
    {"content-security-policy:",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
     "manifest-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
     "frame-ancestors 'none'"},
    {"x-content-type-options:", "nosniff"},
    {"referrer-policy:", "no-referrer"},
    {"cross-origin-opener-policy:", "same-origin"},
    {"cross-origin-resource-policy:", "same-origin"},
    {"cache-control:", "no-store"},
};

struct header_value {
    char text[320];
};

// One that does not fit reads as "?", which nothing accepts.
static struct header_value header(struct lws *socket, enum lws_token_indexes name)
{
    struct header_value value = {""};
    if (lws_hdr_copy(socket, value.text, sizeof value.text, name) < 0)
        return (struct header_value){"?"};
    return value;
}

bool http_is_download(const struct http *http)
{
    return download_find(http->site, &http->ticket);
}

void http_finish(struct http *http)
{
    struct transfer *download = download_find(http->site, &http->ticket);
    if (download)
        download_close(download);
    free(http->disposition);
    free(http->body);
}

static void respond(struct http *http, unsigned code, const char *type, const void *body,
                    size_t size)
{
    http->code = code;
    http->type = type;
    http->body = outgoing_create(OUTGOING_TEXT, 0, body, size);
    lws_callback_on_writable(http->socket);
}

static void respond_in_words(struct http *http, unsigned code, const char *words)
{
    struct error line;
    error_set(&line, "%s\n", words);
    respond(http, code, PLAIN_TEXT, line.text, strlen(line.text));
}

static int local_port(struct lws *socket)
{
    struct sockaddr_in6 address = {0}; // IPv4's has its port in the same place
    getsockname(lws_get_socket_fd(socket), (struct sockaddr *)&address,
                &(socklen_t){sizeof address});
    return ntohs(address.sin6_port);
}

// A named proxy has done the TLS. Without that, only this machine is served.
static bool is_allowed(struct http *http, struct error *error)
{
    struct lws *socket = http->socket;
    struct header_value host = header(socket, WSI_TOKEN_HOST);
    struct header_value origin = header(socket, WSI_TOKEN_ORIGIN);
    struct address peer = {0};
    TEXT_COPY(peer.host, http->address);
    bool is_proxy = networks_include(http->site->host->config.proxy, peer.host);
    if (is_proxy && origin_is_allowed(host.text, origin.text, true, local_port(socket), error))
        return true;
    if (lws_is_ssl(socket) || address_is_loopback(&peer))
        return origin_is_allowed(host.text, origin.text, lws_is_ssl(socket), local_port(socket),
                                 error);
    if (!is_proxy)
        error_set(error, "plain HTTP is taken only from the addresses in [web] proxy");
    return false;
}

static bool check_origin(struct http *http, struct error *error)
{
    if (is_allowed(http, error))
        return true;
    site_note_refusal(http->site, http->address, error->text);
    return false;
}

static void respond_with_health(struct http *http)
{
    bool is_well = http->site->host->state.activity != STATE_WAITING;
    respond(http, is_well ? HTTP_STATUS_OK : HTTP_STATUS_SERVICE_UNAVAILABLE, PLAIN_TEXT, "", 0);
}

static struct token bearer_of(struct http *http)
{
    static const char scheme[] = "Bearer ";
    struct header_value value = header(http->socket, WSI_TOKEN_HTTP_AUTHORIZATION);
    if (strncasecmp(value.text, scheme, strlen(scheme)) != 0)
        return (struct token){0};
    return token_from_text(value.text + strlen(scheme));
}

static bool is_metrics_token(const struct site *site, const struct token *token)
{
    return token->text[0] && CRYPTO_memcmp(token, &site->metrics_token, sizeof *token) == 0;
}

static void ask_for_token(struct http *http)
{
    // Browsers ask for icons and the like unbidden: only a token that was tried is logged.
    if (lws_hdr_total_length(http->socket, WSI_TOKEN_HTTP_AUTHORIZATION))
        site_note_refusal(http->site, http->address, "the token is wrong");
    respond_in_words(http, HTTP_STATUS_UNAUTHORIZED,
                     "send Authorization: Bearer TOKEN, with what follows # in `punktd link`");
}

// Nobody but the owner learns who else is there, or anything of this machine's files: of all text,
// only these fields stay.
static void hide_private_text(json_t *value)
{
    static const char public[] =
        " state detail source route encoder device kind role protocol codec ";
    const char *name = NULL;
    json_t *member = NULL;
    size_t index = 0;
    json_array_foreach (value, index, member)
        hide_private_text(member);
    json_object_foreach (value, name, member) {
        char word[40];
        snprintf(word, sizeof word, " %s ", name);
        if (json_is_string(member) && !strstr(public, word))
            json_object_set_new(value, name, json_null());
        else
            hide_private_text(member);
    }
}

static void respond_with_status(struct http *http, bool is_owner)
{
    struct host *host = http->site->host;
    json_auto_t *status = host->status(host);
    if (!is_owner)
        hide_private_text(status);
    char *text = json_dumps(status, JSON_COMPACT | JSON_REAL_PRECISION(15));
    respond(http, HTTP_STATUS_OK, "application/json", text, text ? strlen(text) : 0);
    free(text);
}

// They hold no address, path or person's name, so every token gets the same.
static void respond_with_metrics(struct http *http)
{
    struct host *host = http->site->host;
    json_auto_t *status = host->status(host);
    char *text = metrics_from_status(status);
    respond(http, HTTP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8", text, strlen(text));
    free(text);
}

// The page has many files, and a connection for each would cost two more round trips with TLS.
static void respond_with_asset(struct http *http, struct asset asset)
{
    http->is_kept_open = !lws_hdr_total_length(http->socket, WSI_TOKEN_HTTP_CONTENT_LENGTH) &&
                         !lws_hdr_total_length(http->socket, WSI_TOKEN_HTTP_TRANSFER_ENCODING);
    respond(http, HTTP_STATUS_OK, asset.type, asset.bytes, asset.size);
}

static void respond_with_download(struct http *http, struct token ticket)
{
    struct transfer *download = http->is_head ? NULL : download_find(http->site, &ticket);
    const struct file_job *file = download ? download_claim(download, http->socket) : NULL;
    if (!file) {
        respond_in_words(http, HTTP_STATUS_NOT_FOUND, "this download is over: ask for it again");
        return;
    }
    char disposition[32 + 3 * NAME_MAX] = "attachment; filename*=UTF-8''";
    for (const unsigned char *c = (const unsigned char *)file->name; *c; c++)
        text_append(disposition, sizeof disposition, isalnum(*c) || *c == '.' ? "%c" : "%%%02X",
                    *c);
    http->code = HTTP_STATUS_OK;
    http->type = "application/octet-stream";
    http->disposition = strdup(disposition);
    http->ticket = ticket;
    http->left = file->size;
    lws_set_timeout(http->socket, NO_PENDING_TIMEOUT, 0);
    lws_callback_on_writable(http->socket);
}

static bool asks_for_service_worker(struct lws *socket)
{
    static const char name[] = "service-worker:";
    return lws_hdr_custom_length(socket, name, sizeof name - 1) > 0;
}

// The page has no service worker. So this browser got one from another server that had the port
// before, and that would control the page and could use a remembered key.
static void evict_service_worker(struct http *http)
{
    site_note_refusal(http->site, http->address, "its browser has another server's service worker");
    http->clears_site = true;
    respond_in_words(http, HTTP_STATUS_NOT_FOUND, "the page has no service worker");
}

void http_begin(struct http *http, const char *path)
{
    if (http->code)
        return; // a second request, sent without waiting
    // Some programs escape a link's #, and the page then finds the token in its path.
    struct asset asset = asset_find(strncmp(path, "/#", 2) == 0 ? "/" : path);
    struct token bearer = bearer_of(http);
    struct grant grant = access_find_token(http->site, &bearer);
    struct error error;
    http->is_head = lws_hdr_total_length(http->socket, WSI_TOKEN_HEAD_URI) > 0;
    if (strcmp(path, "/healthz") == 0) // for probes, which come from anywhere and by any name
        respond_with_health(http);
    else if (!check_origin(http, &error))
        respond_in_words(http, HTTP_STATUS_FORBIDDEN, error.text);
    else if (!http->is_head && !lws_hdr_total_length(http->socket, WSI_TOKEN_GET_URI))
        respond_in_words(http, HTTP_STATUS_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    else if (asks_for_service_worker(http->socket))
        evict_service_worker(http);
    else if (asset.bytes)
        respond_with_asset(http, asset);
    else if (strncmp(path, DOWNLOADS, strlen(DOWNLOADS)) == 0)
        respond_with_download(http, token_from_text(path + strlen(DOWNLOADS)));
    else if (strcmp(path, "/metrics") == 0 &&
             (grant.role != ROLE_NONE || is_metrics_token(http->site, &bearer)))
        respond_with_metrics(http);
    else if (grant.role == ROLE_NONE)
        ask_for_token(http);
    else if (strcmp(path, "/api/status") == 0)
        respond_with_status(http, grant.is_owner);
    else
        respond_in_words(http, HTTP_STATUS_NOT_FOUND, "there is nothing here");
}

static bool add_header(struct lws *socket, const char *name, const char *value, uint8_t **at,
                       uint8_t *end)
{
    return lws_add_http_header_by_name(socket, (const uint8_t *)name, (const uint8_t *)value,
                                       (int)strlen(value), at, end) == 0;
}

static bool write_header(struct http *http, unsigned code, const char *type, uint64_t size)
{
    struct lws *socket = http->socket;
    uint8_t buffer[LWS_PRE + 2048], *start = buffer + LWS_PRE, *at = start;
    uint8_t *end = buffer + sizeof buffer;
    bool fits = lws_add_http_common_headers(socket, code, type, size, &at, end) == 0;
    for (size_t i = 0; i < ARRAY_SIZE(every_header); i++)
        fits &= add_header(socket, every_header[i][0], every_header[i][1], &at, end);
    if (!http->is_kept_open)
        fits &= add_header(socket, "connection:", "close", &at, end);
    if (http->disposition)
        fits &= add_header(socket, "content-disposition:", http->disposition, &at, end);
    if (http->clears_site)
        fits &= add_header(socket, "clear-site-data:", "\"cache\", \"storage\"", &at, end);
    if (code == HTTP_STATUS_UNAUTHORIZED)
        fits &= add_header(socket, "www-authenticate:", "Bearer", &at, end);
    if (code == HTTP_STATUS_METHOD_NOT_ALLOWED)
        fits &= add_header(socket, "allow:", "GET, HEAD", &at, end);
    return fits && lws_finalize_write_http_header(socket, start, &at, end) == 0;
}

bool http_allow_upgrade(struct http *http, const char *protocol)
{
    bool is_stream = strcasecmp(protocol, "websocket") == 0 &&
                     strcmp(header(http->socket, WSI_TOKEN_GET_URI).text, "/stream") == 0;
    if (is_stream && check_origin(http, &(struct error){0}))
        return true;
    write_header(http, HTTP_STATUS_FORBIDDEN, PLAIN_TEXT, 0);
    return false;
}

// Along with the last write: the library would drop a request that came before this.
static enum http_progress await_request(struct http *http)
{
    http_finish(http);
    *http = (struct http){http->site, http->socket, http->address};
    return lws_http_transaction_completed(http->socket) ? HTTP_ENDED : HTTP_READY_FOR_MORE;
}

// One piece at a time, so that a frame never waits for long.
static enum http_progress write_download(struct http *http)
{
    struct transfer *download = download_find(http->site, &http->ticket);
    uint8_t buffer[LWS_PRE + (64 << 10)], *piece = buffer + LWS_PRE;
    if (!download || !http->left)
        return HTTP_ENDED;
    size_t size = download_take(download, piece, sizeof buffer - LWS_PRE);
    if (!size)
        return HTTP_UNDER_WAY;
    http->left -= (int64_t)size;
    lws_callback_on_writable(http->socket);
    return lws_write(http->socket, piece, size, LWS_WRITE_HTTP) < 0 ? HTTP_ENDED : HTTP_UNDER_WAY;
}

enum http_progress http_write(struct http *http)
{
    if (!http->code)
        return HTTP_UNDER_WAY;
    if (http->has_written_body)
        return HTTP_ENDED;
    if (http->ticket.text[0] && http->has_written_header)
        return write_download(http);
    // The library calls again only when all that was written before has left.
    lws_callback_on_writable(http->socket);
    const struct outgoing *body = http->body;
    bool is_written =
        http->has_written_header
            ? lws_write(http->socket, body->bytes, body->size, LWS_WRITE_HTTP_FINAL) >= 0
            : write_header(http, http->code, http->type, body ? body->size : (uint64_t)http->left);
    http->has_written_body = http->has_written_header || http->is_head;
    http->has_written_header = true;
    if (!is_written)
        return HTTP_ENDED;
    return http->has_written_body && http->is_kept_open ? await_request(http) : HTTP_UNDER_WAY;
}
