// The daemon's side of `[share] cuda`: it admits readers, and passes them to one engine after
// another. It never reads from them.
#pragma once

#include "consumer/consumer.h"

extern const struct consumer_type share_consumer;

// Why the engine cannot serve readers, for the status and the log. "": it can.
void share_note_trouble(struct consumer *consumer, const char *trouble);
