#include "solvers/pace.h"

#include <math.h>

enum { ENOUGH_SAMPLES = 16, RETRY_BLOCKS = 1024 };
static const double block_seconds = 0.015, tolerated_loss = 1.15;

const int class_widths[WIDTH_CLASSES] = {1, 2, 4, 6, 8, 12, 16, 24, 32, 48, MAX_WIDTH};

int width_class(int width)
{
    int i = 0;
    while (class_widths[i] < width)
        i++;
    return i;
}

/* Takes the time from the widest measured class that is no wider than this one. */
static double slot_seconds(const pace *p, int widest)
{
    for (int i = widest; i >= 0; i--)
        if (p->measured[i].samples >= ENOUGH_SAMPLES)
            return p->measured[i].seconds;
    return p->estimate;
}

void pace_record(pace *p, int width, int iterations, double seconds)
{
    const int i = width_class(width);
    const double each = seconds / iterations;
    p->measured[i].seconds = p->measured[i].samples++ ? fmin(p->measured[i].seconds, each) : each;
    /* The classes that were ruled out get another chance. Other work may have slowed them, or one block of a narrower
     * class may have been timed too short. */
    if (++p->blocks % RETRY_BLOCKS == 0 && pace_capacity(p) < MAX_WIDTH)
        *p = (pace){p->estimate, p->least_capacity};
}

int pace_capacity(const pace *p)
{
    double best = INFINITY;
    for (int i = 0; i < WIDTH_CLASSES; i++) {
        const bool measured = p->measured[i].samples >= ENOUGH_SAMPLES;
        const double each = slot_seconds(p, i);
        if (i && class_widths[i] > p->least_capacity &&
            (class_widths[i] * each > block_seconds || (measured && each > tolerated_loss * best)))
            return class_widths[i - 1];
        best = measured ? fmin(best, each) : best;
    }
    return MAX_WIDTH;
}

int pace_block_iterations(const pace *p, int width)
{
    return (int)fmax(1, fmin(block_seconds / (width * slot_seconds(p, width_class(width))), ROUND_ITERATIONS));
}
