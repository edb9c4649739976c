/* Implements struct new_node_ops for Kubernetes: makes up a node with its labels and taints, and
 * starts its DaemonSet pods and static pods. The model is the existing node that a type copies. */
#include "kube/whatif/simulation.h"

#include "kube/autoscalers/autoscalers.h"
#include "kube/autoscalers/hardware_labels.h"
#include "kube/controllers/expand.h"
#include "kube/objects/kinds.h"
#include "kube/objects/node_taints.h"
#include "kube/whatif/instance_types.h"
#include "sched/engine/choose.h"

/* Parses "key=value:Effect" or "key:Effect". Returns NULL if the text is neither. */
static const struct taint *parse_taint(struct atoms *atoms, const char *text)
{
    const char *effect = strrchr(text, ':');
    int length = (int)strcspn(text, "=:");
    if (!length || !effect || !text_is_one_of(effect + 1, "NoSchedule NoExecute PreferNoSchedule"))
        return NULL;
    const char *value = text + length + (text[length] == '=');
    return ATOM(atoms, struct taint, atom_format(atoms, "%.*s", length, text),
                atom_format(atoms, "%.*s", (int)(effect - value), value),
                atom_text(atoms, effect + 1), text_begins(effect + 1, "Prefer"));
}

static const char *check_type(struct simulation *sim, const struct node_type *type)
{
    EACH (i, type->taints)
        if (!parse_taint(sim->atoms, type->taints[i]))
            return atom_format(sim->atoms,
                               "has the taint \"%.80s\"; write it like key=value:NoSchedule",
                               type->taints[i]);
    size_t stated = 0;
    EACH_AMOUNT (i, type->resources)
        stated += text_is_one_of(sim->cluster->resources.at[type->resources[i].resource]->name,
                                 "cpu memory");
    return stated < 2 && type->like == NO_NODE ? "needs either \"like\" with the name of a node, "
                                                 "or \"resources\" with cpu and memory"
                                               : NULL;
}

static LIST(struct taint) taints_of(struct kube *kube, const struct node_type *type,
                                    label_list model)
{
    LIST(struct taint) copied = type->has_taints ? NULL : labels_value(model, kube->names.taints);
    size_t begin = list_begin(kube->atoms);
    EACH (i, copied)
        if (!taint_is_transient(copied[i]))
            list_add(kube->atoms, copied[i]);
    EACH (i, type->taints)
        list_add(kube->atoms, parse_taint(kube->atoms, type->taints[i]));
    return list_end(kube->atoms, begin);
}

/* Returns the lowest limit that any node has for each CSI driver. */
static LIST(struct attach_limit) lowest_attach_limits(struct kube *kube)
{
    VEC(const struct attach_limit *) lowest = {0};
    struct map rows = {0};
    EACH_OBJECT (struct csi_node, node, &kube->store, KIND_CSI_NODE) {
        EACH (i, node->limits) {
            const struct attach_limit *own = node->limits[i];
            size_t row = must_row(&rows, own->driver, &lowest, own);
            lowest.at[row] = own->limit < lowest.at[row]->limit ? own : lowest.at[row];
        }
    }
    size_t begin = list_begin(kube->atoms);
    EACH_IN (i, &lowest)
        list_add(kube->atoms, lowest.at[i]);
    vec_free(&lowest);
    map_free(&rows);
    return list_end(kube->atoms, begin);
}

/* Returns the labels for OS, architecture and region on which all the nodes agree, and their lowest
 * attach limits. A type with no model gets these. */
static label_list usual_labels(struct kube *kube)
{
    label_list usual = NULL;
    bool is_first = true;
    EACH_OBJECT (struct kube_node, node, &kube->store, KIND_NODE) {
        label_list from = is_first ? node->labels : usual;
        size_t begin = list_begin(kube->atoms);
        EACH (i, from)
            if (text_is_one_of(
                    from[i]->key,
                    "kubernetes.io/os kubernetes.io/arch topology.kubernetes.io/region") &&
                list_has(node->labels, from[i]))
                list_add(kube->atoms, from[i]);
        usual = list_end(kube->atoms, begin);
        is_first = false;
    }
    LIST(struct attach_limit) limits = lowest_attach_limits(kube);
    if (!limits)
        return usual;
    const char *key = atom_private(kube->atoms, KEY_ATTACH_LIMITS);
    return list_join(kube->atoms, usual,
                     list_of_one(kube->atoms, label_make(kube->atoms, key, limits)));
}

