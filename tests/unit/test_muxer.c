// The muxer on a simulated clock, judged by FFmpeg's demuxers and decoders.
#include "unit.h"

#if HAVE_FFMPEG
#include <math.h>
#include <sys/mman.h>

#include "base/text.h"
#include "daemon/audio/encoder.h"
#include "daemon/output/container/mp4_index.h"
#include "daemon/output/container/muxer.h"

#define ORIGIN (1000 * SECOND)
#define STEP (10 * MILLISECOND)

static const char *const files[] = {"a.mkv", "a.mp4", "a.ts"};

struct take {
    int fd;
    char path[32];
    AVIOContext *io;
    struct muxer *muxer;
};

// A 16x16 keyframe of one I_PCM macroblock, whose samples are all 0x80.
static struct video_packet frame_at(int64_t time)
{
    static const uint8_t headers[] = {0, 0, 0, 1, 0x67, 0x42, 0x00, 0x0a, 0xdd, 0xe4, // SPS
                                      0, 0, 0, 1, 0x68, 0xce, 0x38, 0x80,             // PPS
                                      0, 0, 0, 1, 0x65, 0x88, 0x84, 0x86, 0x80};
    static uint8_t bytes[sizeof headers + 16 * 16 * 3 / 2 + 1];
    memcpy(memset(bytes, 0x80, sizeof bytes), headers, sizeof headers);
    return (struct video_packet){
        bytes, sizeof bytes, true, .time = ORIGIN + time, {CODEC_H264, {16, 16, 8}}};
}

static struct take begin(const char *destination, bool sound)
{
    struct sink_settings settings = {.container = container_of(destination),
                                     .sound = sound,
                                     .channels = SOUND_CHANNELS,
                                     .aac = container_of(destination)->aac,
                                     .fps = {60, 1},
                                     .bitrate = 1000000};
    TEXT_COPY(settings.destination, destination);
    struct take take = {memfd_create("take", 0)};
    text_append(take.path, sizeof take.path, "/proc/self/fd/%d", take.fd);
    struct video_packet first = frame_at(0);
    assert_works(ffmpeg_load_containers(&error));
    assert_int_equal(avio_open(&take.io, take.path, AVIO_FLAG_WRITE), 0);
    assert_works(take.muxer = muxer_create(take.io, &settings, &first, &error));
    return take;
}

static void add_frame(struct take *take, int64_t time)
{
    struct video_packet packet = frame_at(time);
    assert_works(muxer_video(take->muxer, &packet, &error));
}

// As an output's thread would, at its slowest.
static void idle_if_due(struct take *take, int64_t now)
{
    if (now % (100 * MILLISECOND) == 9 * STEP)
        assert_works(muxer_idle(take->muxer, ORIGIN + now, &error));
}

static void end(struct take *take)
{
    muxer_destroy(take->muxer);
    avio_closep(&take->io);
    close(take->fd);
}

enum {
    HALF_AN_HOUR = 30 * 60
};

// In seconds from the first frame. Index 0 is the video, 1 the sound.
struct contents {
    double last[2], duration, rate;
    double clicks[HALF_AN_HOUR], frames[HALF_AN_HOUR + 1];
    int click_count, frame_count;
    int steps_back; // packets that are earlier than the other track's last
};

static void listen_for_clicks(AVCodecContext *decoder, const AVPacket *packet, double time,
                              struct contents *found)
{
    AVFrame *frame = av_frame_alloc();
    assert_int_equal(avcodec_send_packet(decoder, packet), 0);
    int count = avcodec_receive_frame(decoder, frame) == 0 ? frame->nb_samples : 0;
    for (int i = 0; i < count; i++) {
        double at = time + (double)i / SOUND_RATE;
        bool is_new = !found->click_count || at > found->clicks[found->click_count - 1] + 0.1;
        if (fabsf(((float *)frame->data[0])[i]) > 0.3F && is_new &&
            found->click_count < HALF_AN_HOUR)
            found->clicks[found->click_count++] = at;
    }
    av_frame_free(&frame);
}

static void count_from(double start, double *times, int count)
{
    for (int i = 0; i < count; i++)
        times[i] -= start;
}

