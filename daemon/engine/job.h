/* A job is one request that needs the device. The engine knows it by its operation's descriptor and its operands, and
 * does not look into the request. */
#pragma once
#include "engine/scheduler.h"
#include "engine/store.h"
#include "precond/policy.h"

typedef struct operation operation;

/* The parts of the engine that an operation may use. */
typedef struct {
    device *device;
    store store;
    shares shares;
    scheduler *scheduler;
    precond_policy policy;
    const char *profile_directory, *profile_base; /* They are NULL unless the profile's files are wanted. */
    bool observed;                                /* A job is taking a profile. */
    uint64_t solves, iterations;
    /* These count the solves that have their memory, those of them that wait for more, and those of these that wait for
     * other users. */
    int solves_alive, solves_short_of_memory, solves_starved;
} engine_context;

struct decoder;
struct encoder;

/* The descriptor of an operation. docs/adding-an-operation.md goes through its members. */
struct operation {
    int kind;         /* The member of Job, in quarkd.proto, that asks for it. */
    const char *name; /* It is shown in the list of jobs and in profiles. */
    size_t request_bytes;
    /* On the server's thread: checks the message, and fills in the request and the operands. */
    quarkd_status (*decode)(struct decoder *);
    /* Gives the least device memory that the job takes, besides its operands and its operator. */
    size_t (*need)(const job *);
    /* Takes the job's memory and leaves a task in the job, or does trivial work at once. After QUARKD_NO_MEMORY it is
     * called again when other jobs have ended. */
    quarkd_status (*start)(job *);

    /* The rest may be left out. */
    bool (*claims)(const struct decoder *); /* It picks this operation out of several of one kind. */
    quarkd_status (*arrive)(job *);         /* It adds an operand that only the engine can find. */
    /* It does a short piece of work without waiting, for an operation that is not one task. */
    step_outcome (*step)(job *);
    /* It follows every start, once the work has ended or failed, and before the task is destroyed. */
    void (*finish)(job *);
    /* On the server's thread: puts the job's `result`, if it has one, into the Result. */
    void (*encode)(struct encoder *);
    work_phase phase;    /* What its time counts as. */
    bool in_batches;     /* It runs solves, whose time the scheduler shares out. */
    bool is_immediate;   /* `start` does everything. */
    bool is_free;        /* It takes no device time, and so waits for no turn. */
    bool fills_outputs;  /* It reads nothing of its outputs, and writes the whole of each if it succeeds. */
    bool in_host_memory; /* The memory that it may wait for is not freed by the end of a job. */
};

/* A field or a part of a buffer that a job reads or writes. */
typedef struct {
    uint64_t number;      /* of the object, on every rank */
    size_t offset, bytes; /* within it */
    bool writes;
    bool in_part;   /* It may run beside other jobs that have this set, which move other parts of the field. */
    int address_at; /* Where in the request the engine enters its address before the start; or -1. */
} operand;

/* The engine's hold on an operand. */
typedef struct operand_use {
    object *object; /* NULL for a buffer of another rank */
    job *job;
    struct operand_use *next, **link; /* see dependencies.h */
} operand_use;

enum { MAX_JOB_OPERANDS = 2 * MAX_CONTRACTED + 1 };

/* What decoding has found out. It holds no pointer, and neither does the request, so both go to other ranks as they
 * are. */
typedef struct {
    int operation; /* its place in the table */
    uid_t uid;
    int home;        /* the rank whose client it is */
    uint64_t serial; /* among that rank's jobs */
    int dims[4];
    int priority;
    bool tune_first;
    bool alone;           /* It is a suspect: it was running when a device failed. */
    char action[16];      /* The name of its Dirac operator, if it has one. */
    uint64_t kernel_kind; /* It differs between jobs that need different kernels compiled and tuned, or it is 0. */
    uint64_t similarity;  /* It is equal for queued jobs that one preconditioner would serve, or it is 0. */
    int operand_count;
    operand operands[MAX_JOB_OPERANDS];
} job_summary;

struct job {
    job_summary summary;
    const operation *operation;
    void *request;
    operand_use uses[MAX_JOB_OPERANDS];
    gauge_field *gauge; /* of its operands, if there is one */

    /* Other threads read these while it runs. */
    _Atomic int iterations;
    _Atomic double residual;
    _Atomic bool started;
    job_share share;

    /* The operation sets these. */
    engine_context *context;
    task *task;
    void *state;  /* The operation's own, which `finish` frees. */
    bool outside; /* It runs in batches, but is now at other work. */
    quarkd_error error;
    object *created; /* It is held for the handle that the server gives it. */
    double *values;  /* By default they are those of the task. */
    size_t value_count;
    void *result; /* For `encode`. It is freed with the job. */
    int solves;   /* that gave a solution */

    /* The queue sets these. */
    job *next;
    bool in_round, cancelled, device_failed, faulted_alone;
    int blockers;       /* The earlier jobs that it waits for. */
    bool input_failed;  /* One of those was to write what it reads, and has failed. */
    task *prerequisite; /* see `device` */
    double submitted_at, started_at, finished_at;
    double spent[WORK_PHASES]; /* between the last two */
    work_phase phase;
    double phase_start, communicated; /* When the phase began, and the seconds of communication until then. */
    double patient_since;             /* When it began to wait for memory that no job will free. */
    size_t known_need;                /* of device memory, in all */
};

/* The struct that it allocates has `size` bytes, and starts with the job. */
job *job_create(const operation *, size_t size);
void job_free(job *);

/* Returns the operand, which so far is the whole object and has no address in the request. */
operand *job_add_operand(job *, object *, bool writes);

/* Follows every start, whether that has worked or not: it takes the results, and frees the task and the state. */
void job_end_operation(job *);

/* This rank's part of the job's lattice. */
geometry job_lattice(const job *);
size_t job_local_sites(const job *);

/* Ends the job's phase, of whose time the communication is counted apart, and begins the next. */
void job_enter_phase(job *, work_phase);
