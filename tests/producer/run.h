// Plays a scene at a steady rate.
#pragma once

#include "source.h"

// The `run` command. It ends after its frames, or when another command arrives.
void run_scene(struct source *source, struct request *request);
