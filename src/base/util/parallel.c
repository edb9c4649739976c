/* Implements parallel.h. Workers take the next case from a counter in shared memory, and each sends
 * its results through its own pipe. The parent runs no case meanwhile, so that nothing in it
 * depends on timing. It keeps the results that arrive early until it is their turn. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "base/util/parallel.h"

#include "base/util/clock.h"
#include "base/util/cores.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Each worker fills its own caches, so more would cost much memory and save little time. */
    MAX_WORKERS = 16,
    READ_BYTES = 1 << 16,
};

/* A worker must get this much work to repay its fork and the pages that it copies: a fixed time,
 * and more for each byte of the process. */
#define MIN_WORKER_SECONDS 0.01
#define WORKER_SECONDS_PER_BYTE 2e-10

/* A worker collects the results of short cases for this long, to save system calls. */
#define SEND_SECONDS 0.002

/* Whether this process is a worker, or has workers. */
static bool is_parallel;

/* This comes before each result in a pipe. */
struct header {
    size_t index;
    size_t size; /* 0 if the result is refused */
};

struct pool {
    const struct parallel_cases *cases;
    struct atoms *atoms;
    void *result;
    size_t next;  /* the first case that has not been accepted */
    bool is_done; /* `accept` has asked to stop */

    size_t worker_count;
    pid_t workers[MAX_WORKERS];       /* 0 once a worker has ended */
    struct pollfd pipes[MAX_WORKERS]; /* the `fd` is then negative */
    struct text unread[MAX_WORKERS];  /* the start of a result that has not arrived in full */
    struct transfer *arrived;         /* for each case; `is_receiving` is set once it is there */
};

/* Returns the bytes of memory that the machine has, or the container if that has less. */
static double memory_limit(void)
{
    static const char *const paths[] = {"/sys/fs/cgroup/memory.max",
                                        "/sys/fs/cgroup/memory/memory.limit_in_bytes"};
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        char line[32];
        FILE *file = fopen(paths[i], "re");
        if (!file)
            continue;
        double bytes = fgets(line, sizeof line, file) ? strtod(line, NULL) : 0;
        limit = bytes > 0 && bytes < limit ? bytes : limit;
        (void)fclose(file);
    }
    return limit;
}

/* Returns how many workers `count` cases are worth, if each takes `seconds`. Memory must suffice
 * even if every worker grows as large as this process. */
static size_t count_workers(size_t count, double seconds)
{
    double total = (double)count * seconds;
    size_t most = is_parallel || total < MIN_WORKER_SECONDS ? 0 : usable_cores();
    struct rusage usage;
    if (most < 2 || getrusage(RUSAGE_SELF, &usage) != 0)
        return 0;
    double bytes = 1024.0 * (double)usage.ru_maxrss;
    double worth = fmin(total / (MIN_WORKER_SECONDS + WORKER_SECONDS_PER_BYTE * bytes),
                        fmin((double)(count < most ? count : most), MAX_WORKERS));
    return worth < 2 ? 0 : (size_t)fmax(0, fmin(worth, memory_limit() / bytes - 1));
}

/* Writes and empties a worker's buffer. */
static void send_all(int fd, struct text *bytes)
{
    for (size_t done = 0; done < bytes->count;) {
        ssize_t count = write(fd, bytes->at + done, bytes->count - done);
        if (count < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        done += count > 0 ? (size_t)count : 0;
    }
    bytes->count = 0;
}

static void run_case(const struct pool *pool, size_t index)
{
    memset(pool->result, 0, pool->cases->result_size);
    pool->cases->run(pool->cases->context, index, pool->result);
}

static void accept_result(struct pool *pool)
{
    pool->is_done = !pool->cases->accept(pool->cases->context, pool->next++, pool->result);
}

static void transfer_result(const struct pool *pool, struct transfer *t)
{
    transfer_bytes(t, pool->result, pool->cases->result_size);
    if (pool->cases->transfer)
        pool->cases->transfer(t, pool->result);
}

/* This is the whole life of a worker. */
static _Noreturn void work(const struct pool *pool, pid_t parent, bool has_begun,
                           atomic_size_t *next, int fd)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EXIT_FAILURE);
    if (!has_begun)
        pool->cases->begin(pool->cases->context);
    struct text unsent = {0};
    double sent_at = clock_seconds();
    for (size_t index; (index = atomic_fetch_add(next, 1)) < pool->cases->count;) {
        run_case(pool, index);
        struct transfer t = {0};
        transfer_result(pool, &t);
        struct header header = {index, t.is_refused ? 0 : t.bytes.count};
        text_append(&unsent, (const char *)&header, sizeof header);
        text_append(&unsent, t.bytes.at, header.size);
        transfer_free(&t);
        if (clock_seconds() - sent_at >= SEND_SECONDS) {
            send_all(fd, &unsent);
            sent_at = clock_seconds();
        }
    }
    send_all(fd, &unsent);
    _exit(EXIT_SUCCESS);
}