static struct contents read_back(const struct take *take, bool listens)
{
    struct contents found = {0};
    AVFormatContext *input = NULL;
    if (avformat_open_input(&input, take->path, NULL, NULL) < 0)
        return found;
    avformat_find_stream_info(input, NULL);
    found.duration = (double)input->duration / AV_TIME_BASE;
    found.rate = av_q2d(input->streams[0]->avg_frame_rate);
    AVCodecContext *decoder = NULL;
    if (listens) {
        decoder =
            avcodec_alloc_context3(avcodec_find_decoder(input->streams[1]->codecpar->codec_id));
        avcodec_parameters_to_context(decoder, input->streams[1]->codecpar);
        assert_int_equal(avcodec_open2(decoder, NULL, NULL), 0);
    }
    AVPacket *packet = av_packet_alloc();
    for (; av_read_frame(input, packet) == 0; av_packet_unref(packet)) {
        int index = packet->stream_index;
        double time = (double)packet->pts * av_q2d(input->streams[index]->time_base);
        found.steps_back += time < found.last[!index];
        found.last[index] = time;
        if (index == 0 && found.frame_count < (int)ARRAY_SIZE(found.frames))
            found.frames[found.frame_count++] = time;
        if (listens && index == 1 && packet->size > (int)silence_at(0, SOUND_CHANNELS).opus_size)
            listen_for_clicks(decoder, packet, time, &found);
    }
    double start = found.frames[0];
    count_from(start, found.last, ARRAY_SIZE(found.last));
    count_from(start, found.frames, found.frame_count);
    count_from(start, found.clicks, found.click_count);
    av_packet_free(&packet);
    avcodec_free_context(&decoder);
    avformat_close_input(&input);
    return found;
}

static void assert_near(double found, double expected, double tolerance, const char *what)
{
    if (!(fabs(found - expected) <= tolerance))
        fail_msg("%s: %.4f s instead of %.4f s", what, found, expected);
}

// As the container's sink does it.
static void finish(struct take *take, const char *file, int64_t time)
{
    assert_works(muxer_finish(take->muxer, ORIGIN + time, &error));
    if (strcmp(file, "a.mp4") != 0)
        return;
    struct mp4_index *index = mp4_index_create();
    struct mp4_ending ending;
    off_t size = lseek(take->fd, 0, SEEK_END);
    for (off_t part = 0; part < size; part += size / 50 + 1)
        mp4_index_follow(index, take->fd, part);
    assert_true(mp4_index_end(index, take->fd, size, &ending));
    double fragmented = read_back(take, false).last[0];
    assert_int_equal(write(take->fd, ending.header, ending.header_size), ending.header_size);
    assert_near(read_back(take, false).last[0], fragmented, 0, "killed just before the end");
    assert_int_equal(pwrite(take->fd, ending.cover, 16, ending.cover_position), 16);
    mp4_index_destroy(index);
}

TEST(an_mp4_has_the_very_rate_however_its_frames_jitter)
{
    for (uint64_t round = 1; round <= 20; round++) {
        uint64_t seed = round;
        struct take take = begin("a.mp4", false);
        int64_t sent[120] = {0}, lead = random_int(&seed, -10, 50) * MILLISECOND;
        add_frame(&take, 0);
        for (int i = 1; i < 120; i++) {
            int64_t time = i * SECOND / 60 - lead + random_int(&seed, -25, 25) * MILLISECOND;
            add_frame(&take, sent[i] = later(time, sent[i - 1] + MICROSECOND));
        }
        finish(&take, "a.mp4", sent[119] + random_int(&seed, 0, 100) * MILLISECOND);
        struct contents found = read_back(&take, false);
        assert_near(found.rate, 60, 0, "the rate");
        for (int i = 0; i < 120; i++) // at most 35 ms late, and 50 early
            assert_near(found.frames[i], (double)sent[i] / SECOND - 0.0075, 0.0426, "a frame");
        end(&take);
    }
}

// Sound comes 70 ms after the picture of its time.
static struct take push_jittery_frames(const char *url, int count)
{
    static float quiet[SOUND_FRAMES * SOUND_CHANNELS];
    uint64_t seed = 1;
    struct take take = begin(url, true);
    int64_t last = 0, heard = 0;
    add_frame(&take, 0);
    for (int i = 1; i < count; i++) {
        int64_t time = i * SECOND / 60 + random_int(&seed, -25, 25) * MILLISECOND;
        add_frame(&take, last = later(time, last + MICROSECOND));
        for (; heard < last - 70 * MILLISECOND; heard += STEP) {
            struct sound_packet sound = {ORIGIN + heard, quiet};
            assert_works(muxer_sound(take.muxer, &sound, &error));
        }
    }
    assert_works(muxer_finish(take.muxer, ORIGIN + last, &error));
    return take;
}

