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

vec4 weigh_four(weights even, weights odd, vec3 a, vec3 b, vec3 c, vec3 d)
{
    vec3 first = vec3(even.red, even.green, even.blue), second = vec3(odd.red, odd.green, odd.blue);
    return vec4(dot(a, first), dot(b, second), dot(c, first), dot(d, second)) +
           vec4(even.offset, odd.offset, even.offset, odd.offset);
}

// Nearly every block of nearly every frame, with none of paint_block's decisions.
void convert_plain_block(int x, int y)
{
    vec3 pixels[BLOCK_HEIGHT * BLOCK_WIDTH];
    ivec2 corner = ivec2(P.source.origin_x + x, P.source.origin_y + y);
    for (int i = 0; i < pixels.length(); i++)
        pixels[i] = load_source(corner.x + i % BLOCK_WIDTH, corner.y + i / BLOCK_WIDTH).rgb;
    vec3 left = (pixels[0] + pixels[1] + pixels[4] + pixels[5]) * 0.25;
    vec3 right = (pixels[2] + pixels[3] + pixels[6] + pixels[7]) * 0.25;

    vec4 upper = weigh_four(P.luma, P.luma, pixels[0], pixels[1], pixels[2], pixels[3]);
    vec4 lower = weigh_four(P.luma, P.luma, pixels[4], pixels[5], pixels[6], pixels[7]);
    vec4 chroma = weigh_four(P.blue_chroma, P.red_chroma, left, left, right, right);
    store_target(x >> 2, y, packUnorm4x8(upper / 255.0));
    store_target(x >> 2, y + 1, packUnorm4x8(lower / 255.0));
    store_target(x >> 2, P.rows + (y >> 1), packUnorm4x8(chroma / 255.0));
}

// Threads are numbered through the areas, so that one dispatch serves them all.
void main()
{
    int thread = int(gl_GlobalInvocationID.x), i = 0, columns = 1;
    for (; i < P.area_count; i++) {
        columns = P.areas[i].width / BLOCK_WIDTH;
        int blocks = columns * (P.areas[i].height / BLOCK_HEIGHT);
        if (thread < blocks)
            break;
        thread -= blocks;
    }
    if (i == P.area_count)
        return;
    int x = P.areas[i].x + thread % columns * BLOCK_WIDTH;
    int y = P.areas[i].y + thread / columns * BLOCK_HEIGHT;
    if (P.plain != 0 && P.from_source != 0 && x + BLOCK_WIDTH <= P.width && y < P.height &&
        !contains(P.saved_now, x, y))
        convert_plain_block(x, y);
    else
        paint_block(x, y);
}
