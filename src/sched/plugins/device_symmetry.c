/* Finds the devices that are interchangeable, so that a search tries only one of them.
 *
 * Two devices are alike if every option sees them alike, apart from which counters they draw on and
 * which values their attributes have. They are twins if those are the same too. Devices that share
 * a counter or a constrained value form a component, such as the partitions of one GPU or the GPUs
 * of one NUMA node. Two components have one shape if they match device by device.
 *
 * Twins can be swapped while neither is picked, and components of one shape while nothing in either
 * is. A value or counter that every device has, or that only one has, connects nothing. */
#include "sched/plugins/device_search.h"

#define NONE UINT32_MAX

enum {
    /* Comparing is quadratic if all devices differ, so each is compared with at most this many. */
    MAX_COMPARISONS = 32,
};

/* Something that devices can have in common: a counter, or one value of one attribute. */
struct link {
    uint32_t users, first_user;
    /* While two components are compared: the link's counterpart, if `paired_at` is current. */
    uint32_t partner, paired_at;
};

struct member {
    uint32_t *links; /* one for each attribute and then each counter, or NONE for a missing value */
    uint32_t link_count;
    bool is_candidate;
    /* Its place in the order matters, since a request for all devices is an error if it gets to a
     * broken constraint before a device that is taken. */
    bool is_unique;
    uint32_t component, next; /* the first device of its component, and the next */
    uint32_t twin;            /* the first of its twins */
    uint32_t counterpart;     /* of that twin, in the first component of the same shape */
    uint32_t picked_at;       /* of a component: equals `visit` if one of its devices is picked */
};

struct device_symmetry {
    struct member *members; /* by device */
    struct link *links;
    const struct candidate **views; /* by device and option: the candidate, or NULL */
    uint32_t option_count, attribute_count, candidate_count;
    uint32_t visit;
};

static bool list_views(struct device_search *s, struct device_symmetry *y)
{
    EACH_OF (const struct search_request, request, s->requests, s->request_count)
        y->option_count += request->option_count;
    y->views = search_array(s, (size_t)s->device_count * y->option_count, sizeof(void *));
    y->members = search_array(s, s->device_count, sizeof *y->members);
    if (!y->views || !y->members)
        return false;
    size_t column = 0;
    EACH_OF (const struct search_request, request, s->requests, s->request_count) {
        EACH_OF (const struct search_option, option, request->options, request->option_count) {
            EACH_OF (const struct candidate, c, option->candidates, option->candidate_count) {
                y->views[(size_t)c->device * y->option_count + column] = c;
                y->candidate_count += !y->members[c->device].is_candidate;
                y->members[c->device].is_candidate = true;
                y->members[c->device].is_unique |=
                    option->def->count == ALL_DEVICES && option->def->constraints;
            }
            column++;
        }
    }
    return true;
}

/* Lists each constrained attribute once, as the values of its devices. */
static const uint32_t **list_attributes(struct device_search *s, uint32_t *count)
{
    size_t most = 0;
    EACH (i, s->claims)
        most += list_count(s->claims[i]->constraints);
    const uint32_t **attributes = search_array(s, most, sizeof *attributes);
    EACH_OF (const struct search_request, request, s->requests, attributes ? s->request_count : 0) {
        EACH (c, s->claims[request->claim]->constraints) {
            uint32_t at = 0;
            while (at < *count && attributes[at] != request->constraints[c].value_of)
                at++;
            attributes[at] = request->constraints[c].value_of;
            *count += at == *count;
        }
    }
    return attributes;
}

/* The links are the supplies, and then the values of one attribute after another. */
static bool list_links(struct device_search *s, struct device_symmetry *y)
{
    const uint32_t **attributes = list_attributes(s, &y->attribute_count);
    y->links = search_array(s, s->supply_count + (size_t)y->attribute_count * s->device_count,
                            sizeof *y->links);
    for (uint32_t i = 0; !s->failure.cause && i < s->device_count; i++) {
        struct member *member = &y->members[i];
        const struct device_slot *slot = s->devices[i].slot;
        size_t counters = list_count(slot->device->counters);
        if (!member->is_candidate ||
            !(member->links = search_array(s, y->attribute_count + counters, sizeof(uint32_t))))
            continue;
        for (uint32_t a = 0; a < y->attribute_count; a++)
            member->links[member->link_count++] =
                attributes[a][i] ? s->supply_count + a * s->device_count + attributes[a][i] - 1
                                 : NONE;
        EACH_OF (const struct counter_draw, counter, slot->counters, counters)
            member->links[member->link_count++] = s->devices[i].first_supply + counter->supply;
        EACH_OF (const uint32_t, link, member->links, member->link_count)
            if (*link != NONE && !y->links[*link].users++)
                y->links[*link].first_user = i;
    }
    return !s->failure.cause;
}

static uint32_t root_of(struct member *members, uint32_t device)
{
    while (members[device].component != device)
        device = members[device].component = members[members[device].component].component;
    return device;
}

static bool is_universal(const struct device_symmetry *y, uint32_t link)
{
    return y->links[link].users >= y->candidate_count;
}

static void find_components(const struct device_search *s, struct device_symmetry *y)
{
    struct member *members = y->members;
    for (uint32_t i = 0; i < s->device_count; i++) {
        members[i].component = i;
        members[i].next = NONE;
        EACH_OF (const uint32_t, link, members[i].links, members[i].link_count) {
            if (*link == NONE || is_universal(y, *link))
                continue;
            uint32_t own = root_of(members, i),
                     other = root_of(members, y->links[*link].first_user);
            members[own > other ? own : other].component = own > other ? other : own;
        }
    }
    for (uint32_t i = s->device_count; i--;) {
        uint32_t root = members[i].component = root_of(members, i);
        if (root != i) {
            members[i].next = members[root].next;
            members[root].next = i;
        }
    }
}

