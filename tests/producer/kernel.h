// Dmabufs and fences that need no GPU: udmabuf makes the first, and vgem the second.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Returns a dmabuf full of junk, and maps its pages. The size must be whole pages.
int kernel_create_dmabuf(size_t size, uint8_t **mapping);

// Puts a write fence on a dmabuf. The kernel signals it after 10 s if nobody else does.
uint32_t kernel_attach_fence(int dmabuf);
void kernel_signal_fence(uint32_t fence);

// A render node with syncobj timelines. It stays open.
int kernel_timeline_device(void);
