#include "server/replies.h"

#include "base/heap.h"

enum { MAX_RESULTS = 256, MAX_PROGRESS = 256 };

void reply_send(exchange *x, const Qd__Reply *reply)
{
    uint8_t *room = exchange_reply(x, qd__reply__get_packed_size(reply));
    if (room)
        qd__reply__pack(reply, room);
    exchange_send(x);
}

static Qd__Error *encode_error(Qd__Error *m, quarkd_status status, const quarkd_error *err)
{
    qd__error__init(m);
    m->status = status;
    m->message = (char *)err->message;
    return status ? m : NULL;
}

static void reply_error(exchange *x, quarkd_status status, const quarkd_error *err, bool session_ended)
{
    Qd__Reply reply = QD__REPLY__INIT;
    Qd__Error error;
    reply.error = encode_error(&error, status, err);
    reply.session_ended = session_ended;
    reply_send(x, &reply);
}

void reply_outcome(exchange *x, quarkd_status status, const quarkd_error *err)
{
    reply_error(x, status, err, false);
}

void reply_session_ended(exchange *x, quarkd_status status, const quarkd_error *err)
{
    reply_error(x, status, err, true);
}

void reply_welcome(exchange *x, const session *s, const char *node_address, unsigned turn)
{
    const comms *c = s->comms;
    const size_t count = c->local_rank || s->peer.remote ? 1 : (size_t)c->local_count;
    struct entry {
        Qd__Daemon daemon;
        char address[MAX_ADDRESS];
    } *entries = NEW_ARRAY(struct entry, count);
    Qd__Welcome welcome = QD__WELCOME__INIT;
    welcome.version = PROTOCOL_VERSION;
    welcome.session = (ProtobufCBinaryData){sizeof s->id, (uint8_t *)s->id};
    welcome.n_daemons = count;
    welcome.daemons = NEW_ARRAY(Qd__Daemon *, count);
    welcome.suggested = turn % (unsigned)count;
    for (size_t i = 0; i < count; i++) {
        Qd__Daemon *m = welcome.daemons[i] = &entries[i].daemon;
        const daemon_place place = i ? c->locals[i] : (daemon_place){c->sub_grid, c->rank};
        qd__daemon__init(m);
        if (i)
            local_address(node_address, (int)i, m->address = entries[i].address);
        m->sub_grid = (uint32_t)place.sub_grid;
        m->rank = (uint32_t)place.rank;
    }
    Qd__Reply reply = QD__REPLY__INIT;
    reply.body_case = QD__REPLY__BODY_WELCOME;
    reply.welcome = &welcome;
    reply_send(x, &reply);
    free(welcome.daemons);
    free(entries);
}

typedef struct {
    Qd__SolveResult solve;
    Qd__Stage stages[MAX_STAGES], *stage_list[MAX_STAGES];
} encoded_solve;

typedef struct {
    Qd__Part part;
    Qd__Error error;
    encoded_solve solve;
} encoded_part;

typedef struct {
    Qd__Profile profile;
    Qd__ProfileRow rows[MAX_PROFILE_ROWS], *list[MAX_PROFILE_ROWS];
    double seconds[MAX_PROFILE_ROWS][2][3];
} encoded_profile;

/* A Result with room for all that it points to. */
typedef struct {
    job *job;
    Qd__Result result;
    Qd__Error error;
    Qd__GaugeResult gauge;
    encoded_solve solve;
    encoded_part *parts; /* for free() */
    Qd__Part *part_list[MAX_SHIFTS];
    encoded_profile *profile; /* likewise */
    Qd__BenchmarkResult benchmark;
    Qd__SpaceResult space;
    char halo[32];
    Qd__Token token;
    Qd__Export export;
    int local_dims[4], rank_strides[4];
} encoded_job;

static Qd__SolveResult *encode_solve(encoded_solve *e, const solve_result *r)
{
    Qd__SolveResult *m = &e->solve;
    qd__solve_result__init(m);
    m->has_solution = r->has_solution;
    m->residual = r->residual;
    m->heavy_quark_residual = r->heavy_quark_residual;
    m->slice_error = r->slice_error;
    m->iterations = (uint32_t)r->iterations;
    m->link_reals = (uint32_t)r->link_reals;
    m->deflated = (uint32_t)r->deflated;
    m->batch_width = (uint32_t)r->widest;
    m->n_stages = (size_t)r->stage_count;
    m->stages = e->stage_list;
    for (int i = 0; i < r->stage_count; i++) {
        Qd__Stage *stage = e->stage_list[i] = &e->stages[i];
        qd__stage__init(stage);
        stage->solver = r->stages[i].solver;
        stage->precision = r->stages[i].precision;
        stage->link_reals = (uint32_t)r->stages[i].link_reals;
        stage->iterations = (uint32_t)r->stages[i].iterations;
        stage->updates = (uint32_t)r->stages[i].updates;
    }
    return m;
}

