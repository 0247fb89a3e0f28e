/* Closing an nng socket, for both ends of the protocol. */
#pragma once
#include <nng/nng.h>
#include <stdbool.h>

enum { CLOSING_SECONDS = 2 };

/* nng 1.x can lose a transfer when a connection closes in the middle of a message, and nng_close then waits for ever.
 * This returns false if it has given up, and whatever the socket's callbacks use must then stay. */
bool close_socket_in_time(nng_socket);
