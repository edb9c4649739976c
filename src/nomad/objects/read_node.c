/* Reads nodes: in full, as the entries of a list, or as `nomad node status` prints them. */
#include "nomad/objects/read.h"

#include <ctype.h>

/* Reads a list of ports such as "22,80-90". */
static LIST(struct port_range) read_port_ranges(struct reader *r, const struct doc *value)
{
    size_t begin = list_begin(r->atoms);
    for (const char *at = value_view(r, value); at && *(at += strspn(at, ", "));) {
        char *end;
        struct port_range range;
        range.first = range.last = strtoll(at, &end, 10);
        if (*end == '-')
            range.last = strtoll(end + 1, &end, 10);
        if (!isdigit((unsigned char)*at) || range.last < range.first || range.last > MAX_PORT) {
            field_fail(r, value, "%s \"%.80s\" is not a list of ports like \"22,80-90\"",
                       value->key, value->text);
            break;
        }
        list_add(r->atoms, ATOM_OF(r->atoms, struct port_range, &range));
        at = end;
    }
    return list_end(r->atoms, begin);
}

static void add_address(struct reader *r, const char *network, const char *address,
                        LIST(struct port_range) reserved_on_node, const struct doc *address_doc)
{
    LIST(struct port_range) own = read_port_ranges(r, doc_get(address_doc, "ReservedPorts"));
    list_add(r->atoms, ATOM(r->atoms, struct host_address, network, address,
                            list_join(r->atoms, reserved_on_node, own)));
}

static LIST(struct host_address) read_addresses(struct reader *r, const struct doc *node,
                                                const struct doc *resources)
{
    const struct doc *reserved_doc =
        field_map(r, field_map(r, node, "ReservedResources"), "Networks");
    LIST(struct port_range) reserved =
        read_port_ranges(r, doc_get(reserved_doc, "ReservedHostPorts"));
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (network, r, resources, "NodeNetworks")
        EACH_ITEM (address, r, network, "Addresses")
            add_address(r, field_text_or(r, address, "Alias", ""),
                        field_text_or(r, address, "Address", ""), reserved, address);
    if (doc_get(resources, "NodeNetworks"))
        return list_end(r->atoms, begin);

    /* `nomad node status` shows only the default address. We assume that the other networks share
     * it, which can only overstate the ports in use. */
    const char *address = NULL;
    EACH_ITEM (network, r, resources, "Networks")
        address = address ? address : field_text(r, network, "IP");
    if (address) {
        add_address(r, atom_text(r->atoms, "default"), address, reserved, NULL);
        EACH_ENTRY (network, r, node, "HostNetworks")
            add_address(r, entry_key(r, network), address, reserved, network);
    }
    return list_end(r->atoms, begin);
}

static const struct device_attribute *read_device_attribute(struct reader *r, const struct doc *doc)
{
    struct device_attribute attribute = {value_text(r, doc_get(doc, "String")), ATTRIBUTE_TEXT};
    const struct doc *number = field_of_type(r, doc, "Int", DOC_NUMBER);
    number = number ? number : field_of_type(r, doc, "Float", DOC_NUMBER);
    if (number)
        attribute =
            device_attribute_with_unit(strtod(number->text, NULL), field_view(r, doc, "Unit"));
    else if (field_of_type(r, doc, "Bool", DOC_BOOL))
        attribute = (struct device_attribute){NULL, ATTRIBUTE_BOOL, field_bool(r, doc, "Bool")};
    return ATOM_OF(r->atoms, struct device_attribute, &attribute);
}

static LIST(struct device_group) read_devices(struct reader *r, const struct doc *resources)
{
    struct atoms *atoms = r->atoms;
    size_t groups = list_begin(atoms), instances = 0;
    EACH_ITEM (doc, r, resources, "Devices") {
        struct device_group group = {.vendor = field_text_or(r, doc, "Vendor", ""),
                                     .type = field_text_or(r, doc, "Type", ""),
                                     .model = field_text_or(r, doc, "Name", "")};
        group.name = atom_format(atoms, "%s/%s/%s", group.vendor, group.type, group.model);
        struct text ids = {0};
        size_t begin = list_begin(atoms);
        EACH_ITEM (instance, r, doc, "Instances") {
            const char *id = field_required_text(r, instance, "ID");
            text_add(&ids, "%s%s", ids.count ? "," : "", id);
            if (++instances > MAX_HOST_DEVICES)
                field_fail(r, instance, "a node has more than %d devices", MAX_HOST_DEVICES);
            else if (field_bool(r, instance, "Healthy"))
                list_add_once(atoms, begin, id);
        }
        group.healthy = list_end(atoms, begin);
        group.all_ids = text_finish(&ids, atoms);
        EACH_ENTRY (entry, r, doc, "Attributes")
            list_add(atoms, label_make(atoms, atom_format(atoms, "${device.attr.%s}", entry->key),
                                       read_device_attribute(r, entry)));
        group.attributes = list_end(atoms, begin);
        list_add(atoms, ATOM_OF(atoms, struct device_group, &group));
    }
    return list_end(atoms, groups);
}

