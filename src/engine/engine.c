// The engine's process: obeys the daemon's commands, and joins the capture to the streams.
#include "engine/engine.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "engine/card_player.h"
#include "engine/cursor_reporter.h"
#include "engine/fanout.h"
#include "engine/report.h"
#include "engine/selector.h"
#include "engine/share/sharer.h"
#include "engine/test_card.h"

enum {
    WITNESS_SIZE = 256
};

struct engine {
    struct engine_start start;
    struct pw_main_loop *loop;
    struct sharer sharer; // lasts as long as the process: see sharer_stop
    struct fanout *fanout;
    struct capture *capture;
    uint32_t node; // its target's id
    struct cursor_reporter cursor;
    struct spa_fraction rate;
    const char *last_refusal;
    int64_t awake_since; // the last time that heartbeats were missed, as when it was stopped
};

static void on_negotiate(void *data, uint64_t serial, const struct dmabuf_kinds *offered,
                         struct dmabuf_kinds *accepted)
{
    report_send(REPORT_NODE, 0, &serial, sizeof serial);
    fanout_negotiate(((struct engine *)data)->fanout, offered, accepted);
}

static void tell_cursor(struct engine *engine)
{
    if (engine->capture && engine->start.config.cursor && fanout_omits_cursor(engine->fanout))
        cursor_reporter_update(&engine->cursor, capture_cursor(engine->capture));
}

static void on_update(void *data, const struct capture_update *update)
{
    struct engine *engine = data;
    if (update->frame)
        cursor_reporter_take_frame(&engine->cursor, update->frame);
    fanout_take(engine->fanout, update);
    tell_cursor(engine);
}

static void on_forget(void *data, struct buffer *buffer)
{
    fanout_forget(((struct engine *)data)->fanout, buffer);
}

static void on_refused(void *data, const char *what)
{
    struct engine *engine = data;
    engine_counts.refused++;
    if (what != engine->last_refusal)
        log_warning("refused %s", what);
    engine->last_refusal = what;
}

// With nothing encoding, the next packet tells the daemon that pictures come again.
static void on_waiting(void *data, const char *reason)
{
    fanout_pause(((struct engine *)data)->fanout);
    report_text(REPORT_WAITING, 0, reason);
}

static void on_lost(void *data, const char *reason)
{
    on_waiting(data, reason);
    report_send(REPORT_LOST, 0, &((struct engine *)data)->node, sizeof(uint32_t));
}

static void on_failed(UNUSED void *data, const struct error *error)
{
    report_and_exit(REPORT_FAILED, "", error);
}

static void on_connect(UNUSED void *data)
{
    report_send(REPORT_CONNECT, 0, NULL, 0);
}

static void on_linked(UNUSED void *data)
{
    report_send(REPORT_LINKED, 0, NULL, 0);
}

static void renegotiate(void *data)
{
    capture_renegotiate(((struct engine *)data)->capture);
}

static void on_sharing(UNUSED void *data, const char *trouble)
{
    report_text(REPORT_SHARING, 0, trouble);
}

static void stop_capture(struct engine *engine)
{
    fanout_pause(engine->fanout);
    capture_destroy(engine->capture);
    engine->capture = NULL;
    cursor_reporter_finish(&engine->cursor);
}

static void start_capture(struct engine *engine, const struct capture_target *target, int history)
{
    static const struct capture_events events = {
        .negotiate = on_negotiate,
        .update = on_update,
        .forget = on_forget,
        .refused = on_refused,
        .waiting = on_waiting,
        .lost = on_lost,
        .failed = on_failed,
        .connect = on_connect,
        .linked = on_linked,
    };
    const struct config *config = &engine->start.config;
    struct capture_options options = {.target = *target,
                                      .cursor = config->cursor,
                                      .fps = engine->rate,
                                      .deep = config_codec_format(config).depth > 8};
    struct error error;
    stop_capture(engine);
    engine->node = target->id;
    fanout_set_own_size(engine->fanout, (struct size){target->own_width, target->own_height});
    engine->capture = capture_create(pw_main_loop_get_loop(engine->loop), &options, history,
                                     &events, engine, &error);
    if (!engine->capture)
        on_failed(engine, &error);
}

