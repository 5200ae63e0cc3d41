// What every encoder promises, judged by FFmpeg's decoder. TEST_ENCODER names another encoder than
// `software`: tests/e2e/test_encoder_promises.py runs those over their stand-ins, and
// test_real_encoders.py, with TEST_REAL_DRIVER, over the machine's own drivers.
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "cuda/memory.h"
#include "encode/references.h"
#include "unit.h"

#if HAVE_FFMPEG
#include "encode/vaapi_device.h"
#include "ffmpeg/ffmpeg.h"

enum {
    WIDTH = 256,
    HEIGHT = 192,
    BITRATE = 20 * 1000 * 1000,
    FPS = 60,
};

static const struct encoder_type *type = &software_encoder;
static struct cuda *cuda;
static char render_node[64];
static bool is_real; // the driver: what it may do in its own way is not held against it

struct decoder {
    AVCodecContext *context;
    AVFrame *frame;
};

// An encoder of a texture that scrolls, and a decoder that gets all of its packets.
struct stream {
    struct encoder_options options;
    struct slot host, device;
    void *encoder;
    uint64_t number;
    int seed;
    struct packet packet;
    struct decoder decoder;
};

static void decoder_init(struct decoder *decoder, enum codec codec)
{
    static const enum AVCodecID ids[] = {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_AV1};
    assert_works(ffmpeg_load(&error));
    decoder->context = ff.avcodec_alloc_context3(ff.avcodec_find_decoder(ids[codec]));
    decoder->frame = ff.av_frame_alloc();
    assert_works(FFMPEG_CALL(&error, avcodec_open2, decoder->context, NULL, NULL));
}

static void decoder_finish(struct decoder *decoder)
{
    ff.avcodec_free_context(&decoder->context);
    ff.av_frame_free(&decoder->frame);
}

// The picture has to come at once.
static void decode(struct decoder *decoder, const struct packet *packet)
{
    AVPacket *copy = ff.av_packet_alloc();
    ff.av_new_packet(copy, (int)packet->size);
    memcpy(copy->data, packet->data, packet->size);
    assert_works(FFMPEG_CALL(&error, avcodec_send_packet, decoder->context, copy) &&
                 FFMPEG_CALL(&error, avcodec_receive_frame, decoder->context, decoder->frame));
    ff.av_packet_free(&copy);
}

static void stream_finish(struct stream *stream)
{
    if (stream->encoder)
        type->destroy(stream->encoder);
    decoder_finish(&stream->decoder);
    if (cuda)
        cuda_slot_finish(&stream->device);
    free(stream->host.host);
}

// Needs finishing even after a failure. A size of 0 is the usual one.
static bool stream_init(struct stream *stream, struct encoder_options options,
                        struct slot_format format, struct error *error)
{
    format.width = format.width ? format.width : WIDTH;
    format.height = format.height ? format.height : HEIGHT;
    format.depth = 8;
    struct slot_layout layout = slot_layout_for(format, cuda ? SLOT_CUDA : SLOT_HOST);
    *stream = (struct stream){.options = options, .device = {SLOT_CUDA, layout}};
    assert_true(host_slot_init(&stream->host, &layout));
    if (cuda)
        assert_true(cuda_enter(cuda, error) && cuda_slot_init(&stream->device, error));
    decoder_init(&stream->decoder, options.codec);
    stream->options.slots = cuda ? &stream->device : &stream->host;
    stream->options.slot_count = 1;
    stream->options.cuda = cuda;
    stream->options.render_node = render_node;
    stream->options.bitrate = options.bitrate ? options.bitrate : BITRATE;
    stream->options.fps = FPS;
    stream->encoder = type->create(&stream->options, error);
    return stream->encoder;
}

static uint8_t texture(const struct stream *stream, int x, int y)
{
    uint64_t seed = (x / 8 + 1) * 1000003U + y / 8 * 7919 + stream->seed;
    random_word(&seed);
    return (uint8_t)random_int(&seed, 32, 224);
}

