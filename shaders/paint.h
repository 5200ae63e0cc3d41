// The paint kernel: converts, scales and turns the source, and blends the cursor.
//
// It is written in what GLSL and CUDA C++ have in common, so that Vulkan, OpenGL ES and CUDA run
// the same arithmetic. The file that includes it defines FUNCTION and CONTEXT (what a function and
// its parameters start with), ARGS (the same for a call), P (the paint_params), and:
//
//   vec4 load_buffer(x, y)               a pixel of the buffer, 0..1
//   uint load_mirror(index)
//   vec4 load_sprite(index)              a pixel of the cursor, premultiplied
//   uint load_previous(word, row)        void store_target(word, row, value)
//   uint load_patch(index)               void store_patch(index, value)

// Four pixels side by side, as premultiplied RGBA.
struct quad {
    vec4 a, b, c, d;
};

FUNCTION bool contains(rect area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

// A pixel as it lies in the mirror.
FUNCTION vec4 unpack_pixel(CONTEXT uint pixel)
{
    uint mask = (1u << P.source_bits) - 1u;
    return vec4(float(pixel >> P.red_shift & mask), float(pixel >> P.green_shift & mask),
                float(pixel >> P.blue_shift & mask), 0.0f) *
           (P.source_bits == 8 ? 1.0f / 255.0f : 1.0f / 1023.0f);
}

FUNCTION vec4 load_pixel(CONTEXT int x, int y)
{
    return P.task == PAINT_FROM_MIRROR ? unpack_pixel(ARGS load_mirror(ARGS y * P.mirror_pitch + x))
                                       : load_buffer(ARGS x, y);
}

FUNCTION vec4 load_upright(CONTEXT int u, int v)
{
    return load_pixel(ARGS P.source.origin_x + u * P.source.across_x + v * P.source.down_x,
                      P.source.origin_y + u * P.source.across_y + v * P.source.down_y);
}

// The mean of the source over one pixel of the content. `struct span` in picture/view.h explains
// the units.
FUNCTION vec4 resample(CONTEXT int x, int y)
{
    int unit_x = 2 * P.content.width, reach_x = max(P.source.width, P.content.width);
    int unit_y = 2 * P.content.height, reach_y = max(P.source.height, P.content.height);
    int left = max((2 * x + 1) * P.source.width - reach_x, 0);
    int right = min((2 * x + 1) * P.source.width + reach_x, unit_x * P.source.width);
    int top = max((2 * y + 1) * P.source.height - reach_y, 0);
    int bottom = min((2 * y + 1) * P.source.height + reach_y, unit_y * P.source.height);

    vec4 sum = vec4(0.0f, 0.0f, 0.0f, 0.0f);
    for (int v = top / unit_y; v * unit_y < bottom; v++) {
        float height = float(min((v + 1) * unit_y, bottom) - max(v * unit_y, top));
        for (int u = left / unit_x; u * unit_x < right; u++) {
            float width = float(min((u + 1) * unit_x, right) - max(u * unit_x, left));
            sum += load_upright(ARGS u, v) * (width * height);
        }
    }
    return sum / (float(right - left) * float(bottom - top));
}

FUNCTION vec4 source_pixel(CONTEXT int x, int y)
{
    // The slot's padding repeats the edge, so that an encoder which reads it sees no false colour.
    x = min(x, P.width - 1);
    y = min(y, P.height - 1);
    vec4 pixel = vec4(0.0f, 0.0f, 0.0f, 0.0f);
    if (contains(P.content, x, y)) {
        if (P.source.width == P.content.width && P.source.height == P.content.height)
            pixel = load_upright(ARGS x - P.content.x, y - P.content.y);
        else
            pixel = resample(ARGS x - P.content.x, y - P.content.y);
    }
    pixel.w = 1.0f;
    return pixel;
}

FUNCTION vec4 cursor_pixel(CONTEXT int x, int y)
{
    if (!contains(P.cursor, x, y) || !contains(P.content, x, y))
        return vec4(0.0f, 0.0f, 0.0f, 0.0f);
    return load_sprite(ARGS(y - P.cursor.y) * P.cursor.width + x - P.cursor.x);
}

FUNCTION quad source_quad(CONTEXT int x, int y)
{
    quad pixels;
    pixels.a = source_pixel(ARGS x, y);
    pixels.b = source_pixel(ARGS x + 1, y);
    pixels.c = source_pixel(ARGS x + 2, y);
    pixels.d = source_pixel(ARGS x + 3, y);
    return pixels;
}

FUNCTION quad cursor_quad(CONTEXT int x, int y)
{
    quad pixels;
    pixels.a = cursor_pixel(ARGS x, y);
    pixels.b = cursor_pixel(ARGS x + 1, y);
    pixels.c = cursor_pixel(ARGS x + 2, y);
    pixels.d = cursor_pixel(ARGS x + 3, y);
    return pixels;
}

// The two chroma sites of a block, each twice: once for Cb and once for Cr.
FUNCTION quad subsample(quad upper, quad lower)
{
    quad sites;
    sites.a = (upper.a + upper.b + lower.a + lower.b) * 0.25f;
    sites.b = sites.a;
    sites.c = (upper.c + upper.d + lower.c + lower.d) * 0.25f;
    sites.d = sites.c;
    return sites;
}

// The sample that a pixel gives when it is laid over the sample `under`.
FUNCTION uint sample_over(CONTEXT weights w, vec4 pixel, uint under)
{
    float value = w.red * pixel.x + w.green * pixel.y + w.blue * pixel.z + w.offset * pixel.w +
                  (1.0f - pixel.w) * float(under);
    return uint(min(max(int(value + 0.5f), 0), (1 << P.depth) - 1));
}

// The same for four samples. They are passed as they lie in memory: in one word at 8 bits, in
// two at 10.
FUNCTION uvec2 quad_over(CONTEXT weights even, weights odd, quad pixels, uvec2 under)
{
    if (P.depth == 8)
        return uvec2(sample_over(ARGS even, pixels.a, under.x & 0xffu) |
                         sample_over(ARGS odd, pixels.b, under.x >> 8 & 0xffu) << 8 |
                         sample_over(ARGS even, pixels.c, under.x >> 16 & 0xffu) << 16 |
                         sample_over(ARGS odd, pixels.d, under.x >> 24) << 24,
                     0u);
    return uvec2(sample_over(ARGS even, pixels.a, under.x >> 6 & 0x3ffu) << 6 |
                     sample_over(ARGS odd, pixels.b, under.x >> 22) << 22,
                 sample_over(ARGS even, pixels.c, under.y >> 6 & 0x3ffu) << 6 |
                     sample_over(ARGS odd, pixels.d, under.y >> 22) << 22);
}

FUNCTION int word_of(CONTEXT int x)
{
    return P.depth == 8 ? x >> 2 : x >> 1;
}

FUNCTION int row_of(CONTEXT int plane, int plane_rows, int y)
{
    return plane * plane_rows + (plane > 0 && P.full_chroma == 0 ? y >> 1 : y);
}

FUNCTION int patch_index(CONTEXT rect saved, int first_row, int plane, int x, int y)
{
    int row = first_row + row_of(ARGS plane, P.patch_rows, y - saved.y);
    return row * (P.patch_pitch >> 2) + word_of(ARGS x - saved.x);
}

// Paints the four samples of one plane that start at pixel (x, y).
FUNCTION void paint_samples(CONTEXT int plane, int x, int y, weights even, weights odd, quad source,
                            quad cursor)
{
    int word = word_of(ARGS x), row = row_of(ARGS plane, P.rows, y);
    bool wide = P.depth > 8;

    uvec2 samples = uvec2(0u, 0u);
    if (P.task != PAINT_FROM_SLOT) {
        samples = quad_over(ARGS even, odd, source, samples);
    } else if (contains(P.saved_before, x, y)) {
        int index = patch_index(ARGS P.saved_before, P.patch_row_before, plane, x, y);
        samples = uvec2(load_patch(ARGS index), wide ? load_patch(ARGS index + 1) : 0u);
    } else {
        samples =
            uvec2(load_previous(ARGS word, row), wide ? load_previous(ARGS word + 1, row) : 0u);
    }

    if (contains(P.saved_now, x, y)) {
        int index = patch_index(ARGS P.saved_now, P.patch_row_now, plane, x, y);
        store_patch(ARGS index, samples.x);
        if (wide)
            store_patch(ARGS index + 1, samples.y);
        samples = quad_over(ARGS even, odd, cursor, samples);
    }

    store_target(ARGS word, row, samples.x);
    if (wide)
        store_target(ARGS word + 1, row, samples.y);
}

FUNCTION void paint_block(CONTEXT int x, int y)
{
    quad none;
    none.a = none.b = none.c = none.d = vec4(0.0f, 0.0f, 0.0f, 0.0f);
    quad upper = none, lower = none, cursor_upper = none, cursor_lower = none;
    if (P.task != PAINT_FROM_SLOT) {
        upper = source_quad(ARGS x, y);
        lower = source_quad(ARGS x, y + 1);
    }
    if (contains(P.saved_now, x, y)) {
        cursor_upper = cursor_quad(ARGS x, y);
        cursor_lower = cursor_quad(ARGS x, y + 1);
    }

    paint_samples(ARGS 0, x, y, P.luma, P.luma, upper, cursor_upper);
    paint_samples(ARGS 0, x, y + 1, P.luma, P.luma, lower, cursor_lower);
    if (P.full_chroma == 0) {
        paint_samples(ARGS 1, x, y, P.blue_chroma, P.red_chroma, subsample(upper, lower),
                      subsample(cursor_upper, cursor_lower));
        return;
    }
    paint_samples(ARGS 1, x, y, P.blue_chroma, P.blue_chroma, upper, cursor_upper);
    paint_samples(ARGS 1, x, y + 1, P.blue_chroma, P.blue_chroma, lower, cursor_lower);
    paint_samples(ARGS 2, x, y, P.red_chroma, P.red_chroma, upper, cursor_upper);
    paint_samples(ARGS 2, x, y + 1, P.red_chroma, P.red_chroma, lower, cursor_lower);
}