TEST(a_push_has_even_times_however_its_frames_jitter)
{
    static const char *const urls[] = {"rtmp://host/live/key", "srt://host:9000"};
    for (size_t i = 0; i < ARRAY_SIZE(urls); i++) {
        struct take take = push_jittery_frames(urls[i], 1200);
        struct contents found = read_back(&take, false);
        assert_int_equal(found.frame_count, 1200);
        for (int frame = 0; frame < found.frame_count; frame++)
            assert_near(found.frames[frame], frame / 60.0, 0.0005, urls[i]);
        end(&take);
    }
}

TEST(rtmp_has_picture_and_sound_in_the_order_of_their_times)
{
    struct take take = push_jittery_frames("rtmp://host/live/key", 120);
    assert_int_equal(read_back(&take, false).steps_back, 0);
    end(&take);
}

TEST(rtmp_goes_on_sending_sound_while_no_picture_comes)
{
    struct take take = begin("rtmp://host/live/key", true);
    add_frame(&take, 0);
    for (int64_t now = 0; now < 3 * SECOND; now += STEP)
        idle_if_due(&take, now);
    assert_true(read_back(&take, false).last[1] > 2);
    end(&take);
}

TEST(frames_at_half_the_rate_stay_evenly_spaced)
{
    static const char *const places[] = {"a.mp4", "srt://host:9000"};
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        uint64_t seed = 1;
        struct take take = begin(places[i], false);
        add_frame(&take, 0);
        for (int frame = 1; frame < 120; frame++)
            add_frame(&take, frame * SECOND / 30 + random_int(&seed, -3, 3) * MILLISECOND);
        finish(&take, places[i], 4 * SECOND);
        struct contents found = read_back(&take, false);
        for (int frame = 35; frame < 120; frame++)
            assert_near(found.frames[frame], frame / 30.0, 0.0005, places[i]);
        end(&take);
    }
}

// The picture moves, then only pulses, and then the engine is gone.
static bool has_frame(int64_t time)
{
    return time >= 0 && time < 3 * SECOND && time % (time < SECOND ? 2 * STEP : 20 * STEP) == 0;
}

// There is no sound to be had.
static void check_every_moment(const char *file)
{
    struct take take = begin(file, true);
    int64_t due = 0; // the newest frame that is half a second old
    for (int64_t now = 0; now < 4 * SECOND; now += STEP) {
        int64_t then = now - SECOND / 2;
        if (has_frame(now))
            add_frame(&take, now);
        if (has_frame(then))
            due = then;
        if (then > 0 && now % (5 * STEP) == 4 * STEP) {
            struct contents found = read_back(&take, false);
            if (found.last[0] < (double)due / SECOND - 0.001 ||
                found.last[1] < (double)then / SECOND)
                fail_msg("%s at %.2f s has video to %.2f s and sound to %.2f s", file,
                         (double)now / SECOND, found.last[0], found.last[1]);
        }
        idle_if_due(&take, now);
    }
    end(&take);
}

TEST(a_file_never_lacks_more_than_half_a_second)
{
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        check_every_moment(files[i]);
}

TEST(a_minute_without_frames_stays_a_minute)
{
    for (size_t i = 0; i < 2 * ARRAY_SIZE(files); i++) {
        const char *file = files[i / 2];
        bool sound = i % 2;
        struct take take = begin(file, sound);
        add_frame(&take, 0);
        for (int64_t now = 0; now < 60 * SECOND; now += STEP)
            idle_if_due(&take, now);
        add_frame(&take, 60 * SECOND);
        finish(&take, file, 60 * SECOND + 25 * STEP);
        struct contents found = read_back(&take, false);
        assert_near(found.last[0], 60, 0.001, file);
        if (strcmp(file, "a.ts") != 0) // which has no durations
            assert_near(found.duration, 60.25, 0.015, file);
        double packet_time = (container_of(file)->aac ? 1024.0 : SOUND_FRAMES) / SOUND_RATE;
        if (sound)
            assert_near(found.last[1] + packet_time, 60.25, 0.015, file);
        end(&take);
    }
}

