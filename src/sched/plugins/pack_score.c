/* Scores how little a placement adds to the devices that the node is likely to leave unused, for
 * the mix of tasks in the forecast. docs/pack.md explains each term, and how the constants were
 * chosen. Amounts here are thousandths of a device. */
#include "sched/plugins/device_fit.h"
#include "sched/plugins/large_task_slots.h"
#include "sched/plugins/plugins.h"
#include "sched/plugins/remainder_waste.h"

#include <math.h>

/* clang-format off */
static const double
    open_device = 7,  /* for each that is partly used */
    stranded = 25,    /* for each thousandth that lacks CPU or memory... */
    leanest = 0.7,    /* ...even for tasks that need this part of the mix's */
    lean = 0.18,      /* at most, for each on a node that is leaner than others */
    lean_slope = 0.6,
    lean_floor = 4,
    together = 4.6,   /* off, for the square of the untouched devices */
    place = 0.03,     /* off, for each in a place that a large task can ill spare */
    deviceless = 0.6; /* of what such tasks need counts, since some run beside full devices */
/* clang-format on */

struct outlook {
    struct devices devices;
    double milli_per_cpu, milli_per_memory; /* in the mix; infinite if it needs none */
    double remainder_waste[DEVICE_MILLI];
    struct large_task_slots places;
};

/* Until some task has asked for a device, the nodes give the ratios. */
static bool foresee(struct preparation *p, void *outlook)
{
    LIST(struct forecast_entry) forecast = p->cluster->forecast;
    struct outlook *o = outlook;
    double asked[DEVICE_MILLI] = {0}, tasks = 0, milli = 0, cpu = 0, memory = 0;
    o->devices = devices_find(p->cluster, p->config->settings);
    if (!o->devices.device)
        return true;
    EACH (i, forecast)
        tasks += (double)forecast[i]->count;
    EACH (i, forecast) {
        struct resource_vector size = size_of_spec(&o->devices, forecast[i]->spec);
        double count = (double)forecast[i]->count * (size.milli ? 1 : deviceless);
        milli += count * (double)size.milli;
        cpu += count * (double)size.cpu;
        memory += count * (double)size.memory;
        if (size_is_fraction(size))
            asked[size.milli] += count / tasks;
    }
    if (milli <= 0) {
        milli = devices_total_milli(&o->devices);
        cpu = (double)o->devices.cpu->total_capacity;
        memory = (double)o->devices.memory->total_capacity;
    }
    o->milli_per_cpu = cpu > 0 ? milli / cpu : INFINITY;
    o->milli_per_memory = memory > 0 ? milli / memory : INFINITY;
    remainder_waste_compute(asked, o->remainder_waste);
    return large_task_slots_find(&o->places, p->cluster, &o->devices, milli);
}

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double fed_by(int64_t amount, double milli_per_unit)
{
    return isinf(milli_per_unit) ? INFINITY : (double)amount * milli_per_unit;
}

static double device_waste(const struct outlook *o, const struct free_resources *room)
{
    double lost = 0, whole = (double)room->whole_devices, usable = whole * DEVICE_MILLI;
    for (size_t i = 0; i < room->partial_count; i++) {
        double left = room->milli_left[i],
               own = lesser(o->remainder_waste[room->milli_left[i]] + open_device, left);
        lost += own;
        usable += left - own;
    }
    if (usable <= 0)
        return lost;
    double fed =
        lesser(fed_by(room->cpu, o->milli_per_cpu), fed_by(room->memory, o->milli_per_memory));
    double leanness = lean_slope * usable / (fed + lean_floor);
    return lost + stranded * (usable - lesser(fed / leanest, usable)) +
           lean * usable * leanness / (1 + leanness) - together * whole * whole;
}

/* Where no device is at stake, it is best to leave nodes either full or empty. */
static double spread(const struct devices *devices, node_id node, const struct free_resources *room)
{
    double cpu = (double)room->cpu / ((double)devices->cpu->capacity[node] + 1);
    double memory = (double)room->memory / ((double)devices->memory->capacity[node] + 1);
    return -(cpu * cpu + memory * memory);
}

static double waste(const void *model, node_id node, const struct free_resources *room)
{
    const struct outlook *o = model;
    double tie = spread(&o->devices, node, room);
    if (!o->devices.device)
        return DEVICE_MILLI * tie;
    return device_waste(o, room) - place * large_task_slots_value(&o->places, node, room) +
           1e-3 * tie;
}

static void prepare(struct preparation *p)
{
    const struct outlook *outlook = prepare_shared(p, sizeof *outlook, foresee);
    if (outlook)
        add_device_fit(p,
                       (struct device_scorer){&outlook->devices, outlook, waste, score_of_savings});
}

const struct plugin pack_score_plugin = {prepare};
