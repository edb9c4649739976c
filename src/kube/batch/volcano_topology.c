/* Follows Volcano's network-topology-aware plugin and its session's adjustNetworkTopologySpec(). */
#include "kube/batch/volcano_topology.h"

#include "kube/batch/predict.h"
#include "kube/objects/annotations.h"
#include "kube/objects/network_topology.h"
#include "kube/translate/message.h"
#include "sched/queue/parts.h"

#include <strings.h>

enum {
    MAX_LISTED_REASONS = 4
};

void volcano_define_network(struct batch_state *b)
{
    struct kube *kube = b->kube;
    struct map parents = {0};
    b->shared_hyper_node = NULL;
    EACH_OBJECT (struct hyper_node, parent, &kube->store, KIND_HYPER_NODE) {
        EACH (i, parent->children) {
            struct map_slot *slot = must_slot(&parents, parent->children[i]);
            if (slot->constant && slot->constant != parent->object.key)
                b->shared_hyper_node = parent->children[i];
            slot->constant = slot->constant ? slot->constant : parent->object.key;
        }
    }
    size_t begin = list_begin(kube->atoms);
    EACH_OBJECT (struct hyper_node, each, &kube->store, KIND_HYPER_NODE)
        if (!each->object.is_unreadable)
            list_add(kube->atoms,
                     ATOM(kube->atoms, struct domain_def, each->object.key,
                          map_get(&parents, each->object.key), each->nodes, each->tier + 1));
    LIST(struct domain_def) domains = list_end(kube->atoms, begin);
    b->network = domains ? ATOM(kube->atoms, struct domain_layout, .domains = domains) : NULL;
    map_free(&parents);
}

/* As in parseNetworkTopologyFromPod(), which ignores a mode or a tier that it cannot read. */
static const struct network_topology *topology_of_pod(struct atoms *atoms, label_list annotations)
{
    const char *mode = kube_label(annotations, VOLCANO_TOPOLOGY_MODE);
    const char *tier = kube_label(annotations, VOLCANO_TOPOLOGY_TIER);
    char *end = NULL;
    long long number = tier ? strtoll(tier, &end, 10) : 0;
    bool has_tier = tier && end != tier && !*end;
    return mode || tier
               ? ATOM(atoms, struct network_topology, NULL,
                      has_tier ? (int64_t)wide_min(wide_max(number, 0), INT32_MAX) : NO_TIER,
                      mode && strcasecmp(mode, "soft") == 0)
               : NULL;
}

static int64_t tier_named(struct kube *kube, const char *name)
{
    EACH_OBJECT (struct hyper_node, each, &kube->store, KIND_HYPER_NODE)
        if (each->tier_name == name)
            return each->tier;
    return NO_TIER;
}

/* Returns the `last_tier` of a subgroup, and notes on the job what keeps it from applying. */
static int64_t last_tier_of(struct batch_state *b, struct batch_job *job, const struct job_def *def,
                            const struct network_topology *topology)
{
    struct kube *kube = b->kube;
    bool is_ignored = def->emulation && !b->config.has_network_plugin;
    if (!topology || topology->is_soft)
        return topology && !is_ignored ? ROOT_TIER : 0;
    if (topology->tier == NO_TIER && !topology->tier_name)
        return 0;
    if (is_ignored) {
        job->assumed = atom_format(kube->atoms,
                                   "Volcano ignores the hard topology of %s, because its "
                                   "configuration lacks the plugin network-topology-aware",
                                   job->key);
        return 0;
    }
    if (!store_was_listed(&kube->store, KIND_HYPER_NODE) && !b->network) {
        job->is_unsure_either_way = true;
        job->unmodelled = atom_format(
            kube->atoms, "has a hard network topology, and the dump has no HyperNodes; %s",
            kube_how_to_add(kube, KIND_HYPER_NODE));
        return 0;
    }
    int64_t tier =
        topology->tier != NO_TIER ? topology->tier : tier_named(kube, topology->tier_name);
    if (tier == NO_TIER && def->emulation)
        job->assumed = atom_format(kube->atoms,
                                   "Volcano ignores the hard topology of %s, because no HyperNode "
                                   "has the tierName \"%.80s\"",
                                   job->key, topology->tier_name);
    else if (tier == NO_TIER)
        job->refusal = atom_format(kube->atoms, "no HyperNode has the tierName \"%.80s\"",
                                   topology->tier_name);
    return tier + 1;
}

