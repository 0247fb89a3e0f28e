/* Compiles kernel variants with NVRTC on worker threads, and keeps the cubins on disk. It needs no GPU. */
#pragma once
#include "cuda/shape.h"

typedef struct compiler compiler;

enum { MAX_SYMBOL = 64, OLDEST_ARCHITECTURE = 70 };

/* One compiled variant of a kernel. It lives until it is dropped or the compiler is destroyed. Read it only once it is
 * finished. */
typedef struct program {
    char *cubin; /* NULL if the compilation failed */
    size_t size;
    char *log;
    char symbol[MAX_SYMBOL]; /* The name that profilers show, such as wilson_hop_half. */
    bool from_disk;
    void *module, *function;               /* These are the launcher's. */
    int resident_blocks, resident_threads; /* So many blocks of that size fit a multiprocessor. */
} program;

/* `architecture` is 90 for sm_90. `directory` may be NULL. It refuses an architecture that this NVRTC lacks. */
quarkd_status compiler_create(int architecture, const char *directory, compiler **, quarkd_error *);
void compiler_destroy(compiler *);

/* Gives a hash that changes with the kernels' source, NVRTC's version and the architecture. */
uint64_t compiler_identity(const compiler *);

typedef enum {
    WANTED_NOW, /* goes to the head of the queue */
    WANTED_SOON,
    WANTED_TO_TRY, /* a tuner's candidate, which is saved only by compiler_save */
} urgency;

/* Requests the general variant for the launch if `s` is NULL or has no register cap, and otherwise the specialised
 * one. */
program *compiler_request(compiler *, const launch *, const shape *s, urgency);
/* Raises the urgency of an earlier request to WANTED_NOW. */
void compiler_hasten(compiler *, program *);
bool compiler_finished(compiler *, program *);
void compiler_wait(compiler *, program *);
void compiler_save(compiler *, program *);
/* Undoes one request. Returns true if that was the last, and the program is gone. */
bool compiler_drop(compiler *, program *);
