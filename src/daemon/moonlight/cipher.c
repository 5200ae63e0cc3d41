#include "daemon/moonlight/cipher.h"

#include <openssl/rand.h>

#include "base/bytes.h"

// With sound arguments, OpenSSL fails here only for lack of memory: see allocate().
static void insist(bool succeeded)
{
    if (!succeeded)
        abort();
}

void cipher_init(struct cipher *cipher, const uint8_t key[KEY_SIZE])
{
    *cipher = (struct cipher){EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_new()};
    insist(cipher->gcm && EVP_EncryptInit_ex(cipher->gcm, EVP_aes_128_gcm(), NULL, key, NULL) &&
           cipher->cbc && EVP_EncryptInit_ex(cipher->cbc, EVP_aes_128_cbc(), NULL, key, NULL));
}

void cipher_finish(struct cipher *cipher)
{
    EVP_CIPHER_CTX_free(cipher->gcm);
    EVP_CIPHER_CTX_free(cipher->cbc);
    *cipher = (struct cipher){0};
}

uint32_t cipher_next_counter(void)
{
    static uint32_t counter;
    return counter++;
}

uint64_t cipher_next_video_counter(void)
{
    static uint64_t counter;
    return counter++;
}

void cipher_make_iv(uint8_t iv[IV_SIZE], uint64_t counter, const char letters[2])
{
    put_le(iv, 8, counter);
    put_le(iv + 8, 2, 0);
    iv[10] = letters[0];
    iv[11] = letters[1];
}

void cipher_seal(struct cipher *cipher, const uint8_t iv[IV_SIZE], const void *plain, size_t size,
                 uint8_t *sealed)
{
    EVP_CIPHER_CTX *gcm = cipher->gcm;
    int length = 0;
    insist(EVP_EncryptInit_ex(gcm, NULL, NULL, NULL, iv) &&
           EVP_EncryptUpdate(gcm, sealed + TAG_SIZE, &length, plain, (int)size) &&
           EVP_EncryptFinal_ex(gcm, sealed, &length) &&
           EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_GET_TAG, TAG_SIZE, sealed));
}

bool cipher_open(struct cipher *cipher, const uint8_t iv[IV_SIZE], const uint8_t *sealed,
                 size_t size, void *plain)
{
    EVP_CIPHER_CTX *gcm = cipher->gcm;
    int length = 0;
    return EVP_DecryptInit_ex(gcm, NULL, NULL, NULL, iv) &&
           EVP_DecryptUpdate(gcm, plain, &length, sealed + TAG_SIZE, (int)size) &&
           EVP_CIPHER_CTX_ctrl(gcm, EVP_CTRL_GCM_SET_TAG, TAG_SIZE, (void *)sealed) &&
           EVP_DecryptFinal_ex(gcm, plain, &length) > 0;
}

size_t cipher_encrypt_sound(struct cipher *cipher, uint32_t number, const uint8_t *plain,
                            size_t size, uint8_t *out)
{
    uint8_t iv[AES_BLOCK] = {0};
    int length = 0, last = 0;
    put_be(iv, 4, number);
    insist(EVP_EncryptInit_ex(cipher->cbc, NULL, NULL, NULL, iv) &&
           EVP_EncryptUpdate(cipher->cbc, out, &length, plain, (int)size) &&
           EVP_EncryptFinal_ex(cipher->cbc, out + length, &last));
    return (size_t)length + last;
}

void fill_random(void *bytes, size_t size)
{
    insist(RAND_bytes(bytes, (int)size) == 1);
}
