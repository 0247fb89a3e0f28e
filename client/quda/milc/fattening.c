/* Fat, long and unitarised links. Phases only change signs, so they are taken out and put back whatever MILC's are. */
#include "milc.h"

#include <string.h>

/* The unitarised links that MILC has been given, and what they are made of. It hands them back for the second level. */
static struct {
    content_hash made, source;
    double paths[6];
} first_level;

/* With the phases in its links, a path's sign changes with each plaquette that it encloses. */
void convert_paths(const double c[6], double paths[6])
{
    memcpy(paths, (double[]){c[0], -c[2], c[3], -c[4], c[5], c[1]}, sizeof(double[6]));
}

void fattening_forget(void)
{
    memset(&first_level, 0, sizeof first_level);
}

/* `first` is NULL if there is only one level of fattening. */
static quarkd_status fatten(const quarkd_gauge *u, const double *first, const double *paths, const host_links *out)
{
    quarkd_action action = QUARKD_ACTION_INIT;
    quarkd_gauge *made = NULL;
    action.kind = first ? QUARKD_HISQ : QUARKD_ASQTAD;
    action.first_paths = first;
    action.paths = paths;
    TRY(ON_FIRST(quarkd_gauge_fattened(u, &action, QUARKD_MILC_PHASES, &made, &job.error)));
    return links_deliver(made, out);
}

static quarkd_status load_links(const double coefficients[6], const host_links *in, const host_links *out)
{
    double paths[6];
    quarkd_gauge *u;
    convert_paths(coefficients, paths);
    if (in->precision == 2 && same_hash(links_hash(in), first_level.made) && links_find(first_level.source, &u))
        return fatten(u, first_level.paths, paths, out);
    TRY(links_get(in, &u));
    return fatten(u, NULL, paths, out);
}

void qudaLoadKSLink(int precision, QudaFatLinkArgs_t args, const double coefficients[6], void *links, void *fat,
                    void *lng)
{
    const host_links in = plain_links(precision, links, true), out = fat_and_long(precision, fat, lng);
    SERVE(precision, load_links(coefficients, &in, &out));
}

static quarkd_status load_unitarised(const double coefficients[6], const host_links *in, void *fat, void *unitary)
{
    const host_links v = fat_and_long(in->precision, fat, NULL), w = fat_and_long(in->precision, unitary, NULL);
    const host_links made = plain_links(in->precision, unitary, true);
    quarkd_gauge *u;
    fattening_forget();
    convert_paths(coefficients, first_level.paths);
    TRY(links_get(in, &u));
    first_level.source = links_hash(in);
    if (fat)
        TRY(fatten(u, NULL, first_level.paths, &v));
    TRY(fatten(u, first_level.paths, (double[6]){1}, &w));
    first_level.made = links_hash(&made);
    return QUARKD_OK;
}

void qudaLoadUnitarizedLink(int precision, QudaFatLinkArgs_t args, const double coefficients[6], void *links, void *fat,
                            void *unitary)
{
    const host_links in = plain_links(precision, links, true);
    SERVE(precision, load_unitarised(coefficients, &in, fat, unitary));
}
