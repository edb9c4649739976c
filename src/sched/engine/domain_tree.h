/* A domain tree groups the nodes by how close they are in the network: racks in blocks, blocks in
 * zones. A domain's tier is higher than the tiers of the domains inside it. The root holds every
 * node, including those that are in no other domain.
 *
 * A frontend describes the tree with a layout, which is an atom and says nothing about which nodes
 * exist. The tree is derived from the layout and the cluster. */
#ifndef SCHED_ENGINE_DOMAIN_TREE_H
#define SCHED_ENGINE_DOMAIN_TREE_H

#include "sched/engine/cluster.h"

enum {
    ROOT_DOMAIN = 0,
    MAX_DOMAIN_DEPTH = 32,
};

/* Tiers start at 1. */
#define ROOT_TIER INT64_MAX

/* A domain that lists its members, like Volcano's HyperNode. */
struct domain_def {
    const char *name;
    const char *parent; /* NULL, or the name of another domain */
    matcher nodes;      /* its own nodes, besides those of its children; NULL for none */
    int64_t tier;
};
ATOM_LAYOUT(struct domain_def, LINKS(name, parent, nodes), NUMBERS(tier));

/* Set one of the two members. */
struct domain_layout {
    /* Label keys, widest first, and fewer than MAX_DOMAIN_DEPTH. The last is tier 1. A domain is a
     * whole path of values, so rack names may repeat across blocks. A node that lacks one of the
     * keys is only in the root. */
    LIST(char) levels;
    LIST(struct domain_def) domains;
};
ATOM_LAYOUT(struct domain_layout, LINKS(levels, domains));

struct tree_domain {
    const char *name; /* or the value of its level's label; NULL for the root */
    int64_t tier;
    uint32_t parent;
    uint32_t end; /* the domains after this one and before `end` are its descendants */
    /* Positions in the tree's `nodes`. Its own nodes come first, and then its descendants'. */
    uint32_t first_node, own_end, node_end;
};

/* Starts as all zeros. Release it with domain_tree_free(). */
struct domain_tree {
    VEC(struct tree_domain) domains; /* each comes before its descendants */
    VEC(node_id) nodes;
    VEC(uint32_t) domain_of; /* by node: the lowest domain that has it */
    /* Listed domains need not form a tree. One whose parent is missing is put under the root. One
     * whose parent's tier is not higher, or that is too deep, is put there too, and is named here.
     * So is one that loses a node to another branch. Each domain then has only some of its listed
     * members, so a placement is still valid, but a refusal may be wrong. */
    const char *misfit;

    /* What the tree was built from. */
    const struct domain_layout *layout;
    uint64_t node_changes;
    VEC(struct domain_membership) memberships; /* by node */
};

/* Which listed domain a node was last found to be in. */
struct domain_membership {
    label_list labels;
    uint32_t def; /* an index in the layout's `domains` plus one, or 0 */
    bool is_ambiguous;
};

/* Brings the tree up to date, which costs nothing if neither the layout nor a node has changed. A
 * NULL layout gives only the root. The tree must be freed once atoms have been collected. */
stow_status domain_tree_update(struct domain_tree *tree, const struct cluster *cluster,
                               const struct domain_layout *layout);
void domain_tree_free(struct domain_tree *tree);

#define EACH_CHILD_DOMAIN(child, tree, parent)                                                     \
    for (uint32_t child = (parent) + 1; (child) < (tree)->domains.at[parent].end;                  \
         (child) = (tree)->domains.at[child].end)

/* Returns whether `inner` is `outer` or one of its descendants. */
static inline bool domain_contains(const struct domain_tree *tree, uint32_t outer, uint32_t inner)
{
    return outer <= inner && inner < tree->domains.at[outer].end;
}

/* Returns the lowest domain that contains both. */
static inline uint32_t domain_join(const struct domain_tree *tree, uint32_t a, uint32_t b)
{
    while (!domain_contains(tree, a, b))
        a = tree->domains.at[a].parent;
    return a;
}

#endif
