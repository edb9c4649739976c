/* Cluster API and OpenShift name a node's MachineSet only in annotations. The reader of Nodes keeps
 * that name as a label with a private key, so that answers can call it the node's pool. */
#ifndef KUBE_OBJECTS_MACHINE_SET_H
#define KUBE_OBJECTS_MACHINE_SET_H

#define KEY_MACHINE_SET "machine set"
/* The name of the MachineSet, MachinePool or control plane that owns the node's Machine. */
#define CLUSTER_API_OWNER "cluster.x-k8s.io/owner-name"
/* "namespace/name" of the node's Machine, which is named after its MachineSet. */
#define OPENSHIFT_MACHINE "machine.openshift.io/machine"

#endif
