/* An independent model of what frameworks hold and refuse. It uses plain arrays and none of the
 * allocator's code. */
#ifndef TESTS_LIB_MESOS_MODEL_H
#define TESTS_LIB_MESOS_MODEL_H

#include "support.h"

#include <stowplan/offers.h>

enum {
    AGENTS = 14,
    FRAMEWORKS = 40,
    ROLES = 7,
    QUOTA_ROLES = 3, /* only the first roles have quotas */
    FILTERS = 4096,
};

/* The resources in the model. The first three are neither reserved nor revocable. The amounts of
 * the last two are bit masks. */
enum kind {
    CPUS,
    MEM,
    GPUS,
    CPUS_OF_A,
    MEM_OF_A_X,
    REVOCABLE_CPUS,
    PORTS,
    BUGS,
    KINDS
};

struct amounts {
    int64_t of[KINDS];
};

/* A framework in a role on an agent, by their numbers. */
struct holder_ids {
    unsigned framework, role, agent;
};

struct model {
    struct amounts totals[AGENTS];
    struct allocation {
        struct amounts offered, used;
    } held[FRAMEWORKS][ROLES][AGENTS];
    int64_t guarantees[QUOTA_ROLES][2], limits[QUOTA_ROLES][2]; /* for CPUS and MEM */
    struct refused {
        struct holder_ids holder_ids;
        struct amounts amounts;
        int64_t until;
    } filters[FILTERS];
    size_t filter_count;
};

extern const char *const role_names[ROLES];

/* Returns the amounts as resource text, which is valid until the next call. */
const char *amounts_text(struct amounts amounts);
struct amounts amounts_of_offer(const stow_offer *offer);
struct amounts amounts_plus(struct amounts a, struct amounts b);
/* Returns `a` without `b`. No amount goes below zero. */
struct amounts amounts_minus(struct amounts a, struct amounts b);
bool amounts_cover(struct amounts whole, struct amounts part);
bool role_may_have(unsigned role, struct amounts amounts);

struct amounts model_held(const struct model *model, unsigned agent);
struct amounts model_free(const struct model *model, unsigned agent);
int64_t model_consumed(const struct model *model, unsigned quota_role, enum kind kind);
/* Returns how much more the unmet guarantees need than is free. */
int64_t model_shortage(const struct model *model, enum kind kind);

#endif
