/* Reads a task group, and adds the defaults and Connect sidecars that the server would. */
#include "nomad/objects/read.h"

/* A group that is being read, with what has been collected from its tasks so far. */
struct group_draft {
    struct reader *r;
    struct nomad_group *group;
    struct lifecycle_sizes phases;
    LIST(struct nomad_constraint) task_constraints;
    bool has_proxies; /* the tasks include Connect proxies already, as in a stored job */
};

#define APPEND(d, list, item)                                                                      \
    ((list) = list_join((d)->r->atoms, list, list_of_one((d)->r->atoms, item)))

enum {
    MAX_GROUP_PARTS = 1000 /* the limit on its tasks, ports, devices or volumes */
};

static bool check_limit(struct group_draft *d, const struct doc *at, const void *list,
                        const char *what)
{
    if (list_count(list) == MAX_GROUP_PARTS)
        field_fail(d->r, at, "a group has more than %d %s", MAX_GROUP_PARTS, what);
    return !d->r->failed;
}

static void add_port(struct group_draft *d, const struct doc *at, struct port_request request)
{
    EACH (i, d->group->ports) {
        const struct port_request *other = d->group->ports[i];
        if (request.number && other->number == request.number && other->network == request.network)
            reject(d->r, at, "the ports \"%.80s\" and \"%.80s\" are both %d", other->label,
                   request.label, (int)request.number);
    }
    if (check_limit(d, at, d->group->ports, "ports"))
        APPEND(d, d->group->ports, ATOM_OF(d->r->atoms, struct port_request, &request));
}

static void read_network(struct group_draft *d, const struct doc *network)
{
    struct reader *r = d->r;
    for (int is_static = 1; is_static >= 0; is_static--) {
        EACH_ITEM (port, r, network, is_static ? "ReservedPorts" : "DynamicPorts") {
            int64_t number = value_integer(r, field_get(r, port, "Value"), 0, 0, MAX_PORT);
            add_port(d, port,
                     (struct port_request){field_text_or(r, port, "Label", ""),
                                           field_text_or(r, port, "HostNetwork", "default"),
                                           is_static ? number : 0,
                                           field_bool(r, port, "IgnoreCollision")});
        }
    }
}

static void read_devices(struct group_draft *d, const struct doc *resources)
{
    struct reader *r = d->r;
    EACH_ITEM (doc, r, resources, "Devices") {
        struct device_request request = {
            field_required_text(r, doc, "Name"), nomad_read_constraints(r, doc, false),
            nomad_read_affinities(r, doc), field_count(r, doc, "Count", 1)};
        if (check_limit(d, doc, d->group->devices, "device requests"))
            APPEND(d, d->group->devices, ATOM_OF(r->atoms, struct device_request, &request));
    }
}

/* Adds a task to the group. For a Connect proxy, `task` is the SidecarTask block that overrides the
 * defaults, or NULL. */
static void add_task(struct group_draft *d, const struct doc *task, const char *name, bool is_proxy)
{
    struct reader *r = d->r;
    struct nomad_group *group = d->group;
    const struct doc *resources = field_map(r, task, "Resources");
    bool has_proxy_size = is_proxy && !resources;
    int64_t cores = value_integer(r, field_get(r, resources, "Cores"), 0, 0, UINT16_MAX);
    struct nomad_size size = {field_amount(r, resources, "CPU",
                                           cores            ? 0
                                           : has_proxy_size ? 250
                                                            : 100),
                              field_amount(r, resources, "MemoryMB", has_proxy_size ? 128 : 300)};
    if ((cores > 0) == (size.cpu > 0))
        reject(r, resources, "the task \"%.80s\" asks for %s", name,
               cores ? "both CPU and Cores" : "neither CPU nor Cores");
    if (size.memory < 10)
        reject(r, resources, "the task \"%.80s\" asks for less than 10 MB of memory", name);
    if (!check_limit(d, task, group->tasks, "tasks"))
        return;
    APPEND(d, group->tasks, ATOM(r->atoms, struct task_size, name, size.cpu, size.memory));
    size.memory += field_amount(r, resources, "SecretsMB", 0);
    group->cores += cores;
    if (is_proxy) {
        d->phases.sidecars.cpu += size.cpu;
        d->phases.sidecars.memory += size.memory;
    } else {
        lifecycle_add_task(r, &d->phases, field_map(r, task, "Lifecycle"), size);
    }

    const char *driver = is_proxy ? field_text_or(r, task, "Driver", "docker")
                                  : field_required_text(r, task, "Driver");
    if (!list_has(group->drivers, driver))
        APPEND(d, group->drivers, driver);
    d->task_constraints =
        list_join(r->atoms, d->task_constraints, nomad_read_constraints(r, task, false));
    group->affinities = list_join(r->atoms, group->affinities, nomad_read_affinities(r, task));
    d->has_proxies |= text_begins(field_view(r, task, "Kind"), "connect-");
    read_devices(d, resources);
    EACH_ITEM (network, r, resources, "Networks") {
        read_network(d, network);
        if (field_amount(r, network, "MBits", 0))
            group->doubt = "a task asks for bandwidth (mbits), which is not modelled";
    }
    const char *numa = field_view(r, field_map(r, resources, "NUMA"), "Affinity");
    if (numa && !text_is(numa, "none"))
        group->doubt = "NUMA affinity is not modelled";
}

