#include "config/keys.h"

#include <assert.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/address.h"
#include "config/destinations.h"
#include "config/proxy.h"
#include "config/url.h"
#include "config/values.h"

#define FIELD(name) offsetof(struct config, name), sizeof(((struct config *)NULL)->name)

// Takes what the key of the same name under [video] takes, or nothing.
static bool parse_override(const struct key *key, const char *text, void *field,
                           struct error *error)
{
    const struct key *video = key_find("video", key->name, error);
    struct config scratch;
    void *value = (char *)&scratch + video->offset;
    if (*text && !video->type->parse(video, text, value, error))
        return false;
    memset(field, 0, key->size);
    if (*text)
        video->type->format(value, field, key->size);
    return true;
}
static const struct value_type override_value = {parse_override, format_text};

const struct key config_keys[] = {
    {"capture", "source", "auto", &keyword_value, "auto mutter wayland x11 portal pipewire",
     FIELD(source), EFFECT_SESSION},
    {"capture", "node", "", &text_value, "", FIELD(node), EFFECT_SESSION},
    {"capture", "monitor", "auto", &text_value, "auto virtual", FIELD(monitor), EFFECT_SESSION},
    {"capture", "size", "auto", &monitor_size_value, "auto", FIELD(monitor_size), EFFECT_SESSION},
    {"capture", "cursor", "yes", &boolean_value, "", FIELD(cursor), EFFECT_SESSION | EFFECT_ENGINE},
    {"video", "encoder", "auto", &keyword_value, "auto nvenc vaapi cuda software", FIELD(encoder),
     EFFECT_ENGINE},
    {"video", "route", "auto", &keyword_value, "auto direct vulkan egl upload cpu", FIELD(route),
     EFFECT_ENGINE},
    {"video", "gpu", "auto", &gpu_value, "", FIELD(gpu), EFFECT_ENGINE},
    {"video", "codec", "h264", &keyword_value, "h264 hevc av1", FIELD(codec), EFFECT_STREAM},
    {"video", "chroma", "420", &keyword_value, "420 444", FIELD(chroma), EFFECT_STREAM},
    {"video", "depth", "8", &keyword_value, "8 10", FIELD(depth), EFFECT_ENGINE},
    {"video", "bitrate", "20M", &bitrate_value, "", FIELD(bitrate), 0},
    {"video", "fps", "60", &fps_value, "", FIELD(fps), EFFECT_STREAM},
    {"video", "size", "source", &size_value, "source", FIELD(size), EFFECT_STREAM},
    {"audio", "source", "auto", &audio_value, "auto none", FIELD(audio_source), 0},
    {"audio", "microphone", "none", &microphone_value, "none auto", FIELD(audio_microphone), 0},
    {"record", "path", "", &recording_value, "", FIELD(record_path), 0},
    {"record", "replay", "", &replay_value, "", FIELD(replay_seconds), 0},
    {"record", "bitrate", "", &override_value, "", FIELD(record_video.bitrate), 0},
    {"record", "size", "", &override_value, "", FIELD(record_video.size), EFFECT_STREAM},
    {"record", "fps", "", &override_value, "", FIELD(record_video.fps), EFFECT_STREAM},
    {"record", "codec", "", &override_value, "", FIELD(record_video.codec), EFFECT_STREAM},
    {"push", "url", "", &url_value, "", FIELD(pushes[0].url), 0},
    {"push", "bitrate", "", &override_value, "", FIELD(pushes[0].video.bitrate), 0},
    {"push", "size", "", &override_value, "", FIELD(pushes[0].video.size), EFFECT_STREAM},
    {"push", "fps", "", &override_value, "", FIELD(pushes[0].video.fps), EFFECT_STREAM},
    {"push", "codec", "", &override_value, "", FIELD(pushes[0].video.codec), EFFECT_STREAM},
    {"share", "cuda", "no", &boolean_value, "", FIELD(share_cuda), 0},
    {"web", "listen", "", &address_value, "", FIELD(listen), 0},
    {"web", "input", "yes", &boolean_value, "", FIELD(input), 0},
    {"web", "clipboard", "yes", &boolean_value, "", FIELD(clipboard), 0},
    {"web", "files", "yes", &boolean_value, "", FIELD(files), 0},
    {"web", "microphone", "yes", &boolean_value, "", FIELD(microphone), 0},
    {"web", "certificate", "", &text_value, "", FIELD(certificate), 0},
    {"web", "key", "", &text_value, "", FIELD(private_key), 0},
    {"web", "proxy", "", &networks_value, "", FIELD(proxy), 0},
    {"web", "url", "", &page_url_value, "", FIELD(public_url), 0},
    {"web", "token_file", "", &text_value, "", FIELD(token_file), 0},
    {"web", "metrics_token_file", "", &text_value, "", FIELD(metrics_token_file), 0},
    {"moonlight", "listen", "", &moonlight_address_value, "", FIELD(moonlight_listen), 0},
    {"moonlight", "name", "", &text_value, "", FIELD(moonlight_name), 0},
    {"moonlight", "input", "yes", &boolean_value, "", FIELD(moonlight_input), 0},
};
const size_t config_key_count = ARRAY_SIZE(config_keys);
static_assert(ARRAY_SIZE(config_keys) <= KEY_LIMIT, "raise KEY_LIMIT");

