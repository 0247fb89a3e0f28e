#include "comms/stopping.h"

#include "base/heap.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

struct stopping {
    network *ranks;
    atomic_bool asked;
    bool passed_on, announced;
    int letters; /* that rank 0 has had */
    uint64_t word;
    double next_look;
};

stopping *stopping_create(network *world)
{
    stopping *s = NEW(stopping);
    s->ranks = world->split(world, 0, world->rank);
    return s;
}

void stopping_ask(stopping *s)
{
    s->asked = true;
}

static void look(stopping *s)
{
    network *n = s->ranks;
    size_t bytes;
    for (char *letter; !n->rank && (letter = n->collect(n, &bytes)); free(letter))
        s->letters++;
    if (n->rank && s->asked && !s->passed_on) {
        n->post(n, 0, "", 1);
        s->passed_on = true;
    }
    if (s->announced || !(n->rank || s->asked || s->letters))
        return;
    if ((s->announced = n->announce(n, &s->word, sizeof s->word)) && !s->asked)
        kill(getpid(), SIGTERM);
}

void stopping_follow(stopping *s)
{
    const double now = clock_seconds();
    if (now < s->next_look)
        return;
    s->next_look = now + 0.01;
    look(s);
}

/* Every rank's letter is taken, so that MPI ends with no message on its way. */
void stopping_destroy(stopping *s)
{
    stopping_ask(s);
    for (look(s); !s->announced || (!s->ranks->rank && s->letters < s->ranks->size - 1); look(s))
        usleep(1000);
    s->ranks->close(s->ranks);
    free(s);
}
