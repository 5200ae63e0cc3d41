// Strangers take the steps of pairing in any order, and with any values. Each request gets one
// answer, and none of them is trusted: they cannot sign with the key of the certificate.
#include <openssl/pem.h>

#include "daemon/moonlight/http/pairing.h"
#include "fuzz.h"

enum {
    PEERS = 12
};

static struct identity identity;
static uint8_t pem[2048];
static size_t pem_size;

void exchange_reply(struct exchange *exchange, void *reply, UNUSED size_t size)
{
    REQUIRE(exchange->state != EXCHANGE_WRITING);
    exchange->state = EXCHANGE_WRITING;
    free(reply);
}

void exchange_hold(struct exchange *exchange, UNUSED int64_t patience)
{
    REQUIRE(exchange->state == EXCHANGE_READING);
    exchange->state = EXCHANGE_HELD;
}

// It serves the host and its clients alike.
static void make_certificate(void)
{
    identity.key = EVP_RSA_gen(2048);
    identity.certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(identity.certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(identity.certificate), 0);
    X509_set_pubkey(identity.certificate, identity.key);
    X509_sign(identity.certificate, identity.key, EVP_sha256());
    BIO *memory = BIO_new(BIO_s_mem());
    REQUIRE(PEM_write_bio_X509(memory, identity.certificate));
    pem_size = BIO_read(memory, pem, sizeof pem);
    BIO_free(memory);
}

static void add_hex(struct http_request *request, const char *name, const uint8_t *bytes,
                    size_t size)
{
    char *end = request->query + strlen(request->query);
    end += sprintf(end, "%s=", name);
    for (size_t i = 0; i < size; i++)
        end += sprintf(end, "%02x", bytes[i]);
    memcpy(end, "&", 2);
}

static void add_any(struct http_request *request, const char *name, struct input *input)
{
    _Alignas(uint32_t) uint8_t bytes[1100];
    size_t size = take_number(input) % sizeof bytes;
    take_block(input, bytes, size);
    add_hex(request, name, bytes, size);
}

static void add_applicant(struct http_request *request, struct input *input)
{
    uint8_t spoilt[sizeof pem];
    memcpy(spoilt, pem, sizeof pem);
    size_t place = take_number(input) % pem_size;
    spoilt[place] ^= take_byte(input);
    add_hex(request, "clientcert", spoilt, pem_size);
    add_any(request, "salt", input);
    add_any(request, "devicename", input);
}

static void ask(struct pairing *pairing, struct exchange *exchange, int step, struct input *input)
{
    static const char *const names[] = {"clientchallenge", "serverchallengeresp",
                                        "clientpairingsecret"};
    struct http_request request = {0};
    if (step == 0)
        add_applicant(&request, input);
    else
        add_any(&request, names[step - 1], input);
    if (exchange->state == EXCHANGE_HELD)
        pairing_forget(pairing, exchange);
    exchange->state = EXCHANGE_READING;
    pairing_take_request(pairing, exchange, &request);
    REQUIRE(exchange->state != EXCHANGE_READING);
}

static void give_pin(struct pairing *pairing, const char *address, struct input *input)
{
    char *pin = take_line(input);
    struct error error = spoilt_error();
    struct pin_entry entry = {.pin = pin, .name = "", .address = address};
    REQUIRE(pairing_give_pin(pairing, &entry, &error) || is_explained(&error));
    free(pin);
}

// Trusting a device would store it, and fail for want of a path.
static void check_untrusted(const struct pairing *pairing)
{
    json_t *status = pairing_to_json(pairing);
    const char *detail = json_string_value(json_object_get(status, "detail"));
    REQUIRE(status && (!detail || strstr(detail, "PIN") || strstr(detail, "pairing")));
    REQUIRE(strcmp(json_string_value(json_object_get(status, "state")), "paired") != 0);
    json_decref(status);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static sd_event *loop;
    static struct devices devices;
    static struct exchange exchanges[PEERS];
    if (!loop) {
        REQUIRE(sd_event_new(&loop) >= 0);
        make_certificate();
    }
    for (int i = 0; i < PEERS; i++) {
        exchanges[i].state = EXCHANGE_WRITING;
        snprintf(exchanges[i].peer.host, sizeof exchanges[i].peer.host, "192.0.2.%d", i % 5);
    }
    struct pairing *pairing = pairing_create(loop, &identity, &devices);
    for (struct input input = {bytes, size}; input.left; check_untrusted(pairing)) {
        int action = take_byte(&input) % 7;
        struct exchange *exchange = &exchanges[take_byte(&input) % PEERS];
        if (action < 4)
            ask(pairing, exchange, action, &input);
        else if (action < 6)
            give_pin(pairing, action == 4 ? "" : exchange->peer.host, &input);
        else
            pairing_cancel(pairing, &exchange->peer);
    }
    for (int i = 0; i < PEERS; i++)
        pairing_forget(pairing, &exchanges[i]);
    pairing_destroy(pairing);
    return 0;
}
