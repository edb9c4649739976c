/* Implements headroom. Where it can, it counts by arithmetic. Otherwise, and to show where the
 * replicas go or what stops the next, it adds them one at a time, in a trial. */
#include "whatif/questions/headroom.h"

#include "base/util/suggestion.h"
#include "whatif/questions/cases.h"
#include "whatif/questions/copies.h"
#include "whatif/questions/feasibility.h"

#include <strings.h>

enum {
    /* A table divides TABLE_REPLICAS among its rows, but counts each row to at least
     * MIN_ROW_REPLICAS. */
    TABLE_REPLICAS = 1000000,
    MIN_ROW_REPLICAS = 100,
};

static int by_name(const void *left, const void *right)
{
    const struct scalable_workload *a = left, *b = right;
    return a->name != b->name ? strcmp(a->name, b->name) : strcmp(a->kind, b->kind);
}

struct scalable_list headroom_list(struct simulation *sim, const struct headroom_goal *goal)
{
    struct scalable_list all = {0};
    size_t kept = 0;
    sim->ops->replicas->list_workloads(sim, &all);
    EACH_IN (i, &all)
        if (goal->name || selection_has(&sim->selection, all.at[i].name))
            all.at[kept++] = all.at[i];
    all.count = kept;
    vec_sort(&all, by_name);
    return all;
}

/* Returns what follows "deployment/", "deploy/" or the like in `typed`, if that is the workload's
 * kind, or else NULL. */
static const char *after_kind(const struct scalable_workload *scalable, const char *typed)
{
    static const char *const short_names[][2] = {{"Deployment", "deploy/"},
                                                 {"StatefulSet", "sts/"},
                                                 {"ReplicaSet", "rs/"},
                                                 {"ReplicationController", "rc/"}};
    size_t length = strlen(scalable->kind);
    if (strncasecmp(typed, scalable->kind, length) == 0 && typed[length] == '/')
        return typed + length + 1;
    for (size_t i = 0; i < COUNT_OF(short_names); i++)
        if (text_is(scalable->kind, short_names[i][0]) && text_begins(typed, short_names[i][1]))
            return typed + strlen(short_names[i][1]);
    return NULL;
}

/* Returns 2 if `typed` is the whole name, 1 if it is the job in a name like "job.group", or else
 * 0. */
static int name_match(const char *name, const char *typed)
{
    return text_is(name, typed) ? 2 : text_begins(name, typed) && name[strlen(typed)] == '.';
}

/* Returns how well `typed` names the workload. Higher is better, and 0 is no match. */
static int match_score(const struct scalable_workload *scalable, const char *typed,
                       const char *namespace)
{
    const char *name = scalable->name, *bare_name = strchr(name, '/') + 1;
    if (name_match(name, typed))
        return 4 + name_match(name, typed);
    const char *rest = after_kind(scalable, typed);
    if (rest && text_is(name, rest))
        return 4;
    const char *expected_namespace = namespace ? namespace : "default";
    bool is_in_namespace =
        text_begins(name, expected_namespace) && name + strlen(expected_namespace) + 1 == bare_name;
    int name_score = name_match(bare_name, rest ? rest : typed);
    return !name_score || (namespace && !is_in_namespace) ? 0 : name_score + 2 * is_in_namespace;
}

/* A workload also answers to its owner's name, which counts for a little less than its own. */
static int score_with_owner(const struct scalable_workload *scalable, const char *typed,
                            const char *namespace)
{
    const struct scalable_workload owner = {scalable->owner, scalable->owner_kind};
    int own = 2 * match_score(scalable, typed, namespace),
        inherited = owner.name ? 2 * match_score(&owner, typed, namespace) - 1 : 0;
    return own > inherited ? own : inherited;
}

stow_status headroom_find(struct simulation *sim, const struct scalable_list *all,
                          const char *typed, const char *namespace,
                          const struct scalable_workload **out, stow_error *err)
{
    const struct scalable_workload *tied = NULL, *guess = NULL;
    struct suggestion nearest = {.typed = typed};
    int best = 0;
    EACH_IN (i, all) {
        const char *name = all->at[i].name, *before = nearest.best;
        int score = score_with_owner(&all->at[i], typed, namespace);
        tied = score > best ? NULL : score && score == best ? &all->at[i] : tied;
        *out = score > best ? &all->at[i] : *out;
        best = score > best ? score : best;
        suggestion_consider(&nearest, strchr(typed, '/') ? name : strchr(name, '/') + 1);
        guess = nearest.best != before ? &all->at[i] : guess;
    }
    if (tied)
        return error_set(err, STOW_EINVAL, "%s may mean the %s %s or the %s %s", typed,
                         (*out)->kind, (*out)->name, tied->kind, tied->name);
    return best
               ? STOW_OK
               : error_set(err, STOW_ENOENT,
                           "there is no workload %s that can have more replicas%s", typed,
                           guess ? atom_format(sim->atoms, "; did you mean %s?", guess->name) : "");
}

