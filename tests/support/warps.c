/* No lane's path depends on a product. So a warp is run three times: to collect the votes, to collect the operands of
 * each instruction from all the lanes, and to compute. It is run once more if operands are products themselves.
 *
 * The warps run from the last to the first, so the part of a tile that joins the others comes after them. */
#include "support/warps.h"

#include "base/heap.h"

#include <string.h>

typedef struct {
    float a[16][8], b[8][8];
} operands;

static struct {
    enum { VOTING, RECORDING, COMPUTING, COMPUTING_AGAIN } phase;
    int number, lane;
    bool any;
    operands *instructions;
    size_t next, room, total;
} warp;

static bool warp_any(bool mine)
{
    warp.any |= mine;
    return warp.phase != VOTING && warp.any;
}

static float tf32_of(float x)
{
    unsigned bits;
    memcpy(&bits, &x, sizeof bits);
    bits &= 0xffffe000;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The places are those of the PTX manual for mma.m16n8k8 with .tf32, which ignores an operand's last 13 bits. */
static void warp_multiply(float *c, const float *a, const float *b)
{
    const int group = warp.lane / 4, member = warp.lane % 4;
    if (warp.next == warp.room &&
        !(warp.instructions = realloc(warp.instructions, (warp.room += 4096) * sizeof(operands))))
        abort();
    operands *o = &warp.instructions[warp.next++];
    for (int i = 0; i < 4; i++) {
        o->a[group + 8 * (i % 2)][member + 4 * (i / 2)] = tf32_of(a[i]);
        o->b[member + 4 * (i % 2)][group] = tf32_of(b[i % 2]);
    }
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < 8 && warp.phase >= COMPUTING; k++)
            c[i] += o->a[group + 8 * (i / 2)][k] * o->b[k][2 * member + i % 2];
}

#define WARP_MEMORY static

static int warp_number(void)
{
    return warp.number;
}

static void warps_meet(int first, int count)
{
    if (warp.number < first || warp.number >= first + count || first % count)
        abort();
}

#define PRECISION PRECISION_SINGLE
#define EMULATED_WARPS
#include "kernels/coarse_operator.h"
#include "kernels/galerkin.h"
#include "kernels/gauss_jordan.h"
#include "kernels/test_vectors.h"
#include "kernels/transfers.h"

static bool emulated[KERNEL_COUNT];
static unsigned (*real_launch)(backend *, stream *, const launch *);

static void run_item(const launch *l, size_t item)
{
#define RUN(name)                   \
    if (l->kernel == KERNEL_##name) \
    name(&l->frame, l->args, l->frame.slots, item_numbered(item), NULL)
    RUN(basis_restrict);
    RUN(basis_prolong);
    RUN(block_gram);
    RUN(galerkin_product);
    RUN(coarse_galerkin);
    RUN(matrices_eliminate);
    RUN(coarse_apply);
    RUN(last_solve);
}

static void run_warp(backend *b, const launch *l, size_t first)
{
    warp.any = false;
    warp.number = (int)(first % TEAM_ITEMS / TILE_ITEMS);
    for (warp.phase = VOTING; warp.phase <= (l->kernel == KERNEL_coarse_galerkin ? COMPUTING_AGAIN : COMPUTING);
         warp.phase++) {
        size_t count = 0;
        for (warp.lane = 0; warp.lane < TILE_ITEMS; warp.lane++) {
            warp.next = 0;
            run_item(l, first + (size_t)warp.lane);
            if (warp.lane && warp.next != count)
                backend_fail(b, "the lanes of a warp of %s have diverged", kernel_table[l->kernel].name);
            count = warp.next;
        }
    }
    warp.total += warp.next;
}

static unsigned emulating_launch(backend *b, stream *s, const launch *l)
{
    if (!emulated[l->kernel])
        return real_launch(b, s, l);
    for (size_t end = l->frame.items; end; end -= TILE_ITEMS)
        run_warp(b, l, end - TILE_ITEMS);
    return 0;
}

void warps_emulate(backend *b, kernel_id kernel)
{
    real_launch = b->launch == emulating_launch ? real_launch : b->launch;
    b->launch = emulating_launch;
    b->launch_bound = true; /* so that tiles have parts */
    emulated[kernel] = true;
}

size_t warps_end(backend *b)
{
    const size_t total = warp.total;
    b->launch_bound &= b->launch != emulating_launch;
    b->launch = b->launch == emulating_launch ? real_launch : b->launch;
    free(warp.instructions);
    memset(&warp, 0, sizeof warp);
    memset(emulated, 0, sizeof emulated);
    return total;
}
