#include "config/values.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"

// Finds the one of the space-separated `words` that is nearest to `text`; returns its distance.
static int nearest_word(const char *words, const char *text, keyword nearest)
{
    int best = INT_MAX, used = 0;
    for (keyword word; sscanf(words, "%15s%n", word, &used) == 1; words += used) {
        int distance = text_distance(text, word);
        if (distance < best) {
            best = distance;
            text_copy(nearest, sizeof(keyword), word);
        }
    }
    return best;
}

bool is_one_of(const char *words, const char *text)
{
    keyword nearest;
    return nearest_word(words, text, nearest) == 0;
}

// Skips `word`, in any case, and the blanks around it.
static bool take(const char **text, const char *word)
{
    const char *start = *text + strspn(*text, " \t");
    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *text = start + strlen(word);
    *text += strspn(*text, " \t");
    return true;
}

// Skips plain decimal digits; strtod alone would also take signs, exponents, hex and "nan".
static bool take_number(const char **text, bool allow_point, double *number)
{
    size_t length = strspn(*text, allow_point ? "0123456789." : "0123456789");
    char digits[32], *end = NULL;
    if (length == 0 || length >= sizeof digits)
        return false;
    text_copy(digits, length + 1, *text);
    *number = strtod(digits, &end);
    *text += length;
    return *end == '\0';
}

void format_text(const void *field, char *text, size_t size)
{
    text_copy(text, size, field);
}

// Other names in common use. One counts for a key that takes its word.
static const struct {
    const char *word, *aliases;
} aliases[] = {
    {"h264", "h.264 x264 avc avc1"},
    {"hevc", "h265 h.265 x265 hvc1"},
    {"av1", "av01"},
    {"420", "4:2:0 yuv420 yuv420p"},
    {"444", "4:4:4 yuv444 yuv444p"},
    {"8", "8bit 8-bit"},
    {"10", "10bit 10-bit"},
    {"software", "cpu x264 libx264"},
    {"vaapi", "va-api"},
    {"mutter", "gnome"},
};

static const char *resolve_alias(const struct key *key, const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
        if (is_one_of(aliases[i].aliases, text) && is_one_of(key->words, aliases[i].word))
            return aliases[i].word;
    }
    return text;
}

static bool parse_keyword(const struct key *key, const char *text, void *field, struct error *error)
{
    keyword nearest = "";
    int distance = nearest_word(key->words, resolve_alias(key, text), nearest);
    if (distance == 0) {
        strncpy(field, nearest, key->size);
        return true;
    }
    // Another number is another thing, not a slip: h266 is no misspelling of h264.
    if (distance <= MISSPELT && !strpbrk(text, "0123456789"))
        return fail(error, "expected one of: %s; did you mean %s?", key->words, nearest);
    return fail(error, "expected one of: %s", key->words);
}
const struct value_type keyword_value = {parse_keyword, format_text};

bool parse_text(const struct key *key, const char *text, void *field, struct error *error)
{
    if (is_one_of(key->words, resolve_alias(key, text)))
        return parse_keyword(key, text, field, error);
    if (!*text && *key->words)
        return fail(error, "expected a name, or one of: %s", key->words);
    if (strlen(text) >= key->size)
        return fail(error, "expected at most %zu bytes", key->size - 1);
    strncpy(field, text, key->size);
    return true;
}
const struct value_type text_value = {parse_text, format_text};

static bool parse_boolean(UNUSED const struct key *key, const char *text, void *field,
                          struct error *error)
{
    bool yes = is_one_of("yes true on 1", text);
    if (!yes && !is_one_of("no false off 0", text))
        return fail(error, "expected yes or no");
    *(bool *)field = yes;
    return true;
}

static void format_boolean(const void *field, char *text, size_t size)
{
    text_copy(text, size, *(const bool *)field ? "yes" : "no");
}
const struct value_type boolean_value = {parse_boolean, format_boolean};

