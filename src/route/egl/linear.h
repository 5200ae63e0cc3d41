// Linear dmabufs from GBM, since GL cannot make any.
#pragma once

#include "base/error.h"
#include "picture/frame.h"

// Makes one of the size and format in `buffer` on the GPU at `render_node`, and fills in its plane,
// whose descriptor the caller owns. With `pixels`, which have no padding, it holds that picture.
bool linear_dmabuf_create(const char *render_node, struct buffer *buffer, const void *pixels,
                          struct error *error);
