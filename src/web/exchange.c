#include "web/exchange.h"

#include <pthread.h>

// How many letters of each kind may wait.
static const int room[LETTER_KIND_COUNT] = {
    [LETTER_VIDEO] = 64,
    [LETTER_SOUND] = 100,
    [LETTER_COPIED] = 4,
    [LETTER_CONNECTION] = 256,
    [LETTER_STATUS] = 16,
    [LETTER_INPUT] = 8192,
    // Each follows input that was posted, so this is never reached and no key stays down.
    [LETTER_RELEASE] = INT_MAX,
    [LETTER_PASTED] = 16,
};

struct exchange {
    pthread_mutex_t lock;
    struct {
        struct letter *first, *last;
    } queues[2];
    int waiting[LETTER_KIND_COUNT];
    struct notice notice;
    struct census census;
    struct samples delays;
};

static void unlock(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

// Holds the lock to the end of the scope.
#define LOCK(exchange)                                                \
    CLEANUP(unlock) UNUSED pthread_mutex_t *held = &(exchange)->lock; \
    pthread_mutex_lock(held)

struct exchange *exchange_create(void)
{
    struct exchange *exchange = NEW(struct exchange);
    pthread_mutex_init(&exchange->lock, NULL);
    return exchange;
}

void exchange_destroy(struct exchange *exchange)
{
    for (enum side side = TO_SERVER; side <= TO_DAEMON; side++) {
        for (struct letter *letter; (letter = exchange_take(exchange, side));)
            letter_release(letter);
    }
    pthread_mutex_destroy(&exchange->lock);
    free(exchange);
}

bool exchange_post(struct exchange *exchange, enum side side, struct letter *letter)
{
    LOCK(exchange);
    if (exchange->waiting[letter->kind] >= room[letter->kind]) {
        letter_release(letter);
        return false;
    }
    exchange->waiting[letter->kind]++;
    if (exchange->queues[side].first)
        exchange->queues[side].last->next = letter;
    else
        exchange->queues[side].first = letter;
    exchange->queues[side].last = letter;
    return true;
}

struct letter *exchange_take(struct exchange *exchange, enum side side)
{
    LOCK(exchange);
    struct letter *letter = exchange->queues[side].first;
    if (letter) {
        exchange->queues[side].first = letter->next;
        exchange->waiting[letter->kind]--;
    }
    return letter;
}

void exchange_set_notice(struct exchange *exchange, const struct notice *notice)
{
    LOCK(exchange);
    unsigned version = exchange->notice.version + 1;
    exchange->notice = *notice;
    exchange->notice.version = version;
}

bool exchange_update_notice(struct exchange *exchange, struct notice *notice)
{
    LOCK(exchange);
    if (notice->version == exchange->notice.version)
        return false;
    *notice = exchange->notice;
    return true;
}

enum role exchange_check_token(struct exchange *exchange, const struct token *token)
{
    LOCK(exchange);
    return tokens_check(&exchange->notice.tokens, token);
}

void exchange_set_census(struct exchange *exchange, const struct census *census)
{
    LOCK(exchange);
    exchange->census = *census;
}

void exchange_get_census(struct exchange *exchange, struct census *census)
{
    LOCK(exchange);
    *census = exchange->census;
}

void exchange_add_delay(struct exchange *exchange, int64_t delay)
{
    LOCK(exchange);
    samples_add(&exchange->delays, delay);
}

void exchange_get_delays(struct exchange *exchange, struct samples *delays)
{
    LOCK(exchange);
    *delays = exchange->delays;
}
