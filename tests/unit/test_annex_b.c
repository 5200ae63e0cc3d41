// The escapes in the `cuda` encoder's stream, against the rule of H.264's clause 7.4.1.
#include "encode/h264/nal.h"
#include "unit.h"

enum {
    UNIT_MAX = 400,
    START_CODE = 4
};

static size_t escape_bytewise(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t length = 0;
    for (size_t i = 0, zeros = 0; i < size; i++) {
        if (zeros == 2 && from[i] < 4) {
            to[length++] = 3;
            zeros = 0;
        }
        zeros = from[i] ? 0 : zeros + 1;
        to[length++] = from[i];
    }
    return length;
}

TEST(escapes_are_right_at_every_place_and_length)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t size = random_int(&seed, 1, UNIT_MAX);
        uint8_t *unit = allocate(size), wanted[2 * UNIT_MAX];
        for (size_t i = 0; i < size; i++)
            unit[i] = random_int(&seed, 1, 5);
        for (int runs = round % 8; runs > 0; runs--) {
            int start = random_int(&seed, 0, (int)size - 1), length = random_int(&seed, 1, 7);
            for (int i = start; i < min_int(start + length, (int)size); i++)
                unit[i] = 0;
        }
        struct annex_b stream = {0};
        assert_true(annex_b_add(&stream, unit, size));
        assert_int_equal(stream.size - START_CODE, escape_bytewise(wanted, unit, size));
        assert_memory_equal(stream.bytes + START_CODE, wanted, stream.size - START_CODE);
        free(stream.bytes);
        free(unit);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(escapes_are_right_at_every_place_and_length),
    };
    return RUN_TESTS(tests, argc, argv);
}
