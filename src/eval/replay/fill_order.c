/* Draws the order of a fill from a seed, or reads it from a file of two lines: the nodes' ranks,
 * and the arrivals. */
#include "eval/replay/fill_order.h"

#include "base/core/mix.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

static size_t draw(struct random_state *random, size_t count)
{
    return (size_t)(mix_as_fraction(mix(random->seed, random->draws++)) * (double)count);
}

static void shuffle(struct index_list *list, struct random_state *random)
{
    for (size_t left = list->count; left > 1; left--) {
        size_t other = draw(random, left), moved = list->at[other];
        list->at[other] = list->at[left - 1];
        list->at[left - 1] = moved;
    }
}

static int by_name(const void *left, const void *right)
{
    const struct trace_job *a = *(const struct trace_job *const *)left,
                           *b = *(const struct trace_job *const *)right;
    return a->name != b->name ? strcmp(a->name, b->name) : ORDER(a, b);
}

static struct index_list jobs_by_name(const struct trace *trace)
{
    VEC(const struct trace_job *) sorted = {0};
    struct index_list out = {0};
    EACH_IN (i, &trace->jobs)
        must_push(&sorted, &trace->jobs.at[i]);
    vec_sort(&sorted, by_name);
    EACH_IN (i, &sorted)
        must_push(&out, (size_t)(sorted.at[i] - trace->jobs.at));
    vec_free(&sorted);
    return out;
}

stow_status fill_order_draw_arrivals(const struct replay_run *run, long percent,
                                     struct fill_order *order)
{
    struct random_state *random = &order->random;
    struct index_list *out = &order->arrivals;
    const struct trace *trace = run->trace;
    double target = devices_total_milli(&run->devices) * (double)percent / 100, asked = 0;
    EACH_IN (i, &trace->jobs)
        asked += replay_job_gpu_milli(run, i);
    if (asked <= 0)
        return error_set(run->err, STOW_EINVAL,
                         "%s: no job asks for a GPU, and --fill measures only GPUs", trace->name);
    if (target / asked * (double)trace->tasks > MAX_TRACE_TASKS)
        return error_set(run->err, STOW_ERANGE, "--fill %ld would need more than %d tasks", percent,
                         MAX_TRACE_TASKS);
    struct index_list all = jobs_by_name(trace);
    EACH_IN (i, &all)
        must_push(out, all.at[i]);
    shuffle(out, random);
    for (bool is_short = asked < target; is_short;) {
        size_t job = all.at[draw(random, all.count)];
        if ((is_short = asked + fmin(replay_job_gpu_milli(run, job), DEVICE_MILLI) <= target))
            must_push(out, job);
        asked += is_short ? replay_job_gpu_milli(run, job) : 0;
    }
    /* The job that crosses the target stays, so that the target is reached. */
    while (out->count <= all.count &&
           asked - replay_job_gpu_milli(run, out->at[out->count - 1]) >= target)
        asked -= replay_job_gpu_milli(run, out->at[--out->count]);
    vec_free(&all);
    return STOW_OK;
}

/* Reads one line of numbers, each less than `below`. Returns false if the line is missing or
 * invalid. */
static bool read_indexes(FILE *file, size_t below, struct index_list *out)
{
    char *line = NULL;
    size_t capacity = 0;
    bool is_valid = getline(&line, &capacity, file) > 0;
    for (char *at = line, *end; is_valid && *(at += strspn(at, " \t\r\n")); at = end) {
        unsigned long index = strtoul(at, &end, 10);
        if ((is_valid = end > at && index < below && out->count < MAX_TRACE_TASKS))
            must_push(out, index);
    }
    free(line);
    return is_valid;
}

static stow_status read_order(const struct replay_run *run, const char *path,
                              struct index_list *ranks, struct index_list *arrivals)
{
    const struct trace *trace = run->trace;
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(run->err, STOW_ENOENT, "%s: %s", path, strerror(errno));
    bool has_ranks =
        read_indexes(file, trace->nodes.count, ranks) && ranks->count == trace->nodes.count;
    bool has_arrivals =
        has_ranks && read_indexes(file, trace->jobs.count, arrivals) && arrivals->count;
    (void)fclose(file);
    uint64_t *seen = must_array(trace->nodes.count / 64, uint64_t);
    for (size_t i = 0; has_ranks && i < ranks->count; i++) {
        has_ranks = !bits_has(seen, ranks->at[i]);
        bits_add(seen, ranks->at[i]);
    }
    free(seen);
    if (!has_ranks)
        return error_set(run->err, STOW_EINVAL,
                         "%s:1: it must give each node its own rank, from 0 to %zu", path,
                         trace->nodes.count - 1);
    return has_arrivals
               ? STOW_OK
               : error_set(run->err, STOW_EINVAL,
                           "%s:2: it must list the jobs that arrive, as numbers from 0 to %zu",
                           path, trace->jobs.count - 1);
}

stow_status fill_order_begin(const struct replay_run *run, struct fill_source source,
                             struct fill_order *out)
{
    *out = (struct fill_order){.random = {mix(source.seed, 0)}};
    if (source.path)
        return read_order(run, source.path, &out->ranks, &out->arrivals);
    for (size_t i = 0; i < run->trace->nodes.count; i++)
        must_push(&out->ranks, i);
    shuffle(&out->ranks, &out->random);
    return STOW_OK;
}
