#include "daemon/desktop/finder.h"

#include "base/text.h"

#define HEADLESS_HINT "; punktd-desktop starts a headless one"

// Those that need no dialog come first.
static const struct session_type *const session_types[] = {
    &mutter_session, &kwin_session, &wayland_session, &x11_session, &portal_session, NULL};

// niri offers Mutter's ScreenCast, but input and the clipboard only through Wayland.
static const struct session_type *const wayland_first[ARRAY_SIZE(session_types)] = {
    &kwin_session, &wayland_session, &mutter_session, &x11_session, &portal_session, NULL};

static const char *value_of(const char *variable, const char *prefix)
{
    return strncmp(variable, prefix, strlen(prefix)) == 0 ? variable + strlen(prefix) : NULL;
}

static void note_wayland(struct display_address *address, const char *folder, const char *name)
{
    int size = sizeof address->wayland;
    bool is_path = name[0] == '/' || !folder;
    if (!*name || snprintf(address->wayland, size, "%s%s%s", is_path ? "" : folder,
                           is_path ? "" : "/", name) >= size)
        address->wayland[0] = '\0';
}

// The variable outlives the compositor; its socket does not.
static bool has_socket(const struct display_address *address)
{
    return access(address->wayland, F_OK) == 0;
}

void finder_note_variable(struct display_address *address, const char *variable)
{
    const char *wayland = value_of(variable, "WAYLAND_DISPLAY=");
    const char *x11 = value_of(variable, "DISPLAY=");
    const char *authority = value_of(variable, "XAUTHORITY=");
    if (wayland)
        note_wayland(address, getenv("XDG_RUNTIME_DIR"), wayland);
    // A display with a host's name is somebody else's screen, as with `ssh -X`.
    if (x11 && x11[0] == ':')
        TEXT_COPY(address->x11, x11);
    if (authority)
        TEXT_COPY(address->x11_authority, authority);
}

// :0.0 is :0.
static bool is_same_x_server(const char *one, const char *other)
{
    size_t length = strcspn(one, ".");
    return length == strcspn(other, ".") && strncmp(one, other, length) == 0;
}

struct display_address finder_address_beside(struct login_desktop *login)
{
    const struct display_address *other = &login->address;
    struct display_address address = {.has_login = has_socket(other) || other->x11[0]};
    for (char **variable = environ; *variable; variable++)
        finder_note_variable(&address, *variable);
    login->gave_wayland |= strcmp(address.wayland, other->wayland) == 0;
    login->gave_x11 |= is_same_x_server(address.x11, other->x11);
    address.wayland_is_own = address.wayland[0] && !login->gave_wayland;
    address.x11_is_own = address.x11[0] && !login->gave_x11;

    if (!address.wayland_is_own && has_socket(other) && (address.wayland[0] || !address.x11_is_own))
        TEXT_COPY(address.wayland, other->wayland);
    if (!has_socket(&address) && !(address.wayland_is_own && address.has_login))
        address.wayland[0] = '\0';
    if (!address.x11_is_own && other->x11[0] && !is_same_x_server(address.x11, other->x11)) {
        TEXT_COPY(address.x11, other->x11);
        address.x11_authority[0] = '\0';
    }
    if (!address.x11_is_own && !address.x11_authority[0])
        TEXT_COPY(address.x11_authority, other->x11_authority);
    return address;
}

struct display_address finder_address(const char *folder)
{
    if (!*folder)
        return finder_address_beside(&(struct login_desktop){0});
    struct display_address address = {0};
    char path[PATH_MAX];
    note_wayland(&address, folder, "wayland-0");
    if (!has_socket(&address))
        address.wayland[0] = '\0';
    snprintf(path, sizeof path, "%s/x11", folder);
    FILE *file = fopen(path, "re");
    if (!file)
        return address;
    if (fscanf(file, "%63s %255[^\n]", address.x11, address.x11_authority) < 1)
        address.x11[0] = '\0';
    fclose(file);
    return address;
}

static bool is_there(const struct session_type *type, const struct desktop_signs *signs,
                     bool is_chosen, bool is_headless)
{
    const struct display_address *address = &signs->address;
    switch (type->needs) {
    case NEEDS_MUTTER:
        return signs->mutter;
    case NEEDS_WAYLAND:
        return address->wayland[0];
    case NEEDS_X11: // a compositor's is Xwayland, or the screen that it was started from
        return address->x11[0] &&
               (is_chosen || !(address->wayland[0] || address->wayland_is_own || is_headless));
    case NEEDS_PORTAL: // nobody could answer its dialog on a headless desktop
        return signs->portal && (is_chosen || !is_headless);
    }
    return false;
}

// Whoever starts punktd on a display other than the login's never wants the login's screen
// captured, even while that display is down. As in any program, WAYLAND_DISPLAY goes before
// DISPLAY.
static const char *narrow_auto(const struct display_address *address)
{
    if (address->has_login && address->wayland_is_own)
        return "wayland";
    return address->has_login && address->x11_is_own && !address->wayland[0] ? "x11" : "auto";
}

const struct session_type *finder_next(const struct session_type *last, const char *source,
                                       const struct desktop_signs *signs, bool is_headless)
{
    bool is_chosen = strcmp(source, "auto") != 0;
    const char *allowed = is_chosen ? source : narrow_auto(&signs->address);
    for (const struct session_type *const *type = signs->mutter_takes_input ? session_types
                                                                            : wayland_first;
         *type; type++) {
        if (!last && choice_allows(allowed, (*type)->name) &&
            is_there(*type, signs, is_chosen, is_headless))
            return *type;
        last = *type == last ? NULL : last;
    }
    return NULL;
}

const char *finder_missing(const char *source, bool is_headless)
{
    if (strcmp(source, "portal") == 0)
        return "no portal is on the session bus";
    if (strcmp(source, "mutter") == 0)
        return "Mutter is not on the session bus" HEADLESS_HINT;
    if (strcmp(source, "wayland") == 0)
        return "WAYLAND_DISPLAY names no running compositor" HEADLESS_HINT;
    if (strcmp(source, "x11") == 0)
        return "DISPLAY names no X server on this machine";
    return is_headless ? "the headless one has no compositor yet"
                       : "neither Mutter nor a portal is on the session bus, and neither "
                         "WAYLAND_DISPLAY nor DISPLAY names one that can be captured" HEADLESS_HINT;
}
