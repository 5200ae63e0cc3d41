// Runs encoder `cuda`, which picks its own quantisers, with no clock to make a test vary.
//
//   in:  a `struct h264_setup`, and for each frame a `struct turn` and the picture
//   out: the stream
#include "base/io.h"
#include "rig.h"

struct turn {
    int32_t number, budget, share, keyframe, sharpen;
    int32_t lost; // so many frames right before it are invalidated
    struct rect changed;
};

int main(void)
{
    struct h264_setup setup;
    if (!read_all(STDIN_FILENO, &setup, sizeof setup))
        return EXIT_FAILURE;
    struct h264_rig rig;
    h264_rig_init(&rig, &setup);
    struct error error;
    void *encoder = cuda_encoder.create(&rig.options, &error);
    size_t size = (size_t)setup.width * setup.height * 3 / 2;
    uint8_t *picture = allocate(size);
    bool works = encoder;
    for (struct turn turn; works && read_all(STDIN_FILENO, &turn, sizeof turn) &&
                           read_all(STDIN_FILENO, picture, size);) {
        h264_rig_load(&rig, picture);
        struct region changed = {0};
        region_add(&changed, turn.changed);
        if (turn.lost && !cuda_encoder.invalidate(encoder, turn.number - turn.lost))
            turn.keyframe = true;
        struct encode_job job = {.number = turn.number,
                                 .changed = &changed,
                                 .keyframe = turn.keyframe,
                                 .sharpen = turn.sharpen,
                                 .bitrate = turn.share,
                                 .fps = 1,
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
