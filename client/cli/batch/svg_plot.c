/* Plots as SVG elements. The classes of their parts are styled in report.c. */
#include "batch/plots.h"

enum { WIDTH = 480, HEIGHT = 300, LEFT = 78, RIGHT = 14, TOP = 10, BOTTOM = 44, MOST_POINTS = 1000 };

typedef struct {
    double low, high;
} range;

typedef struct {
    FILE *out;
    range x, y;
} canvas;

static double across(const canvas *c, double x)
{
    return LEFT + (x - c->x.low) / (c->x.high - c->x.low) * (WIDTH - LEFT - RIGHT);
}

/* What lies beyond the range ends at the frame. */
static double down(const canvas *c, double y)
{
    return TOP + fmin(1, fmax(0, (c->y.high - y) / (c->y.high - c->y.low))) * (HEIGHT - TOP - BOTTOM);
}

/* It is 1, 2 or 5 times a power of ten, and gives at most eight ticks. */
static double tick_step(range r)
{
    const double least = (r.high - r.low) / 8, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static canvas begin(FILE *out, range x, range y, const char *x_label, const char *y_label)
{
    const double margin = 0.08 * (y.high - y.low);
    const canvas c = {out, x, {y.low - margin, y.high + margin}};
    const double x_step = fmax(1, tick_step(c.x)), y_step = tick_step(c.y);
    fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='%s against %s'>\n", WIDTH, HEIGHT, y_label, x_label);
    for (long n = lround(ceil(c.y.low / y_step)); (double)n * y_step <= c.y.high; n++)
        fprintf(out, "<path class='grid' d='M%d %.1fH%d'/><text x='%d' y='%.1f' text-anchor='end'>%.*f</text>\n", LEFT,
                down(&c, (double)n * y_step), WIDTH - RIGHT, LEFT - 6, down(&c, (double)n * y_step) + 4,
                (int)fmax(0, ceil(-log10(y_step) - 1e-9)), (double)n * y_step);
    for (long n = lround(ceil(x.low / x_step)); (double)n * x_step <= x.high; n++)
        fprintf(out, "<text x='%.1f' y='%d'>%.0f</text>\n", across(&c, (double)n * x_step), HEIGHT - BOTTOM + 17,
                (double)n * x_step);
    fprintf(out,
            "<path class='frame' d='M%d %dH%dV%dH%dZ'/><text x='%d' y='%d'>%s</text>"
            "<text transform='translate(13 %d) rotate(-90)'>%s</text>\n",
            LEFT, TOP, WIDTH - RIGHT, HEIGHT - BOTTOM, LEFT, (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 6, x_label,
            (TOP + HEIGHT - BOTTOM) / 2, y_label);
    return c;
}

static void draw_band(const canvas *c, range x, estimate e)
{
    const double left = across(c, x.low), right = across(c, x.high);
    if (isfinite(e.error))
        fprintf(c->out, "<path class='band' d='M%.1f %.1fH%.1fV%.1fH%.1fZ'/>", left, down(c, e.value + e.error), right,
                down(c, e.value - e.error), left);
    if (isfinite(e.value))
        fprintf(c->out, "<path class='fit' d='M%.1f %.1fH%.1f'/>\n", left, down(c, e.value), right);
}

/* A point beyond the range becomes an arrowhead at the frame. */
static void draw_point(const canvas *c, int t, estimate e)
{
    const double x = across(c, t), y = down(c, e.value);
    fprintf(c->out, "<g class='point'><title>t = %d: %.6g &#177; %.2g</title>", t, e.value, e.error);
    if (isfinite(e.error))
        fprintf(c->out, "<path d='M%.1f %.1fV%.1f'/>", x, down(c, e.value + e.error), down(c, e.value - e.error));
    if (e.value > c->y.high || e.value < c->y.low)
        fprintf(c->out, "<path d='M%.1f %.1fl4 %dh-8Z'/></g>\n", x, y, e.value > c->y.high ? 7 : -7);
    else
        fprintf(c->out, "<circle cx='%.1f' cy='%.1f' r='3'/></g>\n", x, y);
}

void svg_plot_masses(FILE *out, const estimate *masses, int count, const series *s, estimate fitted)
{
    range y;
    if (!mass_range(masses, count, &y.low, &y.high)) {
        fputs("<p>There is no effective mass, because the correlator does not fall.</p>\n", out);
        return;
    }
    y = (range){fmin(y.low, fitted.value - fitted.error), fmax(y.high, fitted.value + fitted.error)};
    const canvas c = begin(out, (range){-0.5, count - 0.5}, y, "t", "effective mass");
    draw_band(&c, (range){s->fit[0] - 0.3, fmin(s->fit[1], count - 1) + 0.3}, fitted);
    for (int t = 0; t < count; t++)
        if (isfinite(masses[t].value))
            draw_point(&c, t, masses[t]);
    fputs("</svg>\n", out);
}

void svg_plot_history(FILE *out, const series *s, estimate mean, const char *label)
{
    const double least = 1e-6 * fmax(1, fabs(mean.value));
    range y = {mean.value - least, mean.value + least};
    for (int i = 0; i < s->count; i++)
        y = (range){fmin(y.low, s->samples[2 * (size_t)i]), fmax(y.high, s->samples[2 * (size_t)i])};
    const canvas c = begin(out, (range){0.5, s->count + 0.5}, y, "field", label);
    draw_band(&c, c.x, mean);
    fputs("<polyline class='history' points='", out);
    /* A long chain shows the extremes of each stretch, so that no outlier is lost. */
    for (int first = 0, every = (s->count + MOST_POINTS - 1) / MOST_POINTS; first < s->count; first += every) {
        range own = {INFINITY, -INFINITY};
        for (int i = first; i < first + every && i < s->count; i++)
            own = (range){fmin(own.low, s->samples[2 * (size_t)i]), fmax(own.high, s->samples[2 * (size_t)i])};
        fprintf(out, "%.1f,%.1f %.1f,%.1f ", across(&c, first + 1), down(&c, own.low), across(&c, first + 1),
                down(&c, own.high));
    }
    fputs("'/></svg>\n", out);
}