// Sets `*fd` to -1 if it has taken it.
static void obey(struct engine *engine, const struct command *command, int *fd)
{
    struct capture *capture = engine->capture;
    if (command->stream) {
        fanout_obey(engine->fanout, command);
        tell_cursor(engine);
    } else if (command->type == COMMAND_CAPTURE) {
        start_capture(engine, &command->target, *fd);
    } else if (command->type == COMMAND_RELEASE) {
        stop_capture(engine);
    } else if (command->type == COMMAND_RESIZE && capture) {
        capture_resize(capture, command->target.width, command->target.height);
    } else if (command->type == COMMAND_RATE) {
        engine->rate = SPA_FRACTION(command->params.fps.numerator, command->params.fps.denominator);
        if (capture)
            capture_set_rate(capture, engine->rate);
    } else if (command->type == COMMAND_CONNECTION && capture) {
        capture_connect(capture, *fd);
        *fd = -1;
    } else if (command->type == COMMAND_SCREENSHOT) {
        fanout_take_screenshot(engine->fanout, (uint32_t)command->first);
    } else if (command->type == COMMAND_READER) {
        sharer_add_reader(&engine->sharer, *fd);
        *fd = -1;
    }
}

static void on_command(void *data, int socket, UNUSED uint32_t mask)
{
    struct engine *engine = data;
    struct command command;
    CLEANUP(close_fd) int fd = -1;
    if (command_receive(socket, &command, &fd))
        obey(engine, &command, &fd);
    else
        pw_main_loop_quit(engine->loop);
}

// At shutdown every process gets it at once, and the last frame must still come out.
static void on_terminate(void *data, UNUSED int signal)
{
    pw_main_loop_quit(((struct engine *)data)->loop);
}

// Runs on the capture thread, so it also proves that this is not stuck.
static void on_heartbeat(void *data, uint64_t expirations)
{
    struct engine *engine = data;
    struct error error;
    if (expirations > SECOND / HEARTBEAT)
        engine->awake_since = clock_now();
    fanout_retry_screenshot(engine->fanout);
    if (!sharer_check(&engine->sharer, engine->awake_since, &error))
        on_failed(engine, &error);
    report_send(REPORT_ALIVE, 0, NULL, 0);
}

static void on_overdue(const char *name, int64_t since, int64_t now)
{
    struct overdue_report report = {.since = since, .now = now};
    TEXT_COPY(report.culprit, name);
    report_send(REPORT_OVERDUE, 0, &report, sizeof report);
}

static void on_hung(const char *name, const struct error *error)
{
    report_and_exit(REPORT_FAILED, name, error);
}

static bool run(struct engine *engine)
{
    struct pw_loop *loop = pw_main_loop_get_loop(engine->loop);
    struct spa_source *commands =
        pw_loop_add_io(loop, ENGINE_SOCKET, SPA_IO_IN | SPA_IO_HUP, false, on_command, engine);
    struct spa_source *heartbeat = pw_loop_add_timer(loop, on_heartbeat, engine);
    // Before any thread starts, so that all of them have it blocked.
    struct spa_source *terminate = pw_loop_add_signal(loop, SIGTERM, on_terminate, engine);
    if (!commands || !heartbeat || !terminate)
        return false;
    static const struct watchdog_events alarms = {on_overdue, on_hung};
    if (!watchdog_start(&alarms))
        on_failed(engine, &(struct error){.text = "cannot start a thread"});
    struct timespec interval = clock_timespec(HEARTBEAT);
    pw_loop_update_timer(loop, heartbeat, &interval, &interval, false);

    // A loop that no thread has entered runs its callbacks on PipeWire's data thread instead.
    pw_loop_enter(loop);
    sharer_init(&engine->sharer, &engine->start.config, on_sharing, NULL);
    engine->fanout =
        fanout_create(loop, &engine->start, &engine->sharer.retained, renegotiate, engine);
    pw_main_loop_run(engine->loop);
    stop_capture(engine);
    sharer_stop(&engine->sharer);
    fanout_destroy(engine->fanout);
    pw_loop_leave(loop);
    return true;
}