static void paint(struct stream *stream, int scroll)
{
    const struct slot_layout *layout = &stream->host.layout;
    int rows = layout_total_rows(layout);
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < layout->format.width; x++)
            stream->host.host[y * layout->pitch + x] = texture(stream, x, y + scroll);
    }
    if (cuda)
        assert_works(cuda_copy(cuda->stream, cuda_slot_surface(&stream->device),
                               cuda_slot_surface(&stream->host),
                               (struct rect){0, 0, layout->format.width, rows}, &error) &&
                     cuda_slot_written(cuda, &stream->device, &error));
}

// Encodes and decodes the slot. Returns the PSNR of its luma.
static double send_slot(struct stream *stream, struct encode_job job)
{
    const struct slot_layout *layout = &stream->host.layout;
    struct rect picture = {0, 0, layout->format.width, layout->format.height};
    struct region changed = {!job.sharpen, {rect_align(picture, TILE)}};
    job.number = stream->number++;
    job.changed = &changed;
    job.keyframe |= job.number == 0;
    job.bitrate = stream->options.bitrate;
    job.fps = FPS;
    job.budget = job.bitrate / (job.sharpen ? 10 : FPS);
    assert_works(type->encode(stream->encoder, &job, &stream->packet, &error));
    decode(&stream->decoder, &stream->packet);

    const AVFrame *frame = stream->decoder.frame;
    double squares = 0;
    for (int y = 0; y < picture.height; y++) {
        for (int x = 0; x < picture.width; x++) {
            int off = frame->data[0][y * frame->linesize[0] + x] -
                      stream->host.host[y * layout->pitch + x];
            squares += off * off;
        }
    }
    return 10 * log10(255.0 * 255 * picture.width * picture.height / squares);
}

// Scrolls a little. The decoder has to show that.
static void advance(struct stream *stream, bool keyframe)
{
    keyframe |= stream->number == 0;
    paint(stream, 2 * (int)stream->number);
    assert_true(send_slot(stream, (struct encode_job){.keyframe = keyframe}) > 33);
    assert_int_equal(stream->packet.keyframe, keyframe);
}

// Of those that the encoder has, where that depends on its driver.
static int codec_count(void)
{
    const char *count = getenv("TEST_CODECS");
    return count ? (int)strtol(count, NULL, 10) : CODEC_COUNT;
}

static int count_h264_slices(const struct packet *packet)
{
    int count = 0;
    for (const uint8_t *at = packet->data; at + 3 < packet->data + packet->size; at++)
        count += memcmp(at, "\0\0\1", 3) == 0 && (at[3] & 31) <= 5;
    return count;
}

// Sends `count` frames to a viewer, which must then see exactly what a decoder of all frames does.
static void deliver(struct stream *stream, struct decoder *viewer, int count, bool keyframe)
{
    for (int i = 0; i < count; i++) {
        advance(stream, keyframe && i == 0);
        decode(viewer, &stream->packet);
        const AVFrame *seen = viewer->frame, *wanted = stream->decoder.frame;
        for (int plane = 0; plane < 3; plane++) {
            for (int y = 0; y < HEIGHT >> !!plane; y++)
                assert_memory_equal(seen->data[plane] + (ptrdiff_t)y * seen->linesize[plane],
                                    wanted->data[plane] + (ptrdiff_t)y * wanted->linesize[plane],
                                    WIDTH >> !!plane);
        }
    }
}

// Returns whether the encoder can go on without a keyframe.
static bool lose(struct stream *stream, int count)
{
    uint64_t first = stream->number;
    for (int i = 0; i < count; i++)
        advance(stream, false);
    return type->invalidate && type->invalidate(stream->encoder, first);
}

static void *run_beside_others(void *data)
{
    static atomic_int started;
    struct stream stream;
    int index = started++;
    assert_works(stream_init(&stream, (struct encoder_options){.codec = index % codec_count()},
                             (struct slot_format){WIDTH + 32 * index}, &error));
    stream.seed = index;
    pthread_barrier_wait(data);
    for (int i = 0; i < 4 + 4 * index; i++)
        advance(&stream, false);
    stream_finish(&stream);
    return NULL;
}

