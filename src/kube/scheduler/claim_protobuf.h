/* Adds to a ResourceClaim in its protobuf encoding.
 *
 * The API server compares opaque parameters byte for byte, and a patch encodes them again with
 * sorted keys and no spaces. So it refuses every patch to a claim whose parameters were written in
 * another way, as a change to an immutable field. Only protobuf, which kube-scheduler uses, keeps
 * the bytes. A field that is appended to a message is merged into it, so no schema is needed. */
#ifndef KUBE_SCHEDULER_CLAIM_PROTOBUF_H
#define KUBE_SCHEDULER_CLAIM_PROTOBUF_H

#include "base/util/text.h"

struct claim_addition {
    const char *uid, *version; /* the preconditions */
    /* Each of the rest may be NULL. */
    const char *finalizer;
    const char *annotation, *annotation_value;
    const char *pod_name, *pod_uid; /* for an entry of `reservedFor` */
};

/* Appends the claim that the server sent, with the addition, to `out`. Returns false if it is
 * malformed. */
bool claim_protobuf_extend(struct text *out, const char *claim, size_t length,
                           const struct claim_addition *addition);

#endif
