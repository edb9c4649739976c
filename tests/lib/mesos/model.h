/* A second set of books on the allocator, in plain arrays and with none of its code. */
#ifndef TESTS_MESOS_BOOKS_H
#define TESTS_MESOS_BOOKS_H

#include "support.h"

#include <stowplan/offers.h>

enum {
    AGENTS = 14,
    FRAMEWORKS = 40,
    ROLES = 7,
    QUOTA_ROLES = 3, /* the first ones */
    FILTERS = 4096,
};

/* The first three are plain. The last two are bit masks. */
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

struct goods {
    int64_t of[KINDS];
};

struct spot {
    unsigned framework, role, agent;
};

struct books {
    struct goods totals[AGENTS];
    struct stock {
        struct goods offered, used;
    } held[FRAMEWORKS][ROLES][AGENTS];
    int64_t guarantees[QUOTA_ROLES][2], limits[QUOTA_ROLES][2]; /* of CPUS and MEM */
    struct refused {
        struct spot spot;
        struct goods goods;
        int64_t until;
    } filters[FILTERS];
    size_t filter_count;
};

extern const char *const role_names[ROLES];

/* Lent until the next call. */
const char *goods_text(struct goods goods);
struct goods goods_of(const stow_offer *offer);
struct goods goods_plus(struct goods a, struct goods b);
/* Never below nothing. */
struct goods goods_minus(struct goods a, struct goods b);
bool goods_cover(struct goods whole, struct goods part);
bool role_may_have(unsigned role, struct goods goods);

struct goods books_held(const struct books *books, unsigned agent);
struct goods books_free(const struct books *books, unsigned agent);
int64_t books_consumed(const struct books *books, unsigned quota_role, enum kind kind);
/* What guarantees need beyond what is free. */
int64_t books_shortage(const struct books *books, enum kind kind);

#endif
