/* Implements domains.h. Kueue's counterpart is findTopologyAssignment, in pkg/cache/scheduler.
 *
 * The engine's own search for a domain is of no use here, since it places whole gangs by every
 * filter, and Kueue only divides counts. */
#include "kube/kueue/domains.h"

#include "kube/kueue/domain_counts.h"
#include "kube/kueue/usage.h"
#include "kube/translate/nodes.h"

#include <inttypes.h>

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

/* The search for one set, or for one set of workers with its leader. */
struct search {
    struct kueue *kueue;
    const struct kueue_domains *tree;
    const struct domain_counts *counts;
    const struct kueue_flavor *flavor;
    struct kueue_set *workers, *leader;
    enum kueue_topology_mode mode;
    size_t level, slice_level;
    int64_t slice_size;
};

/* Returns the narrowest level for NULL, and the number of levels for a label that is none. */
static size_t level_of(const struct kueue_topology *topology, const char *label)
{
    size_t level = 0, depth = list_count(topology->levels);
    while (level < depth && topology->levels[level] != label)
        level++;
    return label ? level : depth - 1;
}

const struct kueue_topology *domains_topology_of(const struct kueue *kueue,
                                                 const struct kueue_set *set)
{
    for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++)
        if (set->flavors[g] && set->flavors[g]->topology)
            return store_get(&kueue->kube->store, KIND_KUEUE_TOPOLOGY, set->flavors[g]->topology);
    return NULL;
}

int64_t domains_tier_of(const struct kueue_topology *topology, const char *level)
{
    return (int64_t)(list_count(topology->levels) - level_of(topology, level));
}

