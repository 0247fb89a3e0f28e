/* The calls by which Chroma and tmLQCD offload work to a quarkd daemon: see docs/chroma.md and docs/tmlqcd.md.
 *
 * Every rank makes every call. A field holds a rank's even sites and then its odd ones, with x fastest. Links and
 * forces are four arrays, for x, y, z and t. No call has a status, so an error ends the job.
 *
 * Links, clover terms and the spinors of solves may lie in the memory of an NVIDIA GPU, whose context must then be
 * current. They may also be in QDP-JIT's orders, in which all sites of both parities run fastest:
 *
 *     links, in each direction     [re, im][row][column][site]
 *     a spinor                     [re, im][colour][spin][site]
 *     a clover term, two arrays    [re, im][element below the diagonal, by rows][block][site]
 *                                  [element on the diagonal][block][site] */
#ifndef QUARKD_QUDA_H
#define QUARKD_QUDA_H

#include "quda_milc_interface.h"
#include "quda_parameters.h"
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Set-up ---- */

/* Gives the rank in MPI_COMM_WORLD that has these coordinates in the grid. */
typedef int (*QudaCommsMap)(const int *coordinates, void *context);

/* A job of several ranks calls this before initQuda. Under QMP it need not, or may give no map. */
void initCommsGridQuda(int dimensions, const int *grid, QudaCommsMap, void *context);
void initQuda(int device);
void endQuda(void);

/* These two together stand for initQuda. */
void initQudaDevice(int device);
void initQudaMemory(void);

void setVerbosityQuda(QudaVerbosity, const char prefix[], FILE *);

QudaGaugeParam newQudaGaugeParam(void);
QudaInvertParam newQudaInvertParam(void);
QudaMultigridParam newQudaMultigridParam(void);
QudaEigParam newQudaEigParam(void);
QudaGaugeSmearParam newQudaGaugeSmearParam(void);
QudaGaugeObservableParam newQudaGaugeObservableParam(void);

/* These print the members that are read. */
void printQudaInvertParam(QudaInvertParam *);
void printQudaMultigridParam(QudaMultigridParam *);

/* ---- The loaded fields ---- */

/* The links hold their boundary signs or phases, and the spatial ones have been divided by the anisotropy. They are
 * copied, and are sent only if the daemon does not have them. */
void loadGaugeQuda(void *links, QudaGaugeParam *);
void freeGaugeQuda(void);

/* The daemon makes the term itself. Without `term`, it takes clover_coeff and whichever links are loaded when the term
 * is used. Otherwise the couplings are fitted to the host's term, which must be that of the loaded links. A site has
 * two blocks of 6 diagonal elements, and then the 15 below them by columns. The inverse is not read. */
void loadCloverQuda(void *term, void *inverse, QudaInvertParam *);
void freeCloverQuda(void);

/* ---- Solves. A solution may be in the array of its source. ---- */

void invertQuda(void *solution, void *source, QudaInvertParam *);
void invertMultiSrcQuda(void **solutions, void **sources, QudaInvertParam *);
void invertMultiShiftQuda(void **solutions, void *source, QudaInvertParam *);

/* Gives the n_conv lowest or highest eigenvalues of the normal even-odd operator, as complex numbers, from that end of
 * the spectrum on. `vectors` must be NULL. */
void eigensolveQuda(void **vectors, void *values, QudaEigParam *);

/* No earlier solutions are kept, so there are none to forget. */
void flushChronoQuda(int index);

/* The daemon builds and keeps its own hierarchies, so the handle stands for nothing. */
void *newMultigridQuda(QudaMultigridParam *);
void updateMultigridQuda(void *handle, QudaMultigridParam *);
void destroyMultigridQuda(void *handle);

/* ---- Forces, with 10 reals a link: the elements above the diagonal, the imaginary parts on it, and a spare ---- */

/* Gives -dt times the traceless anti-Hermitian part of U times the sum of its paths. paths[mu][i] starts at x + mu, and
 * its step 7 - d goes back along d. The paths must be those of a gauge action. */
int computeGaugeForceQuda(void *force, void *links, int ***paths, int *lengths, double *coefficients, int count,
                          int longest, double dt, QudaGaugeParam *);

/* Each x is g5 X, where X has solved S S^+. With Y = S^+ X, plus x0 for a ratio, this gives the force of
 * -2 Re X^+ dS Y times coefficient / (4 kappa^2), and over evmax for a doublet. Unless it is for a ratio, it adds that
 * of -ln |det| of two flavours' site term on the other parity. The force F has dS = -tr(F P) / 2 if dU = P U. */
void computeTMCloverForceQuda(void *force, void **x, void **x0, double *coefficients, int count, QudaGaugeParam *,
                              QudaInvertParam *, int is_ratio);

/* Measures the loaded links at the start, and after each interval of the flow. */
void performWFlowQuda(QudaGaugeSmearParam *, QudaGaugeObservableParam *);

/* ---- These are not served, and end the job ---- */

void MatQuda(void *out, void *in, QudaInvertParam *);
void saveGaugeQuda(void *links, QudaGaugeParam *);

#ifdef __cplusplus
}
#endif

#endif
