#include "nomad/whatif/simulation.h"

#include "nomad/scheduler/obstacles.h"
#include "nomad/scheduler/translate.h"
#include "whatif/questions/trial.h"

#include <inttypes.h>

static void start_plan(struct nomad_sim *ns, bool is_move)
{
    ns->plan.added.count = ns->plan.evicted.count = ns->plan.waiting.count = 0;
    ns->plan.departures = ns->displaced = ns->unknown_jobs.count = ns->unfinished.count = 0;
    ns->plan.is_move = is_move;
}

/* An evaluation takes back the task of what fails. The first of each group gets one again. */
static void tally(struct nomad_sim *ns, struct outcome *out)
{
    const struct nomad_group *last = NULL;
    outcome_clear(out);
    out->departures = ns->plan.departures - ns->displaced;
    EACH_IN (i, &ns->plan.added) {
        struct nomad_alloc *alloc = ns->plan.added.at[i];
        if (alloc_is_kept(alloc) && alloc->task != NO_TASK)
            must_push(&out->placed, alloc->task);
        if (alloc->plan_status != ALLOC_UNPLACED)
            continue;
        if (alloc->group != last && !job_is_system(alloc->group->job) && !alloc_is_skipped(alloc)) {
            translate_planned(ns->nomad, alloc);
            last = alloc->group;
        }
        must_push(&out->unplaced, (struct unplaced_task){nomad_alloc_name(ns->nomad, alloc),
                                                         alloc->task, alloc->affects_verdict});
    }
}

static void play(struct simulation *sim, struct outcome *out)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    start_plan(ns, false);
    nomad_plan_all(&ns->plan);
    tally(ns, out);
}

static void describe(struct simulation *sim, bool in_words, struct plan_view *out)
{
    (void)in_words;
    struct nomad_sim *ns = nomad_sim_of(sim);
    EACH_IN (i, &ns->unknown_jobs)
        notes_add_unknown(sim->notes, sim->atoms, ns->unknown_jobs.at[i],
                          atom_text(sim->atoms,
                                    "its allocations must move, but the input lacks the job; "
                                    "add the output of: nomad job inspect"));
    for (size_t i = 0; !sim->is_forced && i < ns->unfinished.count; i++)
        notes_doubt(sim->notes, sim->atoms, ASSUME_READY, ns->unfinished.at[i],
                    atom_text(sim->atoms, "the drain waits for this batch work, and stops it for "
                                          "good if it has not finished by the deadline"));
    nomad_plan_view(&ns->plan, out);
}

/* No departure frees room on an open node, so what is blocked stays blocked. */
static void expect(struct simulation *sim, enum removal_mode how)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    cluster_allow_disabling_nodes(sim->cluster, OUTSIDE_BY_STATE);
    ns->nomad->shut_state = atom_text(sim->atoms, how == DRAINED ? "draining" : "down");
    EACH_IN (i, &ns->plan.waiting) {
        ns->plan.waiting.at[i]->to_place.count = 0;
        ns->plan.waiting.at[i]->is_waiting = false;
    }
}

struct task_impact nomad_tenant(struct simulation *sim, task_id task, enum removal_mode how)
{
    const struct nomad *nomad = nomad_sim_of(sim)->nomad;
    const struct nomad_alloc *alloc = nomad->alloc_of_task.at[task];
    const struct nomad_job *job = alloc->job_record->job;
    const struct nomad_group *group = job_group(job, alloc->group_name);
    if (job && job_is_system(job))
        return (struct task_impact){IMPACT_PINNED};
    if (!alloc_is_live(alloc) || alloc->has_successor ||
        (job && (job->is_stopped || (job->group_count && !group))))
        return (struct task_impact){IMPACT_ENDING};
    uint64_t warnings = group && group->is_sticky ? BIT(WARNING_LOCAL_DATA) : 0;
    for (size_t i = 0; how == DRAINED && group && i < list_count(group->volumes); i++)
        warnings |= group->volumes[i]->is_read_only ? 0 : BIT(WARNING_HOST_DATA);
    if (how == DRAINED && job && job_is_batch(job))
        return (struct task_impact){IMPACT_ENDING, (unsigned)(warnings | BIT(WARNING_UNFINISHED))};
    if (how == UNREACHABLE && obstacle_while_disconnected(nomad, alloc))
        return (struct task_impact){IMPACT_LOST,
                                    (unsigned)(warnings | BIT(WARNING_STAYS_ON_DEAD_NODE)),
                                    WARNING_STAYS_ON_DEAD_NODE};
    return (struct task_impact){IMPACT_REPLACED, (unsigned)warnings};
}

static void begin_move(struct simulation *sim, bool wakes_all)
{
    (void)wakes_all;
    start_plan(nomad_sim_of(sim), true);
}

