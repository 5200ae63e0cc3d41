#include "base/pipewire.h"

#include <errno.h>

static int on_pipewire(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                       void *data)
{
    pw_loop_iterate((struct pw_loop *)data, 0);
    return 0;
}

void pipewire_client_close(struct pipewire_client *pipewire)
{
    sd_event_source_disable_unref(pipewire->source);
    if (pipewire->context)
        pw_context_destroy(pipewire->context);
    if (pipewire->loop) {
        pw_loop_leave(pipewire->loop);
        pw_loop_destroy(pipewire->loop);
        pw_deinit();
    }
    *pipewire = (struct pipewire_client){0};
}

bool pipewire_client_open(struct pipewire_client *pipewire, sd_event *loop, struct error *error)
{
    if (pipewire->context)
        return true;
    pw_init(NULL, NULL);
    pipewire->loop = pw_loop_new(NULL);
    if (pipewire->loop) {
        pw_loop_enter(pipewire->loop);
        pipewire->context = pw_context_new(pipewire->loop, NULL, 0);
    }
    int result = pipewire->context
                     ? sd_event_add_io(loop, &pipewire->source, pw_loop_get_fd(pipewire->loop),
                                       EPOLLIN, on_pipewire, pipewire->loop)
                     : -errno;
    if (result >= 0)
        return true;
    pipewire_client_close(pipewire);
    return fail(error, "cannot set up PipeWire's client: %s; is PipeWire installed?",
                strerror(-result));
}
