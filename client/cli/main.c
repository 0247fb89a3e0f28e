/* quarkctl: the command line of quarkd. It is written on quarkd.h alone. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

#define FIELD_AND_ACTION (GROUP_URGENCY | GROUP_GAUGE | GROUP_GAUGE_FILE | GROUP_LINKS | GROUP_ACTION)
#define OPERATOR (FIELD_AND_ACTION | GROUP_STORAGE)
#define GENERATED (GROUP_LATTICE | GROUP_ACTION | GROUP_STORAGE)

enum { MAX_RUNS = 100, EXIT_USAGE = 2 };

static const struct command_row {
    const char *name, *usage;
    option_groups groups;
    command_function *run;
    const char *summary; /* NULL for one that only quarkctl itself runs */
    quarkd_purpose purpose;
} commands[] = {
    {"status", "", 0, run_status, "Shows the daemon's device, load and counters.", QUARKD_FOR_INSPECTION},
    {"top", "", GROUP_TOP, run_top, "Shows the users' shares of the device and the running jobs, as they change.",
     QUARKD_FOR_INSPECTION},
    {"jobs", "", 0, run_jobs, "Lists your jobs; for an administrator, everybody's.", QUARKD_FOR_INSPECTION},
    {"sessions", "", 0, run_sessions, "Lists the sessions in the same way, with their processes and memory.",
     QUARKD_FOR_INSPECTION},
    {"cancel", "JOB", GROUP_CANCEL, run_cancel, "Cancels a job or a session of those lists, or all of a user's work.",
     QUARKD_FOR_INSPECTION},
    {"fields", "", 0, run_fields, "Lists the gauge fields in the daemon that you may use.", QUARKD_FOR_INSPECTION},
    {"usage", "", 0, run_usage, "Shows each user's device time since the daemon started, and memory now.",
     QUARKD_FOR_INSPECTION},
    {"metrics", "", 0, run_metrics, "Prints the counters and the usage as Prometheus text.", QUARKD_FOR_INSPECTION},
    {"profile", "", GROUP_PROFILE, run_profile, "Times the daemon's work for a while. It is for an administrator."},
    {"trace", "--out FILE", GROUP_PROFILE | GROUP_TRACE, run_trace, "Writes a timeline of that work, for Perfetto."},
    {"doctor", "", 0, run_doctor, "Checks the driver, NVRTC, MPI, the cache, the socket and the limits."},
    {"selftest", "", GROUP_SELFTEST, run_selftest,
     "Checks the daemon's arithmetic, and the transports between its ranks."},
    {"drain", "", 0, run_drain, "Lets the daemon finish its jobs and stop. It is for an administrator.",
     QUARKD_FOR_INSPECTION},
    {"gauge publish", "FILE --name NAME", GROUP_NAME | GROUP_GAUGE_FILE, run_gauge_publish,
     "Keeps a gauge field in the daemon, for every user to name as @OWNER/NAME."},
    {"gauge remove", "NAME", 0, run_gauge_remove, "Removes such a name."},
    {"gauge info", "FILE", GROUP_GAUGE_FILE, run_gauge_info,
     "Verifies a gauge file and shows its plaquette. It needs no daemon."},
    {"gauge convert", "FILE --out FILE", GROUP_GAUGE_FILE | GROUP_GAUGE_OUTPUT, run_gauge_convert,
     "Writes a gauge file in another format. It needs no daemon."},
    {"gauge generate", "--dims X,Y,Z,T --beta B --out FILE", GROUP_LATTICE | GROUP_GENERATE | GROUP_GAUGE_OUTPUT,
     run_gauge_generate, "Makes quenched gauge fields by heatbath and overrelaxation."},
    {"gauge transform", "FILE --links RECIPE", GROUP_LINKS | GROUP_GAUGE_FILE | GROUP_GAUGE_OUTPUT, run_gauge_transform,
     "Smears, flows, gauge fixes or twists a field, and shows what that measures."},
    {"gauge fatten", "FILE --action asqtad|hisq --out FILE", GROUP_FATTEN | GROUP_GAUGE_FILE, run_gauge_fatten,
     "Writes the fat and long links of a gauge file."},
    {"gauge force", "FILE --gauge-action NAME --beta B --out FILE",
     GROUP_FORCE | GROUP_GAUGE_FILE | GROUP_ACTION | GROUP_SOLVER, run_gauge_force,
     "Writes the force of a gauge action, of a staggered pseudofermion, or of both."},
    {"gauge update", "FILE --momentum FILE --step S --out FILE", GROUP_UPDATE | GROUP_GAUGE_FILE | GROUP_GAUGE_OUTPUT,
     run_gauge_update, "Moves the links along a momentum."},
    {"apply", "--gauge FILE --action NAME --mass M --in FILE --out FILE",
     OPERATOR | GROUP_ARRAYS | GROUP_SYSTEM | GROUP_PRECISION, run_apply, "Applies the Dirac operator to a spinor."},
    {"solve", "--gauge FILE --action NAME --mass M --in FILE --out FILE",
     OPERATOR | GROUP_ARRAYS | GROUP_SYSTEM | GROUP_SOLVER | GROUP_GUESS, run_solve, "Solves M x = b."},
    {"propagator", "--gauge FILE --action NAME --mass M --source point:X,Y,Z,T",
     OPERATOR | GROUP_SOLVER | GROUP_PROPAGATOR, run_propagator,
     "Solves for the unit sources at a point or on a wall, and prints the pion correlator."},
    {"eigen", "--gauge FILE --action NAME --mass M --count N", FIELD_AND_ACTION | GROUP_EIGEN, run_eigen,
     "Finds, loads or shows the lowest eigenpairs of M^+ M, or of the operator that solves deflate. --action laplacian "
     "gives those of the spatial Laplacian, and takes no mass."},
    {"contract", "FILE", GROUP_CONTRACT, run_contract, "Gives the mesons and the nucleon of a propagator file."},
    {"batch", "JOB.yaml", GROUP_BATCH, run_batch,
     "Runs a whole analysis, from gauge fields to masses. Run it again to resume.", QUARKD_FOR_BATCH},
    {"warm", "--dims X,Y,Z,T --action NAME", GENERATED | GROUP_SOLVER | GROUP_SYSTEM, run_warm,
     "Compiles and tunes the kernels of a solve ahead of time."},
    {"bench dslash", "--dims N", GENERATED | GROUP_PRECISION | GROUP_WIDTH, run_bench_dslash,
     "Times the hop against the memory limit."},
    {"bench blas", "--dims N", GROUP_LATTICE | GROUP_PRECISION | GROUP_WIDTH, run_bench_blas,
     "Times BiCGStab's vector update against the memory limit."},
    {"bench solve", "--dims N", GENERATED | GROUP_SOLVER | GROUP_WIDTH, run_bench_solve,
     "Times whole solves, in the client."},
    {"bench iteration", "--dims N", GENERATED | GROUP_SOLVER | GROUP_WIDTH, run_bench_iteration,
     "Times an iteration of mixed-precision CG, in the client."},
    {"bench propagator", "--dims N", GENERATED | GROUP_SOLVER, run_bench_propagator,
     "Times a point propagator on a new field, with any set-up that it needs."},
    {"bench service", "--dims N", GENERATED | GROUP_SOLVER | GROUP_SERVICE, run_bench_service,
     "Times solves that come from separate processes."},
    {"bench gauge", "--dims N", GROUP_LATTICE | GROUP_TERMS, run_bench_gauge,
     "Times fattening, the forces and an update."},
    {"bench ping", "", 0, run_bench_ping, "Times an empty request."},
    {"bench client", "--gauge FILE", GENERATED | GROUP_GAUGE | GROUP_SOLVER, run_bench_client, NULL},
};

