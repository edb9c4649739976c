#include "future/batches.h"

#include "base/mix.h"
#include "future/weighed.h"

enum {
    /* Once a set is full, nodes are offered to it until this many tasks have been moved in vain,
     * and so many times its own. */
    SPARE_WORK = 20000,
    SPARE_TRIES = 4,
    GRAIN = 128, /* a large set grows by no less than this part of itself */
    SMALL_CLUSTER = 64,
    LARGE_CLUSTER = 1000,
    SHUFFLES = 8,
};

struct search {
    struct scene *scene;
    bool shuns_contention;
    struct outcome outcome;
};

static size_t tasks_on(const struct cluster *cluster, const struct node_list *nodes)
{
    size_t count = 0;
    EACH_IN (i, nodes)
        count += cluster->nodes[nodes->at[i]].task_count;
    return count;
}

static bool can_drain(struct search *s, const struct node_list *nodes)
{
    struct trial trial = trial_begin(s->scene);
    ptrdiff_t failures = vacate_quietly(s->scene, nodes, DRAINED, &s->outcome);
    trial_undo(s->scene, trial);
    return s->shuns_contention ? !failures : failures <= 0;
}

/* Takes the candidates in their order, in strides that double while they succeed. */
static struct node_list gather(struct search *s, const struct node_list *candidates)
{
    struct node_list chosen = {0};
    size_t stride = 1, wasted = 0, allowance = SPARE_WORK;
    for (size_t at = 0; at < candidates->count && wasted < allowance;) {
        stride = stride < candidates->count - at ? stride : candidates->count - at;
        for (size_t i = 0; i < stride; i++)
            must_push(&chosen, candidates->at[at + i]);
        size_t work = tasks_on(s->scene->cluster, &chosen);
        if (can_drain(s, &chosen)) {
            at += stride;
            stride *= 2;
            allowance = SPARE_WORK + SPARE_TRIES * work;
            continue;
        }
        chosen.count -= stride;
        bool is_finest = stride <= 1 + chosen.count / GRAIN;
        at += is_finest ? stride : 0;
        wasted += is_finest ? work : 0;
        stride = is_finest ? stride : (stride + 1) / 2;
    }
    return chosen;
}

enum order {
    LARGEST_FIRST,
    SMALLEST_FIRST,
    EMPTIEST_FIRST,
    SHUFFLED, /* and each number after it, differently */
};

static void sort_nodes(const struct cluster *cluster, struct node_list *nodes, unsigned order)
{
    VEC(struct weighed) ranked = {0};
    EACH_IN (i, nodes) {
        node_id node = nodes->at[i];
        const struct amount *capacity = cluster->nodes[node].def->capacity;
        double share = 0;
        EACH_VALUE (r, capacity) {
            const struct resource *resource = cluster->resources.at[capacity[r].resource];
            if (resource->total_used && resource->total_capacity)
                share +=
                    (double)(order == EMPTIEST_FIRST ? resource->used[node] : capacity[r].value) /
                    (double)resource->total_capacity;
        }
        share = order >= SHUFFLED ? mix_as_fraction(mix(order, node)) : share;
        must_push(&ranked, (struct weighed){order == LARGEST_FIRST ? -share : share, node});
    }
    vec_sort(&ranked, lightest_first);
    EACH_IN (i, &ranked)
        nodes->at[i] = ranked.at[i].id;
    vec_free(&ranked);
}

static int by_id(const void *a, const void *b)
{
    return ORDER(*(const node_id *)a, *(const node_id *)b);
}

/* Drops the last that were chosen until a trial in full agrees. That trial is left standing. */
static struct vacating confirm(struct search *s, struct node_list *chosen)
{
    struct scene *scene = s->scene;
    for (struct node_list sorted = {0};; sorted.count = 0) {
        EACH_IN (i, chosen)
            must_push(&sorted, chosen->at[i]);
        vec_sort(&sorted, by_id);
        struct notes_mark notes = notes_mark(scene->notes);
        struct trial trial = trial_begin(scene);
        struct vacating future =
            (tasks_on(scene->cluster, chosen) > MANY_TASKS ? vacate_hastily
                                                           : vacate)(scene, &sorted, DRAINED);
        bool is_unsafe = s->shuns_contention && chosen->count > 1 &&
                         (future.view.is_order_dependent || future.is_contended);
        if (!chosen->count || (future.view.verdict != VERDICT_NO && !is_unsafe)) {
            trial_keep(scene);
            vec_free(&sorted);
            return future;
        }
        trial_undo(scene, trial);
        notes_rewind(scene->notes, scene->atoms, notes);
        vacating_free(&future);
        chosen->count -= 1 + chosen->count / 16;
    }
}

