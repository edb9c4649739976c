/* Each subgroup that has pods is a role with its minimum. If some subgroup has a topology, they all
 * become subgroups of the job's topology too. */
#include "kube/kai/groups.h"

#include "kube/kai/queues.h"
#include "kube/objects/annotations.h"
#include "kube/objects/kinds.h"

enum {
    DEFAULT_PRIORITY = 50,
    NON_PREEMPTIBLE_FROM = 100,
    UNKNOWN_SIZE = INT32_MAX,
};

struct definition {
    struct kube *kube;
    struct batch_job *job;
    const struct kai_group *group;
    const struct kai_topology *topology;
    size_t subgroups_seen;
    int64_t min_members;
};

/* Returns the value that KAI's chart gives one of its own classes, or UNSET. */
static int64_t installed_priority(const char *name)
{
    return text_is(name, "train")               ? 50
           : text_is(name, "build-preemptible") ? 75
           : text_is(name, "build")             ? 100
           : text_is(name, "inference")         ? 125
                                                : UNSET;
}

static int64_t priority_of(const struct definition *d)
{
    struct store *store = &d->kube->store;
    const char *name = d->group->priority_class;
    const struct priority_class *class = store_get(store, KIND_PRIORITY_CLASS, name);
    const struct pod_spec *member = d->job->representative.spec;
    if (class)
        return class->value;
    if (name && !store_was_listed(store, KIND_PRIORITY_CLASS)) {
        if (member && member->has_priority && member->priority_class == name)
            return member->priority;
        if (installed_priority(name) != UNSET)
            return installed_priority(name);
        d->job->unlisted_priority_class = name;
    }
    EACH_OBJECT (struct priority_class, each, store, KIND_PRIORITY_CLASS)
        if (each->is_default)
            return each->value;
    return DEFAULT_PRIORITY;
}

static void cannot_tell(const struct definition *d, const char *reason)
{
    d->job->unmodelled = reason;
    d->job->is_unsure_either_way = true;
}

static void cannot_model(const struct definition *d, const char *what)
{
    cannot_tell(d, atom_format(d->kube->atoms,
                               "its PodGroup of KAI depends on %s, which stowplan does not model",
                               what));
}

static void note_missing(const struct definition *d, enum kind kind, const char *key)
{
    const char *name = kind_info(kind)->name;
    if (store_was_listed(&d->kube->store, kind))
        d->job->refusal = atom_format(d->kube->atoms, "the %s %s does not exist", name, key);
    else
        cannot_tell(d, atom_format(d->kube->atoms, "needs the %s %s, which is not in the dump; %s",
                                   name, key, kube_how_to_add(d->kube, kind)));
}

/* Returns 0 for a NULL level. */
static int64_t tier_of(const struct definition *d, const char *level)
{
    LIST(char) levels = d->topology->levels;
    EACH (i, levels)
        if (levels[i] == level)
            return (int64_t)(list_count(levels) - i);
    if (level)
        d->job->refusal = atom_format(d->kube->atoms, "the Topology %s has no level %s",
                                      d->topology->object.key, level);
    return 0;
}

static void set_tiers(struct definition *d, const struct kai_constraint *constraint,
                      struct subgroup *out)
{
    if (!constraint)
        return;
    const struct kai_topology *topology =
        store_get(&d->kube->store, KIND_KAI_TOPOLOGY, constraint->topology);
    if (!topology || topology->object.is_unreadable) {
        note_missing(d, KIND_KAI_TOPOLOGY, constraint->topology);
        return;
    }
    if (d->topology && d->topology != topology) {
        cannot_model(d, "two Topologies at once");
        return;
    }
    d->topology = topology;
    int64_t required = tier_of(d, constraint->required),
            preferred = tier_of(d, constraint->preferred);
    out->first_tier = preferred ? preferred : required;
    out->last_tier = required ? required : ROOT_TIER;
    if (!d->job->refusal && (!out->first_tier || out->first_tier > out->last_tier))
        d->job->refusal = atom_text(
            d->kube->atoms, out->first_tier ? "its preferred level is wider than its required level"
                                            : "it names a Topology, but no level");
}

/* Returns the subgroups below `parent`, and adds the names of those that have pods to `*leaves`. */
static LIST(struct subgroup) subgroups_below(struct definition *d, const char *parent, size_t depth,
                                             LIST(char) *leaves)
{
    struct atoms *atoms = d->kube->atoms;
    LIST(struct kai_subgroup) all = d->group->subgroups;
    LIST(struct subgroup) found = NULL;
    for (size_t i = 0; depth + 2 < MAX_DOMAIN_DEPTH && i < list_count(all); i++) {
        if (all[i]->parent != parent || ++d->subgroups_seen > list_count(all))
            continue;
        LIST(char) names = NULL;
        struct subgroup own = {all[i]->name, .min_parts = 1,
                               .subgroups = subgroups_below(d, all[i]->name, depth + 1, &names)};
        if (!names) {
            names = list_of_one(atoms, own.name);
            d->min_members += own.min_members = (int64_t)wide_max(all[i]->min_members, 1);
            struct role *role = must(job_role(d->job->job, own.name));
            role->min_members = (uint32_t)own.min_members;
        }
        own.selector =
            list_of_one(atoms, require_values(atoms, d->group->subgroup_label, TEST_IN, names));
        set_tiers(d, all[i]->constraint, &own);
        found = list_join(atoms, found, list_of_one(atoms, ATOM_OF(atoms, struct subgroup, &own)));
        *leaves = list_join(atoms, *leaves, names);
    }
    return found;
}

