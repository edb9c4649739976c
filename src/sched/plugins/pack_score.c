/* Score: the `pack` policy. It prefers the placement that adds least to the devices that a node is
 * likely to leave unused, given the mix of tasks in the forecast. docs/pack.md explains each term,
 * and how the constants were chosen. Amounts here are in thousandths of a device. */
#include "sched/plugins/device_fit.h"
#include "sched/plugins/large_task_slots.h"
#include "sched/plugins/plugins.h"
#include "sched/plugins/remainder_waste.h"

#include <math.h>

/* The waste for each partly used device. */
static const double partial_device_cost = 7;
/* The waste for each thousandth that is stranded. That means that the node lacks the CPU or memory
 * to use it, even for tasks that need only `stranded_ratio` of the forecast's average. */
static const double stranded_cost = 25, stranded_ratio = 0.7;
/* The most waste for each thousandth on a node with little CPU or memory for each device, and the
 * shape of the curve that approaches this. */
static const double shortage_cost = 0.18, shortage_slope = 0.6, shortage_floor = 4;
/* This is subtracted for the square of the number of unused devices, to keep those together. */
static const double whole_devices_reward = 4.6;
/* This is subtracted for each thousandth in a slot that large tasks need. */
static const double slot_reward = 0.03;
/* Only this fraction of what tasks without devices request is counted, since some of them run on
 * nodes whose devices are all taken. */
static const double deviceless_weight = 0.6;

/* What the score has learned from the forecast. All task classes share it. */
struct pack_model {
    struct devices devices;
    double milli_per_cpu, milli_per_memory; /* the forecast's ratios; infinite if it needs none */
    double remainder_waste[DEVICE_MILLI];
    struct large_task_slots slots;
};

/* Builds the model. If no task in the forecast requests a device, the ratios of devices to CPU and
 * memory come from the nodes. */
static bool build_model(struct preparation *p, void *state)
{
    LIST(struct forecast_entry) forecast = p->cluster->forecast;
    struct pack_model *m = state;
    double requested[DEVICE_MILLI] = {0}, tasks = 0, milli = 0, cpu = 0, memory = 0;
    m->devices = devices_find(p->cluster, p->config->settings);
    if (!m->devices.device)
        return true;
    EACH (i, forecast)
        tasks += (double)forecast[i]->count;
    EACH (i, forecast) {
        struct resource_vector size = size_of_spec(&m->devices, forecast[i]->spec);
        double count = (double)forecast[i]->count * (size.milli ? 1 : deviceless_weight);
        milli += count * (double)size.milli;
        cpu += count * (double)size.cpu;
        memory += count * (double)size.memory;
        if (size_is_fraction(size))
            requested[size.milli] += count / tasks;
    }
    if (milli <= 0) {
        milli = devices_total_milli(&m->devices);
        cpu = (double)m->devices.cpu->total_capacity;
        memory = (double)m->devices.memory->total_capacity;
    }
    m->milli_per_cpu = cpu > 0 ? milli / cpu : INFINITY;
    m->milli_per_memory = memory > 0 ? milli / memory : INFINITY;
    remainder_waste_compute(requested, m->remainder_waste);
    return large_task_slots_find(&m->slots, p->cluster, &m->devices, milli);
}

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

/* Returns how many thousandths of a device an amount of CPU or memory is enough for. */
static double milli_supported_by(int64_t amount, double milli_per_unit)
{
    return isinf(milli_per_unit) ? INFINITY : (double)amount * milli_per_unit;
}

static double device_waste(const struct pack_model *m, const struct free_resources *available)
{
    double lost = 0, whole = (double)available->whole_devices, usable = whole * DEVICE_MILLI;
    for (size_t i = 0; i < available->partial_count; i++) {
        double left = available->milli_left[i],
               own =
                   lesser(m->remainder_waste[available->milli_left[i]] + partial_device_cost, left);
        lost += own;
        usable += left - own;
    }
    if (usable <= 0)
        return lost;
    double supported = lesser(milli_supported_by(available->cpu, m->milli_per_cpu),
                              milli_supported_by(available->memory, m->milli_per_memory));
    double shortage = shortage_slope * usable / (supported + shortage_floor);
    return lost + stranded_cost * (usable - lesser(supported / stranded_ratio, usable)) +
           shortage_cost * usable * shortage / (1 + shortage) -
           whole_devices_reward * whole * whole;
}

/* Returns a measure of waste that favours leaving nodes either full or empty. It decides when
 * devices make no difference. */
static double emptiness_waste(const struct devices *devices, node_id node,
                              const struct free_resources *available)
{
    double cpu = (double)available->cpu / ((double)devices->cpu->capacity[node] + 1);
    double memory = (double)available->memory / ((double)devices->memory->capacity[node] + 1);
    return -(cpu * cpu + memory * memory);
}

static double waste(const void *model, node_id node, const struct free_resources *available)
{
    const struct pack_model *m = model;
    double tie = emptiness_waste(&m->devices, node, available);
    if (!m->devices.device)
        return DEVICE_MILLI * tie;
    return device_waste(m, available) -
           slot_reward * large_task_slots_value(&m->slots, node, available) + 1e-3 * tie;
}

static void prepare(struct preparation *p)
{
    const struct pack_model *state = prepare_shared(p, sizeof *state, build_model);
    if (state)
        add_device_fit(p, (struct device_scorer){&state->devices, state, waste, score_of_savings});
}

const struct plugin pack_score_plugin = {prepare};
