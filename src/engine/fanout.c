// The first stream to start has the route opened to suit its encoder, with a frame at hand to try
// one after another. Later ones take the route as it is, and the picture that it retains.
#include "engine/fanout.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/watchdog.h"
#include "encode/levels.h"
#include "engine/encode_loop.h"
#include "engine/report.h"
#include "engine/screenshot.h"
#include "engine/selector.h"

struct branch {
    struct fanout *fanout;
    struct branch *next;
    struct command stream; // as it was opened, with its present pace and next number
    bool is_closed;        // by the daemon; its thread is on its way out

    struct chain chain;       // has a canvas while the stream runs
    struct encode_loop *loop; // likewise, unless it is raw
    int newest;               // a raw stream's slot
    struct skip_list skipped;
    bool is_provisional; // it was alone, but had no frame with which to choose the route
};

struct fanout {
    struct pw_loop *loop;
    struct retained *retained;
    void (*renegotiate)(void *data);
    void *data;
    struct spa_source *wake, *recheck;

    struct selector selector;
    struct branch *branches; // oldest first

    struct size own_size;
    bool has_picture; // the route retains the source's; the next three are of that
    struct size size;
    enum colour_matrix matrix;
    struct cursor cursor;

    struct frame_times times; // of what is being painted
    bool has_painted;
    uint32_t screenshot; // the number of one that is still to be taken, or 0
};

#define FOR_EACH(branch, fanout) \
    for (struct branch * (branch) = (fanout)->branches; branch; (branch) = (branch)->next)

static struct converter *converter_of(const struct fanout *fanout)
{
    return fanout->selector.chain.converter;
}

static const char *route_name(const struct fanout *fanout)
{
    return converter_of(fanout) ? converter_route(converter_of(fanout))->type->name : "";
}

static struct slot_format format_for(const struct branch *branch)
{
    const struct fanout *fanout = branch->fanout;
    const struct stream_params *params = &branch->stream.params;
    struct size size = params->keeps_size ? fanout->own_size : params->size;
    size = size.width ? size : fanout->size;
    bool is_601 = params->bt601 && fanout->matrix == MATRIX_BT709;
    return (struct slot_format){
        .width = align_down(size.width, 2),
        .height = align_down(size.height, 2),
        .depth = params->codec_format.depth,
        .full_chroma = params->codec_format.full_chroma,
        .matrix = is_601 ? MATRIX_BT601 : fanout->matrix,
        .full_range = params->full_range,
    };
}

static int claim(void *data)
{
    struct branch *branch = data;
    if (branch->loop)
        return encode_loop_claim(branch->loop);
    branch->newest = (branch->newest + 1) % SLOT_COUNT;
    retained_claim(branch->fanout->retained, &canvas_slots(branch->chain.canvas)[branch->newest]);
    return branch->newest;
}

static void publish(void *data, int slot, const struct region *changed)
{
    struct branch *branch = data;
    struct fanout *fanout = branch->fanout;
    struct frame_times times = fanout->times;
    times.painted = times.arrived ? clock_now() : 0;
    fanout->has_painted = true;
    if (branch->loop)
        encode_loop_publish(branch->loop, changed, &times);
    else
        retained_publish(fanout->retained,
                         (struct retained_picture){&canvas_slots(branch->chain.canvas)[slot],
                                                   branch->chain.cuda,
                                                   times.drawn ? times.drawn : clock_now()});
}

static void schedule_recheck(struct fanout *fanout)
{
    int64_t deadline = fanout->has_picture ? converter_deadline(converter_of(fanout)) : NEVER;
    struct timespec time = clock_timespec(deadline == NEVER ? 0 : deadline);
    pw_loop_update_timer(fanout->loop, fanout->recheck, &time, NULL, true);
}

static void try_screenshot(struct fanout *fanout)
{
    struct snapshot snapshot;
    struct error error;
    if (!fanout->screenshot || !fanout->has_picture || screenshot_is_busy() ||
        !converter_prepare_snapshot(converter_of(fanout)))
        return;
    crash_page_enter(route_name(fanout));
    if (!converter_take_snapshot(converter_of(fanout), &snapshot, &error) ||
        !screenshot_send(&snapshot, fanout->screenshot, &error))
        report_and_exit(REPORT_FAILED, "", &error);
    crash_page_enter("");
    fanout->screenshot = 0;
}

