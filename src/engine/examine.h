// Sends small test cards through a route and an encoder, decodes them, and looks at the result.
#pragma once

#include "engine/chain.h"

enum exam_result {
    EXAM_PASSED,
    EXAM_FAILED, // a call did, or the stream's tags are wrong: that says nothing of its pictures
    EXAM_WRONG_SLOT,
    EXAM_WRONG_PACKET, // and the slot was right, unless it is a dmabuf
};

// The chain has its encoder type and an open route, which no other chain is using. It is left with
// no canvas and no picture. `report` gets the cause, or after a pass the device and what was not
// seen. `off_by`, if given, gets how many levels of 8 bits the decoded colours were off at most, or
// -1 if none was decoded.
enum exam_result examine(struct chain *chain, double *off_by, struct error *report);

// For a chain that borrows its route, on the thread that is about to start its encoder. If that or
// its format is not the lender's, it is examined behind a `cpu` route of its own. Fails only for a
// wrong picture.
bool examine_borrower(const struct chain *chain, struct error *error);
