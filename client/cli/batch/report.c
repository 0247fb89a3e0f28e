/* One HTML page that needs no other file and runs no script. */
#include "batch/collection.h"
#include "batch/plots.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PLOTS = 400, MOST_FAILURES = 1000 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta name='viewport' content='width=device-width, initial-scale=1'><title>quarkd batch report</title>\n<style>\n"
    ":root { color-scheme: light dark; --data: #2b7bc8; --fit: #dd6b20; --faint: #8884 }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }\n"
    "h2 { margin-top: 2rem; border-bottom: 1px solid var(--faint) }\n"
    "table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .2rem 1.2rem .2rem 0; text-align: left; vertical-align: top }\n"
    "th { border-bottom: 1px solid var(--faint) }\n"
    ".warning { color: #d93636 }\n"
    ".plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(23rem, 100%), 1fr)); gap: 1.5rem }\n"
    "figure { margin: 1rem 0 0; break-inside: avoid; overflow-wrap: anywhere }\n"
    "svg { text-anchor: middle; font-size: 13px; fill: currentColor }\n"
    ".frame { fill: none; stroke: currentColor } .grid { stroke: var(--faint) }\n"
    ".point { fill: var(--data); stroke: var(--data) }\n"
    ".history { fill: none; stroke: var(--data); stroke-width: 1.5; stroke-linejoin: round; stroke-linecap: round }\n"
    ".fit { stroke: var(--fit); stroke-width: 1.5 } .band { fill: var(--fit); opacity: .22 }\n"
    "</style></head><body>\n<h1>quarkd batch report</h1>\n";

static void print_text(FILE *out, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; c && *c; c++)
        fprintf(out, strchr("&<>'\"", *c) ? "&#%d;" : "%c", *c);
}

