/* Implements type_amounts.h. */
#include "whatif/groups/type_amounts.h"

#include "whatif/questions/catalogue.h"

#include <math.h>

struct amounts {
    struct amount *at;
    size_t count, capacity;
};

static int64_t *amount_in(struct amounts *amounts, int64_t resource)
{
    size_t i = 0;
    while (i < amounts->count && amounts->at[i].resource != resource)
        i++;
    if (i == amounts->count)
        must_push(amounts, (struct amount){resource});
    return &amounts->at[i].value;
}

static void set_all(struct amounts *amounts, const struct amount *values)
{
    EACH_AMOUNT (i, values)
        *amount_in(amounts, values[i].resource) = values[i].value;
}

static const struct amount *finish(struct atoms *atoms, struct amounts *amounts)
{
    const struct amount *made = amounts_make(atoms, amounts->at, amounts->count);
    vec_free(amounts);
    return made;
}

const struct amount *amounts_overridden(struct atoms *atoms, const struct amount *base,
                                        const struct amount *changes)
{
    struct amounts all = {0};
    set_all(&all, base);
    set_all(&all, changes);
    return finish(atoms, &all);
}

void shortfall_add_node(struct simulation *sim, struct shortfall *shortfall,
                        const struct amount *estimate, const struct amount *real)
{
    EACH_AMOUNT (i, estimate) {
        const char *name = sim->cluster->resources.at[estimate[i].resource]->name;
        int64_t has = amounts_value(real, estimate[i].resource), lacks = estimate[i].value - has;
        if (text_is(name, "cpu"))
            shortfall->cpu = (int64_t)wide_max(shortfall->cpu, lacks);
        if (text_is(name, "memory"))
            shortfall->memory = (int64_t)wide_max(shortfall->memory, lacks);
        if (text_is(name, "pods") && lacks > 0) {
            shortfall->pod_share =
                fmin(shortfall->pod_share, (double)has / (double)estimate[i].value);
            shortfall->most_pods = (int64_t)wide_max(shortfall->most_pods, has);
        }
    }
}

const struct amount *shortfall_subtract(struct simulation *sim, const struct shortfall *shortfall,
                                        const struct amount *estimate)
{
    struct amounts own = {0};
    set_all(&own, estimate);
    EACH_OF (struct amount, amount, own.at, own.count) {
        const char *name = sim->cluster->resources.at[amount->resource]->name;
        int64_t lacking = text_is(name, "cpu")      ? shortfall->cpu
                          : text_is(name, "memory") ? shortfall->memory
                                                    : 0;
        amount->value = amount->value > lacking ? amount->value - lacking : 0;
        if (shortfall->most_pods && text_is(name, "pods"))
            amount->value = (int64_t)fmin((double)shortfall->most_pods,
                                          shortfall->pod_share * (double)amount->value);
    }
    return finish(sim->atoms, &own);
}

const struct amount *amounts_charged(struct simulation *sim, const struct instance_type *instance,
                                     const struct amount *allocatable)
{
    struct amounts all = {0};
    set_all(&all, allocatable);
    EACH_IN (i, &all) {
        const char *name = sim->cluster->resources.at[all.at[i].resource]->name;
        if (instance && text_is(name, "cpu"))
            all.at[i].value = instance->vcpus * 1000;
        else if (instance && text_is(name, "memory"))
            all.at[i].value = instance->memory_mib << 20;
    }
    return finish(sim->atoms, &all);
}
