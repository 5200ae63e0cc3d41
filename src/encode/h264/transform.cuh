// The 4x4 transforms of 8.5, on sixteen values row by row.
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

// About what these differences would cost to code. It overwrites them.
FUNCTION int roughness(int (&differences)[16])
{
    both_ways<hadamard_line>(differences);
    int sum = 0;
    UNROLL
    for (int i = 0; i < 16; i++)
        sum += magnitude(differences[i]);
    return sum / 2;
}
