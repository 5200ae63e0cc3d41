#include "daemon/web/web.h"

#include <pwd.h>

#include "base/json.h"
#include "base/text.h"
#include "config/address.h"
#include "daemon/client/client.h"
#include "daemon/web/access.h"
#include "daemon/web/files/file_job.h"
#include "daemon/web/http/server.h"

struct web {
    struct site site;
    struct server *server; // NULL: it does not listen
    char public_url[sizeof((struct config){0}.public_url)];
};

struct url {
    char text[400];
};

// The page's URL, with the token after it unless that is NULL.
static struct url url_of(const struct web *web, const struct token *token)
{
    const struct server *server = web->server;
    const struct certificate *certificate = &server->certificate;
    struct address address = listener_public_address(server->listener);
    struct url url = {""};
    if (web->public_url[0])
        TEXT_COPY(url.text, web->public_url);
    else if (certificate->name[0])
        text_append(url.text, sizeof url.text, "https://%s:%d/", certificate->name, address.port);
    else
        text_append(url.text, sizeof url.text, "%s://%s/",
                    certificate->fingerprint[0] ? "https" : "http", address_text(&address).text);
    if (token)
        text_append(url.text, sizeof url.text, "#%s", token->text);
    return url;
}

// SSH_CONNECTION holds the client's address and port, then the server's.
void web_suggest_tunnel(const struct address *bound)
{
    const char *connection = getenv("SSH_CONNECTION");
    const struct passwd *user = getpwuid(getuid());
    char server[64] = "HOST", port[8] = "22";
    if (!address_is_loopback(bound) || !(connection || getenv("SSH_CLIENT") || getenv("SSH_TTY")))
        return;
    if (connection)
        sscanf(connection, "%*s %*s %63[0-9a-fA-F.:] %7[0-9]", server, port);
    bool is_usual_port = strcmp(port, "22") == 0;
    log_info("to open the link on your own machine, run there: ssh -L %d:%s %s%s%s%s@%s",
             bound->port, address_text(bound).text, is_usual_port ? "" : "-p ",
             is_usual_port ? "" : port, is_usual_port ? "" : " ", user ? user->pw_name : "USER",
             server);
}

// Logs are kept and passed around, so the link goes to a terminal alone.
static void announce(const struct web *web)
{
    const struct server *server = web->server;
    log_info("listening for viewers at %s; punktd link prints the link", url_of(web, NULL).text);
    if (server->certificate.fingerprint[0])
        log_info("the certificate's SHA-256 fingerprint is %s", server->certificate.fingerprint);
    if (geteuid() == 0)
        log_warning("running as root: whoever has the link may get root's keyboard");
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\n    Open %s\n\n", url_of(web, &web->site.tokens.of[ROLE_CONTROL]).text);
    web_suggest_tunnel(&server->listener->bound);
}

static void *create(struct host *host)
{
    struct web *web = NEW(struct web);
    web->site.host = host;
    return web;
}

static void destroy(void *service)
{
    server_destroy(((struct web *)service)->server);
    file_jobs_finish();
    free(service);
}

static bool load_tokens(struct site *site, const struct config *config, struct tokens *tokens,
                        struct error *error)
{
    *tokens = site->stored;
    if (!tokens->of[ROLE_CONTROL].text[0] && !tokens_load(tokens, site->host->instance, error))
        return false;
    site->stored = *tokens;
    return !config->token_file[0] ||
           token_read(&tokens->of[ROLE_CONTROL], config->token_file, error) ||
           fail(error, "[web] token_file: %s", error->text);
}

static bool load_metrics_token(struct token *token, const struct config *config,
                               const struct tokens *links, struct error *error)
{
    *token = (struct token){0};
    if (!config->metrics_token_file[0])
        return true;
    if (!token_read(token, config->metrics_token_file, error))
        return fail(error, "[web] metrics_token_file: %s", error->text);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        if (strcmp(token->text, links->of[role].text) == 0)
            return fail(error, "[web] metrics_token_file: expected a token that is not a link's");
    }
    return true;
}

