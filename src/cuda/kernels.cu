// punktd's CUDA kernels. clang builds them to PTX with no toolkit, so nothing here comes from
// NVIDIA's headers. To run them on the CPU, define what the first block does.

#include "cuda/kernel_args.h"

// As much of GLSL as the paint kernel uses.
typedef unsigned uint;
typedef float vec4 __attribute__((ext_vector_type(4)));
typedef uint uvec2 __attribute__((ext_vector_type(2)));
typedef uint uvec4 __attribute__((ext_vector_type(4)));

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
#define FUNCTION static inline __attribute__((device, always_inline))

FUNCTION int thread_index()
{
    return __nvvm_read_ptx_sreg_ctaid_x() * GROUP_THREADS + __nvvm_read_ptx_sreg_tid_x();
}

// Reads one pixel, or four from a multiple of four on, as they lie in memory.
FUNCTION void load_surface(uint64_t surface, int x, int y, int count, uint *pixels)
{
    if (count == 1)
        asm volatile("suld.b.2d.b32.clamp {%0}, [%1, {%2, %3}];"
                     : "=r"(pixels[0])
                     : "l"(surface), "r"(4 * x), "r"(y));
    else
        asm volatile("suld.b.2d.v4.b32.clamp {%0, %1, %2, %3}, [%4, {%5, %6}];"
                     : "=r"(pixels[0]), "=r"(pixels[1]), "=r"(pixels[2]), "=r"(pixels[3])
                     : "l"(surface), "r"(4 * x), "r"(y));
}
#endif

#define vec4(...) (vec4{__VA_ARGS__})
#define uvec2(...) (uvec2{__VA_ARGS__})

FUNCTION int min(int a, int b)
{
    return a < b ? a : b;
}

FUNCTION int max(int a, int b)
{
    return a > b ? a : b;
}

#define CONTEXT const paint_args &args,
#define ARGS args,
#define P args.params

template <typename type> FUNCTION type &at(uint64_t base, int pitch, int row, int index)
{
    return ((type *)(base + (uint64_t)row * pitch))[index];
}

FUNCTION vec4 unpack_pixel(CONTEXT uint pixel);

FUNCTION vec4 load_buffer(CONTEXT int x, int y)
{
    uint pixel;
    load_surface(args.surface, x, y, 1, &pixel);
    return unpack_pixel(ARGS pixel);
}

FUNCTION uint load_mirror(CONTEXT int index)
{
    return ((const uint *)args.mirror)[index];
}

FUNCTION vec4 load_sprite(CONTEXT int index)
{
    uint pixel = ((const uint *)args.sprite)[index];
    return vec4(float(pixel & 0xff), float(pixel >> 8 & 0xff), float(pixel >> 16 & 0xff),
                float(pixel >> 24)) *
           (1.0f / 255);
}

FUNCTION uint load_previous(CONTEXT int word, int row)
{
    return at<uint>(args.previous, P.pitch, row, word);
}

FUNCTION void store_target(CONTEXT int word, int row, uint value)
{
    at<uint>(args.target, P.pitch, row, word) = value;
}

FUNCTION uint load_patch(CONTEXT int index)
{
    return ((const uint *)args.patch)[index];
}

FUNCTION void store_patch(CONTEXT int index, uint value)
{
    ((uint *)args.patch)[index] = value;
}

#include "paint.h"

enum {
    BAND = 4
};

// Each thread finds its area here, with constant indices: indexing a kernel's argument with a
// variable makes clang copy the whole of it into every thread's local memory.
//
// Neighbouring threads go down a band before they go across if the source is tiled, because that
// keeps such a patch together in memory.
FUNCTION bool find_block(const paint_params &params, int block_width, bool tiled, int &x, int &y)
{
    uint thread = thread_index();
#pragma unroll
    for (int i = 0; i < REGION_RECTS; i++) {
        if (i == params.area_count)
            return false;
        const rect &area = params.areas[i];
        uint columns = uint(area.width) / block_width, rows = uint(area.height) / BLOCK_HEIGHT;
        if (thread < columns * rows) {
            uint row = thread / columns, column = thread % columns;
            if (tiled && row < rows / BAND * BAND) {
                uint within = row % BAND * columns + column;
                row += within % BAND - row % BAND;
                column = within / BAND;
            }
            x = area.x + column * block_width;
            y = area.y + row * BLOCK_HEIGHT;
            return true;
        }
        thread -= columns * rows;
    }
    return false;
}

KERNEL void paint(const paint_args args)
{
    int x, y;
    if (find_block(P, BLOCK_WIDTH, P.task == PAINT_FROM_BUFFER, x, y))
        paint_block(args, x, y);
}

// The rest is the common case alone, in integers, so that memory is the only limit.

FUNCTION uint weigh(const int *weights, int first, int second, int third, int offset, int shift)
{
    int sum = weights[0] * first + weights[1] * second + weights[2] * third;
    return uint(sum + (offset << shift) + (1 << (shift - 1))) >> shift;
}

FUNCTION uint plain_luma(const paint_args &args, uvec4 pixels)
{
    uint word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word |= weigh(args.luma, pixels[i] & 0xff, pixels[i] >> 8 & 0xff, pixels[i] >> 16 & 0xff,
                      args.luma_offset, FIXED_SHIFT)
                << 8 * i;
    return word;
}

