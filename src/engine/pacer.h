// When the next frame may be encoded, and how many bits it may take. It reads no clock.
#pragma once

#include "base/clock.h"
#include "base/util.h"

struct pacer {
    double fps; // the ceiling
    int bitrate;
    bool steady;    // the picture is repeated to fill the ceiling
    double min_fps; // else it is repeated at this rate, unless that is 0
    bool preview;   // budgets are small

    int64_t arrived;     // when the source's newest frame came
    int64_t arrival_gap; // between its frames of late

    int64_t due;        // when the next frame would be on time, had all come at the ceiling
    int64_t last;       // when the last was taken
    int64_t shown;      // and what time it stands for
    double debt;        // bits spent beyond the bitrate, as of then
    int64_t held_since; // 0: not on hold
    int64_t doubt_ends; // of the link, after a long hold
    bool after_pause;   // the next frame follows a long hold, or a preview one
    double interval;    // between frames of late, in seconds
    double steady_fps;  // that as a rate, moved only in large steps

    bool sharp;         // the encoder has nothing to add to the picture
    int sharpen_frames; // still to come
    int64_t sharpen_at;
};

void pacer_init(struct pacer *pacer, double fps, int bitrate);
void pacer_set_bitrate(struct pacer *pacer, int bitrate);

// Time on hold earns no bits. Otherwise a slow link would get a large frame after each hold, which
// would cause the next. After a long hold the link is in doubt, and for a while frames borrow
// nothing.
void pacer_set_hold(struct pacer *pacer, bool hold, int64_t now);

// The source has a new frame. Of one that is faster than the ceiling, those nearest to an even beat
// are then taken as they come.
void pacer_note_arrival(struct pacer *pacer, int64_t now);

// The earliest time for a frame; it may be long past.
int64_t pacer_next_frame(const struct pacer *pacer);

// When the still picture should be encoded again to sharpen it, or NEVER.
int64_t pacer_next_sharpening(const struct pacer *pacer);

// When it should be encoded again for `steady` or `min_fps`, or NEVER.
int64_t pacer_next_repeat(const struct pacer *pacer);

// At a steady rate, turns that passed while the encoder was busy or held up are made up for with
// repeats. Returns the time of the oldest one before `time`, or 0.
int64_t pacer_missed_turn(const struct pacer *pacer, int64_t time);

// The frame that is about to be taken stands for this time. Turns missed before it are given up.
void pacer_place(struct pacer *pacer, int64_t time);

enum frame_kind {
    FRAME_NEW, // or a keyframe
    FRAME_SHARPENING,
    FRAME_REPEAT
};

// A frame is taken at `now`. Returns its budget in bits.
int64_t pacer_take(struct pacer *pacer, int64_t now, enum frame_kind kind);

// It took `bytes`. With `sharp`, the encoder has nothing more to add to this picture.
void pacer_spend(struct pacer *pacer, size_t bytes, bool sharp);