#if HAVE_X264
// Runs of each length, so that frame_num wraps at every place. A second encoder makes no repeats.
static void check_repeats(struct slot_format format)
{
    struct stream with, without;
    assert_works(stream_init(&with, (struct encoder_options){0}, format, &error));
    assert_works(stream_init(&without, (struct encoder_options){0}, format, &error));
    for (int run = 0; run < 40; run++) {
        struct encode_job job = {.keyframe = run == 20};
        paint(&with, 2 * run);
        paint(&without, 2 * run);
        assert_true(send_slot(&with, job) == send_slot(&without, job));
        for (int i = 0; i < run; i++) {
            assert_true(type->repeat(with.encoder, with.number++, &with.packet));
            decode(&with.decoder, &with.packet);
        }
        const AVFrame *seen = with.decoder.frame, *wanted = without.decoder.frame;
        assert_int_equal(seen->decode_error_flags, 0);
        for (int y = 0; y < seen->height; y++)
            assert_memory_equal(seen->data[0] + (ptrdiff_t)y * seen->linesize[0],
                                wanted->data[0] + (ptrdiff_t)y * wanted->linesize[0], seen->width);
    }
    stream_finish(&with);
    stream_finish(&without);
}
#endif

TEST(repeats_change_no_picture)
{
#if HAVE_X264
    if (type == &software_encoder) {
        check_repeats((struct slot_format){0});
        check_repeats((struct slot_format){250, 130, .full_chroma = true});
        return;
    }
#endif
    assert_true(type == &software_encoder || !type->repeat);
}

TEST(the_matrix_and_the_range_are_tagged)
{
    for (int codec = 0; codec < codec_count(); codec++) {
        for (int full = 0; full < 2; full++) {
            struct stream stream;
            struct slot_format format = {.matrix = full ? MATRIX_BT709 : MATRIX_BT601,
                                         .full_range = full};
            assert_works(
                stream_init(&stream, (struct encoder_options){.codec = codec}, format, &error));
            advance(&stream, false);
            const AVFrame *frame = stream.decoder.frame;
            assert_int_equal(frame->colorspace, full ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M);
            assert_int_equal(frame->color_range, full ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG);
            assert_int_equal(frame->color_primaries, AVCOL_PRI_BT709);
            assert_int_equal(frame->color_trc, AVCOL_TRC_BT709);
            stream_finish(&stream);
        }
    }
}

static int vaapi_max_slices(void)
{
    struct vaapi_device device;
    assert_works(
        vaapi_device_init(&device, render_node, (struct codec_format){CODEC_H264, 8}, &error));
    int most = device.modes[0].max_slices;
    vaapi_device_finish(&device);
    return most;
}

// The largest picture is one that x264 shares among threads.
TEST(a_picture_has_the_slices_asked_for_or_as_many_as_fit)
{
    static const struct {
        int width, height, asked, least;
    } cases[] = {{WIDTH, HEIGHT, 4, 4}, {WIDTH, HEIGHT, 255, 4}, {1376, 768, 4, 4}};
    if (is_real && type == &vaapi_encoder && vaapi_max_slices() < 4)
        skip();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct stream stream;
        struct encoder_options options = {.slices = cases[i].asked};
        assert_works(stream_init(&stream, options,
                                 (struct slot_format){cases[i].width, cases[i].height}, &error));
        for (int frame = 0; frame < 3; frame++) {
            advance(&stream, false);
            assert_in_range(count_h264_slices(&stream.packet), cases[i].least, 16);
        }
        stream_finish(&stream);
    }
}

