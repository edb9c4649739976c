/* What a row's `switchover` says of a database whose operator can make any replica the primary. */
#ifndef KUBE_OBJECTS_SWITCHOVER_RULE_H
#define KUBE_OBJECTS_SWITCHOVER_RULE_H

#include "kube/objects/kube.h"

/* The texts are atoms. */
struct switchover_rule {
    const char *instance_label, *instance; /* the label and the value that mark an instance */
    const char *cluster_label;             /* its value is the name of the database */
    const char *role_label, *primary, *replica;
    const char *budget_suffix;          /* how the name of the primary's PDB ends */
    const struct switchover_rule *next; /* in `struct kube_input` */
};

/* Returns the rule for a pod with these labels, or NULL if it is no instance of such a database. */
static inline const struct switchover_rule *switchover_rule_of(const struct kube *kube,
                                                               label_list labels)
{
    const struct switchover_rule *rule = kube->input.switchovers;
    while (rule && labels_value(labels, rule->instance_label) != rule->instance)
        rule = rule->next;
    return rule;
}

#endif
