/* Implements job_shapes.h. A job of equal tasks has a number of places on each node, and another
 * task takes away only so many of them. Where that cannot be counted, every job that it might meet
 * has the weight 1. */
#include "whatif/questions/job_shapes.h"

#include "base/core/bits.h"
#include "sched/plugins/clauses.h"
#include "sched/queue/limits.h"
#include "whatif/questions/feasibility.h"
#include "whatif/questions/node_needs.h"
#include "whatif/questions/trial.h"

/* What decides where the tasks of one replica group fit. An atom. */
struct task_shape {
    const matcher *matchers;
    const struct amount *requests;
    const void *tolerations;
    const void *group; /* NULL if the members above say it all */
};
ATOM_LAYOUT(struct task_shape, LINKS(matchers, requests, tolerations), POINTERS(group));

static bool has_required_terms(const struct spec *spec)
{
    EACH (i, spec->terms)
        if (spec->terms[i]->kind != TERM_PREFERRED)
            return true;
    return false;
}

static bool reaches_far(const struct spec *spec)
{
    return has_required_terms(spec) || spec_clause(spec, CLAUSE_HARD_SPREAD) ||
           spec_clause(spec, CLAUSE_UNBOUND_CLAIMS) || spec_clause(spec, CLAUSE_DISKS);
}

static const struct task_shape *shape_of_task(struct simulation *sim, task_id task)
{
    const struct spec *spec = task_spec(sim->cluster, task);
    struct node_needs needs = node_needs_of(sim->cluster, task);
    const struct task_class *class = simulation_task_class(sim, task);
    bool is_plain = !reaches_far(spec) && !spec_clause(spec, CLAUSE_PORTS) &&
                    !spec_clause(spec, CLAUSE_DEVICES) && !spec_clause(spec, CLAUSE_ATTACHMENTS);
    EACH_OF (const struct filter, f, class->filters, class->filter_count)
        is_plain &=
            f->is_request || f->matcher || (f->is_set && f->config->clause == CLAUSE_TOLERATIONS);
    return ATOM(sim->atoms, struct task_shape, needs.matchers, needs.requests,
                spec_clause(spec, CLAUSE_TOLERATIONS),
                is_plain ? NULL : task_at(sim->cluster, task)->group);
}

static bool is_waiting(const struct cluster *cluster, task_id task)
{
    return task_at(cluster, task)->node == NO_NODE;
}

static void add_key(struct text *key, const void *pointer, int64_t number)
{
    text_append(key, (const char *)&pointer, sizeof pointer);
    text_append(key, (const char *)&number, sizeof number);
}

static const void *key_of(struct job_shapes *shapes, const struct timed_job *job)
{
    struct timed_jobs *jobs = shapes->jobs;
    const struct cluster *cluster = jobs->sim->cluster;
    struct text key = {0};
    const struct job *last = NULL;
    add_key(&key, timed_job_holds_room(jobs, job) || job->is_in_doubt ? job : NULL, 0);
    add_key(&key, job->asks, 0);
    add_key(&key, job->place.queue, 0);
    EACH_TIMED_TASK (id, jobs, job) {
        const struct job *of_tree = queue_tree_job_of(jobs->tree, *id);
        const struct job_def *def = &of_tree->def;
        if (of_tree != last) {
            bool is_special = of_tree->staying || of_tree->finished || of_tree->roles.count > 1 ||
                              (def->topology && def->topology->whole->subgroups);
            add_key(&key, is_special ? of_tree : NULL, def->min_members);
            add_key(&key, def->queue, def->is_rejected);
            add_key(&key, def->minimum, of_tree->progress.is_admitted);
            add_key(&key, def->caps, def->uses_kube_scheduler);
            add_key(&key, def->topology, def->has_placeholders);
        }
        last = of_tree;
        struct map_slot *slot = must_slot(&shapes->by_group, task_at(cluster, *id)->group);
        if (!slot->constant)
            slot->constant = shape_of_task(jobs->sim, *id);
        add_key(&key, slot->constant, 0);
        add_key(&key, task_spec(cluster, *id)->requests, 0);
    }
    const void *atom = atom_bytes(jobs->sim->atoms, key.at, key.count);
    vec_free(&key);
    return atom;
}

