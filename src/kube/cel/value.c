/* Makes values, and keeps the account of an evaluation's cost. */
#include "kube/cel/value.h"

struct cel_value cel_unsupported(struct cel_run *run, const char *what)
{
    if (!run->unsupported)
        run->unsupported = arena_format(&run->arena, "%s is not supported", what);
    return cel_error(run->unsupported);
}

bool cel_charge(struct cel_run *run, double cost)
{
    run->cost += cost;
    if (run->cost > CEL_MAX_COST)
        cel_unsupported(run, "an evaluation that may pass the cost limit");
    return !run->unsupported;
}

struct cel_value *cel_new_items(struct cel_run *run, size_t count)
{
    cel_charge(run, (double)count);
    return must(arena_take(&run->arena, (count + 1) * sizeof(struct cel_value)));
}

struct cel_value cel_substring(struct cel_run *run, const char *text, size_t length)
{
    cel_charge(run, (double)length / 10);
    return cel_text(KIND_STRING, must_copy(&run->arena, text, length));
}

struct cel_value cel_some(struct cel_run *run, struct cel_value value)
{
    struct cel_value *item = cel_new_items(run, 1);
    *item = value;
    return cel_items(KIND_OPTIONAL, item, 1);
}

const char *cel_kind_name(enum cel_kind kind)
{
    static const char *const names[128] = {
        [KIND_NULL] = "null_type",
        [KIND_BOOL] = "bool",
        [KIND_INT] = "int",
        [KIND_UINT] = "uint",
        [KIND_DOUBLE] = "double",
        [KIND_STRING] = "string",
        [KIND_QUANTITY] = "kubernetes.Quantity",
        [KIND_SEMVER] = "kubernetes.Semver",
        [KIND_IP] = "net.IP",
        [KIND_CIDR] = "net.CIDR",
        [KIND_TYPE] = "type",
        [KIND_LIST] = "list",
        [KIND_MAP] = "map",
        [KIND_OPTIONAL] = "optional_type",
        [KIND_DEVICE] = "kubernetes.DRADevice",
        [KIND_ANY] = "google.protobuf.Any",
    };
    return names[kind] ? names[kind] : "dyn";
}
