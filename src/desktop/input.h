// Until src/daemon/parts.c and tests/fuzz/fuzz.mk have followed the move to src/input.
#pragma once

#define desktop_wish_scale desktop_request_scale
