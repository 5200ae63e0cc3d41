// Which buffers of a pool were passed over, going by the times in their headers.
#include "capture/pipewire/losses.h"
#include "unit.h"

enum {
    POOL = 4,
    LINKED = 100
};

struct pool {
    struct losses losses;
    struct spa_meta_header headers[POOL];
    struct spa_meta metas[POOL];
    struct spa_chunk chunks[POOL];
    struct spa_data datas[POOL];
    struct spa_buffer spa[POOL];
    struct pw_buffer buffers[POOL];
};

static void pool_init(struct pool *pool)
{
    *pool = (struct pool){.losses = {.last_buffer = LINKED}};
    for (int i = 0; i < POOL; i++) {
        pool->metas[i] =
            (struct spa_meta){SPA_META_Header, sizeof pool->headers[i], &pool->headers[i]};
        pool->datas[i].chunk = &pool->chunks[i];
        pool->spa[i] = (struct spa_buffer){1, 1, &pool->metas[i], &pool->datas[i]};
        pool->buffers[i].buffer = &pool->spa[i];
        losses_add_buffer(&pool->losses, &pool->buffers[i]);
    }
}

static const struct pw_buffer *fill(struct pool *pool, int index, int64_t time, bool picture)
{
    pool->headers[index].pts = time;
    pool->chunks[index].flags = picture ? 0 : SPA_CHUNK_FLAG_CORRUPTED;
    return &pool->buffers[index];
}

TEST(lost_buffers_come_once_and_oldest_first)
{
    struct pool pool;
    pool_init(&pool);
    const struct pw_buffer *second = fill(&pool, 0, LINKED + 2, false);
    const struct pw_buffer *first = fill(&pool, 1, LINKED + 1, false);
    const struct pw_buffer *arrived = fill(&pool, 2, LINKED + 3, false);
    const struct pw_buffer *on_its_way = fill(&pool, 3, LINKED + 4, false);
    assert_ptr_equal(losses_next(&pool.losses, arrived), first);
    assert_ptr_equal(losses_next(&pool.losses, arrived), second);
    assert_null(losses_next(&pool.losses, arrived));
    assert_null(losses_next(&pool.losses, on_its_way));
}

TEST(a_lost_picture_counts_until_there_is_a_newer_one)
{
    struct pool pool;
    pool_init(&pool);
    const struct pw_buffer *lost = fill(&pool, 0, LINKED + 1, true);
    const struct pw_buffer *cursor = fill(&pool, 1, LINKED + 2, false);
    assert_ptr_equal(losses_next(&pool.losses, cursor), lost);
    assert_null(losses_next(&pool.losses, cursor));
    assert_false(losses_has_newer_picture(&pool.losses, lost));
    fill(&pool, 2, LINKED + 3, true);
    assert_true(losses_has_newer_picture(&pool.losses, lost));
}

TEST(an_earlier_links_buffers_and_removed_ones_are_not_lost)
{
    struct pool pool;
    pool_init(&pool);
    fill(&pool, 0, LINKED - 1, true);
    losses_remove_buffer(&pool.losses, fill(&pool, 1, LINKED + 1, true));
    assert_null(losses_next(&pool.losses, fill(&pool, 2, LINKED + 2, false)));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_buffers_come_once_and_oldest_first),
        cmocka_unit_test(a_lost_picture_counts_until_there_is_a_newer_one),
        cmocka_unit_test(an_earlier_links_buffers_and_removed_ones_are_not_lost),
    };
    return RUN_TESTS(tests, argc, argv);
}
