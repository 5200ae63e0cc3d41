// The tables of ITU-T H.264, under its numbers.
#pragma once

#include "encode/h264/lanes.cuh"

struct alignas(2) code {
    uint8_t length, value; // no code has more than four bits after its leading zeros

    constexpr code(const char *digits = "") : length(0), value(0)
    {
        for (; *digits; digits++, length++)
            value = 2 * value + (*digits - '0');
    }
};

// clang-format off
// Table 9-5: coeff_token, by TotalCoeff and TrailingOnes. From nC = 8 up it is plain binary.
TABLE code token_codes[4][17][4] = {
    { // 0 <= nC < 2
        {"1"},
        {"000101", "01"},
        {"00000111", "000100", "001"},
        {"000000111", "00000110", "0000101", "00011"},
        {"0000000111", "000000110", "00000101", "000011"},
        {"00000000111", "0000000110", "000000101", "0000100"},
        {"0000000001111", "00000000110", "0000000101", "00000100"},
        {"0000000001011", "0000000001110", "00000000101", "000000100"},
        {"0000000001000", "0000000001010", "0000000001101", "0000000100"},
        {"00000000001111", "00000000001110", "0000000001001", "00000000100"},
        {"00000000001011", "00000000001010", "00000000001101", "0000000001100"},
        {"000000000001111", "000000000001110", "00000000001001", "00000000001100"},
        {"000000000001011", "000000000001010", "000000000001101", "00000000001000"},
        {"0000000000001111", "000000000000001", "000000000001001", "000000000001100"},
        {"0000000000001011", "0000000000001110", "0000000000001101", "000000000001000"},
        {"0000000000000111", "0000000000001010", "0000000000001001", "0000000000001100"},
        {"0000000000000100", "0000000000000110", "0000000000000101", "0000000000001000"},
    },
    { // 2 <= nC < 4
        {"11"},
        {"001011", "10"},
        {"000111", "00111", "011"},
        {"0000111", "001010", "001001", "0101"},
        {"00000111", "000110", "000101", "0100"},
        {"00000100", "0000110", "0000101", "00110"},
        {"000000111", "00000110", "00000101", "001000"},
        {"00000001111", "000000110", "000000101", "000100"},
        {"00000001011", "00000001110", "00000001101", "0000100"},
        {"000000001111", "00000001010", "00000001001", "000000100"},
        {"000000001011", "000000001110", "000000001101", "00000001100"},
        {"000000001000", "000000001010", "000000001001", "00000001000"},
        {"0000000001111", "0000000001110", "0000000001101", "000000001100"},
        {"0000000001011", "0000000001010", "0000000001001", "0000000001100"},
        {"0000000000111", "00000000001011", "0000000000110", "0000000001000"},
        {"00000000001001", "00000000001000", "00000000001010", "0000000000001"},
        {"00000000000111", "00000000000110", "00000000000101", "00000000000100"},
    },
    { // 4 <= nC < 8
        {"1111"},
        {"001111", "1110"},
        {"001011", "01111", "1101"},
        {"001000", "01100", "01110", "1100"},
        {"0001111", "01010", "01011", "1011"},
        {"0001011", "01000", "01001", "1010"},
        {"0001001", "001110", "001101", "1001"},
        {"0001000", "001010", "001001", "1000"},
        {"00001111", "0001110", "0001101", "01101"},
        {"00001011", "00001110", "0001010", "001100"},
        {"000001111", "00001010", "00001101", "0001100"},
        {"000001011", "000001110", "00001001", "00001100"},
        {"000001000", "000001010", "000001101", "00001000"},
        {"0000001101", "000000111", "000001001", "000001100"},
        {"0000001001", "0000001100", "0000001011", "0000001010"},
        {"0000000101", "0000001000", "0000000111", "0000000110"},
        {"0000000001", "0000000100", "0000000011", "0000000010"},
    },
    { // chroma DC
        {"01"},
        {"000111", "1"},
        {"000100", "000110", "001"},
        {"000011", "0000011", "0000010", "000101"},
        {"000010", "00000011", "00000010", "0000000"},
    },
};

