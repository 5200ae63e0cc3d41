// What a viewer says about who it is, about people and about files, as docs/viewer-protocol.md
// lists it. Parsing is a pure function.
#pragma once

#include <jansson.h>

#include "daemon/client/devices.h"

enum {
    PUBLIC_KEY_SIZE = 65, // a point on P-256
    PROOF_MAX = 64
};

enum request_type {
    REQUEST_CHALLENGE,
    REQUEST_PROVE,
    REQUEST_REMEMBER,
    REQUEST_FORGET,
    REQUEST_PEOPLE,
    REQUEST_INVITE,
    REQUEST_REVOKE,
    REQUEST_ROTATE,
    REQUEST_RECORD,
    REQUEST_LIST, // this and the rest are about files
    REQUEST_UPLOAD,
    REQUEST_DOWNLOAD,
    REQUEST_CANCEL,
    REQUEST_TYPES
};

// Fields that it does not have are zero. No text has been checked for more than its length.
struct request {
    enum request_type type;
    char name[1024];                   // remember, invite, revoke, record, upload, download
    char key[2 * PUBLIC_KEY_SIZE + 1]; // prove, remember: hexadecimal, as the next two
    struct fingerprint link;           // prove
    char proof[2 * PROOF_MAX + 1];     // prove
    int64_t age;                       // prove: in milliseconds
    int64_t seconds;                   // invite
    int64_t id, size;                  // upload, download, cancel
    bool on;                           // people
    bool control;                      // invite
};

bool request_parse(struct request *request, const char *type, json_t *object, struct error *error);
