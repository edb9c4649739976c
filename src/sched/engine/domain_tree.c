/* Builds a domain tree in two steps. The layout first gives a draft, in which each domain knows its
 * parent and each node its lowest domain. The draft is then renumbered, so that the descendants and
 * the nodes of each domain are contiguous. */
#include "sched/engine/domain_tree.h"

#include "base/core/error.h"

struct draft_domain {
    const char *name;
    int64_t tier;
    uint32_t parent, first_child, next_sibling;
    uint32_t own_count;
    uint32_t id;         /* in the tree */
    struct map by_value; /* for a layout of levels: its children */
};

struct label_link {
    uint32_t domain, next;
};

struct other_selector {
    selector selector;
    uint32_t domain;
};

/* Listed domain i is entry i + 1. The tree's `domain_of` holds these numbers until the end. */
struct draft {
    struct domain_tree *tree;
    const struct cluster *cluster;
    VEC(struct draft_domain) domains;
    /* For listed domains. A selector that is only a set of labels is found by those labels. */
    struct map by_label; /* label -> an index in `links` plus one */
    VEC(struct label_link) links;
    VEC(struct other_selector) others;
};

static stow_status follow_levels(struct draft *d, node_id node)
{
    LIST(char) levels = d->tree->layout->levels;
    const char *values[MAX_DOMAIN_DEPTH];
    size_t count = list_count(levels);
    if (count >= MAX_DOMAIN_DEPTH)
        return STOW_ERANGE;
    for (size_t i = 0; i < count; i++)
        if (!(values[i] = labels_value(d->cluster->nodes[node].def->labels, levels[i])))
            return STOW_OK;
    uint32_t at = ROOT_DOMAIN;
    for (size_t i = 0; i < count; i++) {
        struct map_slot *child = map_slot(&d->domains.at[at].by_value, MAP_KEY(values[i]));
        if (!child)
            return STOW_ENOMEM;
        if (!child->number) {
            if (!vec_push(&d->domains, (struct draft_domain){values[i], (int64_t)(count - i), at}))
                return STOW_ENOMEM;
            child->number = (int64_t)d->domains.count - 1;
        }
        at = (uint32_t)child->number;
    }
    d->tree->domain_of.at[node] = at;
    return STOW_OK;
}

static stow_status index_selector(struct draft *d, selector wanted, uint32_t domain)
{
    if (list_count(wanted) != 1 || wanted[0]->test != TEST_IN)
        return vec_push(&d->others, (struct other_selector){wanted, domain}) ? STOW_OK
                                                                             : STOW_ENOMEM;
    EACH (i, wanted[0]->labels) {
        struct map_slot *slot = map_slot(&d->by_label, MAP_KEY(wanted[0]->labels[i]));
        if (!slot || !vec_push(&d->links, (struct label_link){domain, (uint32_t)slot->number}))
            return STOW_ENOMEM;
        slot->number = (int64_t)d->links.count;
    }
    return STOW_OK;
}

/* Tiers rise towards the root, which rules out loops. */
static void link_listed_domain(struct draft *d, const struct map *by_name, uint32_t index)
{
    const struct domain_def *def = d->tree->layout->domains[index - 1];
    const struct map_slot *parent = def->parent ? map_find(by_name, MAP_KEY(def->parent)) : NULL;
    if (parent && d->domains.at[parent->number].tier > def->tier)
        d->domains.at[index].parent = (uint32_t)parent->number;
    else if (parent)
        d->tree->misfit = def->name;
}

static void limit_depth(struct draft *d, uint32_t index)
{
    uint32_t depth = 0;
    for (uint32_t at = index; at && depth < MAX_DOMAIN_DEPTH; at = d->domains.at[at].parent)
        depth++;
    if (depth == MAX_DOMAIN_DEPTH) {
        d->domains.at[index].parent = ROOT_DOMAIN;
        d->tree->misfit = d->domains.at[index].name;
    }
}

static stow_status add_listed_domains(struct draft *d)
{
    LIST(struct domain_def) defs = d->tree->layout->domains;
    struct map by_name = {0};
    if (!vec_reserve(&d->domains, list_count(defs) + 1) || !map_reserve(&by_name, list_count(defs)))
        return STOW_ENOMEM;
    EACH (i, defs) {
        vec_put(&d->domains, (struct draft_domain){defs[i]->name, defs[i]->tier});
        map_slot(&by_name, MAP_KEY(defs[i]->name))->number = (int64_t)i + 1;
    }
    EACH (i, defs)
        link_listed_domain(d, &by_name, (uint32_t)i + 1);
    map_free(&by_name);
    EACH (i, defs) {
        limit_depth(d, (uint32_t)i + 1);
        EACH (s, defs[i]->nodes)
            TRY(index_selector(d, defs[i]->nodes[s], (uint32_t)i + 1));
    }
    return STOW_OK;
}

/* Notes that a domain lists the node. The lowest tier wins, and then the first in the layout. */
static void note_membership(const struct draft *d, struct domain_membership *found, uint32_t domain)
{
    const struct draft_domain *all = d->domains.at;
    uint32_t low = found->def, high = domain;
    if (!low || all[high].tier < all[low].tier || (all[high].tier == all[low].tier && high < low)) {
        low = domain;
        high = found->def;
    }
    found->def = low;
    while (low && low != high)
        low = all[low].parent;
    found->is_ambiguous |= low != high;
}

