/* The kinds that we read, and those that we know to be of no concern. */
#ifndef KUBE_OBJECTS_KINDS_H
#define KUBE_OBJECTS_KINDS_H

#include "kube/objects/field.h"

/* All of them, for `kubectl get`. */
#define KUBE_DUMP_KINDS                                                                            \
    "nodes,pods,ns,svc,rc,rs,deploy,sts,ds,jobs,cj,hpa,pc,runtimeclasses,pdb,limits,quota,"        \
    "pvc,pv,sc,csinodes,csidrivers,csistoragecapacities,volumeattachments,sa,"                     \
    "mutatingwebhookconfigurations"

struct kind_info {
    const char *name, *api_version, *plural;
    bool namespaced;
    size_t size;
    size_t atom_count; /* right after its struct object */
    /* Fills in what follows the struct object at `into`, which is already read. May be NULL. */
    void (*read)(struct reader *r, const struct doc *doc, void *into);
    const char *unique_name; /* where its name is not its own */
};

const struct kind_info *kind_info(enum kind kind);
/* A name that no other kind has. */
const char *kind_unique_name(enum kind kind);
/* KIND_OTHER if we do not read it. A NULL `api_version` matches any. */
enum kind kind_find(const char *name, const char *api_version);
/* The kind that a mistyped name or version most likely meant; KIND_OTHER if it is another kind. */
enum kind kind_guess(const char *name, const char *api_version);
/* As a quota names it, for any kind: "replicasets.apps". An atom. */
const char *kind_resource(struct atoms *atoms, const char *name, const char *api_version);
/* The minor version of Kubernetes that stopped serving it, or 0. */
int kind_removed_in(const char *name, const char *api_version);
bool other_kind_runs_no_pods(const char *name, const char *api_version);

static inline bool kind_is_workload(enum kind kind)
{
    return kind >= KIND_DEPLOYMENT && kind <= KIND_CRON_JOB;
}

static inline bool kind_is_crd(enum kind kind)
{
    return kind >= KIND_VOLCANO_GROUP && kind < KIND_COUNT;
}

static inline bool kind_is_multi_template(enum kind kind)
{
    return kind >= KIND_VOLCANO_JOB && kind < KIND_COUNT;
}

static inline bool kind_runs_pods(enum kind kind)
{
    return kind == KIND_POD || kind_is_workload(kind) || kind_is_multi_template(kind);
}

/* It ends with KIND_NONE. */
extern const enum kind watched_kinds[];
#define EACH_WATCHED_KIND(each) for (const enum kind *each = watched_kinds; *(each); (each)++)

/* The kinds that a whole dump has. */
#define EACH_DUMPED_KIND(kind) for (enum kind kind = KIND_POD; (kind) < KIND_VOLCANO_JOB; (kind)++)

#endif
