/* Implements PDBs: the disruption controller's count of what each allows, and the API server's
 * check of each eviction. */
#include "kube/whatif/pdb.h"

#include "kube/objects/kinds.h"
#include "kube/translate/build.h"
#include "kube/translate/dropped.h"
#include "kube/whatif/replacement.h"
#include "kube/whatif/switchover.h"
#include "kube/whatif/unknown_values.h"

static struct pdb_state several_pdbs; /* what pdb_of() returns if more than one PDB selects a pod */

static void add_match(void *pdb, void *pdbs)
{
    must_push(&((struct pdb_set *)pdbs)->matches, pdb);
}

/* Lists the PDBs that select the pod in `matches`. */
static void find_matches(struct pdb_set *pdbs, const struct pod *pod)
{
    if (pdbs->matched == pod->labels)
        return;
    pdbs->matched = pod->labels;
    pdbs->matches.count = 0;
    selector_index_visit(&pdbs->by_selector, pod->labels, add_match, pdbs);
}

static bool is_same_count(struct count_or_percent a, struct count_or_percent b)
{
    return a.value == b.value && a.is_percent == b.is_percent;
}

static bool has_same_spec(const struct disruption_budget *a, const struct disruption_budget *b)
{
    return a->pods == b->pods && a->always_evicts_unready == b->always_evicts_unready &&
           is_same_count(a->min_available, b->min_available) &&
           is_same_count(a->max_unavailable, b->max_unavailable);
}

/* Adds a PDB. A proposed PDB replaces the dump's PDB of the same name, unless their specs are
 * equal. */
static void add(struct pdb_set *pdbs, struct map *by_key, const struct disruption_budget *budget)
{
    struct map_slot *known = must_slot(by_key, budget->object.key);
    struct pdb_state *pdb = known->pointer;
    if (pdb && has_same_spec(pdb->budget, budget))
        return;
    if (!pdb)
        pdb = known->pointer = &pdbs->at[pdbs->count++];
    pdb->budget = budget;
    pdb->blocked_reason =
        budget->is_stale ? "its controller has not brought its status up to date" : NULL;
    pdb->allowed = budget->allowed;
    pdb->allowed_if_ready =
        budget->healthy < budget->desired ? budget->healthy - budget->desired : 0;
    pdb->is_healthy =
        budget->allowed > 0 || (budget->healthy >= budget->desired && budget->desired > 0);
}

struct pod_counts {
    int64_t expected, healthy;
    bool is_stale;
    bool lacks_scale; /* the controller of one of its pods has no scale subresource */
};

/* Returns whether the PDB counts the pods that their controllers ask for, rather than the pods that
 * exist. */
static bool needs_scale(const struct disruption_budget *budget)
{
    return budget->max_unavailable.value >= 0 || budget->min_available.is_percent;
}

/* Returns how many pods the pod's controller asks for, or -1 if that is not known. Sets `*owner` to
 * something that stands for the controller. */
static int64_t replicas_of_owner(struct kube *kube, const struct pod *pod, const void **owner)
{
    const struct workload *controller = *owner = pod_controller(kube, pod);
    if (!pod->object.owner_type)
        return controller && kind_is_scalable(controller->object.kind) ? controller->replicas : -1;
    *owner = kube_other_key(kube, pod->object.owner_type, pod->object.owner);
    const struct map_slot *known = map_find(&kube->input.owner_scales, MAP_KEY(*owner));
    return known ? known->number : -1;
}

/* Returns what a pod adds to the PDB's expected count. The first pod of a controller adds all its
 * replicas, if that number is known and no proposal changes it. */
static int64_t scale_of(struct kube *kube, const struct pod *pod, const struct pdb_state *pdb,
                        struct map *seen)
{
    if (!needs_scale(pdb->budget) || !pod->object.owner)
        return !needs_scale(pdb->budget);
    const void *both[] = {pdb, NULL};
    int64_t replicas =
        pod->origin.source || pod->whatif.is_kept ? -1 : replicas_of_owner(kube, pod, &both[1]);
    if (replicas < 0)
        return 1;
    int64_t nth = ++must_slot(seen, atom_bytes(kube->atoms, both, sizeof both))->number;
    return nth == 1 && replicas ? replicas : nth > replicas;
}

static int64_t desired_of(const struct disruption_budget *budget, int64_t expected)
{
    int64_t desired = budget->max_unavailable.value >= 0
                          ? expected - count_of_total(budget->max_unavailable, expected, true)
                      : budget->min_available.value >= 0
                          ? count_of_total(budget->min_available, expected, true)
                          : expected;
    return desired > 0 ? desired : 0;
}

/* Returns whether the status tells how many healthy pods the PDB asks for. It has no counts if the
 * disruption controller has failed to work them out. */
static bool states_desired(const struct disruption_budget *budget)
{
    return !budget->is_stale && (budget->desired || budget->healthy);
}

