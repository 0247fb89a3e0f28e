/* What the calls of quda_milc_interface.h share. */
#pragma once
#include "job.h"

/* The daemon takes the phases out of fat and long links. */
static inline host_links fat_and_long(int precision, const void *fat, const void *lng)
{
    return (host_links){precision, 2, {(char *)fat, (char *)lng}, 0, false};
}

static inline host_links site_links(int precision, const QudaMILCSiteArg_t *arg, bool phased)
{
    return arg->site ? (host_links){precision, 1, {(char *)arg->site + arg->link_offset}, arg->size, phased}
                     : plain_links(precision, arg->link, phased);
}

/* ---- start.c ---- */

extern struct link_reals {
    int precise, sloppy;
} milc_link_reals;

/* ---- fattening.c ---- */

/* Converts MILC's six coefficients to those of quarkd_action, for links without phases. */
void convert_paths(const double coefficients[6], double paths[6]);
void fattening_forget(void);
