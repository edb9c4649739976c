/* Implements the search of fleet.h. An attempt divides the nodes into parts, repacks each, and
 * carries the steps out in reruns. The nodes whose tasks fail there are kept, and the attempt goes
 * on without them. Each zone is repacked on its own, which keeps the tasks as spread as they are. A
 * small cluster is also tried as a whole. To survive a loss, attempts leave more and more room
 * free. */
#include "whatif/fleet/optimizer.h"

#include "base/core/bits.h"
#include "whatif/fleet/play.h"
#include "whatif/fleet/steps.h"
#include "whatif/questions/drainer.h"
#include "whatif/questions/size.h"
#include "whatif/questions/weighted_id.h"

#include <math.h>

enum {
    MAX_PART_NODES = 128,
    /* The solver gets this much work for one call, but no more than the second for all parts. */
    CALL_WORK = 100 * BINPACK_WORK_PER_MS,
    PASS_WORK = 2000 * BINPACK_WORK_PER_MS,
    /* After a failure, the parts are repacked in this many rounds, or in a large cluster in one.
     * Later rounds only drop moves. */
    REPACKING_ROUNDS = 8,
    MAX_ROUNDS = 32,
};

struct fleet_parts {
    struct fleet_part *at;
    size_t count, capacity;
};

static bool is_small(const struct optimizer *o)
{
    return o->sim->cluster->node_count <= MAX_PART_NODES;
}

static struct trial begin_run(struct optimizer *o)
{
    struct trial trial = trial_begin(o->sim);
    run_in_order(o->sim, 0, &o->run);
    if (o->sim->status == STOW_OK)
        o->sim->ops->removal->prepare(o->sim, DRAINED);
    return trial;
}

struct placed_node {
    const char *zone, *pool;
    node_id id;
};

static int by_place(const void *left, const void *right)
{
    const struct placed_node *a = left, *b = right;
    return a->zone != b->zone   ? strcmp(a->zone, b->zone)
           : a->pool != b->pool ? strcmp(a->pool, b->pool)
                                : ORDER(a->id, b->id);
}

/* Cuts each zone, or else the cluster, into parts of equal size that keep pools together. */
static struct fleet_parts divide(const struct optimizer *o, bool by_zone)
{
    VEC(struct placed_node) nodes = {0};
    struct fleet_parts parts = {0};
    const char *none = atom_text(o->sim->atoms, "");
    EACH_NODE (node, o->sim->cluster) {
        const struct known_node *known = &o->nodes[node];
        must_push(&nodes, (struct placed_node){by_zone && known->zone ? known->zone : none,
                                               known->pool, node});
    }
    vec_sort(&nodes, by_place);
    for (size_t first = 0, end = 0; first < nodes.count; first = end) {
        while (end < nodes.count && nodes.at[end].zone == nodes.at[first].zone)
            end++;
        size_t size = end - first, count = (size + MAX_PART_NODES - 1) / MAX_PART_NODES;
        for (size_t p = 0; p < count; p++) {
            struct fleet_part part = {0};
            for (size_t i = size * p / count; i < size * (p + 1) / count; i++)
                must_push(&part.nodes, nodes.at[first + i].id);
            node_list_sort_by_id(&part.nodes);
            must_push(&parts, part);
        }
    }
    vec_free(&nodes);
    return parts;
}

static void repack_parts(struct optimizer *o, struct fleet_parts *parts)
{
    struct trial trial = begin_run(o);
    o->work = (int64_t)wide_min(CALL_WORK, PASS_WORK / (parts->count ? parts->count : 1));
    EACH_OF (struct fleet_part, part, parts->at, parts->count)
        if (!part->is_packed)
            part_repack(o, part);
    run_undo(o->sim, trial);
}

/* If the parts move too many tasks, this allows only the nodes that waste the most for each move,
 * and repacks. */
static void limit_moves(struct optimizer *o, struct fleet_parts *parts)
{
    VEC(struct weighted_id) ranked = {0};
    size_t moves = 0, left = o->goal->max_moves;
    EACH_IN (p, parts)
        moves += steps_count_moves(&parts->at[p].steps);
    if (moves <= left)
        return;
    const char *reason = atom_text(o->sim->atoms, "--max-moves leaves too few moves to empty it");
    EACH_NODE (node, o->sim->cluster) {
        const struct known_node *known = &o->nodes[node];
        /* Even a full node may be of a dear type. */
        double waste = known->price * fmax(1.1 - known->fill, 0.1);
        if (optimizer_may_remove(o, node))
            must_push(&ranked, (struct weighted_id){
                                   known->hint ? 0 : -waste / ((double)known->moves + 0.01), node});
    }
    vec_sort(&ranked, lightest_first);
    EACH_IN (i, &ranked) {
        struct known_node *known = &o->nodes[ranked.at[i].id];
        known->why_kept = known->moves > left ? reason : NULL;
        left -= known->why_kept ? 0 : known->moves;
    }
    vec_free(&ranked);
    EACH_IN (p, parts)
        parts->at[p].is_packed = false;
    repack_parts(o, parts);
}

