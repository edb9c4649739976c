/* The readers of Nomad's objects, and the helpers that they share. */
#ifndef NOMAD_OBJECTS_READ_H
#define NOMAD_OBJECTS_READ_H

#include "base/parse/field.h"
#include "nomad/objects/nomad.h"

static inline struct nomad *nomad_of(const struct reader *r)
{
    return r->target;
}

/* Reads an amount of MHz or MB. */
static inline int64_t field_amount(struct reader *r, const struct doc *parent, const char *key,
                                   int64_t fallback)
{
    return value_integer(r, field_get(r, parent, key), fallback, 0, MAX_NOMAD_AMOUNT);
}

/* Reads a Raft index or a version number. */
static inline int64_t field_serial(struct reader *r, const struct doc *parent, const char *key)
{
    return value_integer(r, field_get(r, parent, key), 0, 0, INT64_MAX / 4);
}

/* Reads a time or a duration. Tools such as jq may have rounded it, and written it with an
 * exponent. */
static inline int64_t value_nanoseconds(struct reader *r, const struct doc *value, int64_t fallback)
{
    return (int64_t)value_real(r, value, (double)fallback, 0, 9.2e18);
}

/* Returns a string field, or else `fallback`, as an atom. */
static inline const char *field_text_or(struct reader *r, const struct doc *parent, const char *key,
                                        const char *fallback)
{
    const char *text = field_text(r, parent, key);
    return text ? text : atom_text(r->atoms, fallback);
}

/* Reports an error that Nomad would find when the job is registered. It applies only to a
 * proposal. */
#define reject(r, ...) ((r)->is_strict ? field_fail(r, __VA_ARGS__) : (void)0)

/* The summed sizes of a group's tasks in each phase of its lifecycle. Start with zeros. */
struct lifecycle_sizes {
    struct nomad_size prestart, sidecars, main, poststop;
};
/* Adds a task's size to its phase. `lifecycle` is the task's block, or NULL. */
void lifecycle_add_task(struct reader *r, struct lifecycle_sizes *phases,
                        const struct doc *lifecycle, struct nomad_size size);
/* Returns the most CPU and memory that the tasks use at any one time. */
struct nomad_size lifecycle_peak(const struct lifecycle_sizes *phases);

/* Each adds an object to the cluster, or merges it with an earlier copy. */
void nomad_read_node(struct reader *r, const struct doc *doc);
void nomad_read_alloc(struct reader *r, const struct doc *doc);
void nomad_read_deployment(struct reader *r, const struct doc *doc);
/* Reads a job. `namespace` is the default for a job that names none, and may be NULL. */
struct nomad_job *nomad_read_job(struct reader *r, const struct doc *doc, const char *namespace);
/* Stores the job in its record, unless the record has a newer version. `is_listed` is false for a
 * copy inside an allocation. */
void nomad_keep_job(struct nomad *nomad, const struct nomad_job *job, bool is_listed);

/* Reads a task group. Set `group->job` first. */
void nomad_read_group(struct reader *r, const struct doc *job, const struct doc *doc,
                      struct nomad_group *group);
/* Reads `group->policies`. The group's volumes must be read first. */
void nomad_read_policies(struct reader *r, const struct doc *job, const struct doc *doc,
                         struct nomad_group *group);

const struct nomad_constraint *constraint_make(struct nomad *nomad, const char *left,
                                               const char *operator_name, const char *right,
                                               int64_t weight);
LIST(struct nomad_constraint) nomad_read_constraints(struct reader *r, const struct doc *parent,
                                                     bool may_be_distinct);
LIST(struct nomad_constraint) nomad_read_affinities(struct reader *r, const struct doc *parent);
LIST(struct spread_block) nomad_read_spreads(struct reader *r, const struct doc *parent);

/* Returns `own` plus the implicit constraints that the server adds to a group when its job is
 * registered. */
LIST(struct nomad_constraint) add_implicit_constraints(struct reader *r, const struct doc *group,
                                                       LIST(struct nomad_constraint) own);

/* Returns a hash of the group's fields that cannot be updated in place. The hash is the same for a
 * job as submitted and as the server stores it. */
uint64_t digest_of_group(struct reader *r, const struct doc *job, const struct doc *group);
/* Returns the `field_hashes` of a job. */
const uint64_t *digest_job_fields(struct reader *r, const struct doc *job);

/* Fails the reader if the server would reject the group. */
void check_group(struct reader *r, const struct doc *doc, const struct nomad_group *group);

#endif
