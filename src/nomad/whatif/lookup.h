/* Resolves a name that the user typed to a job, a group or an allocation. */
#ifndef NOMAD_WHATIF_LOOKUP_H
#define NOMAD_WHATIF_LOOKUP_H

#include "nomad/objects/nomad.h"

struct alloc_ref {
    struct job_record *job_record;
    struct nomad_group *group; /* NULL if the name is only a job's */
    int64_t index;             /* -1 if the name has no index */
    node_id node;              /* the node of a system job's allocation, or NO_NODE */
};

/* Resolves `name`. It and `namespace` are as for nomad_why(). */
stow_status nomad_lookup(struct nomad *nomad, const char *name, const char *namespace,
                         struct alloc_ref *out, stow_error *err);

#endif
