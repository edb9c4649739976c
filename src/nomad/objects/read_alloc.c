/* Reads allocations, either in full or as the shorter entries of a list. */
#include "nomad/objects/read.h"

static void add_ports(struct reader *r, const struct doc *parent, const char *key,
                      const char *address)
{
    EACH_ITEM (port, r, parent, key)
        assigned_item_grant(
            r->atoms,
            (struct assigned_item){address ? address : field_text_or(r, port, "HostIP", ""), NULL,
                                   ITEM_PORT,
                                   value_integer(r, doc_get(port, "Value"), 0, 0, MAX_PORT)},
            &(struct amount){nomad_of(r)->resources.ports, 1}, 1);
}

static void add_network_ports(struct reader *r, const struct doc *parent)
{
    EACH_ITEM (network, r, parent, "Networks") {
        add_ports(r, network, "ReservedPorts", field_text_or(r, network, "IP", ""));
        add_ports(r, network, "DynamicPorts", field_text_or(r, network, "IP", ""));
    }
}

static void add_devices(struct reader *r, const struct doc *task)
{
    EACH_ITEM (device, r, task, "Devices") {
        const char *name =
            atom_format(r->atoms, "%s/%s/%s", field_text_or(r, device, "Vendor", ""),
                        field_text_or(r, device, "Type", ""), field_text_or(r, device, "Name", ""));
        struct amount one = {.value = 1};
        if (cluster_resource(nomad_of(r)->cluster, name, &one.resource) != STOW_OK)
            field_fail(r, device, "there are too many models of device");
        EACH_DOC (id, device, "DeviceIDs")
            assigned_item_grant(
                r->atoms, (struct assigned_item){name, value_text(r, id), ITEM_DEVICE}, &one, 1);
    }
}

/* Adds the grants of a task's reserved cores, which carry the task's CPU for the allocation's whole
 * life. Returns the CPU to count in the task's lifecycle phase, which is 0 if it has cores. */
static int64_t add_cores(struct reader *r, const struct doc *cpu)
{
    struct nomad *nomad = nomad_of(r);
    struct amount charges[] = {{nomad->resources.cores, 1},
                               {nomad->resources.cpu, field_amount(r, cpu, "CpuShares", 0)}};
    EACH_DOC (core, cpu, "ReservedCores") {
        struct assigned_item item = {.type = ITEM_CORE, value_integer(r, core, 0, 0, UINT16_MAX)};
        assigned_item_grant(r->atoms, item, charges, COUNT_OF(charges));
        charges[1].value = 0;
    }
    return charges[1].value;
}

static void read_resources(struct reader *r, const struct doc *resources, struct nomad_alloc *alloc)
{
    const struct doc *shared = field_map(r, resources, "Shared");
    const struct doc *lifecycles = field_map(r, resources, "TaskLifecycles");
    struct lifecycle_sizes phases = {0};
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (task, r, resources, "Tasks") {
        struct nomad_size size = {add_cores(r, field_map(r, task, "Cpu")),
                                  field_amount(r, field_map(r, task, "Memory"), "MemoryMB", 0)};
        lifecycle_add_task(r, &phases, field_map(r, lifecycles, task->key), size);
        add_devices(r, task);
        add_network_ports(r, task);
    }
    if (field_first(r, shared, "Ports", DOC_LIST))
        add_ports(r, shared, "Ports", NULL);
    else
        add_network_ports(r, shared);
    alloc->grants = list_end(r->atoms, begin);
    alloc->size = lifecycle_peak(&phases);
    alloc->size.disk = field_amount(r, shared, "DiskMB", 0);
    alloc->has_size = true;
}

struct job_version {
    const char *key;
    int64_t created, version;
};
ATOM_LAYOUT(struct job_version, LINKS(key), NUMBERS(created, version));

/* Returns the copy of its job that an allocation carries. Most copies are the same, so each version
 * is read only once. */
static const struct nomad_job *read_embedded_job(struct reader *r, const struct doc *doc,
                                                 const struct job_record *record,
                                                 const char *namespace)
{
    struct nomad *nomad = nomad_of(r);
    struct job_version identity = {record->key, field_serial(r, doc, "CreateIndex"),
                                   field_serial(r, doc, "Version")};
    const void *key = ATOM_OF(r->atoms, struct job_version, &identity);
    const struct nomad_job *job = map_get(&nomad->job_versions, key);
    if (!job) {
        job = nomad_read_job(r, doc, namespace);
        must_slot(&nomad->job_versions, key)->constant = job;
        nomad_keep_job(nomad, job, false);
    }
    return job;
}

