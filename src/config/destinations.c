#include "config/destinations.h"

#include <strings.h>

#include "base/text.h"
#include "config/url.h"
#include "config/values.h"

enum {
    H264 = 1 << CODEC_H264,
    HEVC = 1 << CODEC_HEVC,
    AV1 = 1 << CODEC_AV1
};

static const struct container containers[] = {
    {".mkv", "matroska", H264 | HEVC | AV1},
    {".mp4", "mp4", H264 | HEVC | AV1, .aac = true, .constant_rate = true},
    {".ts", "mpegts", H264 | HEVC},
    {".h264", NULL, H264},
    {".hevc", NULL, HEVC},
    {"-", NULL, H264 | HEVC | AV1},
    {"srt://", "mpegts", H264 | HEVC, .aac = true},
    {"rtmp://", "flv", H264, .aac = true, .is_ingest = true},
    {"rtmps://", "flv", H264, .aac = true, .is_ingest = true},
    {"udp://", "mpegts", H264 | HEVC},
};

static bool is_marked(const char *destination, const char *mark)
{
    if (is_url(destination))
        return is_url(mark) && strncasecmp(destination, mark, strlen(mark)) == 0;
    const char *ending = strrchr(destination, '.');
    return strcasecmp(ending ? ending : destination, mark) == 0;
}

const struct container *container_of(const char *destination)
{
    for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
        if (is_marked(destination, containers[i].mark))
            return &containers[i];
    }
    return NULL;
}

bool container_is_steady(const struct container *container)
{
    return container->constant_rate || is_url(container->mark);
}

// Adds to the error the marks of the URLs, or else the paths, that hold one of `codecs`.
static bool list_marks(bool of_urls, unsigned codecs, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(containers); i++) {
        const char *mark = containers[i].mark;
        if (is_url(mark) == of_urls && containers[i].codecs & codecs && mark[0] != '-')
            text_append(error->text, sizeof error->text, " %s", mark);
    }
    return false;
}

bool destination_list_endings(const char *start, struct error *error)
{
    error_set(error, "%s ends in one of:", start);
    return list_marks(false, ~0U, error);
}

static bool is_built_in(const struct container *container, struct error *error)
{
    return HAVE_FFMPEG || !container->muxer ||
           fail(error, "%s needs FFmpeg's libraries, and this punktd was built with FFMPEG=0",
                container->mark);
}

// Missing folders are made, and nobody wants one that is called $HOME or ~name.
static bool has_shell_folder(const char *path)
{
    const char *name = strrchr(path, '/');
    if (!name)
        return false;
    const char *variable = strstr(path, "/$");
    return path[0] == '$' || (variable && variable < name) || (path[0] == '~' && path[1] != '/');
}

static bool parse_recording(const struct key *key, const char *text, void *field,
                            struct error *error)
{
    if (!*text || is_one_of("none", text))
        return parse_text(key, "", field, error);
    if (is_url(text))
        return fail(error, "expected a file: a URL goes into url, under [push]");
    if (has_shell_folder(text))
        return fail(error, "expected folders as they are named: only ~/ and %% fields expand");
    const struct container *container = container_of(text);
    if (!container)
        return destination_list_endings("expected - for standard output, or a path that", error);
    return is_built_in(container, error) && parse_text(key, text, field, error);
}
const struct value_type recording_value = {parse_recording, format_text};

static bool parse_url(const struct key *key, const char *text, void *field, struct error *error)
{
    if (!*text || is_one_of("none", text))
        return parse_text(key, "", field, error);
    const struct container *container = is_url(text) ? container_of(text) : NULL;
    if (!container) {
        error_set(error, "expected a URL that starts with one of:");
        return list_marks(true, ~0U, error);
    }
    if (!is_built_in(container, error) || !url_check(text, error) ||
        !parse_text(key, text, field, error))
        return false;
    memcpy(field, container->mark, strlen(container->mark)); // FFmpeg knows only lower case
    return true;
}
const struct value_type url_value = {parse_url, format_text};

bool destination_check(const char *destination, enum codec codec, struct error *error)
{
    const struct container *container = container_of(destination);
    if (!container || container_holds(container, codec))
        return true;
    error_set(error, "%s cannot hold codec = %s: expected codec =", container->mark,
              codec_name(codec));
    const char *before = " ";
    for (enum codec other = 0; other < CODEC_COUNT; other++) {
        if (container_holds(container, other)) {
            text_append(error->text, sizeof error->text, "%s%s", before, codec_name(other));
            before = " or ";
        }
    }
    if (is_url(destination))
        return false;
    text_append(error->text, sizeof error->text, ", or one of the endings");
    return list_marks(false, 1U << codec, error);
}
