#include "daemon/moonlight/http/pairing.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/moonlight/cipher.h"
#include "daemon/moonlight/http/reply.h"

#define PIN_PATIENCE (300 * SECOND)
#define PROOF_PATIENCE (10 * SECOND)
#define WRONG_PIN "the PIN is wrong, or the client gave up: pair again with a new PIN"

enum {
    WAITING_MAX = 8,
    WAITING_AT_ONE_ADDRESS = 2,
    PIN_LENGTH = 4,
    PIN_COUNT = 10000,
    SECRET_SIZE = 16, // of salts and challenges too
    HASH_SIZE = 32,
    SIGNATURE_SIZE = 256,
    SIGNATURE_MAX = 1024
};

struct applicant {
    struct exchange *exchange; // NULL: the place is free, or it has had its answer
    struct address address;
    X509 *certificate;
    uint8_t salt[SECRET_SIZE];
    device_name name; // empty: it has given none of use
};

// The client must have committed to its answer before the host's secret is revealed, so each step
// is taken once, in this order.
enum step {
    STEP_NONE,
    STEP_CHALLENGE,
    STEP_COMMITMENT,
    STEP_SECRET,
    STEP_PAIRED,
    STEP_FAILED
};

struct pairing {
    const struct identity *identity;
    struct devices *devices;
    struct applicant waiting[WAITING_MAX];
    int64_t last_announced;
    // Whoever has seen the host's secret can work out that attempt's PIN, so it is not taken again.
    bool is_exposed[PIN_COUNT];

    // Of the last PIN that was given.
    int attempt, pin;
    enum step step;
    struct error detail;
    struct applicant applicant;
    struct timer deadline;
    uint8_t key[HASH_SIZE]; // its first half
    uint8_t challenge[SECRET_SIZE], secret[SECRET_SIZE], commitment[HASH_SIZE];
};

static void applicant_finish(struct applicant *applicant)
{
    X509_free(applicant->certificate);
    *applicant = (struct applicant){0};
}

static bool is_proving(const struct pairing *pairing)
{
    return pairing->step >= STEP_CHALLENGE && pairing->step <= STEP_SECRET;
}

static void conclude(struct pairing *pairing, enum step outcome, const char *detail)
{
    if (pairing->step == STEP_SECRET)
        pairing->is_exposed[pairing->pin] = true;
    error_set(&pairing->detail,
              outcome == STEP_PAIRED ? "paired with %s as \"%s\"" : "not paired with %s: %s",
              pairing->applicant.address.host, detail);
    log_info("%s", pairing->detail.text);
    pairing->step = outcome;
    applicant_finish(&pairing->applicant);
    timer_stop(&pairing->deadline);
    OPENSSL_cleanse(pairing->key, sizeof pairing->key);
}

static void on_deadline(void *data)
{
    conclude(data, STEP_FAILED, WRONG_PIN);
}

// AES-128-ECB under the PIN's key, in place.
static bool scramble(const struct pairing *pairing, uint8_t *bytes, int size, bool encrypts)
{
    EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
    bool is_done =
        context &&
        EVP_CipherInit_ex(context, EVP_aes_128_ecb(), NULL, pairing->key, NULL, encrypts) &&
        EVP_CIPHER_CTX_set_padding(context, false) &&
        EVP_CipherUpdate(context, bytes, &size, bytes, size);
    EVP_CIPHER_CTX_free(context);
    return is_done;
}

// Ties a challenge and a secret to a certificate, through that certificate's signature.
static bool hash_answer(const uint8_t *challenge, const X509 *certificate, const uint8_t *secret,
                        uint8_t hash[HASH_SIZE])
{
    const ASN1_BIT_STRING *signature = NULL;
    X509_get0_signature(&signature, NULL, certificate);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_done = context && EVP_DigestInit(context, EVP_sha256()) &&
                   EVP_DigestUpdate(context, challenge, SECRET_SIZE) &&
                   EVP_DigestUpdate(context, ASN1_STRING_get0_data(signature),
                                    ASN1_STRING_length(signature)) &&
                   EVP_DigestUpdate(context, secret, SECRET_SIZE) &&
                   EVP_DigestFinal(context, hash, NULL);
    EVP_MD_CTX_free(context);
    return is_done;
}

