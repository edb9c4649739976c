/* A worker is a forked process that answers its parent's requests, and keeps its own state between
 * them. Use parallel.h instead for work that needs no such state.
 *
 * A worker neither flushes the output that it inherits nor closes connections, and ends when its
 * parent does. If a worker dies, the program exits with an error. The caller must have no other
 * threads. */
#ifndef BASE_UTIL_WORKER_H
#define BASE_UTIL_WORKER_H

#include "base/util/must.h"

#include <sys/types.h>

/* One end of the connection. In the worker, `pid` is 0. */
struct worker {
    pid_t pid;
    int socket;
};

/* Starts a worker that calls `serve`. Returns false if the system allows no more processes. */
bool worker_start(struct worker *out, void (*serve)(void *context, struct worker *parent),
                  void *context);
/* Ends a worker, whatever it is doing. */
void worker_stop(struct worker *worker);
/* Waits for a worker to end by itself, and returns its status as waitpid() gives it. That is 0 if
 * SIGCHLD is ignored. */
int worker_wait(struct worker *worker);
/* Reports that a worker has ended with this status before its work was done, and exits with status
 * 2. The other workers end with their parent. */
_Noreturn void worker_fail(int status);

void worker_send(struct worker *to, const void *bytes, size_t size);
/* Waits for exactly `size` bytes. */
void worker_receive(struct worker *from, void *bytes, size_t size);

/* These two move a vector whose items hold no pointers. Receiving replaces the vector's items. */
#define worker_send_vec(to, v)                                                                     \
    (worker_send(to, &(v)->count, sizeof(size_t)),                                                 \
     worker_send(to, (v)->at, (v)->count * sizeof *(v)->at))
#define worker_receive_vec(from, v)                                                                \
    (worker_receive(from, &(v)->count, sizeof(size_t)),                                            \
     must_have_memory(vec_reserve(v, (v)->count)),                                                 \
     worker_receive(from, (v)->at, (v)->count * sizeof *(v)->at))

#endif