static void encode_parts(encoded_job *e)
{
    e->parts = NEW_ARRAY(encoded_part, e->result.n_parts = (size_t)e->job->part_count);
    e->result.parts = e->part_list;
    for (int i = 0; i < e->job->part_count; i++) {
        const solve_part *part = &e->job->parts[i];
        Qd__Part *m = e->part_list[i] = &e->parts[i].part;
        qd__part__init(m);
        m->error = encode_error(&e->parts[i].error, part->error.status, &part->error);
        m->solve = encode_solve(&e->parts[i].solve, &part->result);
    }
}

static void encode_space(encoded_job *e, const space_result *r)
{
    Qd__SpaceResult *m = e->result.space = &e->space;
    qd__space_result__init(m);
    m->id = r->id;
    m->precision = r->precision;
    m->origin = r->origin;
    m->sites = r->parity == BOTH_PARITIES ? QUARKD_ALL_SITES : r->parity == EVEN ? QUARKD_EVEN_SITES : QUARKD_ODD_SITES;
    m->shift = r->shift;
    m->scale = r->scale;
    m->applications = (uint32_t)r->applications;
}

static void encode_benchmark(encoded_job *e, const benchmark_result *r)
{
    Qd__BenchmarkResult *m = e->result.benchmark = &e->benchmark;
    qd__benchmark_result__init(m);
    m->seconds = r->seconds;
    m->flops = r->flops;
    m->bytes = r->bytes;
    m->copy_bytes_per_second = r->copy_bandwidth;
    m->link_reals = (uint32_t)r->link_reals;
    if (r->has_halo)
        snprintf(m->halo = e->halo, sizeof e->halo, "%s,%s,%s", transport_names[r->halo.route.near],
                 transport_names[r->halo.route.far], overlap_names[r->halo.overlap]);
}

static void encode_profile(encoded_job *e, const profile_summary *s, int ranks)
{
    encoded_profile *p = e->profile = NEW(encoded_profile);
    p->profile = (Qd__Profile){PROTOBUF_C_MESSAGE_INIT(&qd__profile__descriptor),
                               s->seconds,
                               (uint32_t)ranks,
                               (size_t)s->count,
                               p->list,
                               (uint32_t)s->spans,
                               s->dropped_spans};
    e->result.profile = &p->profile;
    for (int i = 0; i < s->count; i++) {
        const summary_row *r = &s->rows[i];
        const tally *over_ranks[] = {&r->least, &r->mean.tally, &r->most};
        for (int n = 0; n < COUNT(over_ranks); n++) {
            p->seconds[i][0][n] = over_ranks[n]->host_seconds;
            p->seconds[i][1][n] = over_ranks[n]->device_seconds;
        }
        *(p->list[i] = &p->rows[i]) = (Qd__ProfileRow){PROTOBUF_C_MESSAGE_INIT(&qd__profile_row__descriptor),
                                                       (char *)r->mean.name,
                                                       r->mean.kind,
                                                       r->mean.tally.calls,
                                                       r->mean.tally.bytes,
                                                       3,
                                                       p->seconds[i][0],
                                                       3,
                                                       p->seconds[i][1]};
    }
}

static void encode_token(encoded_job *e, const comms *c, const object *o)
{
    const geometry g = geometry_of(o->dims, c);
    int sides[4];
    process_grid(&g, sides);
    for (int mu = 0; mu < 4; mu++) {
        e->local_dims[mu] = g.extent[mu];
        e->rank_strides[mu] = grid_rank(c->grid.order, sides, (int[]){mu == 0, mu == 1, mu == 2, mu == 3});
    }
    Qd__Token *m = e->result.token = &e->token;
    qd__token__init(m);
    m->secret = (ProtobufCBinaryData){SECRET_BYTES, (uint8_t *)o->secret};
    m->sub_grid = (uint32_t)c->sub_grid;
    m->site_bytes = (uint32_t)o->site_bytes * (uint32_t)o->slices;
    m->n_local_dims = m->n_rank_strides = 4;
    m->local_dims = e->local_dims;
    m->rank_strides = e->rank_strides;
}

