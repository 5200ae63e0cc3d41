// The browser viewers, as a consumer. On the daemon's loop.
#pragma once

#include "consumer/consumer.h"

extern const struct consumer_type web_consumer;

// The reply to `punktd link`: `url`, the `host` and `port` that are bound, and `fingerprint`, which
// is null without TLS. With `rotate` the token is replaced first, and its viewers are dropped.
json_t *web_link(struct consumer *consumer, bool view_only, bool rotate, struct error *error);
