/* Judges each group by the best node that it might have. A sample node goes into the engine in each
 * location, and the filters that reject it are sorted into those that another type or other labels
 * could satisfy, and those that nothing could. */
#include "whatif/groups/no_growth.h"

#include "sched/plugins/clauses.h"
#include "whatif/groups/offer.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/node_needs.h"
#include "whatif/questions/trial.h"

enum {
    MAX_HINTS = 3,
    MAX_SAMPLE_TYPES = 8,
};

/* What the nodes of a group could do for a task, from the worst to the best. */
enum prospect {
    NEVER_FITS,
    REFUSED_BY_AUTOSCALER,
    NEEDS_OTHER_SIZE,
    NEEDS_MORE_VOLUMES, /* than a limit that was only taken from nodes of other types */
    NEEDS_OTHER_LABELS,
    FITS,
};

struct sampling {
    enum prospect prospect;
    const struct group_type *type; /* the first that has this prospect */
    const char *refusal;           /* with REFUSED_BY_AUTOSCALER */
    const char *unlisted_key;      /* that the task selects by, and the catalogue lacks, or NULL */
};

#define UNKNOWN_ATTACH_LIMIT "the input does not show how many volumes its new nodes can attach"

static bool has_known_attach_limit(const struct group_type *type)
{
    return type->node.like != NO_NODE && !type->node.instance;
}

static enum prospect judge_filters(struct simulation *sim, struct offer offer, task_id task,
                                   node_id node)
{
    const struct node_def *def = sim->cluster->nodes[node].def;
    enum prospect if_over_attach_limit =
        has_known_attach_limit(offer.type) ? NEEDS_OTHER_SIZE : NEEDS_MORE_VOLUMES;
    offer.type = &(struct group_type){.labels = def->labels};
    EACH (i, def->labels) /* its host name is not open either */
        if (def->labels[i]->value == def->name)
            offer.location =
                list_join(sim->atoms, offer.location, list_of_one(sim->atoms, def->labels[i]));
    const struct task_class *class = simulation_task_class(sim, task);
    struct node_block block = {sim->cluster, &node, 0, 1};
    enum prospect worst = FITS;
    for (size_t i = 0; i < class->filter_count && worst != NEVER_FITS; i++) {
        const struct filter *f = &class->filters[i];
        if (f->test(f, &block, 1))
            continue;
        bool is_of_size =
            f->is_request || f->reason == REASON_DEVICES || f->reason == REASON_DEVICES_UNDECIDED;
        enum prospect own = is_of_size                         ? NEEDS_OTHER_SIZE
                            : f->reason == REASON_ATTACH_LIMIT ? if_over_attach_limit
                            : f->matcher && offer_may_match(sim, offer, f->matcher, true)
                                ? NEEDS_OTHER_LABELS
                                : NEVER_FITS;
        worst = own < worst ? own : worst;
        if (f->reason == REASON_SPREAD_KEY) /* the spread's count cannot be read without the key */
            i++;
    }
    return worst;
}

static void sample(struct simulation *sim, struct offer offer, task_id task, bool is_known,
                   struct sampling *best)
{
    if (best->prospect == FITS || !offer_is_available(sim, offer))
        return;
    struct trial trial = trial_begin(sim);
    node_id node = offer_add(sim, offer, NULL);
    struct sampling own = {judge_filters(sim, offer, task, node), offer.type};
    own.unlisted_key = offer_find_unlisted_key(sim, offer, task_selectors(sim, task));
    is_known &= !own.unlisted_key;
    if (own.prospect != NEVER_FITS)
        own.refusal = sim->groups->ops->object_to_node(sim, offer.group, task, node);
    trial_undo(sim, trial);
    own.prospect = own.refusal                         ? REFUSED_BY_AUTOSCALER
                   : own.prospect == FITS && !is_known ? NEEDS_OTHER_LABELS
                                                       : own.prospect;
    *best = own.prospect > best->prospect ? own : *best;
}

static void sample_type(struct simulation *sim, const struct scaling_group *group,
                        const struct group_type *type, task_id task, struct sampling *best)
{
    EACH_IN (i, &group->locations)
        sample(sim, (struct offer){group, type, group->locations.at[i]}, task, true, best);
    EACH_IN (i, &group->possible_locations)
        sample(sim, (struct offer){group, type, group->possible_locations.at[i]}, task, false,
               best);
}

static bool may_suit(const struct simulation *sim, const struct scaling_group *group,
                     const struct group_type *type, const matcher *matchers)
{
    EACH_IN (l, &group->locations) {
        bool suits = true;
        for (size_t i = 0; matchers && i < list_count(matchers); i++)
            suits =
                suits && offer_may_match(sim, (struct offer){group, type, group->locations.at[l]},
                                         matchers[i], false);
        if (suits)
            return true;
    }
    return false;
}

