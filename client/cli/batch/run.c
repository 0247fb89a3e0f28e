#include "batch/run.h"

#include "batch/saved.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_LOADERS = 4, MAX_LOSSES = 100 };

void count_unit(tally *t, const plan *p, const field *f, const item *i)
{
    const long solves = item_solves(p, i, f->dims);
    t->units++;
    t->solves += solves;
    t->work += (double)(solves ? solves : 1) * (double)sites_of(f->dims);
}

static void add_tally(tally *sum, tally t)
{
    *sum = (tally){sum->units + t.units, sum->solves + t.solves, sum->work + t.work, sum->saved + t.saved};
}

bool recall_field(run *r, int index)
{
    field *f = &r->plan->fields[index];
    field_state *state = &r->fields[index];
    int dims[4];
    if (!history_recall(r->plan->history, f, dims, &state->checksum) ||
        (f->dims[0] && memcmp(dims, f->dims, sizeof dims) != 0))
        return false;
    if (!f->dims[0])
        memcpy(f->dims, dims, sizeof dims);
    return state->identified = state->recalled = true;
}

quarkd_status look_up_units(run *r, int index, bool show, tally *found, quarkd_error *err)
{
    const plan *p = r->plan;
    const field *f = &p->fields[index];
    field_state *state = &r->fields[index];
    if (show && f->path && !state->recalled)
        TRY(history_note(p, f, state->checksum, err));
    for (int n = 0; n < p->item_count; n++) {
        char key[KEY_SIZE];
        unit_key(f, state->checksum, &p->items[n], key);
        json_t *record = record_find(p, f, &p->items[n], key);
        const quarkd_status status = record && show ? record_show(p, f, &p->items[n], key, record, err) : QUARKD_OK;
        if (record && !show)
            record_keep(p, f, &p->items[n], key, record);
        if ((state->done[n] = record)) {
            state->left--;
            count_unit(found, p, f, &p->items[n]);
        } else {
            found->saved += saved_survey(p, f, state->checksum, &p->items[n], !show);
        }
        json_decref(record);
        TRY(status);
    }
    return QUARKD_OK;
}

json_t *json_failure(const field *f, const item *i, const quarkd_error *cause)
{
    return json_pack("{ss,so,so?,ss?,ss,so}", "group", f->group->entry.name, "field", json_text(f->name), "file",
                     f->path ? json_text(f->written) : NULL, "item", i ? i->name : NULL, "status",
                     quarkd_status_name(cause->status), "error", json_text(cause->message));
}

/* The caller holds the lock. A failure of the daemon or of the disk ends the run, because nothing else can succeed. So
 * does the end of its session. */
static void note_failure(run *r, const field *f, const item *i, const quarkd_error *cause)
{
    const bool of_output = cause->status == QUARKD_IO && strncmp(cause->message, "cannot write", 12) == 0;
    if (cause->status == QUARKD_UNAVAILABLE || cause->status == QUARKD_DENIED || of_output)
        complain(&r->fatal, cause->status, "%s", cause->message);
    else
        json_array_append_new(r->failures, json_failure(f, i, cause));
}

/* What existed only in a daemon that has restarted is computed again. */
static bool try_again(quarkd_status status, int *losses, command *c)
{
    if (status == QUARKD_LOST && ++*losses < MAX_LOSSES)
        c->error->status = QUARKD_OK;
    return status && !c->error->status;
}

/* The caller holds the lock, which is released meanwhile. */
static void close_field(run *r, int index)
{
    field_state *state = &r->fields[index];
    quarkd_error cause = {QUARKD_OK};
    pthread_mutex_unlock(&r->lock);
    field_unload(r->plan, state->loaded);
    if (!state->left && state->loaded)
        field_retire(r->plan, &r->plan->fields[index], &cause);
    pthread_mutex_lock(&r->lock);
    if (cause.status)
        note_failure(r, &r->plan->fields[index], NULL, &cause);
    state->loaded = NULL;
    state->wanted = state->ready = false;
    r->open_fields--;
    while (r->first_open < r->next_field && !r->fields[r->first_open].wanted)
        r->first_open++;
    pthread_cond_broadcast(&r->changed);
}

/* ---- Loaders ---- */