static void add_core(struct reader *r, const struct doc *reserved, int64_t id, int64_t speed)
{
    EACH_DOC (reserved_doc, reserved, "ReservedCpuCores")
        if (value_integer(r, reserved_doc, -1, 0, UINT16_MAX) == id)
            return;
    list_add(r->atoms, ATOM(r->atoms, struct host_core, id, speed));
}

static int by_core_id(const void *a, const void *b)
{
    return ORDER((*(const struct host_core *const *)a)->id,
                 (*(const struct host_core *const *)b)->id);
}

/* Reads the node's reservable cores, and returns its total CPU. */
static int64_t read_cores(struct reader *r, const struct doc *resources, const struct doc *reserved,
                          struct hardware *out)
{
    const struct doc *topology = field_map(r, field_map(r, resources, "Processors"), "Topology");
    const struct doc *cpu = field_map(r, resources, "Cpu");
    size_t begin = list_begin(r->atoms);
    int64_t total = 0;
    EACH_ITEM (core, r, topology, "Cores") {
        int64_t speed = field_count(r, core, "BaseSpeed", 0);
        speed = speed ? speed : field_count(r, core, "MaxSpeed", 0);
        speed = speed ? speed : field_count(r, core, "GuessSpeed", 0);
        total += speed;
        if (!field_bool(r, core, "Disable"))
            add_core(r, reserved, field_count(r, core, "ID", 0), speed);
    }
    if (!topology) {
        int64_t count = field_count(r, cpu, "TotalCpuCores", 0);
        total = field_amount(r, cpu, "CpuShares", 0);
        EACH_DOC (core, cpu, "ReservableCpuCores")
            add_core(r, reserved, value_integer(r, core, 0, 0, UINT16_MAX),
                     count ? total / count : total);
    }
    out->cores = list_end_sorted(r->atoms, begin, by_core_id);
    int64_t override = field_amount(r, topology, "OverrideTotalCompute", 0);
    return override ? override : total;
}

static int64_t left_over(int64_t whole, int64_t reserved)
{
    return whole > reserved ? whole - reserved : 0;
}

static struct hardware read_hardware(struct reader *r, const struct doc *node,
                                     const struct doc *resources)
{
    const struct doc *reserved = field_map(r, node, "ReservedResources");
    const struct doc *reserved_cpu = field_map(r, reserved, "Cpu");
    struct hardware hardware = {.devices = read_devices(r, resources)};
    int64_t cpu = read_cores(r, resources, reserved_cpu, &hardware);
    hardware.capacity = (struct nomad_size){
        left_over(cpu, field_amount(r, reserved_cpu, "CpuShares", 0)),
        left_over(field_amount(r, field_map(r, resources, "Memory"), "MemoryMB", 0),
                  field_amount(r, field_map(r, reserved, "Memory"), "MemoryMB", 0)),
        left_over(field_amount(r, field_map(r, resources, "Disk"), "DiskMB", 0),
                  field_amount(r, field_map(r, reserved, "Disk"), "DiskMB", 0)),
    };
    int64_t first = value_integer(r, doc_get(resources, "MinDynamicPort"), 0, 0, MAX_PORT);
    int64_t last = value_integer(r, doc_get(resources, "MaxDynamicPort"), 0, 0, MAX_PORT);
    hardware.dynamic_ports = (struct port_range){first ? first : 20000, last ? last : 32000};
    return hardware;
}

/* Adds each entry of the node's Meta or Attributes as a label, under the name that constraints use
 * for it, such as "${meta.rack}". `key` is a scratch buffer. */