static void print_overview(FILE *out, const char *family)
{
    fputs("Usage: quarkctl COMMAND [OPTION...]\n\nThe command line of quarkd, the lattice QCD solver daemon.\n\n", out);
    for (int i = 0; i < COUNT(commands); i++)
        if (commands[i].summary && strncmp(commands[i].name, family, strlen(family)) == 0)
            fprintf(out, "  %-16s %s\n", commands[i].name, commands[i].summary);
    fputs(
        "\nquarkctl COMMAND --help lists a command's options. The exit status is 0 on success, 2 for a mistake in the\n"
        "command, and 1 for any other failure, such as a solve that missed its tolerance.\n",
        out);
}

/* Returns the number of words that name the command, or 0. */
static int match(const char *name, int count, char **words)
{
    const size_t first = strcspn(name, " ");
    if (count < 1 || strlen(words[0]) != first || strncmp(name, words[0], first) != 0)
        return 0;
    return !name[first] ? 1 : count > 1 && strcmp(name + first + 1, words[1]) == 0 ? 2 : 0;
}

/* What existed only in a daemon that has restarted is computed again, and what has been printed is not repeated. */
static quarkd_status see_through(const struct command_row *row, command *c)
{
    for (int runs = 1;; runs++) {
        const quarkd_status status = row->run(c);
        quarkd_disconnect(c->session);
        if (status != QUARKD_LOST || runs == MAX_RUNS)
            return status;
        c->session = NULL;
        c->error->status = QUARKD_OK;
        c->said_before = c->said > c->said_before ? c->said : c->said_before;
        c->said = 0;
        json_object_clear(c->report);
    }
}

