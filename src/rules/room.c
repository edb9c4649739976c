#include "rules/room.h"

#include "engine/nodeset.h"
#include "rules/rules.h"

#include <math.h>

enum {
    MOST_DEVICE_UNITS = 1 << 28,
    NO_CHOICE = -1,
    UNTOUCHED = MAX_SHARED_DEVICES, /* a choice beside the indexes of a room's `left` */
};

struct appraisal {
    struct appraiser by;
    struct size size;
};

struct devices devices_find(const struct cluster *cluster, const struct device_settings *settings)
{
    struct resource *const *all = cluster->resources.at;
    struct devices found = {all[settings->cpu], all[settings->memory], NULL,
                            settings->shares ? 1 : DEVICE_MILLI, amounts_count(settings->shares)};
    EACH (i, settings->names) {
        const struct map_slot *slot =
            map_find(&cluster->resource_by_name, MAP_KEY(settings->names[i]));
        if (slot &&
            all[slot->number]->total_capacity > (found.device ? found.device->total_capacity : 0))
            found.device = all[slot->number];
    }
    EACH_VALUE (i, settings->shares)
        found.shares[i] = all[settings->shares[i].resource];
    return found;
}

/* No node has so many devices, and sums of them cannot overflow. */
static int64_t as_milli(const struct devices *devices, int64_t amount)
{
    return (amount < MOST_DEVICE_UNITS ? amount : MOST_DEVICE_UNITS) * devices->milli_per_unit;
}

struct size size_of_spec(const struct devices *devices, const struct spec *spec)
{
    const struct amount *asked = spec->requests;
    return (struct size){
        amounts_value(asked, devices->cpu->number), amounts_value(asked, devices->memory->number),
        devices->device ? as_milli(devices, amounts_value(asked, devices->device->number)) : 0};
}

struct size size_of_node(const struct devices *devices, node_id node)
{
    return (struct size){devices->cpu->capacity[node], devices->memory->capacity[node],
                         devices->device ? as_milli(devices, devices->device->capacity[node]) : 0};
}

double devices_in_all(const struct devices *devices)
{
    return devices->device
               ? (double)devices->device->total_capacity * (double)devices->milli_per_unit
               : 0;
}

const uint64_t *spec_nodes(struct cluster *cluster, const struct spec *spec)
{
    struct atoms *atoms = &cluster->atoms;
    LIST(struct condition) conditions = spec_clause(spec, CLAUSE_NODE_MATCH);
    size_t begin = list_begin(atoms);
    EACH (i, conditions)
        list_add(atoms, conditions[i]->nodes);
    const matcher *all = list_end(atoms, begin);
    return atoms->failed ? NULL : nodeset_of_all(cluster, all);
}

static int64_t free_of(const struct resource *resource, node_id node)
{
    int64_t left = resource ? resource->capacity[node] - resource->used[node] : 0;
    return left > 0 ? left : 0;
}

int64_t devices_free_on(const struct devices *devices, node_id node)
{
    return as_milli(devices, free_of(devices->device, node));
}

/* A share that is bound with no grant, as a hold's owner is, counts against a whole device. */
void room_read(const struct devices *devices, node_id node, struct room *out)
{
    int64_t milli = devices_free_on(devices, node);
    out->cpu = free_of(devices->cpu, node);
    out->memory = free_of(devices->memory, node);
    out->count = 0;
    bool is_empty = !devices->device || !devices->device->used[node];
    for (size_t i = 0; !is_empty && i < devices->share_count; i++) {
        int64_t used = devices->shares[i]->used[node];
        if (!used || used == DEVICE_MILLI)
            continue;
        out->left[out->count] = (int16_t)(DEVICE_MILLI - used);
        out->column[out->count++] = (uint8_t)i;
        milli -= DEVICE_MILLI - used;
    }
    out->whole = milli > 0 ? milli / DEVICE_MILLI : 0;
}

static int tightest(const struct room *room, struct size size)
{
    int best = room->whole >= size_in_devices(size) ? UNTOUCHED : NO_CHOICE;
    for (int i = 0, least = DEVICE_MILLI; size_is_share(size) && i < (int)room->count; i++)
        if (room->left[i] >= size.milli && room->left[i] < least)
            least = room->left[best = i];
    return best;
}