static const void *without_attached_volumes(struct atoms *atoms, LIST(struct attach_limit) pools)
{
    size_t begin = list_begin(atoms);
    EACH (i, pools)
        list_add(atoms, ATOM(atoms, struct attach_limit, pools[i]->driver, NULL, pools[i]->limit));
    return list_end(atoms, begin);
}

/* Returns a new node's labels. If a copied label's value is the model's name or zone, it becomes
 * the new node's name or zone. A clique of GPUs has no room for more nodes, so each new node is in
 * one of its own. */
static label_list labels_of(struct kube_sim *ks, const struct new_node *node,
                            LIST(char) omitted_keys)
{
    struct kube *kube = ks->kube;
    struct atoms *atoms = kube->atoms;
    const struct node_type *type = node->type;
    if (type->like == NO_NODE && !ks->usual_labels)
        ks->usual_labels = usual_labels(kube);
    label_list model =
        type->like == NO_NODE ? ks->usual_labels : node_type_model(&ks->sim, type)->labels;
    LIST(struct taint) taints = taints_of(kube, type, model);
    size_t begin = list_begin(atoms);
    list_add(atoms, label_make(atoms, kube->names.name, node->name));
    list_add(atoms, label_make(atoms, kube->names.hostname, node->name));
    list_add_all(atoms, node->location);
    if (taints)
        list_add(atoms, label_make(atoms, kube->names.taints, taints));
    label_list generated = list_end(atoms, begin), others = list_join(atoms, type->labels, model);
    const char *old_name = labels_value(model, kube->names.name),
               *old_zone = labels_value(model, kube->names.zone),
               *zone = labels_value(generated, kube->names.zone),
               *attach_limits = atom_private(atoms, KEY_ATTACH_LIMITS);
    list_add_all(atoms, generated);
    EACH (i, others) {
        const char *key = others[i]->key;
        const void *value = others[i]->value;
        bool is_stated = i < list_count(type->labels);
        if (labels_value(generated, key) || key == kube->names.taints ||
            key == kube->names.cordon || (!is_stated && labels_value(type->labels, key)) ||
            (!is_stated && list_has(omitted_keys, key)) ||
            (!is_stated && type->instance && kube_label_is_of_hardware(key)))
            continue;
        const void *own = is_stated                                            ? value
                          : value == old_name || text_ends(key, "/gpu.clique") ? node->name
                          : value == old_zone && zone                          ? zone
                          : key == attach_limits ? without_attached_volumes(atoms, value)
                                                 : value;
        list_add(atoms, own == value ? others[i] : label_make(atoms, key, own));
    }
    return list_end(atoms, begin);
}

static quantities allocatable_of(struct kube *kube, const struct node_type *type,
                                 const struct kube_node *model)
{
    enum {
        KUBELET_MAX_PODS = 110
    };
    struct atoms *atoms = kube->atoms;
    quantities all = model ? model->allocatable
                           : list_of_one(atoms, quantity_make(atoms, kube->names.pods,
                                                              (millis)KUBELET_MAX_PODS * 1000));
    EACH_AMOUNT (i, type->resources) {
        const char *name = kube->cluster->resources.at[type->resources[i].resource]->name;
        const struct quantity *stated =
            quantity_make(atoms, name, amount_in_millis(name, type->resources[i].value));
        all = quantities_merge(atoms, list_of_one(atoms, stated), all, KEEP_FIRST);
    }
    return all;
}

/* Records what a DaemonSet would run on a new node. `sample` is one of its running pods, which
 * shows what admission has added, or NULL. `set` is NULL if the dump lacks its template. */
