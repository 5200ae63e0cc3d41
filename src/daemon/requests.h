// What the commands ask of a running daemon.
#pragma once

#include "daemon/parts.h"

// A control_handler, whose data is the daemon.
json_t *requests_answer(void *data, const json_t *request, struct error *error);

void requests_reload(struct daemon *daemon);
