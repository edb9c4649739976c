/* The public calls on frameworks. */
#include "lib/mesos/state.h"

/* The operand of a STOW_ATTRIBUTE_MATCHES test. It is an atom. */
struct pattern {
    const char *text;
    const stow_allocator_options *options;
};
ATOM_LAYOUT(struct pattern, LINKS(text), POINTERS(options));

static bool fits_pattern(const void *value, const void *operand)
{
    const struct pattern *pattern = operand;
    return pattern->options->matches(pattern->text, value, pattern->options->context);
}

static stow_status parse_constraints(stow_allocator *a, const stow_offer_constraint *list,
                                     matcher *out, stow_error *err)
{
    struct atoms *atoms = a->atoms;
    selector group = NULL;
    *out = NULL;
    for (const stow_offer_constraint *c = list; c && c->attribute; c++) {
        if (c->test > STOW_ATTRIBUTE_MATCHES || (c->test != STOW_ATTRIBUTE_EXISTS && !c->value) ||
            (c->test == STOW_ATTRIBUTE_MATCHES && !a->options.matches))
            return error_set(
                err, STOW_EINVAL,
                "the constraint on %.200s has an unknown test or no value, or needs `matches`",
                c->attribute);
        const char *key = atom_text(atoms, c->attribute), *value = atom_text(atoms, c->value);
        enum test any = c->negated ? TEST_NOT_ANY : TEST_ANY;
        const struct requirement *requirement =
            c->test == STOW_ATTRIBUTE_EQUALS
                ? require_values(atoms, key, c->negated ? TEST_NOT_IN : TEST_IN,
                                 list_of_one(atoms, value))
            : c->test == STOW_ATTRIBUTE_EXISTS
                ? require_test(atoms, key, any, NULL, NULL)
                : require_test(atoms, key, any, fits_pattern,
                               ATOM(atoms, struct pattern, value, &a->options));
        group = list_join(atoms, group, list_of_one(atoms, requirement));
        if (!c[1].attribute || c[1].or_else) {
            *out = list_join(atoms, *out, list_of_one(atoms, group));
            group = NULL;
        }
    }
    return atoms->failed ? STOW_ENOMEM : STOW_OK;
}

/* A subscription that has been parsed but not yet applied. */
struct parsed_subscription {
    struct offer_client *client;
    offer_minimum minimum;
    matcher constraints;
};

struct parsed_list {
    struct parsed_subscription *at;
    size_t count, capacity;
};

static stow_status parse_subscriptions(stow_allocator *a, struct offer_framework *framework,
                                       const stow_subscription *list, struct parsed_list *out,
                                       stow_error *err)
{
    uint64_t event = ++a->event_clock;
    for (const stow_subscription *s = list; s && s->role; s++) {
        struct parsed_subscription parsed = {.minimum = a->minimum};
        TRY(role_name_check(s->role, err));
        if (s->minimum)
            TRY(minimum_parse(a->cluster, s->minimum, &parsed.minimum, err));
        TRY(parse_constraints(a, s->constraints, &parsed.constraints, err));
        if (!(parsed.client = client_ensure(a, framework, atom_text(a->atoms, s->role))) ||
            !vec_push(out, parsed))
            return STOW_ENOMEM;
        if (parsed.client->listed_at == event)
            return error_set(err, STOW_EINVAL, "the framework %.200s has the role %.200s twice",
                             framework->id, s->role);
        parsed.client->listed_at = event;
    }
    return STOW_OK;
}

static void update_clients(stow_allocator *a, struct offer_framework *framework)
{
    for (size_t i = framework->clients.count; i--;) {
        client_classify(a, framework->clients.at[i]);
        client_free_if_unused(a, framework->clients.at[i]);
    }
}

/* Replaces the framework's subscriptions. If any of the new ones is invalid, nothing changes. */
static stow_status subscribe(stow_allocator *a, struct offer_framework *framework,
                             const stow_framework *wanted, stow_error *err)
{
    struct parsed_list parsed = {0};
    stow_status status = parse_subscriptions(a, framework, wanted->roles, &parsed, err);
    if (status == STOW_OK) {
        framework->capabilities = wanted->capabilities;
        EACH_IN (i, &framework->clients)
            framework->clients.at[i]->is_subscribed = false;
        EACH_IN (i, &parsed) {
            struct offer_client *client = parsed.at[i].client;
            client->is_subscribed = true;
            client->is_suppressed = wanted->roles[i].suppressed;
            client->minimum = parsed.at[i].minimum;
            client->has_own_minimum = client->minimum != a->minimum;
            client->constraints = parsed.at[i].constraints;
        }
        a->wakes_all = true;
    }
    vec_free(&parsed);
    update_clients(a, framework);
    return status;
}

static stow_status check(const stow_framework *framework, stow_error *err)
{
    if (framework->size != sizeof *framework || !framework->id || !*framework->id)
        return error_set(err, STOW_EINVAL,
                         "a framework needs an id, and sizeof(stow_framework) as its size");
    if (framework->capabilities > (STOW_FRAMEWORK_GPUS | STOW_FRAMEWORK_REVOCABLE))
        return error_set(err, STOW_EINVAL, "the framework %.200s has an unknown capability",
                         framework->id);
    return STOW_OK;
}

