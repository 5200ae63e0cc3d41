// The clipboard of a RemoteDesktop session, Mutter's or the portal's.
#pragma once

#include "daemon/desktop/clipboard/backend.h"
#include "daemon/desktop/remote/remote.h"

// `remote` outlives it.
struct clipboard_backend *dbus_clipboard_create(struct remote *remote);
