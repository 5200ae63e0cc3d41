#include "daemon/web/viewer/clipboard.h"

#include "base/json.h"
#include "base/log.h"

enum {
    BULKY = 256 << 10
};

static void send_note(struct viewer_clipboard *viewer, json_t *note)
{
    channel_send(viewer->channel, outgoing_from_json(OUTGOING_CLIPBOARD_NOTE, note));
}

// A page sees nothing of a message until it is whole, and would take a slow link for dead.
static void send_bytes(struct viewer_clipboard *viewer, const uint8_t *header, size_t header_size,
                       const struct clip *clip)
{
    struct outgoing *message = outgoing_create(OUTGOING_CLIPBOARD, header_size,
                                               clip ? clip->bytes : NULL, clip ? clip->size : 0);
    memcpy(message->bytes, header, header_size);
    if (message->size > BULKY)
        send_note(viewer, json_pack("{ss}", "type", "bulk"));
    channel_send(viewer->channel, message);
}

static void send_clip(struct viewer_clipboard *viewer, const struct clip *clip, bool is_news)
{
    const uint8_t header[CLIP_HEADER] = {BINARY_CLIP, clip ? clip->kind : CLIP_TEXT, is_news};
    send_bytes(viewer, header, sizeof header, clip);
}

// Only the last news of the clipboard counts, so none piles up on a slow link.
void viewer_clipboard_copied(struct viewer_clipboard *viewer, struct clip *clip,
                             const char *failure)
{
    channel_withdraw_clipboard(viewer->channel);
    if (!viewer->takes_clips)
        send_bytes(viewer, &(uint8_t){BINARY_CLIPBOARD}, 1,
                   clip && clip->kind == CLIP_TEXT ? clip : NULL);
    else if (clip)
        send_clip(viewer, clip, true);
    else
        send_note(viewer, json_pack("{ss so}", "type", "kept", "reason", json_from_text(failure)));
}

// The page does not send what it believes the desktop to hold, so `stale` tells it that this has
// changed.
void viewer_clipboard_pasted(struct viewer_clipboard *viewer, bool is_own)
{
    channel_withdraw_clipboard(viewer->channel);
    send_note(viewer, json_pack("{ss}", "type", is_own ? "pasted" : "stale"));
}

// A clip that still waits is the answer already.
static void send_current(struct viewer_clipboard *viewer)
{
    for (const struct queue_item *item = viewer->channel->outbox.first; item; item = item->next)
        if (((const struct outgoing *)item)->kind == OUTGOING_CLIPBOARD)
            return;
    send_clip(viewer, client_clipboard(viewer->client), false);
}

static void receive_clip(struct viewer_clipboard *viewer, const struct message *message)
{
    struct error error;
    if (!client_abilities(viewer->client).clipboard)
        return;
    struct clip *clip = clip_create(message->clip_kind, message->text, message->text_size, &error);
    if (clip)
        client_paste(viewer->client, clip, message->replaces);
    else
        log_debug("a client's clipboard is left out: %s", error.text);
    clip_unref(clip);
}

void viewer_clipboard_obey(struct viewer_clipboard *viewer, const struct message *message)
{
    if (message->type == MESSAGE_FOCUS) {
        viewer->takes_clips = true;
        client_mark_clipboard(viewer->client);
    } else if (message->type == MESSAGE_PEEK) {
        send_current(viewer);
    } else {
        receive_clip(viewer, message);
    }
}
