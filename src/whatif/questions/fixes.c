/* The search for fixes: which candidates are tried, in which order, and how they are worded. */
#include "whatif/questions/certainty.h"
#include "whatif/questions/recipe.h"

enum {
    MOST_OF_A_KIND = 3,
    MOST_PAIRS = 6,
    DRASTIC_CUT = 4, /* a request that is cut to less than this part makes another task of it */
    /* The search may make this many placements, in no fewer and no more plays than these. */
    WORK = 2000000,
    FEWEST_PLAYS = 60,
    MOST_PLAYS = 2000,
};

static const char *name_list(struct scene *scene, LIST(char) names)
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
    return text_finish(&text, scene->atoms);
}

static void word_uncordon(struct scene *scene, const struct recipe *recipe, struct change_row *row)
{
    struct text commands = {0};
    struct trial trial = trial_begin(scene);
    size_t begin = list_begin(scene->atoms);
    EACH_IN (i, &recipe->uncordoned) {
        list_add(scene->atoms, scene->ops->node_name(scene, recipe->uncordoned.at[i]));
        text_separate(&commands, " && ");
        text_add(&commands, "%s", scene->ops->uncordon(scene, recipe->uncordoned.at[i]));
    }
    row->nodes = list_end(scene->atoms, begin);
    trial_undo(scene, trial);
    row->wording.summary = atom_format(scene->atoms, "Uncordon %s", name_list(scene, row->nodes));
    row->wording.command = text_finish(&commands, scene->atoms);
}

static void word_moves(struct scene *scene, const struct recipe *recipe, struct change_row *row)
{
    struct text text = {0};
    EACH_IN (i, &recipe->shuffle) {
        const struct relocation *move = &recipe->shuffle.at[i];
        struct task_row own = {scene->ops->task_name(scene, move->task),
                               scene->ops->node_name(scene, move->to),
                               .from = scene->ops->node_name(scene, move->from)};
        must_push(&row->moves, own);
        text_add(&text, "%s%s from %s to %s", i ? ", and " : "Move ", own.task, own.from, own.node);
    }
    row->wording.summary = text_finish(&text, scene->atoms);
}

/* The row takes the nodes over. */
static void word_nodes(struct scene *scene, struct recipe *recipe, struct change_row *row)
{
    struct text text = {0};
    const struct new_node_list *added = &recipe->added;
    for (size_t first = 0, end = 0; first < added->count; first = end) {
        const struct node_type *type = added->at[first].type;
        size_t begin = list_begin(scene->atoms);
        for (; end < added->count && added->at[end].type == type; end++)
            if (added->at[end].place)
                list_add_once(scene->atoms, begin, added->at[end].place[0]->value);
        LIST(char) zones = list_end(scene->atoms, begin);
        text_add(&text, "%s %zu node%s like %s", first ? ", and" : "Add", end - first,
                 plural(end - first), type->name);
        EACH_VALUE (r, type->resources)
            text_add(&text, "%s %s %s", r ? " and" : " but with",
                     scene->ops->amount_text(scene, type->resources[r]),
                     scene->cluster->resources.at[type->resources[r].resource]->name);
        if (zones)
            text_add(&text, ", in %s", name_list(scene, zones));
    }
    row->wording.summary = text_finish(&text, scene->atoms);
    row->added = recipe->added;
    row->types = recipe->goal.types;
    recipe->added = (struct new_node_list){0};
    recipe->goal.types = (struct node_type_list){0};
}

static struct change_row word(struct scene *scene, struct recipe *recipe,
                              const struct remedy *remedy)
{
    struct change_row row = {
        remedy->kind, .has_value = remedy->step || remedy->kind == REMEDY_PRIORITY, remedy->value};
    if (remedy->kind == REMEDY_UNCORDON)
        word_uncordon(scene, recipe, &row);
    else if (remedy->kind == REMEDY_MOVE)
        word_moves(scene, recipe, &row);
    else if (remedy->kind == REMEDY_NODES)
        word_nodes(scene, recipe, &row);
    else
        row.wording = scene->ops->word(scene, remedy);
    return row;
}

