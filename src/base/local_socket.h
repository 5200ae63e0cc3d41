// The Unix sockets through which the same user's programs reach a daemon. They keep message
// boundaries, and lie side by side in a private folder, each named INSTANCE.ENDING.
#pragma once

#include <glob.h>
#include <sys/un.h>

#include "base/error.h"

// Begins the name of a folder of punktd-desktop's, which is the runtime folder of its programs.
#define DESKTOP_FOLDER_PREFIX "/punktd-desktop-"

// The name of the private desktop that this process runs on, or NULL.
const char *local_desktop_name(void);

// The address for a daemon to listen on. Makes its folder.
bool local_address_create(const char *instance, const char *ending, struct sockaddr_un *address,
                          struct error *error);

// Replaces whatever is at the address. Returns a descriptor that does not block, or -1.
int local_listen(const struct sockaddr_un *address, struct error *error);

// Tries each folder in which a daemon may have made its socket.
bool local_connect(int socket, const char *instance, const char *ending);

// Whether it is this user's, and no one else can write to it. Anyone can make a folder in /tmp.
bool folder_is_private(const char *folder);

// The paths of every instance's socket with this ending, live or not. Free them with globfree.
void local_find_sockets(const char *ending, glob_t *found);