/* Samples the cheapest of the types that may hold the task, and then the largest, in case
 * DaemonSets leave too little of those. `blank` stands for a type that is not known. It has no
 * resources. */
static struct sampling sample_group(struct simulation *sim, const struct scaling_group *group,
                                    const struct group_type *blank, task_id task)
{
    struct sampling best = {NEVER_FITS};
    const struct group_type *largest = NULL, *too_small = NULL;
    const matcher *matchers =
        sim->cluster->node_count ? node_needs_of(sim->cluster, task).matchers : NULL;
    size_t sampled = 0;
    EACH_IN (i, &group->types) {
        const struct group_type *type = group->types.at[i];
        if (!may_suit(sim, group, type, matchers))
            continue;
        if (!group_type_covers(type, task_spec(sim->cluster, task)->requests))
            too_small = type;
        else if (sampled++ < MAX_SAMPLE_TYPES)
            sample_type(sim, group, type, task, &best);
        else if (!largest || type->size > largest->size)
            largest = type;
    }
    const struct group_type *last = sampled              ? largest
                                    : too_small          ? too_small
                                    : group->types.count ? group->types.at[0]
                                                         : blank;
    if (last)
        sample_type(sim, group, last, task, &best);
    return best;
}

/* Returns the least that the limits are charged for a node of any type that holds the task. A node
 * has whole cores, and keeps part of one for itself. */
static const struct amount *least_capacity(struct simulation *sim, task_id task)
{
    const struct amount *requests = task_spec(sim->cluster, task)->requests;
    VEC(struct amount) least = {0};
    EACH_IN (r, &sim->cluster->resources) {
        int64_t value = amounts_value(requests, (int64_t)r);
        if (text_is(sim->cluster->resources.at[r]->name, "cpu") && value < INT64_MAX - 1000)
            value = value / 1000 * 1000 + 1000;
        if (value)
            must_push(&least, (struct amount){(int64_t)r, value});
    }
    const struct amount *made = amounts_make(sim->atoms, least.at, least.count);
    vec_free(&least);
    return made;
}

struct finding_of_group {
    struct objection objection;
    bool is_close; /* its nodes would do */
    bool is_limit;
};

/* Returns whether a node that the group has added is full by an attach limit that may be too low.
 */
static bool may_attach_more(struct simulation *sim, const struct scaling_group *group, task_id task)
{
    if (!spec_clause(task_spec(sim->cluster, task), CLAUSE_ATTACHMENTS))
        return false;
    EACH_OF (const struct added_node, added, sim->added.at, sim->added.count) {
        node_id node = node_find(sim->cluster, added->name);
        if (added->group == group && node != NO_NODE &&
            judge_filters(sim, (struct offer){group, added->type, added->location}, task, node) ==
                NEEDS_MORE_VOLUMES)
            return true;
    }
    return false;
}

static struct finding_of_group limit_finding(struct simulation *sim,
                                             const struct scaling_group *group, task_id task,
                                             const char *limit)
{
    if (may_attach_more(sim, group, task))
        return (struct finding_of_group){
            {atom_format(sim->atoms, "%s, but " UNKNOWN_ATTACH_LIMIT, limit), true}};
    size_t starting = 0;
    EACH_IN (i, &group->members)
        starting += group->members.at[i].is_starting;
    if (starting)
        return (struct finding_of_group){
            {atom_format(sim->atoms, "%s, but is starting %zu node%s that may have room", limit,
                         starting, plural(starting)),
             true}};
    return (struct finding_of_group){{limit}, true, true};
}

/* Says what the input lacks to settle whether the group has a node for the task. */
static const char *describe_unknown_node(struct atoms *atoms, const struct scaling_group *group,
                                         struct sampling best)
{
    if (best.prospect == NEEDS_MORE_VOLUMES)
        return "may add one, but " UNKNOWN_ATTACH_LIMIT;
    if (best.prospect == NEEDS_OTHER_LABELS && best.unlisted_key)
        return atom_format(atoms, "may add one, depending on %s, which the catalogue lacks",
                           best.unlisted_key);
    if (group->types.count && best.prospect == NEEDS_OTHER_LABELS)
        return "may add one in a zone, or with labels, that its nodes do not show";
    if (group->has_all_types)
        return "may add one with resources that the catalogue does not list";
    const char *text = group->types.count
                           ? "may add one of a type that it does not run now"
                           : "may add a node, of a type that the input does not show";
    return group->unlisted_key
               ? atom_format(atoms, "%s; it selects types by %s, which the catalogue lacks", text,
                             group->unlisted_key)
           : group->picks_nodes && !group->was_offered_types && group->locations.count
               ? atom_format(atoms, "%s; pass a catalogue with --node-types", text)
               : text;
}

