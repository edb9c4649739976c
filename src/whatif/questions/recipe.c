/* A play is dear and most candidates are hopeless, so each is first tried on a probe alone. */
#include "whatif/questions/recipe.h"

#include "sched/engine/verdict.h"
#include "sched/preempt/preempt.h"
#include "whatif/questions/certainty.h"

enum {
    KINDS_TRIED = 3, /* of node */
    FRACTIONS = 64,
};

static bool has(const struct recipe *recipe, enum remedy_kind kind)
{
    return recipe->remedies[0].kind == kind || recipe->remedies[recipe->count - 1].kind == kind;
}

bool recipe_apply(struct scene *scene, const struct recipe *recipe)
{
    bool is_valid = true;
    EACH_OF (const struct remedy, r, recipe->remedies, recipe->count)
        if (remedy_is_dialects(r->kind))
            is_valid &= scene->ops->apply(scene, r);
    EACH_IN (i, &recipe->uncordoned)
        scene->ops->uncordon(scene, recipe->uncordoned.at[i]);
    is_valid &= shuffle_apply(scene, &recipe->shuffle);
    struct node_list added = size_add_nodes(scene, &recipe->added);
    vec_free(&added);
    return is_valid;
}

enum prospect {
    HOPELESS,
    BY_EVICTING,
    FITS,
};

static enum prospect prospect_of(struct scene *scene, const struct recipe *recipe)
{
    struct cluster *cluster = scene->cluster;
    struct trial trial = trial_begin(scene);
    enum prospect prospect = HOPELESS;
    if (recipe_apply(scene, recipe) && cluster->node_count) {
        task_id probe = scene->ops->probe(scene);
        const struct shape *shape = scene_shape(scene, probe);
        uint64_t *curable = must_array(cluster->block_count, uint64_t);
        if (shape_room(cluster, shape, 1))
            prospect = FITS;
        else if (cluster->lowest_priority < shape->spec->priority || has(recipe, REMEDY_MOVE))
            must_succeed(verdict_tally(cluster, shape, probe, NULL, curable));
        for (node_id block = 0; !prospect && block < cluster->block_count; block++)
            prospect = curable[block] ? BY_EVICTING : HOPELESS;
        free(curable);
    }
    trial_undo(scene, trial);
    return prospect;
}

static bool probe_fits(struct kitchen *k, const struct recipe *recipe)
{
    return prospect_of(k->scene, recipe) == FITS;
}

static bool misses_only_the_excused(const struct kitchen *k)
{
    EACH_IN (i, &k->outcome.missed)
        if (!map_find(&k->excused, MAP_KEY(k->outcome.missed.at[i].task)))
            return false;
    return true;
}

static bool note_bystanders(void *context, size_t rerun)
{
    struct kitchen *k = context;
    struct trial trial = trial_begin(k->scene);
    play_rerun(k->scene, rerun, &k->outcome);
    size_t count = 0;
    EACH_IN (i, &k->outcome.missed)
        count += !map_find(&k->is_blamed, MAP_KEY(k->outcome.missed.at[i].task));
    k->most_stuck = count > k->most_stuck ? count : k->most_stuck;
    play_undo(k->scene, trial);
    return false;
}

struct retrial {
    struct kitchen *k;
    const struct recipe *recipe;
};

/* Other tasks may take turns at being left out, as many of them as in some rerun without the fix.
 */
static bool fails_in(void *context, size_t rerun)
{
    struct retrial *r = context;
    struct kitchen *k = r->k;
    struct trial trial = trial_begin(k->scene);
    recipe_apply(k->scene, r->recipe);
    play_rerun(k->scene, rerun, &k->outcome);
    play_undo(k->scene, trial);
    size_t stuck = k->outcome.missed.count;
    EACH_IN (i, &k->outcome.missed)
        if (map_find(&k->is_subject, MAP_KEY(k->outcome.missed.at[i].task)))
            return true;
    if (stuck > k->most_stuck && !k->knows_most_stuck) {
        k->knows_most_stuck = true;
        rerun_find(k->scene, k->reruns, note_bystanders, k);
    }
    return stuck > k->most_stuck;
}

