/* Scores how little a placement adds to the devices that the node is likely to leave unused, for
 * the mix of tasks in the forecast. docs/pack.md explains each term, and how the constants were
 * chosen. Amounts here are thousandths of a device. */
#include "rules/outlook.h"
#include "rules/rules.h"

#include <math.h>

/* clang-format off */
static const double
    open_device = 7,        /* for each that is partly used */
    stranded = 25,          /* for each thousandth that lacks CPU or memory... */
    leanest = 0.7,          /* ...even for tasks that need this part of the mix's */
    lean = 0.18,            /* at most, for each on a node that is leaner than others */
    lean_slope = 0.6,
    lean_floor = 4,
    together = 4.6,         /* off, for the square of the untouched devices */
    rare_place = 0.15;      /* off, for each in a place for a large task that has few */
/* clang-format on */

static double places_kept(const struct outlook *o, node_id node, const struct room *room)
{
    struct size all = {room->cpu, room->memory, room->whole * DEVICE_MILLI};
    double sum = 0;
    for (const struct large_kind *k = o->large; k < o->large + o->large_count; k++) {
        if (k->size.milli > all.milli || k->size.cpu > all.cpu || k->supply <= 0 ||
            !bits_has(k->nodes, node))
            continue;
        double worth = fmin(k->demand / k->supply, 1) * (1 - k->supply) * (1 - k->supply);
        sum += worth * (double)(k->size.milli * size_count_in(k->size, all));
    }
    return sum;
}

static double fed_by(int64_t amount, double milli_per_unit)
{
    return isinf(milli_per_unit) ? INFINITY : (double)amount * milli_per_unit;
}

static double device_waste(const struct outlook *o, node_id node, const struct room *room)
{
    double lost = 0, whole = (double)room->whole, usable = whole * DEVICE_MILLI;
    for (size_t i = 0; i < room->count; i++) {
        double left = room->left[i],
               own = fmin(o->remainder_waste[room->left[i]] + open_device, left);
        lost += own;
        usable += left - own;
    }
    if (usable <= 0)
        return lost;
    double fed =
        fmin(fed_by(room->cpu, o->milli_per_cpu), fed_by(room->memory, o->milli_per_memory));
    double leanness = lean_slope * usable / (fed + lean_floor);
    return lost + stranded * fmax(usable - fed / leanest, 0) +
           lean * usable * leanness / (1 + leanness) - together * whole * whole -
           (room->whole > 1 ? rare_place * places_kept(o, node, room) : 0);
}

/* Where no device is at stake, it is best to fill a node: the square of the part that is free. */
static double spread(const struct devices *devices, node_id node, const struct room *room)
{
    double cpu = (double)room->cpu / ((double)devices->cpu->capacity[node] + 1);
    double memory = (double)room->memory / ((double)devices->memory->capacity[node] + 1);
    return -(cpu * cpu + memory * memory);
}

static double waste(const void *model, node_id node, const struct room *room)
{
    const struct outlook *o = model;
    double tie = spread(&o->devices, node, room);
    return o->devices.device ? device_waste(o, node, room) + 1e-3 * tie : DEVICE_MILLI * tie;
}

static void prepare(struct preparation *p)
{
    const struct outlook *outlook = prepare_outlook(p);
    if (outlook)
        add_appraisal(p, (struct appraiser){&outlook->devices, outlook, waste, outlook_rate});
}

const struct rule pack_score_rule = {prepare};
