/* The protocol of Weng and others. The jobs are shuffled, and drawn again or thinned out until they
 * ask for a given multiple of the GPUs. The nodes are shuffled too, which settles ties. Each job is
 * then placed, or dropped for good, and none ever leaves. */
#include "base/mix.h"
#include "engine/transaction.h"
#include "replay/run.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

struct indexes {
    size_t *at;
    size_t count, room;
};

struct dice {
    uint64_t seed, throws;
};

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

static double milli_of(const struct run *run, size_t job)
{
    return (double)size_of_spec(&run->devices, run->defs[job].spec).milli *
           run->trace->jobs.at[job].count;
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

static stow_status draw_arrivals(const struct run *run, long percent, struct dice *dice,
                                 struct indexes *out)
{
    const struct trace *trace = run->trace;
    double target = devices_in_all(&run->devices) * (double)percent / 100, asked = 0;
    EACH_IN (i, &trace->jobs)
        asked += milli_of(run, i);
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
        if ((is_short = asked + fmin(milli_of(run, job), DEVICE_MILLI) <= target))
            must_push(out, job);
        asked += is_short ? milli_of(run, job) : 0;
    }
    while (out->count <= all.count && asked > target)
        asked -= milli_of(run, out->at[--out->count]);
    vec_free(&all);
    return STOW_OK;
}

static bool read_indexes(FILE *file, size_t below, struct indexes *out)
{
    char *line = NULL, *end = "?";
    size_t room = 0;
    for (const char *at = getline(&line, &room, file) > 0 ? line : NULL; at; at = end) {
        unsigned long index = strtoul(at, &end, 10);
        if (end == at || index >= below) {
            end = end == at ? end : "?";
            break;
        }
        must_push(out, index);
    }
    bool is_sound = !end[strspn(end, " \r\n")] && out->count <= MAX_TRACE_TASKS;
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

/* Ties go to the lowest id. */
static void rank_nodes(const struct trace *trace, const struct indexes *ranks)
{
    struct cluster *cluster = trace->kube->cluster;
    const struct node_def **defs = must_array(ranks->count, const struct node_def *);
    EACH_IN (i, ranks) {
        node_id node = node_find(cluster, trace->nodes.at[i]);
        defs[ranks->at[i]] = cluster->nodes[node].def;
        must_succeed(node_remove(cluster, node));
    }
    EACH_IN (i, ranks)
        must_succeed(node_put(cluster, defs[i], NULL));
    free((void *)defs);
}

/* The notes that are taken while the arrived percentage rounds to one number. */
struct notes_at {
    double count, allocated, fragmented, large_placed;
};

static void add_to(struct figures *figures, size_t index, double value)
{
    while (figures->count <= index)
        must_push(figures, 0);
    figures->at[index] += value;
}

/* A percentage with no note has the last one before it. */
static void add_notes(struct run_result *result, const struct notes_at *notes, size_t percent)
{
    const struct notes_at *last = notes;
    for (size_t i = 0; i <= percent; i++) {
        last = notes[i].count > 0 ? &notes[i] : last;
        add_to(&result->allocated, i, last->allocated / last->count);
        add_to(&result->fragmented, i, last->fragmented / last->count);
        add_to(&result->large_placed, i, last->large_placed / last->count);
        if (i == (percent < 100 ? percent : 100))
            must_push(&result->at_full, last->allocated / last->count);
    }
    result->seeds++;
}

static void offer_all(struct run *run, const struct indexes *arrivals, size_t percent)
{
    struct notes_at *notes = must_array(percent, struct notes_at);
    double scale = 100 / devices_in_all(&run->devices), arrived = 0, allocated = 0, large = 0,
           large_placed = 0;
    notes[0] = (struct notes_at){1, 0, run->all_fragments * scale, 100};
    EACH_IN (i, arrivals) {
        double milli = milli_of(run, arrivals->at[i]);
        bool is_placed = run_place(run, arrivals->at[i], true);
        arrived += milli;
        allocated += is_placed ? milli : 0;
        large += milli > DEVICE_MILLI;
        large_placed += milli > DEVICE_MILLI && is_placed;
        if (round(arrived * scale) > (double)percent)
            break;
        struct notes_at *at = &notes[(size_t)round(arrived * scale)];
        *at = (struct notes_at){at->count + 1, at->allocated + allocated * scale,
                                at->fragmented + run->all_fragments * scale,
                                at->large_placed + (large > 0 ? 100 * large_placed / large : 100)};
        if (run->progress)
            run->progress(run, (double)i / (double)arrivals->count);
    }
    add_notes(run->result, notes, percent);
    free(notes);
}

stow_status fill_run(struct run *run, long percent, struct fill_order order)
{
    const struct trace *trace = run->trace;
    struct cluster *cluster = trace->kube->cluster;
    struct indexes ranks = {0}, arrivals = {0};
    struct dice dice = {mix(order.seed, 0)};
    for (size_t i = 0; !order.path && i < trace->nodes.count; i++)
        must_push(&ranks, i);
    shuffle(&ranks, &dice);
    struct transaction all = transaction_begin(cluster);
    stow_status status = order.path ? read_order(run, order.path, &ranks, &arrivals) : STOW_OK;
    if (status == STOW_OK) {
        rank_nodes(trace, &ranks);
        status = run_begin(run);
    }
    if (status == STOW_OK && !run->devices.device)
        status = error_set(run->err, STOW_EINVAL, "no node has a GPU, which is what --fill fills");
    if (status == STOW_OK && !order.path)
        status = draw_arrivals(run, percent, &dice, &arrivals);
    if (status == STOW_OK)
        offer_all(run, &arrivals, (size_t)percent);
    transaction_rollback(cluster, all);
    run_end(run);
    vec_free(&ranks);
    vec_free(&arrivals);
    return status;
}
