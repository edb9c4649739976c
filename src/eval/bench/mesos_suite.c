/* The suite `bench mesos`, which follows Mesos's own benchmarks: it adds the agents and the
 * frameworks, and then times allocation cycles. The offers of each cycle are answered before the
 * next. Only the allocator's calls are timed, including their callbacks. */
#include "base/util/clock.h"
#include "eval/bench/mesos_scenario.h"
#include "eval/reference/offers.h"

#include <inttypes.h>

enum {
    OFFERS,
    TASKS
};

/* The limit on agents times frameworks for checking. Above it, one cycle of the reference
 * implementation takes minutes. */
#define MAX_REFERENCE_SIZE 10000000

struct framework {
    const char *id;
    const struct framework_profile *profile;
    const stow_subscription *roles;
    size_t launched;
};

struct pass {
    const struct mesos_scenario *scenario;
    stow_allocator *allocator;
    stow_error *err;
    struct arena arena;
    struct framework *frameworks;
    const char **agents;
    struct map by_id; /* a framework's id, as the allocator's atom -> its struct framework */
    size_t unlaunched;
    int64_t now;
    struct reference_offers offers;
    struct bench_steps *steps;
    double began;
};

static void name_frameworks_and_agents(struct pass *p, size_t agent_count)
{
    const struct mesos_scenario *s = p->scenario;
    struct framework *framework = p->frameworks =
        must(arena_array(&p->arena, s->framework_count + 1, sizeof *framework));
    for (const struct framework_profile *f = s->frameworks; f->name; f++) {
        for (size_t i = 0; i < f->instances; i++) {
            stow_subscription *roles =
                must(arena_array(&p->arena, list_count(f->roles) + 1, sizeof *roles));
            EACH (r, f->roles)
                roles[r].role = mesos_role(&p->arena, f->roles[r], i / f->instances_per_role);
            *framework++ =
                (struct framework){arena_format(&p->arena, "%s-%zu", f->name, i), f, roles};
        }
        p->unlaunched += f->instances * f->max_tasks;
    }
    const char **id = p->agents = must(arena_array(&p->arena, agent_count + 1, sizeof *id));
    for (const struct agent_profile *profile = s->agents; profile->name; profile++)
        for (size_t i = 0; i < profile->instances; i++)
            *id++ = arena_format(&p->arena, "%s-%zu", profile->name, i);
}

static stow_status set_up_roles(struct pass *p)
{
    for (const struct framework *framework = p->frameworks; framework->id; framework++) {
        const struct framework_profile *f = framework->profile;
        for (const stow_subscription *s = framework->roles; s->role; s++) {
            if (f->guarantees || f->limits)
                TRY(stow_allocator_set_quota(p->allocator, s->role, f->guarantees, f->limits,
                                             p->err));
            if (f->weight > 0)
                TRY(stow_allocator_set_weight(p->allocator, s->role, f->weight, p->err));
        }
    }
    return STOW_OK;
}

/* Returns how many of the framework's tasks fit in an offer, and appends their resources to
 * `used`. */
static size_t fit_tasks(const struct framework *framework, resource_set offered, struct text *used)
{
    const struct framework_profile *f = framework->profile;
    size_t count = f->max_tasks - framework->launched;
    count = count < f->max_tasks_per_offer ? count : f->max_tasks_per_offer;
    for (const struct task_need *need = f->task; need->name; need++) {
        int64_t plain = 0;
        EACH (i, offered)
            if (resource_is_plain(offered[i]) && resource_is_scalar(offered[i]) &&
                text_is(offered[i]->view.name, need->name))
                plain = offered[i]->quantity;
        count = count < (size_t)(plain / need->thousandths) ? count
                                                            : (size_t)(plain / need->thousandths);
    }
    for (const struct task_need *need = f->task; count && need->name; need++)
        text_add(used, "%s:%" PRId64 "e-3;", need->name, (int64_t)count * need->thousandths);
    return count;
}

static stow_status answer_offer(struct pass *p, const struct reference_offer *offer,
                                struct bench_step *step)
{
    const struct mesos_scenario *s = p->scenario;
    struct framework *framework =
        s->answer == ANSWER_LAUNCH ? map_get(&p->by_id, offer->framework) : NULL;
    struct text used = {0};
    size_t count = framework ? fit_tasks(framework, offer->resources, &used) : 0;
    stow_status status = stow_offer_answer(
        p->allocator, (stow_offer_holder){offer->framework, offer->role, offer->agent}, used.at,
        p->now, s->refuse_ms, p->err);
    vec_free(&used);
    if (status != STOW_OK || !framework)
        return status;
    step->counts[TASKS] += count;
    p->unlaunched -= count;
    framework->launched += count;
    return s->suppress_when_done && framework->launched == framework->profile->max_tasks
               ? stow_framework_suppress(p->allocator, framework->id, NULL, p->err)
               : STOW_OK;
}

/* Records the step's time, and then answers its offers. */
static stow_status end_step(struct pass *p, const char *name, double published)
{
    struct bench_step step = {name, 1, clock_seconds() - p->began, 0, published, {p->offers.count}};
    for (size_t i = 0; p->scenario->answer != ANSWER_KEEP && i < p->offers.count; i++)
        TRY(answer_offer(p, &p->offers.at[i], &step));
    must_push(p->steps, step);
    return STOW_OK;
}

static void begin_step(struct pass *p)
{
    p->offers.count = 0;
    p->began = clock_seconds();
}

static stow_status flush(struct pass *p)
{
    return stow_allocator_flush(p->allocator, p->now, reference_take_offers, &p->offers, p->err);
}

