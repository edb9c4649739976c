/* Mesos's harness: add the agents and the frameworks, and then time cycles, answering the offers of
 * each before the next. Only the allocator's own calls are timed, with the callbacks. */
#include "base/util/clock.h"
#include "eval/bench/mesos_scenario.h"
#include "eval/reference/offers.h"

#include <inttypes.h>

enum {
    OFFERS,
    TASKS
};

/* Agents times frameworks. Past it, one cycle of the twin takes minutes. */
#define TWIN_REACH 10000000

struct player {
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
    struct player *players;
    const char **agents;
    struct map by_id; /* the allocator's text of a framework's id -> its player */
    size_t unlaunched;
    int64_t now;
    struct reference_offers offers;
    struct bench_steps *steps;
    double began;
};

static void make_cast(struct pass *p, size_t agent_count)
{
    const struct mesos_scenario *s = p->scenario;
    struct player *player = p->players =
        must(arena_array(&p->arena, s->framework_count + 1, sizeof *player));
    for (const struct framework_profile *f = s->frameworks; f->name; f++) {
        for (size_t i = 0; i < f->instances; i++) {
            stow_subscription *roles =
                must(arena_array(&p->arena, list_count(f->roles) + 1, sizeof *roles));
            EACH (r, f->roles)
                roles[r].role = mesos_role(&p->arena, f->roles[r], i / f->instances_per_role);
            *player++ = (struct player){arena_format(&p->arena, "%s-%zu", f->name, i), f, roles};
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
    for (const struct player *player = p->players; player->id; player++) {
        const struct framework_profile *f = player->profile;
        for (const stow_subscription *s = player->roles; s->role; s++) {
            if (f->guarantees || f->limits)
                TRY(stow_allocator_set_quota(p->allocator, s->role, f->guarantees, f->limits,
                                             p->err));
            if (f->weight > 0)
                TRY(stow_allocator_set_weight(p->allocator, s->role, f->weight, p->err));
        }
    }
    return STOW_OK;
}

/* Writes what they use, if there are any. */
static size_t fit_tasks(const struct player *player, resource_set offered, struct text *used)
{
    const struct framework_profile *f = player->profile;
    size_t count = f->max_tasks - player->launched;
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
    struct player *player =
        s->answer == ANSWER_LAUNCH ? map_get(&p->by_id, offer->framework) : NULL;
    struct text used = {0};
    size_t count = player ? fit_tasks(player, offer->resources, &used) : 0;
    stow_status status = stow_offer_answer(
        p->allocator, (stow_offer_holder){offer->framework, offer->role, offer->agent}, used.at,
        p->now, s->refuse_ms, p->err);
    vec_free(&used);
    if (status != STOW_OK || !player)
        return status;
    step->counts[TASKS] += count;
    p->unlaunched -= count;
    player->launched += count;
    return s->suppress_when_done && player->launched == player->profile->max_tasks
               ? stow_framework_suppress(p->allocator, player->id, NULL, p->err)
               : STOW_OK;
}

/* The clock stops here, before the offers are answered. */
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
    for (const struct player *player = p->players; player->id; player++)
        TRY(stow_framework_add(p->allocator,
                               &(stow_framework){sizeof(stow_framework), player->id, player->roles},
                               p->err));
    TRY(end_step(p, "add frameworks", p->scenario->published.add_frameworks));
    for (struct player *player = p->players; player->id; player++)
        must_slot(&p->by_id, atom_text(p->allocator->atoms, player->id))->pointer = player;
    return STOW_OK;
}

static stow_status claim_used(struct pass *p, const struct agent_profile *profile, size_t agent)
{
    if (!profile->used)
        return STOW_OK;
    const struct player *user = &p->players[agent % p->scenario->framework_count];
    return stow_allocator_claim(p->allocator,
                                (stow_offer_holder){user->id, user->roles->role, p->agents[agent]},
                                profile->used, p->err);
}

/* If the frameworks are there, each agent is offered as it comes. */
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
    for (const struct player *player = p->players; player->id; player++) {
        TRY(stow_framework_revive(p->allocator, player->id, NULL, p->err));
        TRY(flush(p));
    }
    return end_step(p, "revive", 0);
}

static stow_status run_cycle(struct pass *p, const char **fault)
{
    const struct mesos_scenario *s = p->scenario;
    p->now += s->options.interval_ms;
    double twin_began = clock_seconds();
    struct reference_offers expected =
        fault ? reference_cycle(p->allocator, p->now, true) : (struct reference_offers){0};
    begin_step(p);
    stow_status status =
        stow_allocator_cycle(p->allocator, p->now, reference_take_offers, &p->offers, p->err);
    if (fault) {
        struct reference_offers made = {0}; /* a copy, since the order of answers must not change */
        EACH_IN (i, &p->offers)
            must_push(&made, p->offers.at[i]);
        *fault =
            reference_offers_equal(&expected, &made) ? *fault : "the naive twin made other offers";
        vec_free(&made);
    }
    vec_free(&expected);
    TRY(status);
    TRY(end_step(p, "cycle", p->offers.count ? s->published.cycle : s->published.empty_cycle));
    p->steps->at[p->steps->count - 1].reference_seconds = fault ? p->began - twin_began : 0;
    return STOW_OK;
}

static stow_status run_cycles(struct pass *p, const char **fault)
{
    const struct mesos_scenario *s = p->scenario;
    if (s->options.role_sorter == STOW_SORT_HIERARCHICAL_DRF ||
        p->allocator->agents.count * s->framework_count > TWIN_REACH)
        fault = NULL;
    struct player *loud = p->players;
    for (size_t i = 0; i < s->cycles && (s->answer != ANSWER_LAUNCH || p->unlaunched); i++) {
        while (loud->id && (size_t)(loud - p->players) <
                               s->framework_count * s->suppress_percent * (i + 1) / 100)
            TRY(stow_framework_suppress(p->allocator, loud++->id, NULL, p->err));
        bool is_sampled = i < 2 || i == s->cycles * 49 / 100 || i + 1 == s->cycles;
        TRY(run_cycle(p, is_sampled ? fault : NULL));
    }
    return STOW_OK;
}

static stow_status run_pass(const struct bench_case *which, struct bench_run *run,
                            struct bench_steps *out, const char **fault, stow_error *err)
{
    (void)run;
    struct pass p = {which->settings, .err = err, .steps = out};
    TRY(stow_allocator_create(&p.allocator, &p.scenario->options, err));
    make_cast(&p, which->nodes);
    stow_status status = populate(&p);
    if (status == STOW_OK && p.scenario->revive)
        status = revive_all(&p);
    if (status == STOW_OK)
        status = run_cycles(&p, fault);
    if (status == STOW_OK && fault && reference_is_any_agent_overfilled(p.allocator))
        *fault = "an agent is overfilled";
    stow_allocator_free(p.allocator);
    arena_free(&p.arena);
    map_free(&p.by_id);
    vec_free(&p.offers);
    return status;
}

const struct suite mesos_suite = {
    "mesos", mesos_scenario, mesos_scenario_read, run_pass, {"offers", "tasks"}};
