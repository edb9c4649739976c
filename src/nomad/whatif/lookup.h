/* Finding the allocation that a user means. */
#ifndef NOMAD_WHATIF_LOOKUP_H
#define NOMAD_WHATIF_LOOKUP_H

#include "nomad/objects/nomad.h"

struct alloc_ref {
    struct job_record *job_record;
    struct nomad_group *group; /* NULL if only a job is named */
    int64_t index;             /* -1 if it is not named */
    node_id node;              /* of a system job's, or NO_NODE */
};

/* The name and namespace are as for nomad_why(). */
stow_status nomad_lookup(struct nomad *nomad, const char *name, const char *namespace,
                         struct alloc_ref *out, stow_error *err);

#endif
