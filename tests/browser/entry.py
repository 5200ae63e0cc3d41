"""A GTK window with one text field. It keeps the field's text in the file `entry`.
Enter closes it."""

import os
from pathlib import Path

import gi

gi.require_version("Gtk", "3.0")
from gi.repository import Gtk  # noqa: E402


def save(entry, *_):
    Path("entry.new").write_text(entry.get_text())
    os.replace("entry.new", "entry")


def main():
    entry = Gtk.Entry()
    entry.connect("changed", save)
    entry.connect("focus-in-event", save)
    entry.connect("activate", Gtk.main_quit)
    window = Gtk.Window(child=entry, decorated=False)
    window.fullscreen()
    window.show_all()
    Gtk.main()


if __name__ == "__main__":
    main()