/* Recomputes what the PDB allows, as the disruption controller does. */
static void recount(struct pdb_state *pdb, struct pod_counts count)
{
    const struct disruption_budget *budget = pdb->budget;
    int64_t desired = pdb->desired;
    if (count.lacks_scale && needs_scale(budget))
        pdb->blocked_reason =
            "it needs a scale subresource, which the controller of its pods lacks";
    pdb->allowed = count.healthy > desired && count.expected ? count.healthy - desired : 0;
    pdb->allowed_if_ready = count.healthy < desired ? count.healthy - desired : 0;
    pdb->is_healthy = count.healthy >= desired && desired > 0 && !pdb->blocked_reason;
}

static struct pdb_state *pdb_of(struct pdb_set *pdbs, const struct pod *pod)
{
    const struct map_slot *known = map_find(&pdbs->by_labels, MAP_KEY(pod->labels));
    if (known)
        return known->pointer;
    find_matches(pdbs, pod);
    struct pdb_state *found = pdbs->matches.count > 1 ? &several_pdbs
                              : pdbs->matches.count   ? pdbs->matches.at[0]
                                                      : NULL;
    return must_slot(&pdbs->by_labels, pod->labels)->pointer = found;
}

/* The PDB of a database's primary allows no eviction, but the operator takes the pod out of it. */
static void allow_switchovers(struct pdb_set *pdbs, struct kube *kube)
{
    bool has_primary = false;
    EACH_IN (i, pdbs)
        has_primary |= switchover_is_primary_budget(kube, pdbs->at[i].budget);
    struct pod_list primaries = {0};
    if (has_primary)
        switchover_list_primaries(kube, &primaries);
    EACH_IN (i, &primaries) {
        struct pdb_state *pdb = pdb_of(pdbs, primaries.at[i]);
        if (pdb && pdb != &several_pdbs && switchover_is_primary_budget(kube, pdb->budget))
            pdb->allowed = 1;
    }
    vec_free(&primaries);
}

void pdb_set_build(struct pdb_set *pdbs, const struct kube_run *run, bool needs_desired)
{
    struct kube *kube = run->state.kube;
    pdb_set_free(pdbs);
    const struct object_list *lists[] = {store_list(&kube->store, KIND_DISRUPTION_BUDGET),
                                         &kube->proposal.budgets};
    *pdbs = (struct pdb_set){must_array(lists[0]->count + lists[1]->count, struct pdb_state)};
    struct pod_counts *counts = must_array(lists[0]->count + lists[1]->count, struct pod_counts);
    bool any_is_stale = kube->proposal.is_given;
    struct map seen = {0}, by_key = {0};
    for (size_t l = 0; l < COUNT_OF(lists); l++)
        EACH_IN (i, lists[l])
            if (!dropped_is_deleted(kube, lists[l]->at[i]))
                add(pdbs, &by_key, (const struct disruption_budget *)lists[l]->at[i]);
    EACH_OF (struct pdb_state, pdb, pdbs->at, pdbs->count) {
        any_is_stale |= counts[pdb - pdbs->at].is_stale = !pdb->budget->has_status;
        any_is_stale |= needs_desired && !states_desired(pdb->budget);
        const void *here =
            require_value(kube->atoms, kube->names.namespace, pdb->budget->object.namespace);
        selector pods = list_join(kube->atoms, pdb->budget->pods, list_of_one(kube->atoms, here));
        must_have_memory(selector_index_add(&pdbs->by_selector, pods, pdb));
    }
    EACH_IN (i, &run->state.stopped) {
        find_matches(pdbs, run->state.stopped.at[i]);
        EACH_IN (m, &pdbs->matches)
            counts[pdbs->matches.at[m] - pdbs->at].is_stale = true;
    }
    for (task_id id = 0; any_is_stale && id < kube->cluster->tasks.count; id++) {
        const struct task *task = task_at(kube->cluster, id);
        const struct pod *pod =
            task->group && !task->removed && !task->terminating ? kube_pod_of_task(kube, id) : NULL;
        if (!pod)
            continue;
        find_matches(pdbs, pod);
        EACH_IN (m, &pdbs->matches) {
            const struct pdb_state *pdb = pdbs->matches.at[m];
            struct pod_counts *count = &counts[pdb - pdbs->at];
            count->expected += scale_of(kube, pod, pdb, &seen);
            count->healthy += task->node != NO_NODE && !pod->unready && !pod->is_phase_pending;
            count->is_stale |= pod->origin.source != NULL;
            count->lacks_scale |=
                pod->object.owner_lacks_scale || (kind_is_workload(pod->object.owner_kind) &&
                                                  !kind_is_scalable(pod->object.owner_kind));
        }
    }
    EACH_IN (i, pdbs) {
        const struct disruption_budget *budget = pdbs->at[i].budget;
        bool is_stated = !counts[i].is_stale && states_desired(budget);
        bool is_invalid = counts[i].lacks_scale && needs_scale(budget);
        pdbs->at[i].desired = is_stated    ? budget->desired
                              : is_invalid ? 0
                                           : desired_of(budget, counts[i].expected);
        if (counts[i].is_stale)
            recount(&pdbs->at[i], counts[i]);
    }
    allow_switchovers(pdbs, kube);
    map_free(&seen);
    map_free(&by_key);
    free(counts);
}

