/* Chooses how wide a batch gets and how many iterations it queues at once, from the times that it has measured.
 *
 * A block of iterations must stay short, because the host acts only between blocks. Within that, a batch is as wide as
 * it can be without losing throughput. Free memory bounds it too: a solve gets its vectors before it asks to join. */
#pragma once
#include "kernels/abi.h"

/* Widths are rounded up to these classes, for graphs and for measurements. */
enum { WIDTH_CLASSES = 11 };
extern const int class_widths[WIDTH_CLASSES];
int width_class(int width);

typedef struct {
    double estimate;    /* of one slot's iteration, until it has been measured */
    int least_capacity; /* A narrower batch would waste so much that long blocks are the lesser harm. */
    struct {
        double seconds; /* the least, which is the one that other work has disturbed least */
        int samples;
    } measured[WIDTH_CLASSES];
    int blocks;
} pace;

/* A block of this width did so many iterations, summed over its slots. */
void pace_record(pace *, int width, int iterations, double seconds);

int pace_capacity(const pace *);
int pace_block_iterations(const pace *, int width);
