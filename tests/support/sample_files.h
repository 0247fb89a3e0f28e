/* Small gauge files in every format and variant, written from docs/formats.md. */
#pragma once
#include "selftest/reference.h"

typedef struct {
    const char *reader;
    void (*write)(int variant);
    int variants;
} sample_writer;

enum { SAMPLE_WRITERS = 6 };
extern const sample_writer sample_writers[SAMPLE_WRITERS];

/* A writer appends this field to `bytes`, with this plaquette and link trace in its header. */
extern struct sample {
    lattice field;
    double plaquette, link_trace;
    unsigned char bytes[1 << 17];
    size_t size;
} sample;

/* Makes the field, for lattice_free. */
void sample_prepare(void);
