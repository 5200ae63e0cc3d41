// The value that says where to listen.
#pragma once

#include "config/values.h"

extern const struct value_type address_value;           // struct address: ADDRESS:PORT, or nothing
extern const struct value_type moonlight_address_value; // likewise, with room for its other ports

// Reads HOST or HOST:PORT, where HOST is numeric, in brackets for IPv6, or localhost. No name is
// looked up: what is loopback, and so needs no TLS, must not depend on a name server.
bool address_parse(struct address *address, const char *text, int default_port);

struct address_text {
    char text[80];
};
struct address_text address_text(const struct address *address);

bool address_is_loopback(const struct address *address);
bool address_is_wildcard(const struct address *address);
