#include "daemon/net/self_signed.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include "base/log.h"
#include "base/state.h"

#define DAY (24L * 60 * 60)

static bool add_extension(X509 *x509, int name, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, name, value);
    bool added = extension && X509_add_ext(x509, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

// No authority vouches for it, so the names in it decide nothing: users know it by its fingerprint.
static bool sign(X509 *x509, EVP_PKEY *key, long days)
{
    X509_NAME *name = X509_get_subject_name(x509);
    uint64_t serial = 0;
    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(x509), serial | 1) &&
           X509_set_version(x509, X509_VERSION_3) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"punktd", -1, -1,
                                      0) &&
           X509_set_issuer_name(x509, name) && X509_gmtime_adj(X509_getm_notBefore(x509), -DAY) &&
           X509_gmtime_adj(X509_getm_notAfter(x509), days * DAY) && X509_set_pubkey(x509, key) &&
           add_extension(x509, NID_subject_alt_name, "DNS:localhost") &&
           add_extension(x509, NID_basic_constraints, "critical,CA:FALSE") &&
           add_extension(x509, NID_ext_key_usage, "serverAuth") &&
           X509_sign(x509, key, EVP_sha256());
}

bool self_signed_store(const char *path, EVP_PKEY *key, long days, struct error *error)
{
    X509 *x509 = X509_new();
    BIO *memory = BIO_new(BIO_s_secmem());
    char *text = NULL;
    bool is_made = key && x509 && memory && sign(x509, key, days) &&
                   PEM_write_bio_X509(memory, x509) &&
                   PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL) &&
                   BIO_write(memory, "", 1) == 1 && BIO_get_mem_data(memory, &text) > 0;
    bool is_stored = is_made ? state_store(path, text, error) : fail(error, "OpenSSL has failed");
    BIO_free(memory);
    X509_free(x509);
    EVP_PKEY_free(key);
    if (is_stored)
        log_info("made a certificate, %s", path);
    return is_stored || fail(error, "cannot make a certificate: %s", error->text);
}