static struct finding_of_group judge_group(struct simulation *sim,
                                           const struct scaling_group *group, task_id task)
{
    const struct scaling_ops *ops = sim->groups->ops;
    struct atoms *atoms = sim->atoms;
    struct objection objection = ops->object_to_task(sim, group, task);
    if (objection.text && !objection.is_doubt)
        return (struct finding_of_group){objection};
    struct group_type blank = {{group->name, NO_NODE, .labels = group->labels,
                                .taints = group->taints, .has_taints = true},
                               .labels = group->labels};
    struct sampling best = sample_group(sim, group, &blank, task);
    bool may_have_other = ops->may_have_type(sim, group, task);
    if (best.prospect == NEVER_FITS)
        return (struct finding_of_group){{atom_text(atoms, "has no node that it could run on")}};
    if (best.prospect == REFUSED_BY_AUTOSCALER)
        return (struct finding_of_group){{best.refusal}, true};
    if (best.prospect == NEEDS_OTHER_SIZE && !may_have_other)
        return (struct finding_of_group){{atom_text(atoms, "has no type that is large enough")}};

    objection = objection_graver(sim, objection, group_objection(sim, group));
    if (objection.text && !objection.is_doubt)
        return (struct finding_of_group){objection, true};
    struct group_usage usage = scaling_group_usage(sim, group);
    const char *limit = group_usage_describe_limit(
        sim, &usage, group, may_have_other ? least_capacity(sim, task) : best.type->capacity);
    if (limit)
        return limit_finding(sim, group, task, limit);
    bool is_offered =
        best.prospect == FITS && group_usage_allows(&usage, group, best.type->capacity);
    if (is_offered && objection_holds(sim, objection))
        return (struct finding_of_group){objection};
    if (is_offered && group->picks_nodes) /* so something other than room holds the task back */
        return (struct finding_of_group){0};
    if (is_offered)
        return group->types.count * group->locations.count > 1 &&
                       !notes_is_accepted(sim->notes, ASSUME_SCALE_UP)
                   ? (struct finding_of_group){{atom_text(atoms, CLOUD_PICKS_NODE), true,
                                                ASSUME_SCALE_UP}}
                   : (struct finding_of_group){0};
    const char *text = objection.text && !objection.assumption
                           ? objection.text
                           : describe_unknown_node(atoms, group, best);
    return (struct finding_of_group){{atom_text(atoms, text), true}};
}

static const struct no_growth *explain(struct simulation *sim, task_id task)
{
    struct atoms *atoms = sim->atoms;
    struct no_growth out = {0};
    LIST(char) hints[2] = {0}; /* by `is_close` */
    EACH_IN (i, &sim->groups->all) {
        const struct scaling_group *group = sim->groups->all.at[i];
        struct finding_of_group found = judge_group(sim, group, task);
        struct objection objection = found.objection;
        if (!objection.text)
            continue;
        const char *sentence = atom_format(atoms, "%s %s", group->title, objection.text);
        if (objection.is_doubt && (!out.doubt || (objection.assumption && !out.assumption))) {
            out.doubt = atom_format(atoms, "needs a new node, and %s", sentence);
            out.assumption = objection.assumption;
        }
        out.limit = found.is_limit && !out.limit ? sentence : out.limit;
        if (list_count(hints[found.is_close]) < MAX_HINTS)
            hints[found.is_close] =
                list_join(atoms, hints[found.is_close], list_of_one(atoms, sentence));
    }
    out.hints = hints[true] ? hints[true] : hints[false];
    return ATOM_OF(atoms, struct no_growth, &out);
}

const struct no_growth *no_growth_explain(struct simulation *sim, task_id task, struct map *memo)
{
    if (!sim->adds_nodes || task == NO_TASK || task_at(sim->cluster, task)->traits & TRAIT_PINNED)
        return NULL;
    if (!memo)
        return explain(sim, task);
    struct map_slot *slot = must_slot(memo, kind_of_task(sim, task));
    if (!slot->constant)
        slot->constant = explain(sim, task);
    return slot->constant;
}

bool no_growth_note_doubt(struct simulation *sim, const struct no_growth *why, const char *object)
{
    return why && why->doubt &&
           notes_doubt(sim->notes, sim->atoms, (enum assumption)why->assumption, object,
                       why->doubt);
}

struct refusal no_growth_add_hints(struct simulation *sim, const struct no_growth *why,
                                   struct refusal refusal)
{
    if (!why)
        return refusal;
    refusal.hints = list_join(sim->atoms, refusal.hints, why->hints);
    refusal.cause = why->limit ? why->limit : refusal.cause;
    return refusal;
}
