#include "closing.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static void *close_socket(void *argument)
{
    const nng_socket socket = *(nng_socket *)argument;
    free(argument);
    nng_close(socket);
    return NULL;
}

bool close_socket_in_time(nng_socket socket)
{
    pthread_t closer;
    nng_socket *handed = malloc(sizeof *handed);
    if (handed)
        *handed = socket;
    if (!handed || pthread_create(&closer, NULL, close_socket, handed) != 0) {
        free(handed);
        nng_close(socket);
        return true;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    if (pthread_timedjoin_np(closer, NULL, &deadline) == 0)
        return true;
    pthread_detach(closer);
    return false;
}
