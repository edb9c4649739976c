/* A saved cluster: a plain Kubernetes List with only the fields that scheduling reads, and under
 * "stowplan" the format's version and the kinds that were listed, even if they had no objects. */
#ifndef KUBE_SNAPSHOT_H
#define KUBE_SNAPSHOT_H

#include "kube/field.h"

#include <stdio.h>

enum {
    SNAPSHOT_FORMAT = 1
};

/* `items` is JSON objects, with commas between them. */
void snapshot_write(FILE *file, const bool was_listed[KIND_COUNT], const struct text *items);
/* For any list, snapshot or not. */
void snapshot_read_header(struct reader *r, const struct doc *list);

/* What a snapshot keeps of a whole object, by an allow-list. It shares keys with `object`. */
const struct doc *snapshot_trim(struct arena *arena, enum kind kind, const struct doc *object);

#endif
