/* Moves the host's links to the daemon and back, and remembers which the daemon has. */
#include "job.h"

#include <stdlib.h>
#include <string.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

enum { KEPT = 4, PIECE_SITES = 200, LINK_REALS = 18, SITE_REALS = 4 * LINK_REALS };

/* The fields that were used last come first. There is one list for plain links, and one for fat and long links. */
static struct kept {
    content_hash hash, probe; /* zeros in an empty place; only the first probe counts */
    quarkd_gauge *gauge;
} kept[2][KEPT];

host_links plain_links(int precision, const void *links, bool phased)
{
    return (host_links){precision, 1, {(char *)links}, 0, phased};
}

static size_t own_bytes(const host_links *h)
{
    return SITE_REALS * real_bytes(h->precision);
}

static char *at_place(const host_links *h, int set, size_t place)
{
    return h->data[set] + place * (h->site_bytes ? h->site_bytes : own_bytes(h));
}

/* ---- Hashes: each piece of each rank has its own seed, and theirs are summed ---- */

static void begin_hash(const host_links *h, size_t piece, XXH3_state_t *state)
{
    XXH3_INITSTATE(state);
    XXH3_128bits_reset_withSeed(state,
                                piece << 32 | (uint64_t)job.rank << 8 | (uint64_t)(h->precision << 1 | h->phased));
}

static content_hash sum_over_ranks(uint64_t low, uint64_t high)
{
    content_hash hash = {low, high};
    ranks_sum_hash(&hash);
    return hash;
}

content_hash links_hash(const host_links *h)
{
    uint64_t low = 0, high = 0;
#pragma omp parallel for reduction(+ : low, high) if (job.site_count > THREADED_SITES)
    for (size_t first = 0; first < job.site_count; first += PIECE_SITES) {
        const size_t end = first + PIECE_SITES < job.site_count ? first + PIECE_SITES : job.site_count;
        const size_t run = h->site_bytes ? 1 : end - first;
        XXH3_state_t state;
        begin_hash(h, first / PIECE_SITES, &state);
        for (int set = 0; set < h->sets; set++)
            for (size_t place = first; place < end && h->data[set]; place += run)
                XXH3_128bits_update(&state, at_place(h, set, place), run * own_bytes(h));
        const XXH128_hash_t digest = XXH3_128bits_digest(&state);
        low += digest.low64;
        high += digest.high64;
    }
    return sum_over_ranks(low, high);
}

static content_hash probe(const host_links *h)
{
    XXH3_state_t state;
    begin_hash(h, 0, &state);
    XXH3_128bits_update(&state, h->data, sizeof h->data);
    for (int set = 0; set < h->sets; set++)
        for (size_t mu = 0, stride = 1; mu < 4 && h->data[set]; stride *= (size_t)job.extent[mu++])
            for (size_t x = 0; x < (size_t)job.extent[mu]; x++)
                XXH3_128bits_update(&state, at_place(h, set, job.sites[x * stride].place), own_bytes(h));
    const XXH128_hash_t digest = XXH3_128bits_digest(&state);
    return sum_over_ranks(digest.low64, digest.high64);
}

/* ---- What is kept ---- */

/* Gives the field's index, or else that of the field to give up. */
static int find(const struct kept *list, content_hash hash)
{
    int which = 0;
    while (which < KEPT - 1 && !same_hash(list[which].hash, hash))
        which++;
    return which;
}

static void keep(const host_links *h, content_hash hash, quarkd_gauge *u)
{
    struct kept *list = kept[h->sets - 1];
    const int which = find(list, hash);
    if (list[which].gauge != u)
        quarkd_gauge_destroy(list[which].gauge);
    memmove(list + 1, list, (size_t)which * sizeof *list);
    list[0] = (struct kept){hash, probe(h), u};
}

bool links_find(content_hash hash, quarkd_gauge **u)
{
    const struct kept *k = &kept[0][find(kept[0], hash)];
    *u = k->gauge;
    return same_hash(k->hash, hash);
}

