// How the consumers want frames to be encoded. It may change from one frame to the next.
#pragma once

#include <stdbool.h>

struct pace {
    int bitrate;
    bool hold;     // encode nothing for now
    bool thrifty;  // encode only keyframes, and small ones: they may have a slow link to cross
    bool unwanted; // nobody takes packets, so a frame that is not encoded is no drop
    bool seekable; // a keyframe every few seconds in motion, and a few frames a second when still
    bool steady;   // repeat the picture to keep up the rate, with keyframes more often
};

static inline bool pace_equal(const struct pace *a, const struct pace *b)
{
    return a->bitrate == b->bitrate && a->hold == b->hold && a->thrifty == b->thrifty &&
           a->unwanted == b->unwanted && a->seekable == b->seekable && a->steady == b->steady;
}
