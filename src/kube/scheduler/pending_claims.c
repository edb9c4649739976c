/* Looks after the ResourceClaims of pods that have no node. A pod is not tried until its claims
 * exist, as in kube-scheduler's PreEnqueue. A pod whose attempt has failed gives up its
 * reservations, and the allocations that stand in its way, as in Unreserve and PostFilter.
 *
 * Unlike kube-scheduler, we deallocate a claim along with its last reservation. The claim
 * controller would never free it otherwise. */
#include "kube/scheduler/claim_writes.h"
#include "kube/translate/device_messages.h"
#include "kube/translate/message.h"
#include "kube/translate/pod_claims.h"

enum {
    MAX_BACKOFF_SECONDS = 60
};

static const struct resource_claim *claim_at(const struct scheduler *s, const char *key)
{
    return store_get(&s->kube->store, KIND_RESOURCE_CLAIM, key);
}

/* Returns a kind that allocation needs and that cannot be listed, or KIND_NONE. */
static enum kind missing_kind(const struct scheduler *s)
{
    static const enum kind needed[] = {KIND_RESOURCE_CLAIM, KIND_RESOURCE_SLICE, KIND_DEVICE_CLASS};
    const struct reflector *reflectors = s->informers->reflectors;
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (reflectors[needed[i]].was_not_served)
            return needed[i];
    return reflectors[KIND_DEVICE_TAINT_RULE].is_forbidden &&
                   kube_gate(s->kube, GATE_DRA_DEVICE_TAINT_RULES)
               ? KIND_DEVICE_TAINT_RULE
               : KIND_NONE;
}

bool claims_are_current(const struct scheduler *s)
{
    return s->informers->reflectors[KIND_RESOURCE_CLAIM].is_synced && !missing_kind(s);
}

const char *claim_binding_failure(const struct scheduler *s, const struct resource_claim *claim)
{
    enum dra_binding binding =
        claim->allocation ? (enum dra_binding)claim->allocation->binding : DRA_BINDING_IS_READY;
    int64_t since = claim->base.live->allocated_at;
    return binding == DRA_BINDING_HAS_FAILED ? "has a device whose binding has failed"
           : binding == DRA_BINDING_WAITS && since &&
                   s->kube->cluster->now - since > DEVICE_BINDING_SECONDS
               ? BINDING_TIMED_OUT
               : NULL;
}

static bool is_reserved_for(const struct resource_claim *claim, const struct pod *pod)
{
    return claim && list_has(claim->base.live->reserved_uids, pod->object.uid);
}

static bool lacks_generated_claims(const struct pod *pod)
{
    LIST(struct pod_claim) entries = pod->spec->device_claims;
    EACH (i, entries)
        if (entries[i]->template && !labels_value(pod->generated_claims, entries[i]->name))
            return true;
    return false;
}

const char *pending_claims_check(struct scheduler *s, const struct pod *pod, bool *must_wait)
{
    struct atoms *atoms = s->kube->atoms;
    enum kind missing = missing_kind(s);
    if (missing)
        return atom_format(atoms, "the pod needs devices, but %s %s",
                           s->informers->reflectors[missing].is_forbidden
                               ? "stowplan's role may not list"
                               : "the API server does not serve",
                           kind_info(missing)->plural);
    LIST(char) keys = live_claim_keys(s->kube, pod, true);
    size_t stated_count = list_count(live_claim_keys(s->kube, pod, false));
    const char *gone = NULL;
    bool has_reservation = false;
    *must_wait = lacks_generated_claims(pod);
    EACH (i, keys) {
        const struct resource_claim *claim = claim_at(s, keys[i]);
        const char *failure = claim ? claim_binding_failure(s, claim) : NULL;
        if (failure)
            return atom_format(atoms, "the ResourceClaim %s %s", keys[i], failure);
        if (claim ? claim->base.object.terminating : i < stated_count)
            gone = keys[i];
        has_reservation |= is_reserved_for(claim, pod);
        *must_wait |= gone || map_get(&s->informers->cache.assumed_allocations, keys[i]);
    }
    return gone && has_reservation
               ? atom_format(atoms, "the ResourceClaim %s has been deleted", gone)
               : NULL;
}

static void release(struct scheduler *s, struct queued_pod *queued,
                    const struct resource_claim *claim, bool deallocates)
{
    json_writer *json = claim_write_begin(s, claim, "/status");
    json_close_map(json);
    json_open_map(json, "status");
    if (deallocates) {
        json_text(json, "allocation", NULL);
        json_text(json, "devices", NULL);
        json_text(json, "reservedFor", NULL);
    } else {
        json_open_list(json, "reservedFor");
        json_open_map(json, NULL);
        json_text(json, "$patch", "delete");
        json_text(json, "uid", queued->pod->object.uid);
        json_close_map(json);
        json_close_list(json);
    }
    json_close_map(json);
    s->deallocation_count += deallocates;
    claim_write_patch(s, queued, claim->base.object.key, json, CLAIM_RELEASE);
}

static bool is_in_the_way(struct scheduler *s, const struct queued_pod *queued,
                          const struct resource_claim *claim)
{
    bool found_no_node = text_is(queued->condition->reason, "Unschedulable") ||
                         message_has_undecided_node(queued->condition->message);
    return claim_binding_failure(s, claim) ||
           (found_no_node &&
            device_claim_to_deallocate(s->kube, queued->pod) == claim->base.object.key);
}

/* Sends the write that the claim needs, if any. Returns whether it needs one. */
static bool release_claim(struct scheduler *s, struct queued_pod *queued,
                          const struct resource_claim *claim, bool is_for_extended_resources)
{
    size_t user_count = list_count(claim->base.live->reserved_uids);
    bool is_reserved = is_reserved_for(claim, queued->pod);
    if (!is_reserved && user_count)
        return false;
    bool deletes = is_for_extended_resources && !claim->base.object.terminating;
    bool frees = is_reserved || (claim->allocation && (deletes || is_in_the_way(s, queued, claim)));
    if (frees)
        release(s, queued, claim, user_count <= 1);
    else if (deletes)
        claim_write_delete(s, queued, claim);
    return frees || deletes;
}

double pending_claims_release(struct scheduler *s, struct queued_pod *queued)
{
    const struct pod *pod = queued->pod;
    if (!live_pod_has_claims(s->kube, pod))
        return 0;
    LIST(char) keys = live_claim_keys(s->kube, pod, true);
    size_t stated_count = list_count(live_claim_keys(s->kube, pod, false));
    EACH (i, keys) {
        const struct resource_claim *claim = claim_at(s, keys[i]);
        if (claim && (!s->informers->reflectors[KIND_RESOURCE_CLAIM].is_synced ||
                      claim_has_unsettled_write(s, keys[i]) ||
                      release_claim(s, queued, claim, i >= stated_count)))
            return backoff(queued->release_tries++ / 2, MAX_BACKOFF_SECONDS);
    }
    queued->release_tries = 0;
    return 0;
}
