/* Reads the fields of a PodSpec that only some versions of Kubernetes have, and notes the feature
 * gates that they need. */
#include "base/core/bits.h"
#include "kube/objects/read.h"

/* The features are those that upstream's nodedeclaredfeatures package infers for scheduling. */
static LIST(char) read_node_features(struct reader *r, const struct doc *doc, bool host_network)
{
    static const char *const lists[] = {"initContainers", "containers"};
    bool restarts_all = false, has_mount_options = false;
    for (size_t l = 0; l < COUNT_OF(lists); l++) {
        EACH_ITEM (container, r, doc, lists[l]) {
            restarts_all |= field_find_item(r, container, "restartPolicyRules", "action",
                                            "RestartAllContainers") != NULL;
            EACH_ITEM (mount, r, container, "volumeMounts")
                has_mount_options |= field_first(r, mount, "bindMountOptions", DOC_LIST) != NULL;
        }
    }
    const struct doc *host_users = field_of_type(r, doc, "hostUsers", DOC_BOOL);
    size_t begin = list_begin(r->atoms);
    if (restarts_all)
        list_add(r->atoms, atom_text(r->atoms, "RestartAllContainersOnContainerExits"));
    if (host_network && host_users && !doc_is_true(host_users))
        list_add(r->atoms, atom_text(r->atoms, "UserNamespacesHostNetworkSupport"));
    if (has_mount_options)
        list_add(r->atoms, atom_text(r->atoms, "VolumeBindMountOptions"));
    return list_end(r->atoms, begin);
}

void read_gated_fields(struct reader *r, const struct doc *doc, struct pod_spec *spec)
{
    const struct doc *group = field_map(r, doc, "schedulingGroup");
    field_expect_only(r, group, "podGroupName");
    spec->pod_group = field_text(r, group, "podGroupName");
    spec->node_features = read_node_features(r, doc, spec->host_network);
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (volume, r, doc, "volumes") {
        const char *image = field_text(r, field_map(r, volume, "image"), "reference");
        if (image)
            list_add(r->atoms, image);
    }
    spec->volume_images = list_end(r->atoms, begin);

    uint64_t gates = 0;
    EACH (i, spec->tolerations)
        gates |= spec->tolerations[i]->comparison ? BIT(GATE_TOLERATION_COMPARISONS) : 0;
    gates |= spec->pod_group ? BIT(GATE_GENERIC_WORKLOAD) : 0;
    gates |= spec->node_features ? BIT(GATE_DECLARED_FEATURES) : 0;
    gates |= spec->requests ? BIT(GATE_POD_LEVEL_RESOURCES) : 0;
    gates |= field_first(r, doc, "evictionResponders", DOC_LIST) ? BIT(GATE_EVICTION_REQUESTS) : 0;
    spec->feature_gates = (int64_t)gates;
}
