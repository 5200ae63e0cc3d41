// Read by C, CUDA and GLSL.
#ifndef PICTURE_RECT_H
#define PICTURE_RECT_H

#define REGION_RECTS 16

struct rect {
    int x, y, width, height;
};

#endif
