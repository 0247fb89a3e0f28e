#include "support/sample_requests.h"

#include <stdlib.h>

#define MESSAGE(Type, type, ...) (&(Qd__##Type){PROTOBUF_C_MESSAGE_INIT(&qd__##type##__descriptor), __VA_ARGS__})
#define REQUEST(KIND, member, ...) \
    MESSAGE(Request, request, .body_case = QD__REQUEST__BODY_##KIND, .member = __VA_ARGS__)
#define JOB(KIND, member, ...)                                                               \
    REQUEST(SUBMIT, submit,                                                                  \
            MESSAGE(Submit, submit, 1,                                                       \
                    (Qd__Job *[]){MESSAGE(Job, job, .priority = 1, .deadline_seconds = 1000, \
                                          .kind_case = QD__JOB__KIND_##KIND, .member = __VA_ARGS__)}))
#define DIMS .n_dims = 4, .dims = twos
#define HANDLE(number) MESSAGE(Operand, operand, number)
#define LINKS HANDLE(SAMPLE_BUFFER)
#define SPINOR(n) MESSAGE(Operand, operand, SAMPLE_BUFFER, SAMPLE_SOURCE_AT + (n)*SAMPLE_SPINOR_BYTES)
#define POINT MESSAGE(Operand, operand, .point = MESSAGE(Point, point, 4, zeros))
#define ACTION(...) MESSAGE(Action, action, .mass = 0.5, __VA_ARGS__)
#define SYSTEM(action, ...) MESSAGE(System, system, SAMPLE_GAUGE, action, __VA_ARGS__)
#define SOLVE(...) JOB(SOLVE, solve, MESSAGE(Solve, solve, .tolerance = 1e-6, .max_iterations = 200, __VA_ARGS__))
#define NAME(...) MESSAGE(GaugeName, gauge_name, "sample", "", __VA_ARGS__)
#define LIST(...)        \
    1, (Qd__Operand *[]) \
    {                    \
        __VA_ARGS__      \
    }
#define POINTS(n) POINT
#define THREE(EACH, n) \
    EACH (n)           \
    , EACH ((n) + 1), EACH ((n) + 2)
#define TWELVE(EACH, n)                                                                  \
    12, (Qd__Operand *[])                                                                \
    {                                                                                    \
        THREE(EACH, n), THREE(EACH, (n) + 3), THREE(EACH, (n) + 6), THREE(EACH, (n) + 9) \
    }
#define NONE 0, NULL
#define COLUMNS(...) MESSAGE(Columns, columns, DIMS, MESSAGE(Shape, shape, 4, 1), __VA_ARGS__)
#define TRANSFORM(...) \
    JOB(TRANSFORM_GAUGE, transform_gauge, MESSAGE(TransformGauge, transform_gauge, SAMPLE_GAUGE, __VA_ARGS__))
#define SPACE(...) JOB(SPACE, space, MESSAGE(Space, space, SYSTEM(ACTION(.kind = QUARKD_STAGGERED), ), __VA_ARGS__))
#define FORCE(...) JOB(FORCE, force, MESSAGE(Force, force, SAMPLE_GAUGE, HANDLE(SAMPLE_LINKS), 0.1, __VA_ARGS__))
#define EMPTY MESSAGE(Empty, empty, )

static int32_t twos[] = {2, 2, 2, 2}, zeros[4], signs[] = {1, 1, -1, -1};
static double shifts[] = {0.1, 0.2, 0.3}, fixing[] = {0.5, 1.5}, weights[18] = {1, 0, 0.5, [17] = 0.5};
static uint8_t secret[SECRET_BYTES];

static const Qd__Request *const samples[] = {
    JOB(GENERATE_GAUGE, generate_gauge, MESSAGE(GenerateGauge, generate_gauge, DIMS, .beta = 6, .sweeps = 1)),
    JOB(CREATE_BUFFER, create_buffer, MESSAGE(CreateBuffer, create_buffer, SAMPLE_BUFFER_BYTES)),
    JOB(CREATE_SPINOR, create_spinor, MESSAGE(CreateSpinor, create_spinor, DIMS, .shape = MESSAGE(Shape, shape, 4, 1))),
    JOB(CREATE_LINKS, create_links, MESSAGE(CreateLinks, create_links, DIMS)),
    JOB(CREATE_LINKS, create_links, MESSAGE(CreateLinks, create_links, DIMS)),
    JOB(CREATE_DEVICE_BUFFER, create_device_buffer, MESSAGE(CreateBuffer, create_buffer, 1)),
    JOB(DOWNLOAD_GAUGE, download_gauge,
        MESSAGE(DownloadGauge, download_gauge, SAMPLE_GAUGE, LINKS, ACTION(.kind = QUARKD_HISQ))),
    JOB(UPLOAD_GAUGE, upload_gauge, MESSAGE(UploadGauge, upload_gauge, DIMS, .links = LINKS, .fat_and_long = true)),
    JOB(FIND_GAUGE, find_gauge, MESSAGE(FindGauge, find_gauge, DIMS, .hash_low = 1)),
    JOB(GENERATE_GAUGE, generate_gauge, MESSAGE(GenerateGauge, generate_gauge, .from = SAMPLE_GAUGE, .beta = 6)),
    JOB(COPY_SPINOR, copy_spinor, MESSAGE(CopySpinor, copy_spinor, DIMS, .to = SPINOR(0), .from = POINT)),
    JOB(COPY_SPINOR, copy_spinor,
        MESSAGE(CopySpinor, copy_spinor, DIMS, .to = HANDLE(SAMPLE_SPINOR), .from = SPINOR(0))),
    JOB(APPLY, apply,
        MESSAGE(Apply, apply, SYSTEM(ACTION(.kind = QUARKD_CLOVER, .csw = 1, .n_boundary = 4, .boundary = signs), ),
                SPINOR(0), SPINOR(1))),
    SOLVE(.system = SYSTEM(ACTION(.kind = QUARKD_WILSON), ), .source = SPINOR(0), .guess = SPINOR(2),
          .solution = HANDLE(SAMPLE_SPINOR)),
    SOLVE(.system = SYSTEM(ACTION(.kind = QUARKD_TWISTED_MASS, .mu = 0.1), ), .source = POINT, .solution = SPINOR(1),
          .solver = QUARKD_GCR),
    SOLVE(.system = SYSTEM(ACTION(.kind = QUARKD_MOBIUS, .ls = 2, .m5 = 1, .b5 = 1.5, .c5 = 0.5), ), .source = POINT,
          .solution = SPINOR(1), .midpoint = SPINOR(3), .four_dimensional = true),
    SOLVE(.system = SYSTEM(ACTION(.kind = QUARKD_STAGGERED), QUARKD_NORMAL), .source = POINT, .n_shifts = 2,
          .shifts = shifts, .n_solutions = 2, .solutions = (Qd__Operand *[]){SPINOR(1), SPINOR(3)}),
    JOB(PION, pion, MESSAGE(Pion, pion, DIMS, 2, (Qd__Operand *[]){SPINOR(1), HANDLE(SAMPLE_SPINOR)})),
    JOB(BENCHMARK, benchmark, MESSAGE(Benchmark, benchmark, SAMPLE_GAUGE, ACTION(.kind = QUARKD_WILSON))),
    JOB(MOVE_BLOCK, move_block, MESSAGE(MoveBlock, move_block, {SECRET_BYTES, secret}, 4, zeros, 4, twos, SPINOR(0))),
    JOB(MAKE_SOURCES, make_sources,
        MESSAGE(MakeSources, make_sources, COLUMNS(SAMPLE_GAUGE, NONE, NONE, LIST(SPINOR(1))), QUARKD_Z4_NOISE, 4,
                zeros, 3, signs, .all_spins = true, .all_colours = true)),
    JOB(MAKE_SOURCES, make_sources,
        MESSAGE(MakeSources, make_sources, COLUMNS(0, LIST(SPINOR(0)), NONE, LIST(SPINOR(1))), QUARKD_SEQUENTIAL_SOURCE,
                4, zeros, .gamma = 15)),
    JOB(SMEAR, smear,
        MESSAGE(Smear, smear, COLUMNS(SAMPLE_GAUGE, LIST(POINT), NONE, LIST(HANDLE(SAMPLE_SPINOR))), QUARKD_GAUSSIAN, 1,
                2, 2)),
    JOB(SMEAR, smear,
        MESSAGE(Smear, smear, COLUMNS(0, LIST(SPINOR(0)), NONE, LIST(SPINOR(1))), QUARKD_WALL_SINK, .steps = 1)),
    JOB(CONTRACT, contract,
        MESSAGE(Contract, contract, COLUMNS(0, LIST(SPINOR(0)), LIST(HANDLE(SAMPLE_SPINOR))), QUARKD_LOOPS, 4, zeros, 3,
                signs)),
    JOB(COMBINE, combine,
        MESSAGE(Combine, combine, COLUMNS(0, LIST(POINT), NONE, LIST(SPINOR(1))), LINKS, true, true, true, 4, zeros, 3,
                signs, 4, twos)),
    JOB(OVERLAPS, overlaps,
        MESSAGE(Overlaps, overlaps, COLUMNS(0, LIST(SPINOR(0)), LIST(HANDLE(SAMPLE_SPINOR))), SPINOR(3), true, 1, 4,
                zeros, 3, signs)),
    JOB(DIQUARK, diquark,
        MESSAGE(Diquark, diquark, COLUMNS(0, TWELVE(POINTS, 0), TWELVE(POINTS, 0), TWELVE(SPINOR, 16)), LINKS)),
    JOB(STENCIL, stencil,
        MESSAGE(Stencil, stencil, COLUMNS(SAMPLE_GAUGE, LIST(POINT), NONE, LIST(SPINOR(1))), COUNT(weights), weights, 4,
                signs, 2, 1)),
    JOB(LAPLACIAN_VECTORS, laplacian_vectors,
        MESSAGE(LaplacianVectors, laplacian_vectors, COLUMNS(SAMPLE_GAUGE, NONE, NONE, LIST(SPINOR(1))), 2, 0.1)),
    TRANSFORM(QUARKD_HYP, 1, 3, shifts),
    TRANSFORM(QUARKD_LANDAU_GAUGE, 100, 2, fixing),
    JOB(REORDER, reorder,
        MESSAGE(Reorder, reorder, SAMPLE_SPINOR, HANDLE(SAMPLE_DEVICE_BUFFER),
                MESSAGE(Layout, layout, .n_boundary = 4, .boundary = signs))),
    JOB(CHECK_SOLVE, check_solve,
        MESSAGE(Solve, solve, MESSAGE(System, system, 0, ACTION(.kappa_normalised = true)), .truncated = true)),
    JOB(CHANGE_MOMENTUM, change_momentum, MESSAGE(ChangeMomentum, change_momentum, DIMS, HANDLE(SAMPLE_LINKS), 0, 1)),
    FORCE(.n_loops = 1, (Qd__Loop *[]){MESSAGE(Loop, loop, "+x+x+x+y-x-x-x-y", 1)}, true),
    FORCE(.action = ACTION(.kind = QUARKD_HISQ), 1, (Qd__ForceTerm *[]){MESSAGE(ForceTerm, force_term, POINT, 1, -0.1)},
          0.01),
    FORCE(.action = ACTION(.kind = QUARKD_CLOVER, .csw = 1), 1,
          (Qd__ForceTerm *[]){MESSAGE(ForceTerm, force_term, POINT, 1)}, .even_determinant = 1),
    JOB(CHANGE_MOMENTUM, change_momentum, MESSAGE(ChangeMomentum, change_momentum, DIMS, HANDLE(SAMPLE_OTHER_LINKS))),
    FORCE(.stout = MESSAGE(StoutForce, stout_force, HANDLE(SAMPLE_OTHER_LINKS), 0.1, 1)),
    TRANSFORM(QUARKD_MOMENTUM_STEP, 1, 1, shifts, false, HANDLE(SAMPLE_LINKS)),
    SPACE(QUARKD_SPACE_COMPUTE, .count = 2, QUARKD_HALF, 0.1, 3),
    SPACE(QUARKD_SPACE_DESCRIBE),
    SPACE(QUARKD_SPACE_BEGIN, 7, 1),
    SPACE(QUARKD_SPACE_WRITE, 7, .n_vectors = LIST(POINT)),
    JOB(OBSERVE, observe, MESSAGE(Observe, observe, 0.001, SPINOR(0), 10)),
    JOB(CHECK_TRANSPORTS, check_transports, MESSAGE(CheckTransports, check_transports, DIMS)),
    JOB(NAME_GAUGE, name_gauge, NAME(SAMPLE_GAUGE)),
    JOB(OPEN_GAUGE, open_gauge, NAME()),
    JOB(REMOVE_NAME, remove_name, NAME()),
    REQUEST(WRITE, write, MESSAGE(Chunk, chunk, SAMPLE_BUFFER, 16, {SECRET_BYTES, secret})),
    REQUEST(READ, read, MESSAGE(Chunk, chunk, SAMPLE_BUFFER, 16, .size = 16)),
    REQUEST(WAIT, wait, MESSAGE(Wait, wait, 0)),
    REQUEST(CANCEL, cancel, MESSAGE(Cancel, cancel, 1, 0, "")),
    REQUEST(STATUS, status, EMPTY),
    REQUEST(PING, ping, EMPTY),
    REQUEST(SURVEY, survey, EMPTY),
    REQUEST(DRAIN, drain, EMPTY),
    REQUEST(HELLO, hello, MESSAGE(Hello, hello, 1, 1, "")),
    REQUEST(RELEASE, release, MESSAGE(Release, release, SAMPLE_LINKS)),
};

const int sample_request_count = COUNT(samples);

Qd__Request *sample_request(int number)
{
    uint8_t bytes[1024];
    Qd__Request *copy = qd__request__unpack(NULL, qd__request__pack(samples[number], bytes), bytes);
    if (!copy)
        abort();
    return copy;
}
