// The back ends of encoder `software`. They fill in only their functions.
#pragma once

#include "encode/encoder.h"

extern const struct encoder_type software_x264, software_libavcodec;