// x264's own frame_num wraps every 16 frames, and the losses fall on each part of that round. With
// NVENC's stand-in the wrap stays, and a loss that hides it needs a keyframe.
TEST(after_a_loss_the_next_frames_decode_exactly_with_no_keyframe)
{
    struct stream stream;
    struct decoder viewer;
    assert_works(stream_init(&stream, (struct encoder_options){.references = 5, .slices = 2},
                             (struct slot_format){0}, &error));
    decoder_init(&viewer, CODEC_H264);
    deliver(&stream, &viewer, 1, true);
    // The frame that mends a loss is lost too.
    assert_true(lose(&stream, 1) && lose(&stream, 2));
    deliver(&stream, &viewer, 1, false);

    uint64_t keyframe = 0;
    for (int round = 0; round < 32; round++) {
        int lost = round < 16 ? 1 : 4;
        bool mended = lose(&stream, lost);
        bool hides_wrap = (int)(stream.number - 1 - keyframe) % 16 < lost;
        assert_true(is_real || mended == (type != &nvenc_encoder || !hides_wrap));
        keyframe = mended ? keyframe : stream.number;
        deliver(&stream, &viewer, 7 - lost, !mended);
    }
    decoder_finish(&viewer);
    stream_finish(&stream);
}

// With references, x264's frame_num has 12 bits.
TEST(a_loss_that_hides_the_wrap_of_frame_num_needs_a_keyframe)
{
    for (int lost = 0; lost < 2; lost++) {
        struct stream stream;
        struct slot_format format = {16, 16, .full_chroma = lost};
        assert_works(
            stream_init(&stream, (struct encoder_options){.references = 4}, format, &error));
        while (stream.number < 4096)
            advance(&stream, false);
        if (!lost)
            advance(&stream, false);
        assert_int_equal(lose(&stream, 1), !lost);
        advance(&stream, lost);
        stream_finish(&stream);
    }
}

TEST(a_loss_that_leaves_no_reference_needs_a_keyframe)
{
    for (int references = 0; references <= 3; references += 3) {
        struct stream stream;
        struct decoder viewer;
        assert_works(stream_init(&stream, (struct encoder_options){.references = references},
                                 (struct slot_format){0}, &error));
        decoder_init(&viewer, CODEC_H264);
        deliver(&stream, &viewer, 5, true);
        assert_false(lose(&stream, max_int(references, 1)));
        deliver(&stream, &viewer, 5, true);

        advance(&stream, true);
        assert_false(type->invalidate && type->invalidate(stream.encoder, stream.number - 1));
        deliver(&stream, &viewer, 2, true);
        decoder_finish(&viewer);
        stream_finish(&stream);
    }
}

// The first steps from such a blur take next to no bits in libaom, as if it were done.
TEST(what_fast_scrolling_has_blurred_is_sharp_when_the_encoder_says_so)
{
    for (int codec = 0; codec < CODEC_COUNT; codec++) {
        struct stream stream;
        struct encoder_options options = {.codec = codec, .bitrate = 1000 * 1000};
        assert_works(stream_init(&stream, options, (struct slot_format){0}, &error));
        double psnr = 0;
        for (int frame = 0; frame < 45; frame++) {
            paint(&stream, 301 * frame);
            psnr = send_slot(&stream, (struct encode_job){0});
        }
        assert_true(psnr < 38);
        int frames = 0;
        do
            psnr = send_slot(&stream, (struct encode_job){.sharpen = true});
        while (++frames < 120 && !stream.packet.sharp);
        assert_true(stream.packet.sharp && psnr > 42);
        stream_finish(&stream);
    }
}

// They start, run and end at different times, each on its own thread. An older GeForce driver
// allows three sessions, of which other tests may hold one.
TEST(several_encoders_run_at_once)
{
    pthread_t threads[6];
    size_t count = is_real ? 2 : ARRAY_SIZE(threads);
    pthread_barrier_t all_open;
    pthread_barrier_init(&all_open, NULL, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_beside_others, &all_open), 0);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&all_open);
}

// `second` is refused while `first` runs, which goes on. Then it has its turn.
static void assert_one_at_a_time(enum codec codec, struct slot_format second, const char *reason)
{
    struct encoder_options options = {.codec = codec};
    struct stream streams[2];
    assert_works(stream_init(&streams[0], options, (struct slot_format){0}, &error));
    advance(&streams[0], false);
    struct error refusal;
    assert_false(stream_init(&streams[1], options, second, &refusal));
    assert_non_null(strstr(refusal.text, reason));
    stream_finish(&streams[1]);
    advance(&streams[0], false);
    stream_finish(&streams[0]);

    assert_works(stream_init(&streams[1], options, second, &error));
    advance(&streams[1], false);
    stream_finish(&streams[1]);
}

