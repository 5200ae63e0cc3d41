// subscriber SOURCE CHANNELS,MS,CONSTANT,BITRATE,UNCOUPLED,PACKETS...
//
// Subscribes once for each argument: the first at the start, and each further one from within the
// callback of the one before it. Each leaves, also from its callback, after PACKETS that are not
// silent. Those are printed as the argument's number, the time, and the Opus and samples in hex.
// The loop ends at SIGTERM.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "daemon/audio/audio.h"

struct listener {
    int number, packets_left;
    struct audio *audio;
    struct audio_params params;
    struct audio_subscriber *subscriber;
    struct listener *next; // NULL once it has subscribed
};

static void print_hex(const void *bytes, size_t size)
{
    putchar(' ');
    for (const uint8_t *byte = bytes; size--; byte++) {
        putchar_unlocked("0123456789abcdef"[*byte >> 4]);
        putchar_unlocked("0123456789abcdef"[*byte & 15]);
    }
}

static void subscribe(struct listener *listener);

static void on_packet(void *data, const struct sound_packet *packet)
{
    struct listener *listener = data;
    int count = listener->params.channels * listener->params.packet_ms * SOUND_RATE / 1000;
    bool heard = false;
    for (int i = 0; i < count; i++)
        heard |= packet->samples[i] != 0;
    if (!heard)
        return;
    printf("%d %" PRId64, listener->number, packet->time);
    print_hex(packet->opus, packet->opus_size);
    print_hex(packet->samples, count * sizeof(float));
    putchar('\n');
    fflush(stdout);

    if (listener->next)
        subscribe(listener->next);
    listener->next = NULL;
    if (--listener->packets_left == 0)
        audio_unsubscribe(listener->subscriber);
}

static void subscribe(struct listener *listener)
{
    listener->subscriber = audio_subscribe(listener->audio, &listener->params, on_packet, listener);
    if (!listener->subscriber)
        exit(1);
}

static int next_number(char **text)
{
    return (int)strtol(*text + (**text == ','), text, 10);
}

int main(int argc, char **argv)
{
    static struct listener listeners[16];
    int count = argc - 2;
    sd_event *loop;
    if (count < 1 || count > (int)ARRAY_SIZE(listeners) || sd_event_default(&loop) < 0)
        return 2;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigprocmask(SIG_BLOCK, &stop, NULL);
    sd_event_add_signal(loop, NULL, SIGTERM, NULL, NULL);
    struct audio *audio = audio_create(loop);
    audio_set_source(audio, argv[1], "");
    for (int i = 0; i < count; i++) {
        struct listener *listener = &listeners[i];
        char *text = argv[i + 2];
        *listener = (struct listener){
            .number = i, .audio = audio, .next = i + 1 < count ? listener + 1 : NULL};
        listener->params.channels = next_number(&text);
        listener->params.packet_ms = next_number(&text);
        listener->params.constant_rate = next_number(&text);
        listener->params.bitrate = next_number(&text);
        listener->params.uncoupled = next_number(&text);
        listener->packets_left = next_number(&text);
    }
    subscribe(listeners);
    return sd_event_loop(loop) < 0;
}
