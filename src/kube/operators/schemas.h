/* Keeps the schemas that the proposal's CustomResourceDefinitions give for kinds that have rows,
 * and finds the fields of an object that its schema lacks. */
#ifndef KUBE_OPERATORS_SCHEMAS_H
#define KUBE_OPERATORS_SCHEMAS_H

#include "kube/objects/kube.h"
#include "kube/operators/rows.h"

/* A zeroed struct is empty. */
struct schemas {
    struct map by_type; /* the schema of each type's spec */
};

void schemas_add(struct schemas *schemas, struct kube *kube, struct row_table *rows,
                 const struct doc *definition);
/* Returns the schema of a type's spec, or NULL. */
const struct doc *schemas_find(const struct schemas *schemas, const char *type);
void schemas_free(struct schemas *schemas);

/* A field that the API server would refuse or drop. */
struct stray_field {
    const struct doc *field;  /* NULL if there is none */
    const char *likely_meant; /* or NULL */
};

/* Returns the first field in `value`, at any depth, that the schema lacks. */
struct stray_field schema_find_stray_field(const struct doc *schema, const struct doc *value);

#endif
