/* Implements domains.h. Kueue's counterpart is findTopologyAssignment, in pkg/cache/scheduler.
 *
 * The engine's own search for a domain is of no use here, since it places whole gangs by every
 * filter, and Kueue only divides counts. */
#include "kube/kueue/domains.h"

#include "kube/kueue/usage.h"

#include <inttypes.h>

struct kueue_domain {
    /* Its children in the next level, or for the narrowest level its nodes in `members`. */
    size_t first, count;
    /* How many pods and slices of the current request it could take. */
    int64_t pods, slices;
    int64_t pods_beside_leader; /* -1 if the leader does not fit */
};

struct member {
    node_id node;
    const char *path[KUEUE_MAX_LEVELS + 1]; /* its value at each level, and then NULL */
};

/* The domains of one flavor. Those of each level are in the order of their paths. */
struct kueue_domains {
    const struct kueue_topology *topology;
    size_t depth;
    bool ends_in_hosts;
    VEC(struct member) members;
    VEC(struct kueue_domain) levels[KUEUE_MAX_LEVELS];
};

/* A domain with the pods that it gets, or with the keys that it is sorted by. */
struct pick {
    struct kueue_domain *domain;
    int64_t pods, keys[2];
    bool has_leader;
};

struct pick_list {
    struct pick *at;
    size_t count, capacity;
};

struct demand {
    VEC(struct amount) amounts;
    bool is_unmet; /* it requests something that no node has */
};

/* The search for one set, or for one set of workers with its leader. */
struct search {
    struct kueue *kueue;
    struct kueue_domains *tree;
    const struct kueue_flavor *flavor;
    struct kueue_set *workers, *leader;
    struct demand of_worker, of_leader;
    enum kueue_topology_mode mode;
    size_t level, slice_level;
    int64_t slice_size;
};

static int by_path(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    for (size_t i = 0; a->path[i]; i++)
        if (a->path[i] != b->path[i])
            return strcmp(a->path[i], b->path[i]);
    return ORDER(a->node, b->node);
}

static bool is_in_service(const struct kube *kube, node_id node)
{
    const struct node_def *def = kube->cluster->nodes[node].def;
    LIST(struct taint) taints = def ? labels_value(def->labels, kube->names.taints) : NULL;
    EACH (i, taints)
        if (text_is_one_of(taints[i]->key, TAINT_UNREACHABLE " node.kubernetes.io/not-ready"))
            return false;
    return def && !labels_value(def->labels, kube->names.cordon);
}

static void list_members(const struct kube *kube, const struct kueue_flavor *flavor,
                         struct kueue_domains *tree)
{
    for (node_id node = 0; node < cluster_slot_count(kube->cluster); node++) {
        if (!is_in_service(kube, node))
            continue;
        label_list labels = kube->cluster->nodes[node].def->labels;
        struct member member = {node};
        bool belongs = selector_matches(flavor->nodes, labels);
        for (size_t i = 0; belongs && i < tree->depth; i++)
            belongs = (member.path[i] = labels_value(labels, tree->topology->levels[i]));
        if (belongs)
            must_push(&tree->members, member);
    }
    vec_sort(&tree->members, by_path);
}

static struct kueue_domains *domains_of(struct kueue *kueue, const struct kueue_flavor *flavor)
{
    struct map_slot *slot = must_slot(&kueue->domain_trees, flavor);
    if (slot->pointer)
        return slot->pointer;
    struct kueue_domains *tree = slot->pointer = must_new(struct kueue_domains);
    tree->topology = store_get(&kueue->kube->store, KIND_KUEUE_TOPOLOGY, flavor->topology);
    tree->depth = list_count(tree->topology->levels);
    tree->ends_in_hosts = tree->topology->levels[tree->depth - 1] == kueue->kube->names.hostname;
    list_members(kueue->kube, flavor, tree);
    EACH_IN (m, &tree->members) {
        size_t shared = 0;
        while (m && shared < tree->depth &&
               tree->members.at[m].path[shared] == tree->members.at[m - 1].path[shared])
            shared++;
        if (shared)
            tree->levels[shared - 1].at[tree->levels[shared - 1].count - 1].count++;
        for (size_t level = shared; level < tree->depth; level++)
            must_push(&tree->levels[level],
                      (struct kueue_domain){
                          level + 1 < tree->depth ? tree->levels[level + 1].count : m, 1});
    }
    return tree;
}