// Takes the words of a switch, and what PulseAudio, ALSA and WirePlumber call the default devices.
static bool parse_audio(const struct key *key, const char *text, void *field, struct error *error)
{
    static const struct {
        const char *spelling, *meaning;
    } names[] = {{"default", "auto"},
                 {"default.monitor", "auto"},
                 {"@DEFAULT_MONITOR@", "auto"},
                 {"@DEFAULT_SINK@", "auto"},
                 {"@DEFAULT_SINK@.monitor", "auto"},
                 {"@DEFAULT_AUDIO_SINK@", "auto"},
                 {DEFAULT_MICROPHONE, DEFAULT_MICROPHONE},
                 {"@DEFAULT_AUDIO_SOURCE@", DEFAULT_MICROPHONE},
                 {"disable", "none"},
                 {"disabled", "none"}};
    bool on;
    if (parse_boolean(key, text, &on, error))
        text = on ? "auto" : "none";
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcasecmp(text, names[i].spelling) == 0)
            text = names[i].meaning;
    }
    if (text[0] == '@' && strcmp(text, DEFAULT_MICROPHONE) != 0)
        return fail(error, "expected auto, none, @DEFAULT_SOURCE@ or a node's name");
    return parse_text(key, text, field, error);
}
const struct value_type audio_value = {parse_audio, format_text};

// Here auto is the default source, so the default sink's names mean nothing.
static bool parse_microphone(const struct key *key, const char *text, void *field,
                             struct error *error)
{
    if (is_one_of(DEFAULT_MICROPHONE " @DEFAULT_AUDIO_SOURCE@", text))
        text = "auto";
    if (text[0] == '@' || is_one_of("default.monitor", text))
        return fail(error, "expected none, auto or a node's name");
    return parse_audio(key, *text ? text : "none", field, error);
}
const struct value_type microphone_value = {parse_microphone, format_text};

static bool parse_size(const struct key *key, const char *text, void *field, struct error *error)
{
    double width = 0, height = 0;
    if (!is_one_of(key->words, text) &&
        !(take_number(&text, false, &width) && (take(&text, "x") || take(&text, "×")) &&
          take_number(&text, false, &height) && !*text && fmin(width, height) >= PICTURE_MIN &&
          fmax(width, height) <= PICTURE_MAX))
        return fail(error, "expected %s%sWIDTHxHEIGHT, from %dx%d to %dx%d", key->words,
                    *key->words ? " or " : "", PICTURE_MIN, PICTURE_MIN, PICTURE_MAX, PICTURE_MAX);
    *(struct size *)field = (struct size){(int)width, (int)height};
    return true;
}

static void format_size(const void *field, char *text, size_t size)
{
    const struct size *value = field;
    if (value->width)
        snprintf(text, size, "%dx%d", value->width, value->height);
    else
        text_copy(text, size, "source");
}
const struct value_type size_value = {parse_size, format_size};

static void format_monitor_size(const void *field, char *text, size_t size)
{
    if (((const struct size *)field)->width)
        format_size(field, text, size);
    else
        text_copy(text, size, "auto");
}
const struct value_type monitor_size_value = {parse_size, format_monitor_size};

static bool parse_bitrate(UNUSED const struct key *key, const char *text, void *field,
                          struct error *error)
{
    double bits = 0;
    if (take_number(&text, true, &bits)) {
        bits *= take(&text, "k") ? 1e3 : take(&text, "M") ? 1e6 : take(&text, "G") ? 1e9 : 1;
        bits = round(bits);
        text += strspn(text, " \t");
        // "MB/s" means bytes to some and bits to others, so only the small b passes.
        bool in_bits = !*text || is_one_of("bps bit bits bit/s bits/s", text) ||
                       strcmp(text, "b/s") == 0 || strcmp(text, "b") == 0;
        if (in_bits && bits >= BITRATE_MIN && bits <= BITRATE_MAX) {
            *(int *)field = (int)bits;
            return true;
        }
    }
    return fail(error, "expected bits a second from 100k to 1000M, such as 20M, 2.5M or 8000k");
}

static void format_bitrate(const void *field, char *text, size_t size)
{
    int bits = *(const int *)field;
    if (bits >= 1000000)
        snprintf(text, size, "%.10gM", bits / 1e6);
    else
        snprintf(text, size, "%.10gk", bits / 1e3);
}
const struct value_type bitrate_value = {parse_bitrate, format_bitrate};

