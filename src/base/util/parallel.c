/* Implements parallel.h. Workers take the next case from a counter in shared memory, and each sends
 * its results through its own socket. The parent runs no case meanwhile, so that nothing in it
 * depends on timing. It keeps the results that arrive early until it is their turn. */
#include "base/util/parallel.h"

#include "base/util/clock.h"
#include "base/util/cores.h"
#include "base/util/worker.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

#define BUDGET_BYTES_PER_CORE 300e6
#define USUAL_MEMORY_SHARE 0.5

/* A worker collects the results of short cases for this long, to save system calls. */
#define SEND_SECONDS 0.002

/* Whether this process is a worker, or has workers. */
static bool is_parallel;

/* This comes before each result that a worker sends. */
struct header {
    size_t index;
    size_t size; /* 0 if the result is refused */
};

struct pool {
    const struct parallel_cases *cases;
    struct atoms *atoms;
    void *result;
    size_t next;    /* the first case that has not been accepted */
    bool is_done;   /* `accept` has asked to stop */
    bool has_begun; /* `begin` has been called in this process, or is not needed */

    atomic_size_t *next_to_take; /* in memory that the workers share */
    size_t worker_count;
    struct worker workers[MAX_WORKERS];
    struct pollfd sockets[MAX_WORKERS]; /* the `fd` is negative once a worker has ended */
    struct text unread[MAX_WORKERS];    /* the start of a result that has not arrived in full */
    struct transfer *arrived;           /* for each case; `is_receiving` is set once it is there */
};

/* Returns the number in one of a cgroup's files, or infinity if it has none. */
static double cgroup_limit(const char *group, const char *name)
{
    char path[2 * PATH_MAX], line[32];
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    double bytes = fgets(line, sizeof line, file) ? strtod(line, NULL) : 0;
    (void)fclose(file);
    return bytes > 0 ? bytes : INFINITY;
}

/* Returns the least of the machine's memory, the container's limit, and the limits of the process's
 * cgroup (version 2) and of those above it. */
static double memory_limit(void)
{
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    limit = fmin(limit, cgroup_limit("", "memory.max"));
    limit = fmin(limit, cgroup_limit("/memory", "memory.limit_in_bytes"));
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups)
        return limit;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups);) {
        line[strcspn(line, "\n")] = 0;
        for (char *slash; text_begins(line, "0::") && (slash = strrchr(line, '/')); *slash = 0)
            limit = fmin(limit, cgroup_limit(line + strlen("0::"), "memory.max"));
    }
    (void)fclose(groups);
    return limit;
}

static double process_bytes(void)
{
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? 1024.0 * (double)usage.ru_maxrss : INFINITY;
}

size_t parallel_workers_within_limit(void)
{
    return (size_t)fmax(0, memory_limit() / process_bytes() - 1);
}

size_t parallel_workers_within_budget(double share)
{
    double budget = BUDGET_BYTES_PER_CORE * fmax(2, (double)usable_cores());
    double workers = fmax(1, budget / process_bytes() - 1) / share;
    return (size_t)fmin(workers, (double)parallel_workers_within_limit());
}

/* Returns how many workers `count` of the cases are worth, if each takes `seconds`. */
static size_t count_workers(const struct parallel_cases *cases, size_t count, double seconds)
{
    double total = (double)count * seconds;
    size_t most = is_parallel || total < MIN_WORKER_SECONDS ? 0 : usable_cores();
    if (most < 2)
        return 0;
    double worth = fmin(total / (MIN_WORKER_SECONDS + WORKER_SECONDS_PER_BYTE * process_bytes()),
                        fmin((double)(count < most ? count : most), MAX_WORKERS));
    double share = cases->memory_share > 0 ? cases->memory_share : USUAL_MEMORY_SHARE;
    return worth < 2 ? 0 : (size_t)fmin(worth, (double)parallel_workers_within_budget(share));
}

