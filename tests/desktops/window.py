"""A window that fills the monitor, on Wayland or X11, and prints what happens to it as JSON lines.

Its quarters are red, green, blue and white. It takes the lines `copy TEXT`, `paste` and `sync`.
With the argument `maximised` it is that, and not full-screen. With `slow`, it draws for 0.1 s.
"""

import json
import sys
import time

import gi

gi.require_version("Gdk", "3.0")
gi.require_version("Gtk", "3.0")
from gi.repository import Gdk, GLib, Gtk  # noqa: E402

COLOURS = ["#f00", "#0f0", "#00f", "#fff"]


def report(event, **fields):
    print(json.dumps({"event": event, **fields}), flush=True)


def quarters():
    grid = Gtk.Grid(row_homogeneous=True, column_homogeneous=True)
    for index, colour in enumerate(COLOURS):
        box, style = Gtk.Box(expand=True), Gtk.CssProvider()
        style.load_from_data(f"* {{ background: {colour} }}".encode())
        box.get_style_context().add_provider(style, Gtk.STYLE_PROVIDER_PRIORITY_USER)
        grid.attach(box, index % 2, index // 2, 1, 1)
    return grid


def on_button(window, event):
    """Places are in the monitor's pixels."""
    scale = window.get_scale_factor()
    if event.type == Gdk.EventType.BUTTON_PRESS:
        report("button", button=event.button, x=event.x * scale, y=event.y * scale)
    return True


def on_key(_, event):
    report("key", name=Gdk.keyval_name(event.keyval), code=event.hardware_keycode - 8,
           text=chr(Gdk.keyval_to_unicode(event.keyval)).strip("\0"))
    return True


def is_x11():
    return "X11" in type(Gdk.Display.get_default()).__name__


def on_scroll(_, event):
    """Down and right are positive. On Wayland, GTK adds steps of its own, with left for right."""
    steps = {Gdk.ScrollDirection.UP: (0, -1), Gdk.ScrollDirection.DOWN: (0, 1),
             Gdk.ScrollDirection.LEFT: (-1, 0), Gdk.ScrollDirection.RIGHT: (1, 0)}
    x, y = steps.get(event.direction, (event.delta_x, event.delta_y))
    if (x or y) and (event.direction not in steps or is_x11()):
        report("scroll", x=x, y=y)
    return True


def on_size(window, *_):
    scale = window.get_scale_factor()
    report("size", width=window.get_allocated_width() * scale,
           height=window.get_allocated_height() * scale, scale=scale)


def on_command(*_):
    command, _, text = sys.stdin.buffer.raw.readline().decode().rstrip("\n").partition(" ")
    clipboard = Gtk.Clipboard.get(Gdk.SELECTION_CLIPBOARD)
    if command == "copy":
        clipboard.set_text(text, -1)
    elif command == "paste":
        clipboard.request_text(lambda _, pasted: report("paste", text=pasted))
    elif command == "sync":
        for _ in range(2):  # to hear the compositor's news, and for it to have the answers
            Gdk.Display.get_default().sync()
        report("synced")
    else:
        Gtk.main_quit()
    return True


def fill_screen(screen, window):
    """Xvfb has no window manager to do that, or to give it an arrow."""
    root = screen.get_root_window()
    root.set_cursor(Gdk.Cursor.new_from_name(screen.get_display(), "default"))
    window.resize(*root.get_geometry()[2:])


def main():
    window = Gtk.Window(title="Test window", decorated=False, child=quarters())
    window.add_events(Gdk.EventMask.BUTTON_PRESS_MASK | Gdk.EventMask.SCROLL_MASK
                      | Gdk.EventMask.SMOOTH_SCROLL_MASK)
    window.connect("button-press-event", on_button)
    window.connect("key-press-event", on_key)
    window.connect("scroll-event", on_scroll)
    window.connect_after("size-allocate", on_size)
    window.connect("notify::scale-factor", on_size)
    if "slow" in sys.argv:
        window.connect("draw", lambda *_: time.sleep(0.1))
    if is_x11():
        window.get_screen().connect("size-changed", fill_screen, window)
        fill_screen(window.get_screen(), window)
    (window.maximize if "maximised" in sys.argv else window.fullscreen)()
    window.show_all()
    GLib.io_add_watch(0, GLib.PRIORITY_DEFAULT, GLib.IO_IN | GLib.IO_HUP, on_command)
    Gtk.main()


main()