bool section_exists(const char *section, struct error *error)
{
    const struct key *nearest = config_keys;
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (text_distance(section, key->section) < text_distance(section, nearest->section))
            nearest = key;
    }
    int distance = text_distance(section, nearest->section);
    if (distance == 0)
        return true;
    if (distance <= MISSPELT)
        return fail(error, "unknown section [%.64s]: did you mean [%s]?", section,
                    nearest->section);
    error_set(error, "unknown section [%.64s]: expected one of:", section);
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key == config_keys || strcmp(key->section, key[-1].section) != 0)
            text_append(error->text, sizeof error->text, " [%s]", key->section);
    }
    text_append(error->text, sizeof error->text, " [push NAME] [app NAME]");
    return false;
}

static void report_unknown_key(const char *section, const char *name, const struct key *nearest,
                               struct error *error)
{
    if (!*section || text_distance(name, nearest->name) <= MISSPELT) {
        error_set(error, "%.64s: unknown key: did you mean %s, under [%s]?", name, nearest->name,
                  nearest->section);
        return;
    }
    error_set(error, "%.64s: unknown key: expected one of:", name);
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (strcasecmp(section, key->section) == 0)
            text_append(error->text, sizeof error->text, " %s", key->name);
    }
}

// A name that is right but in the wrong section is nearer than a misspelling in the right one.
static int key_distance(const struct key *key, const char *section, const char *name)
{
    return 2 * text_distance(name, key->name) + (strcasecmp(section, key->section) != 0);
}

const struct key *key_find(const char *section, const char *name, struct error *error)
{
    const struct key *nearest = config_keys;
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (key_distance(key, section, name) < key_distance(nearest, section, name))
            nearest = key;
    }
    switch (key_distance(nearest, section, name)) {
    case 0:
        return nearest;
    case 1:
        error_set(error, "%s: expected this key under [%s]", nearest->name, nearest->section);
        return NULL;
    default:
        report_unknown_key(section, name, nearest, error);
        return NULL;
    }
}

bool key_set(const struct key *key, void *fields, const char *value, struct error *error)
{
    if (key->type->parse(key, value, (char *)fields + key->offset, error))
        return true;
    if (key->type == &url_value || is_url(value)) // it may hold a stream key
        return fail(error, "%s: %s", key->name, error->text);
    return fail(error, "%s = \"%.80s\": %s", key->name, value, error->text);
}

bool config_set(struct config *config, const char *section, const char *name, const char *value,
                struct error *error)
{
    const struct key *key = key_find(section, name, error);
    return key && key_set(key, config, value, error);
}

struct codec_format config_codec_format(const struct config *config)
{
    struct codec_format codec_format = {CODEC_H264, strcmp(config->depth, "10") == 0 ? 10 : 8,
                                        strcmp(config->chroma, "444") == 0};
    for (enum codec codec = 0; codec < CODEC_COUNT; codec++) {
        if (strcmp(config->codec, codec_name(codec)) == 0)
            codec_format.codec = codec;
    }
    return codec_format;
}

static void override(struct config *config, const char *name, const char *value)
{
    struct error error;
    if (*value && !config_set(config, "video", name, value, &error))
        abort(); // parse_override() has checked it
}

struct video_settings config_video_with(const struct config *config,
                                        const struct video_overrides *own)
{
    struct config merged = *config;
    override(&merged, "bitrate", own->bitrate);
    override(&merged, "size", own->size);
    override(&merged, "fps", own->fps);
    override(&merged, "codec", own->codec);
    return (struct video_settings){.bitrate = merged.bitrate,
                                   .size = merged.size,
                                   .fps = merged.fps,
                                   .codec = config_codec_format(&merged).codec};
}

void config_defaults(struct config *config)
{
    memset(config, 0, sizeof *config);
    config->push_count = 1;
    TEXT_COPY(config->pushes[0].section, "push");
    struct error error;
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        if (!key->type->parse(key, key->default_value, (char *)config + key->offset, &error))
            abort();
    }
}

unsigned config_compare(const struct config *a, const struct config *b)
{
    unsigned effects = 0;
    for (const struct key *key = config_keys; key < config_keys + config_key_count; key++) {
        char in_a[PATH_MAX], in_b[PATH_MAX];
        key->type->format((const char *)a + key->offset, in_a, sizeof in_a);
        key->type->format((const char *)b + key->offset, in_b, sizeof in_b);
        effects |= strcmp(in_a, in_b) == 0 ? 0 : key->effects;
    }
    for (int i = 1; i < b->push_count; i++) {
        if (strcmp(a->pushes[i].video.codec, b->pushes[i].video.codec) != 0)
            effects |= EFFECT_STREAM;
    }
    return effects;
}
