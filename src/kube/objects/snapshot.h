/* A saved cluster: a plain Kubernetes List with only the fields that scheduling reads, and under
 * "stowplan" the format's version, the time, the kinds that were listed, even if they had no
 * objects, and those that the server refused to list. Format 1 has no security contexts. */
#ifndef KUBE_OBJECTS_SNAPSHOT_H
#define KUBE_OBJECTS_SNAPSHOT_H

#include "kube/objects/field.h"

#include <stdio.h>

enum {
    SNAPSHOT_FORMAT = 2
};

enum listing {
    NOT_ASKED,
    LISTED,
    REFUSED,
};

/* `items` is JSON objects, with commas between them. `taken` is in seconds since 1970. */
void snapshot_write(FILE *file, const enum listing listings[KIND_COUNT], int64_t taken,
                    const struct text *items);
/* For any list, snapshot or not. */
void snapshot_read_header(struct reader *r, const struct doc *list);

/* What a snapshot keeps of a whole object, by the table of field_table.h. It shares keys with
 * `object`.
 */
const struct doc *snapshot_trim(struct arena *arena, enum kind kind, const struct doc *object);

#endif
