#include "picture/fence.h"

#include "base/io.h"

bool fence_timed_out(struct error *error)
{
    error_set(error, "the desktop's fence did not signal within %d s",
              (int)(FENCE_TIMEOUT / SECOND));
    error->from_desktop = true;
    return false;
}

bool fence_wait(int fence, struct error *error)
{
    return fence < 0 || wait_readable(fence, FENCE_TIMEOUT) || fence_timed_out(error);
}
