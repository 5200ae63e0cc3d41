// AES-128 under the one key that a client brings with each launch.
#pragma once

#include <openssl/evp.h>

#include "base/util.h"

enum {
    KEY_SIZE = 16,
    AES_BLOCK = 16,
    IV_SIZE = 12,
    TAG_SIZE = 16
};

struct cipher {
    EVP_CIPHER_CTX *gcm, *cbc;
};

void cipher_init(struct cipher *cipher, const uint8_t key[KEY_SIZE]);
void cipher_finish(struct cipher *cipher);

// No IV may be used twice under a key, even if a client brings an old key again. So all messages
// that the host sends count on from the same counters. Those of video have 64 bits.
uint32_t cipher_next_counter(void);
uint64_t cipher_next_video_counter(void);

// The counter, zeros, and the two letters that name the sender and the use.
void cipher_make_iv(uint8_t iv[IV_SIZE], uint64_t counter, const char letters[2]);

// GCM. `sealed` is the tag and then `size` bytes.
void cipher_seal(struct cipher *cipher, const uint8_t iv[IV_SIZE], const void *plain, size_t size,
                 uint8_t *sealed);
bool cipher_open(struct cipher *cipher, const uint8_t iv[IV_SIZE], const uint8_t *sealed,
                 size_t size, void *plain);

// CBC with padding, for sound. Returns the size, which is at most AES_BLOCK more.
size_t cipher_encrypt_sound(struct cipher *cipher, uint32_t number, const uint8_t *plain,
                            size_t size, uint8_t *out);

// For secrets.
void fill_random(void *bytes, size_t size);