static void displace(struct simulation *sim, task_id task, enum removal_mode how)
{
    struct nomad_sim *ns = nomad_sim_of(sim);
    struct nomad_alloc *alloc = ns->nomad->alloc_of_task.at[task];
    struct task_impact impact = nomad_tenant(sim, task, how);
    plan_stop_alloc(&ns->plan, alloc);
    ns->displaced++;
    if (impact.warnings & BIT(WARNING_UNFINISHED))
        must_push(&ns->unfinished, alloc->job_record->key);
    if (impact.kind != IMPACT_REPLACED)
        return;
    if (!alloc->job_record->job) {
        must_push(&ns->unknown_jobs, alloc->job_record->key);
        return;
    }
    struct nomad_group *group = alloc_current_group(ns->nomad, alloc);
    struct nomad_alloc *want =
        plan_add_alloc(&ns->plan, alloc->job_record, group, alloc->index, alloc);
    want->affects_verdict = true;
    want->obstacle =
        how == DRAINED ? NULL : obstacle_after_loss(ns->nomad, alloc, group, how == DELETED);
}

static void settle(struct simulation *sim, struct outcome *out)
{
    nomad_plan_evaluate_waiting(&nomad_sim_of(sim)->plan);
    tally(nomad_sim_of(sim), out);
}

static const char *node_name(struct simulation *sim, node_id node)
{
    return nomad_node_name(nomad_sim_of(sim)->nomad, node);
}

static const char *task_name(struct simulation *sim, task_id task)
{
    struct nomad *nomad = nomad_sim_of(sim)->nomad;
    return nomad_alloc_name(nomad, nomad->alloc_of_task.at[task]);
}

static const char *label_key(struct simulation *sim, const char *typed)
{
    bool has_prefix =
        text_begins(typed, "meta.") || text_begins(typed, "attr.") || text_begins(typed, "node.");
    return atom_format(sim->atoms,
                       text_begins(typed, "${")                         ? "%s"
                       : has_prefix                                     ? "${%s}"
                       : text_is_one_of(typed, "datacenter class pool") ? "${node.%s}"
                                                                        : "${meta.%s}",
                       typed);
}

static const char *amount_text(struct simulation *sim, struct amount amount)
{
    const struct nomad *nomad = nomad_sim_of(sim)->nomad;
    return atom_format(sim->atoms, "%" PRId64 "%s", amount.value,
                       amount.resource == nomad->resources.cpu ? " MHz"
                       : amount.resource == nomad->resources.memory ||
                               amount.resource == nomad->resources.disk
                           ? " MB"
                           : "");
}

static bool parse_amount(struct simulation *sim, const char *name, const char *text,
                         struct amount *out)
{
    char *end;
    out->value = strtoll(text, &end, 10);
    return text_is_one_of(name, "cpu memory disk") && end != text && !*end && out->value >= 0 &&
           out->value <= MAX_NOMAD_AMOUNT &&
           cluster_resource(sim->cluster, name, &out->resource) == STOW_OK;
}

static void release(struct simulation *sim)
{
    nomad_plan_free(&nomad_sim_of(sim)->plan);
    vec_free(&nomad_sim_of(sim)->unknown_jobs);
    vec_free(&nomad_sim_of(sim)->unfinished);
    free(sim);
}

static const struct sim_ops ops = {
    .release = release,
    .node_name = node_name,
    .task_name = task_name,
    .label_key = label_key,
    .amount_text = amount_text,
    .parse_amount = parse_amount,
    .place_all = play,
    .describe = describe,
    .prepare = expect,
    .impact_on = nomad_tenant,
    .resume = begin_move,
    .displace = displace,
    .place_replacements = settle,
    .warning_texts =
        {
            [WARNING_LOCAL_DATA] =
                ("has a sticky ephemeral disk, whose data follows it only if migrate is set "
                 "and the node is up"),
            [WARNING_STAYS_ON_DEAD_NODE] =
                ("is not replaced until its lost_after has passed: it has replace = false, no "
                 "reschedule attempt left, or an unfinished deployment"),
            [WARNING_HOST_DATA] = "writes to a host volume, whose contents stay behind",
            [WARNING_UNFINISHED] = ("is batch work: the drain waits for it until its deadline, and "
                                    "then stops it for good"),
        },
    .check_type = nomad_check_type,
    .add_node = nomad_add_node,
    .list_workloads = nomad_list_scalables,
    .add_replica = nomad_add_replica,
    .list_targets = nomad_subjects,
    .list_changes = nomad_list_remedies,
    .apply_change = nomad_apply,
    .describe_change = nomad_word,
    .add_probe = nomad_probe,
    .is_cordoned = nomad_is_cordoned,
    .uncordon = nomad_uncordon,
    .can_move = nomad_can_move,
    .start_move = nomad_lift,
    .finish_move = nomad_land,
};

struct simulation *nomad_sim_open(struct nomad *nomad)
{
    /* Its limit iterator takes the logarithm of the number of nodes, and at least 2. */
    uint32_t compared = nomad->nodes.count > 4 ? bits_needed(nomad->nodes.count - 1) : 2;
    struct nomad_sim *ns = must_array(0, struct nomad_sim);
    *ns = (struct nomad_sim){{&ops, nomad->cluster, nomad->atoms, &nomad->undo_log, &nomad->notes,
                              atom_text(nomad->atoms, "${node.datacenter}"), NULL, compared,
                              nomad->proposals.count > 0},
                             nomad,
                             {nomad}};
    return &ns->sim;
}
