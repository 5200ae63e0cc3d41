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
layout(binding = 3, std430) readonly buffer Previous
{
    uint previous[];
};
layout(binding = 4, std430) writeonly buffer Target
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

vec4 load_source(int x, int y)
{
    return texelFetch(source_image, ivec2(x, y), 0);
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
    paint_block(P.areas[i].x + thread / height * BLOCK_WIDTH,
                P.areas[i].y + (top + thread % height) * BLOCK_HEIGHT);
}
