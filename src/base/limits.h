// The limits that the manual states.
#pragma once

enum {
    PICTURE_MIN = 16,
    PICTURE_MAX = 8192,
    FPS_MIN = 1,
    FPS_MAX = 1000,
    BITRATE_MIN = 100 * 1000,
    BITRATE_MAX = 1000 * 1000 * 1000,
    STREAMS_MAX = 8,
    PUSHES_MAX = 8,
    REPLAY_SECONDS_MAX = 600,
    CLIENTS_MAX = 32,
    DEVICES_MAX = 256,
    APPS_MAX = 64,
    CURSOR_MAX = 1024,
    CONFIG_MAX = 64 * 1024,
};

#define REPLAY_BYTES_MAX ((size_t)2 << 30)

// In bytes of UTF-8.
#define CLIPBOARD_LIMIT ((size_t)4 << 20)
#define CLIPBOARD_IMAGE_LIMIT ((size_t)32 << 20)
