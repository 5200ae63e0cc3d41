// The bounded queue.
#include "base/queue.h"
#include "unit.h"

TEST(items_leave_in_order_from_either_end)
{
    struct queue queue = {0};
    struct queue_item items[3];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(items); i++)
            queue_push(&queue, &items[i], 10);
        assert_false(queue_is_full(&queue));
        assert_ptr_equal(queue_pop_last(&queue), &items[2]);
        assert_ptr_equal(queue_pop(&queue), &items[0]);
        assert_ptr_equal(queue_pop(&queue), &items[1]);
        assert_null(queue_pop(&queue));
        assert_null(queue_pop_last(&queue));
    }
}

TEST(either_limit_fills_it)
{
    struct queue queue = {.max_count = 2, .max_bytes = 100};
    struct queue_item items[2];
    queue_push(&queue, &items[0], 100);
    assert_true(queue_is_full(&queue));
    queue_pop(&queue);
    queue_push(&queue, &items[0], 99);
    assert_false(queue_is_full(&queue));
    queue_push(&queue, &items[1], 0);
    assert_true(queue_is_full(&queue));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_leave_in_order_from_either_end),
        cmocka_unit_test(either_limit_fills_it),
    };
    return RUN_TESTS(tests, argc, argv);
}