bool links_guess(const host_links *h, quarkd_gauge **u)
{
    *u = kept[h->sets - 1][0].gauge;
    return same_hash(kept[h->sets - 1][0].probe, probe(h));
}

bool links_confirm(const host_links *h)
{
    return same_hash(kept[h->sets - 1][0].hash, links_hash(h));
}

void links_forget(void)
{
    for (int i = 0; i < 2 * KEPT; i++)
        quarkd_gauge_destroy(kept[i / KEPT][i % KEPT].gauge);
    memset(kept, 0, sizeof kept);
}

/* ---- Transfers ---- */

static void convert(const host_links *h, double *block, bool to_host)
{
    for (int set = 0; set < h->sets; set++) {
        if (!h->data[set])
            continue;
        EACH_SITE (i) {
            char *link = at_place(h, set, job.sites[i].place);
            double *own = block + ((size_t)set * job.site_count + i) * SITE_REALS;
            for (int mu = 0; mu < 4; mu++, own += LINK_REALS, link += own_bytes(h) / 4) {
                const double sign = h->phased && job.sites[i].signs >> mu & 1 ? -1 : 1;
                if (to_host)
                    write_reals(h->precision, own, link, LINK_REALS, sign);
                else
                    read_reals(h->precision, link, own, LINK_REALS, sign);
            }
        }
    }
}

static double *new_block(const host_links *h)
{
    return allocate((size_t)h->sets * job.site_count * GAUGE_SITE_BYTES);
}

double *links_block(const host_links *h)
{
    double *block = new_block(h);
    convert(h, block, false);
    return block;
}

static quarkd_status upload(const host_links *h, const double *block, quarkd_gauge **u)
{
    quarkd_session *s = job.session;
    quarkd_error *err = &job.error;
    quarkd_token token;
    if (job.ranks == 1)
        return h->sets == 1 ? quarkd_gauge_upload(s, job.dims, block, u, err)
                            : quarkd_gauge_upload_fat_long(s, job.dims, block, QUARKD_MILC_PHASES, u, err);
    TRY(ON_FIRST(h->sets == 1 ? quarkd_gauge_begin(s, job.dims, u, err)
                              : quarkd_gauge_begin_fat_long(s, job.dims, QUARKD_MILC_PHASES, u, err)));
    TRY(ON_FIRST(quarkd_gauge_token(*u, &token, err)));
    TRY(write_blocks(&token, block));
    return ON_FIRST(quarkd_gauge_finish(*u, err));
}

quarkd_status links_get(const host_links *h, quarkd_gauge **u)
{
    TRY(agree(h->data[0] ? QUARKD_OK : fail(&job.error, QUARKD_INVALID, "the pointer to the links is NULL")));
    const content_hash hash = links_hash(h);
    const struct kept *k = &kept[h->sets - 1][find(kept[h->sets - 1], hash)];
    quarkd_status status = QUARKD_OK;
    *u = same_hash(k->hash, hash) ? k->gauge : NULL;
    if (!same_hash(k->hash, hash)) {
        double *block = links_block(h);
        status = upload(h, block, u);
        free(block);
    }
    if (status)
        quarkd_gauge_destroy(*u);
    else
        keep(h, hash, *u);
    return status;
}

static quarkd_status download(quarkd_gauge *u, double *block)
{
    quarkd_token token;
    if (job.ranks == 1)
        return quarkd_gauge_download(u, block, &job.error);
    TRY(ON_FIRST(quarkd_gauge_token(u, &token, &job.error)));
    return read_blocks(&token, block);
}

quarkd_status links_deliver(quarkd_gauge *u, const host_links *h)
{
    double *block = new_block(h);
    const quarkd_status status = download(u, block);
    if (!status)
        convert(h, block, true);
    free(block);
    if (!status && h->precision == 2 && h->data[h->sets - 1])
        keep(h, links_hash(h), u);
    else
        quarkd_gauge_destroy(u);
    return status;
}