LIST(char) pdb_names_for(struct pdb_set *pdbs, struct atoms *atoms, const struct pod *pod)
{
    const struct map_slot *known = map_find(&pdbs->names_by_labels, MAP_KEY(pod->labels));
    if (known || !pdbs->count)
        return known ? known->constant : NULL;
    find_matches(pdbs, pod);
    size_t begin = list_begin(atoms);
    EACH_IN (i, &pdbs->matches)
        list_add(atoms, pdbs->matches.at[i]->budget->object.key);
    return must_slot(&pdbs->names_by_labels, pod->labels)->constant = list_end(atoms, begin);
}

const struct pdb_state *pdb_to_charge(struct pdb_set *pdbs, const struct pod *pod)
{
    bool is_charged = pdbs->count && !pod->finished && !pod->object.terminating &&
                      !pod->is_phase_pending && !pod->unready;
    const struct pdb_state *pdb = is_charged ? pdb_of(pdbs, pod) : NULL;
    return pdb == &several_pdbs ? NULL : pdb;
}

bool pdb_is_simple(struct pdb_set *pdbs, const struct pod *pod, uint32_t *number)
{
    const struct pdb_state *pdb = pdbs->count ? pdb_of(pdbs, pod) : NULL;
    if (pdb == &several_pdbs)
        return false;
    *number = pdb ? (uint32_t)(pdb - pdbs->at) + 1 : 0;
    return !pdb || (!pdb->budget->object.unknown_value &&
                    !list_has(pdb->budget->disrupted, pod->object.key));
}

const char *pdb_charge(struct pdb_set *pdbs, struct kube *kube, struct pdb_state *pdb, node_id node,
                       bool *is_contended)
{
    if (pdb->blocked_reason)
        return atom_format(kube->atoms, "the disruption budget %s allows no eviction: %s",
                           pdb->budget->object.key, pdb->blocked_reason);
    bool has_other_node = pdb->removal_serial == pdbs->removal_serial &&
                          (pdb->has_many_nodes || pdb->last_node != node);
    if (pdb->allowed <= 0 && pdb->allowed_if_ready > 0) {
        UNDO_SAVE(&kube->undo_log, *pdb);
        pdb->allowed_if_ready--;
        pdb->allowed++;
        pdbs->relies_on_unready = pdb;
    }
    if (pdb->allowed <= 0) {
        *is_contended |= has_other_node;
        if (!pdb->used_up_text)
            pdb->used_up_text =
                atom_format(kube->atoms, "the disruption budget %s allows no more evictions",
                            pdb->budget->object.key);
        return pdb->used_up_text;
    }
    UNDO_SAVE(&kube->undo_log, *pdb);
    pdb->allowed--;
    pdb->removal_serial = pdbs->removal_serial;
    pdb->last_node = node;
    pdb->has_many_nodes = has_other_node;
    return NULL;
}

const char *pdb_permit_eviction(struct pdb_set *pdbs, struct kube *kube, const struct pod *pod,
                                struct pdb_state **charged, bool *is_contended)
{
    struct pdb_state *pdb =
        pdbs->count && !pod->finished && !pod->object.terminating ? pdb_of(pdbs, pod) : NULL;
    *charged = pdb == &several_pdbs ? NULL : pdb;
    if (!pdb || pod->is_phase_pending)
        return NULL;
    if (unknown_values_note_eviction(kube, pod)) {
        *charged = NULL;
        return NULL;
    }
    if (pdb == &several_pdbs)
        return atom_text(
            kube->atoms,
            "more than one disruption budget selects it, so the API server refuses to evict it");
    if (pod->unready && (pdb->budget->always_evicts_unready || pdb->is_healthy))
        return NULL;
    *charged = NULL;
    if (list_has(pdb->budget->disrupted, pod->object.key))
        return NULL;
    const char *refusal = pdb_charge(pdbs, kube, pdb, pod_node_id(kube, pod), is_contended);
    *charged = refusal ? NULL : pdb;
    return refusal;
}

void pdb_set_free(struct pdb_set *pdbs)
{
    free(pdbs->at);
    selector_index_free(&pdbs->by_selector);
    vec_free(&pdbs->matches);
    map_free(&pdbs->by_labels);
    map_free(&pdbs->names_by_labels);
}
