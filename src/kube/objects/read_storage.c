/* Reads claims, volumes, and the objects that say where volumes can be used. */
#include "kube/objects/read.h"

/* The in-tree volume types, with the CSI drivers that have replaced them. `is_exclusive` means that
 * two pods on one node cannot use the same disk, unless `shares_read_only` allows it. */
static const struct in_tree {
    const char *field, *id_field, *provisioner, *driver;
    bool is_exclusive, shares_read_only;
} in_tree[] = {
    {"awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com", true, false},
    {"gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io", true, true},
    {"azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com", false, false},
    {"cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org", false, false},
    {"portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com", false,
     false},
    {"iscsi", "iqn", NULL, NULL, true, true},
};

const char *csi_driver_of(struct atoms *atoms, const char *provisioner)
{
    for (size_t i = 0; i < COUNT_OF(in_tree); i++)
        if (text_is(in_tree[i].provisioner, provisioner))
            return atom_text(atoms, in_tree[i].driver);
    return provisioner;
}

static const struct in_tree *find_in_tree(struct reader *r, const struct doc *source)
{
    for (size_t i = 0; i < COUNT_OF(in_tree); i++)
        if (field_map(r, source, in_tree[i].field))
            return &in_tree[i];
    return NULL;
}

static const char *annotation(struct reader *r, const struct doc *holder, const char *key)
{
    return field_text(r, field_map(r, field_map(r, holder, "metadata"), "annotations"), key);
}

/* Reads the fields that a claim and a volume have in common, which are all but the size. */
static struct claim_spec read_common_fields(struct reader *r, const struct doc *holder)
{
    const struct doc *spec = field_map(r, holder, "spec");
    const struct doc *class = field_of_type(r, spec, "storageClassName", DOC_TEXT);
    struct claim_spec draft = {
        .class_name = annotation(r, holder, "volume.beta.kubernetes.io/storage-class"),
        .attributes_class = field_text(r, spec, "volumeAttributesClassName"),
        .is_block = field_choice(r, spec, "volumeMode", "Filesystem Block", 0),
    };
    if (!draft.class_name && class)
        draft.class_name = value_text(r, class);
    static const char *const modes[] = {"ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
                                        "ReadWriteOncePod"};
    LIST(char) listed = field_texts(r, spec, "accessModes");
    EACH (i, listed) {
        size_t m = 0;
        while (m < COUNT_OF(modes) && !text_is(listed[i], modes[m]))
            m++;
        if (m < COUNT_OF(modes))
            draft.access_modes |= INT64_C(1) << m;
        else
            field_unknown_word(r, doc_get(spec, "accessModes"), "access mode", listed[i],
                               "ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod");
    }
    return draft;
}

const struct claim_spec *read_claim_spec(struct reader *r, const struct doc *holder)
{
    const struct doc *spec = field_map(r, holder, "spec");
    struct claim_spec draft = read_common_fields(r, holder);
    draft.bytes =
        field_bytes(r, field_map(r, field_map(r, spec, "resources"), "requests"), "storage");
    if (field_map(r, spec, "selector"))
        draft.volumes = read_selector(r, spec, "selector");
    return ATOM_OF(r->atoms, struct claim_spec, &draft);
}

static LIST(char) rbd_names(struct reader *r, const struct doc *rbd)
{
    const char *pool = field_view(r, rbd, "pool"), *image = field_required_text(r, rbd, "image");
    LIST(char) monitors = field_texts(r, rbd, "monitors");
    size_t begin = list_begin(r->atoms);
    EACH (i, monitors)
        list_add(r->atoms,
                 atom_format(r->atoms, "rbd %s %s %s", monitors[i], pool ? pool : "rbd", image));
    return list_end(r->atoms, begin);
}

/* Returns false if the volume does not affect scheduling. */
static bool read_pod_volume(struct reader *r, const struct doc *doc, struct pod_volume *volume)
{
    const struct doc *source;
    const struct in_tree *type;
    if ((source = field_map(r, doc, "persistentVolumeClaim"))) {
        volume->claim = field_required_text(r, source, "claimName");
    } else if ((source = field_map(r, doc, "ephemeral"))) {
        volume->ephemeral = read_claim_spec(r, field_map(r, source, "volumeClaimTemplate"));
    } else if ((source = field_map(r, doc, "rbd"))) {
        volume->disks = rbd_names(r, source);
        volume->shareable = field_bool(r, source, "readOnly");
    } else if ((type = find_in_tree(r, doc))) {
        source = field_map(r, doc, type->field);
        volume->handle = field_required_text(r, source, type->id_field);
        volume->driver = atom_text(r->atoms, type->driver);
        volume->shareable = type->shares_read_only && field_bool(r, source, "readOnly");
        if (type->is_exclusive)
            volume->disks =
                list_of_one(r->atoms, atom_format(r->atoms, "%s %s", type->field, volume->handle));
    }
    return source != NULL;
}

LIST(struct pod_volume) read_pod_volumes(struct reader *r, const struct doc *spec)
{
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (item, r, spec, "volumes") {
        struct pod_volume volume = {0};
        if (item->length < 2 || !read_pod_volume(r, item, &volume))
            continue;
        volume.name = value_text(r, doc_get(item, "name"));
        list_add(r->atoms, pod_volume_make(r->atoms, &volume));
    }
    return list_end(r->atoms, begin);
}

void read_claim(struct reader *r, const struct doc *doc, void *into)
{
    struct claim *claim = into;
    claim->spec = read_claim_spec(r, doc);
    claim->volume = field_text(r, field_map(r, doc, "spec"), "volumeName");
    claim->selected_node = annotation(r, doc, "volume.kubernetes.io/selected-node");
    claim->is_bound = claim->volume && annotation(r, doc, "pv.kubernetes.io/bind-completed");
    claim->is_lost = text_is(field_view(r, field_map(r, doc, "status"), "phase"), "Lost");
}

