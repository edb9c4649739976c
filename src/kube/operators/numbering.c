/* Implements numbering.h. It follows NodeIdAssignor and NodeIdRange in Strimzi's cluster operator.
 */
#include "kube/operators/numbering.h"

#include "kube/formula/tree.h"

#include <ctype.h>

enum {
    MAX_NUMBERED_PODS = 10000, /* in all the pools together */
};

struct numbering {
    label_list shared_labels; /* of the pods of all the pools, including any that are not listed */
    size_t count;
    struct pool {
        const char *name, *next, *remove; /* the last two are ranges such as "[3, 10-7]", or NULL */
        int64_t replicas;
        const struct doc *held; /* the list of the numbers that it has, or NULL if not known */
    } pools[];
};

struct numbers {
    int64_t *at;
    size_t count, capacity;
};

struct range {
    int64_t first, last; /* in either order */
};

struct ranges {
    struct range *at;
    size_t count, capacity;
};

const struct numbering *numbering_read(struct reader *r, const struct doc *doc)
{
    if (!doc)
        return NULL;
    field_allow_only(r, doc, "labels pools");
    const struct doc *pools = field_of_type(r, doc, "pools", DOC_LIST);
    struct numbering *made = must(arena_array(
        &kube_of(r)->arena, 1, sizeof *made + (pools ? pools->length : 0) * sizeof(struct pool)));
    size_t begin = list_begin(r->atoms);
    for (const struct doc *label = field_first(r, doc, "labels", DOC_MAP); label;
         label = label->next)
        list_add(r->atoms, label_make(r->atoms, atom_text(r->atoms, label->key),
                                      atom_text(r->atoms, value_text(r, label))));
    made->shared_labels = list_end(r->atoms, begin);
    EACH_ITEM (pool, r, doc, "pools") {
        field_allow_only(r, pool, "name replicas held next remove");
        made->pools[made->count++] =
            (struct pool){field_required_text(r, pool, "name"), field_text(r, pool, "next"),
                          field_text(r, pool, "remove"), field_count(r, pool, "replicas", 0),
                          field_of_type(r, pool, "held", DOC_LIST)};
        EACH_DOC (number, pool, "held")
            value_integer(r, number, 0, 0, INT32_MAX);
    }
    return made;
}

static bool accept(const char **at, char symbol)
{
    *at += strspn(*at, " \t\r\n");
    bool is_next = **at == symbol;
    *at += is_next && symbol;
    return is_next;
}

static bool read_number(const char **at, int64_t *out)
{
    *at += strspn(*at, " \t\r\n");
    if (!isdigit((unsigned char)**at))
        return false;
    *out = strtoll(*at, (char **)at, 10);
    return *out <= INT32_MAX;
}

/* The operator ignores a text that is not valid. */
static struct ranges parse_ranges(const char *at)
{
    struct ranges ranges = {0};
    bool is_valid = at && accept(&at, '[');
    while (is_valid && (!ranges.count || accept(&at, ','))) {
        struct range range = {0};
        is_valid = read_number(&at, &range.first);
        range.last = range.first;
        is_valid = is_valid && (!accept(&at, '-') || read_number(&at, &range.last));
        must_push(&ranges, range);
    }
    ranges.count = is_valid && accept(&at, ']') && accept(&at, '\0') ? ranges.count : 0;
    return ranges;
}

/* Returns the number at the end of a name, or -1. Sets `*stem` to the length before its dash. */
static int64_t number_in(const char *name, size_t *stem)
{
    const char *dash = strrchr(name, '-'), *at = dash ? dash + 1 : "";
    int64_t number;
    *stem = dash ? (size_t)(dash - name) : 0;
    return read_number(&at, &number) && !*at ? number : -1;
}

/* Adds a number to a set. Returns whether it was new. */
static bool take(struct map *taken, int64_t number)
{
    struct map_slot *slot = must(map_slot(taken, (uint64_t)number + 1));
    return !slot->number++;
}

static int ascending(const void *a, const void *b)
{
    return ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static bool has_labels(const struct pod *pod, label_list labels)
{
    EACH (i, labels)
        if (!list_has(pod->labels, labels[i]))
            return false;
    return true;
}

/* Lists the numbers that each pool has, and marks all that are in use. */
static void find_held(struct kube *kube, const struct numbering *numbering, const char *namespace,
                      struct numbers *held, struct map *taken)
{
    for (size_t p = 0; p < numbering->count; p++)
        EACH_VALUE (number, numbering->pools[p].held)
            if (take(taken, strtoll(number->text, NULL, 10)))
                must_push(&held[p], strtoll(number->text, NULL, 10));
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->object.namespace != namespace || !has_labels(pod, numbering->shared_labels))
            continue;
        const char *name = object_name(&pod->object);
        size_t stem;
        int64_t number = number_in(name, &stem);
        bool is_new = number >= 0 && take(taken, number);
        for (size_t p = 0; is_new && p < numbering->count; p++) {
            const struct pool *pool = &numbering->pools[p];
            if (!pool->held && strlen(pool->name) == stem && text_begins(name, pool->name))
                must_push(&held[p], number);
        }
    }
}

