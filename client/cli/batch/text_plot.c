/* Effective masses, drawn with characters. */
#include "batch/plots.h"

enum { ROWS = 15, WIDTH = 72 };

void text_plot_masses(command *c, const estimate *masses, int count, const series *s, estimate fitted)
{
    double low, high;
    if (!mass_range(masses, count, &low, &high)) {
        say(c, "  no effective mass: the correlator does not fall\n");
        return;
    }
    const int every = (count + WIDTH - 1) / WIDTH, wide = 3 * count <= WIDTH ? 3 : 2 * count <= WIDTH ? 2 : 1;
    const double height = (high - low) / (ROWS - 1);
    for (int row = ROWS - 1; row >= 0; row--) {
        const double level = low + row * height;
        char line[WIDTH + 1];
        int length = 0, kept = 0;
        for (int t = 0; t < count; t += every) {
            const double away = fabs(masses[t].value - level);
            const bool on_fit = t >= s->fit[0] && t <= s->fit[1] && fabs(fitted.value - level) <= height / 2;
            const bool above = row == ROWS - 1 && masses[t].value > high + height / 2,
                       below = !row && masses[t].value < low - height / 2;
            for (int i = 0; i < wide; i++) {
                const char mark = i < wide - 1              ? 0
                                  : above                   ? '^'
                                  : below                   ? 'v'
                                  : away <= height / 2      ? 'o'
                                  : away <= masses[t].error ? '|'
                                                            : 0;
                line[length++] = (char)(mark ? mark : on_fit ? '-' : ' ');
                kept = mark || on_fit ? length : kept;
            }
        }
        say(c, "%8.4f |%.*s\n", level, kept, line);
    }
    say(c, "%9s+%.*s\n%8s  ", "", (count + every - 1) / every * wide,
        "------------------------------------------------------------------------", "t");
    const int gap = wide == 3 ? 2 : 5;
    for (int t = 0; t < count; t += gap * every)
        say(c, "%*d", t ? gap * wide : wide, t);
    say(c, "\n");
}