void read_volume(struct reader *r, const struct doc *doc, void *into)
{
    struct volume *volume = into;
    const struct doc *spec = field_map(r, doc, "spec"), *csi = field_map(r, spec, "csi");
    const struct doc *claim = field_map(r, spec, "claimRef");
    const struct in_tree *type = find_in_tree(r, spec);
    struct claim_spec draft = read_common_fields(r, doc);
    draft.bytes = field_bytes(r, field_map(r, spec, "capacity"), "storage");
    volume->spec = ATOM_OF(r->atoms, struct claim_spec, &draft);
    volume->labels = read_labels(r, field_map(r, doc, "metadata"));
    volume->node_affinity = read_node_selector(r, field_map(r, spec, "nodeAffinity"), "required");
    if (claim)
        volume->claim = kube_key(kube_of(r), value_text(r, doc_get(claim, "namespace")),
                                 value_text(r, doc_get(claim, "name")));
    if (csi) {
        volume->driver = field_text(r, csi, "driver");
        volume->handle = value_text(r, doc_get(csi, "volumeHandle"));
    } else if (type) {
        volume->driver = atom_text(r->atoms, type->driver);
        volume->handle = value_text(r, doc_get(field_map(r, spec, type->field), type->id_field));
    }
    /* A volume that has no status yet becomes available as soon as its controller sees it. */
    const char *phase = field_view(r, field_map(r, doc, "status"), "phase");
    volume->is_available = !phase || text_is(phase, "Available");
    volume->is_released = text_is_one_of(phase, "Released Failed");
}

uint64_t read_parameters_hash(struct reader *r, const struct doc *parent)
{
    const struct doc *parameters = field_map(r, parent, "parameters");
    const char *saved = field_view(r, parameters, SAVED_FINGERPRINT);
    return saved ? strtoull(saved, NULL, 16)
                 : template_fingerprint(parameters ? parameters : &(struct doc){0});
}

void read_storage_class(struct reader *r, const struct doc *doc, void *into)
{
    struct storage_class *class = into;
    struct atoms *atoms = r->atoms;
    class->provisioner = field_text(r, doc, "provisioner");
    class->waits_for_consumer =
        field_choice(r, doc, "volumeBindingMode", "Immediate WaitForFirstConsumer", 0);
    class->parameters = read_parameters_hash(r, doc);
    class->can_expand = field_bool(r, doc, "allowVolumeExpansion");
    class->is_default =
        text_is(annotation(r, doc, "storageclass.kubernetes.io/is-default-class"), "true") ||
        text_is(annotation(r, doc, "storageclass.beta.kubernetes.io/is-default-class"), "true");
    size_t terms = list_begin(atoms);
    EACH_ITEM (term, r, doc, "allowedTopologies") {
        size_t begin = list_begin(atoms);
        EACH_ITEM (item, r, term, "matchLabelExpressions")
            list_add(atoms, require_values(atoms, field_required_text(r, item, "key"), TEST_IN,
                                           field_texts(r, item, "values")));
        selector all = list_end(atoms, begin);
        list_add(atoms, all ? all : kube_of(r)->match_nothing);
    }
    class->allowed_nodes = list_end(atoms, terms);
}

void read_csi_node(struct reader *r, const struct doc *doc, void *into)
{
    struct csi_node *node = into;
    size_t begin = list_begin(r->atoms);
    EACH_ITEM (driver, r, field_map(r, doc, "spec"), "drivers") {
        int64_t limit = field_count(r, field_map(r, driver, "allocatable"), "count", -1);
        if (limit >= 0)
            list_add(r->atoms, ATOM(r->atoms, struct attach_limit,
                                    field_required_text(r, driver, "name"), NULL, limit));
    }
    node->limits = list_end(r->atoms, begin);
    EACH_ITEM (driver, r, field_map(r, doc, "spec"), "drivers")
        list_add(r->atoms, value_text(r, doc_get(driver, "name")));
    node->drivers = list_end(r->atoms, begin);
}

void read_csi_driver(struct reader *r, const struct doc *doc, void *into)
{
    struct csi_driver *driver = into;
    const struct doc *spec = field_map(r, doc, "spec");
    const struct doc *attaches = field_of_type(r, spec, "attachRequired", DOC_BOOL);
    driver->tracks_capacity = field_bool(r, spec, "storageCapacity");
    driver->must_be_installed = field_bool(r, spec, "preventPodSchedulingIfMissing");
    driver->skips_attach = attaches && !doc_is_true(attaches);
}

void read_storage_capacity(struct reader *r, const struct doc *doc, void *into)
{
    struct storage_capacity *capacity = into;
    capacity->class_name = field_text(r, doc, "storageClassName");
    capacity->nodes = read_selector(r, doc, "nodeTopology");
    capacity->free_bytes = field_bytes(r, doc, "capacity");
    capacity->largest_volume =
        field_bytes(r, doc, doc_get(doc, "maximumVolumeSize") ? "maximumVolumeSize" : "capacity");
}

void read_volume_attachment(struct reader *r, const struct doc *doc, void *into)
{
    struct volume_attachment *attachment = into;
    const struct doc *spec = field_map(r, doc, "spec");
    attachment->driver = field_text(r, spec, "attacher");
    attachment->node = field_text(r, spec, "nodeName");
    attachment->volume = field_text(r, field_map(r, spec, "source"), "persistentVolumeName");
}
