/* Sends the writes to ResourceClaims, one at a time for each claim, and settles them.
 *
 *   sent -> applied or in conflict -> the watch shows another version
 *        -> invalid -> read and sent again as protobuf (see claim_protobuf.h)
 *        -> refused, or never delivered
 *        -> unknown -> fenced -> the watch shows another version
 *
 * As with a bind, each write names the claim's UID and resourceVersion, and is unsettled for as
 * long as it may still succeed. The devices of an unsettled allocation stay taken, even if its pod
 * has gone or this replica has stopped leading. The fence is an annotation, written with the same
 * precondition. Repeating the write would not do, since it may no longer be right.
 *
 * The scheduler owns each struct claim_write, and frees it when it is settled. */
#ifndef KUBE_SCHEDULER_CLAIM_WRITES_H
#define KUBE_SCHEDULER_CLAIM_WRITES_H

#include "kube/informer/live_cache_devices.h"
#include "kube/scheduler/scheduler.h"

enum claim_change {
    CLAIM_ADD_FINALIZER,
    CLAIM_ALLOCATE, /* and reserve */
    CLAIM_RESERVE,
    CLAIM_RELEASE,
    CLAIM_CREATE,
    CLAIM_DELETE,
    CLAIM_FENCE,
};

/* Begins a request to a claim, in the API version that the server serves. The claim must have no
 * unsettled write. The function leaves "metadata" open, with the preconditions in it. */
json_writer *claim_write_begin(struct scheduler *s, const struct resource_claim *claim,
                               const char *subresource);
/* Sends that request as a patch, for a pod. If the pod is assumed, it is activated when the write
 * is settled, and its attempt fails if the write is refused. */
void claim_write_patch(struct scheduler *s, struct queued_pod *queued, const char *key,
                       json_writer *body, enum claim_change change);

/* Begins the request that creates a claim, and leaves "metadata" open. Since the name is fixed, the
 * request may be repeated. */
json_writer *claim_write_begin_new(struct scheduler *s, const char *key);
void claim_write_create(struct scheduler *s, struct queued_pod *queued, const char *key,
                        json_writer *body);
void claim_write_delete(struct scheduler *s, struct queued_pod *queued,
                        const struct resource_claim *claim);
/* Returns the API version in which claims are read and written. */
const char *claim_api_version(const struct scheduler *s);

static inline bool claim_has_unsettled_write(const struct scheduler *s, const char *key)
{
    return map_get(&s->claim_writes, key);
}

/* Ends the writes whose claims the watch has shown in another version. */
void claim_writes_settle(struct scheduler *s);
/* Sends the fences, and the other requests that follow a write, that are due. */
void claim_writes_step(struct scheduler *s);
void claim_writes_mark(const struct scheduler *s);
/* Call this after closing the writer. */
void claim_writes_close(struct scheduler *s);

#endif