// The links that have no name work even if the others cannot be read.
static void use_tokens(struct site *site, const struct tokens *tokens)
{
    struct devices *devices = clients_devices(site->host->clients);
    struct error trouble;
    site->tokens = *tokens;
    if (!devices_load(devices, site->host->instance, &trouble))
        log_warning("%s", trouble.text);
    devices_drop_orphans(devices, tokens);
}

static bool listen_as(struct web *web, const struct config *config, struct error *error)
{
    struct site *site = &web->site;
    struct server *old = web->server, *server = old;
    struct certificate certificate;
    struct tokens tokens;
    struct token metrics_token;
    if (!load_tokens(site, config, &tokens, error) ||
        !load_metrics_token(&metrics_token, config, &tokens, error) ||
        !certificate_prepare(&certificate, config, site->host->instance, error))
        return false;
    if (!old || strcmp(old->address.host, config->listen.host) != 0 ||
        old->address.port != config->listen.port ||
        !certificate_equal(&old->certificate, &certificate))
        server = server_create(site, &config->listen, &certificate, old, error);
    if (!server)
        return false;
    use_tokens(site, &tokens);
    site->metrics_token = metrics_token;
    web->server = server;
    TEXT_COPY(web->public_url, config->public_url);
    TEXT_COPY(site->url, url_of(web, NULL).text);
    if (server != old) {
        site->listening_since = clock_now();
        server_destroy(old);
        announce(web);
    }
    return true;
}

static bool configure(void *service, const struct config *config, struct error *error)
{
    struct web *web = service;
    if (config->listen.host[0])
        return listen_as(web, config, error);
    server_destroy(web->server);
    web->server = NULL;
    return true;
}

static bool is_active(void *service)
{
    return ((struct web *)service)->server != NULL;
}

static void describe(void *service, json_t *status)
{
    const struct web *web = service;
    const struct server *server = web->server;
    json_object_set_new(status, "web", json_null());
    if (!server)
        return;
    json_object_set_new(
        status, "web",
        json_pack("{ss so sI sI}", "listen", address_text(&server->listener->bound).text,
                  "fingerprint", json_text_or_null(server->certificate.fingerprint), "bytes_sent",
                  (json_int_t)web->site.bytes_sent, "refused", (json_int_t)web->site.refused));
    json_object_set_new(json_object_get(status, "latency"), "send",
                        json_from_samples(&web->site.send_delays));
}

static const struct token *token_for(struct site *site, const json_t *request, struct error *error)
{
    const char *name = NULL;
    json_int_t seconds = 0;
    int view_only = false, rotate = false;
    json_unpack((json_t *)request, "{s?b s?b s?s s?I}", "view_only", &view_only, "rotate", &rotate,
                "name", &name, "seconds", &seconds);
    enum role role = view_only ? ROLE_VIEW : ROLE_CONTROL;
    if (!name)
        return !rotate || access_rotate(site, role, error) ? &site->tokens.of[role] : NULL;
    const struct device *link =
        access_invite(site, &(struct invitation){name, role, seconds, rotate}, error);
    return link ? &link->token : NULL;
}

json_t *web_give_link(void *service, const json_t *request, struct error *error)
{
    struct web *web = service;
    struct server *server = web->server;
    if (!server) {
        error_set(error, "there is no link: add `listen = 127.0.0.1:8420` under [web] in the "
                         "config, then run punktd reload");
        return NULL;
    }
    const struct token *token = token_for(&web->site, request, error);
    if (!token)
        return NULL;
    const struct address *bound = &server->listener->bound;
    json_t *reply =
        json_pack("{ss ss si so}", "url", url_of(web, token).text, "host", bound->host, "port",
                  bound->port, "fingerprint", json_text_or_null(server->certificate.fingerprint));
    connections_tend(&server->connections);
    return reply;
}

bool web_revoke(void *service, const char *name, struct error *error)
{
    struct web *web = service;
    bool is_stored = clients_revoke(web->site.host->clients, name, error);
    if (web->server)
        connections_tend(&web->server->connections);
    return is_stored;
}

const struct service_type web_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
