// All that the daemon's loop and the server's thread share: a bounded queue of letters each way,
// and a board from each side with its present state. Either thread may call anything here.
#pragma once

#include <netinet/in.h>

#include "base/samples.h"
#include "consumer/consumer.h"
#include "web/letter.h"
#include "web/message.h"

enum {
    VIEWERS_MAX = 32
};

enum side {
    TO_SERVER,
    TO_DAEMON
};

// The daemon's board.
struct notice {
    unsigned version; // set by the exchange
    struct tokens tokens;
    struct desktop_abilities abilities;
    struct coding coding; // as configured
    int ceiling;          // of the bitrate
    int bitrate;          // what the encoder is told
    keyword state, route, encoder;
    char detail[sizeof(((struct error *)NULL)->text)];
};

typedef char peer_name[INET6_ADDRSTRLEN];

struct viewer_facts {
    unsigned id;
    peer_name address;
    enum role role;
    int64_t joined, round_trip;
    int estimate;
    uint64_t sent, skipped;
};

// What the server asks of the daemon. The counts only rise.
struct wishes {
    struct demand demand;
    bool clipboard;
    unsigned first_keyframes, later_keyframes, statuses;
    uint64_t drops;
};

// The server's board.
struct census {
    struct wishes wishes;
    uint64_t bytes_sent, refused;
    int count;
    struct viewer_facts viewers[VIEWERS_MAX];
};

struct exchange;

struct exchange *exchange_create(void);
void exchange_destroy(struct exchange *exchange);

// Takes the letter. Returns false when too many of its kind are waiting: it is then lost.
bool exchange_post(struct exchange *exchange, enum side side, struct letter *letter);
// The oldest, or NULL.
struct letter *exchange_take(struct exchange *exchange, enum side side);

void exchange_set_notice(struct exchange *exchange, const struct notice *notice);
// Returns false at once if `notice` is the present one.
bool exchange_update_notice(struct exchange *exchange, struct notice *notice);
// By the present notice, so that a rotated token is refused from that moment.
enum role exchange_check_token(struct exchange *exchange, const struct token *token);

void exchange_set_census(struct exchange *exchange, const struct census *census);
void exchange_get_census(struct exchange *exchange, struct census *census);

// The times from the encoder to a viewer's socket.
void exchange_add_delay(struct exchange *exchange, int64_t delay);
void exchange_get_delays(struct exchange *exchange, struct samples *delays);