FUNCTION uint plain_chroma(const paint_args &args, uvec4 upper, uvec4 lower)
{
    // The first and third channels are summed side by side in one word.
    uvec4 outer = (upper & 0x00ff00ffu) + (lower & 0x00ff00ffu);
    uvec4 middle = (upper & 0xff00u) + (lower & 0xff00u);
    uint word = 0;
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        uint both = outer[i] + outer[i + 1];
        int first = both & 0xffff, second = (middle[i] + middle[i + 1]) >> 8, third = both >> 16;
        uint cb =
            weigh(args.blue_chroma, first, second, third, FIXED_CHROMA_OFFSET, FIXED_SHIFT + 2);
        uint cr =
            weigh(args.red_chroma, first, second, third, FIXED_CHROMA_OFFSET, FIXED_SHIFT + 2);
        // In full range, pure blue and pure red round to 256.
        word |= uint(min(cb, 255) | min(cr, 255) << 8) << 8 * i;
    }
    return word;
}

// Eight pixels of the crop's upper row, and eight of its lower one.
struct block {
    uvec4 quads[4];
};

FUNCTION block load_linear(uint64_t memory, const paint_params &params, int x, int y)
{
    block pixels;
#pragma unroll
    for (int i = 0; i < 4; i++)
        pixels.quads[i] = at<uvec4>(memory, params.mirror_pitch * 4, y + i / 2, x / 4 + i % 2);
    return pixels;
}

FUNCTION block load_tiled(uint64_t surface, const axes &crop, int x, int y)
{
    uint words[16];
    if (crop.origin_x % 4 == 0 && x + PLAIN_BLOCK_WIDTH <= crop.width) {
#pragma unroll
        for (int i = 0; i < 16; i += 4)
            load_surface(surface, crop.origin_x + x + i % 8, crop.origin_y + y + i / 8, 4,
                         words + i);
    } else {
#pragma unroll
        for (int i = 0; i < 16; i++)
            load_surface(surface, crop.origin_x + x + i % 8, crop.origin_y + y + i / 8, 1,
                         words + i);
    }
    block pixels;
#pragma unroll
    for (int i = 0; i < 4; i++)
        pixels.quads[i] = uvec4{words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]};
    return pixels;
}

// Saves and blends the six words that this thread has just stored. It takes one at a time, or the
// registers for it would halve the number of threads that run at once.
FUNCTION void blend_plain(CONTEXT int left, int top)
{
#pragma nounroll
    for (int i = 0; i < 6; i++) {
        int plane = i / 4, x = left + i % 2 * BLOCK_WIDTH, y = top + i / 2 % 2;
        quad cursor = cursor_quad(ARGS x, y);
        if (plane)
            cursor = subsample(cursor, cursor_quad(ARGS x, y + 1));
        uint &samples = at<uint>(args.target, P.pitch, row_of(ARGS plane, P.rows, y), x / 4);
        store_patch(ARGS patch_index(ARGS P.saved_now, P.patch_row_now, plane, x, y), samples);
        samples = plane ? quad_over(ARGS P.blue_chroma, P.red_chroma, cursor, uvec2(samples, 0u)).x
                        : quad_over(ARGS P.luma, P.luma, cursor, uvec2(samples, 0u)).x;
    }
}

// The cursor is blended here too, since a launch takes longer than all the work.
FUNCTION void convert_plain(CONTEXT bool tiled)
{
    int x, y;
    if (!find_block(P, PLAIN_BLOCK_WIDTH, tiled, x, y))
        return;
    block pixels =
        tiled ? load_tiled(args.surface, P.source, x, y) : load_linear(args.mirror, P, x, y);
    uvec2 upper, lower, chroma;
#pragma unroll
    for (int i = 0; i < 2; i++) {
        upper[i] = plain_luma(args, pixels.quads[i]);
        lower[i] = plain_luma(args, pixels.quads[2 + i]);
        chroma[i] = plain_chroma(args, pixels.quads[i], pixels.quads[2 + i]);
    }
    at<uvec2>(args.target, P.pitch, y, x / 8) = upper;
    at<uvec2>(args.target, P.pitch, y + 1, x / 8) = lower;
    at<uvec2>(args.target, P.pitch, P.rows + y / 2, x / 8) = chroma;
    if (contains(P.saved_now, x, y))
        blend_plain(ARGS x, y);
}

KERNEL void convert_mirror(const paint_args args)
{
    convert_plain(args, false);
}

KERNEL void convert_surface(const paint_args args)
{
    convert_plain(args, true);
}

// Neither the padding nor the spare bits of a pixel count.
FUNCTION bool differ(const paint_params &params, const block &a, const block &b, int x, int y)
{
    uint different = 0;
#pragma unroll
    for (int i = 0; i < 16; i++) {
        if (x + i % 8 < params.source.width && y + i / 8 < params.source.height)
            different |= a.quads[i / 4][i % 4] ^ b.quads[i / 4][i % 4];
    }
    return different << (32 - 3 * params.source_bits);
}

KERNEL void copy_to_mirror(const copy_args args)
{
    const mirror_copy &memory = args.memory;
    int x, y, pitch = P.mirror_pitch * sizeof(uint);
    if (!find_block(P, PLAIN_BLOCK_WIDTH, !memory.staging, x, y))
        return;
    block pixels = memory.staging ? load_linear(memory.staging, P, x, y)
                                  : load_tiled(memory.surface, P.source, x, y);
    if (memory.changed_tiles) {
        if (!differ(P, pixels, load_linear(memory.mirror, P, x, y), x, y))
            return;
        at<uint>(memory.changed_tiles, pitch / TILE, y / TILE, x / TILE) = 1;
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        at<uvec4>(memory.mirror, pitch, y + i / 2, x / 4 + i % 2) = pixels.quads[i];
}