static void print_member(FILE *out, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    print_text(out, json_string_value(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        fprintf(out, "%s%lld",
                !i                         ? ""
                : strcmp(key, "dims") == 0 ? "&#215;"
                                           : ",",
                json_integer_value(json_array_get(value, i)));
}

static void print_cells(FILE *out, const json_t *labels)
{
    fputs("<tr>", out);
    for (void *next = json_object_iter((json_t *)labels); next; next = json_object_iter_next((json_t *)labels, next)) {
        fputs("<td>", out);
        print_member(out, labels, json_object_iter_key(next));
    }
}

/* The caption stays open. */
static void begin_figure(FILE *out, const json_t *labels)
{
    const char *key, *gap = "";
    const json_t *value;
    fputs("<figure><figcaption>", out);
    json_object_foreach((json_t *)labels, key, value)
    {
        fputs(json_is_null(value) ? "" : gap, out);
        print_member(out, labels, key);
        gap = " &#183; ";
    }
}

/* The error has two digits. */
static void print_estimate(FILE *out, estimate e)
{
    const int decimals = e.error > 0 ? (int)fmin(12, fmax(0, 1 - floor(log10(e.error)))) : 6;
    if (!isfinite(e.value))
        fputs("none", out);
    else
        fprintf(out, isfinite(e.error) ? "%.*f &#177; %.*f" : "%.*f", decimals, e.value, decimals, e.error);
}

static void print_estimate_cells(FILE *out, estimate e)
{
    fputs("<td>", out);
    print_estimate(out, e);
    fprintf(out, "<td>%.1f<td>%d%s\n", e.time, e.bin,
            e.too_short ? " <span class='warning'>The chain is too short, so the error may be too small.</span>" : "");
}

static int compare_failures(const void *a, const void *b)
{
    static const char *const keys[] = {"group", "field", "item"};
    int order = 0;
    for (int i = 0; i < COUNT(keys) && !order; i++) {
        const char *first = json_string_value(json_object_get(*(json_t *const *)a, keys[i])),
                   *second = json_string_value(json_object_get(*(json_t *const *)b, keys[i]));
        order = strverscmp(first ? first : "", second ? second : "");
    }
    return order;
}

static void print_failures(FILE *out, const json_t *failures)
{
    static const char *const keys[] = {"group", "field", "item", "error"};
    const size_t count = json_array_size(failures);
    fputs("<h2>Failures</h2>\n", out);
    if (!count) {
        fputs("<p>Nothing has failed.</p>\n", out);
        return;
    }
    json_t **sorted = must_allocate(count, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(failures, i);
    qsort(sorted, count, sizeof(json_t *), compare_failures);
    fprintf(out,
            "<p class='warning'>%zu of the fields or units failed. The next run tries them again.</p>\n"
            "<table><tr><th>Group<th>Field<th>Source<th>Cause\n",
            count);
    for (size_t n = 0; n < count * COUNT(keys) && n < MOST_FAILURES * (size_t)COUNT(keys); n++) {
        fputs(n % COUNT(keys) ? "<td>" : "\n<tr><td>", out);
        print_member(out, sorted[n / COUNT(keys)], keys[n % COUNT(keys)]);
    }
    fprintf(out, count > MOST_FAILURES ? "</table>\n<p>These are the first %d.</p>\n" : "</table>\n", MOST_FAILURES);
    free(sorted);
}

static void print_masses(FILE *out, const series_list *list)
{
    int fits = 0;
    fputs("<h2>Masses</h2>\n", out);
    for (const labelled_series *one = list->all; one < list->all + list->count; one++) {
        const series *s = &one->series;
        if (!has_fit(s))
            continue;
        if (!fits++)
            fputs("<table><tr><th>Group<th>Lattice<th>Source<th>Measurement<th>Quark<th>Other<th>Channel<th>Momentum"
                  "<th>Fields<th>Times<th>Mass<th>&#964;<sub>int</sub><th>Bin\n",
                  out);
        print_cells(out, one->labels);
        fprintf(out, "<td>%d<td>%d to %d", s->count, s->fit[0], s->fit[1]);
        print_estimate_cells(out, one->fitted);
    }
    fputs(fits ? "</table>\n" : "<p>No measurement has a <code>fit</code>, such as <code>fit: [10, 18]</code>.</p>\n",
          out);
}

/* Those with a fit come first. */
static void print_effective_masses(FILE *out, const series_list *list)
{
    int plots = 0;
    fputs("<div class='plots'>\n", out);
    for (int n = 0; n < 2 * list->count; n++) {
        const labelled_series *one = &list->all[n % list->count];
        const series *s = &one->series;
        if (s->form == NO_MASS || has_fit(s) != (n < list->count) || plots++ >= MOST_PLOTS)
            continue;
        begin_figure(out, one->labels);
        if (has_fit(s)) {
            fputs("<br>The mass is ", out);
            print_estimate(out, one->fitted);
            fputc('.', out);
        }
        fputs("</figcaption>\n", out);
        svg_plot_masses(out, one->masses, one->times, s, one->fitted);
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
    if (plots > MOST_PLOTS)
        fprintf(out, "<p>%d more effective masses are in summary.tsv.</p>\n", plots - MOST_PLOTS);
}

static void print_histories(FILE *out, const series_list *list, const char *label)
{
    fputs("</table>\n<div class='plots'>\n", out);
    for (const labelled_series *one = list->all; one < list->all + list->count && one < list->all + MOST_PLOTS; one++) {
        begin_figure(out, one->labels);
        fputs("</figcaption>\n", out);
        svg_plot_history(out, &one->series, series_mean(&one->series, 0, 0), label);
        fputs("</figure>\n", out);
    }
    fputs("</div>\n", out);
}

static void print_plaquettes(FILE *out, const collection *c)
{
    fputs("<h2>Plaquette</h2>\n<table><tr><th>Group<th>Lattice<th>Fields<th>Mean<th>&#964;<sub>int</sub><th>Bin\n",
          out);
    for (const labelled_series *one = c->plaquettes.all; one < c->plaquettes.all + c->plaquettes.count; one++) {
        print_cells(out, one->labels);
        fprintf(out, "<td>%d", one->series.count);
        print_estimate_cells(out, series_mean(&one->series, 0, 0));
    }
    print_histories(out, &c->plaquettes, "plaquette");
    for (size_t i = 0; i < json_array_size(c->copies); i++) {
        fputs("<p>", out);
        print_member(out, json_array_get(c->copies, i), "file");
        fputs(" is left out, because it holds the same links as ", out);
        print_member(out, json_array_get(c->copies, i), "copy_of");
        fputs(".</p>\n", out);
    }
}

static void print_solves(FILE *out, const collection *c)
{
    fputs("<h2>Solves</h2>\n<table><tr><th>Group<th>Lattice<th>Quark<th>Solves<th>Iterations of one"
          "<th>On the slowest field<th>Largest true residual\n",
          out);
    for (int i = 0; i < c->iterations.count; i++) {
        const series *s = &c->iterations.all[i].series;
        double most = 0;
        for (size_t n = 0; n < (size_t)s->count; n++)
            most = fmax(most, s->samples[2 * n]);
        print_cells(out, c->iterations.all[i].labels);
        fprintf(out, "<td>%ld<td>%.1f<td>%.1f<td>%.1e\n", c->iterations.all[i].solves, series_mean(s, 0, 0).value, most,
                c->iterations.all[i].largest_residual);
    }
    print_histories(out, &c->iterations, "iterations of one solve");
}

void print_report(FILE *out, const collection *c, const json_t *failures)
{
    fprintf(out,
            "%s<p>quarkd %s made this page. Masses are in lattice units. An error is that of a jackknife over bins of "
            "fields, whose length follows the autocorrelation time &#964;<sub>int</sub> of that quantity.</p>\n",
            head, quarkd_version());
    print_failures(out, failures);
    if (c->correlators.count) {
        print_masses(out, &c->correlators);
        print_effective_masses(out, &c->correlators);
    }
    if (c->plaquettes.count)
        print_plaquettes(out, c);
    if (c->iterations.count)
        print_solves(out, c);
    fputs("</body></html>\n", out);
}
