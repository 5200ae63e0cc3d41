#include "picture.h"

#include <stdio.h>
#include <string.h>

#include "fail.h"

static struct {
    struct scene *scene;
    char description[64];
    unsigned serial;
} current;

const struct scene *picture_scene(const char *name, int width, int height)
{
    char description[sizeof(current.description)];
    snprintf(description, sizeof(description), "%s at %dx%d", name, width, height);
    if (strcmp(description, current.description) != 0) {
        scene_destroy(current.scene);
        current.scene = scene_create(name, width, height);
        if (!current.scene)
            fail("there is no scene %s", description);
        memcpy(current.description, description, sizeof(description));
        current.serial++;
    }
    return current.scene;
}

static void publish(struct buffer *buffer, const struct area *areas, size_t count)
{
    if (buffer->memory->publish)
        buffer->memory->publish(buffer, areas, count);
}

void picture_paint_scene(struct buffer *buffer, const char *name, uint32_t number)
{
    const struct layout *layout = &buffer->layout;
    const struct scene *scene = picture_scene(name, layout->width, layout->height);
    struct area areas[SCENE_MAX_CHANGES] = {{0, 0, layout->width, layout->height}};
    size_t count = 1;
    if (buffer->scene_serial == current.serial) {
        count = scene_changes(scene, areas);
        scene_update(scene, number, buffer->canvas, buffer->canvas_stride);
    } else {
        scene_paint(scene, number, buffer->canvas, buffer->canvas_stride);
    }
    buffer->scene_serial = current.serial;
    if (layout->format != pixel_format_find("BGRx"))
        for (size_t i = 0; i < count; i++)
            pixel_format_pack(layout->format, areas[i], buffer->canvas, buffer->canvas_stride);
    publish(buffer, areas, count);
}

void picture_paint_pixels(struct buffer *buffer, const uint8_t *pixels, bool packed)
{
    struct area whole = {0, 0, buffer->layout.width, buffer->layout.height};
    size_t row = (size_t)whole.width * 4;
    for (int y = 0; y < whole.height; y++)
        memcpy(buffer->canvas + y * buffer->canvas_stride, pixels + y * row, row);
    buffer->scene_serial = 0;
    if (!packed)
        pixel_format_pack(buffer->layout.format, whole, buffer->canvas, buffer->canvas_stride);
    publish(buffer, &whole, 1);
}
