#include "comms/watchdog.h"

#include "base/heap.h"
#include "base/log.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { LOOKS_PER_SECOND = 20, LOOKS_PER_BEAT = 5 };
enum { BEAT, STOP, GOODBYE };

struct watchdog {
    network *ranks;
    int patience_seconds;
    pthread_t thread;
    atomic_bool stopping, leaving;
    /* Only the watchdog's thread uses these. Silence is counted in checks and not in seconds, so that a job which was
     * suspended as a whole can go on. */
    int silent_looks;
    bool stop_sent, stop_heard, goodbye_sent, goodbye_heard;
};

static void tell(watchdog *w, int rank, char word)
{
    w->ranks->post(w->ranks, rank, &word, 1);
}

static void listen_to_others(watchdog *w)
{
    size_t bytes;
    for (char *word; (word = w->ranks->collect(w->ranks, &bytes)); free(word)) {
        if (*word != STOP)
            w->silent_looks = 0;
        w->goodbye_heard |= *word == GOODBYE;
        if (*word == STOP && !w->stop_heard && !w->stopping)
            kill(getpid(), SIGTERM);
        w->stop_heard |= *word == STOP;
    }
}

/* The request goes to rank 0, and from there to all. */
static void spread_stop(watchdog *w)
{
    if (w->stop_sent || !(w->stopping || w->stop_heard))
        return;
    w->stop_sent = true;
    if (w->ranks->rank && !w->stop_heard)
        tell(w, 0, STOP);
    for (int rank = 1; !w->ranks->rank && rank < w->ranks->size; rank++)
        tell(w, rank, STOP);
}

static void *watch(void *argument)
{
    watchdog *w = argument;
    network *n = w->ranks;
    for (int look = 0; !w->goodbye_sent || !w->goodbye_heard; look = (look + 1) % LOOKS_PER_BEAT) {
        const bool leaving = w->leaving;
        listen_to_others(w);
        spread_stop(w);
        if (!w->goodbye_sent && (leaving || !look))
            tell(w, (n->rank + 1) % n->size, leaving ? GOODBYE : BEAT);
        w->goodbye_sent = leaving;
        if (!w->goodbye_heard && ++w->silent_looks > LOOKS_PER_SECOND * w->patience_seconds) {
            log_warning("rank %d has been silent for %d s, so the service ends", (n->rank + n->size - 1) % n->size,
                        w->patience_seconds);
            n->abort(n);
        }
        usleep(1000000 / LOOKS_PER_SECOND);
    }
    return NULL;
}

watchdog *watchdog_create(network *world, int patience_seconds)
{
    watchdog *w = NEW(watchdog);
    w->ranks = world->split(world, 0, world->rank);
    w->patience_seconds = patience_seconds;
    if (pthread_create(&w->thread, NULL, watch, w) == 0)
        return w;
    free(w);
    return NULL;
}

void watchdog_ask_to_stop(watchdog *w)
{
    w->stopping = true;
}

void watchdog_destroy(watchdog *w)
{
    w->leaving = true;
    pthread_join(w->thread, NULL);
    w->ranks->close(w->ranks);
    free(w);
}
