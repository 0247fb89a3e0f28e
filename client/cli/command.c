#include "command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

const char *find_beside(const char *name, char path[PATH_MAX])
{
    const ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - strlen(name) - 1);
    char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    if (!slash)
        return NULL;
    memcpy(slash + 1, name, strlen(name) + 1);
    return access(path, R_OK) == 0 ? path : NULL;
}

quarkd_status command_connect(command *c)
{
    static const char *const passed_on[] = {"--backend", "--partition"};
    const options *o = &c->options;
    const bool standalone = option_text(o, "standalone") || (option_text(o, "partition") && !option_text(o, "server"));
    const char *flags[2 * COUNT(passed_on) + 1] = {NULL};
    for (int i = 0, count = 0; i < COUNT(passed_on); i++) {
        const char *value = option_text(o, passed_on[i] + 2);
        if (value && !standalone)
            complain(c->error, QUARKD_INVALID, "%s is for a private daemon; add --standalone", passed_on[i]);
        if (value) {
            flags[count++] = passed_on[i];
            flags[count++] = value;
        }
    }
    if (standalone && option_text(o, "server"))
        complain(c->error, QUARKD_INVALID, "give --standalone or --server, not both");
    TRY(c->error->status);
    char path[PATH_MAX];
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    how.address = option_text(o, "server");
    how.purpose = c->purpose;
    return standalone ? quarkd_connect_private(find_beside("quarkd", path), flags, &c->session, c->error)
                      : quarkd_connect_with(&how, &c->session, c->error);
}

quarkd_status command_connect_to_check(command *c)
{
    quarkd_connection how = QUARKD_CONNECTION_INIT;
    char path[PATH_MAX];
    how.start_seconds = 0;
    if (option_text(&c->options, "server") || option_text(&c->options, "standalone"))
        return command_connect(c);
    if (quarkd_connect_with(&how, &c->session, NULL) == QUARKD_OK)
        return QUARKD_OK;
    return quarkd_connect_private(find_beside("quarkd", path), (const char *[]){"--backend", "cpu", NULL}, &c->session,
                                  c->error);
}

void say(command *c, const char *format, ...)
{
    if (c->json || ++c->said <= c->said_before)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

void print_error(const char *message)
{
    fputs("quarkctl: ", stderr);
    for (const char *c = message; *c; c++)
        fputc((unsigned char)*c < ' ' ? ' ' : *c, stderr);
    fputc('\n', stderr);
}

void show_progress(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (!format)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

json_t *json_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    char *plain = string ? NULL : strdup(text);
    for (char *c = plain; c && *c; c++)
        if ((unsigned char)*c > 127)
            *c = '?';
    string = string ? string : json_string(plain);
    free(plain);
    return string;
}

json_t *json_numbers(const double *values, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_number(values[i]));
    return list;
}

json_t *json_checksum(uint64_t checksum)
{
    return json_sprintf("%016llx", (unsigned long long)checksum);
}

json_t *json_dims(const int dims[4])
{
    return json_pack("[iiii]", dims[0], dims[1], dims[2], dims[3]);
}

json_t *json_stages(const quarkd_result *r)
{
    json_t *stages = json_array();
    for (int i = 0; i < r->stage_count; i++) {
        const quarkd_stage *s = &r->stages[i];
        json_array_append_new(stages,
                              json_pack("{ss,ss,si,si,si}", "solver", name_in(solver_names, s->solver), "precision",
                                        name_in(precision_names, s->precision), "reconstruct", s->link_reals,
                                        "iterations", s->iterations, "reliable_updates", s->reliable_updates));
    }
    return stages;
}

void say_stages(command *c, const quarkd_result *r)
{
    if (r->deflated)
        say(c, "  deflated with %d eigenvectors\n", r->deflated);
    for (const quarkd_stage *s = r->stages; s < r->stages + r->stage_count; s++)
        say(c, "  %d of %s in %s precision with %d-real links, and %d reliable updates\n", s->iterations,
            name_in(solver_names, s->solver), name_in(precision_names, s->precision), s->link_reals,
            s->reliable_updates);
}

void report(command *c, const char *key, json_t *value)
{
    json_object_set_new(c->report, key, value);
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

quarkd_status wait_for_solve(command *c, quarkd_job *job, int number, int count, quarkd_result *result)
{
    quarkd_status status;
    *result = (quarkd_result)QUARKD_RESULT_INIT;
    while ((status = quarkd_job_wait(job, 0.2, result, c->error)) == QUARKD_PENDING) {
        if (result->iterations)
            show_progress("solve %d of %d: iteration %d, residual %.1e", number, count, result->iterations,
                          result->residual);
        else
            show_progress("solve %d of %d: starting", number, count);
    }
    show_progress(NULL);
    return c->error->status = status;
}

json_t *json_times(const quarkd_result *r)
{
    return json_pack("{sf,sf,sf,sf,sf,sf}", "seconds", r->seconds, "queue_seconds", r->queue_seconds,
                     "transfer_seconds", r->transfer_seconds, "setup_seconds", r->setup_seconds, "solve_seconds",
                     r->solve_seconds, "communication_seconds", r->communication_seconds);
}

json_t *json_solve(const quarkd_result *r)
{
    json_t *solve =
        json_pack("{so,so,si,si,si,si,so}", "residual", json_number(r->residual), "heavy_quark_residual",
                  json_number(r->heavy_quark_residual), "iterations", r->iterations, "reconstruct", r->link_reals,
                  "batch_width", r->batch_width, "deflated", r->deflated, "stages", json_stages(r));
    json_object_set_new(solve, "slice_error", json_number(r->slice_error));
    json_object_update_new(solve, json_times(r));
    return solve;
}