/* The best choice of device, and its score. The room is spoiled. */
static int appraise(const struct appraisal *a, node_id node, struct room *room, double *score)
{
    const struct appraiser *by = &a->by;
    struct size size = a->size;
    int best = NO_CHOICE;
    *score = -INFINITY;
    if (room->cpu < size.cpu || room->memory < size.memory || tightest(room, size) == NO_CHOICE)
        return best;
    double before = by->waste(by->model, node, room);
    room->cpu -= size.cpu;
    room->memory -= size.memory;
    for (size_t i = 0; size_is_share(size) && i < room->count; i++) {
        if (room->left[i] < size.milli)
            continue;
        room->left[i] = (int16_t)(room->left[i] - size.milli);
        double own = by->rate(before - by->waste(by->model, node, room));
        room->left[i] = (int16_t)(room->left[i] + size.milli);
        best = own > *score ? (int)i : best;
        *score = own > *score ? own : *score;
    }
    if (room->whole < size_in_devices(size))
        return best;
    room->whole -= size_in_devices(size);
    if (size_is_share(size))
        room->left[room->count++] = (int16_t)(DEVICE_MILLI - size.milli);
    double own = by->rate(before - by->waste(by->model, node, room));
    best = own > *score ? UNTOUCHED : best;
    *score = own > *score ? own : *score;
    return best;
}

static void score_nodes(const struct score *score, const struct batch *batch, double *totals)
{
    const struct appraisal *a = score->state;
    for (size_t lane = 0; lane < batch->lanes; lane++) {
        node_id node = batch_node(batch, lane);
        struct room room;
        double own;
        /* Most nodes that have changed are full by now. */
        if (devices_free_on(a->by.devices, node) < a->size.milli ||
            free_of(a->by.devices->cpu, node) < a->size.cpu)
            continue;
        room_read(a->by.devices, node, &room);
        if (appraise(a, node, &room, &own) != NO_CHOICE)
            totals[lane] += score->weight * own;
    }
}

static uint64_t narrow(const struct filter *filter, const struct batch *batch, uint64_t live)
{
    const struct appraisal *a = filter->state;
    EACH_BIT (lane, live) {
        struct room room;
        room_read(a->by.devices, batch_node(batch, lane), &room);
        if (tightest(&room, a->size) == NO_CHOICE)
            live &= ~BIT(lane);
    }
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    const struct appraisal *a = filter->state;
    const struct devices *devices = a->by.devices;
    struct room room;
    double score;
    room_read(devices, node, &room);
    int choice = tightest(&room, a->size),
        appraised = a->by.waste ? appraise(a, node, &room, &score) : NO_CHOICE;
    choice = appraised == NO_CHOICE ? choice : appraised; /* a profile may let CPU be overfilled */
    size_t column = choice == UNTOUCHED ? 0 : room.column[choice];
    while (choice == UNTOUCHED && devices->shares[column]->used[node])
        column++;
    struct amount share = {devices->shares[column]->number, a->size.milli};
    list_add(&cluster->atoms, ATOM(&cluster->atoms, 4, struct grant,
                                   .charges = amounts_make(&cluster->atoms, &share, 1)));
}

void add_appraisal(struct preparation *p, struct appraiser appraiser)
{
    struct appraisal *a = prepare_array(p, 1, sizeof *a);
    if (!a)
        return;
    *a = (struct appraisal){appraiser, size_of_spec(appraiser.devices, p->spec)};
    if (appraiser.devices->share_count && a->size.milli)
        add_filter(p, (struct filter){.narrow = narrow,
                                      .state = a,
                                      .reason = REASON_RESOURCE,
                                      .subject = appraiser.devices->device,
                                      .amount = a->size.milli,
                                      .curable = true,
                                      .assign = size_is_share(a->size) ? assign : NULL});
    if (appraiser.waste)
        add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = a});
}

static void prepare(struct preparation *p)
{
    struct devices *devices = prepare_array(p, 1, sizeof *devices);
    if (!devices)
        return;
    *devices = devices_find(p->cluster, p->use->settings);
    add_appraisal(p, (struct appraiser){devices});
}

const struct rule device_rule = {prepare};
