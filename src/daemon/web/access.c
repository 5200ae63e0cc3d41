#include "daemon/web/access.h"

#include <inttypes.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/hmac.h>

#include "base/text.h"
#include "daemon/client/client.h"

enum {
    // So that whoever has a view-only link cannot use up all the places.
    GUEST_BROWSERS_MAX = 16
};

static struct devices *devices_of(struct site *site)
{
    return clients_devices(site->host->clients);
}

// Tokens are compared by their fingerprints, so the time that it takes says nothing about them.
static struct grant find_link(struct site *site, const struct fingerprint *credential)
{
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const struct token *token = &site->tokens.of[role];
        struct fingerprint shared = fingerprint_of_text(token->text);
        if (fingerprint_equal(&shared, credential))
            return (struct grant){role, .is_owner = role == ROLE_CONTROL, .credential = shared,
                                  .token = *token};
    }
    const struct device *link = devices_find(devices_of(site), credential);
    if (!link || link->kind != DEVICE_LINK)
        return (struct grant){ROLE_NONE};
    struct grant grant = {link->role, .expires = link->expires, .credential = *credential,
                          .token = link->token};
    TEXT_COPY(grant.name, link->name);
    return grant;
}

struct grant access_find(struct site *site, const struct fingerprint *credential)
{
    const struct device *browser = devices_find(devices_of(site), credential);
    if (!browser || browser->kind != DEVICE_BROWSER)
        return find_link(site, credential);
    struct grant grant = find_link(site, &browser->link);
    if (grant.role != ROLE_NONE) {
        grant.is_browser = true;
        grant.credential = *credential;
        TEXT_COPY(grant.name, browser->name);
    }
    return grant;
}

struct grant access_find_token(struct site *site, const struct token *token)
{
    struct fingerprint credential = fingerprint_of_text(token->text);
    return find_link(site, &credential);
}

// 0 for text that is not hexadecimal, or too long.
static size_t from_hex(uint8_t *bytes, size_t room, const char *text)
{
    size_t size = 0;
    return OPENSSL_hexstr2buf_ex(bytes, room, &size, text, '\0') ? size : 0;
}

// NULL unless it is a point on the curve.
static EVP_PKEY *read_public_key(const char *text)
{
    uint8_t point[PUBLIC_KEY_SIZE];
    char curve[] = "P-256";
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve, strlen(curve)),
                           OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, point, sizeof point),
                           OSSL_PARAM_END};
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
    if (from_hex(point, sizeof point, text) == sizeof point && EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params);
    EVP_PKEY_CTX_free(context);
    ERR_clear_error(); // or the next TLS call on this thread would take them for its own
    return key;
}

// Browsers give the signature's two numbers side by side, and OpenSSL takes them as DER.
static bool is_signed_by_key(const char *public_key, const char *text, const uint8_t *proof)
{
    const int half = PROOF_MAX / 2;
    ECDSA_SIG *signature = ECDSA_SIG_new();
    uint8_t *der = NULL;
    int size = 0;
    if (signature && ECDSA_SIG_set0(signature, BN_bin2bn(proof, half, NULL),
                                    BN_bin2bn(proof + half, half, NULL)))
        size = i2d_ECDSA_SIG(signature, &der);
    EVP_PKEY *key = read_public_key(public_key);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = size > 0 && key && context &&
                     EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestVerify(context, der, size, (const uint8_t *)text, strlen(text)) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    OPENSSL_free(der);
    ECDSA_SIG_free(signature);
    return is_signed;
}

static bool is_signed_by_token(const struct token *token, const char *text, const uint8_t *proof)
{
    uint8_t wanted[EVP_MAX_MD_SIZE];
    unsigned size = 0;
    return HMAC(EVP_sha256(), token->text, TOKEN_LENGTH, (const uint8_t *)text, strlen(text),
                wanted, &size) &&
           CRYPTO_memcmp(wanted, proof, size) == 0;
}

