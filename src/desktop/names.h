// What Mutter and the portal are called on the bus.
#pragma once

#define MUTTER_NAME "org.gnome.Mutter.ScreenCast"
#define MUTTER_REMOTE_DESKTOP "org.gnome.Mutter.RemoteDesktop"
#define MUTTER_DISPLAY_CONFIG "org.gnome.Mutter.DisplayConfig"

#define PORTAL_NAME "org.freedesktop.portal.Desktop"
// The names of the portal's back ends begin with this.
#define PORTAL_BACK_END "org.freedesktop.impl.portal.desktop."
#define PORTAL_PATH "/org/freedesktop/portal/desktop"
#define PORTAL_SCREEN_CAST "org.freedesktop.portal.ScreenCast"
#define PORTAL_REMOTE_DESKTOP "org.freedesktop.portal.RemoteDesktop"
#define PORTAL_CLIPBOARD "org.freedesktop.portal.Clipboard"