// Sound starts late, is off the track's grid, and is away from 10 s to 15 s.
static void check_clicks(const char *url)
{
    static float quiet[SOUND_FRAMES * SOUND_CHANNELS], click[ARRAY_SIZE(quiet)];
    for (size_t i = 0; i < 100; i++)
        click[i] = 0.9F;
    struct take take = begin(url, true);
    double sent[32];
    int count = 0;
    for (int64_t now = 0; now < 20 * SECOND; now += STEP) {
        if (now % (10 * STEP) == 0)
            add_frame(&take, now);
        int64_t time = now - 3 * STEP + (now < 10 * SECOND ? 3 : 7) * MILLISECOND;
        struct sound_packet packet = {ORIGIN + time, now % SECOND == SECOND / 2 ? click : quiet};
        if (now > SECOND && (now < 10 * SECOND || now > 15 * SECOND)) {
            assert_works(muxer_sound(take.muxer, &packet, &error));
            if (packet.samples == click)
                sent[count++] = (double)time / SECOND;
        }
        idle_if_due(&take, now);
    }
    assert_works(muxer_finish(take.muxer, ORIGIN + 20 * SECOND, &error));
    struct contents found = read_back(&take, true);
    assert_int_equal(found.click_count, count);
    for (int i = 0; i < count; i++)
        assert_near(found.clicks[i], sent[i], 0.007, url);
    end(&take);
}

TEST(aac_stays_in_step_across_missing_sound)
{
    check_clicks("rtmp://host/live/key");
    check_clicks("srt://host:9000");
}

static void on_packet(void *data, const struct sound_packet *packet)
{
    for (struct take *take = data; take->muxer; take++)
        assert_works(muxer_sound(take->muxer, packet, &error));
}

// In the middle of each second the screen flashes and a sound card, whose clock is off, clicks.
static void play_half_an_hour(struct take *takes, double ppm)
{
    struct audio_encoder *encoder;
    assert_works(encoder = audio_encoder_create(&AUDIO_STEREO, on_packet, takes, &error));
    double rate = SOUND_RATE * (1 + ppm / 1e6);
    uint64_t seed = 1;
    int64_t flash = SECOND / 2;
    for (int64_t frames = 0; (double)frames < rate * HALF_AN_HOUR; frames += CHUNK_FRAMES_MAX) {
        int64_t now = (int64_t)((double)frames / rate * SECOND);
        struct chunk chunk = {ORIGIN + now + random_int(&seed, -2000, 2000) * MICROSECOND,
                              CHUNK_FRAMES_MAX, SOUND_CHANNELS};
        int64_t click = (int64_t)((double)flash / SECOND * rate) - frames;
        if (click < CHUNK_FRAMES_MAX) {
            for (int i = 0; i < 16; i++)
                chunk.samples[SOUND_CHANNELS * min_int((int)click, CHUNK_FRAMES_MAX - 8) + i] =
                    0.9F;
            for (struct take *take = takes; take->muxer; take++)
                add_frame(take, flash);
            flash += SECOND;
        }
        audio_encoder_add(encoder, &chunk);
        for (struct take *take = takes; take->muxer; take++)
            assert_works(muxer_idle(take->muxer, ORIGIN + now, &error));
    }
    audio_encoder_destroy(encoder);
}

TEST(in_a_file_a_click_stays_with_its_flash_for_half_an_hour)
{
    struct take takes[ARRAY_SIZE(files) + 1] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        takes[i] = begin(files[i], true);
        add_frame(&takes[i], 0);
    }
    play_half_an_hour(takes, 200);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        finish(&takes[i], files[i], HALF_AN_HOUR * SECOND);
        struct contents found = read_back(&takes[i], true);
        assert_int_equal(found.click_count, HALF_AN_HOUR);
        for (int second = 0; second < HALF_AN_HOUR; second++) {
            assert_near(found.frames[second + 1], second + 0.5, 0.001, files[i]);
            assert_near(found.clicks[second], found.frames[second + 1], 0.015, files[i]);
        }
        end(&takes[i]);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_mp4_has_the_very_rate_however_its_frames_jitter),
        cmocka_unit_test(a_push_has_even_times_however_its_frames_jitter),
        cmocka_unit_test(rtmp_has_picture_and_sound_in_the_order_of_their_times),
        cmocka_unit_test(rtmp_goes_on_sending_sound_while_no_picture_comes),
        cmocka_unit_test(frames_at_half_the_rate_stay_evenly_spaced),
        cmocka_unit_test(a_file_never_lacks_more_than_half_a_second),
        cmocka_unit_test(a_minute_without_frames_stays_a_minute),
        cmocka_unit_test(aac_stays_in_step_across_missing_sound),
        cmocka_unit_test(in_a_file_a_click_stays_with_its_flash_for_half_an_hour),
    };
    return RUN_TESTS(tests, argc, argv);
}
#else
#include <stdio.h>

int main(void)
{
    puts("[ RUN      ] muxer\nneeds a build with FFmpeg\n[  SKIPPED ]");
}
#endif
