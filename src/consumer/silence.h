#pragma once

#include "audio/packet.h"
