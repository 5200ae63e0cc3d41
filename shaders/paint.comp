#version 310 es
// The paint kernel's memory, for Vulkan and for OpenGL ES.

#ifdef FOR_GLES
#extension GL_OES_EGL_image_external_essl3 : require
#endif

precision highp float;
precision highp int;

#define STRUCT
#define FUNCTION
#define CONTEXT
#define ARGS
#include "picture/paint_params.h"

layout(local_size_x = GROUP_THREADS) in;

layout(binding = 0, std140) uniform Params
{
    paint_params P;
};
layout(binding = 1, std430) readonly buffer Sprite
{
    uint sprite_pixels[];
};
layout(binding = 2, std430) buffer Patch
{
    uint patch_words[];
};
layout(binding = 3, std430) buffer Mirror
{
    uint mirror_pixels[];
};

#ifdef FOR_GLES
// GL can share only textures with CUDA cheaply, and with VAAPI at all: a texel is a word.
layout(binding = 0) uniform highp samplerExternalOES source_image;
layout(binding = 0, rgba8) readonly uniform highp image2D previous;
layout(binding = 1, rgba8) writeonly uniform highp image2D target;

uint load_previous(int word, int row)
{
    return packUnorm4x8(imageLoad(previous, ivec2(word, row)));
}

void store_target(int word, int row, uint value)
{
    imageStore(target, ivec2(word, row), unpackUnorm4x8(value));
}
#else
layout(set = 1, binding = 0) uniform highp sampler2D source_image;
layout(binding = 4, std430) readonly buffer Previous
{
    uint previous[];
};
layout(binding = 5, std430) writeonly buffer Target
{
    uint target[];
};

uint load_previous(int word, int row)
{
    return previous[row * (P.pitch >> 2) + word];
}

void store_target(int word, int row, uint value)
{
    target[row * (P.pitch >> 2) + word] = value;
}
#endif

vec4 load_buffer(int x, int y)
{
    return texelFetch(source_image, ivec2(x, y), 0);
}

uint load_mirror(int index)
{
    return mirror_pixels[index];
}

vec4 load_sprite(int index)
{
    return unpackUnorm4x8(sprite_pixels[index]);
}

uint load_patch(int index)
{
    return patch_words[index];
}

void store_patch(int index, uint value)
{
    patch_words[index] = value;
}

#include "paint.h"

void copy_block(int left, int top)
{
    bool changed = false;
    for (int i = 0; i < BLOCK_WIDTH * BLOCK_HEIGHT; i++) {
        int x = left + i % BLOCK_WIDTH, y = top + i / BLOCK_WIDTH, index = y * P.mirror_pitch + x;
        vec4 colour = load_buffer(P.source.origin_x + min(x, P.source.width - 1),
                                  P.source.origin_y + min(y, P.source.height - 1));
        uvec4 levels = uvec4(colour * float((1 << P.source_bits) - 1) + 0.5f);
        uint pixel = levels.x << P.red_shift | levels.y << P.green_shift | levels.z << P.blue_shift;
        changed = changed || mirror_pixels[index] != pixel;
        if (changed)
            mirror_pixels[index] = pixel;
    }
    if (changed)
        store_patch((top >> TILE_SHIFT) * (P.mirror_pitch >> TILE_SHIFT) + (left >> TILE_SHIFT), 1u);
}

// Neighbouring threads go down a band of this many blocks before they go across, because a tiled
// source keeps such a patch together in memory.
const int BAND = 4;

// Threads are numbered through the areas, so that one dispatch serves them all.
void main()
{
    int thread = int(gl_GlobalInvocationID.x), i = 0, columns = 1, rows = 1;
    for (; i < P.area_count; i++) {
        columns = P.areas[i].width / BLOCK_WIDTH;
        rows = P.areas[i].height / BLOCK_HEIGHT;
        if (thread < columns * rows)
            break;
        thread -= columns * rows;
    }
    if (i == P.area_count)
        return;
    int top = thread / (columns * BAND) * BAND, height = min(rows - top, BAND);
    thread -= top * columns;
    int x = P.areas[i].x + thread / height * BLOCK_WIDTH;
    int y = P.areas[i].y + (top + thread % height) * BLOCK_HEIGHT;
    if (P.task == COPY_TO_MIRROR)
        copy_block(x, y);
    else
        paint_block(x, y);
}