/* The nodes that do not wait for a budget which an earlier one spends. Nothing is placed. */
static struct node_list within_budgets(struct scene *scene, const struct node_list *nodes)
{
    struct node_list kept = {0};
    struct trial all = trial_begin(scene);
    scene->ops->begin_move(scene, false);
    EACH_IN (i, nodes) {
        struct trial own = trial_begin(scene);
        bool is_contended = false;
        EACH_TASK_ON (task, scene->cluster, nodes->at[i]) {
            if (scene->ops->permit && !is_contended &&
                scene->ops->tenant(scene, task, DRAINED).tenure <= TENURE_BARE)
                scene->ops->permit(scene, task, &is_contended);
        }
        if (is_contended) {
            trial_undo(scene, own);
        } else {
            trial_keep(scene);
            must_push(&kept, nodes->at[i]);
        }
    }
    trial_undo(scene, all);
    return kept;
}

/* Moves those that cannot be drained alone to `hard`. */
static void set_aside(struct search *s, struct node_list *nodes, struct node_list *hard)
{
    size_t easy = 0;
    EACH_IN (i, nodes) {
        if (can_drain(s, &(struct node_list){&nodes->at[i], 1}))
            nodes->at[easy++] = nodes->at[i];
        else
            must_push(hard, nodes->at[i]);
    }
    nodes->count = easy;
}

/* Returns whether it has made one, and takes its nodes out of `left`. */
static bool add_wave(struct search *s, struct node_list *left, struct vacating_list *waves)
{
    struct cluster *cluster = s->scene->cluster;
    struct node_list candidates = within_budgets(s->scene, left), wave = gather(s, &candidates);
    const struct node_def **defs = must_array(wave.count, const struct node_def *);
    EACH_IN (i, &wave)
        defs[i] = cluster->nodes[wave.at[i]].def;
    struct vacating future = confirm(s, &wave);
    size_t still = 0;
    EACH_IN (i, left)
        if (!bits_has(cluster->shut, left->at[i]))
            left->at[still++] = left->at[i];
    left->count = still;
    EACH_IN (i, &wave) {
        must_succeed(node_shut(cluster, wave.at[i], false));
        must_succeed(node_put(cluster, defs[i], NULL));
    }
    bool is_made = wave.count;
    if (is_made)
        must_push(waves, future);
    else
        vacating_free(&future);
    free(defs);
    vec_free(&candidates);
    vec_free(&wave);
    return is_made;
}

/* As in packing bins, the largest go first. */
struct waves batches_plan_waves(struct scene *scene, const struct node_list *nodes)
{
    struct waves out = {0};
    struct search s = {scene, true};
    struct node_list left = {0}, hard = {0};
    EACH_IN (i, nodes)
        must_push(&left, nodes->at[i]);
    /* Each wave moves tasks, which may bring a node that was too hard within reach. */
    for (size_t before = SIZE_MAX; left.count && out.waves.count != before;) {
        before = out.waves.count;
        sort_nodes(scene->cluster, &left, LARGEST_FIRST);
        set_aside(&s, &left, &hard);
        while (left.count && add_wave(&s, &left, &out.waves))
            continue;
        EACH_IN (i, &hard)
            must_push(&left, hard.at[i]);
        hard.count = 0;
    }
    vec_sort(&left, by_id);
    struct region_list alone = {0};
    EACH_IN (i, &left)
        must_push(&alone,
                  (struct region){scene->ops->node_name(scene, left.at[i]), {&left.at[i], 1}});
    out.stuck = vacate_each(scene, &alone, DRAINED);
    vec_free(&alone);
    vec_free(&left);
    vec_free(&hard);
    outcome_free(&s.outcome);
    return out;
}

static bool is_dispensable(struct scene *scene, node_id node)
{
    EACH_TASK_ON (task, scene->cluster, node)
        if (scene->ops->tenant(scene, task, DRAINED).tenure == TENURE_BARE)
            return false;
    return !labels_value(scene->cluster->nodes[node].def->labels, scene->keeper_key);
}

struct vacating batches_consolidate(struct scene *scene, const struct node_list *nodes)
{
    struct search s = {scene};
    struct node_list candidates = {0}, hard = {0}, best = {0};
    EACH_IN (i, nodes)
        if (is_dispensable(scene, nodes->at[i]))
            must_push(&candidates, nodes->at[i]);
    set_aside(&s, &candidates, &hard);
    unsigned last = candidates.count <= SMALL_CLUSTER ? SHUFFLED + SHUFFLES - 1 : EMPTIEST_FIRST;
    unsigned first = candidates.count <= LARGE_CLUSTER ? SMALLEST_FIRST : EMPTIEST_FIRST;
    for (unsigned order = last; order >= first; order--) {
        sort_nodes(scene->cluster, &candidates, order);
        struct node_list chosen = gather(&s, &candidates);
        bool is_better =
            chosen.count > best.count || (chosen.count == best.count && order >= EMPTIEST_FIRST);
        vec_free(is_better ? &best : &chosen);
        best = is_better ? chosen : best;
    }
    struct vacating future = confirm(&s, &best);
    vec_free(&candidates);
    vec_free(&hard);
    vec_free(&best);
    outcome_free(&s.outcome);
    return future;
}
