/* The format of a saved cluster. A snapshot is a plain Kubernetes List with only the fields that
 * stowplan reads.
 *
 * Its header, under the key "stowplan", has the format's version, the time, the server's version,
 * the kinds that were listed (even those with no objects), and the kinds that the server refused to
 * list. Format 1 has no security contexts. */
#ifndef KUBE_OBJECTS_SNAPSHOT_H
#define KUBE_OBJECTS_SNAPSHOT_H

#include "kube/objects/field.h"

#include <stdio.h>

enum {
    SNAPSHOT_FORMAT = 2
};

/* What happened when the API server was asked to list a kind. */
enum listing {
    NOT_ASKED,
    LISTED,
    REFUSED,
};

/* Writes a snapshot. `items` is JSON objects separated by commas. `taken` is in seconds since
 * 1970. `minor_version` is the server's, or 0. */
void snapshot_write(FILE *file, const enum listing listings[KIND_COUNT], int64_t taken,
                    int minor_version, const struct text *items);
/* Reads the header into the cluster. Does nothing for a list that has no header. */
void snapshot_read_header(struct reader *r, const struct doc *list);

/* Returns a copy of `object` with only the fields in field_table.h. The copy shares its keys'
 * memory with `object`. */
const struct doc *snapshot_trim(struct arena *arena, enum kind kind, const struct doc *object);

#endif
