#include "route/cpu/plain.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    CHROMA_SHIFT = FIXED_SHIFT + 2, // a sum of four pixels
    CHROMA_BIAS = (2 * FIXED_CHROMA_OFFSET + 1) << (CHROMA_SHIFT - 1),
};

// With a half, for rounding.
static inline int luma_bias(const struct fixed_weights *weights)
{
    return (2 * weights->luma_offset + 1) << (FIXED_SHIFT - 1);
}

static inline uint8_t luma_of(const uint8_t *pixel, const struct fixed_weights *weights)
{
    const int16_t *w = weights->luma;
    return (pixel[0] * w[0] + pixel[1] * w[1] + pixel[2] * w[2] + luma_bias(weights)) >>
           FIXED_SHIFT;
}

// In full range, pure blue and pure red round to 256.
static inline uint8_t chroma_of(const int *sums, const int16_t *w)
{
    int sum = sums[0] * w[0] + sums[1] * w[1] + sums[2] * w[2] + CHROMA_BIAS;
    return min_int(sum >> CHROMA_SHIFT, 255);
}

void plain_portable(const struct row_pair *pair, int start, int end,
                    const struct fixed_weights *weights)
{
    // Local copies, which the stores cannot alias.
    const struct row_pair rows = *pair;
    const struct fixed_weights w = *weights;
    for (int x = start; x < end; x += 2) {
        const uint8_t *a = rows.upper + 4 * x, *b = rows.lower + 4 * x;
        int sums[3] = {a[0] + a[4] + b[0] + b[4], a[1] + a[5] + b[1] + b[5],
                       a[2] + a[6] + b[2] + b[6]};
        rows.upper_luma[x] = luma_of(a, &w);
        rows.upper_luma[x + 1] = luma_of(a + 4, &w);
        rows.lower_luma[x] = luma_of(b, &w);
        rows.lower_luma[x + 1] = luma_of(b + 4, &w);
        rows.chroma[x] = chroma_of(sums, w.blue_chroma);
        rows.chroma[x + 1] = chroma_of(sums, w.red_chroma);
    }
}

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

// Eight pixels, or the weights for them, as 16-bit numbers: bytes 0 and 2, and bytes 1 and 3.
struct split {
    __m256i even, odd;
};

AVX2 static inline struct split load_pixels(const uint8_t *pixels)
{
    __m256i bytes = _mm256_loadu_si256((const __m256i_u *)pixels);
    return (struct split){_mm256_and_si256(bytes, _mm256_set1_epi16(0xff)),
                          _mm256_srli_epi16(bytes, 8)};
}

// The first weights apply to pixels 0, 2, 4 and 6, and the second to the others.
AVX2 static inline struct split load_weights(const int16_t *first, const int16_t *second)
{
    int16_t lanes[2][4] = {{first[0], first[2], second[0], second[2]},
                           {first[1], first[3], second[1], second[3]}};
    int64_t words[2];
    memcpy(words, lanes, sizeof words);
    return (struct split){_mm256_set1_epi64x(words[0]), _mm256_set1_epi64x(words[1])};
}

AVX2 static inline __m256i weigh(struct split pixels, struct split weights, int bias, int shift)
{
    __m256i sum = _mm256_add_epi32(_mm256_madd_epi16(pixels.even, weights.even),
                                   _mm256_madd_epi16(pixels.odd, weights.odd));
    return _mm256_srli_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(bias)), shift);
}

// Leaves the sum of each 2x2 block in the places of both its columns.
AVX2 static inline __m256i sum_blocks(__m256i upper, __m256i lower)
{
    __m256i columns = _mm256_add_epi16(upper, lower);
    return _mm256_add_epi16(columns, _mm256_shuffle_epi32(columns, _MM_SHUFFLE(2, 3, 0, 1)));
}

// Sixteen samples of each row, packed to 16 bits in the order that AVX2's halves give.
struct samples16 {
    __m256i upper, lower, chroma;
};

AVX2 static inline struct samples16 convert16(const uint8_t *upper, const uint8_t *lower,
                                              struct split luma, int bias, struct split chroma)
{
    __m256i out[3][2];
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
        struct split a = load_pixels(upper + 32 * i), b = load_pixels(lower + 32 * i);
        struct split sums = {sum_blocks(a.even, b.even), sum_blocks(a.odd, b.odd)};
        out[0][i] = weigh(a, luma, bias, FIXED_SHIFT);
        out[1][i] = weigh(b, luma, bias, FIXED_SHIFT);
        out[2][i] = weigh(sums, chroma, CHROMA_BIAS, CHROMA_SHIFT);
    }
    return (struct samples16){_mm256_packs_epi32(out[0][0], out[0][1]),
                              _mm256_packs_epi32(out[1][0], out[1][1]),
                              _mm256_packs_epi32(out[2][0], out[2][1])};
}

AVX2 static inline void store32(uint8_t *samples, __m256i left, __m256i right)
{
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256((__m256i_u *)samples,
                        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(left, right), order));
}

AVX2 static void plain_avx2(const struct row_pair *pair, int start, int end,
                            const struct fixed_weights *weights)
{
    const struct row_pair rows = *pair;
    struct split luma = load_weights(weights->luma, weights->luma);
    struct split chroma = load_weights(weights->blue_chroma, weights->red_chroma);
    int x = start, bias = luma_bias(weights);
    for (; x + 32 <= end; x += 32) {
        const uint8_t *upper = rows.upper + 4 * x, *lower = rows.lower + 4 * x;
        struct samples16 left = convert16(upper, lower, luma, bias, chroma);
        struct samples16 right = convert16(upper + 64, lower + 64, luma, bias, chroma);
        store32(rows.upper_luma + x, left.upper, right.upper);
        store32(rows.lower_luma + x, left.lower, right.lower);
        store32(rows.chroma + x, left.chroma, right.chroma);
    }
    _mm256_zeroupper();
    plain_portable(pair, x, end, weights);
}
#endif

plain_kernel *plain_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return plain_avx2;
#endif
    return plain_portable;
}
