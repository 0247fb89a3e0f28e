#include "server/listeners.h"

#include <nng/supplemental/tls/tls.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool listeners_admit_anonymous(const listeners *d)
{
    return strncmp(d->remote, "tcp://", 6) == 0;
}

quarkd_status listeners_check(const listeners *d, quarkd_error *err)
{
    if (!d->remote[0])
        return QUARKD_OK;
    TRY(check_remote_address(d->remote, err));
    if (!listeners_admit_anonymous(d) && !d->tls_file[0])
        return fail(err, QUARKD_INVALID, "listening at %s needs a certificate and its key, in --tls-file", d->remote);
    return QUARKD_OK;
}

quarkd_status listeners_admit_group(const listeners *d, const char *path, quarkd_error *err)
{
    if (d->group != NO_GROUP && (chown(path, (uid_t)-1, d->group) != 0 || chmod(path, 0660) != 0))
        return fail(err, QUARKD_UNAVAILABLE, "cannot give %s to group %u: %m; the daemon's user must be a member", path,
                    (unsigned)d->group);
    return QUARKD_OK;
}

static quarkd_status outcome(int result, const char *address, quarkd_error *err)
{
    return result ? fail(err, QUARKD_UNAVAILABLE, "cannot listen at %s: %s", address, nng_strerror(result)) : QUARKD_OK;
}

/* The socket gets its name last, so that no client mistakes a socket that is not ready for one that it may not use. */
quarkd_status listen_locally(const listeners *d, nng_socket socket, const char *address, quarkd_error *err)
{
    nng_listener listener;
    const char *path;
    char early[MAX_ADDRESS];
    TRY(address_path(address, &path, err));
    snprintf(early, sizeof early, "%s.new", address);
    const char *early_path = early + (path - address);
    TRY(outcome(nng_listener_create(&listener, socket, early), address, err));
    TRY(outcome(nng_listener_set_int(listener, NNG_OPT_IPC_PERMISSIONS, 0600), address, err));
    TRY(outcome(nng_listener_start(listener, 0), address, err));
    TRY(listeners_admit_group(d, early_path, err));
    return rename(early_path, path) == 0 ? QUARKD_OK : fail(err, QUARKD_UNAVAILABLE, "cannot listen at %s: %m", path);
}

static quarkd_status secure(const listeners *d, nng_listener listener, quarkd_error *err)
{
    nng_tls_config *tls;
    TRY(outcome(nng_tls_config_alloc(&tls, NNG_TLS_MODE_SERVER), d->remote, err));
    int result = nng_tls_config_cert_key_file(tls, d->tls_file, NULL);
    if (!result)
        result = nng_tls_config_auth_mode(tls, NNG_TLS_AUTH_MODE_NONE);
    if (!result)
        result = nng_listener_set_ptr(listener, NNG_OPT_TLS_CONFIG, tls);
    nng_tls_config_free(tls);
    if (result)
        return fail(err, QUARKD_UNAVAILABLE, "cannot read a PEM certificate and its key from %.200s: %s", d->tls_file,
                    nng_strerror(result));
    return QUARKD_OK;
}

quarkd_status listen_remotely(const listeners *d, nng_socket socket, quarkd_error *err)
{
    nng_listener listener;
    TRY(outcome(nng_listener_create(&listener, socket, d->remote), d->remote, err));
    TRY(outcome(nng_listener_set_bool(listener, NNG_OPT_TCP_KEEPALIVE, true), d->remote, err));
    if (!listeners_admit_anonymous(d))
        TRY(secure(d, listener, err));
    return outcome(nng_listener_start(listener, 0), d->remote, err);
}
