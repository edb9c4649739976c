/* Reads a file of node types, which is a map with a list under "types", or the list alone. It may
 * be a catalogue instead. */
#include "whatif/questions/catalogue.h"
#include "whatif/questions/node_types.h"
#include "whatif/questions/nodes.h"

enum {
    /* The version of the file format. */
    FORMAT = 1
};

struct loader {
    struct simulation *sim;
    struct node_type_list *types;
    stow_error *err;
    struct map names; /* the set of those of `types` */
    struct catalogue catalogue;
};

static const char *scalar_text(struct reader *r, const struct doc *value)
{
    const char *text = value_scalar(r, value);
    return atom_text(r->atoms, text ? text : "");
}

static const struct amount *read_resources(struct reader *r, const struct doc *doc)
{
    struct simulation *sim = r->target;
    VEC(struct amount) amounts = {0};
    EACH_ENTRY (entry, r, doc, "resources") {
        struct amount amount;
        const char *text = scalar_text(r, entry);
        if (sim->ops->parse_amount(sim, entry_key(r, entry), text, &amount))
            must_push(&amounts, amount);
        else
            field_fail(r, entry, "\"%.80s: %.80s\" is not a resource and an amount", entry->key,
                       text);
    }
    const struct amount *made = amounts_make(r->atoms, amounts.at, amounts.count);
    vec_free(&amounts);
    return made;
}

static struct node_type read_type(struct reader *r, const struct doc *doc)
{
    struct simulation *sim = r->target;
    if (field_get(r, doc, "kind"))
        field_fail(r, doc,
                   "this is a cluster object, not a node type; a node type has the fields name, "
                   "like, resources, devices, labels, taints, zones and price");
    field_allow_only(r, doc, "name like resources devices labels taints zones price");
    struct node_type type = {field_required_text(r, doc, "name"),
                             NO_NODE,
                             read_resources(r, doc),
                             .taints = field_texts(r, doc, "taints"),
                             .has_taints = field_of_type(r, doc, "taints", DOC_LIST) != NULL,
                             .zones = field_texts(r, doc, "zones"),
                             .price = value_real(r, field_get(r, doc, "price"), -1, 0, 1e12)};
    type.has_devices = field_of_type(r, doc, "devices", DOC_LIST) != NULL;
    if (type.has_devices && !sim->ops->new_nodes->read_devices)
        field_fail(r, doc_get(doc, "devices"),
                   "a type of this cluster can only copy its devices, with \"like\"");
    else if (type.has_devices)
        type.devices = sim->ops->new_nodes->read_devices(r, doc);
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, doc, "labels")
        list_add(r->atoms,
                 label_make(r->atoms, sim->ops->label_key(sim, entry->key), scalar_text(r, entry)));
    type.labels = list_end(r->atoms, begin);
    stow_error err;
    const char *like = field_view(r, doc, "like");
    if (like && nodes_find_model(sim, like, &type.like, &err) != STOW_OK)
        field_fail(r, field_get(r, doc, "like"), "%s", err.message);
    const char *fault = r->failed ? NULL : sim->ops->new_nodes->check_type(sim, &type);
    if (fault)
        field_fail(r, doc, "the type %.80s %s", type.name, fault);
    return type;
}

static void add_type(struct reader *r, const struct doc *doc, struct loader *loader)
{
    struct node_type_list *types = loader->types;
    struct node_type type = read_type(r, doc);
    if (!r->failed && must_slot(&loader->names, type.name)->number++)
        field_fail(r, doc, "there are two types named %.80s", type.name);
    if (types->count && (types->at[0].price < 0) != (type.price < 0))
        field_fail(r, doc, "give every type a price, or none");
    if (types->count == MAX_LISTED_TYPES)
        field_fail(r, doc, "there are more than %d types", MAX_LISTED_TYPES);
    if (!r->failed)
        must_push(types, type);
}

static stow_status on_object(void *context, const char *file, const struct doc *doc,
                             const struct doc *list)
{
    (void)list;
    struct loader *loader = context;
    struct reader r = {loader->sim, loader->sim->atoms, file, loader->err};
    if (doc->type != DOC_MAP) {
        field_wrong_type(&r, doc, DOC_MAP);
    } else if (doc_get(doc, "InstanceType")) {
        catalogue_read_item(&loader->catalogue, &r, doc);
    } else if (doc->first && text_is_one_of(doc->first->key, CATALOGUE_LISTS)) {
        return STOW_OK; /* its items have been streamed */
    } else if (field_count(&r, doc, "format", FORMAT) != FORMAT) {
        field_fail(&r, doc_get(doc, "format"), "this stowplan reads node types of format %d",
                   FORMAT);
    } else if (!doc_get(doc, "types") && !doc_get(doc, "format")) {
        add_type(&r, doc, loader);
    } else {
        field_allow_only(&r, doc, "format types");
        EACH_ITEM (item, &r, doc, "types")
            add_type(&r, item, loader);
    }
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static stow_status on_table(const struct doc_sink *sink, const char *file, const char *text,
                            size_t length)
{
    struct loader *loader = sink->context;
    struct reader r = {loader->sim, loader->sim->atoms, file, loader->err};
    return catalogue_read_csv(&loader->catalogue, &r, text, length);
}

/* Makes a node type of each instance type that has a size. If any has a price, those without one
 * are left out, since the region does not sell them. */
static stow_status add_catalogue(struct loader *loader, const char *name)
{
    struct simulation *sim = loader->sim;
    const struct catalogue *catalogue = &loader->catalogue;
    const char *fault =
        loader->types->count ? "give either a catalogue or types of format 1, not both"
        : !sim->ops->new_nodes->type_of_instance ? "a catalogue can be used only with Kubernetes"
        : catalogue->types.count > MAX_LISTED_TYPES
            ? atom_format(sim->atoms, "there are more than %d types", MAX_LISTED_TYPES)
            : NULL;
    if (fault)
        return error_set(loader->err, STOW_EINVAL, "%s: %s", name, fault);
    bool has_prices = false;
    EACH_OF (const struct instance_type, type, catalogue->types.at, catalogue->types.count)
        has_prices |= type->vcpus > 0 && type->price >= 0;
    EACH_OF (const struct instance_type, type, catalogue->types.at, catalogue->types.count)
        if (type->vcpus > 0 && (type->price >= 0 || !has_prices))
            must_push(loader->types, sim->ops->new_nodes->type_of_instance(
                                         sim, atom_bytes(sim->atoms, type, sizeof *type), NO_NODE));
    return loader->types->count
               ? STOW_OK
               : error_set(loader->err, STOW_EINVAL,
                           "%s: no type has a size; a table needs the columns vcpu and memory_mib",
                           name);
}

stow_status node_types_read(struct simulation *sim, const char *path, struct node_type_list *out,
                            stow_error *err)
{
    static const struct doc_converter tables = {catalogue_is_csv, on_table, ".csv .csv.gz"};
    struct loader loader = {sim, out, err};
    stow_status status = doc_read_path(
        path, &(struct doc_sink){on_object, .streamed = CATALOGUE_LISTS, .converter = &tables,
                                 .context = &loader, .err = err});
    if (status == STOW_OK && loader.catalogue.types.count)
        status = add_catalogue(&loader, path);
    catalogue_free(&loader.catalogue);
    map_free(&loader.names);
    return status != STOW_OK || out->count
               ? status
               : error_set(err, STOW_EINVAL, "%s: the file has no node types", path);
}
