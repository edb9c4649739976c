/* Implements the search for fixes: which candidates are tried, in which order, and how they are
 * described. */
#include "base/core/bits.h"
#include "whatif/questions/fix_candidate.h"
#include "whatif/questions/order_proofs.h"
#include "whatif/questions/pools.h"

enum {
    MAX_FIXES_PER_KIND = 3,
    MAX_PAIRS = 6,
    MAX_MOVES_IN_SUMMARY = 2,
    /* Trying a change copies the task's constraints, and there are many more pairs than changes. So
     * of a kind with more than MANY_CHANGES, only the first FEW_CHANGES are tried. */
    MANY_CHANGES = 128,
    FEW_CHANGES = 8,
    /* The search may make about MAX_PLACEMENTS placements, in MIN_RUNS to MAX_RUNS runs. */
    MAX_PLACEMENTS = 2000000,
    MIN_RUNS = 60,
    MAX_RUNS = 2000,
};

/* Returns the names as "a, b and c". After the first three, it only counts the rest. */
static const char *name_list(struct simulation *sim, LIST(char) names)
{
    struct text text = {0};
    EACH (i, names)
        if (i < 3)
            text_add(&text, "%s%s",
                     !i                           ? ""
                     : i + 1 == list_count(names) ? " and "
                                                  : ", ",
                     names[i]);
    if (list_count(names) > 3)
        text_add(&text, " and %zu more", list_count(names) - 3);
    return text_finish(&text, sim->atoms);
}

static void describe_uncordon(struct simulation *sim, const struct fix_candidate *candidate,
                              struct change_row *row)
{
    struct text commands = {0};
    struct trial trial = trial_begin(sim);
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, &candidate->uncordoned) {
        list_add(sim->atoms, sim->ops->node_name(sim, candidate->uncordoned.at[i]));
        text_separate(&commands, " && ");
        text_add(&commands, "%s", sim->ops->fixes->uncordon(sim, candidate->uncordoned.at[i]));
    }
    row->nodes = list_end(sim->atoms, begin);
    trial_undo(sim, trial);
    row->text.summary = atom_format(sim->atoms, "Uncordon %s", name_list(sim, row->nodes));
    row->text.command = text_finish(&commands, sim->atoms);
}

static void describe_move_steps(struct simulation *sim, const struct relocations *found,
                                struct change_row *row)
{
    struct move_commands commands =
        sim->ops->fixes->move_commands(sim, &found->moves, &found->cordoned);
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, &found->cordoned)
        list_add(sim->atoms, sim->ops->node_name(sim, found->cordoned.at[i]));
    row->cordoned = list_end(sim->atoms, begin);
    EACH_IN (i, &row->moves)
        list_add(sim->atoms, row->moves.at[i].task);
    const char *tasks = name_list(sim, list_end(sim->atoms, begin));
    const char *nodes = name_list(sim, row->cordoned);
    const struct change_step steps[] = {
        {atom_format(sim->atoms, "Cordon %s", nodes), commands.cordon},
        {atom_format(sim->atoms, "Evict %s", tasks), commands.evict},
        {"Wait until each replacement has a node"},
        {atom_format(sim->atoms, "Uncordon %s", nodes), commands.uncordon},
    };
    EACH_OF (const struct change_step, step, steps, COUNT_OF(steps))
        must_push(&row->steps, *step);
}

static void describe_moves(struct simulation *sim, const struct relocations *found,
                           struct change_row *row)
{
    struct text text = {0};
    size_t count = found->moves.count, begin = list_begin(sim->atoms);
    EACH_OF (const struct relocation, move, found->moves.at, count) {
        struct task_row move_row = {sim->ops->task_name(sim, move->task),
                                    sim->ops->node_name(sim, move->to),
                                    .from = sim->ops->node_name(sim, move->from)};
        if (count <= MAX_MOVES_IN_SUMMARY)
            text_add(&text, "%s%s from %s to %s", row->moves.count ? ", and " : "Move ",
                     move_row.task, move_row.from, move_row.node);
        must_push(&row->moves, move_row);
        list_add(sim->atoms, move_row.from);
    }
    LIST(char) sources = list_end_distinct(sim->atoms, begin);
    if (count > MAX_MOVES_IN_SUMMARY)
        text_add(&text, "Make %zu moves, from %s", count, name_list(sim, sources));
    row->text.summary = text_finish(&text, sim->atoms);
    row->moves_at_least = found->at_least;
    describe_move_steps(sim, found, row);
}