static void define_gang(struct definition *d, struct job_def *def)
{
    struct atoms *atoms = d->kube->atoms;
    const struct kai_constraint *constraint = d->group->constraint;
    LIST(char) leaves = NULL;
    LIST(struct subgroup) subgroups = subgroups_below(d, NULL, 0, &leaves);
    struct subgroup whole = {.subgroups = d->topology ? subgroups : NULL};
    if (d->subgroups_seen != list_count(d->group->subgroups))
        cannot_model(d, "subgroups that form no tree");
    def->min_members = (uint32_t)wide_min(
        wide_max(subgroups ? d->min_members : d->group->min_members, 1), INT32_MAX);
    set_tiers(d, constraint, &whole);
    if (d->topology && !d->job->refusal)
        def->topology =
            ATOM(atoms, struct job_topology, ATOM(atoms, struct domain_layout, d->topology->levels),
                 ATOM_OF(atoms, struct subgroup, &whole), .choice = CHOOSE_LEAST_ROOM,
                 .fill = whole.subgroups || constraint->preferred ? FILL_FEWEST_DOMAINS
                                                                  : FILL_BY_NODE_SCORE);
}

void kai_define_job(struct kai_state *kai, struct batch_job *job, struct job_def *def)
{
    struct definition d = {kai->kube, job, job->dialect_group};
    const struct object *object =
        job->kind == KIND_KAI_GROUP ? store_get(&kai->kube->store, job->kind, job->key) : NULL;
    if (!d.group || (object && object->is_unreadable)) {
        def->min_members = UNKNOWN_SIZE;
        job->is_preemptible = false;
        if (object)
            cannot_tell(&d, atom_text(kai->kube->atoms, "its PodGroup cannot be read"));
        else
            note_missing(&d, KIND_KAI_GROUP, job->key);
        return;
    }
    def->created = object ? object->created : def->created;
    def->priority = priority_of(&d);
    job->is_preemptible = text_is_one_of(d.group->preemptibility, "preemptible non-preemptible")
                              ? text_is(d.group->preemptibility, "preemptible")
                              : def->priority < NON_PREEMPTIBLE_FROM;
    kai_join_queue(kai, job, d.group->queue, def);
    define_gang(&d, def);
    if (d.group->unmodelled && !object &&
        kube_label(job->representative.annotations, KAI_GROUP_NAME))
        cannot_tell(&d, atom_format(kai->kube->atoms, "its PodGroup is not in the dump; %s",
                                    kube_how_to_add(kai->kube, KIND_KAI_GROUP)));
    else if (d.group->unmodelled)
        cannot_model(&d, d.group->unmodelled);
}

static const struct kai_subgroup *subgroup_named(const struct kai_group *group, const char *name)
{
    EACH (i, group->subgroups)
        if (group->subgroups[i]->name == name)
            return group->subgroups[i];
    return NULL;
}

static const struct node_constraint *only_nodes(struct kube *kube, selector nodes,
                                                const char *reason)
{
    return ATOM(kube->atoms, struct node_constraint, list_of_one(kube->atoms, nodes),
                atom_text(kube->atoms, reason), REASON_FRONTEND_MESSAGE);
}

const struct node_constraint *
kai_member_constraint(struct kai_state *kai, const struct kai_group *group, const char *subgroup)
{
    struct kube *kube = kai->kube;
    const struct kai_constraint *constraint = group->constraint;
    const struct kai_subgroup *own = subgroup_named(group, subgroup);
    bool is_member = group->subgroups ? own != NULL : !subgroup || text_is(subgroup, "default");
    EACH (i, group->subgroups)
        is_member &= group->subgroups[i]->parent != subgroup;
    if (!is_member)
        return only_nodes(kube, kube->match_nothing,
                          "node(s) are not tried, as the pod is in no subgroup of its PodGroup");
    for (size_t depth = 0; own && !constraint && depth < MAX_DOMAIN_DEPTH; depth++) {
        constraint = own->constraint;
        own = subgroup_named(group, own->parent);
    }
    const struct kai_topology *topology =
        constraint ? store_get(&kube->store, KIND_KAI_TOPOLOGY, constraint->topology) : NULL;
    if (!topology || !topology->levels)
        return NULL;
    size_t begin = list_begin(kube->atoms);
    EACH (i, topology->levels)
        list_add(kube->atoms, require_test(kube->atoms, topology->levels[i], TEST_ANY, NULL, NULL));
    selector labelled = list_end(kube->atoms, begin);
    return only_nodes(kube, labelled, "node(s) lack a label of the pod's Topology");
}
