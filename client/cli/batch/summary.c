/* The end of a batch: its tables, and what the terminal shows of them. */
#include "batch/collection.h"
#include "batch/plots.h"

#include <stdlib.h>

enum { MAX_PLOTS = 12 };

#define LABEL_COLUMNS "group\tdims\tsource\tmeasurement\tquark\tother\tchannel\tmomentum\tfields\t"

/* A list has commas between its numbers, and what does not apply is a dash. */
static void print_labels(FILE *out, const json_t *labels, bool as_title)
{
    const char *key;
    const json_t *value;
    json_object_foreach((json_t *)labels, key, value)
    {
        fputs(json_is_string(value) ? json_string_value(value) : json_is_null(value) ? "-" : "", out);
        for (size_t i = 0; i < json_array_size(value); i++)
            fprintf(out, i ? ",%lld" : "%lld", json_integer_value(json_array_get(value, i)));
        fputc(as_title ? ' ' : '\t', out);
    }
}

static json_t *json_estimates(const estimate *e, int count, bool errors)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_number(errors ? e[i].error : e[i].value));
    return list;
}

static void print_estimate(FILE *out, estimate e)
{
    fprintf(out, "\t%.16e\t%.6e", isnan(e.value) ? NAN : e.value, fabs(e.error));
}

static void show_masses(command *c, const labelled_series *one, bool plotted)
{
    const series *s = &one->series;
    const estimate fitted = one->fitted;
    if (c->json || (!plotted && !has_fit(s)))
        return;
    putchar('\n');
    print_labels(stdout, one->labels, true);
    say(c, "(%d fields)", s->count);
    if (has_fit(s))
        say(c, ": mass %.4f +- %.4f from t = %d to %d", fitted.value, fitted.error, s->fit[0], s->fit[1]);
    if (has_fit(s) && reaches_boundary(s, s->fit[1]))
        say(c, ", since the fit reaches the open boundary from the source at t = %d", s->latest_source);
    if (fitted.bin > 1)
        say(c, ", in bins of %d fields", fitted.bin);
    say(c,
        fitted.too_short ? "; the chain is too short for its autocorrelation, so the error may be too small\n" : "\n");
    if (plotted)
        text_plot_masses(c, one->masses, one->times, s, fitted);
}

static void show_correlator(command *c, const labelled_series *one, FILE *const out[SUMMARIES], json_t *list,
                            int *plots)
{
    const series *s = &one->series;
    const estimate *masses = one->masses, fitted = one->fitted;
    const int times = one->times;
    estimate *means = must_allocate((size_t)s->length, sizeof *means);
    for (int t = 0; t < s->length; t++) {
        print_labels(out[MEANS], one->labels, false);
        fprintf(out[MEANS], "%d\t%d", s->count, t);
        print_estimate(out[MEANS], means[t] = series_mean(s, t, 0));
        print_estimate(out[MEANS], series_mean(s, t, 1));
        print_estimate(out[MEANS], t < times ? masses[t] : (estimate){NAN, NAN});
        fputc('\n', out[MEANS]);
    }
    json_t *entry_json = json_copy(one->labels);
    json_object_update_new(entry_json, json_pack("{si,so,so,so,so,so,so}", "fields", s->count, "mean",
                                                 json_estimates(means, s->length, false), "error",
                                                 json_estimates(means, s->length, true), "effective_mass",
                                                 json_estimates(masses, times, false), "effective_mass_error",
                                                 json_estimates(masses, times, true), "mass", json_number(fitted.value),
                                                 "mass_error", json_number(fitted.error)));
    json_array_append_new(list, entry_json);
    if (has_fit(s)) {
        print_labels(out[MASSES], one->labels, false);
        fprintf(out[MASSES], "%d\t%d\t%d", s->count, s->fit[0], s->fit[1]);
        print_estimate(out[MASSES], fitted);
        fprintf(out[MASSES], "\t%.3f\t%d\n", fitted.time, fitted.bin);
        json_object_update_new(entry_json,
                               json_pack("{sf,si}", "autocorrelation_time", fitted.time, "bin", fitted.bin));
    }
    if (times)
        show_masses(c, one, (*plots)++ < MAX_PLOTS);
    free(means);
}

static void print_all(command *c, const run *r, FILE *const out[SUMMARIES])
{
    collection all = collection_create(r);
    const json_t *copy;
    for (size_t i = 0; (copy = json_array_get(all.copies, i)); i++)
        say(c, "%s holds the same links as %s, so the summary counts it once\n",
            json_string_value(json_object_get(copy, "file")), json_string_value(json_object_get(copy, "copy_of")));
    report(c, "copies", json_incref(all.copies));
    if (all.lacks_partners)
        say(c, "staggered walls and noise give a channel other than the pion only if `channels` names it, since each "
               "takes further solves\n");

    json_t *list = json_array();
    int plots = 0;
    report(c, "summary", list);
    fputs(LABEL_COLUMNS "t\tre\tre_error\tim\tim_error\tmass\tmass_error\n", out[MEANS]);
    fputs(LABEL_COLUMNS "first\tlast\tmass\tmass_error\tautocorrelation_time\tbin\n", out[MASSES]);
    for (int i = 0; i < all.correlators.count; i++)
        show_correlator(c, &all.correlators.all[i], out, list, &plots);
    if (plots > MAX_PLOTS)
        say(c, "\n%d more effective masses are in summary.tsv and report.html\n", plots - MAX_PLOTS);
    print_report(out[REPORT], &all, r->failures);
    collection_destroy(&all);
}

quarkd_status summarise(command *c, const run *r, bool only_report)
{
    char *texts[SUMMARIES] = {NULL};
    size_t sizes[SUMMARIES];
    FILE *out[SUMMARIES];
    bool sound = true;
    for (int i = 0; i < SUMMARIES; i++)
        sound &= (out[i] = open_memstream(&texts[i], &sizes[i])) != NULL;
    if (sound)
        print_all(c, r, out);
    for (int i = 0; i < SUMMARIES; i++)
        sound &= out[i] && fclose(out[i]) == 0;
    if (!sound)
        complain(c->error, QUARKD_NO_MEMORY, "the client is out of memory");
    for (int i = 0; i < SUMMARIES; i++) {
        if (!c->error->status && (!only_report || i == REPORT))
            summary_show(r->plan, i, texts[i], sizes[i], c->error);
        free(texts[i]);
    }
    return c->error->status;
}