static LIST(struct subgroup) subgroups_of(struct batch_state *b, struct batch_job *job,
                                          struct job_def *def,
                                          LIST(struct subgroup_policy) policies)
{
    struct atoms *atoms = b->kube->atoms;
    size_t begin = list_begin(atoms);
    EACH (i, policies) {
        const struct subgroup_policy *policy = policies[i];
        int64_t size = b->config.has_gangs ? policy->size : 1;
        /* Evicting single members could leave a subgroup below its size. */
        def->is_evicted_whole |= size > 1 && !def->emulation;
        list_add(atoms,
                 ATOM(atoms, struct subgroup, policy->name, policy->selector, policy->keys,
                      .min_members = size, .min_parts = b->config.has_gangs ? policy->min_count : 0,
                      .last_tier = last_tier_of(b, job, def, policy->topology)));
    }
    return list_end(atoms, begin);
}

const struct domain_scoring *volcano_scoring(struct batch_state *b,
                                             const struct domain_layout *layout)
{
    if (!layout || !b->config.hyper_node_scoring)
        return NULL;
    struct domain_scoring scoring = *b->config.hyper_node_scoring;
    scoring.layout = layout;
    return ATOM_OF(b->kube->atoms, struct domain_scoring, &scoring);
}

void volcano_define_topology(struct batch_state *b, struct batch_job *job, struct job_def *def)
{
    struct atoms *atoms = b->kube->atoms;
    const struct pod_group *group = batch_job_pod_group(b, job);
    const struct network_topology *topology =
        group                           ? group->topology
        : job->origin == JOB_FROM_OWNER ? topology_of_pod(atoms, job->representative.annotations)
                                        : NULL;
    LIST(struct subgroup_policy) policies = group ? group->subgroups : NULL;
    def->scoring = def->emulation ? volcano_scoring(b, b->network) : NULL;
    if (!topology && !policies)
        return;
    const struct subgroup *whole =
        ATOM(atoms, struct subgroup, .subgroups = subgroups_of(b, job, def, policies),
             .last_tier = last_tier_of(b, job, def, topology));
    bool is_close = whole->last_tier;
    EACH (i, whole->subgroups)
        is_close |= whole->subgroups[i]->last_tier != 0;
    def->topology =
        ATOM(atoms, struct job_topology, is_close ? b->network : NULL, whole,
             b->config.hyper_node_weights, def->emulation ? CHOOSE_MOST_USED : CHOOSE_LEAST_ROOM,
             def->emulation ? FILL_BY_NODE_SCORE : FILL_FEWEST_DOMAINS);
}

const struct domain_tree *domains_of_job(const struct job *job)
{
    if (!job->def.topology)
        return NULL;
    const struct domain_tree *tree = queue_tree_domains(job->tree, job->def.topology->layout);
    must_have_memory(tree);
    return tree;
}

LIST(char) levels_of_job(const struct job *job)
{
    return job->def.topology && job->def.topology->layout ? job->def.topology->layout->levels
                                                          : NULL;
}

const char *volcano_network_doubt(struct batch_state *b, const struct job *job)
{
    if (!job->def.topology || !b->network || job->def.topology->layout != b->network)
        return NULL;
    const struct domain_tree *tree = domains_of_job(job);
    const char *misfit = b->shared_hyper_node ? b->shared_hyper_node : tree->misfit;
    return misfit
               ? atom_format(b->kube->atoms,
                             "has a network topology, and the HyperNodes form no tree: %s has two "
                             "parents, shares a node with another branch, or is not below its "
                             "parent's tier; " STOWPLAN_DOES_BETTER
                             "takes each member to be in one HyperNode",
                             misfit)
               : NULL;
}

const char *volcano_growth_doubt(struct batch_state *b, const struct attempt *a)
{
    struct kube *kube = b->kube;
    const struct job_topology *topology = a->job->def.topology;
    for (size_t i = 0; topology && topology->layout && i < a->placed.count; i++) {
        const struct move *move = &a->placed.at[i];
        int64_t tier =
            member_last_tier(topology->whole, task_at(kube->cluster, move->task)->group->labels);
        if (tier == ROOT_TIER ||
            store_get(&kube->store, KIND_NODE, kube_node_name(kube, move->node)))
            continue;
        const struct domain_tree *tree = domains_of_job(a->job);
        uint32_t domain = tree->domain_of.at[move->node];
        while (domain && tree->domains.at[tree->domains.at[domain].parent].tier <= tier)
            domain = tree->domains.at[domain].parent;
        return atom_format(kube->atoms,
                           "fits only if new nodes join the %s %s, and the input does not "
                           "say that they can",
                           levels_of_job(a->job) ? "domain" : "HyperNode",
                           tree->domains.at[domain].name);
    }
    return NULL;
}

