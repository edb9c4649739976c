/* Evaluates a checked tree. An error is a value, which &&, ||, all() and exists() absorb if another
 * operand decides. Nothing absorbs what is not supported, as upstream might abort there. */
#include "kube/cel/compare.h"
#include "kube/cel/tree.h"

/* These are at least what upstream charges for a literal, and for one turn of a macro's loop. */
enum {
    COLLECTION_COST = 40,
    LOOP_COST = 20
};

struct evaluator {
    struct cel_run *run;
    struct cel_value slots[CEL_MAX_SLOTS];
};

static struct cel_value evaluate(struct evaluator *e, const struct cel_node *node);

static struct cel_value readable(struct cel_run *run, struct cel_value value)
{
    return value.kind == KIND_UNMODELLED ? cel_unsupported(run, value.text) : value;
}

/* Returns a bool or an error. */
static struct cel_value evaluate_bool(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value value = evaluate(e, node);
    return value.kind == KIND_BOOL || value.kind == KIND_ERROR ? value : cel_no_overload();
}

static struct cel_value collection(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value *items = cel_new_items(e->run, node->count);
    bool is_map = node->kind == NODE_MAP;
    size_t i = 0;
    cel_charge(e->run, COLLECTION_COST);
    for (const struct cel_node *child = node->first; child; child = child->next, i++) {
        items[i] = evaluate(e, child);
        if (items[i].kind == KIND_ERROR)
            return items[i];
        if (is_map && i % 2 == 0 &&
            cel_map_find(e->run, cel_items(KIND_MAP, items, i / 2), items[i]))
            return cel_unsupported(e->run, "a map literal that repeats a key");
    }
    return cel_items(is_map ? KIND_MAP : KIND_LIST, items, is_map ? i / 2 : i);
}

/* Returns NULL if `from` has no such key or index. */
static const struct cel_value *look_up(struct cel_run *run, struct cel_value from,
                                       struct cel_value key)
{
    static const struct cel_value empty_map = {KIND_MAP};
    if (from.kind == KIND_MAP) {
        const struct cel_value *found = cel_map_find(run, from, key);
        return found || !from.has_default ? found : &empty_map;
    }
    if (from.unordered)
        cel_unsupported(run, "depending on the order of a map's keys");
    if (key.kind != KIND_INT && (from.kind == KIND_LIST || key.kind != KIND_STRING))
        cel_unsupported(run, "an index of this type");
    else if (from.kind == KIND_LIST && key.number >= 0 && key.number < from.count)
        return &from.items[key.number];
    return NULL;
}

static struct cel_value missing(struct cel_run *run, struct cel_value from, struct cel_value key)
{
    const char *what = from.kind == KIND_LIST ? "index out of bounds" : "no such key";
    if (key.kind != KIND_STRING)
        return cel_error(arena_format(&run->arena, "%s: %lld", what, (long long)key.number));
    cel_charge(run, (double)key.length / 10);
    return cel_error(arena_format(&run->arena, "%s: %s", what, key.text));
}

/* Once a chain of selections has an optional step, the steps after it are optional too. */
static struct cel_value selection(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value from = evaluate(e, node->first);
    bool optional = node->optional || from.kind == KIND_OPTIONAL;
    if (from.kind == KIND_ERROR)
        return from;
    if (from.kind == KIND_OPTIONAL) {
        if (!from.count)
            return node->kind == NODE_HAS ? cel_bool(false) : from;
        from = from.items[0];
    }
    struct cel_value key = evaluate(e, node->first->next);
    if (key.kind == KIND_ERROR)
        return key;
    const struct cel_value *found = look_up(e->run, from, key);
    if (node->kind == NODE_HAS)
        return cel_bool(found != NULL);
    if (!found)
        return optional ? cel_items(KIND_OPTIONAL, NULL, 0) : missing(e->run, from, key);
    if (found->kind == KIND_OPTIONAL)
        return cel_unsupported(e->run, "selecting an optional value from a collection");
    struct cel_value value = readable(e->run, *found);
    return optional ? cel_some(e->run, value) : value;
}

static bool accepts(const struct cel_candidate *candidate, const struct cel_call *call)
{
    for (size_t i = 0; i < call->count; i++)
        if (candidate->kinds[i] && candidate->kinds[i] != (char)call->args[i].kind)
            return false;
    /* As upstream, a list's first item stands for all of them. */
    const char *signature = candidate->overload->signature;
    return *signature != KIND_LIST || signature[1] == 'A' || !call->args[0].count ||
           signature[1] == (char)call->args[0].items[0].kind;
}

