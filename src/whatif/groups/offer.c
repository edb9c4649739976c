/* Implements offer.h. */
#include "whatif/groups/offer.h"

#include "base/core/bits.h"
#include "sched/plugins/clauses.h"
#include "whatif/questions/outage.h"

static bool is_too_many(const struct scaling_group *group, size_t unready, size_t all)
{
    return (int64_t)unready > group->tolerated_unready &&
           (double)unready > group->tolerated_unready_share * (double)all;
}

/* Returns whether the nodes that a loss leaves unreachable make the autoscaler stop. */
static bool is_stopped_by_loss(struct simulation *sim, const struct scaling_group *group)
{
    const struct cluster *cluster = sim->cluster;
    if (group->tolerated_unready_share <= 0 || !sim->outage.sample ||
        sim->outage.how != UNREACHABLE)
        return false;
    size_t in_cluster = 0, in_group = 0;
    for (size_t block = 0; block < cluster->block_count; block++)
        in_cluster += (size_t)__builtin_popcountll(cluster->disabled[block]);
    EACH_OF (const struct group_member, member, group->members.at, group->members.count) {
        node_id node = member->name ? node_find(cluster, member->name) : NO_NODE;
        bool is_lost = node != NO_NODE && bits_has(cluster->disabled, node);
        in_group += is_lost || member->is_unready;
        in_cluster += !is_lost && member->is_unready;
    }
    return is_too_many(group, in_group, group->members.count) ||
           is_too_many(group, in_cluster, cluster->node_count);
}

struct objection group_objection(struct simulation *sim, const struct scaling_group *group)
{
    struct objection now = {0};
    if (sim->added.count >= MAX_ADDED_NODES)
        now = (struct objection){atom_format(sim->atoms,
                                             "may add nodes beyond the %d that stowplan counts",
                                             MAX_ADDED_NODES),
                                 true};
    else if (is_stopped_by_loss(sim, group))
        now = (struct objection){
            atom_format(sim->atoms,
                        "by default stops growing while over %.0f%% of the nodes are unready",
                        100 * group->tolerated_unready_share),
            true, ASSUME_SCALE_UP};
    return objection_graver(sim, group->objection, now);
}

bool offer_is_available(struct simulation *sim, struct offer offer)
{
    return group_type_is_in(sim, offer.type, offer.location) &&
           !(sim->outage.sample &&
             outage_covers(sim, sim->outage.sample,
                           list_join(sim->atoms, offer.location, offer.type->labels)));
}

static bool is_open_key(const struct scaling_group *group, const char *key)
{
    EACH (i, group->open_keys)
        if (key_matches(key, group->open_keys[i]))
            return true;
    return false;
}

/* Returns whether some value of the key could meet both selectors. */
static bool may_agree(selector first, selector second, const char *key)
{
    const struct requirement *listed = selector_find_values(first, key);
    listed = listed ? listed : selector_find_values(second, key);
    EACH (i, listed ? listed->labels : NULL)
        if (selector_accepts(first, key, listed->labels[i]->value) &&
            selector_accepts(second, key, listed->labels[i]->value))
            return true;
    return !listed;
}

bool offer_is_unlisted_key(const struct simulation *sim, struct offer offer, const char *key)
{
    const struct node_type *type = &offer.type->node;
    return type->instance && !labels_value(type->labels, key) &&
           !labels_value(offer.location, key) && !labels_value(offer.group->labels, key) &&
           sim->groups->ops->may_have_label(type->instance, key);
}

static bool may_meet(const struct simulation *sim, struct offer offer, selector term,
                     const struct requirement *wanted, bool is_open)
{
    const struct scaling_group *group = offer.group;
    const void *value = labels_value(offer.location, wanted->key);
    value = value ? value : labels_value(group->labels, wanted->key);
    if (!*wanted->key) /* the labels with private keys are known only once the node is added */
        return !is_open || requirement_holds(wanted, offer.type->labels);
    if (offer_is_unlisted_key(sim, offer, wanted->key))
        return may_agree(term, group->requirements, wanted->key);
    is_open &= !(group->has_all_types && labels_value(offer.type->labels, wanted->key));
    if (value ? value == sim->groups->unknown_value : is_open && is_open_key(group, wanted->key))
        return may_agree(term, group->requirements, wanted->key);
    value = value ? value : labels_value(offer.type->labels, wanted->key);
    /* Each node has labels of its own, such as its host name. */
    return requirement_accepts(wanted, value) || (!value && !is_open && wanted->test == TEST_ANY);
}

static bool may_meet_term(const struct simulation *sim, struct offer offer, selector term,
                          bool is_open)
{
    EACH (i, term)
        if (!may_meet(sim, offer, term, term[i], is_open))
            return false;
    return true;
}

bool offer_may_match(const struct simulation *sim, struct offer offer, matcher wanted, bool is_open)
{
    EACH (t, wanted)
        if (may_meet_term(sim, offer, wanted[t], is_open))
            return true;
    return !wanted;
}

const matcher *task_selectors(struct simulation *sim, task_id task)
{
    LIST(struct node_constraint) own =
        spec_clause(task_spec(sim->cluster, task), CLAUSE_NODE_MATCH);
    size_t begin = list_begin(sim->atoms);
    EACH (i, own)
        if (own[i]->nodes)
            list_add(sim->atoms, own[i]->nodes);
    return list_end(sim->atoms, begin);
}

static const char *unlisted_key_of(const struct simulation *sim, struct offer offer, matcher wanted)
{
    const char *found = NULL;
    EACH (t, wanted) {
        selector term = wanted[t];
        const char *key = NULL;
        EACH (i, term)
            key = !key && offer_is_unlisted_key(sim, offer, term[i]->key) ? term[i]->key : key;
        if (key && may_meet_term(sim, offer, term, false))
            found = key;
        else if (!key && list_count(wanted) > 1 &&
                 selector_matches(term, list_join(sim->atoms, offer.location, offer.type->labels)))
            return NULL;
    }
    return found;
}

const char *offer_find_unlisted_key(const struct simulation *sim, struct offer offer,
                                    const matcher *matchers)
{
    const char *key = NULL;
    EACH (i, offer.type->node.instance ? matchers : NULL)
        key = key ? key : unlisted_key_of(sim, offer, matchers[i]);
    return key;
}

node_id offer_add(struct simulation *sim, struct offer offer, const char *doubt)
{
    size_t serial = sim->added.count;
    const char *name;
    do
        name = atom_format(sim->atoms, "new-node-%zu", ++serial);
    while (node_find(sim->cluster, name) != NO_NODE);
    UNDO_SAVE(sim->undo_log, sim->added.count);
    must_push(&sim->added,
              (struct added_node){name, offer.group, offer.type, offer.location, doubt});
    node_id node = sim->ops->new_nodes->add_node(
        sim, &(struct new_node){&offer.type->node, name, offer.location});
    if (bits_has(sim->cluster->disabled, node)) /* it has the slot of a deleted node */
        must_succeed(node_set_disabled(sim->cluster, node, false));
    return node;
}
