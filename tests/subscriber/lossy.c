// A client on a link that loses frames. It asks for what no viewer can: slices, references, BT.601
// and full range. LOSSY is "REFERENCES FIRST LAST". The files all.h264 and received.h264 get every
// frame, and those that a decoder would be given; numbers.txt gets the latter's numbers.
#include "daemon/share.h"
#include "daemon/stream/subscriber.h"

enum {
    SLICES = 4
};

struct lossy {
    struct subscriber subscriber;
    FILE *all, *received, *numbers;
    uint64_t first, last;
};

// The test sends each frame only when it has seen the last, so the report overtakes the next.
static void on_packet(void *data, const struct video_packet *packet)
{
    struct lossy *lossy = data;
    if (packet->number < lossy->first || packet->number > lossy->last) {
        fwrite(packet->data, 1, packet->size, lossy->received);
        fprintf(lossy->numbers, "%d\n", (int)packet->number);
    } else if (packet->number == lossy->last) {
        subscriber_invalidate(&lossy->subscriber, lossy->first, lossy->last);
    }
    fflush(NULL);
    fwrite(packet->data, 1, packet->size, lossy->all);
    fflush(NULL);
}

static void *create(struct host *host)
{
    struct lossy *lossy = NEW(struct lossy);
    struct stream_params params = stream_params_from(&host->config);
    char *words = getenv("LOSSY");
    if (!words)
        abort();
    params.references = (int)strtol(words, &words, 10);
    params.slices = SLICES;
    params.bt601 = params.full_range = true;
    lossy->first = strtoull(words, &words, 10);
    lossy->last = strtoull(words, &words, 10);
    lossy->all = fopen("all.h264", "we");
    lossy->received = fopen("received.h264", "we");
    lossy->numbers = fopen("numbers.txt", "we");
    lossy->subscriber = (struct subscriber){.name = "lossy",
                                            .kind = SUBSCRIBER_CONTROL,
                                            .params = params,
                                            .flow = FLOW_READY,
                                            .packet = on_packet,
                                            .data = lossy};
    subscribe(host->streams, &lossy->subscriber);
    return lossy;
}

static void destroy(void *service)
{
    struct lossy *lossy = service;
    unsubscribe(&lossy->subscriber);
    fclose(lossy->all);
    fclose(lossy->received);
    fclose(lossy->numbers);
    free(lossy);
}

static bool configure(UNUSED void *service, UNUSED const struct config *config,
                      UNUSED struct error *error)
{
    return true;
}

static bool is_active(UNUSED void *service)
{
    return true;
}

static void describe(UNUSED void *service, UNUSED json_t *status)
{
}

const struct service_type share_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