static bool candidates_are_alike(const struct device_search *s, const struct candidate *a,
                                 const struct candidate *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->share_count != b->share_count || a->draw_count != b->draw_count)
        return false;
    for (uint32_t i = 0; i < a->draw_count; i++)
        if (a->draws[i].amount != b->draws[i].amount ||
            a->draws[i].least_free != b->draws[i].least_free ||
            s->supplies[a->draws[i].supply].free != s->supplies[b->draws[i].supply].free)
            return false;
    return true;
}

static bool are_alike(const struct device_search *s, const struct device_symmetry *y, size_t a,
                      size_t b)
{
    if (y->members[a].is_unique || y->members[b].is_unique ||
        y->members[a].link_count != y->members[b].link_count ||
        s->devices[a].slot->device->is_shareable != s->devices[b].slot->device->is_shareable)
        return false;
    for (uint32_t i = 0; i < y->option_count; i++)
        if (!candidates_are_alike(s, y->views[a * y->option_count + i],
                                  y->views[b * y->option_count + i]))
            return false;
    return true;
}

static bool are_twins(const struct device_search *s, const struct device_symmetry *y, uint32_t a,
                      uint32_t b)
{
    if (!are_alike(s, y, a, b))
        return false;
    for (uint32_t i = 0; i < y->members[a].link_count; i++) {
        uint32_t own = y->members[a].links[i], other = y->members[b].links[i];
        if (own != other &&
            (own == NONE || other == NONE || y->links[own].users > 1 || y->links[other].users > 1))
            return false;
    }
    return true;
}

/* Makes two links counterparts, unless either has another. */
static bool pair_links(struct device_symmetry *y, uint32_t a, uint32_t b)
{
    if (a == b || a == NONE || b == NONE || is_universal(y, a) || is_universal(y, b))
        return a == b;
    struct link *own = &y->links[a], *other = &y->links[b];
    if (own->paired_at == y->visit || other->paired_at == y->visit)
        return own->paired_at == y->visit && own->partner == b;
    own->paired_at = other->paired_at = y->visit;
    own->partner = b;
    other->partner = a;
    return true;
}

static bool have_one_shape(const struct device_search *s, struct device_symmetry *y, uint32_t a,
                           uint32_t b)
{
    y->visit++;
    for (; a != NONE && b != NONE; a = y->members[a].next, b = y->members[b].next) {
        if (!are_alike(s, y, a, b))
            return false;
        for (uint32_t i = 0; i < y->members[a].link_count; i++)
            if (!pair_links(y, y->members[a].links[i], y->members[b].links[i]))
                return false;
    }
    return a == b;
}

static void find_twins(const struct device_search *s, struct device_symmetry *y, uint32_t component)
{
    uint32_t firsts[MAX_COMPARISONS], count = 0;
    for (uint32_t i = component; i != NONE; i = y->members[i].next) {
        uint32_t at = 0;
        while (at < count && !are_twins(s, y, firsts[at], i))
            at++;
        y->members[i].twin = y->members[i].counterpart = at < count ? firsts[at] : i;
        if (at == count && count < MAX_COMPARISONS)
            firsts[count++] = i;
    }
}

bool device_symmetry_prepare(struct device_search *s)
{
    struct device_symmetry *y = search_array(s, 1, sizeof *y);
    if (!y || !list_views(s, y) || !list_links(s, y))
        return false;
    find_components(s, y);
    uint32_t shapes[MAX_COMPARISONS], count = 0;
    for (uint32_t i = 0; i < s->device_count; i++) {
        if (!y->members[i].is_candidate || y->members[i].component != i)
            continue;
        find_twins(s, y, i);
        uint32_t at = 0;
        while (at < count && !have_one_shape(s, y, shapes[at], i))
            at++;
        for (uint32_t own = i, model = at < count ? shapes[at] : NONE; model != NONE;
             own = y->members[own].next, model = y->members[model].next)
            y->members[own].counterpart = y->members[model].counterpart;
        if (at == count && count < MAX_COMPARISONS)
            shapes[count++] = i;
    }
    s->symmetry = y;
    return true;
}

void device_symmetry_ban(struct device_search *s, struct search_option *option, uint32_t failed)
{
    struct device_symmetry *y = s->symmetry;
    struct member *members = y->members;
    const struct member *own = &members[option->candidates[failed].device];
    if (s->devices[option->candidates[failed].device].picks)
        return;
    y->visit++;
    EACH_OF (const struct device_pick, pick, s->picks, s->pick_count)
        members[members[pick->candidate->device].component].picked_at = y->visit;
    bool is_untouched = members[own->component].picked_at != y->visit;
    s->steps += option->candidate_count - failed;
    for (uint32_t i = failed + 1; i < option->candidate_count; i++) {
        struct candidate *candidate = &option->candidates[i];
        const struct member *other = &members[candidate->device];
        if (!candidate->banned_at && !s->devices[candidate->device].picks &&
            (other->twin == own->twin || (is_untouched && other->counterpart == own->counterpart &&
                                          members[other->component].picked_at != y->visit)))
            candidate->banned_at = s->pick_count + 1;
    }
}
