#include "lattice/basis.h"

#include <string.h>

enum { MAX_TERMS = MAX_OPERANDS - 1 };

static void run(launch_context *l, kernel_id kernel, int precision, int first, const term *terms, int count, int sums,
                bool accumulate)
{
    basis_args args = {count};
    launch k = launch_of(l, kernel, precision, &args);
    k.model = NULL; /* its table may be gone */
    k.frame.operand[0] = first;
    k.frame.sums = sums;
    launch_option(&k, OPTION_ACCUMULATE, accumulate);
    for (int i = 0; i < count; i++) {
        k.frame.operand[1 + i] = terms[i].vector;
        args.coefficient[i] = terms[i].coefficient;
    }
    launch_queue(l, &k);
}

void basis_dots(launch_context *l, int precision, int v, const int *others, int count)
{
    term terms[MAX_SUMS / 2];
    for (int i = 0; i < count; i++)
        terms[i] = (term){others[i]};
    run(l, KERNEL_basis_dots, precision, v, terms, count, 2 * count, false);
}

void basis_combine(launch_context *l, int precision, int out, const term *terms, int count, bool sums)
{
    term part[MAX_TERMS] = {terms[0]};
    int done = 1;
    do {
        const int more = count - done < MAX_TERMS - 1 ? count - done : MAX_TERMS - 1;
        memcpy(part + 1, terms + done, (size_t)more * sizeof *terms);
        done += more;
        run(l, KERNEL_basis_combine, precision, out, part, 1 + more, sums && done == count ? 3 : 0, false);
        part[0] = (term){out, UNIT_COEFFICIENT};
    } while (done < count);
}

void basis_accumulate(launch_context *l, int precision, int x, const term *terms, int count)
{
    run(l, KERNEL_basis_combine, precision, x, terms, count, 0, true);
}
