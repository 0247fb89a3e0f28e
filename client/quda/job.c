/* Starting and ending, and what a failure does. */
#include "job.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_ATTEMPTS = 3 };

host_job job;

void die(const char *call)
{
    fflush(stdout);
    fprintf(stderr, "quarkd: %s: %s\n", call, job.error.message);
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
    if (!job.rank)
        fprintf(stderr, "quarkd: %s\n", line);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes ? bytes : 1, 1);
    if (!memory) {
        describe_error(&job.error, QUARKD_NO_MEMORY, "the host has no room for %zu bytes", bytes);
        die("allocating");
    }
    /* Small pages would take longer to fault in than a conversion takes to fill them. */
    const size_t huge = 2 << 20, skipped = -(uintptr_t)memory % huge;
    if (bytes >= 16 * huge)
        madvise((char *)memory + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
    return memory;
}

static struct {
    pthread_t thread;
    bool runs;
} head_start;

void take_head_start(void *(*work)(void *))
{
    await_head_start();
    head_start.runs =
        job.ranks == 1 && job.site_count > THREADED_SITES && pthread_create(&head_start.thread, NULL, work, NULL) == 0;
}

void await_head_start(void)
{
    if (head_start.runs)
        pthread_join(head_start.thread, NULL);
    head_start.runs = false;
}

void check_call(const char *call, int precision)
{
    await_head_start();
    if (!job.session)
        describe_error(&job.error, QUARKD_INVALID, "call qudaInit, or initQuda and loadGaugeQuda, first");
    else if (precision != 1 && precision != 2)
        describe_error(&job.error, QUARKD_INVALID, "the precision is %d; it must be 1 or 2", precision);
    else
        return;
    die(call);
}

static void forget_fields(void)
{
    if (job.forget_fields)
        job.forget_fields();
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

static quarkd_status find_block(const int dims[4], const int grid[4], const int *coordinates)
{
    TRY(check_dims(dims, &job.error));
    long long ranks = 1;
    for (int mu = 0; mu < 4; mu++) {
        const int count = grid[mu];
        job.dims[mu] = dims[mu];
        if (count < 1 || job.dims[mu] % count)
            return fail(&job.error, QUARKD_INVALID, "%d ranks do not divide the %d sites in %c", count, job.dims[mu],
                        "xyzt"[mu]);
        job.extent[mu] = job.dims[mu] / count;
        job.origin[mu] = (coordinates ? coordinates[mu] : (int)(job.rank / ranks % count)) * job.extent[mu];
        ranks *= count;
    }
    if (ranks != job.ranks)
        return fail(&job.error, QUARKD_INVALID, "the layout has %lld ranks, but the communicator has %d", ranks,
                    job.ranks);
    job.site_count = count_sites(job.extent);
    if (job.site_count % 2)
        return fail(&job.error, QUARKD_INVALID, "each rank needs an even number of sites, not %zu", job.site_count);
    return QUARKD_OK;
}

static void list_sites(void)
{
    job.sites = allocate(job.site_count * sizeof *job.sites);
    for (size_t i = 0; i < job.site_count; i++) {
        int x[4];
        for (size_t mu = 0, rest = i; mu < 4; rest /= (size_t)job.extent[mu++])
            x[mu] = job.origin[mu] + (int)(rest % (size_t)job.extent[mu]);
        const bool odd = (x[0] + x[1] + x[2] + x[3]) % 2;
        const int signs =
            x[3] % 2 | (x[3] + x[0]) % 2 << 1 | (x[3] + x[0] + x[1]) % 2 << 2 | (x[3] == job.dims[3] - 1) << 3;
        job.sites[i] =
            (local_site){(i + odd * job.site_count) / 2, odd ? QUARKD_ODD_SITES : QUARKD_EVEN_SITES, (uint8_t)signs};
    }
}

quarkd_status job_start(const int dims[4], const int grid[4], const int *coordinates)
{
    TRY(agree(find_block(dims, grid, coordinates)));
    list_sites();
    TRY(agree(ranks_find_neighbours()));
    return agree(quarkd_connect(NULL, &job.session, &job.error));
}

void job_end(void)
{
    if (!job.session)
        return;
    forget_fields();
    momentum_forget();
    quarkd_disconnect(job.session);
    free(job.sites);
    ranks_leave();
    job = (host_job){0};
}
