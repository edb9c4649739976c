/* The suite `bench aurora`, which follows Aurora's own benchmarks: it fills a part of the cluster,
 * and then repeats one operation. The operation is timed cold, warm, and with a change to the
 * cluster before each repeat. The time of that change is included. */
#include "base/util/clock.h"
#include "eval/bench/aurora_scenario.h"
#include "eval/reference/aurora.h"

#include <stdio.h>

enum {
    REFERENCE_SAMPLES = 8 /* how many operations of each step are checked */
};

struct running_task {
    stow_aurora_task task;
    const stow_aurora_config *config;
};

struct pass {
    const struct aurora_scenario *scenario;
    stow_aurora *aurora;
    stow_error *err;
    int64_t now;
    uint64_t seed;
    VEC(struct running_task) running;
    struct running_task *ended; /* the task that the last change ended, or NULL */
    node_id freed_host;
    stow_aurora_task *pending; /* the oldest first */
    size_t launched;           /* how many of `pending` this operation has launched */
    struct bench_step step;
    const char **failure; /* set only during an operation that is checked */
};

static task_id id_of(const struct pass *p, stow_aurora_task task)
{
    return aurora_task_from_handle(p->aurora, task);
}

static void expect_host(struct pass *p, const stow_aurora_event *event, node_id expected)
{
    if ((event ? node_find(p->aurora->cluster, event->host) : NO_NODE) != expected)
        *p->failure = "the reference implementation chose another host";
}

static stow_status start(struct pass *p, struct running_task *running)
{
    stow_aurora_events events;
    TRY(stow_aurora_tasks_add(p->aurora, running->config, 1, p->now, &running->task, p->err));
    TRY(stow_aurora_attempt(p->aurora, running->task, p->now, &events, p->err));
    if (!events.count)
        return error_set(p->err, STOW_EINVAL, "the running task fits none of the remaining offers");
    return STOW_OK;
}

static stow_status populate(struct pass *p, unsigned hosts)
{
    const struct aurora_scenario *s = p->scenario;
    for (unsigned i = 0; i < hosts; i++) {
        char host[24], rack[24];
        (void)snprintf(host, sizeof host, "host-%u", i);
        (void)snprintf(rack, sizeof rack, "rack-%u", (i + 1) / 2);
        const stow_label attributes[] = {{"host", host}, {"rack", rack}, {0}};
        TRY(stow_aurora_host_put(
            p->aurora, &(stow_aurora_host){sizeof(stow_aurora_host), host, attributes}, p->err));
        TRY(stow_aurora_offer_put(p->aurora, host, &s->offer, p->err));
    }
    for (size_t i = 0; i < s->siblings + s->victims && i < hosts; i++) {
        must_push(&p->running,
                  (struct running_task){0, i < s->siblings ? &s->sibling : &s->victim});
        TRY(start(p, &p->running.at[i]));
    }
    return stow_aurora_tasks_add(p->aurora, &s->pending, s->pending_tasks, p->now, p->pending,
                                 p->err);
}

static stow_status end_task(struct pass *p, stow_aurora_task task)
{
    const struct cluster *cluster = p->aurora->cluster;
    const char *host = cluster->nodes[task_at(cluster, id_of(p, task))->node].def->name;
    TRY(stow_aurora_task_remove(p->aurora, task, p->err));
    return stow_aurora_offer_put(p->aurora, host, &p->scenario->offer, p->err);
}

static stow_status restart_ended_task(struct pass *p)
{
    if (!p->ended || !bits_has(p->aurora->offered.at, p->freed_host))
        return STOW_OK;
    const char *host = p->aurora->cluster->nodes[p->freed_host].def->name;
    TRY(stow_aurora_tasks_add(p->aurora, p->ended->config, 1, p->now, &p->ended->task, p->err));
    TRY(stow_aurora_task_bind(p->aurora, p->ended->task, host, p->err));
    return stow_aurora_offer_put(p->aurora, host, NULL, p->err);
}

/* Changes the cluster. The task that the last change ended restarts on its host, if that host is
 * still offered. Then a random task ends, and its host is offered. */
static stow_status change(struct pass *p)
{
    TRY(restart_ended_task(p));
    struct running_task *next = &p->running.at[bench_draw(&p->seed, p->running.count)];
    task_id id = id_of(p, next->task);
    p->ended = id == NO_TASK ? NULL : next;
    if (!p->ended)
        return STOW_OK;
    p->freed_host = task_at(p->aurora->cluster, id)->node;
    return end_task(p, next->task);
}

/* Makes one scheduling attempt, and sets `*acted` if it launched or preempted a task. Victims end
 * at once. */
