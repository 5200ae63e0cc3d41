// A reader's messages, and the copy out of each kind of slot. The latter needs a libcuda, so
// tests/e2e/test_share.py runs it.
#include "unit.h"

#include <sys/mman.h>

#include "engine/share/pool.h"
#include "engine/share/protocol.h"

enum {
    ENGINE = 4711,
    LEASED = 42
};

static enum share_request judge(struct share_header header, uint64_t leased)
{
    return share_parse(&header, sizeof header, ENGINE, leased, &(struct error){0});
}

TEST(only_the_leased_frame_can_be_given_back)
{
    struct share_header header = {SHARE_VERSION, SHARE_FRAME, ENGINE, LEASED};
    assert_int_equal(judge(header, LEASED), REQUEST_RELEASE);
    assert_int_equal(judge(header, LEASED + 1), REQUEST_NONSENSE);
    assert_int_equal(judge(header, 0), REQUEST_NONSENSE);
    header.number = 0;
    assert_int_equal(judge(header, 0), REQUEST_NONSENSE);
}

TEST(no_change_of_one_bit_or_of_the_length_ends_a_lease)
{
    const struct share_header right = {SHARE_VERSION, SHARE_FRAME, ENGINE, LEASED};
    uint8_t bytes[2 * sizeof right] = {0};
    for (size_t bit = 0; bit < 8 * sizeof right; bit++) {
        memcpy(bytes, &right, sizeof right);
        bytes[bit / 8] ^= 1 << bit % 8;
        bool in_engine = bit / 32 == offsetof(struct share_header, engine) / 4;
        assert_int_equal(share_parse(bytes, sizeof right, ENGINE, LEASED, &(struct error){0}),
                         in_engine ? REQUEST_OUTDATED : REQUEST_NONSENSE);
    }
    memcpy(bytes, &right, sizeof right);
    for (size_t size = 0; size <= sizeof bytes; size++)
        assert_int_equal(share_parse(bytes, size, ENGINE, LEASED, &(struct error){0}),
                         size == sizeof right ? REQUEST_RELEASE : REQUEST_NONSENSE);
}

// A memfd stands in for a dmabuf. A slot in CUDA memory is left with its write still queued.
static struct slot make_slot(const struct cuda *cuda, enum slot_memory memory,
                             const struct slot_layout *layout, uint8_t *pixels)
{
    struct slot slot = {memory, *layout, memory == SLOT_HOST ? pixels : NULL, .dmabuf = -1};
    if (memory == SLOT_DMABUF) {
        slot.dmabuf = memfd_create("slot", MFD_CLOEXEC);
        slot.dmabuf_size = write(slot.dmabuf, pixels, layout_size(layout));
    } else if (memory == SLOT_CUDA) {
        struct rect all = {0, 0, layout->pitch, layout_total_rows(layout)};
        assert_works(cuda_enter(cuda, &error) && cuda_slot_init(&slot, &error) &&
                     cuda_copy(cuda->stream, cuda_slot_surface(&slot),
                               (struct cuda_surface){pixels, .pitch = layout->pitch}, all,
                               &error) &&
                     cuda_slot_written(cuda, &slot, &error));
    }
    return slot;
}

static void check_copy(struct pool *pool, enum slot_memory memory, struct slot_format format)
{
    struct slot_layout layout = slot_layout_for(format, memory);
    size_t size = layout_size(&layout);
    uint8_t *pixels = allocate(size), *found = allocate(size);
    uint64_t seed = size + memory;
    for (size_t i = 0; i < size; i++)
        pixels[i] = random_word(&seed);
    struct slot slot = make_slot(pool->cuda, memory, &layout, pixels);

    struct pool_buffer buffer;
    assert_works(pool_buffer_init(&buffer, pool, &layout, &error) &&
                 pool_fill(pool, &slot, &buffer.memory, 1, &error));
    struct slot copy = {SLOT_CUDA, layout, .device = buffer.memory};
    assert_works(cuda_read_slot(pool->cuda, &copy, found, &error));
    assert_memory_equal(found, pixels, size);

    cuda_slot_finish(&slot);
    close_fd(&slot.dmabuf);
    pool_buffer_finish(&buffer);
    free(pixels);
    free(found);
}

static void slots_of_every_format_and_memory(UNUSED void **state)
{
    struct pool pool = {0};
    assert_works(pool_open(&pool, &(struct gpu_choice){GPU_AUTO}, &error));
    for (enum slot_memory memory = SLOT_HOST; memory <= SLOT_DMABUF; memory *= 2) {
        for (int kind = 0; kind < 4; kind++)
            check_copy(&pool, memory, (struct slot_format){302, 70, kind & 1 ? 10 : 8, kind & 2});
    }
    pool_finish(&pool);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_leased_frame_can_be_given_back),
        cmocka_unit_test(no_change_of_one_bit_or_of_the_length_ends_a_lease),
        cmocka_unit_test(slots_of_every_format_and_memory),
    };
    return RUN_TESTS(tests, argc, argv);
}