struct grant access_prove(struct site *site, const struct request *request,
                          const struct token *challenge)
{
    struct fingerprint credential =
        request->key[0] ? fingerprint_of_text(request->key) : request->link;
    struct grant grant = access_find(site, &credential);
    char text[128];
    snprintf(text, sizeof text, "punktd %s %" PRId64, challenge->text, request->age);
    uint8_t proof[PROOF_MAX] = {0};
    bool is_proven = grant.role != ROLE_NONE && from_hex(proof, sizeof proof, request->proof) &&
                     (grant.is_browser ? is_signed_by_key(request->key, text, proof)
                                       : is_signed_by_token(&grant.token, text, proof));
    ERR_clear_error();
    return is_proven ? grant : (struct grant){ROLE_NONE};
}

static bool may_remember(struct devices *devices, const struct device *browser, const char *key,
                         struct error *error)
{
    int siblings = 0;
    for (int i = 0; i < devices->count; i++)
        siblings += fingerprint_equal(&devices->list[i].link, &browser->link);
    EVP_PKEY *parsed = read_public_key(key);
    bool is_key = parsed != NULL;
    EVP_PKEY_free(parsed);
    if (!is_key)
        return fail(error, "the key is not a public key on P-256");
    return browser->role == ROLE_CONTROL || siblings < GUEST_BROWSERS_MAX ||
           fail(error, "%d browsers are remembered with this link, the limit", GUEST_BROWSERS_MAX);
}

const struct device *access_remember(struct site *site, const struct grant *grant,
                                     const struct request *request, struct error *error)
{
    struct devices *devices = devices_of(site);
    struct device browser = {
        .kind = DEVICE_BROWSER,
        .fingerprint = fingerprint_of_text(request->key),
        .expires = grant->expires,
        .role = grant->role,
        .link = fingerprint_of_text(grant->token.text),
    };
    TEXT_COPY(browser.name, request->name);
    if (!devices_load(devices, site->host->instance, &(struct error){0})) {
        error_set(error, "the host cannot read its list of devices");
        return NULL;
    }
    if (!device_name_check(request->name, error) ||
        !may_remember(devices, &browser, request->key, error))
        return NULL;
    const struct device *added = devices_add(devices, &browser, error);
    if (added) {
        log_info("remembered the browser \"%s\"", added->name);
    } else if (!grant->is_owner) { // the cause names this machine's files
        log_warning("cannot remember a browser: %s", error->text);
        error_set(error, "the host cannot keep another device");
    }
    return added;
}

static bool make_link(struct devices *devices, struct device *link,
                      const struct invitation *invitation, struct error *error)
{
    const struct device *old = devices_find_named(devices, invitation->name);
    *link = (struct device){.kind = DEVICE_LINK, .role = invitation->role};
    TEXT_COPY(link->name, invitation->name);
    link->expires = invitation->seconds ? time(NULL) + invitation->seconds : old ? old->expires : 0;
    if (!device_name_check(invitation->name, error))
        return false;
    if (old && (old->kind != DEVICE_LINK || old->role != link->role || !invitation->rotate))
        return fail(error, "\"%s\" has %s already: choose another name, or revoke that first",
                    old->name, old->kind == DEVICE_LINK ? "a link" : "access");
    if (!token_generate(&link->token, error))
        return false;
    link->fingerprint = fingerprint_of_text(link->token.text);
    return !old || devices_revoke(devices, invitation->name, error);
}

const struct device *access_invite(struct site *site, const struct invitation *invitation,
                                   struct error *error)
{
    struct devices *devices = devices_of(site);
    if (!devices_load(devices, site->host->instance, error))
        return NULL;
    const struct device *found = devices_find_named(devices, invitation->name);
    if (found && found->kind == DEVICE_LINK && found->role == invitation->role &&
        !invitation->rotate && !invitation->seconds)
        return found;
    struct device link;
    found =
        make_link(devices, &link, invitation, error) ? devices_add(devices, &link, error) : NULL;
    if (found)
        log_info("made a link for \"%s\"", found->name);
    return found;
}

bool access_rotate(struct site *site, enum role role, struct error *error)
{
    if (role == ROLE_CONTROL && site->host->config.token_file[0])
        return fail(error, "the token is that of [web] token_file: change it there, and reload");
    if (!tokens_rotate(&site->stored, role, site->host->instance, error))
        return false;
    for (enum role each = role; each < ROLE_COUNT; each++)
        site->tokens.of[each] = site->stored.of[each];
    devices_drop_orphans(devices_of(site), &site->tokens);
    log_info("rotated %s", role == ROLE_VIEW ? "the view-only token" : "both tokens");
    return true;
}
