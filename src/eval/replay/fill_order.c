#include "eval/replay/fill_order.h"

#include "base/core/mix.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

static size_t draw(struct dice *dice, size_t count)
{
    return (size_t)(mix_as_fraction(mix(dice->seed, dice->throws++)) * (double)count);
}

static void shuffle(struct indexes *list, struct dice *dice)
{
    for (size_t left = list->count; left > 1; left--) {
        size_t other = draw(dice, left), moved = list->at[other];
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

static struct indexes jobs_by_name(const struct trace *trace)
{
    VEC(const struct trace_job *) sorted = {0};
    struct indexes out = {0};
    EACH_IN (i, &trace->jobs)
        must_push(&sorted, &trace->jobs.at[i]);
    vec_sort(&sorted, by_name);
    EACH_IN (i, &sorted)
        must_push(&out, (size_t)(sorted.at[i] - trace->jobs.at));
    vec_free(&sorted);
    return out;
}

stow_status order_draw_arrivals(const struct run *run, long percent, struct order *order)
{
    struct dice *dice = &order->dice;
    struct indexes *out = &order->arrivals;
    const struct trace *trace = run->trace;
    double target = devices_total_milli(&run->devices) * (double)percent / 100, asked = 0;
    EACH_IN (i, &trace->jobs)
        asked += run_milli_of(run, i);
    if (asked <= 0)
        return error_set(run->err, STOW_EINVAL,
                         "%s: no job asks for a GPU, which is what --fill fills", trace->name);
    if (target / asked * (double)trace->tasks > MAX_TRACE_TASKS)
        return error_set(run->err, STOW_ERANGE, "--fill %ld would take over %d tasks", percent,
                         MAX_TRACE_TASKS);
    struct indexes all = jobs_by_name(trace);
    EACH_IN (i, &all)
        must_push(out, all.at[i]);
    shuffle(out, dice);
    for (bool is_short = asked < target; is_short;) {
        size_t job = all.at[draw(dice, all.count)];
        if ((is_short = asked + fmin(run_milli_of(run, job), DEVICE_MILLI) <= target))
            must_push(out, job);
        asked += is_short ? run_milli_of(run, job) : 0;
    }
    /* The job that crosses the target stays, so that the target is reached. */
    while (out->count <= all.count && asked - run_milli_of(run, out->at[out->count - 1]) >= target)
        asked -= run_milli_of(run, out->at[--out->count]);
    vec_free(&all);
    return STOW_OK;
}

static bool read_indexes(FILE *file, size_t below, struct indexes *out)
{
    char *line = NULL;
    size_t room = 0;
    bool is_sound = getline(&line, &room, file) > 0;
    for (char *at = line, *end; is_sound && *(at += strspn(at, " \t\r\n")); at = end) {
        unsigned long index = strtoul(at, &end, 10);
        if ((is_sound = end > at && index < below && out->count < MAX_TRACE_TASKS))
            must_push(out, index);
    }
    free(line);
    return is_sound;
}

static stow_status read_order(const struct run *run, const char *path, struct indexes *ranks,
                              struct indexes *arrivals)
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

stow_status order_begin(const struct run *run, struct fill_source source, struct order *out)
{
    *out = (struct order){.dice = {mix(source.seed, 0)}};
    if (source.path)
        return read_order(run, source.path, &out->ranks, &out->arrivals);
    for (size_t i = 0; i < run->trace->nodes.count; i++)
        must_push(&out->ranks, i);
    shuffle(&out->ranks, &out->dice);
    return STOW_OK;
}
