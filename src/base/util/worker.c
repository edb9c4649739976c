/* Implements worker.h, over a pair of sockets. */
#include "base/util/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

bool worker_start(struct worker *out, void (*serve)(void *context, struct worker *parent),
                  void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t parent = getpid(), pid = fork();
    if (pid == 0) {
        close(ends[0]);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            serve(context, &(struct worker){0, ends[1]});
        _exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    *out = (struct worker){pid, ends[0]};
    return pid > 0;
}

int worker_wait(struct worker *worker)
{
    int status = 0;
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(worker->socket);
    return status;
}

void worker_stop(struct worker *worker)
{
    kill(worker->pid, SIGKILL);
    worker_wait(worker);
}

_Noreturn void worker_fail(int status)
{
    (void)fprintf(stderr,
                  "stowplan: a worker process ended early%s%s; memory may have run out (see "
                  "\"Memory\" in docs/limits.md)\n",
                  WIFSIGNALED(status) ? ": " : "",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    _Exit(2);
}

/* Returns how many bytes a call moved, and exits if the other process has ended. */
static size_t bytes_moved(struct worker *other, ssize_t count)
{
    if (count > 0 || (count < 0 && errno == EINTR))
        return count > 0 ? (size_t)count : 0;
    if (other->pid)
        worker_fail(worker_wait(other));
    _Exit(2);
}

void worker_send(struct worker *to, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;)
        done += bytes_moved(
            to, send(to->socket, (const char *)bytes + done, size - done, MSG_NOSIGNAL));
}

void worker_receive(struct worker *from, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;)
        done += bytes_moved(from, recv(from->socket, (char *)bytes + done, size - done, 0));
}
