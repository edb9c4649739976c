#include "sched/plugins/device_fit.h"

#include "sched/plugins/plugins.h"

#include <assert.h>
#include <math.h>

enum {
    NO_CHOICE = -1,
    UNTOUCHED = MAX_SHARED_DEVICES, /* a choice beside the indexes of a room's `milli_left` */
};

struct appraisal {
    struct device_scorer by;
    struct resource_vector size;
};

static int tightest(const struct free_resources *room, struct resource_vector size)
{
    int best = room->whole_devices >= size_in_devices(size) ? UNTOUCHED : NO_CHOICE;
    for (int i = 0, least = DEVICE_MILLI; size_is_fraction(size) && i < (int)room->partial_count;
         i++)
        if (room->milli_left[i] >= size.milli && room->milli_left[i] < least)
            least = room->milli_left[best = i];
    return best;
}

/* The best choice of device, and its score. The room is spoiled. */
static int appraise(const struct appraisal *a, node_id node, struct free_resources *room,
                    double *score)
{
    const struct device_scorer *by = &a->by;
    struct resource_vector size = a->size;
    int best = NO_CHOICE;
    *score = -INFINITY;
    if (room->cpu < size.cpu || room->memory < size.memory || tightest(room, size) == NO_CHOICE)
        return best;
    double before = by->waste(by->model, node, room);
    room->cpu -= size.cpu;
    room->memory -= size.memory;
    for (size_t i = 0; size_is_fraction(size) && i < room->partial_count; i++) {
        if (room->milli_left[i] < size.milli)
            continue;
        room->milli_left[i] = (int16_t)(room->milli_left[i] - size.milli);
        double own = by->score(before - by->waste(by->model, node, room));
        room->milli_left[i] = (int16_t)(room->milli_left[i] + size.milli);
        best = own > *score ? (int)i : best;
        *score = own > *score ? own : *score;
    }
    if (room->whole_devices < size_in_devices(size))
        return best;
    room->whole_devices -= size_in_devices(size);
    if (size_is_fraction(size))
        room->milli_left[room->partial_count++] = (int16_t)(DEVICE_MILLI - size.milli);
    double own = by->score(before - by->waste(by->model, node, room));
    best = own > *score ? UNTOUCHED : best;
    *score = own > *score ? own : *score;
    return best;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct appraisal *a = score->state;
    for (size_t lane = 0; lane < block->lanes; lane++) {
        node_id node = block_node(block, lane);
        struct free_resources room;
        double own;
        /* Most nodes that have changed are full by now. */
        if (devices_free_on(a->by.devices, node) < a->size.milli ||
            resource_free_on(a->by.devices->cpu, node) < a->size.cpu)
            continue;
        free_resources_read(a->by.devices, node, &room);
        if (appraise(a, node, &room, &own) != NO_CHOICE)
            totals[lane] += score->weight * own;
    }
}

static uint64_t filter_nodes(const struct filter *filter, const struct node_block *block,
                             uint64_t live)
{
    const struct appraisal *a = filter->state;
    EACH_BIT (lane, live) {
        struct free_resources room;
        free_resources_read(a->by.devices, block_node(block, lane), &room);
        if (tightest(&room, a->size) == NO_CHOICE)
            live &= ~BIT(lane);
    }
    return live;
}

static void assign(const struct filter *filter, struct cluster *cluster, node_id node)
{
    const struct appraisal *a = filter->state;
    const struct devices *devices = a->by.devices;
    struct free_resources room = {0};
    double score;
    free_resources_read(devices, node, &room);
    int choice = tightest(&room, a->size),
        appraised = a->by.waste ? appraise(a, node, &room, &score) : NO_CHOICE;
    choice = appraised == NO_CHOICE ? choice : appraised; /* a profile may let CPU be overfilled */
    assert(choice == UNTOUCHED || (choice >= 0 && (size_t)choice < room.partial_count));
    size_t column = choice == UNTOUCHED ? 0 : room.column_of[choice];
    while (choice == UNTOUCHED && devices->columns[column]->used[node])
        column++;
    struct amount share = {devices->columns[column]->number, a->size.milli};
    list_add(&cluster->atoms, ATOM(&cluster->atoms, struct grant,
                                   .charges = amounts_make(&cluster->atoms, &share, 1)));
}

static bool has_parts(const struct filter *filter, node_id node, LIST(struct grant) grants)
{
    const struct appraisal *a = filter->state;
    const struct devices *devices = a->by.devices;
    struct free_resources room;
    free_resources_read(devices, node, &room);
    EACH (g, grants) {
        for (size_t i = 0; i < devices->column_count; i++) {
            int64_t used = devices->columns[i]->used[node];
            if (amounts_value(grants[g]->charges, devices->columns[i]->number))
                return used ? used + a->size.milli <= DEVICE_MILLI : room.whole_devices > 0;
        }
    }
    return false;
}

void add_device_fit(struct preparation *p, struct device_scorer appraiser)
{
    struct appraisal *a = prepare_array(p, 1, sizeof *a);
    if (!a)
        return;
    *a = (struct appraisal){appraiser, size_of_spec(appraiser.devices, p->spec)};
    if (appraiser.devices->column_count && a->size.milli)
        add_filter(
            p, (struct filter){.test = filter_nodes,
                               .state = a,
                               .reason = REASON_RESOURCE,
                               .subject = appraiser.devices->device,
                               .amount = a->size.milli,
                               .resolvable = true,
                               .assign = size_is_fraction(a->size) ? assign : NULL,
                               .grants_are_free = size_is_fraction(a->size) ? has_parts : NULL});
    if (appraiser.waste)
        add_score(p, (struct score){.local = score_nodes, .is_slow = true, .state = a});
}

static void prepare(struct preparation *p)
{
    struct devices *devices = prepare_array(p, 1, sizeof *devices);
    if (!devices)
        return;
    *devices = devices_find(p->cluster, p->config->settings);
    add_device_fit(p, (struct device_scorer){devices});
}

const struct plugin device_fit_plugin = {prepare};
