/* One rule for each provider. The comments show a group's name. */
#include "kube/autoscalers/group_names.h"

#include "kube/objects/machine_set.h"

enum {
    UUID_LENGTH = 36,
    AKS_SERIAL_LENGTH = 6,
};

struct node_names group_names_of_node(struct kube *kube, const struct kube_node *node)
{
    label_list labels = node->labels;
    const char *hetzner = kube_label(labels, "hcloud/node-group");
    return (struct node_names){node->object.key,
                               labels_value(labels, kube->names.zone),
                               kube_label(labels, "eks.amazonaws.com/nodegroup"),
                               kube_label(labels, "alpha.eksctl.io/nodegroup-name"),
                               kube_label(labels, "kops.k8s.io/instancegroup"),
                               kube_label(labels, "cloud.google.com/gke-nodepool"),
                               kube_label(labels, "kubernetes.azure.com/agentpool"),
                               labels_value(labels, atom_private(kube->atoms, KEY_MACHINE_SET)),
                               hetzner ? hetzner
                                       : kube_label(labels, "doks.digitalocean.com/node-pool-id")};
}

/* Returns what follows the prefix, or NULL if the text, which may be NULL, does not have it. */
static const char *after(const char *text, const char *prefix)
{
    return prefix && text_begins(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool is_last_word(const char *text)
{
    return text && *text && !strchr(text, '-');
}

/* eks-NAME-UUID */
static bool is_of_eks(const struct node_names *names, const char *group)
{
    const char *uuid = after(after(after(group, "eks-"), names->eks), "-");
    return uuid && strlen(uuid) == UUID_LENGTH;
}

/* eksctl-CLUSTER-nodegroup-NAME-NodeGroup-SUFFIX */
static bool is_of_eksctl(const struct node_names *names, const char *group)
{
    const char *rest = text_begins(group, "eksctl-") ? strstr(group, "-nodegroup-") : NULL;
    return after(after(after(rest, "-nodegroup-"), names->eksctl), "-NodeGroup-");
}

/* https://.../zones/ZONE/instanceGroups/STEM-grp, whose nodes are STEM-SUFFIX */
static bool is_of_gce(const struct node_names *names, const char *group)
{
    const char *stem = after(strstr(group, "/instanceGroups/"), "/instanceGroups/"),
               *zone = after(strstr(group, "/zones/"), "/zones/");
    if (!stem || (zone && names->zone && !after(after(zone, names->zone), "/")))
        return false;
    size_t length = strlen(stem) - (text_ends(stem, "-grp") ? strlen("-grp") : 0);
    return !strncmp(names->node, stem, length) && is_last_word(after(names->node + length, "-"));
}

/* aks-POOL-NUMBER-vmss, whose nodes add a serial number */
static bool is_of_azure(const struct node_names *names, const char *group)
{
    const char *serial = text_ends(group, "-vmss") ? after(names->node, group) : NULL;
    return serial && strlen(serial) == AKS_SERIAL_LENGTH;
}

/* KIND/NAMESPACE/NAME. The MachineSets of a MachineDeployment add a suffix to its name. */
static bool is_of_cluster_api(const struct node_names *names, const char *group)
{
    const char *name = text_begins(group, "Machine") ? strrchr(group, '/') : NULL;
    return name && (text_begins(group, "MachineDeployment/")
                        ? is_last_word(after(after(names->machine_set, name + 1), "-"))
                        : text_is(names->machine_set, name + 1));
}

const char *group_names_match(const struct node_names *names, const char *group)
{
    if (is_of_eks(names, group) || text_is(names->eks, group))
        return names->eks;
    if (is_of_eksctl(names, group))
        return names->eksctl;
    if (after(after(group, names->kops), ".")) /* NAME.CLUSTER */
        return names->kops;
    if (is_of_gce(names, group))
        return names->gke ? names->gke : strrchr(group, '/') + 1;
    if (is_of_azure(names, group))
        return names->aks ? names->aks : group;
    if (is_of_cluster_api(names, group))
        return strrchr(group, '/') + 1;
    return text_is(names->plain, group) ? group : NULL;
}