/* Takes free numbers from the pool's ranges, and then the lowest. */
static void grow(const struct pool *pool, struct numbers *held, struct map *taken)
{
    struct ranges ranges = parse_ranges(pool->next);
    must_push(&ranges, (struct range){0, INT32_MAX});
    EACH_OF (const struct range, range, ranges.at, ranges.count) {
        int64_t step = range->first <= range->last ? 1 : -1;
        for (int64_t n = range->first;
             n != range->last + step && (int64_t)held->count < pool->replicas; n += step)
            if (take(taken, n))
                must_push(held, n);
    }
    vec_free(&ranges);
}

/* Gives up the numbers in the pool's ranges, and then the highest. */
static void shrink(const struct pool *pool, struct numbers *held)
{
    struct ranges ranges = parse_ranges(pool->remove);
    must_push(&ranges, (struct range){INT32_MAX, 0});
    vec_sort(held, ascending);
    int64_t surplus = (int64_t)held->count - pool->replicas;
    EACH_OF (const struct range, range, ranges.at, ranges.count) {
        bool ascends = range->first <= range->last;
        for (size_t i = 0; surplus > 0 && i < held->count; i++) {
            int64_t *number = &held->at[ascends ? i : held->count - 1 - i];
            if (*number < (ascends ? range->first : range->last) ||
                *number > (ascends ? range->last : range->first))
                continue;
            *number = -1;
            surplus--;
        }
    }
    size_t kept = 0;
    EACH_IN (i, held)
        if (held->at[i] >= 0)
            held->at[kept++] = held->at[i];
    held->count = kept;
    vec_free(&ranges);
}

/* Returns a claim that a pod of the set would get if it had a number that is still free. */
static const struct claim *find_spare_claim(struct kube *kube, const struct workload *workload,
                                            const struct map *taken)
{
    EACH_OBJECT (struct claim, claim, &kube->store, KIND_CLAIM) {
        size_t stem;
        const char *name = object_name(&claim->object);
        int64_t number =
            claim->object.namespace == workload->object.namespace ? number_in(name, &stem) : -1;
        if (number < 0 || map_find(taken, (uint64_t)number + 1))
            continue;
        EACH (i, workload->claim_templates)
            if (text_is(name,
                        atom_format(kube->atoms, "%s-%s-%lld", workload->claim_templates[i]->name,
                                    object_name(&workload->object), (long long)number)))
                return claim;
    }
    return NULL;
}

/* Pools that grow together take numbers in the order in which the operator sees them change. */
static const char *doubt_order(struct kube *kube, const struct numbering *numbering,
                               const struct workload *workload, const struct numbers *held,
                               const struct map *taken)
{
    size_t growing = 0;
    bool takes_lowest = false;
    for (size_t p = 0; p < numbering->count; p++) {
        const struct pool *pool = &numbering->pools[p];
        bool grows = (int64_t)held[p].count < pool->replicas;
        growing += grows;
        takes_lowest |= grows && !pool->next && text_is(pool->name, object_name(&workload->object));
    }
    const struct claim *spare =
        growing > 1 && takes_lowest ? find_spare_claim(kube, workload, taken) : NULL;
    return spare ? atom_format(kube->atoms,
                               "grows together with another pool, so the order in which they are "
                               "applied decides whether it gets the existing claim %s",
                               spare->object.key)
                 : NULL;
}

const char *numbering_assign(struct kube *kube, const struct numbering *numbering,
                             const struct workload *workload, struct pod_set *set)
{
    int64_t total = 0;
    for (size_t p = 0; p < numbering->count; p++)
        total += numbering->pools[p].replicas;
    if (total > MAX_NUMBERED_PODS)
        return atom_format(kube->atoms, "shares its pods' numbers among more than %d pods",
                           MAX_NUMBERED_PODS);
    struct numbers *held = must_array(numbering->count, struct numbers);
    struct map taken = {0};
    find_held(kube, numbering, workload->object.namespace, held, &taken);
    const char *doubt = doubt_order(kube, numbering, workload, held, &taken);
    for (size_t p = 0; p < numbering->count; p++) {
        const struct pool *pool = &numbering->pools[p];
        grow(pool, &held[p], &taken);
        if (text_is(pool->name, object_name(&workload->object)) &&
            pool->replicas == workload->replicas) {
            shrink(pool, &held[p]);
            int64_t *ordinals =
                must(arena_array(&kube->arena, held[p].count + 1, sizeof *ordinals));
            EACH_IN (i, &held[p])
                ordinals[i] = held[p].at[i];
            qsort(ordinals, held[p].count, sizeof *ordinals, ascending);
            set->ordinals = ordinals;
            set->ordinal_count = held[p].count;
        }
        vec_free(&held[p]);
    }
    free(held);
    map_free(&taken);
    return doubt;
}
