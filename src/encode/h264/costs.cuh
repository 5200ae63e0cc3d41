// What the encoder's choices are weighed by. A cost is distortion plus bits at a price that rises
// with the quantiser's step. The figures were fitted to the clips of tests/bench/footage.py.
#pragma once

#include "encode/h264/tables.cuh"
#include "encode/h264/tile.cuh"
#include "encode/h264/transform.cuh"

// In choosing a prediction, where distortion is SAD or SATD.
enum {
    BIT_PRICE = 26, // in 64ths of a step
    KNEE = 16,      // in quarters of a step: see `felt`
    DC_WEIGHT = 22, // in 16ths

    // In bits: what each of these costs beyond the codes that are counted.
    CELL_BITS = 1500, // a cell that is not still
    DISSENT_BITS = 4, // a vector other than the expected one, in skips lost
    SPLIT_BITS = 3,
    OLDER_BITS = 4, // the second reference
    INTRA_4X4_BITS = 103,
    INTRA_8X8_BITS = 27,
    INTRA_16X16_BITS = 1,
    INTRA_IN_P_BITS = 5,
    INTRA_MODE_BITS = 4,

    // In 64ths. Intra is rated on the source's edges, which are better than a decoder's.
    INTRA_4X4_WEIGHT = 55,
    INTRA_8X8_WEIGHT = 62,
    INTRA_16X16_WEIGHT = 66,
    INTRA_IN_P_WEIGHT = 79,
};

// Where a search would not repay its time.
enum {
    // Below these costs, in bits.
    SEARCH_WORTH = 32,
    SPLIT_WORTH = 140,
    OLDER_WORTH = 160,
    INTRA_WORTH = 22,
    // Below what quantising leaves behind, if that is also a small share of the detail, in 64ths.
    NOISE_WORTH = 300,
    DETAIL_WORTH = 14,
    // Where its first try is worse by more than this, in bits and in 16ths.
    SPLIT_HOPE = 2,
    INTRA_HOPE = 32,
};

// In choosing levels, where distortion is the squared error in 32nds of a step.
enum {
    LUMA_BIT_PRICE = 120,
    CHROMA_BIT_PRICE = 78,
    INTRA_BIT_PRICE = 52,
    // Rounding down more often than up saves more bits than it costs.
    INTER_ROUNDING = 11,
    INTRA_ROUNDING = 15,
    // A level of 1 needs so much, and one more for each zero before it, up to a run.
    INTER_THRESHOLD = 22,
    INTRA_THRESHOLD = 17,
    DIRECTIONAL_THRESHOLD = 21,
    THRESHOLD_RUN = 6,
    // In bits, beyond the levels.
    CHROMA_DC_BITS = 3,
    CHROMA_AC_BITS = 5,
    UNSKIPPED_BITS = 4,
    USUAL_HEADER_BITS = 10, // in an estimate
};

struct weights {
    int qp;
    int bit_price;  // in 16ths
    int knee, bend; // the second is 2^20 / (2 * knee)
};

FUNCTION weights weights_for(int qp)
{
    int step = step_of(qp);
    int knee = 1 + step * KNEE / 64;
    return {qp, step * BIT_PRICE / 64, knee, (1 << 19) / knee};
}

FUNCTION int price(const weights &by, int bits)
{
    return by.bit_price * bits >> 4;
}

// Below the knee a 4x4 block will get no levels, and then costs its squared error. Not so its DC,
// which gathers the error in one place.
FUNCTION int felt(const weights &by, difference of)
{
    int low = min(of.ac, by.knee);
    return (low * low * by.bend >> 20) + of.ac - low + (of.dc * DC_WEIGHT >> 4);
}

template <int rows = 8> FUNCTION int patch_sad(const patch &a, const patch &b)
{
    uint32_t sum = 0;
    UNROLL
    for (int i = 0; i < 2 * rows; i++)
        sum = add_differences(a.words[i % 2][i / 2], b.words[i % 2][i / 2], sum);
    return sum;
}

FUNCTION int patch_satd(const weights &by, const patch &a, const patch &b)
{
    int sum = 0;
    UNROLL
    for (int i = 0; i < 4; i++)
        sum += felt(by, satd(a.words[i % 2] + i / 2 * 4, b.words[i % 2] + i / 2 * 4));
    return sum;
}

// Of each of a macroblock's 24 blocks, the SATD without its DC.
FUNCTION void measure_detail(tile &source, int (&details)[24], int count)
{
    EACH_JOB (job, count) {
        uint32_t samples[4], none[4] = {};
        block_words(source, job < 16 ? luma_block(job) : chroma_block(job - 16), samples);
        details[job] = satd(samples, none).ac;
    }
}

// A cost at which the picture has been found, as when text scrolls, and all searching can stop.
FUNCTION int good_enough(const weights &by, int detail)
{
    return min(price(by, NOISE_WORTH), detail * DETAIL_WORTH / 64);
}
