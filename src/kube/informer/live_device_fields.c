/* Implements live_device_fields.h. */
#include "kube/informer/live_device_fields.h"

#include "base/output/json.h"

static const char *json_of_map(struct reader *r, const struct doc *map)
{
    if (!map)
        return NULL;
    struct text text = {0};
    json_writer *json = json_begin_line(&text);
    for (const struct doc *entry = map->first; entry; entry = entry->next)
        json_doc(json, entry->key, entry);
    json_end(json);
    const char *atom = atom_text_of_length(r->atoms, text.at, text.count);
    vec_free(&text);
    return atom;
}

static LIST(char) json_of_items(struct reader *r, const struct doc *parent, const char *key)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, key)
        list_add(r->atoms, json_of_map(r, item));
    return list_end(r->atoms, begin);
}

static LIST(struct dra_config) read_configs(struct reader *r, const struct doc *parent)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, parent, "config")
        list_add(r->atoms, ATOM(r->atoms, struct dra_config, field_texts(r, item, "requests"),
                                json_of_map(r, field_map(r, item, "opaque"))));
    return list_end(r->atoms, begin);
}

static LIST(struct dra_node_term) read_node_terms(struct reader *r, const struct doc *slice_spec)
{
    const struct doc *of_slice = field_map(r, slice_spec, "nodeSelector");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, slice_spec, "devices") {
        const struct doc *basic = field_map(r, item, "basic");
        const struct doc *own = field_map(r, basic ? basic : item, "nodeSelector");
        EACH_ITEM (term, r, own ? own : of_slice, "nodeSelectorTerms")
            list_add(r->atoms, ATOM(r->atoms, struct dra_node_term, field_text(r, item, "name"),
                                    json_of_items(r, term, "matchExpressions"),
                                    json_of_items(r, term, "matchFields")));
    }
    return list_end(r->atoms, begin);
}

static void add_tolerations(struct reader *r, const struct doc *holder, const char *request)
{
    LIST(char) items = json_of_items(r, holder, "tolerations");
    if (items)
        list_add(r->atoms, ATOM(r->atoms, struct dra_tolerations, request, items));
}

static LIST(struct dra_tolerations) read_all_tolerations(struct reader *r,
                                                         const struct doc *devices)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (request, r, devices, "requests") {
        const char *name = field_required_text(r, request, "name");
        const struct doc *exactly = field_map(r, request, "exactly");
        add_tolerations(r, exactly ? exactly : request, name);
        EACH_ITEM (option, r, request, "firstAvailable")
            add_tolerations(
                r, option,
                atom_format(r->atoms, "%s/%s", name, field_required_text(r, option, "name")));
    }
    return list_end(r->atoms, begin);
}

static struct dra_live_fields read_claim_fields(struct reader *r, const struct doc *doc)
{
    const struct doc *devices = field_map(r, field_map(r, doc, "spec"), "devices");
    const struct doc *status = field_map(r, doc, "status");
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (user, r, status, "reservedFor")
        list_add(r->atoms, value_text(r, doc_get(user, "uid")));
    LIST(char) reserved_uids = list_end(r->atoms, begin);
    return (struct dra_live_fields){
        .configs = read_configs(r, devices),
        .tolerations = read_all_tolerations(r, devices),
        .reserved_uids = reserved_uids,
        .has_finalizer = list_has(field_texts(r, field_map(r, doc, "metadata"), "finalizers"),
                                  atom_text(r->atoms, CLAIM_FINALIZER)),
        .allocated_at = field_time(r, field_map(r, status, "allocation"), "allocationTimestamp", 0),
    };
}

void read_live_device_fields(struct reader *r, const struct doc *doc, struct device_object *object)
{
    const struct doc *spec = field_map(r, doc, "spec");
    struct dra_live_fields fields = {0};
    if (object->object.kind == KIND_RESOURCE_CLAIM)
        fields = read_claim_fields(r, doc);
    else if (object->object.kind == KIND_RESOURCE_SLICE)
        fields.node_terms = read_node_terms(r, spec);
    else
        fields.configs = read_configs(r, spec);
    object->live = ATOM_OF(r->atoms, struct dra_live_fields, &fields);
}