static void add_dynamic_port(struct group_draft *d, const struct doc *at, const char *label)
{
    add_port(d, at, (struct port_request){label, atom_text(d->r->atoms, "default")});
}

static void add_proxies(struct group_draft *d, const struct doc *group)
{
    struct reader *r = d->r;
    EACH_ITEM (service, r, group, "Services") {
        const struct doc *connect = field_map(r, service, "Connect");
        const struct doc *sidecar = field_map(r, connect, "SidecarService");
        if (field_map(r, connect, "Gateway"))
            d->group->doubt = "the task that Nomad adds for a Connect gateway is not modelled";
        if (!sidecar)
            continue;
        const char *name =
            atom_format(r->atoms, "connect-proxy-%s", field_text_or(r, service, "Name", ""));
        add_task(d, field_map(r, connect, "SidecarTask"), name, true);
        APPEND(d, d->task_constraints,
               constraint_make(nomad_of(r), "${attr.consul.version}", "semver", ">= 1.8.0", 0));
        APPEND(d, d->task_constraints,
               constraint_make(nomad_of(r), "${attr.consul.grpc}", ">", "0", 0));
        add_dynamic_port(d, service, name);
        EACH_ITEM (check, r, service, "Checks")
            if (field_bool(r, check, "Expose") && !field_view(r, check, "PortLabel"))
                add_dynamic_port(d, check, atom_format(r->atoms, "%s-check", name));
    }
}

static void read_volumes(struct group_draft *d, const struct doc *doc)
{
    struct reader *r = d->r;
    struct nomad_group *group = d->group;
    EACH_ENTRY (volume, r, doc, "Volumes") {
        if (field_choice(r, volume, "Type", "host csi", 0)) {
            group->has_csi_volume = true;
            continue;
        }
        LIST(struct host_volume) *list =
            field_bool(r, volume, "PerAlloc") ? &group->volumes_per_alloc : &group->volumes;
        const struct host_volume *wanted =
            ATOM(r->atoms, struct host_volume, field_required_text(r, volume, "Source"),
                 field_bool(r, volume, "ReadOnly"));
        if (check_limit(d, volume, *list, "volumes"))
            APPEND(d, *list, wanted);
    }
}

static void read_scaling_and_disk(struct reader *r, const struct doc *doc,
                                  struct nomad_group *group)
{
    group->max_count = field_count(r, field_map(r, doc, "Scaling"), "Max", -1);
    const struct doc *disk = field_map(r, doc, "EphemeralDisk");
    group->size.disk = field_amount(r, disk, "SizeMB", 300);
    group->is_sticky = field_bool(r, disk, "Sticky") || field_bool(r, disk, "Migrate");
}

void nomad_read_group(struct reader *r, const struct doc *job, const struct doc *doc,
                      struct nomad_group *group)
{
    struct atoms *atoms = r->atoms;
    struct group_draft d = {r, group};
    group->name = field_required_text(r, doc, "Name");
    group->key = atom_format(atoms, "%s.%s", group->job->key, group->name);
    group->count =
        field_count(r, doc, "Count", field_count(r, field_map(r, doc, "Scaling"), "Min", 1));
    group->affinities =
        list_join(atoms, nomad_read_affinities(r, job), nomad_read_affinities(r, doc));
    group->spreads = list_join(atoms, nomad_read_spreads(r, job), nomad_read_spreads(r, doc));
    const struct doc *network =
        value_of_type(r, field_first(r, doc, "Networks", DOC_LIST), DOC_MAP);
    group->network_mode = field_text_or(r, network, "Mode", "host");
    group->has_network = network;
    read_network(&d, network);
    read_volumes(&d, doc);
    EACH_ITEM (task, r, doc, "Tasks")
        add_task(&d, task, field_required_text(r, task, "Name"), false);
    if (!d.has_proxies)
        add_proxies(&d, doc);
    group->size = lifecycle_peak(&d.phases);
    read_scaling_and_disk(r, doc, group);
    nomad_read_policies(r, job, doc, group);
    if (field_first(r, field_map(r, job, "Multiregion"), "Regions", DOC_LIST))
        group->doubt = "the job is for several regions, which is not modelled";

    /* A stored job already has the implicit constraints of its own server's version. */
    group->constraints = nomad_read_constraints(r, doc, true);
    if (r->is_strict || !group->job->modify_index)
        group->constraints = add_implicit_constraints(r, doc, group->constraints);
    group->constraints = list_join(atoms, group->constraints, d.task_constraints);
    group->digest = digest_of_group(r, job, doc);
    if (r->is_strict)
        check_group(r, doc, group);
}
