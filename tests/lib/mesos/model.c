#include "model.h"

#include <stdio.h>
#include <string.h>

const char *const role_names[ROLES] = {"a", "b", "c", "*", "a/x", "a/x/y", "b/z"};
static const unsigned tops[ROLES] = {0, 1, 2, 3, 0, 0, 1};
static const char *const kind_names[] = {"cpus", "mem", "gpus", "cpus(a)", "mem(a/x)", "cpus{REV}"};

const char *goods_text(struct goods goods)
{
    static char text[512];
    char *end = text;
    for (enum kind k = 0; k < PORTS; k++)
        end += sprintf(end, "%s:%lde-3;", kind_names[k], (long)goods.of[k]);
    for (int bit = 0; bit < 12; bit++) {
        if (goods.of[PORTS] >> bit & 1)
            end += sprintf(end, "ports:[%d-%d];", bit, bit);
        if (goods.of[BUGS] >> bit & 1)
            end += sprintf(end, "bugs:{%c};", 'a' + bit);
    }
    return text;
}

struct goods goods_of(const stow_offer *offer)
{
    struct goods goods = {0};
    for (size_t i = 0; i < offer->resource_count; i++) {
        const stow_offer_resource *r = offer->resources[i];
        for (int64_t j = 0; r->items && j < r->count; j++)
            goods.of[BUGS] |= 1 << (*r->items[j] - 'a');
        for (int64_t j = 0; r->ranges && j < r->count; j++)
            goods.of[PORTS] |= (2 << r->ranges[j].last) - (1 << r->ranges[j].first);
        enum kind plain = *r->name == 'c' ? CPUS : *r->name == 'm' ? MEM : GPUS;
        if (!r->items && !r->ranges)
            goods.of[r->flags & STOW_RESOURCE_REVOCABLE ? REVOCABLE_CPUS
                     : r->role                          ? CPUS_OF_A + plain
                                                        : plain] += r->count;
    }
    return goods;
}

struct goods goods_plus(struct goods a, struct goods b)
{
    for (enum kind k = 0; k < KINDS; k++)
        a.of[k] = k < PORTS ? a.of[k] + b.of[k] : a.of[k] | b.of[k];
    return a;
}

struct goods goods_minus(struct goods a, struct goods b)
{
    for (enum kind k = 0; k < KINDS; k++)
        a.of[k] = k >= PORTS ? a.of[k] & ~b.of[k] : a.of[k] > b.of[k] ? a.of[k] - b.of[k] : 0;
    return a;
}

bool goods_cover(struct goods whole, struct goods part)
{
    struct goods rest = goods_minus(part, whole);
    return memcmp(&rest, &(struct goods){0}, sizeof rest) == 0;
}

bool role_may_have(unsigned role, struct goods goods)
{
    return (!goods.of[CPUS_OF_A] || !tops[role]) &&
           (!goods.of[MEM_OF_A_X] || (role && !tops[role]));
}

struct goods books_held(const struct books *books, unsigned agent)
{
    struct goods sum = {0};
    for (unsigned f = 0; f < FRAMEWORKS; f++)
        for (unsigned r = 0; r < ROLES; r++)
            sum = goods_plus(goods_plus(sum, books->held[f][r][agent].offered),
                             books->held[f][r][agent].used);
    return sum;
}

struct goods books_free(const struct books *books, unsigned agent)
{
    struct goods total = books->totals[agent], held = books_held(books, agent);
    struct goods free = goods_minus(total, held), excess = goods_minus(held, total), moved = {0};
    for (enum kind k = CPUS; k <= MEM; k++) {
        moved.of[k] = excess.of[CPUS_OF_A + k];
        moved.of[CPUS_OF_A + k] = excess.of[k];
    }
    return goods_minus(free, moved);
}

int64_t books_consumed(const struct books *books, unsigned quota_role, enum kind kind)
{
    int64_t sum = 0;
    for (unsigned n = 0; n < AGENTS; n++) {
        sum += quota_role ? 0 : books->totals[n].of[CPUS_OF_A + kind];
        for (unsigned r = 0; r < ROLES; r++)
            for (unsigned f = 0; tops[r] == quota_role && f < FRAMEWORKS; f++)
                sum += books->held[f][r][n].offered.of[kind] + books->held[f][r][n].used.of[kind];
    }
    return sum;
}

int64_t books_shortage(const struct books *books, enum kind kind)
{
    int64_t shortage = 0;
    for (unsigned r = 0; r < QUOTA_ROLES; r++) {
        int64_t unmet = books->guarantees[r][kind] - books_consumed(books, r, kind);
        shortage += unmet > 0 ? unmet : 0;
    }
    for (unsigned n = 0; n < AGENTS; n++)
        shortage -= books_free(books, n).of[kind];
    return shortage > 0 ? shortage : 0;
}
