/* Creates and frees replica groups, and maintains the indexes of their labels and terms. */
#include "sched/engine/replica_group.h"

#include "base/core/mix.h"
#include "sched/engine/anchor.h"

enum {
    MAX_OUTDATED_GROUPS = 32
};

static label_list all_labels(const struct replica_groups *groups, struct atoms *atoms,
                             const struct spec *spec, label_list own)
{
    if (!spec->extra_labels && !spec->terms)
        return own;
    size_t begin = list_begin(atoms);
    list_add_all(atoms, own);
    EACH (i, spec->extra_labels)
        list_add(atoms, spec->extra_labels[i]);
    EACH (i, spec->terms)
        list_add(atoms, label_make(atoms, groups->term_key, spec->terms[i]));
    return list_end_distinct(atoms, begin);
}

/* Returns how many groups have a label, given its first posting. */
static size_t count_groups(const void *first)
{
    return first ? ((const struct posting *)first)->length : 0;
}

static void forget_class(const struct replica_group *group, void *context)
{
    (void)context;
    ((struct replica_group *)group)->class = NULL;
}

/* Makes the groups that a term matches look up their classes again, after the term came or went. If
 * those are many, it is cheaper to outdate all groups at once. */
static void outdate_classes(struct replica_groups *groups, const struct affinity_term *term)
{
    if (!groups->has_classes)
        return;
    struct anchor anchor = anchor_choose(term->selector, &groups->postings, count_groups);
    if ((anchor.requirement ? anchor.cost : groups->by_key.count) <= MAX_OUTDATED_GROUPS) {
        replica_groups_visit(groups, term->selector, forget_class, NULL);
        return;
    }
    groups->term_changes++;
    groups->has_classes = false;
}

static bool add_posting(struct replica_groups *groups, struct replica_group *group, size_t i)
{
    const struct label *label = group->labels[i];
    struct posting *posting = &group->postings[i], *first = map_get(&groups->postings, label);
    if (!first && label->key == groups->term_key) {
        const struct affinity_term *term = label->value;
        if (!selector_index_add(&groups->terms, term->selector, (void *)term))
            return false;
        outdate_classes(groups, term);
    }
    *posting = (struct posting){group, NULL, first, first ? first->length + 1 : 1};
    if (first)
        first->previous = posting;
    /* This cannot fail, since the caller reserved space. */
    return map_put(&groups->postings, label, posting);
}

static void remove_posting(struct replica_groups *groups, struct replica_group *group, size_t i)
{
    const struct label *label = group->labels[i];
    const struct posting *posting = &group->postings[i];
    struct map_slot *slot = map_find(&groups->postings, MAP_KEY(label));
    struct posting *first = slot->pointer;
    size_t length = first->length - 1;
    if (posting->next)
        posting->next->previous = posting->previous;
    if (posting->previous)
        posting->previous->next = posting->next;
    else
        slot->pointer = first = posting->next;
    if (first) {
        first->length = length;
        return;
    }
    map_remove(&groups->postings, MAP_KEY(label));
    if (label->key == groups->term_key) {
        const struct affinity_term *term = label->value;
        selector_index_remove(&groups->terms, term->selector, term);
        outdate_classes(groups, term);
    }
}

static void discard(struct replica_groups *groups, struct replica_group *group, size_t posted)
{
    while (posted)
        remove_posting(groups, group, --posted);
    map_remove(&groups->by_key, group->key);
    vec_free(&group->counters);
    free(group);
}

static struct replica_group *create(struct replica_groups *groups, struct atoms *atoms,
                                    const struct task_def *def, uint64_t key)
{
    label_list labels = all_labels(groups, atoms, def->spec, def->labels);
    if (atoms_check(atoms) != STOW_OK || !map_reserve(&groups->postings, list_count(labels)) ||
        !map_reserve(&groups->by_key, 1))
        return NULL;
    struct replica_group *group =
        malloc(sizeof *group + list_count(labels) * sizeof *group->postings);
    if (!group)
        return NULL;
    map_slot(&groups->by_key, key)->pointer = group;
    *group = (struct replica_group){.key = key,
                                    .own_labels = def->labels,
                                    .spec = def->spec,
                                    .labels = labels,
                                    .budgets = def->budgets,
                                    .time_limit = def->time_limit,
                                    .first_bound = NO_TASK};
    EACH (i, labels) {
        if (!add_posting(groups, group, i)) {
            discard(groups, group, i);
            return NULL;
        }
    }
    return group;
}

static bool is_group_of(const struct replica_group *group, const struct task_def *def)
{
    return group->spec == def->spec && group->own_labels == def->labels &&
           group->budgets == def->budgets && group->time_limit == def->time_limit;
}

struct replica_group *replica_group_join(struct replica_groups *groups, struct atoms *atoms,
                                         const struct task_def *def)
{
    if (atoms_check(atoms) != STOW_OK)
        return NULL;
    /* If two hashes collide, the later group takes the next key. It cannot be found once the
     * earlier group has gone, and then equal tasks merely get a second group. */
    uint64_t key = mix(mix(MAP_KEY(def->spec), MAP_KEY(def->labels)),
                       mix(MAP_KEY(def->budgets), MAP_KEY(def->time_limit))) |
                   1;
    const struct map_slot *slot;
    while ((slot = map_find(&groups->by_key, key)) && !is_group_of(slot->pointer, def))
        key += 2;
    struct replica_group *group = slot ? slot->pointer : create(groups, atoms, def, key);
    if (group)
        group->task_count++;
    return group;
}

void replica_group_leave(struct replica_groups *groups, struct replica_group *group)
{
    if (!--group->task_count)
        discard(groups, group, list_count(group->labels));
}

/* Returns whether `labels` has any of the first `position` labels of `listed`. */
static bool has_earlier(label_list labels, label_list listed, size_t position)
{
    for (size_t i = 0; i < position; i++)
        if (list_has(labels, listed[i]))
            return true;
    return false;
}

void replica_groups_visit(const struct replica_groups *groups, selector wanted,
                          group_visitor *visit, void *context)
{
    const struct requirement *anchor =
        anchor_choose(wanted, &groups->postings, count_groups).requirement;
    if (!anchor) {
        const struct map_slot *slot;
        for (size_t cursor = 0; (slot = map_next(&groups->by_key, &cursor));) {
            const struct replica_group *group = slot->pointer;
            if (selector_matches(wanted, group->labels))
                visit(group, context);
        }
        return;
    }
    EACH (i, anchor->labels) {
        const struct posting *posting = map_get(&groups->postings, anchor->labels[i]);
        for (; posting; posting = posting->next) {
            const struct replica_group *group = posting->group;
            if (!has_earlier(group->labels, anchor->labels, i) &&
                selector_matches(wanted, group->labels))
                visit(group, context);
        }
    }
}

void replica_groups_mark(const struct replica_groups *groups)
{
    atom_mark(groups->term_key);
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&groups->by_key, &cursor));) {
        const struct replica_group *group = slot->pointer;
        atom_mark(group->spec);
        atom_mark(group->own_labels);
        atom_mark(group->budgets);
        atom_mark(group->time_limit);
        atom_mark(group->labels);
    }
}

void replica_groups_free(struct replica_groups *groups)
{
    const struct map_slot *slot;
    for (size_t cursor = 0; (slot = map_next(&groups->by_key, &cursor));) {
        struct replica_group *group = slot->pointer;
        vec_free(&group->counters);
        free(group);
    }
    map_free(&groups->by_key);
    map_free(&groups->postings);
    selector_index_free(&groups->terms);
}
