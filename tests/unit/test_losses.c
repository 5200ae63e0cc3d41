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
    struct spa_buffer buffers[POOL];
};

static void pool_init(struct pool *pool)
{
    *pool = (struct pool){.losses = {.last_buffer = LINKED, .last_picture = LINKED}};
    for (int i = 0; i < POOL; i++) {
        pool->metas[i] =
            (struct spa_meta){SPA_META_Header, sizeof pool->headers[i], &pool->headers[i]};
        pool->datas[i].chunk = &pool->chunks[i];
        pool->buffers[i] = (struct spa_buffer){1, 1, &pool->metas[i], &pool->datas[i]};
        losses_add_buffer(&pool->losses, &pool->buffers[i]);
    }
}

static const struct spa_buffer *fill(struct pool *pool, int index, int64_t time, bool picture)
{
    pool->headers[index].pts = time;
    pool->chunks[index].flags = picture ? 0 : SPA_CHUNK_FLAG_CORRUPTED;
    return &pool->buffers[index];
}

TEST(lost_buffers_come_once_and_oldest_first)
{
    struct pool pool;
    pool_init(&pool);
    const struct spa_buffer *second = fill(&pool, 0, LINKED + 2, false);
    const struct spa_buffer *first = fill(&pool, 1, LINKED + 1, false);
    const struct spa_buffer *arrived = fill(&pool, 2, LINKED + 3, false);
    const struct spa_buffer *on_its_way = fill(&pool, 3, LINKED + 4, false);
    assert_ptr_equal(losses_next(&pool.losses, arrived), first);
    assert_ptr_equal(losses_next(&pool.losses, arrived), second);
    assert_null(losses_next(&pool.losses, arrived));
    assert_null(losses_next(&pool.losses, on_its_way));
    assert_false(losses_picture_is_missing(&pool.losses));
}

TEST(a_lost_picture_is_missing_until_another_arrives)
{
    struct pool pool;
    pool_init(&pool);
    const struct spa_buffer *lost = fill(&pool, 0, LINKED + 1, true);
    const struct spa_buffer *cursor = fill(&pool, 1, LINKED + 2, false);
    assert_ptr_equal(losses_next(&pool.losses, cursor), lost);
    assert_null(losses_next(&pool.losses, cursor));
    assert_true(losses_picture_is_missing(&pool.losses));
    assert_null(losses_next(&pool.losses, fill(&pool, 2, LINKED + 3, true)));
    assert_false(losses_picture_is_missing(&pool.losses));
}

TEST(an_earlier_links_buffers_and_removed_ones_are_not_lost)
{
    struct pool pool;
    pool_init(&pool);
    fill(&pool, 0, LINKED - 1, true);
    losses_remove_buffer(&pool.losses, fill(&pool, 1, LINKED + 1, true));
    assert_null(losses_next(&pool.losses, fill(&pool, 2, LINKED + 2, false)));
    assert_false(losses_picture_is_missing(&pool.losses));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lost_buffers_come_once_and_oldest_first),
        cmocka_unit_test(a_lost_picture_is_missing_until_another_arrives),
        cmocka_unit_test(an_earlier_links_buffers_and_removed_ones_are_not_lost),
    };
    return RUN_TESTS(tests, argc, argv);
}