/* Appends the steps of a part that add nodes, so that its first nodes are emptied first. */
static void append_additions(struct fleet_steps *steps, const struct fleet_part *part)
{
    VEC(struct weighted_id) ranked = {0};
    for (uint32_t i = 0; i < part->steps.count; i++) {
        const struct fleet_step *step = &part->steps.at[i];
        node_id middle = step->moves.at[step->moves.count / 2].from;
        if (step->added.type)
            must_push(&ranked, (struct weighted_id){middle, i});
    }
    vec_sort(&ranked, lightest_first);
    EACH_IN (i, &ranked)
        steps_append(steps, &part->steps.at[ranked.at[i].id]);
    vec_free(&ranked);
}

/* Names the new nodes, and gives each removed node to the step that takes its last task. The first
 * step is dropped if it has nothing to do. */
static void finish_steps(struct optimizer *o, const struct fleet_parts *parts,
                         struct fleet_steps *steps)
{
    size_t *last = must_array(o->node_slots, size_t), serial = 0;
    EACH_IN (i, steps) {
        struct fleet_step *step = &steps->at[i];
        step->added.name = step->added.type ? size_next_node_name(o->sim, &serial) : NULL;
        EACH_IN (m, &step->moves)
            last[step->moves.at[m].from] = i;
    }
    EACH_OF (const struct fleet_part, part, parts->at, parts->count)
        EACH_OF (const node_id, node, part->removed.at, part->removed.count)
            must_push(&steps->at[last[*node]].emptied, *node);
    if (!steps->at[0].moves.count && !steps->at[0].emptied.count)
        memmove(steps->at, steps->at + 1, --steps->count * sizeof *steps->at);
    free(last);
}

/* Returns the steps of all the parts. Those that fill the nodes that stay come first, since they
 * cost nothing. The first of those nodes needs no cordon. With `is_loose` none gets one, and they
 * are filled in one step. */
static struct fleet_steps join_parts(struct optimizer *o, const struct fleet_parts *parts,
                                     bool is_loose)
{
    struct fleet_steps steps = {0};
    must_push(&steps, (struct fleet_step){.uncordoned = NO_NODE});
    EACH_OF (const struct fleet_part, part, parts->at, parts->count) {
        EACH_OF (const struct fleet_step, step, part->steps.at, part->steps.count) {
            bool joins_first = is_loose || !steps.at[0].moves.count;
            if (!step->added.type && !joins_first)
                steps_append(&steps, step);
            for (size_t m = 0; !step->added.type && joins_first && m < step->moves.count; m++)
                must_push(&steps.at[0].moves, step->moves.at[m]);
        }
    }
    EACH_IN (p, parts)
        append_additions(&steps, &parts->at[p]);
    finish_steps(o, parts, &steps);
    return steps;
}

static struct fleet_steps simplest_steps(struct optimizer *o, const struct fleet_parts *parts)
{
    struct fleet_steps steps = join_parts(o, parts, true);
    struct fleet_steps strict = join_parts(o, parts, false);
    bool is_loose = steps.count < strict.count && play_proves_first_step(o->sim, &steps);
    steps_free(is_loose ? &strict : &steps);
    return is_loose ? steps : strict;
}

/* Returns whether the steps hold. If not, it sets the `why_kept` of the nodes that are to blame. */
static bool check_steps(struct optimizer *o, const struct fleet_steps *steps)
{
    if (!optimizer_check_limits(o, steps))
        return false;
    uint64_t *blamed = must_array(o->sim->cluster->block_count, uint64_t);
    bool holds = !steps->count || play_holds(o->sim, steps, blamed);
    EACH_NODE (node, o->sim->cluster)
        if (bits_has(blamed, node))
            o->nodes[node].why_kept = atom_text(
                o->sim->atoms, "removing it would leave a task without a node in some rerun");
    free(blamed);
    return holds;
}

static void keep_blamed(struct optimizer *o, struct fleet_parts *parts, bool repacks)
{
    EACH_OF (struct fleet_part, part, parts->at, parts->count) {
        for (size_t i = 0; repacks && i < part->removed.count; i++)
            part->is_packed &= optimizer_may_remove(o, part->removed.at[i]);
        part_prune(o, part);
    }
    if (repacks)
        repack_parts(o, parts);
}

/* Returns steps that hold in the reruns, which may be none. */
static struct fleet_steps attempt(struct optimizer *o, bool by_zone)
{
    struct fleet_parts parts = divide(o, by_zone);
    struct fleet_steps steps = {0};
    EACH_NODE (node, o->sim->cluster) {
        o->nodes[node].why_kept = o->nodes[node].minimum;
        o->nodes[node].hint = NULL;
    }
    repack_parts(o, &parts);
    for (int round = 0; round < MAX_ROUNDS && o->sim->status == STOW_OK; round++) {
        limit_moves(o, &parts);
        steps = simplest_steps(o, &parts);
        if (check_steps(o, &steps))
            break;
        steps_free(&steps);
        keep_blamed(o, &parts, round < (is_small(o) ? REPACKING_ROUNDS : 1));
    }
    EACH_OF (struct fleet_part, part, parts.at, parts.count) {
        part_clear(part);
        vec_free(&part->nodes);
    }
    vec_free(&parts);
    return steps;
}

