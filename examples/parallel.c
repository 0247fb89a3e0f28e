/* A parallel job in which no process holds the whole lattice. Start the daemons, then: mpirun -np N parallel [X Y Z T]
 * Build: mpicc parallel.c -Ibuild/include -Lbuild/lib -lquarkd -lm
 *
 * Each process owns some time slices. It gives the daemons of its own node its links and its part of a source, and gets
 * its part of the solution back. The job's layout need not match the daemons' grid, nor N their number. */
#include <mpi.h>
#include <quarkd.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINKS, SOURCE, SOLUTION, FIELDS };

static quarkd_error err;

static void check(quarkd_status status)
{
    if (status != QUARKD_OK) {
        fprintf(stderr, "parallel: %s\n", err.message);
        MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
}

/* Stands for reading a part of a gauge file: rotations of the first two colours, by angles that vary with the link. */
static void make_links(double *links, size_t first_site, size_t sites)
{
    for (size_t i = 0; i < 4 * sites; i++) {
        const double angle = 0.4 * sin((double)(4 * first_site + i));
        double *u = links + 18 * i;
        u[0] = u[8] = cos(angle);
        u[3] = u[7] = sin(angle);
        u[16] = 1;
    }
}

int main(int argc, char **argv)
{
    int rank, ranks, dims[4] = {8, 8, 8, 16};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int mu = 0; mu < 4 && argc == 5; mu++)
        dims[mu] = (int)strtol(argv[1 + mu], NULL, 10);

    /* Process 0 creates the fields, and tells the others their tokens. */
    quarkd_session *session;
    quarkd_gauge *gauge = NULL;
    quarkd_spinor *source = NULL, *solution = NULL;
    quarkd_token tokens[FIELDS];
    check(quarkd_connect(NULL, &session, &err));
    if (rank == 0) {
        check(quarkd_gauge_begin(session, dims, &gauge, &err));
        check(quarkd_spinor_resident(session, dims, &source, &err));
        check(quarkd_spinor_resident(session, dims, &solution, &err));
        check(quarkd_gauge_token(gauge, &tokens[LINKS], &err));
        check(quarkd_spinor_token(source, &tokens[SOURCE], &err));
        check(quarkd_spinor_token(solution, &tokens[SOLUTION], &err));
    }
    MPI_Bcast(tokens, sizeof tokens, MPI_BYTE, 0, MPI_COMM_WORLD);

    const int origin[4] = {0, 0, 0, dims[3] * rank / ranks};
    const int extent[4] = {dims[0], dims[1], dims[2], dims[3] * (rank + 1) / ranks - origin[3]};
    const size_t slice = (size_t)dims[0] * (size_t)dims[1] * (size_t)dims[2], sites = slice * (size_t)extent[3];
    double *links = calloc(72 * sites, sizeof(double)), *spinor = calloc(24 * sites, sizeof(double));
    double *pion = calloc((size_t)dims[3], sizeof(double));
    if (!sites || !links || !spinor || !pion) {
        fputs("parallel: each process needs a time slice, and memory for its block\n", stderr);
        exit(EXIT_FAILURE);
    }
    make_links(links, slice * (size_t)origin[3], sites);
    spinor[0] = rank == 0;
    check(quarkd_block_write(session, &tokens[LINKS], origin, extent, links, &err));
    check(quarkd_block_write(session, &tokens[SOURCE], origin, extent, spinor, &err));
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == 0) {
        quarkd_action action = QUARKD_ACTION_INIT;
        action.mass = 0.1;
        check(quarkd_gauge_finish(gauge, &err));
        check(quarkd_solve(gauge, &action, NULL, source, solution, NULL, &err));
    }
    MPI_Barrier(MPI_COMM_WORLD);

    check(quarkd_block_read(session, &tokens[SOLUTION], origin, extent, spinor, &err));
    for (size_t i = 0; i < 24 * sites; i++)
        pion[(size_t)origin[3] + i / 24 / slice] += spinor[i] * spinor[i];
    /* This also keeps process 0, whose session holds the fields, until all have read. */
    MPI_Allreduce(MPI_IN_PLACE, pion, dims[3], MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for (int t = 0; t < dims[3] && rank == 0; t++)
        printf("%d %.12e\n", t, pion[t]);

    quarkd_disconnect(session);
    free(links);
    free(spinor);
    free(pion);
    MPI_Finalize();
}
