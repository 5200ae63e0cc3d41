// 8.4.2.2: predicts from an earlier frame. Luma halfway between pixels is worked out once for each
// reference. A quarter position is then the mean of two such samples.
#pragma once

#include "encode/h264/tile.cuh"

FUNCTION uint8_t *plane_sample(FRAME, uint8_t *planes, int plane, int x, int y)
{
    return planes +
           uint32_t(plane * frame.plane_size + (y + MARGIN) * frame.plane_pitch + x + MARGIN);
}

template <typename sample> FUNCTION int six_taps(const sample *at, int stride)
{
    return at[-2 * stride] + at[3 * stride] - 5 * (at[-stride] + at[2 * stride]) +
           20 * (at[0] + at[stride]);
}

// Fills the first reference's planes for the 16x16 pixels at `left`, `top`.
FUNCTION void interpolate_square(FRAME, int left, int top)
{
    const int pitch = 28, rows = 21;
    SHARED uint32_t window[rows * pitch / 4];
    SHARED int16_t below[16][pitch - 2]; // halfway down, and not yet rounded
    const reference &to = frame.references[0];
    const uint8_t *origin = (const uint8_t *)window + 2 * pitch + 4;
    EACH_JOB (i, rows * 6)
        window[i / 6 * (pitch / 4) + i % 6] =
            word_at(picture_at(frame, to.picture), false, left - 4 + i % 6 * 4, top - 2 + i / 6);
    EACH_JOB (x, 21) {
        UNROLL
        for (int y = 0; y < 16; y++)
            below[y][x] = six_taps(origin + y * pitch + x - 2, pitch);
    }
    EACH_LANE (lane) {
        int y = lane / 2, first = lane % 2 * 8;
        uint32_t words[4][2] = {};
        UNROLL
        for (int i = 0; i < 8; i++) {
            const uint8_t *whole = origin + y * pitch + first + i;
            const int16_t *half = &below[y][first + i + 2];
            const int samples[4] = {*whole, (six_taps(whole, 1) + 16) >> 5, (*half + 16) >> 5,
                                    (six_taps(half, 1) + 512) >> 10};
            UNROLL
            for (int plane = 0; plane < 4; plane++)
                words[plane][i / 4] |= uint32_t(clamp(samples[plane], 0, 255)) << i % 4 * 8;
        }
        UNROLL
        for (int plane = 0; plane < 4; plane++)
            *(word_pair *)plane_sample(frame, to.planes, plane, left + first,
                                       top + y) = {words[plane][0], words[plane][1]};
    }
    EACH_JOB (i, 16) {
        uint32_t sum = 8;
        UNROLL
        for (int y = 0; y < 4; y++)
            sum = add_differences(window[(2 + i / 4 * 4 + y) * (pitch / 4) + 1 + i % 4], 0, sum);
        *plane_sample(frame, to.planes, SHRUNK_PLANE, left / 4 + i % 4, top / 4 + i / 4) = sum / 16;
    }
}

// Eight bytes from anywhere, read as whole words.
FUNCTION word_pair unaligned_pair(const uint32_t *words, int skipped_bytes)
{
    return {uint32_t((uint64_t(words[1]) << 32 | words[0]) >> 8 * skipped_bytes),
            uint32_t((uint64_t(words[2]) << 32 | words[1]) >> 8 * skipped_bytes)};
}

// Of four pairs of bytes, rounded up.
FUNCTION uint32_t mean_of(uint32_t a, uint32_t b)
{
    return (a | b) - ((a ^ b) >> 1 & 0x7f7f7f7f);
}

// The first `rows` of the patch that `by` leads to from x, y.
template <int rows = 8> FUNCTION patch fetch(FRAME, int reference, int x, int y, vector by)
{
    uint8_t *planes = reference ? frame.references[1].planes : frame.references[0].planes;
    // Further out all patches are the same.
    x = clamp(4 * x + by.x, -4 * MARGIN, 4 * (frame.decoded.width + 4));
    y = clamp(4 * y + by.y, -4 * MARGIN, 4 * (frame.decoded.height + 4));
    // On a diagonal, the two are those that lie halfway in one direction only.
    int swap = x & y & 1 & ~((x ^ y) >> 1);
    const int halves[2][2] = {{(x + swap) >> 1, y >> 1}, {(x + 1 - swap) >> 1, (y + 1) >> 1}};
    patch result = {};
    UNROLL
    for (int i = 0; i < 2; i++) {
        if (i && !((x | y) & 1))
            break;
        int across = halves[i][0], down = halves[i][1];
        const uint8_t *first =
            plane_sample(frame, planes, (across & 1) + 2 * (down & 1), across >> 1 & ~3, down >> 1);
        UNROLL
        for (int row = 0; row < rows; row++) {
            word_pair pair = unaligned_pair((const uint32_t *)(first + row * frame.plane_pitch),
                                            across >> 1 & 3);
            result.words[0][row] = i ? mean_of(result.words[0][row], pair.left) : pair.left;
            result.words[1][row] = i ? mean_of(result.words[1][row], pair.right) : pair.right;
        }
    }
    return result;
}

// 8.4.2.2.2: two Cb, Cr pairs. A word carries both planes through the sums.
FUNCTION uint32_t fetch_chroma(FRAME, int reference, int x, int y, vector by)
{
    picture from =
        picture_at(frame, reference ? frame.references[1].picture : frame.references[0].picture);
    uint32_t right = by.x & 7, lower = by.y & 7, columns[3] = {}, word = 0;
    UNROLL
    for (int i = 0; i < 6; i++) {
        const uint16_t *row = (const uint16_t *)row_of(from, true, y + (by.y >> 3) + i / 3);
        uint32_t pair = row[clamp(x + (by.x >> 3) + i % 3, 0, from.width / 2 - 1)];
        columns[i % 3] += ((pair | pair << 8) & 0x00ff00ff) * (i / 3 ? lower : 8 - lower);
    }
    UNROLL
    for (int i = 0; i < 2; i++) {
        uint32_t both = (columns[i] * (8 - right) + columns[i + 1] * right + 0x00200020) >> 6;
        word |= ((both & 0xff) | (both >> 8 & 0xff00)) << 16 * i;
    }
    return word;
}

FUNCTION void predict_inter(FRAME, tile &prediction, const place &at, const motion &by)
{
    EACH_LANE (lane) {
        int y = lane / 2, half = lane % 2;
        patch row = fetch<1>(frame, by.reference, 16 * at.column + 8 * half, 16 * at.row + y,
                             by.vectors[y / 8 * 2 + half]);
        int chroma_y = lane / 4, word = lane % 4;
        uint32_t chroma =
            fetch_chroma(frame, by.reference, 8 * at.column + 2 * word, 8 * at.row + chroma_y,
                         by.vectors[chroma_y / 4 * 2 + word / 2]);
        prediction.rows[y].words[2 * half] = row.words[0][0];
        prediction.rows[y].words[2 * half + 1] = row.words[1][0];
        prediction.rows[LUMA_ROWS + chroma_y].words[word] = chroma;
    }
}
