// Runs encoder `cuda`, which picks its own quantisers, with no clock to make a test vary.
//
//   in:  the width and height, and for each frame a `struct turn` and the picture
//   out: the stream
#include "base/io.h"
#include "rig.h"

struct turn {
    int32_t number, budget, keyframe, sharpen;
    struct rect changed;
};

int main(void)
{
    int32_t sides[2];
    if (!read_all(STDIN_FILENO, sides, sizeof sides))
        return EXIT_FAILURE;
    struct h264_rig rig;
    h264_rig_init(&rig, sides[0], sides[1], H264_SLICE_ROWS);
    struct error error;
    void *encoder = cuda_encoder.create(&rig.options, &error);
    size_t size = (size_t)sides[0] * sides[1] * 3 / 2;
    uint8_t *picture = allocate(size);
    bool works = encoder;
    for (struct turn turn; works && read_all(STDIN_FILENO, &turn, sizeof turn) &&
                           read_all(STDIN_FILENO, picture, size);) {
        h264_rig_load(&rig, picture);
        struct region changed = {0};
        region_add(&changed, turn.changed);
        struct encode_job job = {.number = turn.number,
                                 .changed = &changed,
                                 .keyframe = turn.keyframe,
                                 .sharpen = turn.sharpen,
                                 .bitrate = turn.budget,
                                 .fps = rig.options.fps,
                                 .budget = turn.budget};
        struct packet packet;
        works = cuda_encoder.encode(encoder, &job, &packet, &error) &&
                write_all(STDOUT_FILENO, packet.data, packet.size);
    }
    free(picture);
    if (encoder)
        cuda_encoder.destroy(encoder);
    h264_rig_finish(&rig);
    return works ? EXIT_SUCCESS : EXIT_FAILURE;
}