static void add_daemon(struct kube_sim *ks, const struct workload *set, const struct pod *sample)
{
    struct kube *kube = ks->kube;
    if (!sample) {
        struct pod_template template = pod_template_make(kube, set, expand_admit(kube, set), NULL);
        sample = expand_daemon(kube, &template, set->object.key);
    }
    struct pod *unpinned = must(arena_take(&kube->arena, sizeof *unpinned));
    struct pod_spec spec = *sample->spec;
    spec.required_nodes = NULL;
    *unpinned = *sample;
    unpinned->spec = pod_spec_make(kube->atoms, &spec);
    must_push(&ks->daemons,
              (struct daemon_set_pod){
                  unpinned, pod_spec_nodes(kube->atoms, set ? set->spec : unpinned->spec), !set});
}

/* Lists the DaemonSets: those that are proposed, then those that have pods, then the rest. */
static void find_daemons(struct kube_sim *ks)
{
    struct kube *kube = ks->kube;
    struct map seen = {0};
    ks->knows_daemons = true;
    EACH_IN (i, &ks->run.changes) {
        const struct object *object = ks->run.changes.at[i].object;
        if (object->kind == KIND_DAEMON_SET && !must_slot(&seen, object->key)->number++)
            add_daemon(ks, (const struct workload *)object, NULL);
    }
    EACH_OBJECT (struct pod, pod, &kube->store, KIND_POD) {
        if (pod->object.owner_kind != KIND_DAEMON_SET || pod->finished || pod->object.terminating ||
            must_slot(&seen, pod->object.owner)->number++)
            continue;
        const struct workload *set = store_get(&kube->store, KIND_DAEMON_SET, pod->object.owner);
        add_daemon(ks, set && set->spec ? set : NULL, pod);
    }
    EACH_OBJECT (struct workload, set, &kube->store, KIND_DAEMON_SET)
        if (set->spec && !must_slot(&seen, set->object.key)->number++)
            add_daemon(ks, set, NULL);
    map_free(&seen);
}

/* Returns the mirror pods and DaemonSet pods of the node that a type copies, or NULL. Thousands of
 * nodes may copy one that has thousands of other pods, so the result is kept. The first call for a
 * node comes before a run, so these pods are always those of the dump. */
static const struct pod_list *pinned_pods_of(struct kube_sim *ks, const struct node_type *type)
{
    struct cluster *cluster = ks->kube->cluster;
    if (type->like == NO_NODE)
        return NULL;
    struct map_slot *slot = must_slot(&ks->pinned_pods, node_type_model(&ks->sim, type));
    if (slot->pointer)
        return slot->pointer;
    struct arena *arena = &ks->kube->arena;
    struct pod_list *pods = slot->pointer = must(arena_array(arena, 1, sizeof *pods));
    pods->at =
        must(arena_array(arena, cluster->nodes[type->like].task_count + 1, sizeof(struct pod *)));
    EACH_TASK_ON (task, cluster, type->like)
        if (task_at(cluster, task)->traits & TRAIT_PINNED)
            pods->at[pods->count++] = kube_pod_of_task(ks->kube, task);
    return pods;
}

static bool has_pod_of(const struct pod_list *pods, const char *set)
{
    EACH_IN (i, pods)
        if (pods->at[i]->object.owner == set)
            return true;
    return false;
}

/* Binds a copy of `sample` to the node, named `stem` and the node's name. It takes the devices that
 * it claims. */
static void start_pod(struct kube_sim *ks, const struct pod *sample, const char *stem, node_id node)
{
    struct kube *kube = ks->kube;
    struct pod *pod = kube_sim_copy_pod(ks, sample);
    pod->object.key = atom_format(kube->atoms, "%s-%s", stem, kube_node_name(kube, node));
    if (!kube_sim_check(ks, kube_add_pod(kube, pod, ks->sim.err)))
        return;
    stow_status status = spec_clause(pod->engine.translation->spec, CLAUSE_DEVICES)
                             ? task_assign(kube->cluster, pod->engine.task, node)
                             : task_bind(kube->cluster, pod->engine.task, node, NULL);
    if (status != STOW_OK)
        kube_sim_check(ks, kube_fail_too_large(kube, &sample->object, ks->sim.err));
}