/* `*is_certain` is optional. */
static bool works_in_our_order(struct kitchen *k, const struct recipe *recipe, bool *is_certain)
{
    struct trial trial = trial_begin(k->scene);
    bool is_valid = recipe_apply(k->scene, recipe);
    if (is_valid)
        play_rerun(k->scene, 0, &k->outcome);
    is_valid = is_valid && misses_only_the_excused(k);
    if (is_valid && is_certain)
        *is_certain = outcome_is_certain(k->scene, &k->outcome);
    play_undo(k->scene, trial);
    return is_valid;
}

bool recipe_fails_a_rerun(struct kitchen *k, const struct recipe *recipe)
{
    struct retrial retrial = {k, recipe};
    if (k->last_to_fail && fails_in(&retrial, k->last_to_fail))
        return true;
    size_t rerun = rerun_find(k->scene, k->reruns, fails_in, &retrial);
    k->last_to_fail = rerun ? rerun : k->last_to_fail;
    return rerun;
}

static bool works(struct kitchen *k, const struct recipe *recipe)
{
    bool is_certain = true;
    if (!k->plays_left)
        return false;
    k->plays_left--;
    return works_in_our_order(k, recipe, k->checks_reruns ? &is_certain : NULL) &&
           (is_certain || !recipe_fails_a_rerun(k, recipe));
}

typedef bool recipe_test(struct kitchen *k, const struct recipe *recipe);

/* The multiple of its step that is `part` of `whole` of the way from `from` to what it is now. */
static int64_t part_way(const struct remedy *remedy, int64_t from, int64_t part, int64_t whole)
{
    if (!part) /* `whole` may be 0 too */
        return from;
    int64_t value = from + (int64_t)((wide)(remedy->now - from) * part / whole);
    return value - value % remedy->step;
}

/* Eases those of the set `which` by one fraction of the way, the greatest that passes. */
static void ease_by_fraction(struct kitchen *k, struct recipe *recipe, uint64_t which,
                             int64_t whole, recipe_test *passes)
{
    const int64_t from[] = {recipe->remedies[0].value, recipe->remedies[1].value};
    int64_t low = 0, high = whole;
    for (bool is_found = false; !is_found;) {
        is_found = high - low <= 1;
        int64_t part = is_found ? low : low + (high - low) / 2;
        EACH_BIT (i, which)
            recipe->remedies[i].value = part_way(&recipe->remedies[i], from[i], part, whole);
        if (!is_found)
            *(passes(k, recipe) ? &low : &high) = part;
    }
}

/* It passes as it is. Two are first eased together, or the first would take all the slack. */
static void ease(struct kitchen *k, struct recipe *recipe, uint64_t which, recipe_test *passes)
{
    if (bits_count(which) > 1)
        ease_by_fraction(k, recipe, which, FRACTIONS, passes);
    EACH_BIT (i, which) {
        const struct remedy *remedy = &recipe->remedies[i];
        int64_t way = llabs(remedy->now - remedy->value);
        ease_by_fraction(k, recipe, BIT(i), way / remedy->step + (way % remedy->step != 0), passes);
    }
}

static uint64_t those_with_steps(const struct recipe *recipe, enum remedy_kind only)
{
    uint64_t set = 0;
    for (size_t i = 0; i < recipe->count; i++)
        if (recipe->remedies[i].step &&
            (only == REMEDY_KIND_COUNT || recipe->remedies[i].kind == only))
            set |= BIT(i);
    return set;
}

