/* Bounds the worst-case cost that the API server estimates for an expression, from above. A size is
 * infinite unless cel-go's checker/cost.go is known to find one. */
#include "kube/cel/types.h"

#include <math.h>

/* From k8s.io/api/resource/v1. No name or value of a device is longer than MAX_TEXT. */
enum {
    MAX_ENTRIES = 32,
    MAX_TEXT = 64
};
/* These are more than any one node, and any one turn of a macro's loop, costs by itself. */
enum {
    NODE_COST = 8,
    LITERAL_COST = 40,
    LOOP_COST = 20
};

/* What is known of the path from the variable `device` to a value. */
enum path {
    NO_PATH,
    DEVICE,
    ATTRIBUTE_DOMAINS,
    CAPACITY_DOMAINS,
    ATTRIBUTES,
    CAPACITIES
};

struct bound {
    double cost, size;
    double item_size; /* of a list's items, or a map's keys */
    enum path path;
};

static const struct bound unknown = {0, INFINITY, INFINITY};

static struct bound bound_of(struct bound *slots, const struct cel_node *node);

static struct bound bound_of_selection(const struct cel_node *node, enum path from)
{
    assert(node->first && node->first->next);
    const char *field = node->kind == NODE_SELECT ? node->first->next->value.text : NULL;
    struct bound text = {0, MAX_TEXT, INFINITY}, map = {0, MAX_ENTRIES, MAX_TEXT};
    if (node->optional)
        return unknown;
    if (from == ATTRIBUTES || (from == DEVICE && text_is(field, "driver")))
        return text;
    if (from == DEVICE && field && text_is_one_of(field, "attributes capacity"))
        map.path = *field == 'a' ? ATTRIBUTE_DOMAINS : CAPACITY_DOMAINS;
    else if (node->kind == NODE_INDEX && (from == ATTRIBUTE_DOMAINS || from == CAPACITY_DOMAINS))
        map.path = from == ATTRIBUTE_DOMAINS ? ATTRIBUTES : CAPACITIES;
    return map.path ? map : unknown;
}

static bool compares_in_one_step(const struct cel_node *call)
{
    assert(call->first && call->first->next);
    enum cel_kind kind = call->first->type->kind;
    return text_is(call->name, "==") && kind == call->first->next->type->kind &&
           cel_kind_is_added(kind);
}

static double cost_of_call(const struct cel_node *node, enum cel_cost cost,
                           const struct bound *args)
{
    switch (cost) {
    case COST_SMALLER:
        return compares_in_one_step(node) ? 0 : fmin(args[0].size, args[1].size);
    case COST_FIRST:
        return args[0].size;
    case COST_LAST:
        return args[node->count - 1].size;
    case COST_SUM:
        return args[0].size + args[1].size;
    case COST_PRODUCT:
        return 2 * (args[0].size + 1) * (args[1].size + 1);
    case COST_ITEMS: {
        const struct cel_type *item = node->first->type->of[0];
        if (!item) /* A string's search, where a list's is possible too. */
            return args[0].size;
        /* Kubernetes' estimator knows the items' sizes only if they are numbers. */
        return strchr("biud", (int)item->kind) ? 2 * args[0].size : INFINITY;
    }
    default:
        return 0;
    }
}

static double size_of_result(const struct cel_node *node, const struct cel_overload *overload,
                             const struct bound *args)
{
    if (strchr("biud", strchr(overload->signature, ':')[1]))
        return 1;
    if (text_is(node->name, ".replace"))
        return (args[0].size + 1) * (args[2].size + 1);
    if (text_is(node->name, "string") && node->first->type->kind == KIND_ANY)
        return args[0].size; /* The server takes it for bytes. */
    return overload->traits & TRAIT_NO_LARGER ? args[0].size + args[1].size : INFINITY;
}

static struct bound bound_of_call(const struct cel_node *node, const struct bound *args)
{
    if (!node->first)
        return unknown;
    struct bound result = {0, 0, INFINITY};
    for (const struct cel_candidate *c = node->candidates; c; c = c->next) {
        result.cost = fmax(result.cost, cost_of_call(node, c->overload->cost, args));
        result.size = fmax(result.size, size_of_result(node, c->overload, args));
    }
    /* A number has a size only by its static type. */
    if (cel_type_is_dynamic(node->type) && !text_is(node->name, "+"))
        result.size = INFINITY;
    return result;
}

static struct bound bound_of_macro(struct bound *slots, const struct cel_node *node)
{
    struct bound range = bound_of(slots, node->first), body = unknown;
    slots[node->slot] = slots[node->slot + 1] = unknown;
    if (node->kind == NODE_BIND)
        slots[node->slot] = range;
    else if (node->kind >= NODE_ALL && !node->variables[1])
        slots[node->slot].size = range.item_size;
    slots[node->slot].cost = 0;
    for (const struct cel_node *child = node->first->next; child; child = child->next)
        body.cost += bound_of(slots, child).cost;
    if (node->kind < NODE_ALL) /* optMap() evaluates its target twice. */
        body.cost += LITERAL_COST + range.cost * (node->kind == NODE_BIND ? 1 : 2);
    else
        body.cost = LITERAL_COST + range.cost + (range.size + 1) * (body.cost + LOOP_COST);
    if (node->kind >= NODE_FILTER)
        body.size = range.size;
    return body;
}

static struct bound bound_of_operation(struct bound *slots, const struct cel_node *node)
{
    struct bound args[CEL_MAX_ARGUMENTS] = {0}, result = unknown;
    double cost = 0, largest = 0;
    size_t i = 0;
    for (const struct cel_node *child = node->first; child; child = child->next, i++) {
        struct bound bound = bound_of(slots, child);
        cost += bound.cost;
        largest = fmax(largest, bound.size);
        if (i < CEL_MAX_ARGUMENTS)
            args[i] = bound;
    }
    if (node->kind == NODE_LIST || node->kind == NODE_MAP)
        result = (struct bound){LITERAL_COST, (double)node->count, largest};
    else if (node->kind == NODE_SELECT || node->kind == NODE_INDEX)
        result = bound_of_selection(node, args[0].path);
    else if (node->kind == NODE_CALL)
        result = bound_of_call(node, args);
    else if (node->kind == NODE_CONDITIONAL)
        result.size = fmax(args[1].size, args[2].size);
    else if (node->kind == NODE_LITERAL && node->value.kind != KIND_TYPE)
        result.size = node->value.kind == KIND_STRING ? (double)node->value.length : 1;
    result.cost += cost;
    return result;
}

static struct bound bound_of(struct bound *slots, const struct cel_node *node)
{
    struct bound result = node->kind == NODE_NAME   ? slots[node->slot]
                          : node->kind >= NODE_BIND ? bound_of_macro(slots, node)
                                                    : bound_of_operation(slots, node);
    result.cost += NODE_COST;
    if (strchr("biud", (int)node->type->kind))
        result.size = 1;
    return result;
}

double cel_cost_bound(const struct cel_tree *tree)
{
    struct bound slots[CEL_MAX_SLOTS + 1] = {{0, INFINITY, INFINITY, DEVICE}};
    return bound_of(slots, tree->root).cost;
}
