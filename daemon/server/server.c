#include "server/server.h"

#include "base/fatal.h"
#include "base/files.h"
#include "base/log.h"
#include "ops/common/operation.h"
#include "server/requests.h"
#include "server/supervision.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* The time that clients get to collect the last results. */
static const double lingering_seconds = 2;

typedef struct {
    server_settings *settings;
    uv_loop_t loop;
    uv_async_t engine_news;
    uv_poll_t signals, input;
    uv_timer_t drain_timer;
    int signal_descriptor;
    service service;
    side_socket *side;
    supervision supervision;
    double cancel_at, drained_at;
    quarkd_error fault;
} server;

static void follow_drain(uv_timer_t *timer)
{
    server *s = timer->loop->data;
    const double now = clock_seconds();
    if (s->service.jobs_in_engine) {
        if (now >= s->cancel_at)
            service_cancel_all(&s->service);
        return;
    }
    s->drained_at = s->drained_at ? s->drained_at : now;
    if (!service_has_uncollected(&s->service) || now > s->drained_at + lingering_seconds)
        uv_stop(&s->loop);
}

static void stop_within(server *s, double seconds)
{
    const double then = clock_seconds() + seconds;
    s->cancel_at = s->service.draining && s->cancel_at < then ? s->cancel_at : then;
    s->service.draining = true;
    comms_ask_to_stop(s->service.comms);
    supervision_tell(&s->supervision, "STOPPING=1");
    uv_timer_start(&s->drain_timer, follow_drain, 0, 5);
}

static void drain(uv_loop_t *loop)
{
    server *s = loop->data;
    stop_within(s, s->settings->drain_seconds);
}

static void reload(server *s)
{
    policy fresh;
    quarkd_error err;
    if (s->settings->reread(s->settings->reread_context, &fresh, &err)) {
        log_warning("the limits stay as they were: %s", err.message);
        return;
    }
    service_set_policy(&s->service, fresh);
    log_info("reloaded the users' limits, tokens and administrators; other settings wait for a restart");
}

static void on_signal(uv_poll_t *signals, int status, int events)
{
    server *s = signals->loop->data;
    struct signalfd_siginfo signal;
    if (read(s->signal_descriptor, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGHUP) {
        reload(s);
        return;
    }
    if (!s->service.draining && !s->service.comms->local_rank)
        log_info("stopping on %s", signal.ssi_signo == SIGTERM ? "SIGTERM" : "SIGINT");
    stop_within(s, signal.ssi_signo == SIGTERM ? s->settings->drain_seconds : 0);
}

sigset_t server_block_signals(void)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
    return stop;
}

static quarkd_status watch_signals(server *s, quarkd_error *err)
{
    const sigset_t stop = server_block_signals();
    s->signal_descriptor = signalfd(-1, &stop, SFD_NONBLOCK | SFD_CLOEXEC);
    if (s->signal_descriptor < 0 || uv_poll_init(&s->loop, &s->signals, s->signal_descriptor) != 0)
        return fail(err, QUARKD_UNAVAILABLE, "cannot watch for signals: %m");
    uv_poll_start(&s->signals, UV_READABLE, on_signal);
    return QUARKD_OK;
}

static void on_input(uv_poll_t *input, int status, int events)
{
    server *s = input->loop->data;
    char byte;
    if (read(STDIN_FILENO, &byte, 1) > 0)
        return;
    uv_poll_stop(input);
    stop_within(s, 0);
}

static void wake_loop(void *context)
{
    uv_async_send(context);
}

/* A CUDA error is sticky, so after one the only cure is a new process. */
static void on_engine_news(uv_async_t *news)
{
    server *s = news->loop->data;
    if (!s->fault.status && (s->fault = engine_read_status(s->service.engine).fault).status)
        stop_within(s, 0);
    service_collect(&s->service);
}

static quarkd_status prepare_directory(const char *path, quarkd_error *err)
{
    char own[MAX_ADDRESS];
    runtime_directory(own);
    const bool made = !lies_in(path, own) || make_directories(own, 0700);
    TRY(check_runtime_directory(path, err));
    return made ? QUARKD_OK : fail(err, QUARKD_UNAVAILABLE, "cannot make %s: %m", own);
}

/* Whoever holds the lock owns the address, so a socket that is already there was left by a daemon that died. */
static quarkd_status claim_address(const char *path, char lock_path[PATH_MAX], int *lock, quarkd_error *err)
{
    TRY(prepare_directory(path, err));
    struct stat about;
    if (lstat(path, &about) == 0 && !S_ISSOCK(about.st_mode))
        return fail(err, QUARKD_UNAVAILABLE, "%s exists and is not a socket; choose another address", path);
    snprintf(lock_path, PATH_MAX, "%s.lock", path);
    *lock = lock_file(lock_path, 0);
    if (*lock < 0 && errno == EWOULDBLOCK)
        return fail(err, QUARKD_BUSY, "another quarkd is serving at %s", path);
    if (*lock < 0)
        return fail(err, QUARKD_UNAVAILABLE, "cannot listen at %s: %m", path);
    unlink(path);
    return QUARKD_OK;
}

