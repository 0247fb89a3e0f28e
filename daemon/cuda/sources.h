/* The kernels' source text, embedded in the binary. */
#pragma once

extern const int source_count;
extern const char *const source_names[], *const source_texts[];
