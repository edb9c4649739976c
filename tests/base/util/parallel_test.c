/* Tests that cases give the same results in workers as in the calling process, and that workers
 * leave nothing behind. */
#include "base/util/cores.h"
#include "base/util/parallel.h"
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct result {
    pid_t process;
    bool cannot_travel;
    const char *name;
    LIST(char) words;
    VEC(uint32_t) numbers;
};

struct job {
    struct atoms atoms;
    uint64_t seed;
    size_t stop_after, refused; /* the indexes of cases */
    size_t accepted, from_workers, times_begun;
};

static void begin(void *context)
{
    ((struct job *)context)->times_begun++;
}

/* Some results are larger than a pipe's buffer. */
static void make_result(void *context, size_t index, void *result)
{
    struct job *job = context;
    struct result *out = result;
    uint64_t seed = job->seed * 1000 + index;
    out->process = getpid();
    out->cannot_travel = index == job->refused;
    out->name = chance(&seed, 80) ? atom_format(&job->atoms, "%u", draw(&seed, 1000)) : NULL;
    size_t list = list_begin(&job->atoms);
    for (size_t i = draw(&seed, 4); i; i--)
        list_add(&job->atoms, atom_format(&job->atoms, "%.*s", (int)draw(&seed, 4), "word"));
    out->words = list_end(&job->atoms, list);
    for (size_t i = draw(&seed, chance(&seed, 5) ? 50000 : 4); i; i--)
        must_push(&out->numbers, draw(&seed, 1000));
}

static void transfer(struct transfer *t, void *result)
{
    struct result *r = result;
    transfer_text(t, &r->name);
    transfer_texts(t, &r->words);
    transfer_vec(t, &r->numbers);
    t->is_refused |= r->cannot_travel;
}

static bool check_result(void *context, size_t index, void *result)
{
    struct job *job = context;
    struct result *got = result, wanted = {0};
    make_result(job, index, &wanted);
    assert_int_equal(index, job->accepted++);
    assert_ptr_equal(got->name, wanted.name);
    assert_ptr_equal(got->words, wanted.words);
    assert_int_equal(got->numbers.count, wanted.numbers.count);
    EACH_IN (i, &wanted.numbers)
        assert_true(got->numbers.at[i] == wanted.numbers.at[i]);
    job->from_workers += got->process != getpid();
    vec_free(&got->numbers);
    vec_free(&wanted.numbers);
    return index != job->stop_after;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

TEST(results_arrive_whole_and_in_order)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        struct job job = {.seed = round, .stop_after = draw(&seed, 200)};
        job.refused = draw(&seed, 200);
        size_t count = 2 + draw(&seed, 60);
        bool is_large = round % 8 == 7, forks = usable_cores() > 1 && !is_large;
        parallel_run(&(struct parallel_cases){count, &job, sizeof(struct result), begin,
                                              make_result, transfer, check_result, 1,
                                              is_large ? 1e9 : 0},
                     &job.atoms);
        assert_int_equal(job.accepted, least(count, job.stop_after + 1));
        assert_int_equal(job.from_workers, forks ? least(job.accepted, job.refused) : 0);
        assert_int_equal(job.times_begun, job.from_workers < job.accepted);
        assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
        atoms_free(&job.atoms);
    }
}

TEST(the_budget_allows_fewer_workers_that_need_more)
{
    /* The process may grow between two calls, so a later call can only allow fewer. */
    size_t before = parallel_workers_within_limit();
    size_t tiny = parallel_workers_within_budget(1e-9);
    size_t half = parallel_workers_within_budget(0.5);
    size_t whole = parallel_workers_within_budget(1);
    assert_in_range(tiny, parallel_workers_within_limit(), before);
    assert_in_range(whole, 1, half);
    assert_int_equal(parallel_workers_within_budget(1e9), 0);
}

static void run_nested(void *context, size_t index, void *from_workers)
{
    struct job job = {.seed = index, .stop_after = SIZE_MAX, .refused = SIZE_MAX};
    (void)context;
    parallel_run(&(struct parallel_cases){4, &job, sizeof(struct result), NULL, make_result,
                                          transfer, check_result, 1},
                 &job.atoms);
    *(size_t *)from_workers = job.from_workers;
    atoms_free(&job.atoms);
}

static bool check_is_zero(void *context, size_t index, void *number)
{
    (void)context, (void)index;
    assert_int_equal(*(size_t *)number, 0);
    return true;
}

TEST(a_worker_starts_no_workers)
{
    parallel_run(
        &(struct parallel_cases){4, NULL, sizeof(size_t), NULL, run_nested, NULL, check_is_zero, 1},
        NULL);
}

static void die_in_second_case(void *context, size_t index, void *result)
{
    (void)context, (void)result;
    if (index == 1)
        (void)raise(SIGKILL);
}

static void wait_forever(void *context, size_t index, void *result)
{
    (void)context, (void)index, (void)result;
    (void)fputs("waiting", stderr);
    for (;;)
        pause();
}

/* Runs four cases in a new process, and returns a stream of its standard error. */
static FILE *start(void (*run)(void *, size_t, void *), void (*on_child)(int), pid_t *pid)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    if ((*pid = fork()) == 0) {
        dup2(ends[1], STDERR_FILENO);
        (void)signal(SIGCHLD, on_child);
        parallel_run(
            &(struct parallel_cases){4, NULL, sizeof(size_t), NULL, run, NULL, check_is_zero, 1},
            NULL);
        _exit(0);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

TEST(a_dead_worker_is_an_error)
{
    for (int ignores = 0; usable_cores() > 1 && ignores < 2; ignores++) {
        pid_t pid;
        int status;
        char line[200];
        FILE *errors = start(die_in_second_case, ignores ? SIG_IGN : SIG_DFL, &pid);
        assert_true(text_begins(fgets(line, sizeof line, errors),
                                "stowplan: a worker process ended early"));
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 2);
        (void)fclose(errors);
    }
}

/* The stream ends only when every process that has it open has ended. */
TEST(workers_end_with_their_parent)
{
    pid_t pid;
    FILE *errors = start(wait_forever, SIG_DFL, &pid);
    assert_int_equal(fgetc(errors), 'w');
    kill(pid, SIGKILL);
    while (fgetc(errors) != EOF)
        continue;
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    (void)fclose(errors);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_arrive_whole_and_in_order),
        cmocka_unit_test(the_budget_allows_fewer_workers_that_need_more),
        cmocka_unit_test(a_worker_starts_no_workers),
        cmocka_unit_test(a_dead_worker_is_an_error),
        cmocka_unit_test(workers_end_with_their_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