// With no update, it paints the retained picture for a canvas that is new.
static void paint(struct fanout *fanout, const struct capture_update *update)
{
    struct error error;
    fanout->times = (struct frame_times){update ? update->drawn : 0, update ? update->arrived : 0};
    crash_page_enter(route_name(fanout));
    if (update && fanout->has_picture)
        watchdog_begin_frame(route_name(fanout), NEVER);
    if (!converter_update(converter_of(fanout), update ? update->frame : NULL, &fanout->cursor,
                          &error))
        report_and_exit(REPORT_FAILED, route_name(fanout), &error);
    crash_page_enter("");
    fanout->has_picture = true;
    schedule_recheck(fanout);
    try_screenshot(fanout);
}

static void on_recheck(void *data, UNUSED uint64_t expirations)
{
    struct fanout *fanout = data;
    struct error error;
    int64_t now = clock_now();
    fanout->times = (struct frame_times){now, now};
    crash_page_enter(route_name(fanout));
    watchdog_begin_frame(route_name(fanout), NEVER);
    if (fanout->has_picture && converter_deadline(converter_of(fanout)) <= now &&
        !converter_recheck(converter_of(fanout), &error))
        report_and_exit(REPORT_FAILED, route_name(fanout), &error);
    crash_page_enter("");
    schedule_recheck(fanout);
    try_screenshot(fanout);
}

static void wake_capture_thread(void *data)
{
    struct fanout *fanout = data;
    pw_loop_signal_event(fanout->loop, fanout->wake);
}

static void stop(struct branch *branch)
{
    if (!branch->chain.converter)
        return;
    crash_page_enter(branch->chain.encoder_type->name);
    if (branch->loop)
        branch->stream.first = encode_loop_destroy(branch->loop);
    else
        retained_withdraw(branch->fanout->retained);
    branch->loop = NULL;
    crash_page_enter(route_name(branch->fanout));
    chain_finish(&branch->chain);
    crash_page_enter("");
}

// Gives the stream a canvas on the open route, and a loop that has yet to be started.
static bool attach(struct branch *branch, const struct encoder_type *encoder, struct error *error)
{
    struct fanout *fanout = branch->fanout;
    const struct stream_params *params = &branch->stream.params;
    chain_borrow_route(&branch->chain, &fanout->selector.chain, encoder, params->codec_format);
    if (!params->raw)
        branch->loop = encode_loop_create(&(struct encode_loop_options){
            &branch->chain, &branch->stream, wake_capture_thread, fanout});
    crash_page_enter(route_name(fanout));
    struct canvas_options options = {format_for(branch), params->cursor, claim, publish, branch};
    if (chain_set_canvas(&branch->chain, options, error))
        return true;
    stop(branch);
    return false;
}

// Once its canvas has been painted.
static void launch(struct branch *branch, const struct skip_list *skipped)
{
    struct slot_format format = chain_format(&branch->chain).picture;
    struct choice_report choice = {
        .width = format.width, .height = format.height, .skipped = *skipped};
    TEXT_COPY(choice.route, route_name(branch->fanout));
    TEXT_COPY(choice.device, chain_route(&branch->chain)->device);
    TEXT_COPY(choice.encoder, branch->loop ? branch->chain.encoder_type->name : "");
    if (branch->loop)
        encode_loop_start(branch->loop, &choice);
    else
        report_send(REPORT_CHOICE, branch->stream.stream, &choice, sizeof choice);
}

static void refuse(struct branch *branch, const struct error *error)
{
    report_text(REPORT_REFUSED, branch->stream.stream, error->text);
    branch->is_closed = true;
    wake_capture_thread(branch->fanout);
}

// Sends the frame through the selector's route and encoder, and tells it of what fails.
static bool try_first(struct branch *branch, const struct capture_update *update)
{
    struct fanout *fanout = branch->fanout;
    struct selector *selector = &fanout->selector;
    struct error error;
    // Before memory is taken for pictures of that size.
    if (!branch->stream.params.raw && !levels_allow_size(&selector->format, &error)) {
        selector_reject_encoder(selector, &error);
        return false;
    }
    crash_page_enter(route_name(fanout));
    if (!converter_import(converter_of(fanout), update->frame->buffer, &error)) {
        selector_reject_import(selector, update->frame->buffer, &error);
        return false;
    }
    if (!attach(branch, selector->chain.encoder_type, &error)) {
        selector_reject_route(selector, &error);
        return false;
    }
    paint(fanout, update);
    launch(branch, &selector->skipped);
    if (!branch->loop)
        return true;
    crash_page_enter(selector->chain.encoder_type->name);
    encode_loop_wait_for_start(branch->loop);
    if (encode_loop_state(branch->loop) == LOOP_RUNNING)
        return true;
    error = *encode_loop_failure(branch->loop);
    stop(branch);
    fanout->has_picture = false;
    selector_reject_encoder(selector, &error);
    return false;
}

