// The transforms of 8.5. A 4x4 block is sixteen values, row by row.
#pragma once

#include "encode/h264/lanes.cuh"

// Applies a transform of four values to the rows, and then to the columns.
template <void (*line)(int &, int &, int &, int &)> FUNCTION void both_ways(int (&v)[16])
{
    UNROLL
    for (int i = 0; i < 16; i += 4)
        line(v[i], v[i + 1], v[i + 2], v[i + 3]);
    UNROLL
    for (int i = 0; i < 4; i++)
        line(v[i], v[i + 4], v[i + 8], v[i + 12]);
}

FUNCTION void forward_line(int &a, int &b, int &c, int &d)
{
    int outer = a + d, inner = b + c, outer_slope = a - d, inner_slope = b - c;
    a = outer + inner;
    b = 2 * outer_slope + inner_slope;
    c = outer - inner;
    d = outer_slope - 2 * inner_slope;
}

FUNCTION void inverse_line(int &a, int &b, int &c, int &d)
{
    int outer = a + c, inner = a - c, outer_slope = b + (d >> 1), inner_slope = (b >> 1) - d;
    a = outer + outer_slope;
    b = inner + inner_slope;
    c = inner - inner_slope;
    d = outer - outer_slope;
}

FUNCTION void hadamard_line(int &a, int &b, int &c, int &d)
{
    int outer = a + d, inner = b + c, outer_slope = a - d, inner_slope = b - c;
    a = outer + inner;
    b = outer_slope + inner_slope;
    c = outer - inner;
    d = outer_slope - inner_slope;
}

// Of a 2x2 block.
FUNCTION void hadamard_square(int &a, int &b, int &c, int &d)
{
    int upper = a + b, lower = c + d, upper_slope = a - b, lower_slope = c - d;
    a = upper + lower;
    b = upper_slope + lower_slope;
    c = upper - lower;
    d = upper_slope - lower_slope;
}

FUNCTION void forward_line(int (&v)[4])
{
    forward_line(v[0], v[1], v[2], v[3]);
}

FUNCTION void inverse_line(int (&v)[4])
{
    inverse_line(v[0], v[1], v[2], v[3]);
}

// The even frequencies of eight values are those of four.
FUNCTION void forward_line(int (&v)[8])
{
    int outer = v[0] + v[7] + v[3] + v[4], outer_slope = v[0] + v[7] - v[3] - v[4];
    int inner = v[1] + v[6] + v[2] + v[5], inner_slope = v[1] + v[6] - v[2] - v[5];
    int a = v[0] - v[7], b = v[1] - v[6], c = v[2] - v[5], d = v[3] - v[4];
    int e = b + c + a + (a >> 1), f = a - d - c - (c >> 1);
    int g = a + d - b - (b >> 1), h = b - c + d + (d >> 1);
    v[0] = outer + inner;
    v[2] = outer_slope + (inner_slope >> 1);
    v[4] = outer - inner;
    v[6] = (outer_slope >> 1) - inner_slope;
    v[1] = e + (h >> 2);
    v[3] = f + (g >> 2);
    v[5] = g - (f >> 2);
    v[7] = (e >> 2) - h;
}

// 8.5.13
FUNCTION void inverse_line(int (&v)[8])
{
    int even[4] = {v[0], v[2], v[4], v[6]};
    inverse_line(even);
    int a = v[5] - v[3] - v[7] - (v[7] >> 1), b = v[1] + v[7] - v[3] - (v[3] >> 1);
    int c = v[7] - v[1] + v[5] + (v[5] >> 1), d = v[3] + v[5] + v[1] + (v[1] >> 1);
    const int odd[4] = {d - (a >> 2), (b >> 2) - c, b + (c >> 2), a + (d >> 2)};
    UNROLL
    for (int i = 0; i < 4; i++) {
        v[i] = even[i] + odd[i];
        v[7 - i] = even[i] - odd[i];
    }
}

// 8.5.12 and 8.5.13 forbid values beyond 16 bits on the way. Those inside a line's transform are
// at most a fifth larger than what goes in or comes out.
template <int count> FUNCTION bool overflows(const int (&v)[count])
{
    int largest = 0;
    UNROLL
    for (int i = 0; i < count; i++)
        largest = max(largest, magnitude(v[i]));
    return largest > INT16_MAX * 5 / 6;
}

struct difference {
    int dc, ac;
};

// Half the sum of the absolute Hadamard-transformed differences of two 4x4 blocks, given as four
// rows each: about what coding them would cost. A word carries two values through the transform.
FUNCTION difference satd(const uint32_t *a, const uint32_t *b)
{
    const uint32_t mask = 0x00ff00ff, bias = 0x1000;
    int pairs[2][4], sum = 0;
    UNROLL
    for (int y = 0; y < 4; y++) {
        int even = (a[y] & mask) - (b[y] & mask), odd = (a[y] >> 8 & mask) - (b[y] >> 8 & mask);
        // The first row goes into every result with a plus, which keeps all of them positive.
        even += y ? 0 : bias * 0x10001;
        pairs[0][y] = even + odd;
        pairs[1][y] = even - odd;
    }
    UNROLL
    for (auto &v : pairs) {
        hadamard_line(v[0], v[1], v[2], v[3]);
        // In place of the last stage: |x + y| + |x - y| is twice the larger of |x| and |y|.
        UNROLL
        for (int both : v)
            sum += max(magnitude((both & 0xffff) - bias), magnitude((both >> 16) - bias));
    }
    int dc = magnitude((pairs[0][0] & 0xffff) + (pairs[0][0] >> 16) - 2 * bias) / 2;
    return {dc, sum - dc};
}
