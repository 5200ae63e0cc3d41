#include "sound/client.h"

#include <errno.h>

static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                    void *data)
{
    struct client *client = data;
    pw_loop_iterate(client->loop, 0);
    return 0;
}

static int start(struct client *client, sd_event *loop)
{
    client->loop = pw_loop_new(NULL);
    if (!client->loop)
        return -errno;
    pw_loop_enter(client->loop);
    client->context = pw_context_new(client->loop, NULL, 0);
    if (!client->context)
        return -errno;
    return sd_event_add_io(loop, &client->source, pw_loop_get_fd(client->loop), EPOLLIN, on_ready,
                           client);
}

struct client *client_create(sd_event *loop, struct error *error)
{
    pw_init(NULL, NULL);
    struct client *client = NEW(struct client);
    int result = start(client, loop);
    if (result >= 0)
        return client;
    error_set(error, "cannot set up PipeWire's client: %s; is PipeWire installed?",
              strerror(-result));
    client_destroy(client);
    return NULL;
}

void client_destroy(struct client *client)
{
    if (!client)
        return;
    sd_event_source_disable_unref(client->source);
    if (client->context)
        pw_context_destroy(client->context);
    if (client->loop) {
        pw_loop_leave(client->loop);
        pw_loop_destroy(client->loop);
    }
    free(client);
    pw_deinit();
}
