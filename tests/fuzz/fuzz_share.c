// Only the header of the frame that a reader holds ends its lease.
#include "engine/share/protocol.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    struct share_header held = {SHARE_VERSION, SHARE_FRAME, 1 + take_byte(&input)};
    held.number = take_byte(&input);
    bool gives_back =
        held.number && input.left == sizeof held && memcmp(input.next, &held, sizeof held) == 0;
    struct error error = spoilt_error();
    enum share_request request =
        share_parse(input.next, input.left, held.engine, held.number, &error);
    REQUIRE((request == REQUEST_RELEASE) == gives_back);
    REQUIRE(request != REQUEST_NONSENSE || is_explained(&error));
    return 0;
}
