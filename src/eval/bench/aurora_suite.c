/* Aurora's harness: fill a part of the cluster, and then repeat one operation. It is timed cold,
 * warm, and with a change to the cluster before each, which is timed too. */
#include "base/util/clock.h"
#include "eval/bench/aurora_scenario.h"
#include "eval/reference/aurora.h"

#include <stdio.h>

enum {
    TWIN_SAMPLES = 8 /* operations of each step */
};

struct resident {
    stow_aurora_task task;
    const stow_aurora_config *config;
};

struct pass {
    const struct aurora_scenario *scenario;
    stow_aurora *aurora;
    stow_error *err;
    int64_t now;
    uint64_t seed;
    VEC(struct resident) residents;
    struct resident *vacancy; /* the one that the last change ended */
    node_id vacated;
    stow_aurora_task *pending; /* in order */
    size_t launched;           /* of those */
    struct bench_step step;
    const char **fault; /* during an operation that the twin checks */
};

static task_id id_of(const struct pass *p, stow_aurora_task task)
{
    return aurora_task_from_handle(p->aurora, task);
}

static void expect_host(struct pass *p, const stow_aurora_event *event, node_id expected)
{
    if ((event ? node_find(p->aurora->cluster, event->host) : NO_NODE) != expected)
        *p->fault = "the naive twin chose another host";
}

static stow_status start(struct pass *p, struct resident *resident)
{
    stow_aurora_events events;
    TRY(stow_aurora_tasks_add(p->aurora, resident->config, 1, p->now, &resident->task, p->err));
    TRY(stow_aurora_attempt(p->aurora, resident->task, p->now, &events, p->err));
    if (!events.count)
        return error_set(p->err, STOW_EINVAL, "no offer is left that the running task fits");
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
        must_push(&p->residents, (struct resident){0, i < s->siblings ? &s->sibling : &s->victim});
        TRY(start(p, &p->residents.at[i]));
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

static stow_status refill_vacancy(struct pass *p)
{
    if (!p->vacancy || !bits_has(p->aurora->offered.at, p->vacated))
        return STOW_OK;
    const char *host = p->aurora->cluster->nodes[p->vacated].def->name;
    TRY(stow_aurora_tasks_add(p->aurora, p->vacancy->config, 1, p->now, &p->vacancy->task, p->err));
    TRY(stow_aurora_task_bind(p->aurora, p->vacancy->task, host, p->err));
    return stow_aurora_offer_put(p->aurora, host, NULL, p->err);
}

/* The task that the last change ended starts there again, unless its room is gone. Another ends,
 * and its host is offered. */
static stow_status change(struct pass *p)
{
    TRY(refill_vacancy(p));
    struct resident *next = &p->residents.at[bench_draw(&p->seed, p->residents.count)];
    task_id id = id_of(p, next->task);
    p->vacancy = id == NO_TASK ? NULL : next;
    if (!p->vacancy)
        return STOW_OK;
    p->vacated = task_at(p->aurora->cluster, id)->node;
    return end_task(p, next->task);
}

/* Writes whether anything came of it. Victims end at once. */
static stow_status attempt(struct pass *p, bool *acted)
{
    stow_aurora_task task = p->pending[p->launched];
    stow_aurora_events events;
    double began = p->fault ? clock_seconds() : 0;
    node_id expected = p->fault ? reference_first_fit(p->aurora, id_of(p, task)) : NO_NODE;
    double twin_seconds = p->fault ? clock_seconds() - began : 0;
    TRY(stow_aurora_attempt(p->aurora, task, p->now, &events, p->err));
    if (p->fault)
        expect_host(p, events.count && events.at->action == STOW_AURORA_LAUNCH ? events.at : NULL,
                    expected);
    size_t launches = 0;
    for (; launches < events.count && events.at[launches].action == STOW_AURORA_LAUNCH; launches++)
        p->step.counts[STOW_AURORA_LAUNCH]++;
    p->launched += launches;
    p->step.reference_seconds += twin_seconds * (double)(launches ? launches : 1);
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
    bool had_slots = p->fault && p->aurora->tasks.at[id_of(p, *p->pending)].group->slots.count;
    TRY(stow_aurora_search_slots(p->aurora, p->now, &events, p->err));
    p->step.counts[STOW_AURORA_SLOT_FOUND] += events.count;
    if (p->fault)
        check_slots(p, events, had_slots);
    return STOW_OK;
}

/* New tasks take the places of those that launch. */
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
                            struct bench_steps *out, const char **fault)
{
    double published = p->scenario->published, samples = 0;
    size_t stride = operations / TWIN_SAMPLES + 1;
    p->step = (struct bench_step){name, operations,
                                  .published_seconds = published > 0 ? 1 / published : 0};
    double began = clock_seconds();
    for (size_t i = 0; i < operations; i++) {
        if (changes)
            TRY(change(p));
        p->fault = fault && i % stride == 0 ? fault : NULL;
        samples += p->fault != NULL;
        TRY(operate(p));
    }
    if (!operations)
        return STOW_OK;
    p->step.seconds = (clock_seconds() - began) / (double)operations;
    p->step.reference_seconds /= samples > 0 ? samples : 1;
    must_push(out, p->step);
    return STOW_OK;
}

static stow_status run_steps(struct pass *p, struct bench_steps *out, const char **fault)
{
    TRY(run_step(p, "cold", 1, false, out, fault));
    TRY(run_step(p, "warm", p->scenario->operations, false, out, fault));
    return run_step(p, "changing", p->scenario->changes, true, out, fault);
}

static stow_status run_pass(const struct bench_case *which, struct bench_run *run,
                            struct bench_steps *out, const char **fault, stow_error *err)
{
    (void)run;
    struct pass p = {which->settings, .err = err};
    TRY(stow_aurora_create(&p.aurora, &p.scenario->options, err));
    p.pending = must_array(p.scenario->pending_tasks, stow_aurora_task);
    stow_status status = populate(&p, which->nodes);
    if (status == STOW_OK)
        status = run_steps(&p, out, fault);
    stow_aurora_free(p.aurora);
    vec_free(&p.residents);
    free(p.pending);
    return status;
}

const struct suite aurora_suite = {
    "aurora", aurora_scenario, aurora_scenario_read, run_pass, {"launched", "preempted", "slots"}};
