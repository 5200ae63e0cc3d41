// Input for a RemoteDesktop session: through libei where that is offered, and else as its calls.
#pragma once

#include "daemon/desktop/remote/remote.h"
#include "daemon/input/injector.h"

// `remote` outlives it.
struct injector *dbus_injector_create(struct remote *remote);
