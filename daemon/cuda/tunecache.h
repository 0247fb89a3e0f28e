/* tunecache.tsv: the launch shapes that tuning has chosen. It needs no GPU.
 *
 * Each row names its card and build, so daemons of any kind can share the file: a daemon reads its own rows, and adds
 * one by rewriting the file under a lock. A file of another program, such as QUDA's, is left as it is, and
 * tunecache.quarkd.tsv beside it is used instead. */
#pragma once
#include "cuda/shape.h"

typedef struct tunecache tunecache;

/* With a NULL directory the cache lives in memory. */
tunecache *tunecache_open(const char *directory, const char *card, uint64_t build, bool any_build);
void tunecache_close(tunecache *);

/* Finds only shapes that are valid for the launch. */
bool tunecache_find(const tunecache *, const launch *, bool wide, shape *);
void tunecache_add(tunecache *, const launch *, bool wide, const shape *, double seconds);

/* Gives the rows of this card and build that no earlier call has given, as text that the caller frees, or NULL. Another
 * rank adopts them as its own. */
char *tunecache_news(tunecache *);
void tunecache_adopt(tunecache *, const char *news);