struct reason_count {
    const char *reason;
    size_t nodes;
};

static int commonest_first(const void *left, const void *right)
{
    const struct reason_count *a = left, *b = right;
    return a->nodes != b->nodes ? ORDER(b->nodes, a->nodes) : strcmp(a->reason, b->reason);
}

/* Adds why the domain's nodes reject the task, counted as in kube-scheduler's messages. */
static void add_reasons(struct kube *kube, const struct domain_tree *tree,
                        const struct tree_domain *domain, task_id task, struct text *text)
{
    struct task_class *class;
    struct map counts = {0};
    VEC(struct reason_count) sorted = {0};
    LIST(char) held = list_of_one(kube->atoms, atom_text(kube->atoms, "held for other pods"));
    must_succeed(task_class_of(kube->cluster, task, &class));
    for (uint32_t at = domain->first_node; at < domain->node_end; at++) {
        LIST(char) reasons = message_reasons(kube, class, tree->nodes.at[at]);
        reasons = reasons || !kube->cluster->nodes[tree->nodes.at[at]].hold_count ? reasons : held;
        EACH (i, reasons)
            must_slot(&counts, reasons[i])->number++;
    }
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&counts, &cursor));)
        must_push(&sorted, (struct reason_count){map_key_pointer(slot), (size_t)slot->number});
    vec_sort(&sorted, commonest_first);
    if (sorted.count)
        text_add(text, " Its %u node%s cannot take %s: ", domain->node_end - domain->first_node,
                 plural(domain->node_end - domain->first_node), task_at(kube->cluster, task)->name);
    for (size_t i = 0; i < sorted.count && i < MAX_LISTED_REASONS; i++)
        text_add(text, "%zu %s%s", sorted.at[i].nodes, sorted.at[i].reason,
                 i + 1 < sorted.count && i + 1 < MAX_LISTED_REASONS ? ", " : ".");
    vec_free(&sorted);
    map_free(&counts);
}

/* Adds the sentence that says who must fit where. Returns false if nothing confines the part. */
static bool add_demand(struct batch_state *b, const struct attempt *a, const char *job,
                       struct text *text)
{
    const struct domain_shortage *shortage = &a->obstacle.shortage;
    const struct subgroup *whole = a->job->def.topology->whole;
    int64_t own = shortage->subgroup->last_tier ? shortage->subgroup->last_tier : ROOT_TIER;
    int64_t tier = whole->last_tier && whole->last_tier < own ? whole->last_tier : own;
    if (tier == ROOT_TIER && shortage->subgroup == whole && shortage->room < shortage->need)
        return false;
    if (shortage->subgroup != whole)
        text_add(text, "The subgroup of %s in ", task_at(b->kube->cluster, shortage->member)->name);
    text_add(text, "%s must fit in ", job);
    LIST(char) levels = levels_of_job(a->job);
    if (tier == ROOT_TIER)
        text_add(text, "the cluster as a whole");
    else if (levels)
        text_add(text, "one domain of the level %s", levels[list_count(levels) - (size_t)tier]);
    else
        text_add(text, "one HyperNode of tier %d or lower", (int)(tier - 1));
    return true;
}

bool volcano_add_shortage(struct batch_state *b, const struct attempt *a, const char *job,
                          struct text *text)
{
    const struct domain_shortage *shortage = &a->obstacle.shortage;
    if (!shortage->subgroup || !add_demand(b, a, job, text))
        return false;
    if (!shortage->is_allowed) {
        text_add(text, shortage->is_pinned ? ", and its running members are not all in one."
                                           : ", and there is none.");
        return true;
    }
    const struct domain_tree *tree = domains_of_job(a->job);
    const struct tree_domain *domain = &tree->domains.at[shortage->domain];
    if (!domain->name)
        text_add(text, ". It has room");
    else
        text_add(text,
                 shortage->is_pinned ? ". It runs in %s, which has room"
                                     : ". The best is %s, which has room",
                 domain->name);
    if (shortage->room >= shortage->need) {
        text_add(text,
                 " for the minimum, but Volcano also requires that the free amounts add up to "
                 "minResources, and to the requests of all the pending members.");
        return true;
    }
    text_add(text, " for %u of the %u members that it needs.", shortage->room, shortage->need);
    if (domain->first_node < domain->node_end)
        add_reasons(b->kube, tree, domain, a->obstacle.task, text);
    return true;
}