int64_t headroom_wanted(const struct headroom_goal *goal, const struct scalable_workload *scalable)
{
    if (goal->at_least >= 0)
        return goal->at_least;
    if (goal->name)
        return 1;
    int64_t missing = scalable->max_replicas - scalable->replicas;
    return missing < 0 ? 0 : missing < MAX_HEADROOM ? missing : MAX_HEADROOM;
}

/* The state of counting one workload. `last` is the latest replica that was placed. */
struct count {
    struct simulation *sim;
    struct headroom *out;
    int64_t wanted;
    task_id last;
};

/* Returns how many replicas autoscalers add nodes for: those that are wanted, or that the
 * workload's own autoscaler may ask for. Many could otherwise add nodes without end. */
static int64_t replicas_to_scale_for(const struct simulation *sim,
                                     const struct scalable_workload *scalable, int64_t wanted)
{
    int64_t missing = scalable->max_replicas - scalable->replicas;
    return !sim->adds_nodes ? 0 : missing > wanted ? missing : wanted;
}

static task_id add_replica(struct count *c, int64_t serial, struct refusal *why_not)
{
    struct simulation *sim = c->sim;
    bool adds_nodes = sim->adds_nodes;
    struct notes_mark notes = notes_mark(sim->notes);
    sim->adds_nodes = serial < replicas_to_scale_for(sim, &c->out->scalable, c->wanted);
    task_id task = sim->ops->replicas->add_replica(sim, &c->out->scalable, serial, why_not);
    sim->adds_nodes = adds_nodes;
    if (task == NO_TASK && serial && serial >= c->wanted) /* no verdict needs a node for it */
        notes_discard(sim->notes, sim->atoms, notes);
    return task;
}

/* Adds at most `most` replicas in the order of a rerun, and returns how many fit. */
static int64_t add_replicas(struct count *c, size_t rerun, int64_t most, bool keeps_nodes,
                            struct refusal *why_not)
{
    struct simulation *sim = c->sim;
    int64_t count = 0;
    sim->cluster->perturbation = rerun_perturbation(sim, rerun);
    sim->cluster->perturbation.order = ORDER_AS_GIVEN;
    sim->ops->run->resume(sim, false);
    for (task_id task; count < most && (task = add_replica(c, count, why_not)) != NO_TASK;
         count++) {
        c->last = task;
        if (keeps_nodes)
            must_push(&c->out->nodes, task_at(sim->cluster, task)->node);
    }
    sim->cluster->perturbation = (struct perturbation){0};
    return count;
}

/* Calls add_replicas(), and undoes it. */
static int64_t count_in(struct count *c, size_t rerun, int64_t most)
{
    struct refusal unused;
    struct trial trial = trial_begin(c->sim);
    int64_t count = add_replicas(c, rerun, most, false, &unused);
    trial_undo(c->sim, trial);
    return count;
}

/* Returns the count that every order gives, and notes its doubts. Otherwise it returns
 * COUNT_UNKNOWN, and notes nothing. */
static int64_t count_by_arithmetic(struct simulation *sim, const struct scalable_workload *scalable,
                                   int64_t wanted, int64_t most)
{
    if (!sim->ops->replicas->count_replicas)
        return COUNT_UNKNOWN;
    struct notes_mark mark = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    /* Any feasible node will do for the first replica, and a sample finds one soonest. */
    sim->cluster->perturbation = (struct perturbation){.sample_size = 1};
    sim->ops->run->resume(sim, false);
    bool adds_nodes = sim->adds_nodes;
    sim->adds_nodes = false;
    int64_t count = sim->ops->replicas->count_replicas(sim, scalable, most);
    sim->adds_nodes = adds_nodes;
    if (count < most && count < replicas_to_scale_for(sim, scalable, wanted))
        count = COUNT_UNKNOWN;
    sim->cluster->perturbation = (struct perturbation){0};
    trial_undo(sim, trial);
    if (count == COUNT_UNKNOWN)
        notes_discard(sim->notes, sim->atoms, mark);
    return count;
}

/* Returns whether the count could depend on order. If the filters read only one node at a time,
 * identical tasks fill every node in any order, unless one of them does not start. */
static bool depends_on_order(struct count *c)
{
    const struct task_class *class = simulation_task_class(c->sim, c->last);
    const struct replica_ops *ops = c->sim->ops->replicas;
    return class->has_relative_filter || class->reads_everything ||
           (ops->may_fail_to_start && ops->may_fail_to_start(c->sim, c->last));
}