static void begin_once(struct pool *pool)
{
    if (!pool->has_begun)
        pool->cases->begin(pool->cases->context);
    pool->has_begun = true;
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
static void work(void *context, struct worker *parent)
{
    struct pool *pool = context;
    begin_once(pool);
    struct text unsent = {0};
    double sent_at = clock_seconds();
    for (size_t index; (index = atomic_fetch_add(pool->next_to_take, 1)) < pool->cases->count;) {
        run_case(pool, index);
        struct transfer t = {0};
        transfer_result(pool, &t);
        struct header header = {index, t.is_refused ? 0 : t.bytes.count};
        text_append(&unsent, (const char *)&header, sizeof header);
        text_append(&unsent, t.bytes.at, header.size);
        transfer_free(&t);
        if (clock_seconds() - sent_at >= SEND_SECONDS) {
            worker_send(parent, unsent.at, unsent.count);
            unsent.count = 0;
            sent_at = clock_seconds();
        }
    }
    worker_send(parent, unsent.at, unsent.count);
    vec_free(&unsent);
}

/* Starts as many of the workers as the system allows, which may be none. */
static void start_workers(struct pool *pool, size_t count)
{
    atomic_size_t *next = pool->next_to_take =
        mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (next == MAP_FAILED)
        return;
    atomic_init(next, pool->next);
    for (struct worker *worker = pool->workers;
         pool->worker_count < count && worker_start(worker, work, pool); worker++)
        pool->sockets[pool->worker_count++] = (struct pollfd){worker->socket, POLLIN};
    munmap(next, sizeof *next);
}

/* Forgets a worker that has ended. */
static void forget(struct pool *pool, size_t worker)
{
    vec_free(&pool->unread[worker]);
    pool->sockets[worker].fd = -1;
}

static void stop_workers(struct pool *pool)
{
    for (size_t i = 0; i < pool->worker_count; i++) {
        if (pool->sockets[i].fd >= 0)
            worker_stop(&pool->workers[i]);
        forget(pool, i);
    }
}

/* Reads what a worker has sent, and returns false if its socket has closed. */
static bool receive(struct pool *pool, size_t worker)
{
    struct text *unread = &pool->unread[worker];
    must_have_memory(vec_reserve(unread, unread->count + READ_BYTES));
    ssize_t count = read(pool->sockets[worker].fd, unread->at + unread->count, READ_BYTES);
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
            has_workers |= pool->sockets[i].fd >= 0;
        int ready = has_workers ? poll(pool->sockets, pool->worker_count, -1) : 0;
        if (ready == 0 || (ready < 0 && errno != EINTR))
            worker_fail(0);
        for (size_t i = 0; ready > 0 && i < pool->worker_count; i++) {
            if (!pool->sockets[i].revents || receive(pool, i))
                continue;
            int status = worker_wait(&pool->workers[i]);
            if (status)
                worker_fail(status);
            forget(pool, i);
        }
    }
    return &pool->arrived[pool->next];
}

static bool has_more(const struct pool *pool)
{
    return !pool->is_done && pool->next < pool->cases->count;
}

/* Runs the remaining cases in workers, up to the first whose result is refused. */
static void run_in_workers(struct pool *pool, size_t count)
{
    is_parallel = true;
    start_workers(pool, count);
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
    struct pool pool = {cases, atoms, must(malloc(cases->result_size)), .has_begun = !cases->begin};
    bool may_fork = true;
    double start = clock_seconds(), next_check = MIN_WORKER_SECONDS;
    size_t workers = count_workers(cases, cases->count, cases->expected_seconds);
    while (has_more(&pool)) {
        if (workers > 1) {
            run_in_workers(&pool, workers);
            workers = may_fork = false;
            continue;
        }
        begin_once(&pool);
        run_case(&pool, pool.next);
        accept_result(&pool);
        double spent = clock_seconds() - start;
        if (may_fork && spent >= next_check) {
            workers = count_workers(cases, cases->count - pool.next, spent / (double)pool.next);
            next_check = spent + MIN_WORKER_SECONDS;
        }
    }
    free(pool.result);
}