/* Starts as many of the workers as the system allows, which may be none. */
static void start_workers(struct pool *pool, size_t count, bool has_begun)
{
    atomic_size_t *next =
        mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (next == MAP_FAILED)
        return;
    atomic_init(next, pool->next);
    pid_t parent = getpid();
    for (int ends[2]; pool->worker_count < count && pipe2(ends, O_CLOEXEC) == 0;) {
        pid_t pid = fork();
        if (pid == 0)
            work(pool, parent, has_begun, next, ends[1]);
        close(ends[1]);
        if (pid < 0) {
            close(ends[0]);
            break;
        }
        pool->workers[pool->worker_count] = pid;
        pool->pipes[pool->worker_count++] = (struct pollfd){ends[0], POLLIN};
    }
    munmap(next, sizeof *next);
}

/* Waits for a worker to end, and returns its status. That is 0 if SIGCHLD is ignored. */
static int reap(struct pool *pool, size_t worker)
{
    int status = 0;
    while (waitpid(pool->workers[worker], &status, 0) < 0 && errno == EINTR)
        continue;
    close(pool->pipes[worker].fd);
    vec_free(&pool->unread[worker]);
    pool->workers[worker] = 0;
    pool->pipes[worker].fd = -1;
    return status;
}

static void stop_workers(struct pool *pool)
{
    for (size_t i = 0; i < pool->worker_count; i++)
        if (pool->workers[i])
            kill(pool->workers[i], SIGKILL);
    for (size_t i = 0; i < pool->worker_count; i++)
        if (pool->workers[i])
            reap(pool, i);
}

static _Noreturn void fail(struct pool *pool, int status)
{
    stop_workers(pool);
    (void)fprintf(stderr,
                  "stowplan: a worker process ended early%s%s; if memory ran out, use fewer cores, "
                  "as with: taskset -c 0 stowplan\n",
                  WIFSIGNALED(status) ? ": " : "",
                  WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
    _Exit(2);
}

/* Reads what a worker has sent, and returns false if its pipe has ended. */
static bool receive(struct pool *pool, size_t worker)
{
    struct text *unread = &pool->unread[worker];
    must_have_memory(vec_reserve(unread, unread->count + READ_BYTES));
    ssize_t count = read(pool->pipes[worker].fd, unread->at + unread->count, READ_BYTES);
    if (count <= 0)
        return count < 0 && errno == EINTR;
    unread->count += (size_t)count;
    size_t used = 0;
    for (struct header header; unread->count - used >= sizeof header;
         used += sizeof header + header.size) {
        memcpy(&header, unread->at + used, sizeof header);
        if (unread->count - used - sizeof header < header.size)
            break;
        struct transfer *t = &pool->arrived[header.index];
        *t = (struct transfer){
            .is_receiving = true, .atoms = pool->atoms, .is_refused = !header.size};
        text_append(&t->bytes, unread->at + used + sizeof header, header.size);
    }
    if (used)
        memmove(unread->at, unread->at + used, unread->count -= used);
    return true;
}

/* Waits until the result of the next case has arrived. */
static struct transfer *await_next(struct pool *pool)
{
    while (!pool->arrived[pool->next].is_receiving) {
        bool has_workers = false;
        for (size_t i = 0; i < pool->worker_count; i++)
            has_workers |= pool->workers[i] != 0;
        int ready = has_workers ? poll(pool->pipes, pool->worker_count, -1) : 0;
        if (ready == 0 || (ready < 0 && errno != EINTR))
            fail(pool, 0);
        for (size_t i = 0; ready > 0 && i < pool->worker_count; i++) {
            int status = pool->pipes[i].revents && !receive(pool, i) ? reap(pool, i) : 0;
            if (status)
                fail(pool, status);
        }
    }
    return &pool->arrived[pool->next];
}

static bool has_more(const struct pool *pool)
{
    return !pool->is_done && pool->next < pool->cases->count;
}

/* Runs the remaining cases in workers, up to the first whose result is refused. */
static void run_in_workers(struct pool *pool, size_t count, bool has_begun)
{
    is_parallel = true;
    start_workers(pool, count, has_begun);
    pool->arrived = must_array(pool->cases->count, struct transfer);
    for (struct transfer *t;
         pool->worker_count && has_more(pool) && !(t = await_next(pool))->is_refused;) {
        transfer_result(pool, t);
        transfer_free(t);
        accept_result(pool);
    }
    stop_workers(pool);
    for (size_t i = pool->next; i < pool->cases->count; i++)
        transfer_free(&pool->arrived[i]);
    free(pool->arrived);
    is_parallel = false;
}

void parallel_run(const struct parallel_cases *cases, struct atoms *atoms)
{
    assert(cases->result_size);
    struct pool pool = {cases, atoms, must(malloc(cases->result_size))};
    bool has_begun = !cases->begin, may_fork = true;
    double start = clock_seconds(), next_check = MIN_WORKER_SECONDS;
    size_t workers = count_workers(cases->count, cases->expected_seconds);
    while (has_more(&pool)) {
        if (workers > 1) {
            run_in_workers(&pool, workers, has_begun);
            workers = may_fork = false;
            continue;
        }
        if (!has_begun)
            cases->begin(cases->context);
        has_begun = true;
        run_case(&pool, pool.next);
        accept_result(&pool);
        double spent = clock_seconds() - start;
        if (may_fork && spent >= next_check) {
            workers = count_workers(cases->count - pool.next, spent / (double)pool.next);
            next_check = spent + MIN_WORKER_SECONDS;
        }
    }
    free(pool.result);
}
