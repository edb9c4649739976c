/* Finds the objects without which a workload's pods cannot run, such as Secrets and claims. */
#ifndef KUBE_OBJECTS_REFERENCES_H
#define KUBE_OBJECTS_REFERENCES_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* Adds the ids of the objects that a tree refers to, such as "Secret shop/db", to the list that is
 * being built. */
void references_add(struct atoms *atoms, const struct doc *doc, const char *namespace);

/* A chart often puts a checksum of each Secret or ConfigMap that it renders in an annotation of its
 * pods, such as checksum/secret, so that they restart when it changes. */
enum checksum_kind {
    CHECKSUM_OF_SECRET,
    CHECKSUM_OF_CONFIG_MAP,
    CHECKSUM_KIND_COUNT,
};

struct checksum_counts {
    long checksums, references; /* the second counts the different objects of the kind */
};

const char *checksum_kind_name(enum checksum_kind kind);
long references_count_checksums(const struct doc *spec, enum checksum_kind kind);

/* Appends a digest of a spec's references, which has a hash of each, and so names no Secret. It
 * also has the counts of each kind that has a checksum. */
void references_digest(const struct doc *doc, struct text *out);
/* Returns whether a digest has the reference with this id. `digest` may be NULL. */
bool references_digest_has(const char *digest, const char *id);
struct checksum_counts references_digest_counts(const char *digest, enum checksum_kind kind);

#endif
