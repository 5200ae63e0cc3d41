// The clipboard's part of the viewer's protocol.
#pragma once

#include "daemon/web/viewer.h"

// For client_events, whose data is the viewer.
void viewer_send_copied(void *data, struct clip *clip, const char *failure);
void viewer_send_pasted(void *data, bool is_own);

// Answers `peek`.
void viewer_send_current(struct viewer *viewer);
void viewer_receive_clip(struct viewer *viewer, const struct message *message);