static stow_status add_frameworks(struct pass *p)
{
    begin_step(p);
    for (const struct framework *framework = p->frameworks; framework->id; framework++)
        TRY(stow_framework_add(
            p->allocator,
            &(stow_framework){sizeof(stow_framework), framework->id, framework->roles}, p->err));
    TRY(end_step(p, "add frameworks", p->scenario->published.add_frameworks));
    for (struct framework *framework = p->frameworks; framework->id; framework++)
        must_slot(&p->by_id, atom_text(p->allocator->atoms, framework->id))->pointer = framework;
    return STOW_OK;
}

static stow_status claim_used(struct pass *p, const struct agent_profile *profile, size_t agent)
{
    if (!profile->used)
        return STOW_OK;
    const struct framework *user = &p->frameworks[agent % p->scenario->framework_count];
    return stow_allocator_claim(p->allocator,
                                (stow_offer_holder){user->id, user->roles->role, p->agents[agent]},
                                profile->used, p->err);
}

/* Adds the agents. If the frameworks were added first, each agent is offered as soon as it is
 * added. */
static stow_status add_agents(struct pass *p)
{
    size_t n = 0;
    begin_step(p);
    for (const struct agent_profile *profile = p->scenario->agents; profile->name; profile++) {
        for (size_t i = 0; i < profile->instances; i++, n++) {
            TRY(stow_agent_add(p->allocator,
                               &(stow_agent){sizeof(stow_agent), p->agents[n], profile->resources},
                               p->err));
            if (p->scenario->frameworks_first) {
                TRY(claim_used(p, profile, n));
                TRY(flush(p));
            }
        }
    }
    return end_step(p, "add agents", p->scenario->published.add_agents);
}

static stow_status populate(struct pass *p)
{
    size_t n = 0;
    TRY(set_up_roles(p));
    if (p->scenario->frameworks_first) {
        TRY(add_frameworks(p));
        return add_agents(p);
    }
    TRY(add_agents(p));
    TRY(add_frameworks(p));
    for (const struct agent_profile *profile = p->scenario->agents; profile->name; profile++)
        for (size_t i = 0; i < profile->instances; i++)
            TRY(claim_used(p, profile, n++));
    return STOW_OK;
}

static stow_status revive_all(struct pass *p)
{
    begin_step(p);
    for (const struct framework *framework = p->frameworks; framework->id; framework++) {
        TRY(stow_framework_revive(p->allocator, framework->id, NULL, p->err));
        TRY(flush(p));
    }
    return end_step(p, "revive", 0);
}

static stow_status run_cycle(struct pass *p, const char **failure)
{
    const struct mesos_scenario *s = p->scenario;
    p->now += s->options.interval_ms;
    double reference_began = clock_seconds();
    struct reference_offers expected =
        failure ? reference_cycle(p->allocator, p->now, true) : (struct reference_offers){0};
    begin_step(p);
    stow_status status =
        stow_allocator_cycle(p->allocator, p->now, reference_take_offers, &p->offers, p->err);
    if (failure) {
        /* Compare a copy, since the offers must be answered in their original order. */
        struct reference_offers made = {0};
        EACH_IN (i, &p->offers)
            must_push(&made, p->offers.at[i]);
        *failure = reference_offers_equal(&expected, &made)
                       ? *failure
                       : "the reference implementation made other offers";
        vec_free(&made);
    }
    vec_free(&expected);
    TRY(status);
    TRY(end_step(p, "cycle", p->offers.count ? s->published.cycle : s->published.empty_cycle));
    p->steps->at[p->steps->count - 1].reference_seconds = failure ? p->began - reference_began : 0;
    return STOW_OK;
}

static stow_status run_cycles(struct pass *p, const char **failure)
{
    const struct mesos_scenario *s = p->scenario;
    if (s->options.role_sorter == STOW_SORT_HIERARCHICAL_DRF ||
        p->allocator->agents.count * s->framework_count > MAX_REFERENCE_SIZE)
        failure = NULL;
    struct framework *next_to_suppress = p->frameworks;
    for (size_t i = 0; i < s->cycles && (s->answer != ANSWER_LAUNCH || p->unlaunched); i++) {
        while (next_to_suppress->id && (size_t)(next_to_suppress - p->frameworks) <
                                           s->framework_count * s->suppress_percent * (i + 1) / 100)
            TRY(stow_framework_suppress(p->allocator, next_to_suppress++->id, NULL, p->err));
        bool is_sampled = i < 2 || i == s->cycles * 49 / 100 || i + 1 == s->cycles;
        TRY(run_cycle(p, is_sampled ? failure : NULL));
    }
    return STOW_OK;
}

static stow_status run_pass(const struct bench_case *bench_case, struct bench_run *run,
                            struct bench_steps *out, const char **failure, stow_error *err)
{
    (void)run;
    struct pass p = {bench_case->settings, .err = err, .steps = out};
    TRY(stow_allocator_create(&p.allocator, &p.scenario->options, err));
    name_frameworks_and_agents(&p, bench_case->nodes);
    stow_status status = populate(&p);
    if (status == STOW_OK && p.scenario->revive)
        status = revive_all(&p);
    if (status == STOW_OK)
        status = run_cycles(&p, failure);
    if (status == STOW_OK && failure && reference_is_any_agent_overfilled(p.allocator))
        *failure = "an agent is overfilled";
    stow_allocator_free(p.allocator);
    arena_free(&p.arena);
    map_free(&p.by_id);
    vec_free(&p.offers);
    return status;
}

const struct suite mesos_suite = {
    "mesos", mesos_scenario, mesos_scenario_read, run_pass, {"offers", "tasks"}};
