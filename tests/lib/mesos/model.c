/* Implements the model's arithmetic, and its sums over all frameworks, roles and agents. */
#include "model.h"

#include <stdio.h>
#include <string.h>

const char *const role_names[ROLES] = {"a", "b", "c", "*", "a/x", "a/x/y", "b/z"};
static const unsigned tops[ROLES] = {0, 1, 2, 3, 0, 0, 1};
static const char *const kind_names[] = {"cpus", "mem", "gpus", "cpus(a)", "mem(a/x)", "cpus{REV}"};

const char *amounts_text(struct amounts amounts)
{
    static char text[512];
    char *end = text;
    for (enum kind k = 0; k < PORTS; k++)
        end += sprintf(end, "%s:%lde-3;", kind_names[k], (long)amounts.of[k]);
    for (int bit = 0; bit < 12; bit++) {
        if (amounts.of[PORTS] >> bit & 1)
            end += sprintf(end, "ports:[%d-%d];", bit, bit);
        if (amounts.of[BUGS] >> bit & 1)
            end += sprintf(end, "bugs:{%c};", 'a' + bit);
    }
    return text;
}

struct amounts amounts_of_offer(const stow_offer *offer)
{
    struct amounts amounts = {0};
    for (size_t i = 0; i < offer->resource_count; i++) {
        const stow_offer_resource *r = offer->resources[i];
        for (int64_t j = 0; r->items && j < r->count; j++)
            amounts.of[BUGS] |= 1 << (*r->items[j] - 'a');
        for (int64_t j = 0; r->ranges && j < r->count; j++)
            amounts.of[PORTS] |= (2 << r->ranges[j].last) - (1 << r->ranges[j].first);
        enum kind plain = *r->name == 'c' ? CPUS : *r->name == 'm' ? MEM : GPUS;
        if (!r->items && !r->ranges)
            amounts.of[r->flags & STOW_RESOURCE_REVOCABLE ? REVOCABLE_CPUS
                       : r->role                          ? CPUS_OF_A + plain
                                                          : plain] += r->count;
    }
    return amounts;
}

struct amounts amounts_plus(struct amounts a, struct amounts b)
{
    for (enum kind k = 0; k < KINDS; k++)
        a.of[k] = k < PORTS ? a.of[k] + b.of[k] : a.of[k] | b.of[k];
    return a;
}

struct amounts amounts_minus(struct amounts a, struct amounts b)
{
    for (enum kind k = 0; k < KINDS; k++)
        a.of[k] = k >= PORTS ? a.of[k] & ~b.of[k] : a.of[k] > b.of[k] ? a.of[k] - b.of[k] : 0;
    return a;
}

bool amounts_cover(struct amounts whole, struct amounts part)
{
    struct amounts rest = amounts_minus(part, whole);
    return memcmp(&rest, &(struct amounts){0}, sizeof rest) == 0;
}

bool role_may_have(unsigned role, struct amounts amounts)
{
    return (!amounts.of[CPUS_OF_A] || !tops[role]) &&
           (!amounts.of[MEM_OF_A_X] || (role && !tops[role]));
}

struct amounts model_held(const struct model *model, unsigned agent)
{
    struct amounts sum = {0};
    for (unsigned f = 0; f < FRAMEWORKS; f++)
        for (unsigned r = 0; r < ROLES; r++)
            sum = amounts_plus(amounts_plus(sum, model->held[f][r][agent].offered),
                               model->held[f][r][agent].used);
    return sum;
}

struct amounts model_free(const struct model *model, unsigned agent)
{
    struct amounts total = model->totals[agent], held = model_held(model, agent);
    struct amounts free = amounts_minus(total, held), excess = amounts_minus(held, total),
                   moved = {0};
    for (enum kind k = CPUS; k <= MEM; k++) {
        moved.of[k] = excess.of[CPUS_OF_A + k];
        moved.of[CPUS_OF_A + k] = excess.of[k];
    }
    return amounts_minus(free, moved);
}

int64_t model_consumed(const struct model *model, unsigned quota_role, enum kind kind)
{
    int64_t sum = 0;
    for (unsigned n = 0; n < AGENTS; n++) {
        sum += quota_role ? 0 : model->totals[n].of[CPUS_OF_A + kind];
        for (unsigned r = 0; r < ROLES; r++)
            for (unsigned f = 0; tops[r] == quota_role && f < FRAMEWORKS; f++)
                sum += model->held[f][r][n].offered.of[kind] + model->held[f][r][n].used.of[kind];
    }
    return sum;
}

int64_t model_shortage(const struct model *model, enum kind kind)
{
    int64_t shortage = 0;
    for (unsigned r = 0; r < QUOTA_ROLES; r++) {
        int64_t unmet = model->guarantees[r][kind] - model_consumed(model, r, kind);
        shortage += unmet > 0 ? unmet : 0;
    }
    for (unsigned n = 0; n < AGENTS; n++)
        shortage -= model_free(model, n).of[kind];
    return shortage > 0 ? shortage : 0;
}