static void add_targets(struct reader *r, const struct doc *node, const char *field,
                        const char *prefix, struct text *key)
{
    EACH_ENTRY (entry, r, node, field) {
        key->count = 0;
        text_append(key, prefix, strlen(prefix));
        text_append(key, entry->key, strlen(entry->key));
        text_append(key, "}", 1);
        list_add(r->atoms,
                 label_make(r->atoms, atom_text(r->atoms, key->at), value_text(r, entry)));
    }
}

static label_list read_attributes(struct reader *r, const struct doc *doc)
{
    struct text key = {0};
    size_t begin = list_begin(r->atoms);
    add_targets(r, doc, "Meta", "${meta.", &key);
    add_targets(r, doc, "Attributes", "${attr.", &key);
    vec_free(&key);
    return list_end(r->atoms, begin);
}

static const char *read_state(struct reader *r, const struct doc *doc)
{
    const char *status = field_text(r, doc, "Status");
    if (status && !text_is(status, "ready"))
        return status;
    if (field_map(r, doc, "DrainStrategy") || field_bool(r, doc, "Drain"))
        return atom_text(r->atoms, "draining");
    const char *eligibility = field_text(r, doc, "SchedulingEligibility");
    return text_is(eligibility, "eligible") ? NULL : eligibility;
}

/* Reads the fields that even the entry of a list has. */
static void read_summary(struct reader *r, const struct doc *doc, struct nomad_node *node)
{
    struct atoms *atoms = r->atoms;
    node->name = field_text_or(r, doc, "Name", node->id);
    node->traits.datacenter = field_required_text(r, doc, "Datacenter");
    node->traits.pool = field_text_or(r, doc, "NodePool", "default");
    node->traits.node_class = field_text_or(r, doc, "NodeClass", "");
    node->traits.state = read_state(r, doc);
    size_t begin = list_begin(atoms);
    EACH_ENTRY (driver, r, doc, "Drivers")
        list_add(atoms, entry_key(r, driver));
    node->known_drivers = list_end(atoms, begin);
    EACH_ENTRY (driver, r, doc, "Drivers")
        if (field_bool(r, driver, "Detected") && field_bool(r, driver, "Healthy"))
            list_add(atoms, entry_key(r, driver));
    node->traits.drivers = list_end_sorted(atoms, begin, text_order);
    EACH_ENTRY (volume, r, doc, "HostVolumes")
        list_add(atoms,
                 ATOM(atoms, struct host_volume, entry_key(r, volume),
                      field_bool(r, volume, "ReadOnly"), field_view(r, volume, "ID") != NULL));
    node->traits.volumes = list_end(atoms, begin);
}

void nomad_read_node(struct reader *r, const struct doc *doc)
{
    struct nomad *nomad = nomad_of(r);
    const char *id = field_required_text(r, doc, "ID");
    struct nomad_node *node = map_get(&nomad->node_by_id, id);
    if (!node) {
        node = must_slot(&nomad->node_by_id, id)->pointer = NOMAD_NEW(nomad, struct nomad_node);
        *node = (struct nomad_node){id, .modify_index = -1, .attributes_index = -1,
                                    .hardware_index = -1};
        must_push(&nomad->nodes, node);
    }
    nomad->shows_nodes = true;
    int64_t version = field_serial(r, doc, "ModifyIndex");
    if (version >= node->modify_index) {
        node->modify_index = version;
        read_summary(r, doc, node);
    }
    /* Only the entry of a list has a "Version", and its "Attributes" are incomplete. */
    if (doc_get(doc, "Attributes") && !doc_get(doc, "Version") &&
        version >= node->attributes_index) {
        node->attributes_index = version;
        node->attributes = read_attributes(r, doc);
        node->max_allocs = field_count(r, doc, "NodeMaxAllocs", 0);
    }
    const struct doc *resources = field_map(r, doc, "NodeResources");
    /* A newer version wins. Of two copies with one version, the one that lists Processors wins. */
    int64_t detail = 2 * version + (doc_get(resources, "Processors") != NULL);
    if (resources && detail >= node->hardware_index) {
        node->hardware_index = detail;
        node->hardware = read_hardware(r, doc, resources);
        size_t begin = list_begin(r->atoms);
        EACH_ITEM (network, r, resources, "Networks")
            list_add_once(r->atoms, begin, field_text_or(r, network, "Mode", "host"));
        node->traits.network_modes = list_end(r->atoms, begin);
        node->addresses = read_addresses(r, doc, resources);
    }
}
