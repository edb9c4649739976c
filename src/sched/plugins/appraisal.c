#include "sched/plugins/appraisal.h"

#include "sched/plugins/rules.h"

#include <assert.h>
#include <math.h>

enum {
    NO_CHOICE = -1,
    UNTOUCHED = MAX_SHARED_DEVICES, /* a choice beside the indexes of a room's `left` */
};

struct appraisal {
    struct appraiser by;
    struct size size;
};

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
            resource_free_on(a->by.devices->cpu, node) < a->size.cpu)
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
    struct room room = {0};
    double score;
    room_read(devices, node, &room);
    int choice = tightest(&room, a->size),
        appraised = a->by.waste ? appraise(a, node, &room, &score) : NO_CHOICE;
    choice = appraised == NO_CHOICE ? choice : appraised; /* a profile may let CPU be overfilled */
    assert(choice == UNTOUCHED || (choice >= 0 && (size_t)choice < room.count));
    size_t column = choice == UNTOUCHED ? 0 : room.column[choice];
    while (choice == UNTOUCHED && devices->shares[column]->used[node])
        column++;
    struct amount share = {devices->shares[column]->number, a->size.milli};
    list_add(&cluster->atoms, ATOM(&cluster->atoms, struct grant,
                                   .charges = amounts_make(&cluster->atoms, &share, 1)));
}

static bool has_parts(const struct filter *filter, node_id node, LIST(struct grant) grants)
{
    const struct appraisal *a = filter->state;
    const struct devices *devices = a->by.devices;
    struct room room;
    room_read(devices, node, &room);
    EACH (g, grants) {
        for (size_t i = 0; i < devices->share_count; i++) {
            int64_t used = devices->shares[i]->used[node];
            if (amounts_value(grants[g]->charges, devices->shares[i]->number))
                return used ? used + a->size.milli <= DEVICE_MILLI : room.whole > 0;
        }
    }
    return false;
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
                                      .assign = size_is_share(a->size) ? assign : NULL,
                                      .has_parts = size_is_share(a->size) ? has_parts : NULL});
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
