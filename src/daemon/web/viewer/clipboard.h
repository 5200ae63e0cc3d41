// The clipboard's part of the viewer's protocol.
#pragma once

#include "daemon/web/viewer/channel.h"

// Starts with its first two members set.
struct viewer_clipboard {
    struct client *client;
    struct channel *channel;
    bool takes_clips; // it has sent `focus`
};

// As client_events.
void viewer_clipboard_copied(struct viewer_clipboard *viewer, struct clip *clip,
                             const char *failure);
void viewer_clipboard_pasted(struct viewer_clipboard *viewer, bool is_own);

// A clip, `focus` or `peek`.
void viewer_clipboard_obey(struct viewer_clipboard *viewer, const struct message *message);