void domains_forget(struct kueue *kueue)
{
    struct kueue_domains *tree;
    for (size_t cursor = 0; (tree = map_next_pointer(&kueue->domain_trees, &cursor));) {
        for (size_t level = 0; level < tree->depth; level++)
            vec_free(&tree->levels[level]);
        vec_free(&tree->members);
        free(tree);
    }
    map_free(&kueue->domain_trees);
}

/* Returns the narrowest level for NULL, and the number of levels for a label that is none. */
static size_t level_of(const struct kueue_topology *topology, const char *label)
{
    size_t level = 0, depth = list_count(topology->levels);
    while (level < depth && topology->levels[level] != label)
        level++;
    return label ? level : depth - 1;
}

bool domains_have_levels(const struct kueue *kueue, const struct kueue_flavor *flavor,
                         const struct kueue_topology_request *request)
{
    const struct kueue_topology *topology =
        store_get(&kueue->kube->store, KIND_KUEUE_TOPOLOGY, flavor->topology);
    return level_of(topology, request->level) < list_count(topology->levels) &&
           level_of(topology, request->slice_level) < list_count(topology->levels);
}

static void add_demand(const struct cluster *cluster, const char *name, millis value,
                       struct demand *demand)
{
    millis amount = quantity_in_engine_units(name, value);
    size_t resource = 0;
    while (resource < cluster->resources.count && cluster->resources.at[resource]->name != name)
        resource++;
    if (amount && (resource == cluster->resources.count || amount > INT64_MAX))
        demand->is_unmet = true;
    else if (amount)
        must_push(&demand->amounts, (struct amount){(int64_t)resource, (int64_t)amount});
}

static struct demand demand_of(const struct kube *kube, const struct kueue_set *set)
{
    struct demand demand = {0};
    if (!set)
        return demand;
    add_demand(kube->cluster, kube->names.pods, 1000, &demand);
    EACH (i, set->requests)
        add_demand(kube->cluster, set->requests[i]->name, quantity_millis(set->requests[i]),
                   &demand);
    return demand;
}

/* Returns how many pods fit in one of the narrowest domains, beside one pod of `other` unless that
 * is NULL. Kueue adds up the room of the domain's nodes. */
static int64_t count_in(const struct search *s, const struct kueue_domain *leaf,
                        const struct demand *demand, const struct demand *other)
{
    wide count = demand->is_unmet ? 0 : INT32_MAX;
    EACH_OF (const struct amount, amount, demand->amounts.at, demand->amounts.count) {
        wide room = 0;
        for (size_t m = leaf->first; m < leaf->first + leaf->count; m++)
            room += usage_free_on_node(s->kueue, s->tree->members.at[m].node, amount->resource);
        for (size_t i = 0; other && i < other->amounts.count; i++)
            if (other->amounts.at[i].resource == amount->resource)
                room -= other->amounts.at[i].value;
        count = wide_min(count, wide_max(room, 0) / amount->value);
    }
    return (int64_t)count;
}

/* Kueue looks at a node's taints and labels only if the narrowest domains are hosts. It judges the
 * leader by the workers' spec. */
static void count_leaves(const struct search *s)
{
    const struct kube *kube = s->kueue->kube;
    struct node_matchers wanted = pod_spec_nodes(kube->atoms, s->workers->spec);
    LIST(struct toleration) tolerations =
        list_join(kube->atoms, s->workers->spec->tolerations, s->flavor->tolerations);
    size_t last = s->tree->depth - 1;
    EACH_OF (struct kueue_domain, leaf, s->tree->levels[last].at, s->tree->levels[last].count) {
        label_list labels = kube->cluster->nodes[s->tree->members.at[leaf->first].node].def->labels;
        LIST(struct taint) taints = labels_value(labels, kube->names.taints);
        bool matches =
            matcher_matches(wanted.first, labels) && matcher_matches(wanted.second, labels);
        EACH (i, taints)
            matches &= taints[i]->soft || taint_is_tolerated(taints[i], tolerations);
        matches |= !s->tree->ends_in_hosts;
        leaf->pods = matches ? count_in(s, leaf, &s->of_worker, NULL) : 0;
        leaf->slices = last == s->slice_level ? leaf->pods / s->slice_size : 0;
        leaf->pods_beside_leader = s->leader && matches && count_in(s, leaf, &s->of_leader, NULL)
                                       ? count_in(s, leaf, &s->of_worker, &s->of_leader)
                                       : -1;
    }
}

