// Streams, which put their work off for as long as CUDA's rules allow, and events.
#include "cuda.h"

#include <stdlib.h>

#define STREAM "stream"
#define EVENT "event"
#define HIGHEST_PRIORITY (-5)

struct work {
    struct work *next;
    void (*run)(void *argument);
    max_align_t argument[];
};

struct CUstream_st {
    CUcontext context;
    bool blocking; // takes turns with the default stream
    struct work *first, *last;
    uint64_t enqueued, done;
};

// A place in a stream's work. One without a stream has been reached.
struct mark {
    CUstream stream;
    uint64_t count;
};

struct CUevent_st {
    struct mark mark;
    bool polled;
};

static bool reached(struct mark mark)
{
    return !mark.stream || mark.stream->done >= mark.count;
}

static void run_to(struct mark mark)
{
    while (!reached(mark)) {
        struct work *work = mark.stream->first;
        mark.stream->first = work->next;
        if (!context_error(0))
            work->run(work->argument);
        mark.stream->done++;
        free(work);
    }
}

void stream_finish(CUstream stream)
{
    run_to((struct mark){stream, stream->enqueued});
}

void streams_finish_all(void)
{
    for (CUstream stream = NULL; (stream = handle_next(STREAM, stream));)
        stream_finish(stream);
}

CUstream stream_check(CUstream handle)
{
    CUcontext context = context_current();
    CUstream stream = handle ? handle_check(STREAM, handle, context) : context->default_stream;
    strict_note("stream=%p", (void *)handle);
    // Whatever comes next on this stream comes after the work of those it takes turns with.
    for (CUstream other = NULL; stream->blocking && (other = handle_next(STREAM, other));)
        if (other != stream && (handle ? other == context->default_stream : other->blocking))
            stream_finish(other);
    return stream;
}

void *stream_enqueue(CUstream stream, void (*run)(void *argument), size_t size)
{
    struct work *work = calloc(1, sizeof *work + size);
    REQUIRE(work, "out of memory");
    work->run = run;
    if (stream->first)
        stream->last->next = work;
    else
        stream->first = work;
    stream->last = work;
    stream->enqueued++;
    return work->argument;
}

static CUstream stream_create(CUcontext context, unsigned flags)
{
    CUstream stream = handle_create(STREAM, sizeof *stream, context);
    stream->context = context;
    stream->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    return stream;
}

static void stream_destroy(CUstream stream)
{
    // All of them, since another may be waiting for this one.
    streams_finish_all();
    for (CUevent event = NULL; (event = handle_next(EVENT, event));)
        if (event->mark.stream == stream)
            event->mark.stream = NULL;
    handle_destroy(stream);
}

void default_stream_create(CUcontext context)
{
    context->default_stream = stream_create(context, 0);
}

void default_stream_destroy(CUcontext context)
{
    stream_destroy(context->default_stream);
}

EXPORT CUresult cuCtxGetStreamPriorityRange(int *lowest, int *highest)
{
    CONTEXT_CALL();
    if (lowest)
        *lowest = 0;
    if (highest)
        *highest = HIGHEST_PRIORITY;
    strict_note("highest=%d", HIGHEST_PRIORITY);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    CONTEXT_CALL();
    *stream = stream_create(context, flags);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CONTEXT_CALL();
    REQUIRE(priority >= HIGHEST_PRIORITY && priority <= 0, "there is no priority %d", priority);
    *stream = stream_create(context, flags);
    strict_note("stream=%p flags=%u priority=%d", (void *)*stream, flags, priority);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamDestroy_v2(CUstream stream)
{
    STRICT_CALL();
    stream_destroy(handle_check(STREAM, stream, context_current()));
    return context_error(fault);
}

EXPORT CUresult cuStreamGetCtx(CUstream stream, CUcontext *owner)
{
    CONTEXT_CALL();
    *owner = stream_check(stream)->context;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuStreamSynchronize(CUstream stream)
{
    CONTEXT_CALL();
    stream_finish(stream_check(stream));
    return CUDA_SUCCESS;
}

static void run_wait(void *mark)
{
    run_to(*(struct mark *)mark);
}

EXPORT CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    CONTEXT_CALL();
    REQUIRE(flags == 0, "the flags must be 0");
    handle_check(EVENT, event, context);
    struct mark *mark = stream_enqueue(stream_check(stream), run_wait, sizeof *mark);
    *mark = event->mark;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CONTEXT_CALL();
    strict_note("flags=%u", flags);
    *event = handle_create(EVENT, sizeof **event, context);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventDestroy_v2(CUevent event)
{
    STRICT_CALL();
    handle_destroy(handle_check(EVENT, event, context_current()));
    return context_error(fault);
}

EXPORT CUresult cuEventRecord(CUevent event, CUstream stream)
{
    CONTEXT_CALL();
    handle_check(EVENT, event, context);
    stream = stream_check(stream);
    *event = (struct CUevent_st){.mark = {stream, stream->enqueued}};
    return CUDA_SUCCESS;
}

EXPORT CUresult cuEventSynchronize(CUevent event)
{
    CONTEXT_CALL();
    handle_check(EVENT, event, context);
    run_to(event->mark);
    return CUDA_SUCCESS;
}

// Work is never done at the first time of asking, and always at the second.
EXPORT CUresult cuEventQuery(CUevent event)
{
    CONTEXT_CALL();
    handle_check(EVENT, event, context);
    if (event->polled)
        run_to(event->mark);
    event->polled = true;
    return reached(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}
