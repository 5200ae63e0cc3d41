#include "daemon/web/http/certificate.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/home.h"
#include "base/log.h"
#include "base/state.h"
#include "base/text.h"
#include "config/address.h"
#include "daemon/net/self_signed.h"

#define DAY (24L * 60 * 60)
// Apple's systems refuse a certificate that lasts for more than 825 days.
#define LIFETIME_DAYS 800
#define RENEW_BEFORE (30 * DAY)

static FILE *open_file(const char *path, const char *what, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        error_set(error, "cannot read the %s %.600s: %s", what, path, strerror(errno));
    return file;
}

// What follows the first certificate in its file vouches for it.
static void digest_issuers(FILE *file, unsigned char sum[SHA256_DIGEST_LENGTH])
{
    for (X509 *issuer; (issuer = PEM_read_X509(file, NULL, NULL, "")); X509_free(issuer)) {
        unsigned char both[2][SHA256_DIGEST_LENGTH];
        memcpy(both[0], sum, sizeof both[0]);
        X509_digest(issuer, EVP_sha256(), both[1], NULL);
        SHA256(both[0], sizeof both, sum);
    }
    ERR_clear_error(); // of the file's end
}

static X509 *read_certificate(struct certificate *certificate, struct error *error)
{
    const char *path = certificate->chain_path;
    FILE *file = open_file(path, "certificate", error);
    if (!file)
        return NULL;
    X509 *x509 = PEM_read_X509(file, NULL, NULL, "");
    digest_issuers(file, certificate->issuers);
    fclose(file);
    if (!x509)
        error_set(error, "%.600s holds no certificate in PEM form", path);
    return x509;
}

static bool check_key(const X509 *x509, const char *path, struct error *error)
{
    FILE *file = open_file(path, "key", error);
    if (!file)
        return false;
    // With an empty password, OpenSSL does not ask for one on the terminal.
    EVP_PKEY *key = PEM_read_PrivateKey(file, NULL, NULL, "");
    fclose(file);
    if (!key)
        return fail(error, "%.600s holds no key in PEM form, or one that needs a password", path);
    bool matches = X509_check_private_key(x509, key);
    EVP_PKEY_free(key);
    return matches || fail(error, "the key in %.600s is not the certificate's", path);
}

static bool expires_within(const X509 *x509, long seconds)
{
    time_t then = time(NULL) + seconds;
    return X509_cmp_time(X509_get0_notAfter(x509), &then) < 0;
}

// The first that is a plain host name, and so has no wildcard.
static void find_name(struct certificate *certificate, const X509 *x509)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(x509, NID_subject_alt_name, NULL, NULL);
    for (int i = 0; i < sk_GENERAL_NAME_num(names) && !certificate->name[0]; i++) {
        const GENERAL_NAME *name = sk_GENERAL_NAME_value(names, i);
        const char *text =
            name->type == GEN_DNS ? (const char *)ASN1_STRING_get0_data(name->d.dNSName) : "*";
        if (!text[strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789.-")])
            TEXT_COPY(certificate->name, text);
    }
    GENERAL_NAMES_free(names);
}

static bool inspect(struct certificate *certificate, long margin, bool *expires,
                    struct error *error)
{
    X509 *x509 = read_certificate(certificate, error);
    if (!x509)
        return false;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    X509_digest(x509, EVP_sha256(), digest, NULL);
    OPENSSL_buf2hexstr_ex(certificate->fingerprint, sizeof certificate->fingerprint, NULL, digest,
                          sizeof digest, ':');
    if (certificate->is_local && X509_check_host(x509, "localhost", 0, 0, NULL) == 1)
        TEXT_COPY(certificate->name, "localhost"); // no other name is sure to lead there
    else if (!certificate->is_local && !certificate->is_generated)
        find_name(certificate, x509);
    *expires = expires_within(x509, margin);
    bool has_key = check_key(x509, certificate->key_path, error);
    X509_free(x509);
    return has_key;
}

static bool prepare_generated(struct certificate *certificate, const char *instance,
                              struct error *error)
{
    char *path = certificate->chain_path;
    if (!state_path(instance, "pem", path, error))
        return fail(error, "cannot keep a certificate: %s", error->text);
    TEXT_COPY(certificate->key_path, path);
    certificate->is_generated = true;
    state_keep_private(path);
    bool is_due = access(path, F_OK) != 0;
    if (!is_due && !inspect(certificate, RENEW_BEFORE, &is_due, error))
        return fail(error, "%s: remove it to get a new one", error->text);
    return !is_due || (self_signed_store(path, EVP_EC_gen("P-256"), LIFETIME_DAYS, error) &&
                       inspect(certificate, 0, &is_due, error));
}

// An expired one is served all the same: a recording should not stop for it, and browsers warn.
static bool prepare_own(struct certificate *certificate, const struct config *config,
                        struct error *error)
{
    const char *key = config->private_key[0] ? config->private_key : config->certificate;
    if (!home_expand(certificate->chain_path, config->certificate) ||
        !home_expand(certificate->key_path, key))
        return fail(error, "cannot expand ~ in [web] certificate or key: give the whole path");
    certificate->is_local = address_is_loopback(&config->listen);
    bool has_expired = false;
    if (!inspect(certificate, 0, &has_expired, error))
        return false;
    if (has_expired)
        log_warning("the certificate %s has expired: renew it, then run punktd reload",
                    certificate->chain_path);
    return true;
}

bool certificate_prepare(struct certificate *certificate, const struct config *config,
                         const char *instance, struct error *error)
{
    *certificate = (struct certificate){0};
    if (config->certificate[0])
        return prepare_own(certificate, config, error);
    return address_is_loopback(&config->listen) || config->proxy[0] ||
           prepare_generated(certificate, instance, error);
}

bool certificate_equal(const struct certificate *a, const struct certificate *b)
{
    return strcmp(a->fingerprint, b->fingerprint) == 0 &&
           memcmp(a->issuers, b->issuers, sizeof a->issuers) == 0;
}