static double size_of(struct cel_value value)
{
    return value.kind == KIND_STRING ? (double)value.length / 4
           : value.kind == KIND_LIST ? (double)value.count
                                     : 0;
}

static struct cel_value apply(const struct cel_overload *overload, struct cel_call *call)
{
    double sum = 0, product = 1;
    for (size_t i = 0; i < call->count; i++) {
        sum += size_of(call->args[i]);
        product *= 1 + size_of(call->args[i]);
        if (call->args[i].unordered && !(overload->traits & TRAIT_ANY_ORDER))
            cel_unsupported(call->run, "depending on the order of a map's keys");
    }
    if (!cel_charge(call->run, overload->cost == COST_PRODUCT ? 2 * product
                               : overload->cost               ? sum
                                                              : 0))
        return cel_no_overload();
    call->variant = overload->variant;
    return overload->apply(call);
}

/* Upstream turns `in` with a constant list into a lookup in a Go map, if its items are scalars. */
static bool is_set_lookup(const struct cel_node *node)
{
    const struct cel_node *list = node->count == 2 ? node->first->next : NULL;
    return list && list->constant && text_is(node->name, "in") && list->kind != NODE_MAP;
}

/* Go panics at a version as a key. An int that a double would round equals no double there. */
static bool is_usual_set_key(struct cel_value value, const struct cel_node *list)
{
    const cel_integer exact = (cel_integer)1 << 53;
    if (value.kind != KIND_INT && value.kind != KIND_UINT)
        return value.kind != KIND_SEMVER;
    return (value.number >= -exact && value.number <= exact) ||
           (list->type->kind == KIND_LIST && list->type->of[0]->kind == value.kind);
}

static struct cel_value call(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value args[CEL_MAX_ARGUMENTS];
    struct cel_call call = {e->run, args};
    const struct cel_overload *first = node->candidates->overload;
    bool in_set = is_set_lookup(node);
    if (in_set) {
        struct cel_value list = evaluate(e, node->first->next);
        if (list.kind == KIND_LIST && !list.count)
            return cel_bool(false); /* Even an error is in no empty list. */
    }
    for (const struct cel_node *child = node->first; child; child = child->next) {
        struct cel_value value = args[call.count++] = evaluate(e, child);
        if (value.kind == KIND_ERROR)
            return value;
        if (child != node->first)
            continue;
        if (in_set && !is_usual_set_key(value, child->next))
            return cel_unsupported(e->run, "looking for this value in a list of constants");
        if (!(first->traits & TRAIT_ALTERNATIVE))
            continue;
        if (value.kind != KIND_OPTIONAL)
            return cel_unsupported(e->run, "or() or orValue() of a value that is not optional");
        if (value.count)
            return first->apply(&call);
    }
    if (first->traits & TRAIT_ALTERNATIVE)
        return first->apply(&call);
    for (const struct cel_candidate *c = node->candidates; c; c = c->next)
        if (accepts(c, &call))
            return apply(c->overload, &call);
    return cel_no_overload();
}

/* Adds an operand to the result of && or ||, which `decisive` decides. The first error stays. */
static struct cel_value combine(struct cel_value result, struct cel_value operand, bool decisive)
{
    return cel_is(operand, decisive) || result.kind != KIND_ERROR ? operand : result;
}

static struct cel_value logic(struct evaluator *e, const struct cel_node *node)
{
    bool decisive = node->kind == NODE_OR;
    struct cel_value result = cel_bool(!decisive);
    for (const struct cel_node *child = node->first; child && !cel_is(result, decisive);
         child = child->next)
        result = combine(result, evaluate_bool(e, child), decisive);
    return result;
}

static struct cel_value conditional(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value condition = evaluate_bool(e, node->first);
    if (condition.kind == KIND_ERROR)
        return condition;
    return evaluate(e, condition.number ? node->first->next : node->first->next->next);
}

static struct cel_value map_optional(struct evaluator *e, const struct cel_node *node)
{
    double cost_before = e->run->cost;
    struct cel_value target = evaluate(e, node->first);
    cel_charge(e->run, e->run->cost - cost_before + LOOP_COST); /* Upstream evaluates it twice. */
    if (target.kind != KIND_OPTIONAL || !target.count)
        return target.kind == KIND_OPTIONAL || target.kind == KIND_ERROR ? target
                                                                         : cel_no_overload();
    e->slots[node->slot] = target.items[0];
    struct cel_value body = evaluate(e, node->first->next);
    return node->kind == NODE_OPTIONAL_MAP && body.kind != KIND_ERROR ? cel_some(e->run, body)
                                                                      : body;
}

