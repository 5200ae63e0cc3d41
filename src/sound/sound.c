// Starts, stops and retries. That is all done from one timer, so nothing is destroyed from within
// its own event.
#include "sound/sound.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "sound/client.h"
#include "sound/graph.h"
#include "sound/packer.h"

#define RETRY_DELAY (500 * MILLISECOND)
#define UNWANTED "nothing takes sound"

struct wish {
    bool wanted;
    char name[256]; // empty: the default sink
    char socket[108];
};

struct sound {
    sd_event *loop;
    void (*packet)(void *data, const struct sound_packet *packet);
    void *data;
    struct wish wish;
    struct timer restart;
    char detail[512];

    struct client *client;
    struct graph *graph;
    struct packer *packer; // made once, so that times rise through every stop and change of source
};

static void set_detail(struct sound *sound, const char *detail)
{
    TEXT_COPY(sound->detail, detail);
    text_make_printable(sound->detail);
}

static void on_state(void *data, const char *detail)
{
    struct sound *sound = data;
    if (!sound->wish.wanted)
        return;
    char before[sizeof(sound->detail)];
    TEXT_COPY(before, sound->detail);
    set_detail(sound, detail);
    if (strcmp(before, sound->detail) != 0)
        log_info("sound: %s", sound->detail);
}

static void on_broken(void *data, const char *detail)
{
    struct sound *sound = data;
    on_state(sound, detail);
    timer_start(&sound->restart, RETRY_DELAY);
}

static void on_chunk(void *data, const struct chunk *chunk)
{
    struct sound *sound = data;
    if (sound->wish.wanted)
        packer_add(sound->packer, chunk);
}

static const struct graph_events graph_events = {on_chunk, on_state, on_broken};

static bool start(struct sound *sound, struct error *error)
{
    if (!sound->packer && !(sound->packer = packer_create(sound->packet, sound->data, error)))
        return false;
    if (!sound->client && !(sound->client = client_create(sound->loop, error)))
        return false;
    sound->graph = graph_create(sound->client->context, sound->wish.socket, sound->wish.name,
                                &graph_events, sound, error);
    return sound->graph != NULL;
}

static void restart(void *data)
{
    struct sound *sound = data;
    graph_destroy(sound->graph);
    sound->graph = NULL;

    struct error error;
    if (!sound->wish.wanted) {
        client_destroy(sound->client);
        sound->client = NULL;
    } else if (!start(sound, &error)) {
        on_broken(sound, error.text);
    }
}

struct sound *sound_create(sd_event *loop,
                           void (*packet)(void *data, const struct sound_packet *packet),
                           void *data)
{
    struct sound *sound = NEW(struct sound);
    *sound = (struct sound){loop, packet, data, .detail = UNWANTED};
    timer_init(&sound->restart, loop, restart, sound);
    return sound;
}

void sound_destroy(struct sound *sound)
{
    if (!sound)
        return;
    graph_destroy(sound->graph);
    client_destroy(sound->client);
    packer_destroy(sound->packer);
    timer_finish(&sound->restart);
    free(sound);
}

static const char *why_not(const char *source, const char *pipewire_socket)
{
    if (!source)
        return UNWANTED;
    if (strcmp(source, "none") == 0)
        return "turned off in the config";
    return pipewire_socket ? NULL : "waiting for the desktop";
}

void sound_follow(struct sound *sound, const char *source, const char *pipewire_socket)
{
    const char *reason = why_not(source, pipewire_socket);
    struct wish wish = {.wanted = !reason};
    if (wish.wanted) {
        TEXT_COPY(wish.name, strcmp(source, "auto") == 0 ? "" : source);
        TEXT_COPY(wish.socket, pipewire_socket);
    } else {
        set_detail(sound, reason);
    }
    if (memcmp(&wish, &sound->wish, sizeof(wish)) == 0)
        return;
    if (wish.wanted)
        set_detail(sound, "connecting to PipeWire");
    sound->wish = wish;
    timer_start(&sound->restart, 0);
}

const char *sound_detail(const struct sound *sound)
{
    return sound->detail;
}