static bool selects_other_job(const struct timed_jobs *jobs, const struct timed_job *job,
                              selector tasks)
{
    EACH_OF (const struct timed_job, other, jobs->list.at, jobs->list.count)
        EACH_TIMED_TASK (id, jobs, other)
            if (other != job &&
                selector_matches(tasks, task_at(jobs->sim->cluster, *id)->group->labels))
                return true;
    return false;
}

static bool needs_other_tasks(const struct timed_jobs *jobs, const struct timed_job *job,
                              const struct spec *spec)
{
    LIST(struct spread_constraint) spreads = spec_clause(spec, CLAUSE_HARD_SPREAD);
    EACH (i, spreads)
        if (selects_other_job(jobs, job, spreads[i]->counted))
            return true;
    EACH (i, spec->terms)
        if (spec->terms[i]->kind == TERM_REQUIRED_AFFINITY &&
            selects_other_job(jobs, job, spec->terms[i]->selector))
            return true;
    return false;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Returns the places for a task on a node, beside its tasks or as if it had none. */
static int64_t places_on(const struct cluster *cluster, const struct amount *requests, node_id node,
                         bool is_emptied)
{
    int64_t places = INT32_MAX;
    EACH_AMOUNT (i, requests) {
        const struct resource *resource = cluster->resources.at[requests[i].resource];
        int64_t free = resource->capacity[node] - (is_emptied ? 0 : resource->used[node]);
        if (requests[i].value && free < requests[i].value)
            return 0;
        if (requests[i].value && free / requests[i].value < places)
            places = free / requests[i].value;
    }
    return places;
}

/* Adds the nodes that could take the task. Admission may add tolerations, so before it any node
 * could. */
static void add_nodes(struct job_shapes *shapes, struct job_shape *shape, task_id task)
{
    struct simulation *sim = shapes->jobs->sim;
    struct cluster *cluster = sim->cluster;
    const struct amount *requests = node_needs_of(cluster, task).requests;
    const struct task_class *class = simulation_task_class(sim, task);
    bool has_node = false;
    for (node_id block = 0; block < cluster->block_count; block++) {
        uint64_t allowed = shape->job->needs_admission
                               ? cluster->present[block]
                               : statically_allowed_nodes(cluster, class, block);
        EACH_BIT (lane, allowed) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            if (places_on(cluster, requests, node, true)) {
                bits_add(shape->nodes, node);
                has_node = true;
            }
        }
    }
    shape->is_hopeless |= !has_node && shape->job->count == 1 && !shape->job->quota;
}

/* Sums, over the widest domains that the job may use, the places beyond the last that it needs. */
static int64_t surplus_in_domains(struct queue_tree *tree, const struct job_topology *topology,
                                  const int64_t *places, int64_t need)
{
    const struct domain_tree *domains = queue_tree_domains(tree, topology->layout);
    must_have_memory(domains);
    int64_t surplus = 0;
    for (uint32_t at = 0; at < domains->domains.count;) {
        const struct tree_domain *domain = &domains->domains.at[at];
        bool is_allowed = domain->tier <= topology->whole->last_tier;
        int64_t sum = 0;
        for (uint32_t i = domain->first_node; is_allowed && i < domain->node_end; i++)
            sum += places[domains->nodes.at[i]];
        surplus += sum >= need ? sum - need + 1 : 0;
        at = is_allowed ? domain->end : at + 1;
    }
    return surplus;
}

/* Returns whether a gang of equal members is too large for its queues, or for the empty cluster. */
static bool is_too_large(struct timed_jobs *jobs, const struct job_shape *shape)
{
    const struct cluster *cluster = jobs->sim->cluster;
    const struct job *gang = shape->of_tree;
    if (shape->runs.count != 1 || shape->job->quota || !job_is_forming(gang) || gang->def.minimum ||
        gang->def.has_placeholders || gang->placed_or_holding)
        return false;
    const struct amount *requests = shape->runs.at[0].requests;
    const struct job_topology *topology = gang->def.topology;
    int64_t need = (int64_t)gang->def.min_members - gang->finished, total = 0;
    int64_t *places = must_array(cluster_slot_count(cluster), int64_t);
    for (node_id node = 0; node < cluster_slot_count(cluster); node++)
        total += places[node] =
            bits_has(shape->nodes, node) ? places_on(cluster, requests, node, true) : 0;
    bool is_over = total < need || (topology && topology->whole->last_tier &&
                                    !surplus_in_domains(jobs->tree, topology, places, need));
    free(places);
    for (const struct queue *queue = gang->entity.parent; queue && !gang->def.uses_kube_scheduler;
         queue = queue->entity.parent)
        EACH_AMOUNT (i, queue->def.limit)
            is_over |= (wide)need * amounts_value(requests, queue->def.limit[i].resource) >
                       queue->def.limit[i].value;
    return is_over;
}