static struct fraction reduced(int numerator, int denominator)
{
    int divisor = numerator;
    for (int rest = denominator; rest;) {
        int next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return (struct fraction){numerator / divisor, denominator / divisor};
}

static bool parse_fps(UNUSED const struct key *key, const char *text, void *field,
                      struct error *error)
{
    double frames = 0, seconds = 1;
    bool decimal = !strchr(text, '/');
    if (!take_number(&text, decimal, &frames) ||
        (take(&text, "/") && !take_number(&text, false, &seconds)) ||
        (*text && !take(&text, "fps")) || *text || seconds == 0 || frames > INT_MAX ||
        frames / seconds < FPS_MIN || frames / seconds > FPS_MAX)
        return fail(error,
                    "expected frames a second from %d to %d, such as 60, 59.94 or 60000/1001",
                    FPS_MIN, FPS_MAX);
    int scale = decimal ? 1000 : 1;
    *(struct fraction *)field = reduced((int)round(frames * scale), (int)seconds * scale);
    return true;
}

static void format_fps(const void *field, char *text, size_t size)
{
    const struct fraction *fps = field;
    if (1000 % fps->denominator == 0)
        snprintf(text, size, "%g", (double)fps->numerator / fps->denominator);
    else
        snprintf(text, size, "%d/%d", fps->numerator, fps->denominator);
}
const struct value_type fps_value = {parse_fps, format_fps};

// As nvidia-smi and vulkaninfo print it: with or without "GPU-".
static bool parse_uuid(const char *text, uint8_t uuid[GPU_UUID_SIZE])
{
    take(&text, "GPU-");
    for (int i = 0; i < GPU_UUID_SIZE; i++, text += 2) {
        take(&text, "-");
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            return false;
        uuid[i] = (uint8_t)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return !*text;
}

static bool parse_gpu(UNUSED const struct key *key, const char *text, void *field,
                      struct error *error)
{
    struct gpu_choice gpu = {.by = GPU_BY_UUID};
    double index = 0;
    if (is_one_of("auto", text))
        gpu.by = GPU_AUTO;
    else if (!parse_uuid(text, gpu.uuid)) {
        if (!take_number(&text, false, &index) || *text || index > 255)
            return fail(error, "expected auto, an index from 0 to 255, or a UUID");
        gpu = (struct gpu_choice){.by = GPU_BY_INDEX, .index = (int)index};
    }
    *(struct gpu_choice *)field = gpu;
    return true;
}

static void format_gpu(const void *field, char *text, size_t size)
{
    const struct gpu_choice *gpu = field;
    text_copy(text, size, gpu->by == GPU_AUTO ? "auto" : "");
    if (gpu->by == GPU_BY_INDEX)
        text_append(text, size, "%d", gpu->index);
    for (int i = 0; gpu->by == GPU_BY_UUID && i < GPU_UUID_SIZE; i++) {
        bool starts_group = i >= 4 && i <= 10 && i % 2 == 0;
        text_append(text, size, "%s%02x", starts_group ? "-" : "", gpu->uuid[i]);
    }
}
const struct value_type gpu_value = {parse_gpu, format_gpu};

// 0 for a word that is no unit.
static int seconds_in(const char *unit)
{
    static const struct {
        const char *words;
        int seconds;
    } units[] = {
        {"s sec secs second seconds", 1}, {"m min mins minute minutes", 60},
        {"h hr hrs hour hours", 3600},    {"d day days", 24 * 3600},
        {"w week weeks", 7 * 24 * 3600},
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (is_one_of(units[i].words, unit))
            return units[i].seconds;
    }
    return 0;
}

double duration_of(const char *text)
{
    double sum = 0;
    char number[16], unit[16], *end = NULL;
    for (int length = 0; sscanf(text, " %15[0-9.] %15[A-Za-z] %n", number, unit, &length) == 2;
         text += length) {
        sum += strtod(number, &end) * seconds_in(unit);
        if (*end || !seconds_in(unit))
            break;
    }
    return *text ? 0 : sum;
}

static bool parse_replay(UNUSED const struct key *key, const char *text, void *field,
                         struct error *error)
{
    const char *rest = text;
    double seconds = 0;
    if (!take_number(&rest, true, &seconds) || *rest)
        seconds = duration_of(text);
    bool is_off = !*text || is_one_of("none no off false 0 0s", text);
    if (!is_off && (seconds < 1 || seconds > REPLAY_SECONDS_MAX))
        return fail(error, "expected none, or a time from 1s to 10min, such as 30s");
    *(int *)field = (int)ceil(seconds);
    return true;
}

static void format_replay(const void *field, char *text, size_t size)
{
    int seconds = *(const int *)field;
    text[0] = '\0';
    if (seconds)
        snprintf(text, size, "%ds", seconds);
}
const struct value_type replay_value = {parse_replay, format_replay};