/* Appends a text such as "3 m6i.xlarge nodes to the pool general", or "3 nodes like n1". */
static void add_new_nodes(struct text *text, struct simulation *sim, const struct node_type *type,
                          size_t count)
{
    struct node_identity identity = node_type_identify(sim, type);
    bool is_identified = node_type_is_identified(sim, type);
    text_add(text, "%zu %s%snode%s", count, identity.instance_type ? identity.instance_type : "",
             identity.instance_type ? " " : "", plural(count));
    if (!is_identified)
        text_add(text, " like %s", type->name);
    EACH_AMOUNT (r, type->resources)
        text_add(text, "%s %s %s",
                 r               ? " and"
                 : is_identified ? " with"
                                 : " but with",
                 sim->ops->amount_text(sim, type->resources[r]),
                 sim->cluster->resources.at[type->resources[r].resource]->name);
    if (identity.pool)
        text_add(text, " to the pool %s", identity.pool);
}

/* Describes the nodes to add. The row takes over the candidate's lists of nodes and types. */
static void describe_nodes(struct simulation *sim, struct fix_candidate *candidate,
                           struct change_row *row)
{
    struct text text = {0};
    const struct new_node_list *added = &candidate->added;
    for (size_t first = 0, end = 0; first < added->count; first = end) {
        const struct node_type *type = added->at[first].type;
        size_t begin = list_begin(sim->atoms);
        for (; end < added->count && added->at[end].type == type; end++)
            if (added->at[end].location)
                list_add_once(sim->atoms, begin, added->at[end].location[0]->value);
        LIST(char) zones = list_end(sim->atoms, begin);
        text_add(&text, first ? ", and " : "Add ");
        add_new_nodes(&text, sim, type, end - first);
        if (zones)
            text_add(&text, ", in %s", name_list(sim, zones));
    }
    row->text.summary = text_finish(&text, sim->atoms);
    row->added = candidate->added;
    row->types = candidate->goal.types;
    candidate->added = (struct new_node_list){0};
    candidate->goal.types = (struct node_type_list){0};
}

static struct change_row describe_change(struct simulation *sim, struct fix_candidate *candidate,
                                         const struct fix_change *change)
{
    struct change_row row = {
        change->kind, .has_value = change->step || change->kind == FIX_PRIORITY, change->value};
    if (change->kind == FIX_UNCORDON)
        describe_uncordon(sim, candidate, &row);
    else if (change->kind == FIX_MOVE)
        describe_moves(sim, &candidate->moves, &row);
    else if (change->kind == FIX_NODES)
        describe_nodes(sim, candidate, &row);
    else
        row.text = sim->ops->fixes->describe_change(sim, change);
    return row;
}

/* Describes the plan with the candidate applied. Returns false if the candidate raises a new
 * doubt. */
static bool describe_plan(struct fix_search *s, const struct fix_candidate *candidate,
                          struct plan_view *view)
{
    struct simulation *sim = s->sim;
    struct notes_mark notes = notes_mark(sim->notes);
    struct trial trial = trial_begin(sim);
    fix_candidate_apply(sim, candidate);
    run_in_order(sim, 0, &s->outcome);
    sim->ops->run->describe(sim, false, view);
    bool needs_no_reruns = s->checks_reruns || outcome_always_succeeds(sim, &s->outcome);
    run_undo(sim, trial);
    bool adds_no_doubt = sim->notes->doubts.count == notes.doubts;
    notes_rewind(sim->notes, sim->atoms, notes);
    view->is_order_dependent =
        adds_no_doubt && !needs_no_reruns && fix_candidate_fails_a_rerun(s, candidate);
    size_t kept = 0;
    EACH_IN (i, &view->placed) {
        view->placed.at[i].source = NULL;
        if (map_find(&s->target_set, MAP_KEY(view->placed.at[i].task)))
            view->placed.at[kept++] = view->placed.at[i];
    }
    view->placed.count = kept;
    return adds_no_doubt;
}

/* Returns whether a candidate that fails in some rerun has a stronger form that might not. The
 * search for new nodes has already been through the reruns. */
static bool can_be_stronger(const struct fix_candidate *candidate)
{
    bool can = false;
    EACH_OF (const struct fix_change, change, candidate->changes, candidate->count)
        can |= change->step || change->kind == FIX_UNCORDON;
    return can;
}

