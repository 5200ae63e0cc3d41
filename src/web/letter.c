#include "web/letter.h"

#include <libwebsockets.h>

struct letter *letter_create(enum letter_kind kind, size_t header_size, const void *body,
                             size_t body_size)
{
    // Not zeroed: that would write each packet twice.
    struct letter *letter = malloc(sizeof *letter + LWS_PRE + header_size + body_size);
    if (!letter)
        abort();
    *letter = (struct letter){kind, .holders = 1, .bytes = (uint8_t *)(letter + 1) + LWS_PRE,
                              .size = header_size + body_size};
    memset(letter->bytes, 0, header_size);
    if (body_size)
        memcpy(letter->bytes + header_size, body, body_size);
    return letter;
}

struct letter *letter_from_json(enum letter_kind kind, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    struct letter *letter = letter_create(kind, 0, text, text ? strlen(text) : 0);
    free(text);
    json_decref(object);
    return letter;
}

struct letter *letter_hold(struct letter *letter)
{
    letter->holders++;
    return letter;
}

void letter_release(struct letter *letter)
{
    if (!letter || --letter->holders > 0)
        return;
    if (letter->kind == LETTER_CONNECTION)
        close_fd(&letter->fd);
    free(letter);
}
