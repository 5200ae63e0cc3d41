// A viewer's message is refused with a reason, or holds only what the daemon can act on.
#include <linux/input-event-codes.h>
#include <math.h>

#include "daemon/web/viewer/message.h"
#include "fuzz.h"

static void check_window(struct window window)
{
    struct size size = window.size;
    if (!size.width && !size.height)
        return;
    REQUIRE(min_int(size.width, size.height) >= PICTURE_MIN);
    REQUIRE(max_int(size.width, size.height) <= PICTURE_MAX);
    REQUIRE(size.width % 2 == 0 && size.height % 2 == 0);
    REQUIRE(window.scale >= 1 && isfinite(window.scale));
}

static void try_clip(const struct message *message)
{
    struct error error = spoilt_error();
    struct clip *clip = clip_create(message->clip_kind, message->text, message->text_size, &error);
    REQUIRE(clip ? clip->kind == CLIP_IMAGE || strlen(clip->bytes) == clip->size
                 : is_explained(&error));
    clip_unref(clip);
}

static void try_message(const uint8_t *bytes, size_t size, bool is_binary)
{
    struct message message;
    struct error error = spoilt_error();
    if (!message_parse(&message, bytes, size, is_binary, &error)) {
        REQUIRE(is_explained(&error));
        return;
    }
    check_window(message.window);
    REQUIRE(IS_STRING(message.token.text) && message.decodes.count <= DECODES_MAX);
    REQUIRE(message.held >= 0 && isfinite(message.time));
    REQUIRE(isfinite(message.input.x) && isfinite(message.input.y));
    REQUIRE(message.input.kind == INPUT_KEYSYM || message.input.code < KEY_CNT);
    const struct request *request = &message.request;
    REQUIRE(IS_STRING(request->name) && IS_STRING(request->key) && IS_STRING(request->proof));
    REQUIRE(request->size >= 0 && request->age >= 0 && request->seconds <= LIFETIME_MAX);
    if (message.type == MESSAGE_CLIPBOARD || message.type == MESSAGE_FILE)
        REQUIRE(message.text + message.text_size == (const char *)bytes + size);
    if (message.type == MESSAGE_CLIPBOARD)
        try_clip(&message);
    REQUIRE(message.typed_count <= TYPED_MAX);
    for (size_t i = 0; i < message.typed_count; i++)
        REQUIRE(message.typed[i] <= UNICODE_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_message(bytes, size, false);
    try_message(bytes, size, true);
    return 0;
}