// Returns false if the source has to be asked for another kind of buffer.
static bool start_first(struct branch *branch, const struct capture_update *update)
{
    struct fanout *fanout = branch->fanout;
    struct error error;
    struct video_format format = {branch->stream.params.codec_format.codec, format_for(branch)};
    bool usable = true;
    report_send(REPORT_BUSY, 0, NULL, 0);
    fanout->has_picture = branch->is_provisional = false;
    do {
        if (!selector_pick(&fanout->selector, update->frame->buffer, &format, &usable, &error)) {
            refuse(branch, &error);
            break;
        }
    } while (usable && !try_first(branch, update));
    crash_page_enter("");
    return usable;
}

// Tries the next encoder that is not on the stream's list. on_wake hears how that went.
static void start_beside(struct branch *branch)
{
    struct fanout *fanout = branch->fanout;
    struct error error;
    const struct encoder_type *encoder =
        branch->stream.params.raw
            ? fanout->selector.chain.encoder_type
            : selector_next_encoder(&fanout->selector, &branch->skipped, &error);
    if (encoder && !branch->stream.params.raw &&
        !selector_route_can_feed(&fanout->selector, encoder)) {
        fanout_pause(fanout);
        fanout->renegotiate(fanout->data);
    } else if (encoder && attach(branch, encoder, &error)) {
        paint(fanout, NULL);
        launch(branch, &branch->skipped);
    } else {
        refuse(branch, &error);
    }
}

static bool is_due(const struct branch *branch)
{
    return !branch->is_closed && !branch->chain.converter;
}

static int count_running(const struct fanout *fanout)
{
    int count = 0;
    FOR_EACH (branch, fanout)
        count += branch->chain.converter != NULL;
    return count;
}

// One at a time, oldest first, and not while another is on its way out: the encoder may have one
// session left.
static void start_others(struct fanout *fanout)
{
    FOR_EACH (branch, fanout) {
        if (branch->loop && encode_loop_state(branch->loop) != LOOP_RUNNING)
            return;
    }
    FOR_EACH (branch, fanout) {
        if (!is_due(branch) || !fanout->has_picture)
            continue;
        branch->is_provisional = count_running(fanout) == 0;
        branch->skipped =
            selector_skipped_for(&fanout->selector, branch->stream.params.codec_format);
        start_beside(branch);
        if (branch->loop)
            return;
    }
}

// An encode thread has started or ended.
static void on_wake(void *data, UNUSED uint64_t count)
{
    struct fanout *fanout = data;
    for (struct branch **link = &fanout->branches, *branch; (branch = *link);) {
        bool has_ended = branch->loop && encode_loop_state(branch->loop) == LOOP_ENDED;
        if (branch->is_closed && (has_ended || !branch->loop)) {
            stop(branch);
            *link = branch->next;
            free(branch);
            continue;
        }
        if (has_ended) {
            skip_set(&branch->skipped, branch->chain.encoder_type->name,
                     encode_loop_failure(branch->loop)->text);
            stop(branch);
            start_beside(branch);
        }
        link = &branch->next;
    }
    start_others(fanout);
}

static bool route_takes(struct fanout *fanout, struct buffer *buffer)
{
    struct converter *converter = converter_of(fanout);
    struct error tried_again_later;
    crash_page_enter(route_name(fanout));
    bool takes = converter &&
                 converter_route(converter)->type->takes_dmabufs == (buffer->plane_count > 0) &&
                 converter_import(converter, buffer, &tried_again_later);
    crash_page_enter("");
    return takes;
}

// Stops the streams that cannot go on with a frame like this.
static void take_source(struct fanout *fanout, const struct frame *frame)
{
    struct view view = view_of(frame, 0, 0);
    fanout->size = (struct size){view.width, view.height};
    fanout->matrix = frame->buffer->matrix;
    if (fanout->has_picture && !route_takes(fanout, frame->buffer))
        fanout_pause(fanout);
    FOR_EACH (branch, fanout) {
        if (!branch->chain.converter)
            continue;
        struct video_format made = chain_format(&branch->chain);
        struct video_format wanted = {made.codec, format_for(branch)};
        bool wants_route = branch->is_provisional && count_running(fanout) == 1 &&
                           branch->chain.encoder_type != fanout->selector.chain.encoder_type;
        if (wants_route || !video_format_equal(&made, &wanted))
            stop(branch);
    }
}

