"""Evdev's codes, by which viewers name a key's place."""

KEY_Y, KEY_A, KEY_B = 21, 30, 48
KEY_ENTER, KEY_SHIFT, KEY_CAPS_LOCK, KEY_RIGHT_CONTROL = 28, 42, 58, 97
