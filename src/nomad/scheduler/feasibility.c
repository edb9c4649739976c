/* Builds the feasibility checks of a group. Most predicates here return true for a node that fails,
 * because the engine can then skip a check that no node fails. */
#include "nomad/scheduler/feasibility.h"

#include <inttypes.h>

/* Matches a datacenter pattern, in which only "*" is a wildcard. */
static bool glob_matches(const char *pattern, const char *text)
{
    const char *star = NULL, *resume = NULL;
    while (*text) {
        if (*pattern == '*') {
            star = ++pattern;
            resume = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (star) {
            pattern = star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool is_unavailable(const void *traits, const void *unused)
{
    (void)unused;
    return ((const struct node_traits *)traits)->state;
}

static bool is_in_another_pool(const void *traits, const void *pool)
{
    return ((const struct node_traits *)traits)->pool != pool && !text_is(pool, "all");
}

static bool is_in_another_datacenter(const void *traits, const void *operand)
{
    LIST(char) patterns = operand;
    EACH (i, patterns)
        if (glob_matches(patterns[i], ((const struct node_traits *)traits)->datacenter))
            return false;
    return true;
}

bool node_is_candidate(const struct node_traits *traits, const struct nomad_job *job)
{
    return !traits->state && !is_in_another_pool(traits, job->pool) &&
           !is_in_another_datacenter(traits, job->datacenters);
}

static bool lacks_a_driver(const void *traits, const void *operand)
{
    LIST(char) drivers = operand;
    EACH (i, drivers)
        if (!list_has(((const struct node_traits *)traits)->drivers, drivers[i]))
            return true;
    return false;
}

static bool lacks_devices(const void *host, const void *requests)
{
    return !devices_suffice(((const struct host *)host)->hardware, requests);
}

static bool lacks_the_network(const void *traits, const void *mode)
{
    const struct node_traits *own = traits;
    return !own->lacks_hardware && !list_has(own->network_modes, mode);
}

static bool lacks_the_host_network(const void *host, const void *request)
{
    return !((const struct host *)host)->traits->lacks_hardware && !ports_address(host, request);
}

static bool lacks_the_volume(const void *traits, const void *operand)
{
    const struct host_volume *wanted = operand;
    LIST(struct host_volume) volumes = ((const struct node_traits *)traits)->volumes;
    EACH (i, volumes)
        if (volumes[i]->name == wanted->name && volumes[i]->is_read_only <= wanted->is_read_only)
            return false;
    return true;
}

static bool lacks_attributes(const void *traits, const void *unused)
{
    (void)unused;
    return ((const struct node_traits *)traits)->lacks_attributes;
}

bool operand_is_attribute(const char *operand)
{
    return text_begins(operand, "${attr.") || text_begins(operand, "${meta.");
}

/* Evaluates a constraint in which at most one operand is a target, whose value is `value`. */
static bool holds_for_value(const void *value, const void *operand)
{
    const struct nomad_constraint *c = operand;
    return constraint_holds(c, operand_is_target(c->left) ? value : c->left,
                            operand_is_target(c->right) ? value : c->right);
}

static bool fails_for_value(const void *value, const void *constraint)
{
    return !holds_for_value(value, constraint);
}

static bool holds_for_host(const void *host, const void *operand)
{
    const struct nomad_constraint *c = operand;
    label_list targets = ((const struct host *)host)->targets;
    return constraint_holds(c, labels_value(targets, c->left), labels_value(targets, c->right));
}

selector constraint_selector(struct nomad *nomad, const struct nomad_constraint *c)
{
    struct atoms *atoms = nomad->atoms;
    bool reads_left = operand_is_target(c->left), reads_right = operand_is_target(c->right);
    if (reads_left && reads_right)
        return list_of_one(atoms,
                           require_test(atoms, nomad->keys.host, TEST_ANY, holds_for_host, c));
    bool holds_if_missing = holds_for_value(NULL, c);
    if (!reads_left && !reads_right)
        return holds_if_missing ? NULL : selector_of_nothing(atoms);
    return list_of_one(atoms,
                       require_test(atoms, reads_left ? c->left : c->right,
                                    holds_if_missing ? TEST_NOT_ANY : TEST_ANY,
                                    holds_if_missing ? fails_for_value : holds_for_value, c));
}

matcher constraint_matcher(struct nomad *nomad, const struct nomad_constraint *c)
{
    struct atoms *atoms = nomad->atoms;
    matcher known = list_of_one(atoms, constraint_selector(nomad, c));
    if (!nomad->has_nodes_without_attributes ||
        (!operand_is_attribute(c->left) && !operand_is_attribute(c->right)))
        return known;
    return list_join(atoms, known,
                     matcher_of(atoms, require_test(atoms, nomad->keys.traits, TEST_ANY,
                                                    lacks_attributes, NULL)));
}

static void refuse_if(struct nomad *nomad, const char *key, value_predicate *refuses,
                      const void *operand, enum nomad_reason reason)
{
    struct atoms *atoms = nomad->atoms;
    matcher nodes = matcher_of(atoms, require_test(atoms, key, TEST_NOT_ANY, refuses, operand));
    list_add(atoms, ATOM(atoms, struct node_constraint, nodes, operand, reason));
}

static void add_constraints(struct nomad *nomad, LIST(struct nomad_constraint) constraints,
                            enum nomad_reason reason)
{
    EACH (i, constraints) {
        const struct nomad_constraint *c = constraints[i];
        if (c->comparison != COMPARE_DISTINCT_HOSTS && c->comparison != COMPARE_DISTINCT_PROPERTY)
            list_add(nomad->atoms, ATOM(nomad->atoms, struct node_constraint,
                                        constraint_matcher(nomad, c), c, reason));
    }
}

LIST(struct node_constraint) feasibility_conditions(struct nomad *nomad,
                                                    const struct nomad_group *group, int64_t index)
{
    struct atoms *atoms = nomad->atoms;
    const char *traits = nomad->keys.traits;
    size_t begin = list_begin(atoms);
    refuse_if(nomad, traits, is_unavailable, NULL, OUTSIDE_BY_STATE);
    refuse_if(nomad, traits, is_in_another_pool, group->job->pool, OUTSIDE_BY_POOL);
    refuse_if(nomad, traits, is_in_another_datacenter, group->job->datacenters,
              OUTSIDE_BY_DATACENTER);
    add_constraints(nomad, group->job->constraints, FILTERED_BY_JOB);
    refuse_if(nomad, traits, lacks_a_driver, group->drivers, FILTERED_BY_DRIVERS);
    add_constraints(nomad, group->constraints, FILTERED_BY_GROUP);
    if (group->devices)
        refuse_if(nomad, nomad->keys.host, lacks_devices, group->devices, FILTERED_BY_DEVICES);
    refuse_if(nomad, traits, lacks_the_network,
              text_is(group->network_mode, "none") ? atom_text(atoms, "host") : group->network_mode,
              FILTERED_BY_NETWORK);
    for (int is_static = 0; is_static <= 1; is_static++)
        EACH (i, group->ports)
            if ((group->ports[i]->number > 0) == is_static)
                refuse_if(nomad, nomad->keys.host, lacks_the_host_network, group->ports[i],
                          FILTERED_BY_HOST_NETWORK);
    EACH (i, group->volumes)
        refuse_if(nomad, traits, lacks_the_volume, group->volumes[i], FILTERED_BY_VOLUMES);
    EACH (i, group->volumes_per_alloc) {
        struct host_volume own = *group->volumes_per_alloc[i];
        own.name = atom_format(atoms, "%s[%" PRId64 "]", own.name, index);
        refuse_if(nomad, traits, lacks_the_volume, ATOM_OF(atoms, struct host_volume, &own),
                  FILTERED_BY_VOLUMES);
    }
    return list_end(atoms, begin);
}
