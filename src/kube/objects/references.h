/* Finds the objects without which a workload's pods cannot run, such as Secrets and claims. */
#ifndef KUBE_OBJECTS_REFERENCES_H
#define KUBE_OBJECTS_REFERENCES_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* Adds the ids of the objects that a tree refers to, such as "Secret shop/db", to the list that is
 * being built. */
void references_add(struct atoms *atoms, const struct doc *doc, const char *namespace);

/* Appends a digest of those references, which has a hash of each, and so names no Secret. */
void references_digest(const struct doc *doc, struct text *out);
/* Returns whether a digest has the reference with this id. `digest` may be NULL. */
bool references_digest_has(const char *digest, const char *id);

#endif