/* Fills in the answer from one rerun, and leaves its replicas in place. */
static void measure_in(struct count *c, size_t rerun, int64_t most, bool keeps_nodes)
{
    struct headroom *out = c->out;
    struct cluster *cluster = c->sim->cluster;
    out->nodes.count = 0;
    out->refusal = (struct refusal){0};
    out->more = add_replicas(c, rerun, most, keeps_nodes, &out->refusal);
    out->added.count = 0;
    EACH_IN (i, &c->sim->added)
        must_push(&out->added, c->sim->added.at[i]);
    out->could_evict = out->more && out->refusal.message &&
                       cluster->lowest_priority < task_spec(cluster, c->last)->priority;
}

struct recount {
    struct count *count;
    int64_t wanted;
};

/* Counts in one rerun. Returns whether it fits the wanted number where the default order does
 * not. */
static bool recount(void *context, size_t rerun)
{
    struct recount *r = context;
    struct headroom *out = r->count->out;
    bool seeks = out->more < r->wanted;
    int64_t count = count_in(r->count, rerun, seeks ? r->wanted : out->least);
    out->least = count < out->least ? count : out->least;
    return seeks && count == r->wanted;
}

struct headroom headroom_measure(struct simulation *sim, const struct scalable_workload *scalable,
                                 int64_t wanted, int64_t most, bool keeps_replicas)
{
    struct headroom out = {*scalable};
    struct count c = {sim, &out, wanted};
    size_t doubts = sim->notes->times_doubted;
    int64_t counted = count_by_arithmetic(sim, scalable, wanted, most);
    struct trial trial = trial_begin(sim);
    if (counted == most && !keeps_replicas)
        out.more = most;
    else
        measure_in(&c, 0, most, keeps_replicas);
    assert(counted == COUNT_UNKNOWN || counted == out.more);
    out.least = out.more;
    out.is_unsure = sim->notes->times_doubted != doubts;
    /* Replicas are identical, so reruns differ only in ties and samples. `pack` varies neither. */
    if (counted == COUNT_UNKNOWN && out.more && !out.is_unsure && !simulation_uses_pack(sim) &&
        depends_on_order(&c)) {
        trial_undo(sim, trial);
        size_t reruns = wanted ? rerun_count(sim, (size_t)out.more, RERUNS_FOR_ANSWER) : MIN_RERUNS;
        size_t rerun = rerun_find(sim, reruns, recount, &(struct recount){&c, wanted});
        trial = trial_begin(sim);
        if (rerun || keeps_replicas)
            measure_in(&c, rerun, most, keeps_replicas);
    }
    if (keeps_replicas)
        trial_keep(sim);
    else
        trial_undo(sim, trial);
    return out;
}

struct table {
    struct simulation *sim;
    const struct headroom_goal *goal;
    const struct scalable_list *all;
    int64_t share; /* how far a row is counted, unless more replicas are wanted */
    struct headroom_list rows;
};

static void measure_row(void *context, size_t index, void *row)
{
    const struct table *t = context;
    int64_t wanted = headroom_wanted(t->goal, &t->all->at[index]);
    *(struct headroom *)row = headroom_measure(t->sim, &t->all->at[index], wanted,
                                               wanted > t->share ? wanted : t->share, false);
}

/* The row's workload is older than any worker, so its pointers are valid as they are. */
static void transfer_row(struct transfer *t, void *row)
{
    struct headroom *own = row;
    refusal_transfer(t, &own->refusal);
    transfer_vec(t, &own->added);
    EACH_IN (i, &own->added) {
        transfer_text(t, &own->added.at[i].name);
        transfer_text(t, &own->added.at[i].doubt);
    }
}

static bool add_row(void *context, size_t index, void *row)
{
    (void)index;
    must_push(&((struct table *)context)->rows, *(struct headroom *)row);
    return true;
}

struct headroom_list headroom_measure_all(struct simulation *sim, const struct headroom_goal *goal,
                                          const struct scalable_list *all)
{
    int64_t share = TABLE_REPLICAS / ((int64_t)all->count + 1);
    struct table table = {sim, goal, all,
                          share < MIN_ROW_REPLICAS    ? MIN_ROW_REPLICAS
                          : share > MAX_HEADROOM / 10 ? MAX_HEADROOM / 10
                                                      : share};
    cases_run(sim, &(struct parallel_cases){all->count, &table, sizeof(struct headroom),
                                            .run = measure_row, .transfer = transfer_row,
                                            .accept = add_row});
    return table.rows;
}