static double price_after(const struct optimizer *o, const struct fleet_steps *steps)
{
    double price = o->plan->price_before + steps_added_price(steps);
    EACH_OF (const struct fleet_step, step, steps->at, steps->count)
        EACH_IN (i, &step->emptied)
            price -= o->nodes[step->emptied.at[i]].price;
    return price;
}

/* Makes the steps of the last attempt the plan's, with the reasons of that attempt. */
static void adopt(struct optimizer *o, struct fleet_steps steps)
{
    struct fleet_plan *plan = o->plan;
    const char *usual =
                   atom_text(o->sim->atoms,
                             o->goal->survival
                                 ? "no cheaper fleet without it was found that survives the losses"
                                 : "no cheaper fleet was found without it"),
               *filled = atom_text(o->sim->atoms, "it takes tasks from the nodes that go");
    steps_free(&plan->steps);
    plan->steps = steps;
    plan->price = price_after(o, &steps);
    plan->known.count = 0;
    bool *is_removed = must_array(o->node_slots, bool),
         *is_filled = must_array(o->node_slots, bool);
    EACH_OF (const struct fleet_step, step, steps.at, steps.count) {
        if (step->uncordoned != NO_NODE)
            is_filled[step->uncordoned] = true;
        EACH_IN (i, &step->emptied)
            is_removed[step->emptied.at[i]] = true;
    }
    EACH_NODE (node, o->sim->cluster) {
        const struct known_node *known = &o->nodes[node];
        const char *why = is_removed[node]  ? NULL
                          : known->obstacle ? known->obstacle
                          : known->why_kept ? known->why_kept
                          : known->hint     ? known->hint
                          : is_filled[node] ? filled
                                            : usual;
        must_push(&plan->known, (struct fleet_node){node, known->price, why});
    }
    free(is_removed);
    free(is_filled);
}

/* Adopts the cheapest steps that survive the losses, if they beat the plan. */
static void search(struct optimizer *o, bool by_zone)
{
    static const double reserves[] = {0, 0.1, 0.2, 0.27, 0.34, 0.42, 0.5, 0.6};
    struct survival *survival = o->goal->survival;
    for (size_t i = 0; i < COUNT_OF(reserves); i++) {
        o->reserve = reserves[i];
        struct fleet_steps steps = attempt(o, by_zone);
        bool is_cheaper = price_after(o, &steps) < o->plan->price * (1 - 1e-9);
        if (is_cheaper ? !survival || play_survives(o->sim, &steps, survival)
                       : !steps.count && !o->plan->steps.count && !i) {
            adopt(o, steps);
            return;
        }
        steps_free(&steps);
        if (!is_cheaper)
            return;
    }
}

static bool has_several_zones(const struct optimizer *o)
{
    const struct known_node *first = NULL;
    EACH_NODE (node, o->sim->cluster) {
        first = first ? first : &o->nodes[node];
        if (o->nodes[node].zone != first->zone)
            return true;
    }
    return false;
}

struct fleet_plan fleet_optimize(struct simulation *sim, const struct fleet_goal *goal)
{
    size_t slots = cluster_slot_count(sim->cluster);
    struct fleet_plan plan = {.has_prices = goal->types.count && goal->types.at[0].price >= 0};
    struct optimizer o = {sim, goal, &plan, must_array(slots, struct known_node), slots};
    scaling_groups_of(sim); /* they must be read before any run */
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = begin_run(&o);
    if (sim->status == STOW_OK && sim->cluster->node_count) {
        optimizer_study_nodes(&o);
        optimizer_keep_minimums(&o);
        optimizer_list_offers(&o);
        notes = notes_mark(sim->notes);
        plan.lower_bound = optimizer_lower_bound(&o);
    }
    run_undo(sim, trial);
    EACH_NODE (node, sim->cluster)
        plan.price_before += o.nodes[node].price;
    adopt(&o, (struct fleet_steps){0});
    if (sim->status == STOW_OK)
        search(&o, true);
    if (sim->status == STOW_OK && is_small(&o) && has_several_zones(&o))
        search(&o, false);
    /* The solver refuses a node that is overcommitted, though the plan may keep it. */
    plan.lower_bound = fmin(plan.lower_bound, plan.price);
    notes_rewind(sim->notes, sim->atoms, notes);
    outcome_free(&o.run);
    vec_free(&o.offers);
    free(o.nodes);
    return plan;
}

void fleet_plan_free(struct fleet_plan *plan)
{
    steps_free(&plan->steps);
    vec_free(&plan->known);
    arena_free(&plan->arena);
}
