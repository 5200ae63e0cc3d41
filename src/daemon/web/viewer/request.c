#include "daemon/web/viewer/request.h"

#include <string.h>

#include "base/text.h"

#define AGE_MAX (24LL * 3600 * 1000)
#define EXACT_MAX (1LL << 53) // in JavaScript

static const char *const names[REQUEST_TYPES] = {
    [REQUEST_CHALLENGE] = "challenge", [REQUEST_PROVE] = "prove",   [REQUEST_REMEMBER] = "remember",
    [REQUEST_FORGET] = "forget",       [REQUEST_PEOPLE] = "people", [REQUEST_INVITE] = "invite",
    [REQUEST_REVOKE] = "revoke",       [REQUEST_ROTATE] = "rotate", [REQUEST_RECORD] = "record",
    [REQUEST_LIST] = "list",           [REQUEST_UPLOAD] = "upload", [REQUEST_DOWNLOAD] = "download",
    [REQUEST_CANCEL] = "cancel",
};

// These three pass over a field that is absent.
static bool read_text(char *text, size_t room, json_t *object, const char *name)
{
    const char *found = "";
    if (json_unpack(object, "{s?s}", name, &found) != 0 || strlen(found) >= room)
        return false;
    text_copy(text, room, found);
    return true;
}

static bool read_number(int64_t *number, int64_t most, json_t *object, const char *name)
{
    json_int_t found = 0;
    if (json_unpack(object, "{s?I}", name, &found) != 0 || found < 0 || found > most)
        return false;
    *number = found;
    return true;
}

static bool read_flag(bool *flag, json_t *object, const char *name)
{
    const json_t *found = json_object_get(object, name);
    *flag = json_is_true(found);
    return !found || json_is_boolean(found);
}

static bool read_fields(struct request *request, json_t *object)
{
    return read_text(request->name, sizeof request->name, object, "name") &&
           read_text(request->key, sizeof request->key, object, "key") &&
           read_text(request->link.text, sizeof request->link.text, object, "link") &&
           read_text(request->proof, sizeof request->proof, object, "proof") &&
           read_number(&request->age, AGE_MAX, object, "age") &&
           read_number(&request->seconds, LIFETIME_MAX, object, "seconds") &&
           read_number(&request->id, EXACT_MAX, object, "id") &&
           read_number(&request->size, EXACT_MAX, object, "size") &&
           read_flag(&request->on, object, "on") && read_flag(&request->control, object, "control");
}

bool request_parse(struct request *request, const char *type, json_t *object, struct error *error)
{
    for (enum request_type each = 0; each < REQUEST_TYPES; each++) {
        if (strcmp(type, names[each]) != 0)
            continue;
        *request = (struct request){each};
        return read_fields(request, object) ||
               fail(error, "a field of the message \"%s\" is wrong", names[each]);
    }
    return fail(error, "a message has an unknown type");
}
