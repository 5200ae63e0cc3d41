// The value that says where to listen.
#pragma once

#include "config/keys.h"

extern const struct value_type address_value; // struct address: ADDRESS:PORT, or nothing