// Tables 9-7 and 9-8: total_zeros, by TotalCoeff from 1.
TABLE code zeros_codes[15][16] = {
    {"1", "011", "010", "0011", "0010", "00011", "00010", "000011", "000010", "0000011", "0000010",
     "00000011", "00000010", "000000011", "000000010", "000000001"},
    {"111", "110", "101", "100", "011", "0101", "0100", "0011", "0010", "00011", "00010", "000011",
     "000010", "000001", "000000"},
    {"0101", "111", "110", "101", "0100", "0011", "100", "011", "0010", "00011", "00010", "000001",
     "00001", "000000"},
    {"00011", "111", "0101", "0100", "110", "101", "100", "0011", "011", "0010", "00010", "00001",
     "00000"},
    {"0101", "0100", "0011", "111", "110", "101", "100", "011", "0010", "00001", "0001", "00000"},
    {"000001", "00001", "111", "110", "101", "100", "011", "010", "0001", "001", "000000"},
    {"000001", "00001", "101", "100", "011", "11", "010", "0001", "001", "000000"},
    {"000001", "0001", "00001", "011", "11", "10", "010", "001", "000000"},
    {"000001", "000000", "0001", "11", "10", "001", "01", "00001"},
    {"00001", "00000", "001", "11", "10", "01", "0001"},
    {"0000", "0001", "001", "010", "1", "011"},
    {"0000", "0001", "01", "1", "001"},
    {"000", "001", "1", "01"},
    {"00", "01", "1"},
    {"0", "1"},
};

// Table 9-9 (a): the same for chroma DC.
TABLE code chroma_zeros_codes[3][4] = {{"1", "01", "001", "000"}, {"1", "01", "00"}, {"1", "0"}};

// Table 9-10: run_before, by zerosLeft from 1.
TABLE code run_codes[7][15] = {
    {"1", "0"},
    {"1", "01", "00"},
    {"11", "10", "01", "00"},
    {"11", "10", "01", "001", "000"},
    {"11", "10", "011", "010", "001", "000"},
    {"11", "000", "001", "011", "010", "101", "100"},
    {"111", "110", "101", "100", "011", "010", "001", "0001", "00001", "000001", "0000001",
     "00000001", "000000001", "0000000001", "00000000001"},
};

// Table 9-4, read backwards: the codeNum of a coded_block_pattern, for inter and for intra.
TABLE uint8_t pattern_codes[2][48] = {
    { 0,  2,  3,  7,  4,  8, 17, 13,  5, 18,  9, 14, 10, 15, 16, 11,
      1, 32, 33, 36, 34, 37, 44, 40, 35, 45, 38, 41, 39, 42, 43, 19,
      6, 24, 25, 20, 26, 21, 46, 28, 27, 47, 22, 29, 23, 30, 31, 12},
    { 3, 29, 30, 17, 31, 18, 37,  8, 32, 38, 19,  9, 20, 10, 11,  2,
     16, 33, 34, 21, 35, 22, 39,  4, 36, 40, 23,  5, 24,  6,  7,  1,
     41, 42, 43, 25, 44, 26, 46, 12, 45, 47, 27, 13, 28, 14, 15,  0},
};

// Table 8-15: the chroma quantiser for a luma one of 30 and up.
TABLE uint8_t chroma_qps[22] = {
    29, 30, 31, 32, 32, 33, 34, 34, 35, 35, 36, 36, 37, 37, 37, 38, 38, 38, 39, 39, 39, 39,
};

// 8.5.9: a level's scale, by QP % 6 and by the class of its two frequencies. A 4x4 block has the
// first three classes, and an 8x8 block the other six.
static constexpr uint8_t scales[6][9] = {
    {10, 13, 16, 20, 18, 32, 19, 25, 24}, {11, 14, 18, 22, 19, 35, 21, 28, 26},
    {13, 16, 20, 26, 23, 42, 24, 33, 31}, {14, 18, 23, 28, 25, 45, 26, 35, 33},
    {16, 20, 25, 32, 28, 51, 30, 40, 38}, {18, 23, 29, 36, 32, 58, 34, 46, 43},
};

// Tables 8-16 and 8-17, from index 16. Below that nothing is filtered.
TABLE struct alignas(8) filter_limit {
    uint8_t alpha, beta, clip[3];
} filter_limits[36] = {
    {4, 2, {0, 0, 0}}, {4, 2, {0, 0, 1}}, {5, 2, {0, 0, 1}},
    {6, 3, {0, 0, 1}}, {7, 3, {0, 0, 1}}, {8, 3, {0, 1, 1}},
    {9, 3, {0, 1, 1}}, {10, 4, {1, 1, 1}}, {12, 4, {1, 1, 1}},
    {13, 4, {1, 1, 1}}, {15, 6, {1, 1, 1}}, {17, 6, {1, 1, 2}},
    {20, 7, {1, 1, 2}}, {22, 7, {1, 1, 2}}, {25, 8, {1, 1, 2}},
    {28, 8, {1, 2, 3}}, {32, 9, {1, 2, 3}}, {36, 9, {2, 2, 3}},
    {40, 10, {2, 2, 4}}, {45, 10, {2, 3, 4}}, {50, 11, {2, 3, 4}},
    {56, 11, {3, 3, 5}}, {63, 12, {3, 4, 6}}, {71, 12, {3, 4, 6}},
    {80, 13, {4, 5, 7}}, {90, 13, {4, 5, 8}}, {101, 14, {4, 6, 9}},
    {113, 14, {5, 7, 10}}, {127, 15, {6, 8, 11}}, {144, 15, {6, 8, 13}},
    {162, 16, {7, 10, 14}}, {182, 16, {8, 11, 16}}, {203, 17, {9, 12, 18}},
    {226, 17, {10, 13, 20}}, {255, 18, {11, 15, 23}}, {255, 18, {13, 17, 25}},
};
// clang-format on