/* Refines the candidate in the default order, and returns whether it works. Only if the result
 * fails in some rerun is it refined again, with reruns at every step. */
static bool refine_and_describe(struct fix_search *s, struct fix_candidate *candidate,
                                struct plan_view *view, struct fixes *out)
{
    const struct fix_candidate raw = *candidate;
    bool works = fix_candidate_refine(s, candidate) && describe_plan(s, candidate, view);
    if (!works || !view->is_order_dependent || !search_needs_reruns(s->sim))
        return works;
    fix_candidate_free(candidate);
    plan_view_free(view);
    *candidate = raw;
    s->checks_reruns = true;
    works = can_be_stronger(candidate) && fix_candidate_refine(s, candidate) &&
            describe_plan(s, candidate, view);
    s->checks_reruns = false;
    out->order_dependent += !works;
    return works;
}

/* A program seldom runs well on less than half of what its owner asked for. */
static int drastic_percent(const struct fix_candidate *candidate)
{
    int most = 0;
    EACH_OF (const struct fix_change, change, candidate->changes, candidate->count) {
        int64_t cut = change->current - change->value;
        int percent = fix_kind_asks_for_less(change->kind) && cut > change->value
                          ? (int)((wide)cut * 100 / change->current)
                          : 0;
        most = percent > most ? percent : most;
    }
    return most;
}

/* Tries one change, or a pair if `second` is not NULL. Adds the fix to `out` and returns true if it
 * works. */
static bool try_candidate(struct fix_search *s, const struct fix_change *first,
                          const struct fix_change *second, struct fixes *out)
{
    struct fix_candidate candidate = {second ? 2 : 1,
                                      {*first, second ? *second : (struct fix_change){0}}};
    struct fix fix = {candidate.count};
    bool works = refine_and_describe(s, &candidate, &fix.view, out);
    struct trial trial = trial_begin(s->sim);
    /* Each patch applies on top of the one before. */
    for (size_t i = 0; works && i < candidate.count; i++) {
        fix.changes[i] = describe_change(s->sim, &candidate, &candidate.changes[i]);
        if (fix_kind_is_frontend_specific(candidate.changes[i].kind))
            s->sim->ops->fixes->apply_change(s->sim, &candidate.changes[i]);
    }
    trial_undo(s->sim, trial);
    fix.drastic_percent = works ? drastic_percent(&candidate) : 0;
    if (works)
        must_push(&out->found, fix);
    else
        plan_view_free(&fix.view);
    fix_candidate_free(&candidate);
    return works;
}

/* Returns all the changes to try, in the order of their kinds. The frontend lists each kind from
 * its best. */
static struct fix_change_list list_by_kind(struct simulation *sim)
{
    struct fix_change_list from_frontend = {0}, all = {0};
    sim->ops->fixes->list_changes(sim, &from_frontend);
    for (enum fix_kind kind = 0; kind < FIX_KIND_COUNT; kind++) {
        size_t begin = all.count;
        if (!fix_kind_is_frontend_specific(kind))
            must_push(&all, (struct fix_change){kind});
        EACH_IN (i, &from_frontend)
            if (from_frontend.at[i].kind == kind)
                must_push(&all, from_frontend.at[i]);
        if (all.count - begin > MANY_CHANGES)
            all.count = begin + FEW_CHANGES;
    }
    vec_free(&from_frontend);
    return all;
}

/* Returns whether two changes may form one fix. A request is not paired with a move or a new node,
 * since at its lowest it would hide how much room those must make. Nor are fewer replicas paired
 * with anything, for the same reason. */
static bool can_be_paired(const struct fix_change *a, const struct fix_change *b)
{
    return a->kind < FIX_REPLICAS && b->kind != FIX_REPLICAS &&
           (!fix_kind_asks_for_less(a->kind) || (b->kind != FIX_MOVE && b->kind != FIX_NODES));
}

/* Tries the pairs whose more disruptive change is from `begin` up to `end`, in the order of that
 * change. */
static void try_pairs(struct fix_search *s, const struct fix_change_list *all, size_t begin,
                      size_t end, struct fixes *out)
{
    /* Whether each change already works when paired with some priority. */
    bool *has_priority = must_array(end, bool);
    for (size_t j = begin; j < end; j++) {
        bool is_priority = all->at[j].kind == FIX_PRIORITY;
        for (size_t i = 0; i < j && out->found.count < MAX_PAIRS; i++)
            if (can_be_paired(&all->at[i], &all->at[j]) && !(is_priority && has_priority[i]) &&
                try_candidate(s, &all->at[i], &all->at[j], out) && is_priority)
                has_priority[i] = true;
    }
    free(has_priority);
}