TEST(x265_never_runs_with_two_sizes_of_block)
{
    assert_one_at_a_time(CODEC_HEVC, (struct slot_format){16, 16}, "beside a larger one");
}

// The stand-in's log shows what it was asked for.
static void hevc_takes_slices_and_references(UNUSED void **state)
{
    struct stream stream;
    struct encoder_options options = {.codec = CODEC_HEVC, .slices = 4, .references = 16};
    assert_works(stream_init(&stream, options, (struct slot_format){0}, &error));
    advance(&stream, true);
    assert_true(lose(&stream, 2));
    stream_finish(&stream);
}

static void nvenc_names_its_session_limit(UNUSED void **state)
{
    assert_one_at_a_time(CODEC_H264, (struct slot_format){0}, "session limit");
}

static void a_card_without_invalidation_needs_a_keyframe(UNUSED void **state)
{
    struct stream stream;
    assert_works(stream_init(&stream, (struct encoder_options){.references = 5, .slices = 4},
                             (struct slot_format){0}, &error));
    advance(&stream, true);
    assert_false(lose(&stream, 1));
    advance(&stream, true);
    stream_finish(&stream);
}

TEST(references_stay_within_the_level)
{
    static const int cases[][4] = {{CODEC_H264, 1920, 1080, 16},
                                   {CODEC_H264, 3840, 2160, 5},
                                   {CODEC_H264, 8192, 4352, 5},
                                   {CODEC_HEVC, 640, 480, 5},
                                   {CODEC_AV1, 640, 480, 7}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct slot slot = {.layout.format = {cases[i][1], cases[i][2]}};
        struct references references;
        references_init(&references, &(struct encoder_options){
                                         .slots = &slot, .codec = cases[i][0], .references = 99});
        assert_int_equal(references.count, cases[i][3]);
    }
}

int main(int argc, char **argv)
{
    const struct encoder_type *others[] = {&nvenc_encoder, &vaapi_encoder, &cuda_encoder};
    const char *name = getenv("TEST_ENCODER");
    for (size_t i = 0; name && i < ARRAY_SIZE(others); i++)
        type = strcmp(name, others[i]->name) == 0 ? others[i] : type;
    if (type->reads == SLOT_CUDA)
        assert_works(cuda = cuda_create(&(struct gpu_choice){GPU_AUTO}, &error));
    if (type->find_render_node)
        assert_works(type->find_render_node(&(struct gpu_choice){GPU_AUTO},
                                            (struct codec_format){CODEC_H264, 8}, render_node,
                                            sizeof render_node, &error));
    is_real = getenv("TEST_REAL_DRIVER");

    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_change_no_picture),
        cmocka_unit_test(the_matrix_and_the_range_are_tagged),
        cmocka_unit_test(a_picture_has_the_slices_asked_for_or_as_many_as_fit),
        cmocka_unit_test(after_a_loss_the_next_frames_decode_exactly_with_no_keyframe),
        cmocka_unit_test(a_loss_that_hides_the_wrap_of_frame_num_needs_a_keyframe),
        cmocka_unit_test(a_loss_that_leaves_no_reference_needs_a_keyframe),
        cmocka_unit_test(what_fast_scrolling_has_blurred_is_sharp_when_the_encoder_says_so),
        cmocka_unit_test(several_encoders_run_at_once),
        cmocka_unit_test(x265_never_runs_with_two_sizes_of_block),
        cmocka_unit_test(hevc_takes_slices_and_references),
        cmocka_unit_test(nvenc_names_its_session_limit),
        cmocka_unit_test(a_card_without_invalidation_needs_a_keyframe),
        cmocka_unit_test(references_stay_within_the_level),
    };
    int failures = RUN_TESTS(tests, argc, argv);
    if (cuda)
        cuda_destroy(cuda);
    return failures;
}
#else
#include <stdio.h>

int main(void)
{
    puts("[ RUN      ] encoders\nneeds a build with FFmpeg\n[  SKIPPED ]");
}
#endif