static int run(const struct command_row *row, int count, char **words)
{
    const option_groups groups = row->groups | GROUP_DAEMON | GROUP_OUTPUT;
    command c = {.error = &c.options.error, .purpose = row->purpose};
    options_parse(&c.options, groups, row->usage[0] && row->usage[0] != '-', count, words);
    if (option_text(&c.options, "help")) {
        printf("Usage: quarkctl %s %s [OPTION...]\n\n%s\n\n", row->name, row->usage, row->summary ? row->summary : "");
        options_print_help(groups, stdout);
        return EXIT_SUCCESS;
    }
    c.json = option_text(&c.options, "json");
    c.report = json_object();
    const quarkd_status status = c.error->status ? c.error->status : see_through(row, &c);
    show_progress(NULL);

    report(&c, "status", json_string(quarkd_status_name(status)));
    if (status)
        report(&c, "error", json_text(c.error->message));
    if (c.json) {
        json_dumpf(c.report, stdout, JSON_REAL_PRECISION(17));
        putchar('\n');
    }
    json_decref(c.report);
    const bool printed = fflush(stdout) == 0 && !ferror(stdout);
    if (status || !printed)
        print_error(status ? c.error->message : "cannot write the output");
    return status == QUARKD_INVALID ? EXIT_USAGE : status || !printed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT(commands); i++) {
        const int words = match(commands[i].name, argc - 1, argv + 1);
        if (words)
            return run(&commands[i], argc - 1 - words, argv + 1 + words);
    }
    const char *last = argv[argc - 1];
    if (argc == 2 && strcmp(last, "--version") == 0) {
        printf("quarkctl %s\n", quarkd_version());
        return EXIT_SUCCESS;
    }
    const bool asked =
        argc > 1 && (strcmp(last, "--help") == 0 || strcmp(last, "-h") == 0 || strcmp(last, "help") == 0);
    const bool in_family = argc > 1 && (strcmp(argv[1], "gauge") == 0 || strcmp(argv[1], "bench") == 0);
    if (argc > 1 && !asked)
        print_error("there is no such command");
    print_overview(asked ? stdout : stderr, in_family ? argv[1] : "");
    return asked ? EXIT_SUCCESS : EXIT_USAGE;
}