/* Tries single changes, and then pairs if none works. Adding nodes fixes almost anything, so it is
 * tried last and does not prevent the search for pairs. */
static void search(struct fix_search *s, struct fixes *out)
{
    struct fix_change_list all = list_by_kind(s->sim);
    size_t found[FIX_KIND_COUNT] = {0}, add_nodes_index = all.count - 1;
    for (size_t i = 0; i < add_nodes_index; i++) {
        enum fix_kind kind = all.at[i].kind;
        if (found[kind] < (kind == FIX_PRIORITY ? 1 : MAX_FIXES_PER_KIND))
            found[kind] += try_candidate(s, &all.at[i], NULL, out);
    }
    if (!out->found.count)
        try_pairs(s, &all, 1, add_nodes_index, out);
    s->runs_left += MIN_RUNS;
    if (!try_candidate(s, &all.at[add_nodes_index], NULL, out) && !out->found.count)
        try_pairs(s, &all, add_nodes_index, all.count, out);
    /* Move the drastic fixes to the end, keeping their order. */
    for (size_t end = out->found.count, i = end; i--;) {
        struct fix fix = out->found.at[i];
        if (fix.drastic_percent) {
            memmove(&out->found.at[i], &out->found.at[i + 1], (--end - i) * sizeof fix);
            out->found.at[end] = fix;
        }
    }
    vec_free(&all);
}

/* Makes a run with no fix, to find the targets and the other tasks that are stuck. Returns whether
 * a target is unplaced, or evicts a task that then is. */
static bool find_targets(struct fix_search *s)
{
    struct simulation *sim = s->sim;
    struct plan_view view = {0};
    bool is_stuck = false;
    struct trial trial = trial_begin(sim);
    sim->ops->run->place_all(sim, &s->outcome);
    s->targets = sim->ops->fixes->list_targets(sim);
    EACH (i, s->targets)
        must_slot(&s->target_set, s->targets[i]);
    /* This also notes the doubts that exist without any fix, so that no fix is blamed for them. */
    if (sim->status == STOW_OK)
        sim->ops->run->describe(sim, false, &view);
    EACH (i, s->targets)
        must_slot(&s->targets_and_victims, s->targets[i]);
    EACH_IN (i, &view.evicted)
        if (map_find(&s->targets_and_victims, MAP_KEY(view.evicted.at[i].preemptor)))
            must_slot(&s->targets_and_victims, view.evicted.at[i].task);
    EACH_IN (i, &s->outcome.unplaced) {
        const char *name = s->outcome.unplaced.at[i].task;
        if (map_find(&s->targets_and_victims, MAP_KEY(name)))
            is_stuck = true;
        else
            must_slot(&s->already_stuck, name);
    }
    run_undo(sim, trial);
    plan_view_free(&view);
    s->max_stuck = s->already_stuck.count;
    s->reruns = run_rerun_count(sim, outcome_tasks(&s->outcome), RERUNS_FOR_SEARCH);
    size_t runs = MAX_PLACEMENTS / (outcome_tasks(&s->outcome) + 1);
    s->runs_left = runs < MIN_RUNS ? MIN_RUNS : runs > MAX_RUNS ? MAX_RUNS : runs;
    return is_stuck && sim->status == STOW_OK;
}

struct fixes fixes_find(struct simulation *sim)
{
    struct fixes out = {0};
    struct fix_search s = {sim};
    struct notes_mark notes = notes_mark(sim->notes);
    if (find_targets(&s)) {
        out.tasks = s.targets;
        search(&s, &out);
    }
    notes_rewind(sim->notes, sim->atoms, notes);
    map_free(&s.target_set);
    map_free(&s.targets_and_victims);
    map_free(&s.already_stuck);
    outcome_free(&s.outcome);
    return out;
}

void fixes_free(struct fixes *fixes)
{
    EACH_IN (i, &fixes->found) {
        struct fix *fix = &fixes->found.at[i];
        EACH_OF (struct change_row, row, fix->changes, fix->count) {
            vec_free(&row->moves);
            vec_free(&row->steps);
            vec_free(&row->added);
            vec_free(&row->types);
        }
        plan_view_free(&fix->view);
    }
    vec_free(&fixes->found);
}