static void reply_with_hex(struct exchange *exchange, const char *name, const void *bytes,
                           size_t size)
{
    struct reply reply;
    reply_begin(&reply);
    reply_add_number(&reply, "paired", 1);
    reply_add_hex(&reply, name, bytes, size);
    reply_send(&reply, exchange);
}

// The three steps return whether they have replied.
static bool answer_challenge(struct pairing *pairing, struct exchange *exchange,
                             const struct http_request *request)
{
    uint8_t challenge[SECRET_SIZE], answer[HASH_SIZE + SECRET_SIZE];
    memcpy(answer + HASH_SIZE, pairing->challenge, SECRET_SIZE);
    if (query_hex(request, "clientchallenge", challenge, SECRET_SIZE) != SECRET_SIZE ||
        !scramble(pairing, challenge, SECRET_SIZE, false) ||
        !hash_answer(challenge, pairing->identity->certificate, pairing->secret, answer) ||
        !scramble(pairing, answer, sizeof answer, true))
        return false;
    pairing->step = STEP_COMMITMENT;
    reply_with_hex(exchange, "challengeresponse", answer, sizeof answer);
    return true;
}

static bool reveal_secret(struct pairing *pairing, struct exchange *exchange,
                          const struct http_request *request)
{
    uint8_t proof[SECRET_SIZE + SIGNATURE_SIZE];
    size_t size = SIGNATURE_SIZE;
    memcpy(proof, pairing->secret, SECRET_SIZE);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_done =
        query_hex(request, "serverchallengeresp", pairing->commitment, HASH_SIZE) == HASH_SIZE &&
        scramble(pairing, pairing->commitment, HASH_SIZE, false) && context &&
        EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, pairing->identity->key) == 1 &&
        EVP_DigestSign(context, proof + SECRET_SIZE, &size, proof, SECRET_SIZE) == 1;
    EVP_MD_CTX_free(context);
    if (is_done) {
        pairing->step = STEP_SECRET;
        reply_with_hex(exchange, "pairingsecret", proof, sizeof proof);
    }
    return is_done;
}

static bool is_proven(const struct pairing *pairing, const struct http_request *request)
{
    const X509 *certificate = pairing->applicant.certificate;
    uint8_t proof[SECRET_SIZE + SIGNATURE_MAX], hash[HASH_SIZE];
    size_t size = query_hex(request, "clientpairingsecret", proof, sizeof proof);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_right =
        size > SECRET_SIZE && hash_answer(pairing->challenge, certificate, proof, hash) &&
        CRYPTO_memcmp(hash, pairing->commitment, HASH_SIZE) == 0 && context &&
        EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, X509_get0_pubkey(certificate)) ==
            1 &&
        EVP_DigestVerify(context, proof + SECRET_SIZE, size - SECRET_SIZE, proof, SECRET_SIZE) == 1;
    EVP_MD_CTX_free(context);
    return is_right;
}

static bool trust(struct pairing *pairing, struct exchange *exchange,
                  const struct http_request *request)
{
    struct error error = {WRONG_PIN};
    struct fingerprint fingerprint = fingerprint_of(pairing->applicant.certificate);
    const struct device *known = devices_find(pairing->devices, &fingerprint);
    const char *name = pairing->applicant.name[0] ? pairing->applicant.name
                       : known                    ? known->name
                                                  : "moonlight";
    struct device wanted = {DEVICE_MOONLIGHT, .fingerprint = fingerprint, .last_seen = time(NULL)};
    TEXT_COPY(wanted.name, name);
    const struct device *device =
        is_proven(pairing, request) ? devices_add(pairing->devices, &wanted, &error) : NULL;
    conclude(pairing, device ? STEP_PAIRED : STEP_FAILED, device ? device->name : error.text);
    reply_with_number(exchange, "paired", device != NULL);
    return true;
}

