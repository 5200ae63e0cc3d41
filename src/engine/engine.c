#include "engine/engine.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "engine/pipeline.h"
#include "engine/whereabouts.h"

struct engine {
    struct engine_start start;
    struct uplink uplink;
    struct pw_main_loop *loop;
    struct pipeline *pipeline;
};

static void on_order(void *data, int socket, UNUSED uint32_t mask)
{
    struct engine *engine = data;
    struct order order;
    int fd = -1;
    if (order_receive(socket, &order, &fd))
        pipeline_obey(engine->pipeline, &order, fd);
    else
        pw_main_loop_quit(engine->loop);
}

// At shutdown every process gets it at once, and the last frame must still come out.
static void on_terminate(void *data, UNUSED int signal)
{
    pw_main_loop_quit(((struct engine *)data)->loop);
}

// Runs on the capture thread, so it also proves that this is not stuck.
static void on_heartbeat(void *data, UNUSED uint64_t expirations)
{
    struct engine *engine = data;
    pipeline_check(engine->pipeline);
    uplink_send(&engine->uplink, REPORT_ALIVE, NULL, 0);
}

static bool run(struct engine *engine)
{
    struct pw_loop *loop = pw_main_loop_get_loop(engine->loop);
    struct spa_source *orders =
        pw_loop_add_io(loop, ENGINE_SOCKET, SPA_IO_IN | SPA_IO_HUP, false, on_order, engine);
    struct spa_source *heartbeat = pw_loop_add_timer(loop, on_heartbeat, engine);
    // Before any thread starts, so that all of them have it blocked.
    struct spa_source *terminate = pw_loop_add_signal(loop, SIGTERM, on_terminate, engine);
    if (!orders || !heartbeat || !terminate)
        return false;
    struct timespec interval = clock_timespec(HEARTBEAT);
    pw_loop_update_timer(loop, heartbeat, &interval, &interval, false);

    // A loop that no thread has entered runs its callbacks on PipeWire's data thread instead.
    pw_loop_enter(loop);
    engine->pipeline = pipeline_create(loop, &engine->start, &engine->uplink);
    pw_main_loop_run(engine->loop);
    pipeline_destroy(engine->pipeline);
    pw_loop_leave(loop);
    return true;
}

// Whatever ends the daemon ends the engine, even one that is stuck in a driver.
static bool tie_to_daemon(void)
{
    struct ucred daemon;
    socklen_t size = sizeof daemon;
    // Signals for the whole process group are the daemon's to act on: it stops the engine in order.
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && prctl(PR_SET_NAME, "punktd-engine") == 0 &&
           getsockopt(ENGINE_SOCKET, SOL_SOCKET, SO_PEERCRED, &daemon, &size) == 0 &&
           daemon.pid == getppid();
}

int engine_main(void)
{
    static struct engine engine = {.uplink = {ENGINE_SOCKET, PTHREAD_MUTEX_INITIALIZER}};
    if (!tie_to_daemon() || !whereabouts_share(ENGINE_WHEREABOUTS) ||
        !read_all(ENGINE_SOCKET, &engine.start, sizeof engine.start)) {
        log_error("the engine is for the daemon to start: run punktd");
        return EXIT_FAILURE;
    }
    log_set_field(LOG_INSTANCE, engine.start.instance);
    if (engine.start.probe) {
        pipeline_probe(&engine.start, &engine.uplink);
        return EXIT_SUCCESS;
    }
    pw_init(NULL, NULL);
    engine.loop = pw_main_loop_new(NULL);
    if (!engine.loop || !run(&engine))
        uplink_quit(&engine.uplink, REPORT_FAILED, "",
                    &(struct error){.text = "cannot make PipeWire's loop: is PipeWire installed?"});
    pw_main_loop_destroy(engine.loop);
    pw_deinit();
    return EXIT_SUCCESS;
}