static struct job_shape make_shape(struct job_shapes *shapes, struct timed_job *job)
{
    struct timed_jobs *jobs = shapes->jobs;
    const struct cluster *cluster = jobs->sim->cluster;
    struct job_shape shape = {job, .nodes = must_array(cluster->block_count, uint64_t)};
    const void *last = NULL;
    EACH_TIMED_TASK (id, jobs, job) {
        const struct spec *spec = task_spec(cluster, *id);
        const void *own = map_get(&shapes->by_group, task_at(cluster, *id)->group);
        shape.of_tree = queue_tree_job_of(jobs->tree, *id);
        if (!is_waiting(cluster, *id))
            continue;
        if (!shape.runs.count || own != last ||
            shape.runs.at[shape.runs.count - 1].requests != spec->requests) {
            must_push(&shape.runs, (struct task_run){spec->requests});
            add_nodes(shapes, &shape, *id);
            shape.reaches_far |= reaches_far(spec);
            shape.needs_other_tasks |= needs_other_tasks(jobs, job, spec);
            EACH_AMOUNT (i, spec->requests) {
                int64_t *unit = &shapes->units[spec->requests[i].resource];
                *unit = common_divisor(*unit, spec->requests[i].value);
            }
        }
        last = own;
        shape.runs.at[shape.runs.count - 1].count++;
    }
    shape.is_hopeless = !job->is_in_doubt && (shape.is_hopeless || is_too_large(jobs, &shape));
    shape.reaches_far |= job->is_in_doubt;
    return shape;
}

size_t job_shapes_add(struct job_shapes *shapes, struct timed_job *job)
{
    if (!shapes->units)
        shapes->units = must_array(MAX_RESOURCES, int64_t);
    const void *key = key_of(shapes, job);
    struct map_slot *slot = must_slot(&shapes->by_key, key);
    if (!slot->number) {
        must_push(&shapes->list, make_shape(shapes, job));
        slot->number = (int64_t)shapes->list.count;
    }
    return (size_t)slot->number - 1;
}

void job_shapes_free(struct job_shapes *shapes)
{
    EACH_OF (struct job_shape, shape, shapes->list.at, shapes->list.count) {
        vec_free(&shape->runs);
        free(shape->nodes);
    }
    vec_free(&shapes->list);
    map_free(&shapes->by_key);
    map_free(&shapes->by_group);
    free(shapes->units);
}

static wide total_request(const struct job_shape *shape, int64_t resource)
{
    wide total = 0;
    EACH_OF (const struct task_run, run, shape->runs.at, shape->runs.count)
        total += (wide)run->count * amounts_value(run->requests, resource);
    return total;
}

static void add_limits(const struct job_shape *shape, const struct queue *queue,
                       struct shape_room *room)
{
    if (queue->def.max_running)
        must_push(&room->quotas, (struct spare_quota){NULL, queue, -1});
    EACH_OF (const struct resource_usage, usage, queue->entity.usages.at,
             queue->entity.usages.count) {
        wide need = total_request(shape, usage->resource);
        if (need && usage->limit != UNSET)
            must_push(&room->quotas,
                      (struct spare_quota){NULL, queue, usage->resource,
                                           usage->limit - usage->sum[USAGE_ALLOCATED] - need});
    }
}

static void list_quotas(const struct job_shape *shape, const struct admission_room *admission,
                        struct shape_room *room)
{
    const struct job *job = shape->of_tree;
    EACH_AMOUNT (i, admission->spare)
        must_push(&room->quotas,
                  (struct spare_quota){shape->job->quota, NULL, admission->spare[i].resource,
                                       admission->spare[i].value});
    if (!job || job == &job->tree->default_job)
        return;
    job->tree->are_amounts_stale = true;
    queue_tree_refresh(job->tree);
    for (const struct queue *queue = job->entity.parent; queue; queue = queue->entity.parent)
        add_limits(shape, queue, room);
    EACH (i, job->def.caps)
        add_limits(shape, job->def.caps[i], room);
}