static bool read_applicant(struct applicant *applicant, const struct http_request *request)
{
    uint8_t pem[QUERY_MAX / 2];
    BIO *memory = BIO_new_mem_buf(pem, (int)query_hex(request, "clientcert", pem, sizeof pem));
    applicant->certificate = memory ? PEM_read_bio_X509(memory, NULL, NULL, "") : NULL;
    BIO_free(memory);
    // Most clients call themselves by the code name of the first one.
    query_text(request, "devicename", applicant->name, sizeof applicant->name);
    if (!device_name_check(applicant->name, &(struct error){0}) ||
        strcmp(applicant->name, "roth") == 0)
        applicant->name[0] = '\0';
    const EVP_PKEY *key = applicant->certificate ? X509_get0_pubkey(applicant->certificate) : NULL;
    return key && EVP_PKEY_is_a(key, "RSA") && EVP_PKEY_get_size(key) >= SIGNATURE_SIZE &&
           EVP_PKEY_get_size(key) <= SIGNATURE_MAX &&
           query_hex(request, "salt", applicant->salt, SECRET_SIZE) == SECRET_SIZE;
}

static void turn_away(struct applicant *applicant)
{
    reply_with_number(applicant->exchange, "paired", 0);
    applicant_finish(applicant);
}

// At any address, if that is empty.
static bool is_waiting_at(const struct applicant *applicant, const char *address)
{
    return applicant->exchange && (!*address || strcmp(applicant->address.host, address) == 0);
}

// A client that asks again replaces its earlier request.
static bool let_wait(struct pairing *pairing, struct exchange *exchange,
                     const struct http_request *request)
{
    struct applicant applicant = {exchange, exchange->peer}, *place = NULL;
    bool is_valid = read_applicant(&applicant, request);
    int neighbours = 0;
    for (struct applicant *each = pairing->waiting;
         is_valid && each < pairing->waiting + WAITING_MAX; each++) {
        if (is_waiting_at(each, applicant.address.host) &&
            X509_cmp(each->certificate, applicant.certificate) == 0)
            turn_away(each);
        neighbours += is_waiting_at(each, applicant.address.host);
        place = each->exchange ? place : each;
    }
    if (!place || neighbours >= WAITING_AT_ONE_ADDRESS) {
        applicant_finish(&applicant);
        return false;
    }
    *place = applicant;
    exchange_hold(exchange, PIN_PATIENCE);
    if (clock_now() - pairing->last_announced > SECOND) { // no stranger may fill the log
        log_info("%s asks to pair: run punktd pair with the PIN that it shows",
                 applicant.address.host);
        pairing->last_announced = clock_now();
    }
    return true;
}

static bool take_step(struct pairing *pairing, struct exchange *exchange,
                      const struct http_request *request)
{
    if (!is_proving(pairing) || strcmp(exchange->peer.host, pairing->applicant.address.host) != 0)
        return false;
    bool is_taken =
        pairing->step == STEP_CHALLENGE ? answer_challenge(pairing, exchange, request)
        : pairing->step == STEP_COMMITMENT
            ? reveal_secret(pairing, exchange, request)
            : query_has(request, "clientpairingsecret") && trust(pairing, exchange, request);
    if (!is_taken)
        conclude(pairing, STEP_FAILED, "it has not kept to the steps of pairing");
    return is_taken;
}

void pairing_take_request(struct pairing *pairing, struct exchange *exchange,
                          const struct http_request *request)
{
    if (!(query_has(request, "clientcert") ? let_wait : take_step)(pairing, exchange, request))
        reply_with_number(exchange, "paired", 0);
    ERR_clear_error();
}

void pairing_forget(struct pairing *pairing, const struct exchange *exchange)
{
    for (int i = 0; i < WAITING_MAX; i++) {
        if (pairing->waiting[i].exchange == exchange)
            applicant_finish(&pairing->waiting[i]);
    }
}

void pairing_cancel(struct pairing *pairing, const struct address *peer)
{
    if (is_proving(pairing) && strcmp(peer->host, pairing->applicant.address.host) == 0)
        conclude(pairing, STEP_FAILED, WRONG_PIN);
}

