#include "cuda/sources.h"

/* The Makefile writes source_list.h, with one SOURCE(symbol, name, path) for each file. */
#define SOURCE(symbol, name, path)                                                                    \
    __asm__(".pushsection .rodata\nsource_" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
    extern __attribute__((visibility("hidden"))) const char source_##symbol[];
#include "source_list.h"
#undef SOURCE

#define SOURCE(symbol, name, path) name,
const char *const source_names[] = {
#include "source_list.h"
};
#undef SOURCE

#define SOURCE(symbol, name, path) source_##symbol,
const char *const source_texts[] = {
#include "source_list.h"
};

const int source_count = sizeof source_names / sizeof source_names[0];
