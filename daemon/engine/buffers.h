/* Memory that a client maps too: a memfd, sealed so that the client cannot shrink it under the daemon. A descriptor
 * cannot be taken back, so a buffer that has been released is kept for the same user alone. */
#pragma once
#include "engine/store.h"

/* Refuses so many bytes if they are more than the budget or the user's limit. */
quarkd_status buffer_admit(const store *, const account *, size_t bytes, const char *what, quarkd_error *);

/* Creates a buffer. `reused` says that it holds what the user last left in it, and not zeros. */
quarkd_status buffer_create(store *, account *, size_t bytes, object **, bool *reused, quarkd_error *);

/* Maps a buffer that a client offers, if it is sealed in the same way. The caller keeps the descriptor. */
quarkd_status buffer_adopt(store *, account *, int descriptor, size_t bytes, object **, quarkd_error *);

/* Frees idle buffers beyond the limit. Call it when a buffer has become idle. */
void buffers_trim(store *);

/* Only store_remove calls this. */
void buffer_unmap(store *, object *);
