// Outputs that have been stopped, and whose threads may still be writing. They outlast whatever
// made them, so that the rest of the daemon never waits for a disk. All calls are the daemon's.
#pragma once

#include <stdbool.h>

struct output;

// Stops the output and takes it over. Takes NULL too.
void retire_output(struct output *output);

// Frees those that are done, and says whether any are left.
bool retired_outputs_reap(void);

// The last thing before the exit: waits for each as long as it makes progress. Returns false if any
// recording since the start lacks something.
bool retired_outputs_finish(void);
