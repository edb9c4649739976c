/* The table of feature gates, after upstream's pkg/features/kube_features.go. */
#include "kube/objects/version.h"

#include "base/core/bits.h"
#include "base/util/suggestion.h"

#include <ctype.h>
#include <stdio.h>

enum {
    NOT_YET = NEWEST_MINOR + 1
};

static const struct {
    const char *name;
    int on_from;  /* the first version in which it is on by default */
    int added_in; /* the first version that has it, if that is after OLDEST_MINOR and anything asks
                   */
} gates[GATE_COUNT] = {
    [GATE_DRA] = {"DynamicResourceAllocation", 34},
    [GATE_DRA_ADMIN_ACCESS] = {"DRAAdminAccess", 34},
    [GATE_DRA_BINDING_CONDITIONS] = {"DRADeviceBindingConditions", 36},
    [GATE_DRA_CONSUMABLE_CAPACITY] = {"DRAConsumableCapacity", 36},
    [GATE_DRA_DEVICE_TAINTS] = {"DRADeviceTaints", 36},
    [GATE_DRA_DEVICE_TAINT_RULES] = {"DRADeviceTaintRules", 37},
    [GATE_DRA_EXTENDED_RESOURCE] = {"DRAExtendedResource", 36},
    [GATE_DRA_PARTITIONABLE_DEVICES] = {"DRAPartitionableDevices", 36},
    [GATE_DRA_PRIORITIZED_LIST] = {"DRAPrioritizedList", 34},
    [GATE_DECLARED_FEATURES] = {"NodeDeclaredFeatures", 36, 35},
    [GATE_EVICTION_REQUESTS] = {"EvictionRequestAPI", NOT_YET, 37},
    [GATE_GENERIC_WORKLOAD] = {"GenericWorkload", NOT_YET, 35},
    [GATE_POD_LEVEL_RESOURCES] = {"PodLevelResources", 34},
    [GATE_STATEFUL_SET_MAX_UNAVAILABLE] = {"MaxUnavailableStatefulSet", 37},
    [GATE_STATEFUL_SET_RECREATE] = {"StatefulSetRecreateStrategy", NOT_YET, 37},
    [GATE_STORAGE_CAPACITY_SCORING] = {"StorageCapacityScoring", 37},
    [GATE_TOLERATION_COMPARISONS] = {"TaintTolerationComparisonOperators", NOT_YET, 35},
    [GATE_VOLUME_LIMIT_SCALING] = {"VolumeLimitScaling", 37},
};

_Static_assert(GATE_COUNT <= 32, "a set of gates has 32 bits");

const char *gate_name(enum gate gate)
{
    return gates[gate].name;
}

bool version_rules_out(const struct kube_version *version, enum gate gate)
{
    /* The server may be newer than every kubelet. */
    bool is_too_old =
        version->source == VERSION_FROM_SERVER && version->minor < gates[gate].added_in;
    return !(version->gates >> gate & 1) && (is_too_old || version->denied_gates >> gate & 1);
}

int version_parse(const char *text)
{
    if (!text)
        return 0;
    text += *text == 'v';
    if (!text_begins(text, "1."))
        return 0;
    size_t digits = strspn(text + 2, "0123456789");
    bool is_number = digits && digits <= 3 && !isalpha((unsigned char)text[2 + digits]);
    return is_number ? (int)strtol(text + 2, NULL, 10) : 0;
}

static stow_status fail_unknown_gate(const char *name, stow_error *err)
{
    struct suggestion suggestion = {.typed = name};
    for (size_t gate = 0; gate < GATE_COUNT; gate++)
        suggestion_consider(&suggestion, gates[gate].name);
    if (suggestion.best)
        return error_set(err, STOW_EINVAL,
                         "--feature-gates: \"%s\" is not known; did you mean \"%s\"?", name,
                         suggestion.best);
    return error_set(err, STOW_EINVAL,
                     "--feature-gates: \"%s\" is not one of the gates that stowplan follows", name);
}

static stow_status parse_entry(struct gate_changes *changes, const char *entry, size_t length,
                               stow_error *err)
{
    char name[96] = "", value[8] = "", rest[2], copy[128];
    (void)snprintf(copy, sizeof copy, "%.*s", (int)(length < sizeof copy ? length : sizeof copy),
                   entry);
    int fields = sscanf(copy, " %95[^= ] = %7s %1s", name, value, rest);
    bool is_on = text_is_one_of(value, "true True TRUE t T 1");
    if (fields != 2 || !(is_on || text_is_one_of(value, "false False FALSE f F 0")))
        return error_set(err, STOW_EINVAL, "--feature-gates: \"%s\" is not NAME=true or NAME=false",
                         copy);
    for (size_t gate = 0; gate < GATE_COUNT; gate++) {
        if (!text_is(name, gates[gate].name))
            continue;
        uint32_t bit = (uint32_t)BIT(gate);
        changes->on = is_on ? changes->on | bit : changes->on & ~bit;
        changes->off = is_on ? changes->off & ~bit : changes->off | bit;
        return STOW_OK;
    }
    return fail_unknown_gate(name, err);
}

/* Reads a list such as "A=true,B=false". */
static stow_status gate_changes_parse(struct gate_changes *changes, const char *list,
                                      stow_error *err)
{
    while (list && *(list += strspn(list, ","))) {
        size_t length = strcspn(list, ",");
        TRY(parse_entry(changes, list, length, err));
        list += length;
    }
    return STOW_OK;
}

stow_status version_set_by_user(struct kube_version *version, const char *number, const char *list,
                                stow_error *err)
{
    version->shown[VERSION_FROM_USER] = version_parse(number);
    if (number && !version->shown[VERSION_FROM_USER])
        return error_set(err, STOW_EINVAL,
                         "--kubernetes-version \"%.80s\" is not a version; try \"1.%d\"", number,
                         NEWEST_MINOR);
    TRY(gate_changes_parse(&version->of_user, list, err));
    version_settle(version);
    return STOW_OK;
}

static uint32_t default_gates(int minor)
{
    minor = minor < NEWEST_MINOR ? minor : NEWEST_MINOR;
    uint32_t set = 0;
    for (size_t gate = 0; gate < GATE_COUNT; gate++)
        set |= (uint32_t)(minor >= gates[gate].on_from) << gate;
    return set;
}

bool version_settle(struct kube_version *version)
{
    struct kube_version old = *version;
    version->source = VERSION_FROM_USER;
    while (version->source != VERSION_IS_UNKNOWN && !version->shown[version->source])
        version->source--;
    version->minor = version->source ? version->shown[version->source] : NEWEST_MINOR;

    uint32_t on = version->of_user.on, off = version->of_user.off;
    if (version->source != VERSION_FROM_USER)
        on |= version->seen_gates;
    version->gates = (default_gates(version->minor) | on) & ~off;
    /* Until 1.35, the rules for device taints had no gate of their own. */
    if (version->minor < 35 && version->gates >> GATE_DRA_DEVICE_TAINTS & 1)
        version->gates |= (uint32_t)BIT(GATE_DRA_DEVICE_TAINT_RULES) & ~off;
    version->denied_gates = version->source == VERSION_FROM_USER ? ~version->gates : off;
    return version->minor != old.minor || version->gates != old.gates ||
           version->denied_gates != old.denied_gates;
}