/* False if its plan rests on something that cannot be told. */
static bool describe(struct kitchen *k, const struct recipe *recipe, struct plan_view *view)
{
    struct scene *scene = k->scene;
    struct notes_mark notes = notes_mark(scene->notes);
    struct trial changed = trial_begin(scene);
    recipe_apply(scene, recipe);
    play_rerun(scene, 0, &k->outcome);
    scene->ops->describe(scene, false, view);
    bool is_settled = k->checks_reruns || outcome_is_certain(scene, &k->outcome);
    play_undo(scene, changed);
    bool is_sure = scene->notes->unknown.count == notes.unknown;
    notes_rewind(scene->notes, scene->atoms, notes);
    view->is_order_dependent = is_sure && !is_settled && recipe_fails_a_rerun(k, recipe);
    size_t own = 0;
    EACH_IN (i, &view->placed) {
        view->placed.at[i].source = NULL;
        if (map_find(&k->is_subject, MAP_KEY(view->placed.at[i].task)))
            view->placed.at[own++] = view->placed.at[i];
    }
    view->placed.count = own;
    return is_sure;
}

/* For a recipe that a rerun breaks: whether a stronger one of its kind might hold. The search for
 * nodes has been through the reruns already. */
static bool can_be_stronger(const struct recipe *recipe)
{
    bool can = false;
    EACH_OF (const struct remedy, r, recipe->remedies, recipe->count)
        can |= r->step || r->kind == REMEDY_UNCORDON;
    return can;
}

/* It is perfected in our own order, and only if a rerun breaks the result, in the reruns too. */
static bool perfect(struct kitchen *k, struct recipe *recipe, struct plan_view *view,
                    struct fixes *out)
{
    const struct recipe raw = *recipe;
    bool works = recipe_perfect(k, recipe) && describe(k, recipe, view);
    if (!works || !view->is_order_dependent || !search_needs_reruns(k->scene))
        return works;
    recipe_free(recipe);
    plan_view_free(view);
    *recipe = raw;
    k->checks_reruns = true;
    works = can_be_stronger(recipe) && recipe_perfect(k, recipe) && describe(k, recipe, view);
    k->checks_reruns = false;
    out->order_dependent += !works;
    return works;
}

/* `second` may be NULL. */
static bool try_recipe(struct kitchen *k, const struct remedy *first, const struct remedy *second,
                       struct fixes *out)
{
    struct recipe recipe = {second ? 2 : 1, {*first, second ? *second : (struct remedy){0}}};
    struct fix fix = {recipe.count};
    bool works = perfect(k, &recipe, &fix.view, out);
    struct trial trial = trial_begin(k->scene);
    for (size_t i = 0; works && i < recipe.count;
         i++) { /* a patch comes on top of the one before */
        fix.changes[i] = word(k->scene, &recipe, &recipe.remedies[i]);
        if (remedy_is_dialects(recipe.remedies[i].kind))
            k->scene->ops->apply(k->scene, &recipe.remedies[i]);
    }
    trial_undo(k->scene, trial);
    fix.is_drastic = !second && first->kind == REMEDY_REQUEST &&
                     recipe.remedies[0].value < first->now / DRASTIC_CUT;
    if (works)
        must_push(&out->found, fix);
    else
        plan_view_free(&fix.view);
    recipe_free(&recipe);
    return works;
}

/* The dialect lists each kind from its best. */
static struct remedy_list list_by_kind(struct scene *scene)
{
    struct remedy_list own = {0}, all = {0};
    scene->ops->list_remedies(scene, &own);
    for (enum remedy_kind kind = 0; kind < REMEDY_KIND_COUNT; kind++) {
        if (!remedy_is_dialects(kind))
            must_push(&all, (struct remedy){kind});
        EACH_IN (i, &own)
            if (own.at[i].kind == kind)
                must_push(&all, own.at[i]);
    }
    vec_free(&own);
    return all;
}

/* A request or a limit at its strongest would hide what a move or a new node must do. */
static bool go_together(const struct remedy *a, const struct remedy *b)
{
    return a->kind < REMEDY_MOVE &&
           (a->kind != REMEDY_REQUEST || (b->kind != REMEDY_MOVE && b->kind != REMEDY_NODES));
}

