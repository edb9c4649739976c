/* Implements the lookup of nodes, with a parser for kubectl's label selectors. */
#include "whatif/questions/nodes.h"

#include "base/core/bits.h"
#include "base/util/suggestion.h"
#include "whatif/questions/pools.h"

#include <assert.h>

enum {
    /* The shortest prefix by which a node's ID can be given. */
    SHORT_ID = 8
};

stow_status nodes_find(struct simulation *sim, const char *name, node_id *out, stow_error *err)
{
    assert(name);
    name += text_begins(name, "node/") ? strlen("node/") : 0;
    if ((*out = node_find(sim->cluster, atom_text(sim->atoms, name))) != NO_NODE)
        return STOW_OK;
    struct suggestion nearest = {.typed = name};
    size_t found = 0;
    EACH_NODE (node, sim->cluster) {
        const char *shown = sim->ops->node_name(sim, node),
                   *id = sim->cluster->nodes[node].def->name;
        if (text_is(shown, name) ||
            (id != shown && strlen(name) >= SHORT_ID && text_begins(id, name))) {
            *out = node;
            found++;
        }
    }
    if (found)
        return found == 1 ? STOW_OK
                          : error_set(err, STOW_EINVAL, "%zu nodes have IDs that begin with %s",
                                      found, name);
    EACH_NODE (node, sim->cluster)
        suggestion_consider(&nearest, sim->ops->node_name(sim, node));
    if (nearest.best)
        return error_set(err, STOW_ENOENT, "there is no node %s; did you mean %s?", name,
                         nearest.best);
    return error_set(err, STOW_ENOENT, "there is no node %s", name);
}

stow_status nodes_find_model(struct simulation *sim, const char *name, node_id *out,
                             stow_error *err)
{
    stow_status status = nodes_find(sim, name, out, err);
    return status == STOW_ENOENT ? pools_find_node(sim, name, out, err) : status;
}

struct parser {
    struct simulation *sim;
    const char *at;
};

/* Consumes `token` if it comes next, and returns whether it did. */
static bool skip(struct parser *p, const char *token)
{
    p->at += strspn(p->at, " ");
    bool is_there = text_begins(p->at, token);
    p->at += is_there ? strlen(token) : 0;
    return is_there;
}

static const char *take_word(struct parser *p)
{
    p->at += strspn(p->at, " ");
    int length = (int)strcspn(p->at, " ,=!()<>");
    p->at += length;
    return atom_format(p->sim->atoms, "%.*s", length, p->at - length);
}

/* Parses one requirement of a selector. Returns NULL if it is malformed. */
static const struct requirement *take_requirement(struct parser *p)
{
    struct atoms *atoms = p->sim->atoms;
    bool must_lack = skip(p, "!");
    const char *word = take_word(p), *key = p->sim->ops->label_key(p->sim, word);
    if (!*word)
        return NULL;
    if (must_lack)
        return require_test(atoms, key, TEST_NOT_ANY, NULL, NULL);
    bool differs = skip(p, "!=");
    if (differs || skip(p, "==") || skip(p, "="))
        return require_values(atoms, key, differs ? TEST_NOT_IN : TEST_IN,
                              list_of_one(atoms, take_word(p)));
    differs = skip(p, "notin");
    if (!differs && !skip(p, "in"))
        return require_test(atoms, key, TEST_ANY, NULL, NULL);
    if (!skip(p, "("))
        return NULL;
    size_t begin = list_begin(atoms);
    do
        list_add(atoms, take_word(p));
    while (skip(p, ","));
    LIST(char) values = list_end(atoms, begin);
    return skip(p, ")") ? require_values(atoms, key, differs ? TEST_NOT_IN : TEST_IN, values)
                        : NULL;
}

stow_status nodes_parse_selector(struct simulation *sim, const char *text, selector *out,
                                 stow_error *err)
{
    struct parser p = {sim, text};
    const struct requirement *last;
    size_t begin = list_begin(sim->atoms);
    do
        list_add(sim->atoms, last = take_requirement(&p));
    while (last && skip(&p, ","));
    *out = list_end(sim->atoms, begin);
    if (!last || *p.at)
        return error_set(err, STOW_EINVAL,
                         "the selector \"%s\" is malformed at character %d; write it like "
                         "pool=web,disk!=ssd or \"zone in (a,b)\"",
                         text, (int)(p.at - text) + 1);
    return STOW_OK;
}

