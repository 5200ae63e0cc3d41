// Runs the H.264 kernels on clips from standard input. All numbers are 32-bit words.
//
//   in:  for each clip a `struct clip`, and for each of its frames a `struct shot` and the picture
//   out: for each frame the packet's size, the packet, and the picture that it should decode to
#include <stdio.h>

#include "base/io.h"
#include "rig.h"

struct clip {
    struct h264_setup setup;
    int32_t frames;
};

struct shot {
    int32_t qp, keyframe;
    int32_t lost; // so many frames right before it are invalidated
    struct rect changed;
};

static bool code_frame(struct h264_rig *rig, int number, uint8_t *picture, size_t size)
{
    struct shot shot;
    if (!read_all(STDIN_FILENO, &shot, sizeof shot) || !read_all(STDIN_FILENO, picture, size))
        return false;
    h264_rig_load(rig, picture);
    if (shot.lost)
        h264_coder_invalidate(rig->coder, number - shot.lost);
    struct encode_job job = {.number = number,
                             .changed = &(struct region){1, {shot.changed}},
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
        h264_rig_init(&rig, &clip.setup);
        size_t size = (size_t)clip.setup.width * clip.setup.height * 3 / 2;
        uint8_t *picture = allocate(size);
        for (int i = 0; whole && i < clip.frames; i++)
            whole = code_frame(&rig, i, picture, size);
        free(picture);
        h264_rig_finish(&rig);
    }
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