/* In the order of the more disruptive of the two, up to the remedy `end`. */
static void try_pairs(struct kitchen *k, const struct remedy_list *all, size_t begin, size_t end,
                      struct fixes *out)
{
    uint64_t has_priority = 0; /* by the first of the pair */
    for (size_t j = begin; j < end; j++) {
        bool is_priority = all->at[j].kind == REMEDY_PRIORITY;
        for (size_t i = 0; i < j && out->found.count < MOST_PAIRS; i++)
            if (go_together(&all->at[i], &all->at[j]) && !(is_priority && has_priority & BIT(i)) &&
                try_recipe(k, &all->at[i], &all->at[j], out) && is_priority)
                has_priority |= BIT(i);
    }
}

/* A new node mends almost anything, so it does not count as a single change that is enough. */
static void search(struct kitchen *k, struct fixes *out)
{
    struct remedy_list all = list_by_kind(k->scene);
    size_t found[REMEDY_KIND_COUNT] = {0}, nodes = all.count - 1;
    for (size_t i = 0; i < nodes; i++) {
        enum remedy_kind kind = all.at[i].kind;
        if (found[kind] < (kind == REMEDY_PRIORITY ? 1 : MOST_OF_A_KIND))
            found[kind] += try_recipe(k, &all.at[i], NULL, out);
    }
    if (!out->found.count)
        try_pairs(k, &all, 1, nodes, out);
    k->plays_left += FEWEST_PLAYS;
    if (!try_recipe(k, &all.at[nodes], NULL, out) && !out->found.count)
        try_pairs(k, &all, nodes, all.count, out);
    for (size_t end = out->found.count, i = end; i--;) {
        struct fix fix = out->found.at[i];
        if (fix.is_drastic) {
            memmove(&out->found.at[i], &out->found.at[i + 1], (--end - i) * sizeof fix);
            out->found.at[end] = fix;
        }
    }
    vec_free(&all);
}

/* Returns whether any of them is left out as things are, or strands a victim. */
static bool find_subjects(struct kitchen *k)
{
    struct scene *scene = k->scene;
    struct plan_view view = {0};
    bool is_stuck = false;
    struct trial trial = trial_begin(scene);
    scene->ops->play(scene, &k->outcome);
    k->subjects = scene->ops->subjects(scene);
    EACH (i, k->subjects)
        must_slot(&k->is_subject, k->subjects[i]);
    if (scene->status == STOW_OK)
        scene->ops->describe(scene, false,
                             &view); /* this also notes the doubts that are no fix's */
    EACH (i, k->subjects)
        must_slot(&k->is_blamed, k->subjects[i]);
    EACH_IN (i, &view.evicted)
        if (map_find(&k->is_blamed, MAP_KEY(view.evicted.at[i].preemptor)))
            must_slot(&k->is_blamed, view.evicted.at[i].task);
    EACH_IN (i, &k->outcome.missed) {
        const char *name = k->outcome.missed.at[i].task;
        if (map_find(&k->is_blamed, MAP_KEY(name)))
            is_stuck = true;
        else
            must_slot(&k->excused, name);
    }
    play_undo(scene, trial);
    plan_view_free(&view);
    k->most_stuck = k->excused.count;
    k->reruns = play_rerun_count(scene, outcome_tasks(&k->outcome), TO_SEARCH);
    size_t plays = WORK / (outcome_tasks(&k->outcome) + 1);
    k->plays_left = plays < FEWEST_PLAYS ? FEWEST_PLAYS : plays > MOST_PLAYS ? MOST_PLAYS : plays;
    return is_stuck && scene->status == STOW_OK;
}

struct fixes fixes_find(struct scene *scene)
{
    struct fixes out = {0};
    struct kitchen k = {scene};
    struct notes_mark notes = notes_mark(scene->notes);
    if (find_subjects(&k)) {
        out.tasks = k.subjects;
        search(&k, &out);
    }
    notes_rewind(scene->notes, scene->atoms, notes);
    map_free(&k.is_subject);
    map_free(&k.is_blamed);
    map_free(&k.excused);
    outcome_free(&k.outcome);
    return out;
}

void fixes_free(struct fixes *fixes)
{
    EACH_IN (i, &fixes->found) {
        struct fix *fix = &fixes->found.at[i];
        EACH_OF (struct change_row, row, fix->changes, fix->count) {
            vec_free(&row->moves);
            vec_free(&row->added);
            vec_free(&row->types);
        }
        plan_view_free(&fix->view);
    }
    vec_free(&fixes->found);
}
