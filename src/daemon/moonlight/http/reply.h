// Replies over HTTP. All but covers are XML, and a failure is told within that.
#pragma once

#include <stdio.h>

#include "daemon/moonlight/ports/exchange.h"

// It must not move.
struct reply {
    FILE *file; // for elements that hold others
    char *text;
    size_t size;
};

void reply_begin(struct reply *reply);
// Each adds one element. Text stays text.
void reply_add_text(struct reply *reply, const char *name, const char *text);
void reply_add_number(struct reply *reply, const char *name, int number);
void reply_add_hex(struct reply *reply, const char *name, const void *bytes, size_t size);
void reply_send(struct reply *reply, struct exchange *exchange);

// Of one element.
void reply_with_number(struct exchange *exchange, const char *name, int number);
// Clients show the message to their user.
void reply_with_failure(struct exchange *exchange, int code, const char *message);
void reply_with_bytes(struct exchange *exchange, const char *type, const void *bytes, size_t size);
