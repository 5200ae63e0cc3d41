#include "picture/colour.h"

#include <math.h>

void colour_set_weights(struct paint_params *params, const struct slot_format *format)
{
    static const struct {
        double red, blue;
    } shares[] = {
        [MATRIX_BT709] = {0.2126, 0.0722},
        [MATRIX_BT2020] = {0.2627, 0.0593},
        [MATRIX_BT601] = {0.299, 0.114},
    };
    double red = shares[format->matrix].red, blue = shares[format->matrix].blue;
    double green = 1 - red - blue, unit = 1 << (format->depth - 8), top = 256 * unit - 1;

    bool full = format->full_range;
    double y = full ? top : 219 * unit, half = full ? top / 2 : 112 * unit;
    double cb = half / (1 - blue), cr = half / (1 - red);
    params->luma = (struct weights){y * red, y * green, y * blue, full ? 0 : 16 * unit};
    params->blue_chroma = (struct weights){-cb * red, -cb * green, cb * (1 - blue), 128 * unit};
    params->red_chroma = (struct weights){cr * (1 - red), -cr * green, -cr * blue, 128 * unit};
}

static void fix(int16_t fixed[4], struct weights weights, const struct paint_params *params)
{
    float scale = (1 << FIXED_SHIFT) / 255.0F;
    fixed[params->red_shift / 8] = (int16_t)lroundf(weights.red * scale);
    fixed[params->green_shift / 8] = (int16_t)lroundf(weights.green * scale);
    fixed[params->blue_shift / 8] = (int16_t)lroundf(weights.blue * scale);
}

struct fixed_weights colour_fixed_weights(const struct paint_params *params)
{
    struct fixed_weights fixed = {.luma_offset = (int)params->luma.offset};
    fix(fixed.luma, params->luma, params);
    fix(fixed.blue_chroma, params->blue_chroma, params);
    fix(fixed.red_chroma, params->red_chroma, params);
    return fixed;
}