static stow_status attempt(struct pass *p, bool *acted)
{
    stow_aurora_task task = p->pending[p->launched];
    stow_aurora_events events;
    double began = p->failure ? clock_seconds() : 0;
    node_id expected = p->failure ? reference_first_fit(p->aurora, id_of(p, task)) : NO_NODE;
    double reference_seconds = p->failure ? clock_seconds() - began : 0;
    TRY(stow_aurora_attempt(p->aurora, task, p->now, &events, p->err));
    if (p->failure)
        expect_host(p, events.count && events.at->action == STOW_AURORA_LAUNCH ? events.at : NULL,
                    expected);
    size_t launches = 0;
    for (; launches < events.count && events.at[launches].action == STOW_AURORA_LAUNCH; launches++)
        p->step.counts[STOW_AURORA_LAUNCH]++;
    p->launched += launches;
    p->step.reference_seconds += reference_seconds * (double)(launches ? launches : 1);
    for (size_t i = launches; i < events.count; i++, p->step.counts[STOW_AURORA_PREEMPT]++)
        TRY(end_task(p, events.at[i].task));
    *acted = events.count;
    return STOW_OK;
}

static void check_slots(struct pass *p, stow_aurora_events events, bool had_slots)
{
    uint64_t *taken = must_array(p->aurora->cluster->block_count, uint64_t);
    double began = clock_seconds();
    for (size_t i = 0, victims; !had_slots && i <= events.count && i < p->scenario->pending_tasks;
         i++) {
        node_id expected =
            reference_first_slot(p->aurora, id_of(p, p->pending[i]), taken, &victims);
        expect_host(p, i < events.count ? &events.at[i] : NULL, expected);
        if (expected != NO_NODE)
            bits_add(taken, expected);
    }
    p->step.reference_seconds += clock_seconds() - began;
    free(taken);
}

static stow_status search(struct pass *p)
{
    stow_aurora_events events;
    bool had_slots = p->failure && p->aurora->tasks.at[id_of(p, *p->pending)].group->slots.count;
    TRY(stow_aurora_search_slots(p->aurora, p->now, &events, p->err));
    p->step.counts[STOW_AURORA_SLOT_FOUND] += events.count;
    if (p->failure)
        check_slots(p, events, had_slots);
    return STOW_OK;
}

/* Performs one operation. New pending tasks replace the tasks that it launches. */
static stow_status operate(struct pass *p)
{
    const struct aurora_scenario *s = p->scenario;
    p->now++;
    if (s->operation != OPERATION_ATTEMPT)
        TRY(search(p));
    p->launched = 0;
    for (bool acted = s->operation != OPERATION_SEARCH; acted && p->launched < s->pending_tasks;)
        TRY(attempt(p, &acted));
    if (!p->launched)
        return STOW_OK;
    size_t left = s->pending_tasks - p->launched;
    memmove(p->pending, p->pending + p->launched, left * sizeof *p->pending);
    return stow_aurora_tasks_add(p->aurora, &s->pending, p->launched, p->now, p->pending + left,
                                 p->err);
}

static stow_status run_step(struct pass *p, const char *name, size_t operations, bool changes,
                            struct bench_steps *out, const char **failure)
{
    double published = p->scenario->published, samples = 0;
    size_t stride = operations / REFERENCE_SAMPLES + 1;
    p->step = (struct bench_step){name, operations,
                                  .published_seconds = published > 0 ? 1 / published : 0};
    double began = clock_seconds();
    for (size_t i = 0; i < operations; i++) {
        if (changes)
            TRY(change(p));
        p->failure = failure && i % stride == 0 ? failure : NULL;
        samples += p->failure != NULL;
        TRY(operate(p));
    }
    if (!operations)
        return STOW_OK;
    p->step.seconds = (clock_seconds() - began) / (double)operations;
    p->step.reference_seconds /= samples > 0 ? samples : 1;
    must_push(out, p->step);
    return STOW_OK;
}

static stow_status run_steps(struct pass *p, struct bench_steps *out, const char **failure)
{
    TRY(run_step(p, "cold", 1, false, out, failure));
    TRY(run_step(p, "warm", p->scenario->operations, false, out, failure));
    return run_step(p, "changing", p->scenario->changes, true, out, failure);
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    (void)run;
    struct pass p = {bench_case->settings, .err = err};
    TRY(stow_aurora_create(&p.aurora, &p.scenario->options, err));
    p.pending = must_array(p.scenario->pending_tasks, stow_aurora_task);
    stow_status status = populate(&p, bench_case->nodes);
    if (status == STOW_OK)
        status = run_steps(&p, out, failure);
    stow_aurora_free(p.aurora);
    vec_free(&p.running);
    free(p.pending);
    return status;
}

const struct suite aurora_suite = {
    "aurora", aurora_scenario, aurora_scenario_read, run_pass, {"launched", "preempted", "slots"}};
