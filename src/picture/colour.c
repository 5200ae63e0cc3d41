#include "picture/colour.h"

#include <math.h>

void colour_set_weights(struct paint_params *params, const struct slot_format *format)
{
    bool wide = format->matrix == MATRIX_BT2020;
    double red = wide ? 0.2627 : 0.2126, blue = wide ? 0.0593 : 0.0722, green = 1 - red - blue;
    double unit = 1 << (format->depth - 8);

    double y = 219 * unit, cb = 112 * unit / (1 - blue), cr = 112 * unit / (1 - red);
    params->luma = (struct weights){y * red, y * green, y * blue, 16 * unit};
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
    struct fixed_weights fixed = {0};
    fix(fixed.luma, params->luma, params);
    fix(fixed.blue_chroma, params->blue_chroma, params);
    fix(fixed.red_chroma, params->red_chroma, params);
    return fixed;
}
