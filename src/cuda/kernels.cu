// punktd's CUDA kernels. clang builds them to PTX with no toolkit, so nothing here comes from
// NVIDIA's headers. To run them on the CPU, define KERNEL, FUNCTION and thread_index() first.

#include "cuda/kernel_args.h"

#ifndef KERNEL
#define KERNEL extern "C" __attribute__((global))
#define FUNCTION static inline __attribute__((device, always_inline))

FUNCTION int thread_index()
{
    return __nvvm_read_ptx_sreg_ctaid_x() * GROUP_THREADS + __nvvm_read_ptx_sreg_tid_x();
}
#endif

// As much of GLSL as the paint kernel uses.
typedef unsigned uint;
typedef float vec4 __attribute__((ext_vector_type(4)));
typedef uint uvec2 __attribute__((ext_vector_type(2)));
typedef uint uvec4 __attribute__((ext_vector_type(4)));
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

FUNCTION vec4 load_buffer(CONTEXT int, int)
{
    return vec4(0.0f, 0.0f, 0.0f, 0.0f);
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

// Each thread finds its area here, with constant indices: indexing a kernel's argument with a
// variable makes clang copy the whole of it into every thread's local memory.
FUNCTION bool find_block(const rect *areas, int count, int block_width, int &x, int &y)
{
    int thread = thread_index();
#pragma unroll
    for (int i = 0; i < REGION_RECTS; i++) {
        if (i == count)
            return false;
        int columns = uint(areas[i].width) / block_width;
        int blocks = columns * (uint(areas[i].height) / BLOCK_HEIGHT);
        if (thread < blocks) {
            x = areas[i].x + uint(thread) % columns * block_width;
            y = areas[i].y + uint(thread) / columns * BLOCK_HEIGHT;
            return true;
        }
        thread -= blocks;
    }
    return false;
}

KERNEL void paint(const paint_args args)
{
    int x, y;
    if (find_block(P.areas, P.area_count, BLOCK_WIDTH, x, y))
        paint_block(args, x, y);
}

// The rest is the common case alone, in integers, so that memory is the only limit.

FUNCTION uint weigh(const int *weights, int first, int second, int third, int offset, int shift)
{
    int sum = weights[0] * first + weights[1] * second + weights[2] * third;
    return min((sum + (offset << shift) + (1 << (shift - 1))) >> shift, 255);
}

FUNCTION uint plain_luma(const convert_plain_args &args, uvec4 pixels)
{
    uint word = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        word |= weigh(args.luma, pixels[i] & 0xff, pixels[i] >> 8 & 0xff, pixels[i] >> 16 & 0xff,
                      args.luma_offset, FIXED_SHIFT)
                << 8 * i;
    return word;
}

FUNCTION uint plain_chroma(const convert_plain_args &args, uvec4 upper, uvec4 lower)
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
        word |= (cb | cr << 8) << 8 * i;
    }
    return word;
}

KERNEL void convert_plain(const convert_plain_args args)
{
    int x, y;
    if (!find_block(args.areas, args.area_count, PLAIN_BLOCK_WIDTH, x, y))
        return;
    const uvec4 *upper = &at<uvec4>(args.source, args.source_pitch, y, x / 4);
    const uvec4 *lower = &at<uvec4>(args.source, args.source_pitch, y + 1, x / 4);
    uvec4 a = upper[0], b = upper[1], c = lower[0], d = lower[1];

    at<uvec2>(args.target, args.pitch, y, x / 8) = uvec2(plain_luma(args, a), plain_luma(args, b));
    at<uvec2>(args.target, args.pitch, y + 1, x / 8) =
        uvec2(plain_luma(args, c), plain_luma(args, d));
    at<uvec2>(args.target, args.pitch, args.rows + y / 2, x / 8) =
        uvec2(plain_chroma(args, a, c), plain_chroma(args, b, d));
}

KERNEL void copy_to_mirror(const copy_to_mirror_args args)
{
    int x, y, pitch = args.pitch * sizeof(uint);
    if (!find_block(args.areas, args.area_count, PLAIN_BLOCK_WIDTH, x, y))
        return;
    uvec4 pixels[4], different = 0;
#pragma unroll
    for (int i = 0; i < 4; i++) {
        pixels[i] = at<uvec4>(args.source, pitch, y + i / 2, x / 4 + i % 2);
        different |= pixels[i] ^ at<uvec4>(args.mirror, pitch, y + i / 2, x / 4 + i % 2);
    }
    if (!(different.x | different.y | different.z | different.w))
        return;
#pragma unroll
    for (int i = 0; i < 4; i++)
        at<uvec4>(args.mirror, pitch, y + i / 2, x / 4 + i % 2) = pixels[i];
    at<uint>(args.changed_tiles, pitch / TILE, y / TILE, x / TILE) = 1;
}