static void read_reschedules(struct reader *r, const struct doc *tracker, struct nomad_alloc *alloc)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (event, r, tracker, "Events")
        list_add(r->atoms, field_text_or(r, event, "PrevNodeID", ""));
    if (alloc->status == CLIENT_FAILED)
        list_add(r->atoms, alloc->node_id);
    alloc->penalty_nodes = list_end(r->atoms, begin);
    EACH_ITEM (event, r, tracker, "Events") {
        int64_t time = value_nanoseconds(r, doc_get(event, "RescheduleTime"), 0);
        list_add(r->atoms, atom_bytes(r->atoms, &time, sizeof time));
    }
    alloc->rescheduled_at = list_end(r->atoms, begin);
    alloc->found_no_node = text_is(field_view(r, tracker, "LastReschedule"), "no placement");
}

/* A poststop task is pending for as long as the allocation runs. The entry of a list does not say
 * which tasks those are. */
static void read_task_states(struct reader *r, const struct doc *doc, struct nomad_alloc *alloc)
{
    const struct doc *resources = field_map(r, doc, "AllocatedResources"),
                     *lifecycles = field_map(r, resources, "TaskLifecycles");
    alloc->has_restarting_task = alloc->has_unstarted_task = false;
    EACH_ENTRY (task, r, doc, "TaskStates") {
        if (!text_is(field_view(r, task, "State"), "pending") ||
            text_is(field_view(r, field_map(r, lifecycles, task->key), "Hook"), "poststop"))
            continue;
        bool has_restarted = field_serial(r, task, "Restarts") > 0;
        alloc->has_restarting_task |= has_restarted;
        alloc->has_unstarted_task |= !has_restarted && resources;
    }
}

/* Reads the fields that even the entry of a list has. */
static void read_summary(struct reader *r, const struct doc *doc, struct nomad_alloc *alloc)
{
    const char *name = field_view(r, doc, "Name"), *bracket = name ? strrchr(name, '[') : NULL;
    static const enum client_status statuses[] = {CLIENT_ACTIVE,   CLIENT_ACTIVE, CLIENT_ACTIVE,
                                                  CLIENT_COMPLETE, CLIENT_FAILED, CLIENT_LOST};
    alloc->index = bracket ? strtoll(bracket + 1, NULL, 10) & INT32_MAX : 0;
    alloc->status = statuses[field_choice(r, doc, "ClientStatus",
                                          "pending running unknown complete failed lost", 0)];
    alloc->is_pending = text_is(field_view(r, doc, "ClientStatus"), "pending");
    alloc->is_disconnected = text_is(field_view(r, doc, "ClientStatus"), "unknown");
    alloc->is_stopping = field_choice(r, doc, "DesiredStatus", "run stop evict", 0) > 0;
    alloc->is_migrating = field_bool(r, field_map(r, doc, "DesiredTransition"), "Migrate");
    const struct doc *deployed = field_map(r, doc, "DeploymentStatus"),
                     *healthy = field_of_type(r, deployed, "Healthy", DOC_BOOL);
    alloc->is_canary = field_bool(r, deployed, "Canary");
    alloc->is_unhealthy = healthy && !doc_is_true(healthy);
    alloc->deployment_id = field_text(r, doc, "DeploymentID");
    alloc->has_successor = field_view(r, doc, "NextAllocation");
    alloc->has_preempted = field_first(r, doc, "PreemptedAllocations", DOC_LIST);
    alloc->node_id = field_required_text(r, doc, "NodeID");
    alloc->job_version = field_serial(r, doc, "JobVersion");
    alloc->modified_at = value_nanoseconds(r, doc_get(doc, "ModifyTime"), 0);
    read_task_states(r, doc, alloc);
    read_reschedules(r, field_map(r, doc, "RescheduleTracker"), alloc);
}

void nomad_read_alloc(struct reader *r, const struct doc *doc)
{
    struct nomad *nomad = nomad_of(r);
    const char *id = field_required_text(r, doc, "ID");
    const char *namespace = field_text_or(r, doc, "Namespace", "default");
    struct nomad_alloc *alloc = map_get(&nomad->alloc_by_id, id);
    if (!alloc) {
        const char *key =
            atom_format(r->atoms, "%s/%s", namespace, field_required_text(r, doc, "JobID"));
        alloc = must_slot(&nomad->alloc_by_id, id)->pointer = NOMAD_NEW(nomad, struct nomad_alloc);
        *alloc = (struct nomad_alloc){nomad_job_record(nomad, key),
                                      id,
                                      field_required_text(r, doc, "TaskGroup"),
                                      .task = NO_TASK,
                                      .node = NO_NODE,
                                      .modify_index = -1};
        must_push(&nomad->allocs, alloc);
    }
    nomad->shows_allocs = true;
    int64_t version = field_serial(r, doc, "ModifyIndex");
    bool is_newest = version >= alloc->modify_index;
    if (is_newest) {
        alloc->modify_index = version;
        read_summary(r, doc, alloc);
    }
    const struct doc *resources = field_map(r, doc, "AllocatedResources");
    if (resources && (is_newest || !alloc->has_size))
        read_resources(r, resources, alloc);
    const struct doc *job = field_map(r, doc, "Job");
    if (job && (is_newest || !alloc->group))
        alloc->group =
            job_group(read_embedded_job(r, job, alloc->job_record, namespace), alloc->group_name);
}