static bool tune(struct kitchen *k, struct recipe *recipe, enum prospect prospect)
{
    uint64_t unsettled = those_with_steps(recipe, REMEDY_KIND_COUNT),
             requests = those_with_steps(recipe, REMEDY_REQUEST);
    if (!works(k, recipe))
        return false;
    /* What the probe alone allows is usually the answer, and then one play shows it. */
    if (requests && prospect == FITS && !has(recipe, REMEDY_PRIORITY)) {
        struct recipe milder = *recipe;
        ease(k, &milder, requests, probe_fits);
        bool is_settled = works(k, &milder);
        EACH_BIT (i, requests)
            *(is_settled ? &recipe->remedies[i].value : &recipe->remedies[i].now) =
                milder.remedies[i].value;
        unsettled &= is_settled ? ~requests : UINT64_MAX;
    }
    ease(k, recipe, unsettled, works);
    return true;
}

/* All are uncordoned at first. Those that a play leaves unused are dropped, then the last few. */
static void uncordon_fewer(struct kitchen *k, struct recipe *recipe)
{
    struct scene *scene = k->scene;
    struct node_list *nodes = &recipe->uncordoned;
    struct recipe fewer = *recipe;
    uint64_t *used = must_array(scene->cluster->block_count, uint64_t);
    struct trial trial = trial_begin(scene);
    recipe_apply(scene, recipe);
    scene->ops->play(scene, &k->outcome);
    EACH_IN (i, &k->outcome.placed)
        bits_add(used, task_at(scene->cluster, k->outcome.placed.at[i])->node);
    trial_undo(scene, trial);
    fewer.uncordoned = (struct node_list){0};
    EACH_IN (i, nodes)
        if (bits_has(used, nodes->at[i]))
            must_push(&fewer.uncordoned, nodes->at[i]);
    bool is_enough = fewer.uncordoned.count < nodes->count && works(k, &fewer);
    vec_free(is_enough ? nodes : &fewer.uncordoned);
    *nodes = is_enough ? fewer.uncordoned : *nodes;
    for (is_enough = true; is_enough && nodes->count > 1; nodes->count += !is_enough) {
        nodes->count--;
        is_enough = works(k, recipe);
    }
    free(used);
}

static bool find_details(struct kitchen *k, struct recipe *recipe)
{
    struct scene *scene = k->scene;
    struct trial trial = trial_begin(scene);
    bool is_found = recipe_apply(scene, recipe);
    if (is_found && has(recipe, REMEDY_MOVE)) {
        recipe->shuffle = shuffle_find(scene, list_count(k->subjects));
        is_found = recipe->shuffle.count;
    } else if (is_found) {
        recipe->goal = (struct size_goal){
            .most_types = KINDS_TRIED, true, &k->excused, .is_all_or_nothing = true};
        struct sizing sizing = size_search(scene, &recipe->goal);
        recipe->added = sizing.nodes;
        is_found = sizing.nodes.count && !sizing.left;
    }
    trial_undo(scene, trial);
    return is_found;
}

bool recipe_perfect(struct kitchen *k, struct recipe *recipe)
{
    struct scene *scene = k->scene;
    EACH_NODE(node, scene->cluster)
    {
        if (has(recipe, REMEDY_UNCORDON) && scene->ops->is_cordoned(scene, node))
            must_push(&recipe->uncordoned, node);
    }
    if (has(recipe, REMEDY_UNCORDON) && !recipe->uncordoned.count)
        return false;
    enum prospect prospect = has(recipe, REMEDY_NODES) ? BY_EVICTING : prospect_of(scene, recipe);
    if (!prospect || !k->plays_left ||
        ((has(recipe, REMEDY_MOVE) || has(recipe, REMEDY_NODES)) && !find_details(k, recipe)) ||
        !tune(k, recipe, prospect))
        return false;
    if (recipe->uncordoned.count > 1)
        uncordon_fewer(k, recipe);
    return true;
}

void recipe_free(struct recipe *recipe)
{
    vec_free(&recipe->uncordoned);
    vec_free(&recipe->goal.types);
    vec_free(&recipe->added);
}