/* Gives a handle to what the job created. */
static void hand_out(session *s, encoded_job *e)
{
    job *j = e->job;
    object *o = j->created;
    if (session_object(s, j->wanted_handle)) {
        describe_error(&j->error, QUARKD_INVALID, "the handle that was asked for is in use");
        return;
    }
    if (o->kind == OBJECT_BUFFER && o->descriptor >= 0 && !s->peer.remote &&
        !(e->result.has_descriptor = s->side && side_send_descriptor(s->side, o->descriptor))) {
        describe_error(&j->error, QUARKD_INVALID, "a buffer needs the side socket, connected and read from");
        return;
    }
    if (o->kind == OBJECT_GAUGE) {
        qd__gauge_result__init(e->result.gauge = &e->gauge);
        e->gauge.plaquette = o->gauge->plaquette;
        e->gauge.link_trace = o->gauge->link_trace;
        e->gauge.n_dims = 4;
        e->gauge.dims = o->dims;
        e->gauge.fat_and_long = o->gauge->sets > 1;
        e->gauge.checksum = o->gauge->checksum;
        e->gauge.noise_checksum = o->gauge->noise_checksum;
        e->gauge.temporal_gauge = o->gauge->temporal_gauge;
    } else if (o->exported.valid) {
        qd__export__init(e->result.exported = &e->export);
        e->export.ipc_handle = (ProtobufCBinaryData){sizeof o->exported.memory, (uint8_t *)o->exported.memory};
        e->export.pci_bus_id = o->exported.device;
    } else if (o->kind == OBJECT_ARRAY) {
        encode_token(e, s->comms, o);
    }
    e->result.handle = session_add_handle(s, o, j->wanted_handle);
    j->created = NULL;
}

static void encode_job(session *s, encoded_job *e)
{
    job *j = e->job;
    qd__result__init(&e->result);
    e->result.job = j->id;
    e->result.queue_seconds = j->started_at - j->submitted_at;
    e->result.seconds = j->finished_at - j->started_at;
    e->result.transfer_seconds = j->spent[PHASE_TRANSFER];
    e->result.setup_seconds = j->spent[PHASE_SETUP];
    e->result.solve_seconds = j->spent[PHASE_SOLVE];
    e->result.communication_seconds = j->spent[PHASE_COMMUNICATION];
    e->result.device_seconds = j->share.seconds;
    e->result.faulted_alone = j->faulted_alone;
    e->result.n_values = j->value_count;
    e->result.values = j->values;
    if (j->created && !j->error.status)
        hand_out(s, e);
    if (j->type == &solve_job || j->type == &apply_job || j->type == &multi_shift_job)
        e->result.solve = encode_solve(&e->solve, &j->solve);
    if (j->part_count)
        encode_parts(e);
    if (j->space.count)
        encode_space(e, &j->space);
    if (j->profile)
        encode_profile(e, j->profile, s->comms->size);
    if (j->type == &benchmark_job)
        encode_benchmark(e, &j->benchmark);
    e->result.error = encode_error(&e->error, j->error.status, &j->error);
}

void reply_news(session *s)
{
    Qd__Result *results[MAX_RESULTS];
    Qd__Progress progress[MAX_PROGRESS], *progress_list[MAX_PROGRESS];
    Qd__News news = QD__NEWS__INIT;
    news.finished = results;
    news.running = progress_list;

    size_t values = 0;
    for (const job *j = s->finished; j && news.n_finished < MAX_RESULTS; j = j->next_in_session, news.n_finished++)
        if ((values += j->profile ? MAX_VALUES : j->value_count) > MAX_VALUES && news.n_finished)
            break;
    encoded_job *encoded = NEW_ARRAY(encoded_job, news.n_finished);
    for (size_t i = 0; i < news.n_finished; i++) {
        encoded[i].job = session_take_finished(s);
        encode_job(s, &encoded[i]);
        results[i] = &encoded[i].result;
    }
    for (const job *j = s->unfinished; j && news.n_running < MAX_PROGRESS; j = j->next_in_session) {
        if (!j->started)
            continue;
        Qd__Progress *m = progress_list[news.n_running] = &progress[news.n_running];
        news.n_running++;
        qd__progress__init(m);
        m->job = j->id;
        m->iterations = (uint32_t)j->iterations;
        m->residual = j->residual;
    }

    Qd__Reply reply = QD__REPLY__INIT;
    reply.body_case = QD__REPLY__BODY_NEWS;
    reply.news = &news;
    reply_send(s->waiting, &reply);
    s->waiting = NULL;
    uv_timer_stop(&s->timer);
    for (size_t i = 0; i < news.n_finished; i++) {
        job_destroy(s->engine, encoded[i].job);
        free(encoded[i].parts);
        free(encoded[i].profile);
    }
    free(encoded);
}
