/* Adds the implicit constraints that a server gives a group for the features that it uses, such as
 * Vault, Consul and bridge networking. */
#include "nomad/objects/read.h"

#include <ctype.h>

struct constraint_list {
    struct reader *r;
    LIST(struct nomad_constraint) own;
    size_t begin; /* the start of the atom list that is being built */
};

static void add(struct constraint_list *list, const char *left, const char *operator_name,
                const char *right)
{
    list_add_once(list->r->atoms, list->begin,
                  constraint_make(nomad_of(list->r), left, operator_name, right, 0));
}

/* Adds a version constraint, unless the user has a constraint on the same attribute. */
static void add_version_unless_stated(struct constraint_list *list, const char *left,
                                      const char *right)
{
    EACH (i, list->own)
        if (text_is(list->own[i]->left, left))
            return;
    add(list, left, "semver", right);
}

static const char *version_attribute(struct reader *r, const char *product, const struct doc *block)
{
    const char *cluster = field_view(r, block, "Cluster");
    return cluster && !text_is(cluster, "default")
               ? atom_format(r->atoms, "${attr.%s.%s.version}", product, cluster)
               : atom_format(r->atoms, "${attr.%s.version}", product);
}

static void add_for_services(struct constraint_list *list, const struct doc *parent)
{
    struct reader *r = list->r;
    const char *partition = field_view(r, field_map(r, parent, "Consul"), "Partition");
    if (partition)
        add(list, "${attr.consul.partition}", "=", partition);
    EACH_ITEM (service, r, parent, "Services") {
        if (!text_is(field_view(r, service, "Provider"), "nomad")) {
            add_version_unless_stated(list, version_attribute(r, "consul", service), ">= 1.8.0");
        } else {
            add(list, "${attr.nomad.service_discovery}", "=", "true");
            if (field_first(r, service, "Checks", DOC_LIST))
                add(list, "${attr.nomad.version}", "semver", ">= 1.4.0");
        }
        const struct doc *sidecar =
            field_map(r, field_map(r, service, "Connect"), "SidecarService");
        if (field_map(r, field_map(r, sidecar, "Proxy"), "TransparentProxy")) {
            add_version_unless_stated(list, "${attr.plugins.cni.version.consul-cni}", ">= 1.4.2");
            add(list, "${attr.nomad.version}", "semver", ">= 1.8.0-dev");
        }
    }
}

static void add_signal(struct reader *r, size_t begin, const char *signal)
{
    struct text upper = {0};
    for (; signal && *signal; signal++)
        text_add(&upper, "%c", toupper((unsigned char)*signal));
    if (upper.count)
        list_add_once(r->atoms, begin, text_finish(&upper, r->atoms));
}

static void add_change_signal(struct reader *r, size_t begin, const struct doc *block,
                              const char *fallback)
{
    const char *signal = field_view(r, block, "ChangeSignal");
    if (text_is(field_view(r, block, "ChangeMode"), "signal"))
        add_signal(r, begin, signal ? signal : fallback);
}

static void add_for_signals(struct constraint_list *list, const struct doc *group)
{
    struct reader *r = list->r;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (task, r, group, "Tasks") {
        add_signal(r, begin, field_view(r, task, "KillSignal"));
        add_change_signal(r, begin, field_map(r, task, "Vault"), "SIGHUP");
        EACH_ITEM (template, r, task, "Templates")
            add_change_signal(r, begin, template, NULL);
    }
    LIST(char) signals = list_end_sorted(r->atoms, begin, text_order);
    struct text joined = {0};
    EACH (i, signals)
        text_add(&joined, "%s%s", i ? "," : "", signals[i]);
    if (signals)
        add(list, "${attr.os.signals}", "set_contains", text_finish(&joined, r->atoms));
}

LIST(struct nomad_constraint) add_implicit_constraints(struct reader *r, const struct doc *group,
                                                       LIST(struct nomad_constraint) own)
{
    static const char *const plugins[] = {"bridge", "firewall", "host-local", "loopback",
                                          "portmap"};
    struct constraint_list list = {r, own, list_begin(r->atoms)};
    list_add_all(r->atoms, own);
    EACH_ITEM (task, r, group, "Tasks") {
        const struct doc *vault = field_map(r, task, "Vault");
        if (vault)
            add_version_unless_stated(&list, version_attribute(r, "vault", vault), ">= 0.6.1");
        EACH_ITEM (secret, r, task, "Secrets") {
            const char *provider = field_text_or(r, secret, "Provider", "");
            add(&list, atom_format(r->atoms, "${attr.plugins.secrets.%s.version}", provider),
                "is_set", "");
        }
        if (field_first(r, task, "Identities", DOC_LIST))
            add(&list, "${attr.nomad.version}", "semver", ">= 1.7.0-a");
    }
    add_for_signals(&list, group);
    add_for_services(&list, group);
    EACH_ITEM (task, r, group, "Tasks")
        add_for_services(&list, task);
    EACH_ITEM (network, r, group, "Networks")
        for (size_t i = 0;
             text_is(field_view(r, network, "Mode"), "bridge") && i < COUNT_OF(plugins); i++)
            add_version_unless_stated(
                &list, atom_format(r->atoms, "${attr.plugins.cni.version.%s}", plugins[i]),
                ">= 0.4.0");
    return list_end(r->atoms, list.begin);
}