static quarkd_status generate_in_turn(run *r, command *c, const field *f, int turn, double **links)
{
    const long g = f->group - r->plan->groups;
    pthread_mutex_lock(&r->lock);
    while (r->turns_done[g] != turn)
        pthread_cond_wait(&r->changed, &r->lock);
    *c->error = r->fatal;
    pthread_mutex_unlock(&r->lock);
    for (int losses = 0; !c->error->status && try_again(chain_reach(c, r->plan, f, &r->chains[g], links), &losses, c);)
        free(*links);
    pthread_mutex_lock(&r->lock);
    r->turns_done[g]++;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
    return c->error->status;
}

/* A file that has only been touched or copied turns out to have its results already. */
static quarkd_status identify(run *r, command *c, int index, tally *found)
{
    field_state *state = &r->fields[index];
    char stamp[KEY_SIZE];
    stamp_of(&r->plan->fields[index], stamp);
    if (strcmp(stamp, state->stamp) != 0 || (state->identified && state->checksum != state->loaded->checksum))
        return complain(c->error, QUARKD_BAD_FILE, "the file has changed since the batch began; run it again");
    if (state->identified)
        return QUARKD_OK;
    state->identified = true;
    state->checksum = state->loaded->checksum;
    TRY(note_checksum(r->plan, stamp, state->checksum, c->error));
    return look_up_units(r, index, true, found, c->error);
}

static quarkd_status load(run *r, command *c, int index, int turn, tally *found)
{
    const field *f = &r->plan->fields[index];
    field_state *state = &r->fields[index];
    double *links = NULL;
    quarkd_status status = f->path ? QUARKD_OK : generate_in_turn(r, c, f, turn, &links);
    if (!status)
        status = field_load(c, r->plan, f, links, &state->loaded);
    free(links);
    if (!status && f->path)
        status = identify(r, c, index, found);
    /* The results of a file that has become unreadable still count. Those of a field that is refused do not. */
    if (status && status != QUARKD_INVALID && !state->identified && recall_field(r, index))
        look_up_units(r, index, true, found, &(quarkd_error){QUARKD_OK});
    TRY(status);
    for (int losses = 0; state->left && try_again(field_prepare(c, r->plan, f, state->loaded), &losses, c);)
        continue;
    return c->error->status;
}

static void load_fields(run *r, command *c)
{
    const plan *p = r->plan;
    while (!r->fatal.status && r->next_field < p->field_count) {
        const int index = r->next_field;
        const field *f = &p->fields[index];
        field_state *state = &r->fields[index];
        if (state->wanted && r->open_fields >= r->fields_at_once) {
            pthread_cond_wait(&r->changed, &r->lock);
            continue;
        }
        r->next_field++;
        if (!state->wanted)
            continue;
        const int turn = r->turns_given[f->group - p->groups]++;
        tally found = {0};
        r->open_fields++;
        pthread_mutex_unlock(&r->lock);
        c->error->status = QUARKD_OK;
        const quarkd_status status = load(r, c, index, turn, &found);
        pthread_mutex_lock(&r->lock);
        add_tally(&r->earlier, found);
        for (int n = 0; status && n < p->item_count; n++)
            if (!state->done[n])
                count_unit(&r->failed, p, f, &p->items[n]);
        if (status)
            note_failure(r, f, NULL, c->error);
        if (!(state->ready = !status && state->left))
            close_field(r, index);
        pthread_cond_broadcast(&r->changed);
    }
}

/* ---- Workers ---- */

static bool has_next_unit(const run *r, field_state *state)
{
    while (state->ready && state->next_item < r->plan->item_count && state->done[state->next_item])
        state->next_item++;
    return state->ready && state->next_item < r->plan->item_count;
}

static quarkd_status compute(run *r, command *c, spare_spinors *spares, int index, const item *i, long *saved)
{
    const field *f = &r->plan->fields[index];
    char key[KEY_SIZE];
    json_t *record;
    unit_key(f, r->fields[index].checksum, i, key);
    c->error->status = QUARKD_OK;
    for (int losses = 0;
         try_again(unit_compute(spares, f, r->fields[index].loaded, i, key, &record, saved), &losses, c);)
        continue;
    if (record && !record_store(r->plan, record, key, c->error))
        record_show(r->plan, f, i, key, record, c->error);
    json_decref(record);
    return c->error->status;
}