// The rest is worked out by the compiler.

// A coefficient's factors for one QP % 6, and its place in the zig-zag scan.
struct alignas(4) frequency {
    uint16_t reciprocal; // a coefficient times this is its level << (16 + QP / 6)
    uint8_t scale, index;
};

template <int size> struct alignas(16) frequency_row {
    frequency at[size];
};

template <int size> struct frequency_table {
    frequency_row<size> rows[6][size];

    static constexpr frequency make(int remainder, int x, int y, uint8_t index)
    {
        // By frequency % 4.
        const int classes_8x8[4][4] = {{3, 6, 7, 6}, {6, 4, 8, 4}, {7, 8, 5, 8}, {6, 4, 8, 4}};
        // What the forward and the inverse transform together multiply each class by.
        const double odd = 578.0 / 64;
        const double gains[9] = {64, 80, 100, 64, odd * odd, 25, 8 * odd, 40, 5 * odd};
        int kind = size == 4 ? x % 2 + y % 2 : classes_8x8[y % 4][x % 4];
        uint8_t scale = scales[remainder][kind];
        return {uint16_t((1 << 24) / (scale * gains[kind]) + 0.5), scale, index};
    }

    constexpr frequency_table() : rows()
    {
        uint8_t index = 0;
        for (int diagonal = 0; diagonal < 2 * size - 1; diagonal++) {
            for (int i = 0; i <= diagonal; i++) {
                int x = diagonal % 2 ? diagonal - i : i, y = diagonal - x;
                if (x >= size || y >= size)
                    continue;
                for (int remainder = 0; remainder < 6; remainder++)
                    rows[remainder][y].at[x] = make(remainder, x, y, index);
                index++;
            }
        }
    }
};

TABLE frequency_table<4> frequencies_4x4;
TABLE frequency_table<8> frequencies_8x8;

// Levels are kept in lists of sixteen. An 8x8 block deals its own out to four of them, as in CAVLC.
enum list_kind {
    LIST_LUMA_DC,
    LIST_CHROMA_DC,
    LIST_AC,
    LIST_4X4,
    LIST_8X8
};

// Two to a word, and zero for the places that a list does not have.
struct alignas(16) list_reciprocals {
    uint32_t pairs[8];
};

TABLE struct list_table {
    list_reciprocals at[6][LIST_8X8 + 4];

    constexpr list_table() : at()
    {
        const frequency_table<4> small;
        const frequency_table<8> large;
        for (int remainder = 0; remainder < 6; remainder++) {
            // The DC transforms have a further gain of two.
            int dc = small.rows[remainder][0].at[0].reciprocal / 2;
            for (int i = 0; i < 64; i++) {
                frequency a = small.rows[remainder][i / 4 % 4].at[i % 4],
                          b = large.rows[remainder][i / 8].at[i % 8];
                set(at[remainder][LIST_LUMA_DC], a.index, dc);
                set(at[remainder][LIST_CHROMA_DC], i % 4, dc);
                set(at[remainder][LIST_AC], a.index, a.index ? a.reciprocal : 0);
                set(at[remainder][LIST_4X4], a.index, a.reciprocal);
                set(at[remainder][LIST_8X8 + b.index % 4], b.index / 4, b.reciprocal);
            }
        }
    }

    static constexpr void set(list_reciprocals &list, int i, uint32_t value)
    {
        list.pairs[i / 2] |= value << i % 2 * 16;
    }
} reciprocals;

template <int size> FUNCTION frequency_row<size> frequencies_of(int qp, int y)
{
    const void *rows = size == 4 ? (const void *)frequencies_4x4.rows : frequencies_8x8.rows;
    return ((const frequency_row<size> *)rows)[qp % 6u * size + y];
}

// A quantiser's step, in 16ths.
FUNCTION int step_of(int qp)
{
    return frequencies_4x4.rows[qp % 6u][0].at[0].scale << qp / 6u;
}

// Table 8-13: where the zig-zag scan's `index` lies in a 4x4 block, row by row. A digit for each.
FUNCTION constexpr int zig_zag(int index)
{
    return 0xfeb7adc963258410 >> 4 * index & 15;
}
