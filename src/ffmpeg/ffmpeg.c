#include "ffmpeg/ffmpeg.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "config/url.h"

struct ffmpeg ff;

struct symbol {
    const char *name;
    size_t offset;
};

struct library {
    const char *file; // the version whose structs the headers describe
    const struct symbol *symbols;
    bool loaded;
};

// A library's handle also finds the symbols of those that it needs.
#define X(name) {#name, offsetof(struct ffmpeg, name)},
static struct library codecs = {"libavcodec.so." AV_STRINGIFY(LIBAVCODEC_VERSION_MAJOR),
                                (const struct symbol[]){FFMPEG_SYMBOLS(X){0}}};
static struct library containers = {"libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR),
                                    (const struct symbol[]){CONTAINER_SYMBOLS(X){0}}};
#undef X

static _Thread_local const char *guarded_url;

// The first error names the cause; those after it only say who gave up.
static _Thread_local char complaint[256];

PRINTF(3, 0) static void on_log(UNUSED void *source, int level, const char *format, va_list values)
{
    if (level > AV_LOG_VERBOSE)
        return;
    char line[2 * PATH_MAX], censored[sizeof complaint];
    vsnprintf(line, sizeof line, format, values);
    if (guarded_url)
        url_censor(guarded_url, line, censored, sizeof censored);
    char *text = text_trim(guarded_url ? censored : line);
    size_t length = strlen(text);
    if (length > 0 && text[length - 1] == '.')
        text[length - 1] = '\0';
    log_debug("FFmpeg: %s", text);
    if (level <= AV_LOG_ERROR && !complaint[0])
        TEXT_COPY(complaint, text);
}

void ffmpeg_forget_complaint(void)
{
    complaint[0] = '\0';
}

bool ffmpeg_check(int result, const char *call, struct error *error)
{
    if (result >= 0)
        return true;
    if (!complaint[0])
        ff.av_strerror(result, complaint, sizeof complaint);
    return fail(error, "%s: %s", call, complaint);
}

bool ffmpeg_check_silence(struct error *error)
{
    return !complaint[0] || fail(error, "%s", complaint);
}

static bool load_symbols(const struct library *library, struct error *error)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL);
    if (!handle)
        return fail(error, "%s: install FFmpeg's libraries, or build punktd again", dlerror());
    for (const struct symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);
        if (!address)
            return fail(error, "%s has no symbol %s: update FFmpeg", library->file, symbol->name);
        memcpy((char *)&ff + symbol->offset, &address, sizeof address);
    }
    ff.av_log_set_callback(on_log);
    // libsrt, if FFmpeg was built with it, would write to standard error by itself.
    void (*set_srt_level)(int) = (void (*)(int))dlsym(handle, "srt_setloglevel");
    if (set_srt_level)
        set_srt_level(LOG_EMERG);
    return true;
}

static bool load(struct library *library, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    bool loaded = library->loaded = library->loaded || load_symbols(library, error);
    pthread_mutex_unlock(&lock);
    return loaded;
}

bool ffmpeg_load(struct error *error)
{
    return load(&codecs, error);
}

bool ffmpeg_load_containers(struct error *error)
{
    return load(&codecs, error) && load(&containers, error);
}

void ffmpeg_guard_url(const char *url)
{
    guarded_url = url;
}

void ffmpeg_set_extradata(AVCodecParameters *parameters, const uint8_t *bytes, size_t size)
{
    parameters->extradata = or_abort(ff.av_mallocz(size + AV_INPUT_BUFFER_PADDING_SIZE));
    parameters->extradata_size = (int)size;
    memcpy(parameters->extradata, bytes, size);
}