// Fails if several clients are waiting, as the PIN might then go to a stranger's.
static struct applicant *only_applicant(struct pairing *pairing, const char *address,
                                        struct error *error)
{
    struct applicant *found = NULL, *end = pairing->waiting + WAITING_MAX;
    int count = 0;
    error_set(error, "cannot tell whose PIN that is, as several clients are waiting:");
    for (struct applicant *each = pairing->waiting; each < end; each++) {
        if (is_waiting_at(each, address)) {
            text_append(error->text, sizeof error->text, " %s", each->address.host);
            found = each;
            count++;
        }
    }
    for (struct applicant *each = pairing->waiting; *address && count > 1 && each < end; each++) {
        if (is_waiting_at(each, address))
            turn_away(each);
    }
    text_append(error->text, sizeof error->text,
                *address ? "; both were turned away, so start again on yours"
                         : "; name yours with punktd pair PIN --from ADDRESS");
    if (!count)
        error_set(error, "no client is waiting to pair%s: choose this host in Moonlight first",
                  *address ? " at that address" : "");
    return count == 1 ? found : NULL;
}

static void begin_attempt(struct pairing *pairing, struct applicant *applicant, const char *pin)
{
    uint8_t salted[SECRET_SIZE + PIN_LENGTH];
    memcpy(salted, applicant->salt, SECRET_SIZE);
    memcpy(salted + SECRET_SIZE, pin, PIN_LENGTH);
    SHA256(salted, sizeof salted, pairing->key);
    fill_random(pairing->challenge, SECRET_SIZE);
    fill_random(pairing->secret, SECRET_SIZE);
    pairing->attempt++;
    pairing->step = STEP_CHALLENGE;
    error_set(&pairing->detail, "pairing with %s", applicant->address.host);
    timer_start(&pairing->deadline, PROOF_PATIENCE);

    BIO *memory = BIO_new(BIO_s_mem());
    char *pem = NULL;
    long size = memory && PEM_write_bio_X509(memory, pairing->identity->certificate)
                    ? BIO_get_mem_data(memory, &pem)
                    : 0;
    reply_with_hex(applicant->exchange, "plaincert", pem, size);
    BIO_free(memory);
    pairing->applicant = *applicant;
    pairing->applicant.exchange = NULL;
    *applicant = (struct applicant){0};
}

bool pairing_give_pin(struct pairing *pairing, const struct pin_entry *entry, struct error *error)
{
    const char *pin = entry->pin, *name = entry->name;
    if (strlen(pin) != PIN_LENGTH || strspn(pin, "0123456789") != PIN_LENGTH)
        return fail(error, "expected the PIN that the client shows, which has four digits");
    if (*name && !device_name_check(name, error))
        return false;
    struct applicant *applicant = only_applicant(pairing, entry->address, error);
    if (!applicant)
        return false;
    if (is_proving(pairing))
        conclude(pairing, STEP_FAILED, "another PIN was given");
    pairing->pin = (int)strtol(pin, NULL, 10);
    if (pairing->is_exposed[pairing->pin])
        return fail(error, "an earlier attempt has given this PIN away: pair again with a new PIN");
    if (*name)
        TEXT_COPY(applicant->name, name);
    begin_attempt(pairing, applicant, pin);
    return true;
}

json_t *pairing_to_json(const struct pairing *pairing)
{
    json_t *waiting = json_array();
    for (int i = 0; i < WAITING_MAX; i++) {
        if (pairing->waiting[i].exchange)
            json_array_append_new(waiting, json_string(pairing->waiting[i].address.host));
    }
    const char *state = is_proving(pairing)            ? "proving"
                        : pairing->step == STEP_PAIRED ? "paired"
                        : pairing->step == STEP_FAILED ? "failed"
                                                       : "none";
    return json_pack("{so si ss so}", "waiting", waiting, "attempt", pairing->attempt, "state",
                     state, "detail", json_text_or_null(pairing->detail.text));
}

struct pairing *pairing_create(sd_event *loop, const struct identity *identity,
                               struct devices *devices)
{
    struct pairing *pairing = NEW(struct pairing);
    pairing->identity = identity;
    pairing->devices = devices;
    timer_init(&pairing->deadline, loop, on_deadline, pairing);
    return pairing;
}

void pairing_destroy(struct pairing *pairing)
{
    applicant_finish(&pairing->applicant);
    timer_finish(&pairing->deadline);
    free(pairing);
}