static void release(struct offer_framework *framework)
{
    vec_free(&framework->clients);
    free(framework);
}

static stow_status add(stow_allocator *a, const stow_framework *wanted, stow_error *err)
{
    TRY(check(wanted, err));
    const char *id = atom_text(a->atoms, wanted->id);
    if (map_get(&a->frameworks, id))
        return error_set(err, STOW_EEXIST, "there is a framework %.200s already", id);
    struct offer_framework *framework =
        id && map_reserve(&a->frameworks, 1) ? malloc(sizeof *framework) : NULL;
    if (!framework)
        return STOW_ENOMEM;
    *framework = (struct offer_framework){id, .is_active = true};
    stow_status status = subscribe(a, framework, wanted, err);
    if (status != STOW_OK) {
        release(framework);
        return status;
    }
    map_slot(&a->frameworks, MAP_KEY(id))->pointer = framework;
    allocator_trigger_all(a);
    return STOW_OK;
}

stow_status stow_framework_add(stow_allocator *a, const stow_framework *framework, stow_error *err)
{
    return allocator_leave(a, add(allocator_enter(a), framework, err), err);
}

stow_status stow_framework_update(stow_allocator *a, const stow_framework *wanted, stow_error *err)
{
    struct offer_framework *framework;
    TRY(check(wanted, err));
    stow_status status = framework_find(allocator_enter(a), wanted->id, &framework, err);
    return allocator_leave(a, status == STOW_OK ? subscribe(a, framework, wanted, err) : status,
                           err);
}

stow_status stow_framework_set_active(stow_allocator *a, const char *id, bool active,
                                      stow_error *err)
{
    struct offer_framework *framework;
    stow_status status = framework_find(allocator_enter(a), id, &framework, err);
    if (status != STOW_OK)
        return allocator_leave(a, status, err);
    framework->is_active = active;
    EACH_IN (i, &framework->clients) {
        client_classify(a, framework->clients.at[i]);
        if (!active)
            filters_remove_of_client(a, framework->clients.at[i]);
    }
    if (active)
        allocator_trigger_all(a);
    return STOW_OK;
}

/* What will be free on an agent once a framework is removed. It is computed first, because that can
 * run out of memory. */
struct freed_agent {
    node_id node;
    resource_set free;
};

static stow_status remove_framework(stow_allocator *a, const char *id, stow_error *err)
{
    struct offer_framework *framework;
    TRY(framework_find(a, id, &framework, err));
    VEC(struct freed_agent) freed = {0};
    uint64_t event = ++a->event_clock;
    EACH_IN (i, &framework->clients) {
        const struct offer_client *client = framework->clients.at[i];
        EACH_IN (j, &client->agents) {
            struct offer_agent *agent = &a->agents.at[client->agents.at[j]];
            if (agent->seen_at == event || !allocation_find(agent, client))
                continue;
            agent->seen_at = event;
            resource_set free = agent_free_without(a, agent, agent->total, framework);
            a->atoms->failed |= !vec_push(&freed, (struct freed_agent){client->agents.at[j], free});
        }
    }
    for (size_t i = 0; !a->atoms->failed && i < freed.count; i++) {
        struct offer_agent *agent = &a->agents.at[freed.at[i].node];
        for (size_t h = agent->allocations.count; h--;)
            if (agent->allocations.at[h].client->framework == framework)
                allocation_drop(a, freed.at[i].node, &agent->allocations.at[h]);
        agent_set_free(a, freed.at[i].node, freed.at[i].free);
    }
    vec_free(&freed);
    if (a->atoms->failed)
        return STOW_ENOMEM;
    EACH_IN (i, &framework->clients)
        framework->clients.at[i]->is_subscribed = false;
    update_clients(a, framework);
    map_remove(&a->frameworks, MAP_KEY(framework->id));
    release(framework);
    return STOW_OK;
}

stow_status stow_framework_remove(stow_allocator *a, const char *id, stow_error *err)
{
    return allocator_leave(a, remove_framework(allocator_enter(a), id, err), err);
}

static stow_status set_suppressed(stow_allocator *a, const char *id, const char *role,
                                  bool suppressed, stow_error *err)
{
    struct offer_framework *framework;
    TRY(framework_find(a, id, &framework, err));
    const struct offer_client *only =
        role ? client_find(framework, atom_text(a->atoms, role)) : NULL;
    if (role && (!only || !only->is_subscribed))
        return error_set(err, STOW_ENOENT, "the framework %.200s does not have the role %.200s", id,
                         role);
    EACH_IN (i, &framework->clients) {
        struct offer_client *client = framework->clients.at[i];
        if (only && client != only)
            continue;
        client->is_suppressed = suppressed;
        client_classify(a, client);
        if (!suppressed)
            filters_remove_of_client(a, client);
    }
    if (!suppressed)
        allocator_trigger_all(a);
    return STOW_OK;
}

stow_status stow_framework_suppress(stow_allocator *a, const char *id, const char *role,
                                    stow_error *err)
{
    return allocator_leave(a, set_suppressed(allocator_enter(a), id, role, true, err), err);
}

stow_status stow_framework_revive(stow_allocator *a, const char *id, const char *role,
                                  stow_error *err)
{
    return allocator_leave(a, set_suppressed(allocator_enter(a), id, role, false, err), err);
}