static quarkd_status prepare_loop(server *s, const server_settings *settings, quarkd_error *err)
{
    TRY(watch_signals(s, err));
    if (settings->stop_with_input) {
        if (uv_poll_init(&s->loop, &s->input, STDIN_FILENO) != 0)
            return fail(err, QUARKD_INVALID, "--private needs a pipe as standard input");
        uv_poll_start(&s->input, UV_READABLE | UV_DISCONNECT, on_input);
    }
    uv_async_init(&s->loop, &s->engine_news, on_engine_news);
    uv_timer_init(&s->loop, &s->drain_timer);
    service_init(&s->service);
    return QUARKD_OK;
}

static quarkd_status serve(server *s, const server_settings *settings, const char *address, const char *path,
                           quarkd_error *err)
{
    comms *c = s->service.comms;
    TRY(engine_create(&settings->engine, operation_table, c, wake_loop, &s->engine_news, &s->service.engine, err));
    TRY(side_socket_create(&s->loop, path, &settings->listeners, service_side_handlers(&s->service), &s->side, err));
    TRY(endpoint_create(&s->loop, address, &settings->listeners, !c->local_rank, service_endpoint_handlers(&s->service),
                        &s->service.endpoint, err));

    const engine_status status = engine_read_status(s->service.engine);
    char company[64] = "";
    if (c->world)
        snprintf(company, sizeof company, ", as rank %d of %d", c->world->rank, c->world->size);
    log_info("version %s serving at %s on %s (%s)%s", QUARKD_VERSION_TEXT, address, status.device, status.backend,
             company);
    if (settings->listeners.remote[0] && !c->local_rank)
        log_info("remote clients are served at %s", settings->listeners.remote);
    if (!settings->stop_with_input && (!c->world || !c->world->rank))
        supervision_begin(&s->supervision, &s->loop, s->service.engine);
    uv_run(&s->loop, UV_RUN_DEFAULT);
    return s->fault.status ? fail(err, s->fault.status, "%s", s->fault.message) : QUARKD_OK;
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void tear_down(server *s)
{
    service_close(&s->service);
    if (s->service.endpoint)
        endpoint_close(s->service.endpoint);
    if (s->side)
        side_socket_close(s->side);
    if (s->service.engine)
        engine_destroy(s->service.engine);
    uv_walk(&s->loop, close_handle, NULL);
    uv_run(&s->loop, UV_RUN_DEFAULT);
    uv_loop_close(&s->loop);
    if (s->signal_descriptor >= 0)
        close(s->signal_descriptor);
}

static quarkd_status run_at_address(server_settings *settings, comms *c, quarkd_error *err)
{
    const char *path = NULL;
    char address[MAX_ADDRESS], lock_path[PATH_MAX];
    int lock = -1;
    local_address(settings->address, c->local_rank, address);
    server s = {.settings = settings,
                .loop.data = &s,
                .signal_descriptor = -1,
                .service = {.loop = &s.loop,
                            .comms = c,
                            .node_address = settings->address,
                            .listeners = &settings->listeners,
                            .policy = &settings->policy,
                            .drain = drain}};
    const bool has_loop = uv_loop_init(&s.loop) == 0;
    quarkd_status status =
        has_loop ? address_path(address, &path, err) : fail(err, QUARKD_UNAVAILABLE, "cannot start an event loop");
    if (!status)
        status = claim_address(path, lock_path, &lock, err);
    if (!status)
        status = prepare_loop(&s, settings, err);
    if (!(status = comms_agree_everywhere(c, status, err)))
        status = serve(&s, settings, address, path, err);
    comms_ask_to_stop(c);
    if (has_loop)
        tear_down(&s);
    if (lock < 0)
        return status;
    unlink(path);
    /* Nobody else will use a private address, and its client may be dead. */
    if (settings->stop_with_input) {
        unlink(lock_path);
        char *slash = strrchr(lock_path, '/');
        if (slash) {
            *slash = 0;
            rmdir(lock_path);
        }
    }
    close(lock);
    return status;
}

static void take_rank(const server_settings *settings, int rank)
{
    bool speaks = false;
    fatal_set_rank(rank);
    for (char *next = (char *)settings->speaking_ranks; *next; next += *next == ',') {
        const long named = strtol(next, &next, 10);
        speaks |= named == rank || named == -1;
    }
    if (speaks && settings->greet)
        settings->greet();
    if (!speaks)
        log_open(LOG_WARNINGS);
}

quarkd_status server_run(server_settings *settings, quarkd_error *err)
{
    const common_settings *common = &settings->engine.common;
    comms c;
    server_block_signals();
    quarkd_status status = comms_open(&c, &common->comms, common, sizeof *common, err);
    take_rank(settings, c.world ? c.world->rank : 0);
    if (!status)
        status = run_at_address(settings, &c, err);
    /* The failure is printed before leaving MPI, since the launcher kills the other ranks once one has failed. */
    if (status && (!c.failed_together || !c.world || !c.world->rank))
        log_fatal("%s", err->message);
    comms_close(&c);
    return status;
}