// Each is reported as it is found, since a driver may crash on the next.
static void list_formats(struct chain *chain)
{
    const struct encoder_type *encoder = chain->encoder_type;
    struct pick_report pick = {0};
    TEXT_COPY(pick.encoder, encoder->name);
    for (int i = 0; i < CODEC_FORMAT_COUNT; i++) {
        struct error unreported;
        if (encoder->find_render_node) // which is picked for one format
            chain_finish(chain);
        chain->codec_format = codec_format_at(i);
        if (test_card_prove_encoder(chain, encoder, &unreported))
            pick.formats |= codec_format_bit(codec_format_at(i));
        report_send(REPORT_PICK, 0, &pick, sizeof pick);
    }
}

// Each codec that the config asks for has to work. The pick that is reported last is `[video]`'s.
static void probe(const struct engine_start *start)
{
    const struct config *config = &start->config;
    struct codec_format codec_format = config_codec_format(config);
    enum codec codecs[3 + PUSHES_MAX];
    size_t last = 0;
    if (config->record_path[0] || config->replay_seconds)
        codecs[last++] = config_video_with(config, &config->record_video).codec;
    for (const struct push_settings *push = config->pushes; push < PUSHES_END(config); push++) {
        if (push->url[0])
            codecs[last++] = config_video_with(config, &push->video).codec;
    }
    codecs[last] = codec_format.codec;
    struct selector *selector = NEW(struct selector);
    for (size_t i = 0; i <= last; i++) {
        if (i < last && codecs[i] == codecs[last])
            continue;
        codec_format.codec = codecs[i];
        selector_init(selector, config, codec_format, &start->avoid);
        if (i == last && start->has_offer)
            selector_negotiate(selector, &start->offered);
        else if (i == last)
            selector_report_pick(selector);
        if (i == last && start->lists_formats)
            list_formats(&selector->chain);
        selector_finish(selector);
    }
    free(selector);
}

// A card that `auto` has moved on to says nothing of the first, where the frame may be waiting.
static void bear_witness(const struct engine_start *start)
{
    const struct config *config = &start->config;
    struct selector *selector = NEW(struct selector);
    struct card_player player;
    struct packet packet;
    struct error unreported;
    selector_init(selector, config, config_codec_format(config), &start->avoid);
    if (card_player_init(&player, &selector->chain, WITNESS_SIZE, WITNESS_SIZE, config->bitrate,
                         fraction_value(config->fps), &unreported) &&
        card_player_paint(&player, &player.cards[0], &unreported) &&
        card_player_encode(&player, &packet, &unreported) && !selector->chain.auto_card)
        selector_report_pick(selector);
    card_player_finish(&player);
    selector_finish(selector);
    free(selector);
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
    static struct engine engine;
    if (!tie_to_daemon() || !crash_page_open() ||
        !read_all(ENGINE_SOCKET, &engine.start, ENGINE_START_SIZE)) {
        log_error("the engine is for the daemon to start: run punktd");
        return EXIT_FAILURE;
    }
    log_set_field(LOG_INSTANCE, engine.start.instance);
    if (engine.start.probe || engine.start.is_witness) {
        (engine.start.probe ? probe : bear_witness)(&engine.start);
        return EXIT_SUCCESS;
    }
    pw_init(NULL, NULL);
    engine.loop = pw_main_loop_new(NULL);
    if (!engine.loop || !run(&engine))
        report_and_exit(
            REPORT_FAILED, "",
            &(struct error){.text = "cannot make PipeWire's loop: is PipeWire installed?"});
    pw_main_loop_destroy(engine.loop);
    pw_deinit();
    return EXIT_SUCCESS;
}
