/* The tables of pool_labels.h. */
#include "kube/whatif/pool_labels.h"

#include "base/util/text.h"
#include "kube/objects/machine_set.h"

/* Karpenter comes first, since its nodes may also carry the provider's label. */
static const char *const provider_keys[] = {
    "karpenter.sh/nodepool", /* also EKS Auto Mode, and AKS's node auto-provisioning */
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "kops.k8s.io/instancegroup",
    "hypershift.openshift.io/nodePool",
    "worker.gardener.cloud/pool",
    "doks.digitalocean.com/node-pool",
    "ibm-cloud.kubernetes.io/worker-pool-name",
    "k8s.scaleway.com/pool-name",
    "compute.coreweave.com/node-pool",
    "magnum.openstack.org/nodegroup",
    "lke.linode.com/pool-id",
    "alibabacloud.com/nodepool-id",
};

/* The labels that people choose for themselves. OVHcloud uses the first, and AKS the last. */
static const char *const common_keys[] = {"nodepool",   "node-pool", "nodegroup",
                                          "node-group", "pool",      "agentpool"};

LIST(char) kube_pool_keys(struct atoms *atoms)
{
    size_t begin = list_begin(atoms);
    for (size_t i = 0; i < COUNT_OF(provider_keys); i++)
        list_add(atoms, atom_text(atoms, provider_keys[i]));
    list_add(atoms, atom_private(atoms, KEY_MACHINE_SET));
    for (size_t i = 0; i < COUNT_OF(common_keys); i++)
        list_add(atoms, atom_text(atoms, common_keys[i]));
    return list_end(atoms, begin);
}

LIST(char) kube_instance_type_keys(struct atoms *atoms)
{
    size_t begin = list_begin(atoms);
    list_add(atoms, atom_text(atoms, "node.kubernetes.io/instance-type"));
    list_add(atoms, atom_text(atoms, "beta.kubernetes.io/instance-type"));
    return list_end(atoms, begin);
}