static void count_domains(const struct search *s)
{
    count_leaves(s);
    for (size_t level = s->tree->depth - 1; level--;) {
        EACH_OF (struct kueue_domain, domain, s->tree->levels[level].at,
                 s->tree->levels[level].count) {
            int64_t least_loss = INT64_MAX;
            domain->pods = domain->slices = 0;
            EACH_OF (const struct kueue_domain, child,
                     s->tree->levels[level + 1].at + domain->first, domain->count) {
                domain->pods += child->pods;
                domain->slices += child->slices;
                if (child->pods_beside_leader >= 0 &&
                    child->pods - child->pods_beside_leader < least_loss)
                    least_loss = child->pods - child->pods_beside_leader;
            }
            domain->pods_beside_leader = least_loss == INT64_MAX ? -1 : domain->pods - least_loss;
            if (level == s->slice_level)
                domain->slices = domain->pods / s->slice_size;
        }
    }
}

static int by_keys(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    for (size_t i = 0; i < COUNT_OF(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return ORDER(a->keys[i], b->keys[i]);
    return ORDER(a->domain, b->domain);
}

static int by_position(const void *a, const void *b)
{
    return ORDER(((const struct pick *)a)->domain, ((const struct pick *)b)->domain);
}

/* Puts the roomiest domains first, or for an unconstrained request the fullest. */
static void sort_picks(const struct search *s, struct pick *picks, size_t count, bool with_leader)
{
    EACH_OF (struct pick, pick, picks, count) {
        int64_t room = with_leader ? pick->domain->pods_beside_leader : pick->domain->slices;
        pick->keys[0] = s->mode == KUEUE_UNCONSTRAINED ? room : -room;
        pick->keys[1] = with_leader ? 0 : pick->domain->pods;
    }
    if (count > 1)
        qsort(picks, count, sizeof *picks, by_keys);
}

/* Returns how many pods a domain can take, in whole slices if `in_slices`. */
static int64_t room_in(const struct search *s, const struct kueue_domain *domain, bool with_leader,
                       bool in_slices)
{
    return with_leader ? domain->pods_beside_leader
           : in_slices ? domain->slices * s->slice_size
                       : domain->pods;
}

/* Returns the first of the tightest domains that hold `want`, or NULL. */
static struct pick *tightest(const struct search *s, struct pick *picks, size_t count,
                             struct pick want, bool in_slices)
{
    struct pick *best = NULL;
    EACH_OF (struct pick, pick, picks, count) {
        int64_t room = room_in(s, pick->domain, want.has_leader, in_slices);
        if (room >= want.pods &&
            (!best || room < room_in(s, best->domain, want.has_leader, in_slices)))
            best = pick;
    }
    return best;
}

/* Moves to the front the first domain that can take the leader and still leave enough room. */
static void put_leader_first(struct pick_list *picks, int64_t pods)
{
    int64_t total = 0;
    EACH_IN (i, picks)
        total += picks->at[i].domain->pods;
    EACH_IN (i, picks) {
        struct pick pick = picks->at[i];
        if (pick.domain->pods_beside_leader < 0 ||
            total - pick.domain->pods + pick.domain->pods_beside_leader < pods)
            continue;
        memmove(picks->at + 1, picks->at, i * sizeof pick);
        picks->at[0] = pick;
        return;
    }
}

/* Fills sorted domains in turn, and appends them to `out`. The last is the tightest that holds the
 * rest, unless the request is unconstrained. Returns whether everything fits. */
static bool fill(const struct search *s, struct pick_list *picks, struct pick want, bool in_slices,
                 struct pick_list *out)
{
    if (want.has_leader)
        put_leader_first(picks, want.pods);
    for (size_t i = 0; i < picks->count && (want.pods || want.has_leader); i++) {
        struct pick pick = picks->at[i];
        int64_t room = room_in(s, pick.domain, want.has_leader, in_slices);
        if (room < 0)
            return false;
        if (room >= want.pods && s->mode != KUEUE_UNCONSTRAINED)
            pick = *tightest(s, picks->at + i, picks->count - i, want, in_slices);
        pick.pods = room < want.pods ? room : want.pods;
        pick.has_leader = want.has_leader;
        must_push(out, pick);
        want = (struct pick){.pods = want.pods - pick.pods};
    }
    return !want.pods && !want.has_leader;
}

static void add_domains(struct pick_list *picks, struct kueue_domain *first, size_t count)
{
    EACH_OF (struct kueue_domain, domain, first, count)
        must_push(picks, (struct pick){domain});
}

/* Chooses the widest domains of the assignment, and sets `s->level` to their level. Returns why
 * there are none, or NULL. */
static const char *choose_top(struct search *s, struct pick want, struct pick_list *out)
{
    struct pick_list picks = {0};
    const struct pick *single;
    for (;; s->level--) {
        picks.count = 0;
        add_domains(&picks, s->tree->levels[s->level].at, s->tree->levels[s->level].count);
        sort_picks(s, picks.at, picks.count, want.has_leader);
        single = tightest(s, picks.at, picks.count, want, true);
        if (single || !s->level || s->mode != KUEUE_PREFERRED)
            break;
    }
    int64_t most = 0;
    EACH_IN (i, &picks) {
        int64_t room =
            room_in(s, picks.at[i].domain, want.has_leader && s->mode == KUEUE_REQUIRED, true);
        most = s->mode != KUEUE_REQUIRED ? most + room : room > most ? room : most;
    }
    if (!single && want.has_leader && picks.count) {
        put_leader_first(&picks, want.pods);
        sort_picks(s, picks.at + 1, picks.count - 1, false);
    }
    if (single)
        must_push(out, (struct pick){single->domain, want.pods, .has_leader = want.has_leader});
    bool fits = single || (s->mode != KUEUE_REQUIRED && fill(s, &picks, want, true, out));
    vec_free(&picks);
    return fits ? NULL
                : atom_format(s->kueue->kube->atoms,
                              "the topology %s has room for only %" PRId64 " of %" PRId64
                              " pods%s%s%s",
                              s->tree->topology->object.key, most, want.pods,
                              want.has_leader ? " beside their leader" : "",
                              s->mode == KUEUE_REQUIRED ? " in one " : "",
                              s->mode == KUEUE_REQUIRED ? s->tree->topology->levels[s->level] : "");
}

/* Replaces the chosen domains with those of the narrowest level. Down to the level of slices, the
 * children of all chosen domains compete. Below it, each domain divides its own pods. */
static bool descend(const struct search *s, struct pick want, struct pick_list *chosen)
{
    struct pick_list children = {0};
    bool fits = true;
    for (size_t level = s->level; fits && level + 1 < s->tree->depth; level++) {
        struct pick_list next = {0};
        bool in_slices = level < s->slice_level;
        EACH_IN (i, chosen) {
            const struct kueue_domain *domain = chosen->at[i].domain;
            add_domains(&children, s->tree->levels[level + 1].at + domain->first, domain->count);
            if (in_slices && i + 1 < chosen->count)
                continue;
            sort_picks(s, children.at, children.count, false);
            fits &= fill(s, &children, in_slices ? want : chosen->at[i], in_slices, &next);
            children.count = 0;
        }
        vec_free(chosen);
        *chosen = next;
    }
    vec_free(&children);
    return fits;
}

static void add_share(const struct search *s, struct kueue_job *job, struct kueue_set *set,
                      const struct kueue_domain *leaf, int64_t count)
{
    struct atoms *atoms = s->kueue->kube->atoms;
    const struct member *member = &s->tree->members.at[leaf->first];
    const struct demand *demand = set == s->leader ? &s->of_leader : &s->of_worker;
    size_t begin = list_begin(atoms);
    for (size_t i = s->tree->ends_in_hosts ? s->tree->depth - 1 : 0; i < s->tree->depth; i++)
        list_add(atoms, require_value(atoms, s->tree->topology->levels[i], member->path[i]));
    must_push(&set->shares, (struct kueue_share){list_end(atoms, begin), count});
    EACH_OF (const struct amount, amount, demand->amounts.at, demand->amounts.count)
        must_push(
            &job->node_uses,
            (struct kueue_node_use){
                member->node,
                {amount->resource, (int64_t)wide_min((wide)amount->value * count, INT64_MAX / 4)}});
}

static const char *search_domains(struct search *s, struct kueue_job *job)
{
    struct atoms *atoms = s->kueue->kube->atoms;
    static const struct kueue_topology_request anywhere;
    const struct kueue_topology_request *request =
        s->workers->topology ? s->workers->topology : &anywhere;
    s->tree = domains_of(s->kueue, s->flavor);
    s->mode = (enum kueue_topology_mode)request->mode;
    s->level =
        request->slice_level && !request->level ? 0 : level_of(s->tree->topology, request->level);
    s->slice_level = level_of(s->tree->topology, request->slice_level);
    s->slice_size = request->slice_level ? request->slice_size : 1;
    if (s->level > s->slice_level || s->slice_size < 1 || s->workers->count % s->slice_size ||
        (s->leader && (request->slice_level || !request->level || s->leader->count != 1))) {
        job->doubt =
            atom_text(atoms, "asks Kueue for slices or a group that do not match its pods");
        return job->doubt;
    }
    count_domains(s);
    struct pick want = {.pods = s->workers->count, .has_leader = s->leader != NULL};
    struct pick_list chosen = {0};
    const char *refusal = choose_top(s, want, &chosen);
    if (!refusal && !descend(s, want, &chosen))
        refusal =
            atom_text(atoms, "the leader and its workers do not fit in their domain together");
    vec_sort(&chosen, by_position);
    EACH_OF (const struct pick, pick, chosen.at, refusal ? 0 : chosen.count) {
        if (pick->has_leader)
            add_share(s, job, s->leader, pick->domain, 1);
        if (pick->pods)
            add_share(s, job, s->workers, pick->domain, pick->pods);
    }
    vec_free(&chosen);
    return refusal;
}

static const char *assign_set(struct kueue *kueue, struct kueue_job *job, struct kueue_set *set)
{
    struct search s = {kueue, .workers = set};
    const char *group = set->topology ? set->topology->group : NULL;
    for (struct kueue_set *other = set + 1; group && other < job->sets.at + job->sets.count;
         other++) {
        if (!other->topology || other->topology->group != group)
            continue;
        if (s.leader)
            job->doubt = atom_text(kueue->kube->atoms, "has a group of more than two pod sets");
        s.workers = other->count > set->count ? other : set;
        s.leader = other->count > set->count ? set : other;
    }
    for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++) {
        const struct kueue_flavor *flavor = s.workers->flavors[g];
        if (flavor && flavor->topology && s.flavor && s.flavor != flavor)
            return atom_text(kueue->kube->atoms,
                             "it would get several flavors that have a topology");
        s.flavor = flavor && flavor->topology ? flavor : s.flavor;
    }
    if (!s.flavor)
        return atom_text(kueue->kube->atoms, "it would get no flavor that has a topology");
    s.of_worker = demand_of(kueue->kube, s.workers);
    s.of_leader = demand_of(kueue->kube, s.leader);
    const char *refusal = search_domains(&s, job);
    vec_free(&s.of_worker.amounts);
    vec_free(&s.of_leader.amounts);
    return refusal;
}

const char *domains_assign(struct kueue *kueue, struct kueue_job *job)
{
    const char *refusal = NULL;
    job->node_uses.count = 0;
    EACH_IN (i, &job->sets)
        job->sets.at[i].shares.count = 0;
    for (size_t i = 0; !refusal && i < job->sets.count; i++) {
        size_t first = job->node_uses.count;
        if (domains_are_needed(job->queue, &job->sets.at[i]) && !job->sets.at[i].shares.count)
            refusal = assign_set(kueue, job, &job->sets.at[i]);
        usage_add_on_nodes(kueue, job, first, 1);
    }
    usage_add_on_nodes(kueue, job, 0, -1);
    return refusal;
}