/* Selectors can be slow, such as regular expressions, so a node is judged again only after its
 * labels have changed. */
static void find_listed_domain(struct draft *d, node_id node)
{
    struct domain_membership *found = &d->tree->memberships.at[node];
    label_list labels = d->cluster->nodes[node].def->labels;
    if (found->labels != labels || !labels) {
        *found = (struct domain_membership){labels};
        EACH (i, labels) {
            const struct map_slot *slot = map_find(&d->by_label, MAP_KEY(labels[i]));
            for (uint32_t at = slot ? (uint32_t)slot->number : 0; at; at = d->links.at[at - 1].next)
                note_membership(d, found, d->links.at[at - 1].domain);
        }
        EACH_IN (i, &d->others)
            if (selector_matches(d->others.at[i].selector, labels))
                note_membership(d, found, d->others.at[i].domain);
    }
    d->tree->domain_of.at[node] = found->def;
    if (found->is_ambiguous)
        d->tree->misfit = d->domains.at[found->def].name;
}

/* Appends a domain and its descendants to the tree. Their `own_end` is left at `first_node`.
 * Returns the position after their nodes. */
static uint32_t append_branch(struct draft *d, uint32_t index, uint32_t position)
{
    struct draft_domain *from = &d->domains.at[index];
    from->id = (uint32_t)d->tree->domains.count;
    vec_put(&d->tree->domains,
            (struct tree_domain){from->name, from->tier, d->domains.at[from->parent].id,
                                 .first_node = position, .own_end = position});
    position += from->own_count;
    for (uint32_t child = from->first_child; child; child = d->domains.at[child].next_sibling)
        position = append_branch(d, child, position);
    d->tree->domains.at[from->id].end = (uint32_t)d->tree->domains.count;
    return d->tree->domains.at[from->id].node_end = position;
}

static stow_status renumber(struct draft *d)
{
    struct domain_tree *tree = d->tree;
    if (!vec_reserve(&tree->domains, d->domains.count) ||
        !vec_reserve(&tree->nodes, d->cluster->node_count))
        return STOW_ENOMEM;
    for (uint32_t i = (uint32_t)d->domains.count; --i;) {
        struct draft_domain *parent = &d->domains.at[d->domains.at[i].parent];
        d->domains.at[i].next_sibling = parent->first_child;
        parent->first_child = i;
    }
    tree->nodes.count = append_branch(d, ROOT_DOMAIN, 0);
    EACH_IN (node, &tree->domain_of) {
        uint32_t id = tree->domain_of.at[node] = d->domains.at[tree->domain_of.at[node]].id;
        if (d->cluster->nodes[node].def)
            tree->nodes.at[tree->domains.at[id].own_end++] = (node_id)node;
    }
    return STOW_OK;
}

static stow_status build(struct draft *d)
{
    struct domain_tree *tree = d->tree;
    size_t slots = cluster_slot_count(d->cluster);
    bool is_listed = tree->layout && tree->layout->domains;
    if (!vec_push(&d->domains, (struct draft_domain){.tier = ROOT_TIER}) ||
        !vec_reserve(&tree->domain_of, slots) ||
        (is_listed && !vec_reserve(&tree->memberships, slots)))
        return STOW_ENOMEM;
    while (is_listed && tree->memberships.count < slots)
        vec_put(&tree->memberships, (struct domain_membership){0});
    if (is_listed)
        TRY(add_listed_domains(d));
    tree->domain_of.count = slots;
    for (node_id node = 0; node < slots; node++) {
        tree->domain_of.at[node] = ROOT_DOMAIN;
        if (!d->cluster->nodes[node].def)
            continue;
        if (is_listed)
            find_listed_domain(d, node);
        else if (tree->layout)
            TRY(follow_levels(d, node));
        d->domains.at[tree->domain_of.at[node]].own_count++;
    }
    return renumber(d);
}

stow_status domain_tree_update(struct domain_tree *tree, const struct cluster *cluster,
                               const struct domain_layout *layout)
{
    if (tree->domains.count && tree->layout == layout &&
        tree->node_changes == cluster->node_changes)
        return STOW_OK;
    if (tree->layout != layout)
        tree->memberships.count = 0;
    tree->layout = layout;
    tree->node_changes = cluster->node_changes;
    tree->domains.count = 0;
    tree->misfit = NULL;
    struct draft draft = {tree, cluster};
    stow_status status = build(&draft);
    EACH_IN (i, &draft.domains)
        map_free(&draft.domains.at[i].by_value);
    vec_free(&draft.domains);
    map_free(&draft.by_label);
    vec_free(&draft.links);
    vec_free(&draft.others);
    return status;
}

void domain_tree_free(struct domain_tree *tree)
{
    vec_free(&tree->domains);
    vec_free(&tree->nodes);
    vec_free(&tree->domain_of);
    vec_free(&tree->memberships);
    *tree = (struct domain_tree){0};
}