void fanout_take(struct fanout *fanout, const struct capture_update *update)
{
    fanout->cursor = *update->cursor;
    fanout->has_painted = false;
    if (!update->frame) {
        if (fanout->has_picture)
            paint(fanout, update);
        engine_counts.captured += fanout->has_painted;
        return;
    }
    engine_counts.captured++;
    take_source(fanout, update->frame);
    bool is_painted = false;
    FOR_EACH (branch, fanout) {
        if (!is_due(branch) || count_running(fanout))
            continue;
        if (!start_first(branch, update)) {
            fanout->renegotiate(fanout->data);
            return;
        }
        is_painted = fanout->has_picture;
    }
    // With no stream too, for the next that is opened.
    if (!is_painted && (fanout->has_picture || route_takes(fanout, update->frame->buffer)))
        paint(fanout, update);
    start_others(fanout);
}

void fanout_pause(struct fanout *fanout)
{
    FOR_EACH (branch, fanout)
        stop(branch);
    fanout->has_picture = false;
}

void fanout_negotiate(struct fanout *fanout, const struct dmabuf_kinds *offered,
                      struct dmabuf_kinds *accepted)
{
    report_send(REPORT_BUSY, 0, NULL, 0);
    fanout_pause(fanout);
    selector_negotiate(&fanout->selector, offered);
    *accepted = fanout->selector.accepted;
}

void fanout_forget(struct fanout *fanout, struct buffer *buffer)
{
    if (converter_of(fanout))
        converter_forget(converter_of(fanout), buffer);
    schedule_recheck(fanout);
}

void fanout_obey(struct fanout *fanout, const struct command *command)
{
    struct branch **link = &fanout->branches;
    while (*link && ((*link)->is_closed || (*link)->stream.stream != command->stream))
        link = &(*link)->next;
    struct branch *branch = *link;
    if (!branch && command->type == COMMAND_OPEN) {
        *link = NEW(struct branch);
        (*link)->fanout = fanout;
        (*link)->stream = *command;
        on_wake(fanout, 0);
    } else if (branch && command->type == COMMAND_CLOSE) {
        branch->is_closed = true;
        if (branch->loop)
            encode_loop_stop(branch->loop);
        on_wake(fanout, 0);
    } else if (branch && command->type != COMMAND_OPEN) {
        if (command->type == COMMAND_PACE)
            branch->stream.pace = command->pace;
        if (branch->loop)
            encode_loop_obey(branch->loop, command);
    }
}

void fanout_take_screenshot(struct fanout *fanout, uint32_t number)
{
    fanout->screenshot = number;
    try_screenshot(fanout);
}

void fanout_retry_screenshot(struct fanout *fanout)
{
    try_screenshot(fanout);
}

void fanout_set_own_size(struct fanout *fanout, struct size size)
{
    fanout->own_size = size;
}

bool fanout_omits_cursor(const struct fanout *fanout)
{
    FOR_EACH (branch, fanout) {
        if (!branch->is_closed && !branch->stream.params.cursor)
            return true;
    }
    return false;
}

struct fanout *fanout_create(struct pw_loop *loop, const struct engine_start *start,
                             struct retained *retained, void (*renegotiate)(void *data), void *data)
{
    struct fanout *fanout = NEW(struct fanout);
    fanout->loop = loop;
    fanout->retained = retained;
    fanout->renegotiate = renegotiate;
    fanout->data = data;
    fanout->wake = pw_loop_add_event(loop, on_wake, fanout);
    fanout->recheck = pw_loop_add_timer(loop, on_recheck, fanout);
    if (!fanout->wake || !fanout->recheck)
        report_and_exit(REPORT_FAILED, "",
                        &(struct error){.text = "there are too many open files"});
    selector_init(&fanout->selector, &start->config, config_codec_format(&start->config),
                  &start->avoid);
    return fanout;
}

void fanout_destroy(struct fanout *fanout)
{
    fanout_pause(fanout);
    for (struct branch *branch; (branch = fanout->branches);) {
        fanout->branches = branch->next;
        free(branch);
    }
    selector_finish(&fanout->selector);
    pw_loop_destroy_source(fanout->loop, fanout->wake);
    pw_loop_destroy_source(fanout->loop, fanout->recheck);
    free(fanout);
}