static void count_places(struct timed_jobs *jobs, const struct job_shape *shape,
                         const struct admission_room *admission, struct shape_room *room)
{
    struct simulation *sim = jobs->sim;
    struct cluster *cluster = sim->cluster;
    const struct job_topology *topology = shape->of_tree ? shape->of_tree->def.topology : NULL;
    if (admission->has_other_topology ||
        (topology &&
         (admission->topology || topology->whole->subgroups || shape->of_tree->staying)))
        return;
    topology = topology ? topology : admission->topology;
    const struct task_shape *common = NULL;
    task_id first = NO_TASK;
    int64_t need = 0;
    EACH_TIMED_TASK (id, jobs, shape->job) {
        if (!is_waiting(cluster, *id))
            continue;
        need++;
        if (common && task_spec(cluster, *id) == task_spec(cluster, first))
            continue;
        const struct task_shape *own = shape_of_task(sim, *id);
        if (own->group || (common && own != common))
            return;
        common = own;
        first = *id;
    }
    if (!common)
        return;
    const struct task_class *class = simulation_task_class(sim, first);
    int64_t *places = must_array(cluster_slot_count(cluster), int64_t), total = 0;
    for (node_id block = 0; block < cluster->block_count; block++) {
        EACH_BIT (lane, statically_allowed_nodes(cluster, class, block)) {
            node_id node = block * BLOCK_NODES + (node_id)lane;
            total += places[node] = places_on(cluster, common->requests, node, false);
            room->most_on_node =
                places[node] > room->most_on_node ? places[node] : room->most_on_node;
        }
    }
    room->surplus =
        topology ? surplus_in_domains(jobs->tree, topology, places, need) : total - need + 1;
    room->requests = room->surplus > 0 ? common->requests : NULL;
    free(places);
}

struct shape_room job_shape_measure(struct job_shapes *shapes, struct job_shape *shape)
{
    struct timed_jobs *jobs = shapes->jobs;
    struct shape_room room = {0};
    struct admission_room admission = {0};
    if (shape->needs_other_tasks || (shape->job->is_in_doubt && shape->job != jobs->target))
        return room;
    struct trial trial = trial_begin(jobs->sim);
    if (!shape->job->needs_admission ||
        jobs->sim->ops->start->admit_alone(jobs, shape->job, &admission)) {
        list_quotas(shape, &admission, &room);
        count_places(jobs, shape, &admission, &room);
        room.fits = shape->has_fitted =
            (shape->has_fitted && room.requests) || timed_job_place(jobs, shape->job);
    }
    trial_undo(jobs->sim, trial);
    return room;
}

static double weight_on_nodes(const struct cluster *cluster, const struct job_shape *shape,
                              const struct shape_room *room, const struct job_shape *other)
{
    bool shares_node = false;
    for (size_t block = 0; !shares_node && block < cluster->block_count; block++)
        shares_node = shape->nodes[block] & other->nodes[block];
    if (shape->reaches_far || other->reaches_far || !shares_node || !room->requests)
        return shape->reaches_far || other->reaches_far || shares_node;
    double lost = 0;
    EACH_OF (const struct task_run, run, other->runs.at, other->runs.count) {
        int64_t each = 0;
        EACH_AMOUNT (i, room->requests) {
            int64_t own = room->requests[i].value,
                    taken = amounts_value(run->requests, room->requests[i].resource);
            if (own && taken && (taken - 1) / own >= each)
                each = (taken - 1) / own + 1;
        }
        lost +=
            (double)run->count * (double)(each < room->most_on_node ? each : room->most_on_node);
    }
    return lost / (double)room->surplus;
}

double job_shape_weight(const struct job_shapes *shapes, const struct job_shape *shape,
                        const struct shape_room *room, const struct job_shape *other)
{
    if (shape->job->has_ended)
        return 0;
    double weight = weight_on_nodes(shapes->jobs->sim->cluster, shape, room, other);
    EACH_OF (const struct spare_quota, limit, room->quotas.at, room->quotas.count) {
        if (limit->quota ? limit->quota != other->job->quota
                         : !other->of_tree || !job_is_under(other->of_tree, limit->queue))
            continue;
        if (limit->resource < 0)
            return 1;
        wide unit = wide_max(shapes->units[limit->resource], 1);
        double share = wide_to_double(total_request(other, limit->resource)) /
                       wide_to_double((wide_max(limit->spare, 0) / unit + 1) * unit);
        weight = share > weight ? share : weight;
    }
    return weight < 1 ? weight : 1;
}