/* A hardware label that the catalogue leaves open may have any value. `instance` may be NULL. */
static bool may_match(matcher terms, label_list labels, const struct instance_type *instance)
{
    EACH (t, terms) {
        bool may = true;
        EACH (i, terms[t])
            may &= requirement_holds(terms[t][i], labels) ||
                   (instance && !labels_value(labels, terms[t][i]->key) &&
                    kube_instance_may_have_label(instance, terms[t][i]->key));
        if (may)
            return true;
    }
    return !terms;
}

static bool is_eligible(const struct daemon_set_pod *daemon, label_list labels,
                        const struct node_type *type)
{
    return may_match(daemon->eligible_nodes.first, labels, type->instance) &&
           may_match(daemon->eligible_nodes.second, labels, type->instance);
}

/* A node may yet get the labels that its type omits, and with them more DaemonSets. */
static void start_daemons(struct kube_sim *ks, node_id node, const struct new_node *added)
{
    struct kube *kube = ks->kube;
    label_list labels = kube->cluster->nodes[node].def->labels,
               later = added->type->omitted_keys ? labels_of(ks, added, NULL) : labels;
    if (!ks->knows_daemons)
        find_daemons(ks);
    const struct pod_list *pinned = pinned_pods_of(ks, added->type);
    EACH_IN (i, &ks->daemons) {
        const struct daemon_set_pod *daemon = &ks->daemons.at[i];
        const char *set = daemon->sample->object.owner;
        if ((is_eligible(daemon, labels, added->type) ||
             (later != labels && is_eligible(daemon, later, added->type))) &&
            !taint_first_untolerated(labels_value(labels, kube->names.taints),
                                     daemon->sample->spec->tolerations) &&
            (!daemon->is_guessed || !pinned || has_pod_of(pinned, set)))
            start_pod(ks, daemon->sample, set, node);
    }
    for (size_t i = 0; pinned && i < pinned->count; i++)
        if (pinned->at[i]->is_mirror)
            start_pod(ks, pinned->at[i], pinned->at[i]->object.key, node);
}

static node_id add_node(struct simulation *sim, const struct new_node *node)
{
    struct kube_sim *ks = kube_sim_of(sim);
    struct kube *kube = ks->kube;
    const struct node_def *like = node_type_model(sim, node->type);
    const struct kube_node *model = like ? store_get(&kube->store, KIND_NODE, like->name) : NULL;
    struct kube_node made = {{node->name, .kind = KIND_NODE},
                             labels_of(ks, node, node->type->omitted_keys),
                             allocatable_of(kube, node->type, model)};
    made.cpu_and_memory =
        model && !node->type->resources ? model->cpu_and_memory : made.allocatable;
    LIST(struct device_pool) pools =
        node->type->has_devices ? new_devices_stated(&ks->new_devices, kube, node->type->devices)
        : model                 ? new_devices_like(&ks->new_devices, kube, model->object.key)
                                : NULL;
    /* This cannot fail, since all of its amounts have been translated before. */
    must_succeed(kube_put_new_node(kube, &made, pools));
    node_id id = node_find(kube->cluster, node->name);
    start_daemons(ks, id, node);
    return id;
}

/* What a new node copies is noted now, before any run or removal can change it. */
static void read_groups(struct simulation *sim)
{
    struct kube_sim *ks = kube_sim_of(sim);
    autoscalers_read(ks->kube, sim);
    if (sim->groups->all.count && !ks->knows_daemons)
        find_daemons(ks);
    EACH_IN (g, &sim->groups->all)
        EACH_IN (t, &sim->groups->all.at[g]->types)
            pinned_pods_of(ks, &sim->groups->all.at[g]->types.at[t]->node);
}

const struct new_node_ops kube_new_node_ops = {
    .check_type = check_type,
    .read_devices = read_stated_devices,
    .type_of_instance = kube_type_of_instance,
    .read_groups = read_groups,
    .add_node = add_node,
};
