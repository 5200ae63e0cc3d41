// How long a route and an encoder take for a picture that changes all over.
#pragma once

#include "doctor/rig.h"

enum timed {
    TIMED_CONVERT,
    TIMED_CURSOR, // a move of it alone
    TIMED_ENCODE,
    TIMED_COUNT
};

struct timing {
    double p50, p99; // in milliseconds
};

// At the size of the rig's setup. Once in a process.
bool timings_measure(struct rig *rig, struct timing timings[TIMED_COUNT], struct error *error);
