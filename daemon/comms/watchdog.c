#include "comms/watchdog.h"

#include "base/heap.h"
#include "base/log.h"

#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { LOOKS_PER_SECOND = 20, LOOKS_PER_BEAT = 5, MOST_PER_LOOK = 256 };
enum { BEAT, ABORT };

/* Only the ranks know each other's secrets, so no other process can speak for one. */
typedef struct {
    uint8_t secret[SECRET_BYTES];
    uint8_t word;
} datagram;

typedef struct {
    char host[HOST_NAME_MAX + 1];
    in_port_t port;
    uint8_t secret[SECRET_BYTES];
} contact;

struct watchdog {
    network *world;
    int patience_seconds, previous_rank;
    contact own, next;
    int inbox, outbox;
    struct sockaddr_in next_address;
    pthread_t thread;
    atomic_bool leaving;
    pthread_mutex_t lock; /* of the pulse */
    volatile unsigned *pulse;
};

static void tell_next(const watchdog *w, uint8_t word)
{
    datagram d = {.word = word};
    memcpy(d.secret, w->next.secret, SECRET_BYTES);
    sendto(w->outbox, &d, sizeof d, 0, (const struct sockaddr *)&w->next_address, sizeof w->next_address);
}

/* The launcher may be the process that has died, so the word goes round the ranks too. */
__attribute__((noreturn)) static void end_service(const watchdog *w)
{
    tell_next(w, ABORT);
    _Exit(EXIT_FAILURE);
}

static bool hears_previous(const watchdog *w)
{
    bool heard = false;
    datagram d;
    ssize_t size;
    for (int i = 0; i < MOST_PER_LOOK && (size = recv(w->inbox, &d, sizeof d, 0)) >= 0; i++) {
        if (size != sizeof d || memcmp(d.secret, w->own.secret, SECRET_BYTES) != 0)
            continue;
        if (d.word == ABORT)
            end_service(w);
        heard = true;
    }
    return heard;
}

void watchdog_set_pulse(watchdog *w, unsigned *pulse)
{
    pthread_mutex_lock(&w->lock);
    w->pulse = pulse;
    pthread_mutex_unlock(&w->lock);
}

static void beat_pulse(watchdog *w)
{
    pthread_mutex_lock(&w->lock);
    if (w->pulse)
        ++*w->pulse;
    pthread_mutex_unlock(&w->lock);
}

/* Silence is counted in looks and not in seconds, so that a job which was suspended as a whole can go on. */
static void *watch(void *argument)
{
    watchdog *w = argument;
    bool ever_heard = false;
    for (long look = 0, silent = 0; !w->leaving; look++) {
        beat_pulse(w);
        if (look % LOOKS_PER_BEAT == 0)
            tell_next(w, BEAT);
        silent = hears_previous(w) ? 0 : silent + 1;
        ever_heard |= !silent;
        if (silent == (long)LOOKS_PER_SECOND * w->patience_seconds) {
            log_warning(
                ever_heard
                    ? "rank %d has been silent for %d s, so the service ends"
                    : "no heartbeat of rank %d has come by UDP in %d s, so only the launcher can notice its loss",
                w->previous_rank, w->patience_seconds);
            if (ever_heard)
                end_service(w);
        }
        usleep(1000000 / LOOKS_PER_SECOND);
    }
    return NULL;
}

static void learn_neighbours(watchdog *w, contact *previous)
{
    network *n = w->world;
    contact *all = NEW_ARRAY(contact, (size_t)n->size);
    n->gather(n, &w->own, all, sizeof *all);
    *previous = all[w->previous_rank];
    w->next = all[(n->rank + 1) % n->size];
    free(all);
}

/* A rank listens beyond its own machine only if the previous rank is on another. Any failure here shows later, as a
 * heartbeat that never comes. */
static void open_sockets(watchdog *w)
{
    contact previous;
    gethostname(w->own.host, sizeof w->own.host - 1);
    learn_neighbours(w, &previous);
    struct sockaddr_in address = {AF_INET};
    address.sin_addr.s_addr = htonl(strcmp(previous.host, w->own.host) == 0 ? INADDR_LOOPBACK : INADDR_ANY);
    w->inbox = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    w->outbox = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (getrandom(w->own.secret, SECRET_BYTES, 0) == SECRET_BYTES &&
        bind(w->inbox, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockname(w->inbox, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0)
        w->own.port = address.sin_port;
    learn_neighbours(w, &previous);

    struct addrinfo *found;
    const char *host = strcmp(w->next.host, w->own.host) == 0 ? "127.0.0.1" : w->next.host;
    if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) == 0) {
        memcpy(&w->next_address, found->ai_addr, sizeof w->next_address);
        w->next_address.sin_port = w->next.port;
        freeaddrinfo(found);
    }
}

watchdog *watchdog_create(network *world, int patience_seconds)
{
    watchdog *w = NEW(watchdog);
    *w = (watchdog){world, patience_seconds, (world->rank + world->size - 1) % world->size,
                    .lock = PTHREAD_MUTEX_INITIALIZER};
    open_sockets(w);
    tell_next(w, BEAT);
    if (pthread_create(&w->thread, NULL, watch, w) == 0)
        return w;
    free(w);
    return NULL;
}

void watchdog_destroy(watchdog *w)
{
    w->world->least(w->world, 0);
    w->leaving = true;
    pthread_join(w->thread, NULL);
    close(w->inbox);
    close(w->outbox);
    free(w);
}
