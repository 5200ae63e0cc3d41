// Whatever an encoder gives as a keyframe, frame_num's period is one that H.264 has, or unknown. A
// stream that is numbered anew keeps its units.
#include "encode/references.h"
#include "fuzz.h"

static int period_of(const struct packet *keyframe)
{
    struct references references = {.count = 2, .is_h264 = true};
    references_add(&references, 0, keyframe);
    return references.period;
}

static int count_units(const struct packet *packet)
{
    int count = 0;
    for (size_t i = 0; i + 3 <= packet->size; i++)
        count += memcmp(packet->data + i, "\0\0\1", 3) == 0;
    return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct packet given = {.data = bytes, .size = size, .keyframe = true};
    int period = period_of(&given);
    REQUIRE(!period || (period >= 1 << 4 && period <= 1 << 16 && !(period & (period - 1))));
    if (!period || period > 1 << 8)
        return 0;

    struct renumberer renumberer = {.widens = true};
    struct packet packet = given;
    renumber(&renumberer, &packet);
    REQUIRE(count_units(&packet) == count_units(&given));
    free(renumberer.bytes);
    return 0;
}