struct checker {
    struct simulation *sim;
    const struct headroom_goal *goal;
    struct map *least;
    /* The run that is in effect, and the workloads to count after it. */
    struct order_check *check;
    const struct scalable_workload *workloads;
    int64_t *counts; /* for each of them, the count by arithmetic, or COUNT_UNKNOWN */
};

static const void *key_of(struct simulation *sim, const struct scalable_workload *scalable)
{
    return atom_format(sim->atoms, "%s %s", scalable->kind, scalable->name);
}

/* Returns the lowest count of a workload after any run so far. */
static int64_t least_so_far(const struct checker *r, const struct scalable_workload *scalable)
{
    const struct map_slot *slot = map_find(r->least, MAP_KEY(key_of(r->sim, scalable)));
    return slot ? slot->number - 1 : MAX_HEADROOM;
}

/* Returns how far to count a workload after this run, which is 0 if its count cannot matter. A
 * workload that the user named is counted in full, and the others only up to the wanted number. */
static int64_t most_to_count(const struct checker *r, const struct scalable_workload *scalable)
{
    int64_t wanted = headroom_wanted(r->goal, scalable), least = least_so_far(r, scalable);
    if (r->goal->name)
        return least > wanted ? least : wanted;
    return least < wanted && !(r->check->seeks_success && r->check->passes) ? 0 : wanted;
}

static void count_workload(void *context, size_t index, void *result)
{
    const struct checker *r = context;
    struct headroom unused = {r->workloads[index]};
    int64_t most = r->counts[index] == COUNT_UNKNOWN ? most_to_count(r, &unused.scalable) : 0;
    struct count count = {r->sim, &unused, headroom_wanted(r->goal, &unused.scalable)};
    *(int64_t *)result = most ? count_in(&count, r->check->rerun, most) : r->counts[index];
}

/* Records whether the wanted replicas fit, and the lowest count. A count that an earlier failure
 * has since made needless is ignored. */
static bool record_count(void *context, size_t index, void *result)
{
    struct checker *r = context;
    const struct scalable_workload *scalable = &r->workloads[index];
    int64_t most = most_to_count(r, scalable), count = most ? *(int64_t *)result : 0;
    if (count < most && count < least_so_far(r, scalable))
        must_slot(r->least, key_of(r->sim, scalable))->number = count + 1;
    r->check->passes &= count >= headroom_wanted(r->goal, scalable);
    return true;
}

/* Counts the replicas of the goal's workloads after one run, for run_order_check(). Most of the
 * cost of arithmetic is in filling caches, which a worker would lose after each run. So workers are
 * used only for the counts that place replicas. */
static void count_after_run(struct order_check *check, void *context)
{
    struct checker *r = context;
    const struct headroom_goal *goal = r->goal;
    struct scalable_list all = headroom_list(r->sim, goal);
    size_t count = 0;
    r->check = check;
    r->workloads = all.at;
    if (goal->name)
        count = headroom_find(r->sim, &all, goal->name, goal->namespace, &r->workloads, NULL) ==
                STOW_OK;
    for (size_t i = 0; !goal->name && i < all.count; i++)
        if (headroom_wanted(goal, &all.at[i]))
            all.at[count++] = all.at[i];
    r->counts = must_array(count, int64_t);
    for (size_t i = 0; i < count; i++) {
        int64_t most = most_to_count(r, &r->workloads[i]);
        r->counts[i] = most ? count_by_arithmetic(r->sim, &r->workloads[i],
                                                  headroom_wanted(r->goal, &r->workloads[i]), most)
                            : 0;
    }
    cases_run(r->sim, &(struct parallel_cases){count, r, sizeof(int64_t), .run = count_workload,
                                               .accept = record_count});
    check->needs_no_more_failures = !count;
    free(r->counts);
    vec_free(&all);
}

struct headroom_order_check headroom_check_orders(struct simulation *sim,
                                                  const struct headroom_goal *goal)
{
    enum {
        TASKS_EXPECTED = 1000 /* a guess at how many replicas are counted after each run */
    };
    struct headroom_order_check out = {0};
    struct notes_mark notes = notes_mark(sim->notes);
    out.rerun = run_order_check(sim, TASKS_EXPECTED, count_after_run,
                                &(struct checker){sim, goal, &out.least});
    notes_rewind(sim->notes, sim->atoms, notes);
    return out;
}

void headroom_apply_order_check(struct simulation *sim, const struct headroom_order_check *check,
                                struct headroom *row)
{
    const struct map_slot *slot =
        check->least.count ? map_find(&check->least, MAP_KEY(key_of(sim, &row->scalable))) : NULL;
    if (slot && slot->number && slot->number - 1 < row->least)
        row->least = slot->number - 1;
}
