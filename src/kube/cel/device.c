/* Turns a device into nested maps, as DeviceMatches does in cel/compile.go. */
#include "kube/cel/device.h"

#include "kube/cel/functions.h"

static struct cel_value unmodelled(const char *what)
{
    return cel_text(KIND_UNMODELLED, what);
}

/* The scheduler gets a capacity in its canonical spelling, whatever the manifest has. That of a
 * whole number below 8Ti is short enough for ParseQuantity to keep it as an integer. */
static struct cel_value capacity_value(struct cel_run *run, const struct cel_entry *entry)
{
    const cel_integer billion = 1000000000, most = billion << 43;
    const char *unsupported = run->unsupported;
    struct cel_value value = entry->text ? cel_quantity_parse(run, entry->text)
                                         : cel_number(KIND_QUANTITY, entry->amount * 1000000);
    run->unsupported = unsupported;
    if (value.kind != KIND_QUANTITY)
        return unmodelled("a capacity that is not a usual quantity");
    bool is_whole = value.number % billion == 0 && value.number > -most && value.number < most;
    value.form = is_whole ? FORM_WHOLE : FORM_UNKNOWN;
    return value;
}

static struct cel_value entry_value(struct cel_run *run, const struct cel_entry *entry)
{
    switch (entry->type) {
    case CEL_ENTRY_INT:
        return cel_number(KIND_INT, entry->number);
    case CEL_ENTRY_BOOL:
        return cel_bool(entry->number);
    case CEL_ENTRY_STRING:
        return cel_text(KIND_STRING, entry->text);
    case CEL_ENTRY_VERSION: {
        struct cel_value version = cel_semver_parse(entry->text);
        return version.kind == KIND_SEMVER ? version : unmodelled("a version that is not valid");
    }
    case CEL_ENTRY_CAPACITY:
        return capacity_value(run, entry);
    default:
        return unmodelled("an attribute of this type");
    }
}

/* Returns the place of a key's value, which is null if the key is new. The map has room for it. */
static struct cel_value *place_of(struct cel_value *map, struct cel_value key)
{
    struct cel_value *pair = (struct cel_value *)map->items, *end = pair + 2 * map->count;
    while (pair < end &&
           (pair->length != key.length || memcmp(pair->text, key.text, key.length) != 0))
        pair += 2;
    if (pair == end) {
        map->count++;
        pair[0] = key;
        pair[1] = (struct cel_value){KIND_NULL};
    }
    return &pair[1];
}

static struct cel_value by_domain(struct cel_run *run, const struct cel_device *device,
                                  bool capacities)
{
    size_t room = 2 * device->entry_count;
    struct cel_value domains = cel_items(KIND_MAP, cel_new_items(run, room), 0);
    domains.has_default = true;
    for (size_t i = 0; i < device->entry_count && !run->unsupported; i++) {
        const struct cel_entry *entry = &device->entries[i];
        if ((entry->type == CEL_ENTRY_CAPACITY) != capacities)
            continue;
        const char *slash = strchr(entry->name, '/');
        struct cel_value *names = place_of(
            &domains, slash ? cel_substring(run, entry->name, (size_t)(slash - entry->name))
                            : cel_text(KIND_STRING, device->driver));
        if (names->kind == KIND_NULL)
            *names = cel_items(KIND_MAP, cel_new_items(run, room), 0);
        struct cel_value *value =
            place_of(names, cel_text(KIND_STRING, slash ? slash + 1 : entry->name));
        /* Upstream keeps one of the two at random. */
        *value = value->kind == KIND_NULL
                     ? entry_value(run, entry)
                     : unmodelled("a name that a device has both with and without its domain");
    }
    return domains;
}

struct cel_value cel_device_value(struct cel_run *run, const struct cel_device *device,
                                  struct cel_device_maps needed)
{
    const struct cel_value empty = cel_items(KIND_MAP, NULL, 0);
    const struct cel_value fields[] = {
        cel_text(KIND_STRING, "attributes"),
        needed.attributes ? by_domain(run, device, false) : empty,
        cel_text(KIND_STRING, "driver"),
        cel_text(KIND_STRING, device->driver),
        cel_text(KIND_STRING, "capacity"),
        needed.capacity ? by_domain(run, device, true) : empty,
        cel_text(KIND_STRING, "allowMultipleAllocations"),
        cel_bool(device->allow_multiple_allocations),
    };
    struct cel_value *items = cel_new_items(run, COUNT_OF(fields));
    memcpy(items, fields, sizeof fields);
    return cel_items(KIND_MAP, items, COUNT_OF(fields) / 2);
}
