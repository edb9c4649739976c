/* Implements struct fleet_ops for Kubernetes. A step evicts with `kubectl drain`, which waits for
 * disruption budgets. To drain only some pods of a node, it first gives them a label. */
#include "kube/whatif/simulation.h"

#include "base/core/mix.h"
#include "kube/whatif/node_contents.h"
#include "whatif/fleet/steps.h"

enum {
    NAMES_PER_COMMAND = 200
};

#define STEP_LABEL "stowplan.io/step"
#define DRAIN "%s drain --ignore-daemonsets --delete-emptydir-data"

static enum capacity_type capacity_type_of(struct simulation *sim, label_list labels)
{
    static const struct {
        const char *key, *value;
    } marks[] = {
        {"karpenter.sh/capacity-type", "spot"},
        {"eks.amazonaws.com/capacityType", "SPOT"},
        {"cloud.google.com/gke-spot", "true"},
        {"cloud.google.com/gke-preemptible", "true"},
        {"node.kubernetes.io/lifecycle", "spot"},
        {"node-role.kubernetes.io/spot-worker", "true"},
        {"kubernetes.azure.com/scalesetpriority", "spot"},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (text_is(labels_value(labels, atom_text(sim->atoms, marks[i].key)), marks[i].value))
            return CAPACITY_SPOT;
    return text_is(labels_value(labels, atom_text(sim->atoms, marks[0].key)), "reserved")
               ? CAPACITY_RESERVED
               : CAPACITY_ON_DEMAND;
}

static struct platform platform_of(struct simulation *sim, node_id node)
{
    static const char *const gpu_keys[] = {
        "karpenter.k8s.aws/instance-gpu-name", "eks.amazonaws.com/instance-gpu-name",
        "cloud.google.com/gke-accelerator", "nvidia.com/gpu.product", "amd.com/gpu.product-name"};
    label_list labels = sim->cluster->nodes[node].def->labels;
    struct platform platform = {
        .system = labels_value(labels, atom_text(sim->atoms, "kubernetes.io/os")),
        .architecture = labels_value(labels, atom_text(sim->atoms, "kubernetes.io/arch")),
        .picking_pool = labels_value(labels, atom_text(sim->atoms, "karpenter.sh/nodepool")),
        .capacity_type = capacity_type_of(sim, labels)};
    for (size_t i = 0; !platform.gpu_model && i < COUNT_OF(gpu_keys); i++)
        platform.gpu_model = labels_value(labels, atom_text(sim->atoms, gpu_keys[i]));
    return platform;
}

/* Returns the words that begin each command. */
static const char *kubectl_for(struct atoms *atoms, struct cluster_choice choice)
{
    struct text words = {0};
    text_add(&words, "kubectl");
    if (choice.config_file) {
        text_add(&words, " --kubeconfig ");
        text_add_word(&words, choice.config_file);
    }
    if (choice.context) {
        text_add(&words, " --context ");
        text_add_word(&words, choice.context);
    }
    return text_finish(&words, atoms);
}

/* Returns the nodes' names as words of a shell, in texts that are each short enough for a command.
 */
static LIST(char) names_in_batches(struct simulation *sim, const struct node_list *nodes)
{
    struct text names = {0};
    size_t begin = list_begin(sim->atoms);
    EACH_IN (i, nodes) {
        text_separate(&names, " ");
        text_add_word(&names, sim->ops->node_name(sim, nodes->at[i]));
        if (i + 1 == nodes->count || (i + 1) % NAMES_PER_COMMAND == 0)
            list_add(sim->atoms, text_finish(&names, sim->atoms));
    }
    return list_end(sim->atoms, begin);
}

/* Adds commands to the list that is open, with the nodes as their last words. */
static void add_for_nodes(struct simulation *sim, const char *start, const struct node_list *nodes)
{
    LIST(char) batches = names_in_batches(sim, nodes);
    EACH (i, batches)
        list_add(sim->atoms, atom_format(sim->atoms, "%s %s", start, batches[i]));
}

static LIST(char) first_commands(struct simulation *sim, struct cluster_choice choice,
                                 const struct node_list *cordoned)
{
    const char *kubectl = kubectl_for(sim->atoms, choice);
    const char *const definitions[] = {
        atom_format(sim->atoms,
                    "waiting() { %s get pods -A -o name "
                    "--field-selector spec.nodeName=,status.phase=Pending | wc -l; }",
                    kubectl),
        "before=$(waiting)",
        "settle() { while sleep 1; [ \"$(waiting)\" -gt \"$before\" ]; do :; done; }",
    };
    size_t begin = list_begin(sim->atoms);
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        list_add(sim->atoms, atom_text(sim->atoms, definitions[i]));
    add_for_nodes(sim, atom_format(sim->atoms, "%s cordon", kubectl), cordoned);
    return list_end(sim->atoms, begin);
}

static bool is_emptied(const struct fleet_step *step, node_id node)
{
    EACH_IN (i, &step->emptied)
        if (step->emptied.at[i] == node)
            return true;
    return false;
}

/* Labels the pods, whose keys are sorted, with one command for each namespace. */
static void add_labelling(struct atoms *atoms, const char *kubectl, const char *const *keys,
                          size_t count, const char *label)
{
    struct text command = {0};
    for (size_t i = 0; i < count; i++) {
        size_t length = strcspn(keys[i], "/");
        if (!command.count) {
            text_add(&command, "%s label --overwrite pods -n ", kubectl);
            text_add_word(&command, atom_format(atoms, "%.*s", (int)length, keys[i]));
        }
        text_add(&command, " ");
        text_add_word(&command, keys[i] + length + (keys[i][length] == '/'));
        if (i + 1 < count && strncmp(keys[i], keys[i + 1], length + 1) == 0)
            continue;
        text_add(&command, " %s", label);
        list_add(atoms, text_finish(&command, atoms));
    }
}

/* Drains the step's pods from the nodes that keep others. The label's value is a hash of the pods,
 * so a label that an abandoned plan has left does no harm. */
static void add_partial_drain(struct simulation *sim, const char *kubectl,
                              const struct fleet_step *step)
{
    VEC(const char *) keys = {0};
    struct node_list sources = step_sources(step);
    size_t kept = 0;
    uint64_t hash = 0;
    EACH_OF (const struct planned_move, move, step->moves.at, step->moves.count) {
        if (!is_emptied(step, move->from))
            must_push(&keys, move->task);
        for (const char *c = move->task; *c; c++)
            hash = mix(hash, (unsigned char)*c);
    }
    EACH_IN (i, &sources)
        if (!is_emptied(step, sources.at[i]))
            sources.at[kept++] = sources.at[i];
    sources.count = kept;
    vec_sort(&keys, text_order);
    const char *label = atom_format(sim->atoms, STEP_LABEL "=%08x", (unsigned)(hash >> 32));
    add_labelling(sim->atoms, kubectl, keys.at, keys.count, label);
    add_for_nodes(sim, atom_format(sim->atoms, DRAIN " --pod-selector %s", kubectl, label),
                  &sources);
    vec_free(&keys);
    vec_free(&sources);
}

static LIST(char) step_commands(struct simulation *sim, struct cluster_choice choice,
                                const struct fleet_step *step)
{
    const char *kubectl = kubectl_for(sim->atoms, choice);
    size_t begin = list_begin(sim->atoms);
    node_id opened = step->uncordoned;
    add_for_nodes(sim, atom_format(sim->atoms, "%s uncordon", kubectl),
                  &(struct node_list){&opened, opened != NO_NODE});
    add_partial_drain(sim, kubectl, step);
    if (!step->emptied.count)
        list_add(sim->atoms, atom_text(sim->atoms, "settle"));
    /* A node must not be deleted if its drain has failed. */
    LIST(char) emptied = names_in_batches(sim, &step->emptied);
    EACH (i, emptied)
        list_add(sim->atoms, atom_format(sim->atoms, DRAIN " %s && settle && %s delete node %s",
                                         kubectl, emptied[i], kubectl, emptied[i]));
    return list_end(sim->atoms, begin);
}

const struct fleet_ops kube_fleet_ops = {platform_of, kube_find_losses, first_commands,
                                         step_commands};
