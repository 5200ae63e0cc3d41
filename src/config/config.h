// The settings in host.conf.
#pragma once

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/gpu_choice.h"
#include "base/limits.h"
#include "picture/video_format.h"

// As an audio source, in PulseAudio's spelling.
#define DEFAULT_MICROPHONE "@DEFAULT_SOURCE@"

struct size {
    int width, height;
};

struct fraction {
    int numerator, denominator;
};

struct address {
    char host[64]; // numeric, with no brackets; empty: none
    int port;
};

// One of a key's fixed choices, in lower case.
typedef char keyword[16];

// What a recording or a push is encoded with.
struct video_settings {
    int bitrate;
    struct size size; // 0x0: the source's
    struct fraction fps;
    enum codec codec;
};

// The keys that replace [video]'s for one destination, as text; empty: as [video].
struct video_overrides {
    char bitrate[24], size[24], fps[24], codec[24];
};

struct push_settings {
    char section[40];   // "push", or "push NAME"
    char url[PATH_MAX]; // holds secrets; empty: no push
    struct video_overrides video;
};

// An entry in Moonlight's list. All is as typed, and all but the name may be empty.
struct app {
    char name[64];
    char command[1024], directory[512], cover[512];
    char monitor[64]; // only in the entries that punktd adds for further monitors
};

// Holds no pointers: the daemon hands it to the engine as it is.
struct config {
    keyword source;
    char node[256];
    char monitor[64];
    struct size monitor_size; // 0: auto, so a virtual monitor that is there already keeps its own
    bool cursor;

    keyword encoder;
    keyword route;
    struct gpu_choice gpu;
    keyword codec;
    keyword chroma;
    keyword depth;
    int bitrate;
    struct fraction fps;
    struct size size; // 0x0: the source's

    char audio_source[256];     // auto, none, or a node's name
    char audio_microphone[256]; // likewise
    char record_path[PATH_MAX]; // as typed; empty: no recording
    struct video_overrides record_video;
    int replay_seconds; // 0: none
    int push_count;
    struct push_settings pushes[1 + PUSHES_MAX]; // the first is [push], and always there
    bool share_cuda;

    struct address listen;
    bool input, clipboard, files, microphone;
    char certificate[PATH_MAX], private_key[PATH_MAX]; // as typed; empty: generated ones
    char proxy[256];                                   // networks, from which plain HTTP may come
    char public_url[256];                              // empty: made from `listen`
    char token_file[PATH_MAX];                         // as typed; empty: a generated token
    char metrics_token_file[PATH_MAX];                 // as typed; empty: none

    struct address moonlight_listen;
    char moonlight_name[64]; // empty: the machine's
    bool moonlight_input;
    int app_count;
    struct app apps[APPS_MAX]; // last, as the engine is not sent them
};

#define PUSHES_END(config) ((config)->pushes + (config)->push_count)

// Where the settings come from, so that they can be read again. The environment overrides the file.
struct config_origin {
    const char *path;        // NULL: the user's default file
    const char *record_path; // overrides all else, unless it is NULL
    const char *instance;
    const char *const *settings; // SECTION.KEY=VALUE, over the environment, up to a NULL; or NULL
};

// Moonlight's ports, from the one in `[moonlight] listen`.
enum {
    MOONLIGHT_USUAL_PORT = 47989,
    MOONLIGHT_HTTPS = -5,
    MOONLIGHT_VIDEO = 9,
    MOONLIGHT_CONTROL = 10,
    MOONLIGHT_SOUND = 11,
    MOONLIGHT_RTSP = 21
};

// What a change of a key takes, beyond telling the parts that run.
enum config_effect {
    EFFECT_SESSION = 1 << 0, // a new session with the desktop
    EFFECT_ENGINE = 1 << 1,  // a new engine
    EFFECT_STREAM = 1 << 2,  // new streams in the same engine
};

static inline bool size_equal(struct size a, struct size b)
{
    return a.width == b.width && a.height == b.height;
}

static inline double fraction_value(struct fraction fraction)
{
    return (double)fraction.numerator / fraction.denominator;
}

// Whether `[video] route` or `encoder` lets this candidate be used.
static inline bool choice_allows(const char *choice, const char *name)
{
    return strcmp(choice, "auto") == 0 || strcmp(choice, name) == 0;
}

// The size of a virtual monitor that punktd makes.
static inline struct size config_monitor_size(const struct config *config)
{
    return config->monitor_size.width ? config->monitor_size : (struct size){1920, 1080};
}

struct codec_format config_codec_format(const struct config *config);

// The settings in effect: the section's own keys, and [video]'s for those that it leaves unset.
struct video_settings config_video_with(const struct config *config,
                                        const struct video_overrides *own);

void config_defaults(struct config *config);

// Reads the file over the defaults. The default file is INSTANCE.conf or else host.conf, and need
// not exist. An error starts with FILE:LINE:, or the option or variable at fault.
bool config_load(struct config *config, const struct config_origin *origin, struct error *error);

// Sets one key, as the line `key = value` under `[section]` would.
bool config_set(struct config *config, const char *section, const char *key, const char *value,
                struct error *error);

// The effects of all the keys in which the two differ.
unsigned config_compare(const struct config *a, const struct config *b);

// Writes a file that loads to the same settings.
void config_print(const struct config *config, FILE *file);
