#pragma once

#include "doctor/rig.h"

// Takes a rig through what a stream needs (frames, a cursor move, a new bitrate, a lost frame, a
// keyframe), and after each step checks the picture in the slot and the one that the packet
// decodes to.
rig_task examine;