static void compute_units(run *r, command *c)
{
    const plan *p = r->plan;
    spare_spinors *spares = spare_spinors_create(p, c);
    while (!r->fatal.status && (r->open_fields || r->next_field < p->field_count)) {
        int index = r->first_open;
        while (index < r->next_field && !has_next_unit(r, &r->fields[index]))
            index++;
        if (index == r->next_field) {
            pthread_cond_wait(&r->changed, &r->lock);
            continue;
        }
        field_state *state = &r->fields[index];
        const int n = state->next_item++;
        state->working++;
        pthread_mutex_unlock(&r->lock);
        long saved;
        const quarkd_status status = compute(r, c, spares, index, &p->items[n], &saved);
        pthread_mutex_lock(&r->lock);
        r->computed.saved += status ? 0 : saved;
        count_unit(status ? &r->failed : &r->computed, p, &p->fields[index], &p->items[n]);
        if (status)
            note_failure(r, &p->fields[index], &p->items[n], c->error);
        state->left -= state->done[n] = !status;
        if (!--state->working && !has_next_unit(r, state))
            close_field(r, index);
    }
    pthread_mutex_unlock(&r->lock);
    spare_spinors_destroy(spares);
    pthread_mutex_lock(&r->lock);
}

/* ---- Threads ---- */

typedef struct {
    run *run;
    void (*work)(run *, command *); /* with the lock held */
    pthread_t thread;
    command command;
} helper;

static void *help(void *context)
{
    helper *h = context;
    run *r = h->run;
    h->command = (command){.error = &h->command.options.error, .quiet = true, .session = r->session};
    pthread_mutex_lock(&r->lock);
    h->work(r, &h->command);
    r->threads--;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

/* The rate counts from the first result, which has waited for kernels and for thermalisation. */
static void describe_progress(run *r, double start, char *text, size_t room)
{
    const double now = seconds_now(), left = r->all.work - r->earlier.work - r->computed.work - r->failed.work;
    if (r->computed.units && !r->first_result_at) {
        r->first_result_at = now;
        r->first_work = r->computed.work;
    }
    const bool steady = r->computed.work > 2 * r->first_work;
    const double rate =
        steady ? (r->computed.work - r->first_work) / (now - r->first_result_at) : r->computed.work / (now - start);
    const int length = snprintf(text, room, "%ld of %ld units, %ld of %ld solves, %ld failed; %.0f s so far",
                                r->earlier.units + r->computed.units, r->all.units,
                                r->earlier.solves + r->computed.solves, r->all.solves, r->failed.units, now - start);
    if (rate > 0) {
        const long seconds = lround(fmax(left, 0) / rate);
        snprintf(text + length, room - (size_t)length, ", about %ld:%02ld:%02ld left", seconds / 3600,
                 seconds / 60 % 60, seconds % 60);
    }
}

/* Shows the progress until the threads have ended; a log gets a line now and then. The caller holds the lock. */
static void watch(run *r)
{
    const double start = seconds_now(), interval = isatty(STDERR_FILENO) ? 0.25 : 10;
    for (double due = start + interval; r->threads;) {
        const struct timespec until = {(time_t)due, (long)(1e9 * (due - floor(due)))};
        pthread_cond_clockwait(&r->changed, &r->lock, CLOCK_MONOTONIC, &until);
        char text[256];
        describe_progress(r, start, text, sizeof text);
        if (seconds_now() < due)
            continue;
        due = seconds_now() + fmax(interval, interval > 1 ? (due - start) / 10 : 0);
        pthread_mutex_unlock(&r->lock);
        if (interval > 1)
            fprintf(stderr, "%s\n", text);
        show_progress("%s", text);
        pthread_mutex_lock(&r->lock);
    }
    show_progress(NULL);
}

quarkd_status run_pending(run *r, quarkd_error *err)
{
    const int loaders = r->fields_at_once < MAX_LOADERS ? r->fields_at_once : MAX_LOADERS;
    helper *helpers = must_allocate((size_t)loaders + (size_t)r->workers, sizeof *helpers);
    pthread_mutex_lock(&r->lock);
    while (r->threads < loaders + r->workers && !r->fatal.status) {
        helper *h = &helpers[r->threads];
        *h = (helper){r, r->threads < loaders ? load_fields : compute_units};
        if (pthread_create(&h->thread, NULL, help, h) == 0)
            r->threads++;
        else
            complain(&r->fatal, QUARKD_NO_MEMORY, "cannot start %d threads; try a smaller --parallel",
                     loaders + r->workers);
    }
    const int started = r->threads;
    watch(r);
    pthread_mutex_unlock(&r->lock);
    for (int i = 0; i < started; i++)
        pthread_join(helpers[i].thread, NULL);
    free(helpers);
    for (int i = 0; i < r->plan->field_count; i++)
        field_unload(r->plan, r->fields[i].loaded);
    return complain(err, r->fatal.status, "%s", r->fatal.message);
}
