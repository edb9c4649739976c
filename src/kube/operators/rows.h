/* The table of custom kinds. Its rows come from the user's files and from the files in kinds/,
 * which the program carries. A shipped file is parsed only when a kind of its group is looked up.
 */
#ifndef KUBE_OPERATORS_ROWS_H
#define KUBE_OPERATORS_ROWS_H

#include "kube/formula/formula.h"
#include "kube/objects/switchover_rule.h"

#define KINDS_FORMAT 1
/* The fields of one entry of a row's `creates`. */
#define ENTRY_FIELDS                                                                               \
    "object standIn scalable autoscaled keepsExtraPods verbatim keepsOldPods configured revision " \
    "steps part "                                                                                  \
    "after "                                                                                       \
    "afterReady patchPath templateOf ownerPrefixes onlyGrows maxReplicas numbering immutable "     \
    "memoryNote"

/* The variables that a row's formulas begin with, from the outermost. */
enum row_variable {
    VARIABLE_KIND,
    VARIABLE_NAME,
    VARIABLE_NAMESPACE,
    VARIABLE_METADATA,
    VARIABLE_SPEC,
    VARIABLE_EXISTING,
    VARIABLE_LABELS, /* not for the body */
    ROW_VARIABLE_COUNT
};

struct row {
    const char *file;
    uint32_t line;
    const char *type;    /* "Kind.group" */
    LIST(char) versions; /* NULL for all */
    bool is_cluster_scoped;
    bool borrows_template;      /* an entry has `templateOf` */
    const struct formula *body; /* a map of `creates` and the like; NULL for `withoutPods` */
    const struct formula *on_loss, *on_job_failure, *scale, *deadline; /* each may be NULL */
    const struct doc *saved;           /* the tree of the fields that a snapshot keeps, or NULL */
    struct switchover_rule switchover; /* zeroed if there is none */
};

/* A zeroed table with `atoms` set is ready for use. */
struct row_table {
    struct atoms *atoms;
    struct arena arena;
    VEC(const struct row *) users, shipped;
    struct map parsed_files, found; /* the second caches row_table_find() */
    stow_error shipped_error;       /* valid if `has_shipped_error` */
    bool has_shipped_error;
};

/* Adds the rows of a user's file. They replace shipped rows, and those of earlier files. */
stow_status row_table_read(struct row_table *table, const char *path, stow_error *err);
/* Returns the row of a type, which is an atom from kind_type(), or NULL. */
const struct row *row_table_find(struct row_table *table, const char *type);
void row_table_free(struct row_table *table);

/* Names and links the variables, and leaves their values as they are. */
void row_variables_link(struct variable variables[ROW_VARIABLE_COUNT]);

/* The files in kinds/, from a source that the build generates. The last has no name. */
struct shipped_file {
    const char *name, *text;
};
extern const struct shipped_file shipped_kind_files[];

#endif
