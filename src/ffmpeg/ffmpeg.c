#include "ffmpeg/ffmpeg.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

// The version whose structs the headers describe. Its handle finds libavutil's symbols too.
#define LIBRARY "libavcodec.so." AV_STRINGIFY(LIBAVCODEC_VERSION_MAJOR)

struct ffmpeg ff;

static const struct symbol {
    const char *name;
    size_t offset;
} symbols[] = {
#define X(name) {#name, offsetof(struct ffmpeg, name)},
    FFMPEG_SYMBOLS(X)
#undef X
};

// The first error names the cause; those after it only say who gave up.
static _Thread_local char complaint[256];

PRINTF(3, 0) static void on_log(UNUSED void *source, int level, const char *format, va_list values)
{
    if (level > AV_LOG_VERBOSE)
        return;
    char line[sizeof complaint];
    vsnprintf(line, sizeof line, format, values);
    char *text = text_trim(line);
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

bool ffmpeg_load(struct error *error)
{
    static bool loaded;
    if (loaded)
        return true;
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, "%s: install FFmpeg's libraries, or build punktd again", dlerror());
    for (const struct symbol *symbol = symbols; symbol < symbols + ARRAY_SIZE(symbols); symbol++) {
        void *address = dlsym(library, symbol->name);
        if (!address)
            return fail(error, LIBRARY " has no symbol %s: update FFmpeg", symbol->name);
        memcpy((char *)&ff + symbol->offset, &address, sizeof address);
    }
    ff.av_log_set_callback(on_log);
    loaded = true;
    return true;
}
