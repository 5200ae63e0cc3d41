#include "daemon/audio/microphone.h"

#include <errno.h>
#include <opus.h>
#include <spa/param/audio/format-utils.h>
#include <spa/utils/result.h>

#include "base/log.h"
#include "base/pipewire.h"
#include "base/text.h"
#include "daemon/audio/jitter_buffer.h"

#define RETRY_DELAY (500 * MILLISECOND)

enum {
    PACKET_FRAMES_MAX = SOUND_RATE * 120 / 1000, // as Opus has it
    USUAL_CYCLE = 1024,
    // A client that sends more than this many times real time costs no more decoding than that.
    SPEED_MAX = 8,
};

struct microphone {
    sd_event *loop;
    const struct audio *audio;
    OpusDecoder *decoder;
    struct jitter_buffer buffer;
    int64_t decoded_until;

    struct pipewire_client pipewire;
    struct pw_core *core;
    struct pw_stream *stream;
    struct spa_hook listener;
    char socket[108];
    bool is_broken;
    int64_t next_try;
    struct error trouble;
};

// On the data thread.
static void on_process(void *data)
{
    struct microphone *microphone = data;
    struct pw_buffer *buffer = pw_stream_dequeue_buffer(microphone->stream);
    if (!buffer)
        return;
    struct spa_data *block = buffer->buffer->datas;
    uint64_t room = block->data ? block->maxsize / sizeof(float) : 0;
    int count = (int)SPA_MIN(buffer->requested ? buffer->requested : USUAL_CYCLE, room);
    if (count)
        jitter_buffer_read(&microphone->buffer, block->data, count, clock_now());
    *block->chunk = (struct spa_chunk){.size = count * sizeof(float), .stride = sizeof(float)};
    pw_stream_queue_buffer(microphone->stream, buffer);
}

static void set_trouble(struct microphone *microphone, const char *text)
{
    if (*text && strcmp(text, microphone->trouble.text) != 0)
        log_warning("a viewer's microphone is left out: %s", text);
    error_set(&microphone->trouble, "%s", text);
}

static void on_state_changed(void *data, UNUSED enum pw_stream_state old,
                             enum pw_stream_state state, UNUSED const char *error)
{
    struct microphone *microphone = data;
    microphone->is_broken = state == PW_STREAM_STATE_ERROR || state == PW_STREAM_STATE_UNCONNECTED;
    if (state == PW_STREAM_STATE_PAUSED)
        set_trouble(microphone, "");
}

static const struct pw_stream_events stream_events = {
    PW_VERSION_STREAM_EVENTS, .state_changed = on_state_changed, .process = on_process};

// Its priority is above a sound card's: whoever turns it on is not in that room. A default that the
// user has chosen still wins. The group is that of PipeWire's timer: else, with no sound card
// running, PipeWire 0.3 lets the screen's frames drive it, and a still screen stops it.
static int connect_stream(struct microphone *microphone)
{
    microphone->stream =
        pw_stream_new(microphone->core, "punktd",
                      pw_properties_new(PW_KEY_MEDIA_TYPE, "Audio", PW_KEY_MEDIA_CLASS,
                                        "Audio/Source", PW_KEY_NODE_NAME, "punktd-microphone",
                                        PW_KEY_NODE_DESCRIPTION, "Viewer's microphone",
                                        PW_KEY_NODE_VIRTUAL, "true", PW_KEY_PRIORITY_SESSION,
                                        "3000", PW_KEY_NODE_GROUP, "pipewire.dummy", NULL));
    if (!microphone->stream)
        return -errno;
    pw_stream_add_listener(microphone->stream, &microphone->listener, &stream_events, microphone);
    uint8_t bytes[1024];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(bytes, sizeof bytes);
    struct spa_audio_info_raw raw = {.format = SPA_AUDIO_FORMAT_F32,
                                     .rate = SOUND_RATE,
                                     .channels = 1,
                                     .position = {SPA_AUDIO_CHANNEL_MONO}};
    const struct spa_pod *format = spa_format_audio_raw_build(&builder, SPA_PARAM_EnumFormat, &raw);
    return pw_stream_connect(microphone->stream, PW_DIRECTION_OUTPUT, PW_ID_ANY,
                             PW_STREAM_FLAG_MAP_BUFFERS | PW_STREAM_FLAG_RT_PROCESS, &format, 1);
}

static void disconnect(struct microphone *microphone)
{
    if (microphone->stream)
        pw_stream_destroy(microphone->stream);
    if (microphone->core)
        pw_core_disconnect(microphone->core);
    microphone->stream = NULL;
    microphone->core = NULL;
    microphone->is_broken = false;
    // Its reader has gone with the stream, and the next source must not play what this one left.
    memset(&microphone->buffer, 0, sizeof microphone->buffer);
}

static bool connect_source(struct microphone *microphone, const char *socket, struct error *error)
{
    if (!socket)
        return fail(error, "there is no desktop");
    if (!pipewire_client_open(&microphone->pipewire, microphone->loop, error))
        return false;
    TEXT_COPY(microphone->socket, socket);
    microphone->core = pw_context_connect(
        microphone->pipewire.context,
        socket[0] ? pw_properties_new(PW_KEY_REMOTE_NAME, socket, NULL) : NULL, 0);
    int result = microphone->core ? connect_stream(microphone) : -errno;
    if (result >= 0)
        return true;
    disconnect(microphone);
    return fail(error, "the desktop's PipeWire cannot be reached: %s", spa_strerror(result));
}

// The source outlasts a desktop's session, as the programs that record from it may.
static void keep_source(struct microphone *microphone, int64_t now)
{
    const char *socket = audio_socket(microphone->audio);
    if (microphone->is_broken || (socket && strcmp(socket, microphone->socket) != 0))
        disconnect(microphone);
    if (microphone->stream || now < microphone->next_try)
        return;
    microphone->next_try = now + RETRY_DELAY;
    struct error error;
    if (!connect_source(microphone, socket, &error))
        set_trouble(microphone, error.text);
}

void microphone_play(struct microphone *microphone, const void *packet, size_t size)
{
    int64_t now = clock_now();
    keep_source(microphone, now);
    if (size > INT32_MAX || microphone->decoded_until > now + SECOND / SPEED_MAX)
        return;
    float samples[PACKET_FRAMES_MAX];
    int count = opus_decode_float(microphone->decoder, packet, (opus_int32)size, samples,
                                  PACKET_FRAMES_MAX, 0);
    if (count <= 0)
        return;
    microphone->decoded_until =
        later(microphone->decoded_until, now) + count * SECOND / SOUND_RATE / SPEED_MAX;
    jitter_buffer_write(&microphone->buffer, samples, count);
}

const char *microphone_trouble(const struct microphone *microphone)
{
    return microphone->trouble.text;
}

struct microphone *microphone_create(sd_event *loop, const struct audio *audio)
{
    struct microphone *microphone = NEW(struct microphone);
    microphone->loop = loop;
    microphone->audio = audio;
    microphone->decoder = allocate(opus_decoder_get_size(1));
    opus_decoder_init(microphone->decoder, SOUND_RATE, 1);
    return microphone;
}

void microphone_destroy(struct microphone *microphone)
{
    if (!microphone)
        return;
    disconnect(microphone);
    pipewire_client_close(&microphone->pipewire);
    free(microphone->decoder);
    free(microphone);
}