bool domains_have_levels(const struct kueue *kueue, const struct kueue_flavor *flavor,
                         const struct kueue_topology_request *request)
{
    const struct kueue_topology *topology =
        store_get(&kueue->kube->store, KIND_KUEUE_TOPOLOGY, flavor->topology);
    return level_of(topology, request->level) < list_count(topology->levels) &&
           level_of(topology, request->slice_level) < list_count(topology->levels);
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
        const struct pick *last =
            room >= want.pods && s->mode != KUEUE_UNCONSTRAINED
                ? tightest(s, picks->at + i, picks->count - i, want, in_slices)
                : NULL;
        pick = last ? *last : pick;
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
        add_domains(&picks, s->counts->levels[s->level].at, s->counts->levels[s->level].count);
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
            add_domains(&children, s->counts->levels[level + 1].at + domain->first, domain->count);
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

/* A node that a question adds has the labels of the one that it copies, but a real rack may be
 * full.
 */
static const char *doubt_of_growth(const struct search *s, const struct kueue_member *member)
{
    struct kube *kube = s->kueue->kube;
    const struct kueue_topology_request *asked = s->workers->topology;
    const char *level = !asked ? NULL
                        : asked->slice_level && asked->slice_level != kube->names.hostname
                            ? asked->slice_level
                        : asked->mode == KUEUE_REQUIRED ? asked->level
                                                        : NULL;
    if (!level || level == kube->names.hostname ||
        store_get(&kube->store, KIND_NODE, kube_node_name(kube, member->node)))
        return NULL;
    return atom_format(kube->atoms,
                       "fits only if new nodes join the domain %s=%s, and the input does not say "
                       "that they can",
                       level, member->path[level_of(s->tree->topology, level)]);
}

static void add_share(const struct search *s, struct kueue_job *job, struct kueue_set *set,
                      const struct kueue_domain *leaf, int64_t count)
{
    struct atoms *atoms = s->kueue->kube->atoms;
    const struct kueue_member *member = &s->tree->members.at[leaf->first];
    const struct pod_demand *demand =
        set == s->leader ? &s->counts->of_leader : &s->counts->of_worker;
    size_t begin = list_begin(atoms);
    for (size_t i = s->tree->ends_in_hosts ? s->tree->depth - 1 : 0; i < s->tree->depth; i++)
        list_add(atoms, require_value(atoms, s->tree->topology->levels[i], member->path[i]));
    selector nodes = list_end(atoms, begin);
    must_push(&set->shares, (struct kueue_share){nodes, count, doubt_of_growth(s, member)});
    EACH_OF (const struct amount, amount, demand->amounts.at, demand->amounts.count)
        must_push(
            &job->node_uses,
            (struct kueue_node_use){
                member->node,
                {amount->resource, (int64_t)wide_min((wide)amount->value * count, INT64_MAX / 4)}});
}

/* Finds the set's partner in its group, and their flavor. Returns why they have none, or NULL. */
static const char *find_sets(struct search *s, struct kueue_job *job, struct kueue_set *set)
{
    struct atoms *atoms = s->kueue->kube->atoms;
    const char *group = set->topology ? set->topology->group : NULL;
    s->workers = set;
    for (struct kueue_set *other = set + 1; group && other < job->sets.at + job->sets.count;
         other++) {
        if (!other->topology || other->topology->group != group)
            continue;
        if (s->leader)
            job->doubt = atom_text(atoms, "has a group of more than two pod sets");
        s->workers = other->count > set->count ? other : set;
        s->leader = other->count > set->count ? set : other;
    }
    for (size_t g = 0; g < KUEUE_MAX_GROUPS; g++) {
        const struct kueue_flavor *flavor = s->workers->flavors[g];
        if (flavor && flavor->topology && s->flavor && s->flavor != flavor)
            return atom_text(atoms, "it would get several flavors that have a topology");
        s->flavor = flavor && flavor->topology ? flavor : s->flavor;
    }
    return s->flavor ? NULL : atom_text(atoms, "it would get no flavor that has a topology");
}

/* Reads what the set asks for, and counts the room. Returns why it cannot get domains, or NULL. */
static const char *begin_search(struct search *s, struct kueue_job *job, struct kueue_set *set)
{
    static const struct kueue_topology_request anywhere;
    const char *refusal = find_sets(s, job, set);
    if (refusal)
        return refusal;
    const struct kueue_topology_request *request =
        s->workers->topology ? s->workers->topology : &anywhere;
    const struct kueue_topology *topology = domains_topology_of(s->kueue, s->workers);
    const struct pod_spec *spec = s->workers->spec;
    s->mode = (enum kueue_topology_mode)request->mode;
    s->level = request->slice_level && !request->level ? 0 : level_of(topology, request->level);
    s->slice_level = level_of(topology, request->slice_level);
    s->slice_size = request->slice_level ? request->slice_size : 1;
    if (s->level > s->slice_level || s->slice_size < 1 || s->workers->count % s->slice_size ||
        (s->leader && (request->slice_level || !request->level || s->leader->count != 1))) {
        job->doubt = atom_text(s->kueue->kube->atoms,
                               "asks Kueue for slices or a group that do not match its pods");
        return job->doubt;
    }
    s->counts = domain_counts_of(
        s->kueue, s->flavor,
        &(struct counted_shape){s->workers->requests, s->leader ? s->leader->requests : NULL,
                                spec->tolerations, spec->node_selector, spec->required_nodes,
                                s->leader != NULL, (int64_t)s->slice_level, s->slice_size});
    s->tree = s->counts->tree;
    return NULL;
}

static const char *search_domains(struct search *s, struct kueue_job *job)
{
    struct atoms *atoms = s->kueue->kube->atoms;
    struct pick want = {.pods = s->workers->count, .has_leader = s->leader != NULL};
    struct pick_list chosen = {0};
    const char *refusal = choose_top(s, want, &chosen);
    if (!refusal && !descend(s, want, &chosen))
        refusal =
            atom_text(atoms, "the leader and its workers do not fit in their domain together");
    vec_sort(&chosen, by_position);
    EACH_OF (const struct pick, pick, chosen.at, refusal ? 0 : chosen.count) {
        if (s->leader && pick->has_leader)
            add_share(s, job, s->leader, pick->domain, 1);
        if (pick->pods)
            add_share(s, job, s->workers, pick->domain, pick->pods);
    }
    vec_free(&chosen);
    return refusal;
}

static const char *assign_set(struct kueue *kueue, struct kueue_job *job, struct kueue_set *set)
{
    struct search s = {kueue};
    const char *refusal = begin_search(&s, job, set);
    return s.counts ? search_domains(&s, job) : refusal;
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

/* Returns whether the counts allow the workers. Without a leader, they then get domains. */
static bool has_room_for_workers(const struct search *s)
{
    const struct kueue_domain_list *domains =
        &s->counts->levels[s->mode == KUEUE_REQUIRED ? s->level : 0];
    int64_t room = 0, needed = s->workers->count / s->slice_size;
    for (size_t i = 0; room < needed && i < domains->count; i++)
        room = domains->at[i].slices + (s->mode == KUEUE_REQUIRED ? 0 : room);
    return room >= needed;
}

bool domains_have_room(struct kueue *kueue, struct kueue_job *job)
{
    EACH_OF (struct kueue_set, set, job->sets.at, job->sets.count) {
        struct search s = {kueue};
        if (!domains_are_needed(job->queue, set))
            continue;
        if (begin_search(&s, job, set) || !s.counts)
            return false;
        bool follows_in_group =
            job->sets.count > 1 && set->topology && set->topology->group && !s.leader;
        if (!follows_in_group && !has_room_for_workers(&s))
            return false;
    }
    return job->sets.count == 1 || !domains_assign(kueue, job);
}
