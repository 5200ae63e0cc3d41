#include "daemon/moonlight/http/identity.h"

#include <openssl/err.h>

#include "base/state.h"
#include "base/text.h"
#include "daemon/net/self_signed.h"

enum {
    KEY_BITS = 2048, // clients expect signatures of this size
    LIFETIME_DAYS = 100 * 365
};

// No chain is built and no date counts: a client is known by its very certificate, which is
// compared at each request. TLS still proves that it has that certificate's key.
static int accept_any(UNUSED X509_STORE_CTX *store, UNUSED void *data)
{
    return 1;
}

static SSL_CTX *create_context(const char *path)
{
    SSL_CTX *tls = SSL_CTX_new(TLS_server_method());
    if (!tls)
        return NULL;
    SSL_CTX_set_default_passwd_cb_userdata(tls, ""); // or it may ask on the terminal
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(tls, accept_any, NULL);
    SSL_CTX_set_options(tls, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(tls, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(tls, 0);
    if (SSL_CTX_use_certificate_file(tls, path, SSL_FILETYPE_PEM) == 1 &&
        SSL_CTX_use_PrivateKey_file(tls, path, SSL_FILETYPE_PEM) == 1 &&
        EVP_PKEY_is_a(SSL_CTX_get0_privatekey(tls), "RSA") &&
        EVP_PKEY_get_bits(SSL_CTX_get0_privatekey(tls)) == KEY_BITS &&
        SSL_CTX_check_private_key(tls))
        return tls;
    SSL_CTX_free(tls);
    ERR_clear_error();
    return NULL;
}

// It follows from the certificate, so a host with a new one is another host.
static void derive_uuid(struct identity *identity)
{
    uint8_t digest[EVP_MAX_MD_SIZE] = {0};
    X509_digest(identity->certificate, EVP_sha256(), digest, NULL);
    for (int i = 0; i < 16; i++)
        text_append(identity->uuid, sizeof identity->uuid, "%s%02X",
                    i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", digest[i]);
}

bool identity_load(struct identity *identity, const char *instance, struct error *error)
{
    char path[PATH_MAX];
    if (!state_path(instance, "moonlight.pem", path, error))
        return fail(error, "cannot keep a certificate: %s", error->text);
    state_keep_private(path);
    if (access(path, F_OK) != 0 &&
        !self_signed_store(path, EVP_RSA_gen(KEY_BITS), LIFETIME_DAYS, error))
        return false;
    SSL_CTX *tls = create_context(path);
    if (!tls)
        return fail(error,
                    "cannot read a certificate and its key from %.600s: restore it, or remove it "
                    "and pair again",
                    path);
    *identity = (struct identity){tls, SSL_CTX_get0_certificate(tls), SSL_CTX_get0_privatekey(tls)};
    derive_uuid(identity);
    return true;
}

void identity_finish(struct identity *identity)
{
    SSL_CTX_free(identity->tls);
    *identity = (struct identity){0};
}
