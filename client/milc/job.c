/* Starting and ending, and what a failure does. */
#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ATTEMPTS = 3 };

milc_job milc;
static void *communicator;

void die(const char *call)
{
    fflush(stdout);
    fprintf(stderr, "quarkd: %s: %s\n", call, milc.error.message);
    ranks_abort();
    exit(EXIT_FAILURE);
}

void tell(const char *format, ...)
{
    char line[2 * QUARKD_MESSAGE_SIZE];
    va_list words;
    va_start(words, format);
    vsnprintf(line, sizeof line, format, words);
    va_end(words);
    if (!milc.rank)
        fprintf(stderr, "quarkd: %s\n", line);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) {
        describe_error(&milc.error, QUARKD_NO_MEMORY, "the host has no room for %zu bytes", bytes);
        die("allocating");
    }
    return memory;
}

void check_call(const char *call, int precision)
{
    if (!milc.session)
        describe_error(&milc.error, QUARKD_INVALID, "call qudaInit first");
    else if (precision != 1 && precision != 2)
        describe_error(&milc.error, QUARKD_INVALID, "the precision is %d; it must be 1 or 2", precision);
    else
        return;
    die(call);
}

static void forget_fields(void)
{
    fattening_forget();
    links_forget();
    spinors_forget();
}

bool must_repeat(const char *call, quarkd_status status, int attempts)
{
    if (status && (attempts == MAX_ATTEMPTS || (status != QUARKD_LOST && status != QUARKD_NOT_FOUND)))
        die(call);
    if (status)
        forget_fields();
    return status;
}

static quarkd_status read_link_reals(const char *variable, int *reals)
{
    const char *text = getenv(variable);
    *reals = !text || !*text || !strcmp(text, "18") ? 18 : !strcmp(text, "13") ? 13 : !strcmp(text, "9") ? 9 : 0;
    return *reals ? QUARKD_OK
                  : fail(&milc.error, QUARKD_INVALID, "%s is \"%.40s\"; it must be 9, 13 or 18", variable, text);
}

static quarkd_status find_block(const QudaLayout_t *layout)
{
    const int *coordinates;
    TRY(qmp_coordinates(&coordinates));
    if (!layout->latsize)
        return fail(&milc.error, QUARKD_INVALID, "the layout has no lattice");
    TRY(check_dims(layout->latsize, &milc.error));
    long long ranks = 1;
    for (int mu = 0; mu < 4; mu++) {
        const int count = layout->machsize ? layout->machsize[mu] : 1;
        milc.dims[mu] = layout->latsize[mu];
        if (count < 1 || milc.dims[mu] % count)
            return fail(&milc.error, QUARKD_INVALID, "%d ranks do not divide the %d sites in %c", count, milc.dims[mu],
                        "xyzt"[mu]);
        milc.extent[mu] = milc.dims[mu] / count;
        milc.origin[mu] = (coordinates ? coordinates[mu] : (int)(milc.rank / ranks % count)) * milc.extent[mu];
        ranks *= count;
    }
    if (ranks != milc.ranks)
        return fail(&milc.error, QUARKD_INVALID, "the layout has %lld ranks, but the communicator has %d", ranks,
                    milc.ranks);
    milc.site_count = count_sites(milc.extent);
    if (milc.site_count % 2)
        return fail(&milc.error, QUARKD_INVALID, "each rank needs an even number of sites, not %zu", milc.site_count);
    return QUARKD_OK;
}

static void list_sites(void)
{
    milc.sites = allocate(milc.site_count * sizeof *milc.sites);
    for (size_t i = 0; i < milc.site_count; i++) {
        int x[4];
        for (size_t mu = 0, rest = i; mu < 4; rest /= (size_t)milc.extent[mu++])
            x[mu] = milc.origin[mu] + (int)(rest % (size_t)milc.extent[mu]);
        const bool odd = (x[0] + x[1] + x[2] + x[3]) % 2;
        const int signs =
            x[3] % 2 | (x[3] + x[0]) % 2 << 1 | (x[3] + x[0] + x[1]) % 2 << 2 | (x[3] == milc.dims[3] - 1) << 3;
        milc.sites[i] =
            (local_site){(i + odd * milc.site_count) / 2, odd ? QUARKD_ODD_SITES : QUARKD_EVEN_SITES, (uint8_t)signs};
    }
}

static quarkd_status start(const QudaInitArgs_t *args)
{
    TRY(ranks_join(communicator));
    TRY(agree(find_block(&args->layout)));
    TRY(agree(read_link_reals("QUDA_MILC_HISQ_RECONSTRUCT", &milc.precise_link_reals)));
    TRY(agree(read_link_reals("QUDA_MILC_HISQ_RECONSTRUCT_SLOPPY", &milc.sloppy_link_reals)));
    milc.verbose = args->verbosity >= QUDA_VERBOSE;
    list_sites();
    TRY(agree(ranks_find_neighbours()));
    return agree(quarkd_connect(NULL, &milc.session, &milc.error));
}

void qudaSetMPICommHandle(void *handle)
{
    communicator = handle;
}

void qudaInit(QudaInitArgs_t args)
{
    qudaFinalize();
    if (start(&args))
        die(__func__);
}

void qudaFinalize(void)
{
    if (!milc.session)
        return;
    forget_fields();
    momenta_forget();
    quarkd_disconnect(milc.session);
    free(milc.sites);
    ranks_leave();
    milc = (milc_job){0};
}

void *qudaAllocatePinned(size_t bytes)
{
    return allocate(bytes);
}

void qudaFreePinned(void *memory)
{
    free(memory);
}

void *qudaAllocateManaged(size_t bytes) __attribute__((alias("qudaAllocatePinned")));
void qudaFreeManaged(void *memory) __attribute__((alias("qudaFreePinned")));
