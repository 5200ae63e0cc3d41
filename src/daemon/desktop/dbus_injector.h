// Turns input events into a RemoteDesktop session's calls.
#pragma once

#include "daemon/desktop/remote.h"
#include "daemon/input/injector.h"

// `remote` outlives it.
struct injector *dbus_injector_create(struct remote *remote);