static stow_status add_matching(struct simulation *sim, const char *text, uint64_t *chosen,
                                stow_error *err)
{
    selector wanted;
    size_t count = 0;
    TRY(nodes_parse_selector(sim, text, &wanted, err));
    EACH_NODE (node, sim->cluster) {
        if (selector_matches(wanted, sim->cluster->nodes[node].def->labels)) {
            bits_add(chosen, node);
            count++;
        }
    }
    if (!count && text_begins(text, "zone") && *sim->zone_key)
        return error_set(err, STOW_ENOENT, "no node matches \"%s\"; the label for zones is %s",
                         text, sim->zone_key);
    return count ? STOW_OK : error_set(err, STOW_ENOENT, "no node matches \"%s\"", text);
}

stow_status nodes_select(struct simulation *sim, const char *const *names, size_t count,
                         const char *wanted, struct node_list *out, stow_error *err)
{
    uint64_t *chosen = must_array(sim->cluster->block_count, uint64_t);
    stow_status status = wanted ? add_matching(sim, wanted, chosen, err) : STOW_OK;
    for (size_t i = 0; status == STOW_OK && i < count; i++) {
        node_id node;
        if ((status = nodes_find(sim, names[i], &node, err)) == STOW_OK)
            bits_add(chosen, node);
    }
    EACH_NODE (node, sim->cluster) {
        if (bits_has(chosen, node) || (!count && !wanted))
            must_push(out, node);
    }
    free(chosen);
    return status;
}

stow_status nodes_parse_grouping(struct simulation *sim, const char *typed,
                                 struct node_grouping *out, stow_error *err)
{
    *out = (struct node_grouping){0};
    if (text_is(typed, "node"))
        return STOW_OK;
    const char *const keys[] = {sim->ops->label_key(sim, typed),
                                text_is(typed, "zone") ? sim->zone_key : NULL};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        EACH_NODE (node, sim->cluster) {
            if (labels_value(sim->cluster->nodes[node].def->labels, out->key = keys[i]))
                return STOW_OK;
        }
    }
    EACH_NODE (node, sim->cluster) {
        if (text_is(typed, "pool") && node_identify(sim, node).pool) {
            *out = (struct node_grouping){.is_by_pool = true};
            return STOW_OK;
        }
    }
    struct suggestion nearest = {.typed = keys[0]};
    EACH_NODE (node, sim->cluster) {
        label_list labels = sim->cluster->nodes[node].def->labels;
        EACH (i, labels)
            suggestion_consider(&nearest, labels[i]->key);
    }
    if (nearest.best && *nearest.best)
        return error_set(err, STOW_ENOENT, "no node has the label %s; did you mean %s?", keys[0],
                         nearest.best);
    return error_set(err, STOW_ENOENT, "no node has the label %s", keys[1] ? keys[1] : keys[0]);
}

struct node_group_list nodes_group(struct simulation *sim, struct node_grouping grouping)
{
    struct node_group_list groups = {0};
    struct map numbers = {0};
    EACH_NODE (node, sim->cluster) {
        const char *name = grouping.is_by_pool ? node_pool_name(sim, node)
                           : grouping.key
                               ? labels_value(sim->cluster->nodes[node].def->labels, grouping.key)
                               : sim->ops->node_name(sim, node);
        if (!name)
            continue;
        size_t row = must_row(&numbers, name, &groups, (struct node_group){name});
        must_push(&groups.at[row].nodes, node);
    }
    map_free(&numbers);
    vec_sort(&groups, text_order);
    return groups;
}

void node_group_list_free(struct node_group_list *groups)
{
    EACH_IN (i, groups)
        vec_free(&groups->at[i].nodes);
    vec_free(groups);
}

size_t nodes_count_tasks(const struct cluster *cluster, const struct node_list *nodes)
{
    size_t count = 0;
    EACH_IN (i, nodes)
        count += cluster->nodes[nodes->at[i]].task_count;
    return count;
}

const struct node_def **nodes_definitions(const struct cluster *cluster,
                                          const struct node_list *nodes)
{
    const struct node_def **definitions = must_array(nodes->count, const struct node_def *);
    EACH_IN (i, nodes)
        definitions[i] = cluster->nodes[nodes->at[i]].def;
    return definitions;
}

void nodes_restore(struct cluster *cluster, const struct node_list *nodes,
                   const struct node_def *const *definitions)
{
    EACH_IN (i, nodes) {
        must_succeed(node_set_disabled(cluster, nodes->at[i], false));
        if (cluster->nodes[nodes->at[i]].def != definitions[i])
            must_succeed(node_put(cluster, definitions[i], NULL));
    }
}
