// Whatever is read back from a recording, the header that finishes it is one whole box, and is the
// same however the file grew.
#include "daemon/output/container/mp4_box.h"
#include "daemon/output/container/mp4_index.h"
#include "fuzz.h"

// A run of millions of samples is valid in 16 bytes, and would take all of the fuzzer's time.
static bool has_long_run(const uint8_t *bytes, size_t size)
{
    for (const uint8_t *run = bytes; (run = memmem(run, bytes + size - run, "trun", 4)); run++) {
        struct span body = {run, bytes + size - run};
        span_take(&body, 8);
        if (span_number(&body, 4) > 1000)
            return true;
    }
    return false;
}

static void check_ending(const struct mp4_ending *ending, size_t file_size)
{
    struct span header = {ending->header, ending->header_size}, cover = {ending->cover + 8, 8};
    struct box movie;
    REQUIRE(box_next(&header, &movie) && box_is(&movie, "moov") && !header.size);
    REQUIRE(ending->cover_position + span_number(&cover, 8) == file_size);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (has_long_run(bytes, size))
        return 0;
    CLEANUP(close_fd) int fd = file_with(bytes, size).fd;
    struct mp4_index *at_once = mp4_index_create(), *growing = mp4_index_create();
    for (size_t part = 0; part < size; part += 97)
        mp4_index_follow(growing, fd, (off_t)part);
    struct mp4_ending first, second;
    bool is_whole = mp4_index_end(at_once, fd, (off_t)size, &first);
    REQUIRE(mp4_index_end(growing, fd, (off_t)size, &second) == is_whole);
    if (is_whole) {
        check_ending(&first, size);
        REQUIRE(first.header_size == second.header_size &&
                memcmp(first.header, second.header, first.header_size) == 0);
    }
    mp4_index_destroy(at_once);
    mp4_index_destroy(growing);
    return 0;
}
