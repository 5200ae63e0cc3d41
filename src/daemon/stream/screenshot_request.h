// Who waits for a screenshot, and for which.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct screenshot_request {
    uint32_t number; // higher than any before; 0: none is wanted
    // The picture was taken after the request of that number, which may be an earlier one.
    void (*taken)(void *data, uint32_t number, const uint8_t *png, size_t size);
    void *data;
};
