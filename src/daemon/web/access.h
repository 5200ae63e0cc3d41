// Who gets in, with what rights: by the owner's link, the view-only one, a link for one person, or
// the key of a browser that came with one of those.
#pragma once

#include "daemon/web/site.h"
#include "daemon/web/viewer/request.h"

// A visitor's rights. They are valid until the next change to the links and devices.
struct grant {
    enum role role; // ROLE_NONE: it does not get in, and the rest is zero
    bool is_owner;  // by the link that `punktd link` prints, and so may let others in
    bool is_browser;
    device_name name; // empty for the two links that have none
    int64_t expires;
    struct fingerprint credential;
    struct token token; // of the link
};

struct grant access_find(struct site *site, const struct fingerprint *credential);
struct grant access_find_token(struct site *site, const struct token *token);

// The grant of the link or key that the request names, if it has signed this challenge with that.
struct grant access_prove(struct site *site, const struct request *request,
                          const struct token *challenge);

// Gives the request's key the rights of the grant's link, under the request's name.
const struct device *access_remember(struct site *site, const struct grant *grant,
                                     const struct request *request, struct error *error);

struct invitation {
    const char *name;
    enum role role;
    int64_t seconds; // 0: until it is revoked
    bool rotate;
};

// Makes a link, or finds the one that has been made with this name and role.
const struct device *access_invite(struct site *site, const struct invitation *invitation,
                                   struct error *error);

// As tokens_rotate. The browsers that came with the old tokens go with them.
bool access_rotate(struct site *site, enum role role, struct error *error);