/* Sets a loop's variables for one turn. Returns false if there are no more. */
static bool begin_turn(struct evaluator *e, const struct cel_node *node, struct cel_value range,
                       size_t i)
{
    if (i == range.count || !cel_charge(e->run, LOOP_COST))
        return false;
    struct cel_value *variables = &e->slots[node->slot];
    if (range.kind == KIND_MAP) {
        variables[0] = range.items[2 * i];
        variables[1] = range.items[2 * i + 1];
    } else {
        variables[0] = node->variables[1] ? cel_number(KIND_INT, i) : range.items[i];
        variables[1] = range.items[i];
    }
    return true;
}

static struct cel_value quantify(struct evaluator *e, const struct cel_node *node,
                                 struct cel_value range)
{
    bool decisive = node->kind == NODE_EXISTS,
         unordered = range.kind == KIND_MAP || range.unordered;
    struct cel_value result = cel_bool(!decisive);
    /* In a random order, upstream may reach any item before the one that decides. */
    for (size_t i = 0; (unordered || !cel_is(result, decisive)) && begin_turn(e, node, range, i);
         i++) {
        struct cel_value operand = evaluate_bool(e, node->first->next);
        if (!cel_is(result, decisive))
            result = combine(result, operand, decisive);
    }
    return result;
}

/* Evaluates exists_one(), filter() or map(). Any error is the result, but ends no loop. */
static struct cel_value collect(struct evaluator *e, const struct cel_node *node,
                                struct cel_value range)
{
    const struct cel_node *filter = node->first->next, *transform = filter->next;
    if (node->kind == NODE_TRANSFORM && !transform) {
        transform = filter;
        filter = NULL;
    }
    struct cel_value *items = cel_new_items(e->run, range.count);
    struct cel_value result = cel_items(KIND_LIST, items, 0), error = {KIND_NULL};
    for (size_t i = 0; begin_turn(e, node, range, i); i++) {
        struct cel_value kept = filter ? evaluate_bool(e, filter) : cel_bool(true);
        if (kept.kind == KIND_ERROR)
            error = kept;
        if (!cel_is(kept, true))
            continue;
        struct cel_value item = transform ? evaluate(e, transform) : e->slots[node->slot];
        if (item.kind == KIND_ERROR && error.kind != KIND_ERROR)
            error = item;
        items[result.count++] = item;
    }
    if (error.kind == KIND_ERROR)
        return error;
    result.unordered = result.count > 1 && (range.kind == KIND_MAP || range.unordered);
    return node->kind == NODE_EXISTS_ONE ? cel_bool(result.count == 1) : result;
}

static struct cel_value comprehension(struct evaluator *e, const struct cel_node *node)
{
    struct cel_value range = evaluate(e, node->first);
    if (range.kind != KIND_LIST && range.kind != KIND_MAP)
        return range.kind == KIND_ERROR ? range : cel_no_overload();
    if (range.unordered && node->variables[1])
        return cel_unsupported(e->run, "depending on the order of a map's keys");
    if (range.has_default && node->variables[1])
        return cel_unsupported(e->run, "a loop with two variables over a device's domains");
    cel_charge(e->run, LOOP_COST);
    return node->kind <= NODE_EXISTS ? quantify(e, node, range) : collect(e, node, range);
}

static struct cel_value evaluate(struct evaluator *e, const struct cel_node *node)
{
    if (!cel_charge(e->run, 2))
        return cel_no_overload();
    switch (node->kind) {
    case NODE_LITERAL:
        return node->value;
    case NODE_NAME:
        return readable(e->run, e->slots[node->slot]);
    case NODE_LIST:
    case NODE_MAP:
        return collection(e, node);
    case NODE_SELECT:
    case NODE_HAS:
    case NODE_INDEX:
        return selection(e, node);
    case NODE_CALL:
        return call(e, node);
    case NODE_AND:
    case NODE_OR:
        return logic(e, node);
    case NODE_CONDITIONAL:
        return conditional(e, node);
    case NODE_UNSUPPORTED:
        return cel_unsupported(e->run, node->name);
    case NODE_BIND: {
        struct cel_value value = evaluate(e, node->first);
        e->slots[node->slot] = value;
        cel_charge(e->run, LOOP_COST);
        return evaluate(e, node->first->next);
    }
    case NODE_OPTIONAL_MAP:
    case NODE_OPTIONAL_FLAT_MAP:
        return map_optional(e, node);
    default:
        return comprehension(e, node);
    }
}

struct cel_value cel_evaluate_tree(struct cel_run *run, const struct cel_node *root,
                                   struct cel_value device)
{
    struct evaluator e; /* A slot is set before it is read. */
    e.run = run;
    e.slots[0] = device;
    return evaluate(&e, root);
}
