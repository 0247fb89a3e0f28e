/* The process grid: how a lattice is divided between ranks, and which rank lies where. */
#pragma once
#include "contract.h"

typedef struct {
    int ranks;
    int fixed[4]; /* the ranks in each direction; zeros if each lattice gets the grid that suits it */
    int order[4]; /* the axes, from the fastest to the slowest in rank number */
} grid_rule;

/* Gives the fixed grid, or else the one with the least surface. Local extents must be even. The error lists grids that
 * would work. */
quarkd_status grid_choose(const grid_rule *, const int dims[4], int sides[4], quarkd_error *);

/* A position outside the grid wraps around. */
int grid_rank(const int order[4], const int sides[4], const int position[4]);
void grid_position(const int order[4], const int sides[4], int rank, int position[4]);

/* A place numbers the grid with x fastest, whatever the ranks' order. */
int grid_place(const int order[4], const int sides[4], int rank);
int grid_rank_at(const int order[4], const int sides[4], int place);

/* Ranks add in steps, usually in groups of SUM_GROUP. This gives the next step's group when so many partial sums are
 * left: the largest that divides them and is at most `usual`, or else the smallest that divides them. */
enum { SUM_GROUP = 8 };
int group_size(int left, int usual);
