// Runs the H.264 kernels on clips from standard input. All numbers are 32-bit words.
//
//   in:  for each clip a `struct clip`, and for each of its frames a `struct shot` and the picture
//   out: for each frame the packet's size, the packet, and the picture that it should decode to
#include <stdio.h>

#include "base/io.h"
#include "rig.h"

struct clip {
    int32_t width, height, slice_rows, frames;
};

struct shot {
    int32_t qp, keyframe;
    struct rect changed;
};

static bool code_frame(struct h264_rig *rig, uint8_t *picture, size_t size)
{
    struct shot shot;
    if (!read_all(STDIN_FILENO, &shot, sizeof shot) || !read_all(STDIN_FILENO, picture, size))
        return false;
    h264_rig_load(rig, picture);
    struct encode_job job = {.changed = &(struct region){1, {shot.changed}},
                             .keyframe = shot.keyframe};
    struct packet packet = h264_rig_encode(rig, &job, shot.qp);
    h264_rig_read_decoded(rig, picture);
    return write_all(STDOUT_FILENO, &(uint32_t){packet.size}, sizeof(uint32_t)) &&
           write_all(STDOUT_FILENO, packet.data, packet.size) &&
           write_all(STDOUT_FILENO, picture, size);
}

int main(void)
{
    bool whole = true;
    for (struct clip clip; whole && read_all(STDIN_FILENO, &clip, sizeof clip);) {
        struct h264_rig rig;
        h264_rig_init(&rig, clip.width, clip.height, clip.slice_rows);
        size_t size = (size_t)clip.width * clip.height * 3 / 2;
        uint8_t *picture = allocate(size);
        for (int i = 0; whole && i < clip.frames; i++)
            whole = code_frame(&rig, picture, size);
        free(picture);
        h264_rig_finish(&rig);
    }
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
