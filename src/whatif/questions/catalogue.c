/* Reads the records of a catalogue. A row of CSV is turned into a small tree, so that both formats
 * are checked by the functions of field.h. */
#include "whatif/questions/catalogue.h"

#include "base/parse/csv_rows.h"

#include <ctype.h>
#include <math.h>

enum {
    MAX_AMOUNT = 1 << 30,
    MAX_HEADING_BYTES = 64,
    PREVIEW_BYTES = 4096,
};

#define COLUMNS                                                                                    \
    "name vcpu memory_mib architecture gpus gpu_model gpu_maker max_pods price_usd_hour "          \
    "spot_price_usd_hour allocatable_cpu_milli allocatable_memory_mib category family generation"

static struct instance_type *record_of(struct catalogue *catalogue, const char *name)
{
    struct instance_type unstated = {name,
                                     .vcpus = -1,
                                     .memory_mib = -1,
                                     .gpus = -1,
                                     .max_pods = -1,
                                     .allocatable_cpu_milli = -1,
                                     .allocatable_memory_mib = -1,
                                     .price = -1,
                                     .spot_price = -1};
    size_t row = must_row(&catalogue->rows, name, &catalogue->types, unstated);
    return &catalogue->types.at[row];
}

static int64_t whole_number(struct reader *r, const struct doc *parent, const char *key,
                            int64_t fallback)
{
    const struct doc *value = field_get(r, parent, key);
    double number = value_real(r, value, (double)fallback, 0, MAX_AMOUNT);
    const char *text = value_scalar(r, value);
    /* In "16.000", the point may separate thousands. */
    if (number != floor(number) || (text && text_ends(text, ".000")))
        field_fail(r, value, "%s must be a whole number, with no separators", key);
    return (int64_t)number;
}

static double price_of(struct reader *r, const struct doc *parent, const char *key, double fallback)
{
    return value_real(r, field_get(r, parent, key), fallback, 0, 1e12);
}

/* Returns a text as Karpenter puts it in a label: in lower case, with dashes for spaces. */
static const char *label_value(struct reader *r, const struct doc *parent, const char *key,
                               const char *fallback)
{
    const char *stated = value_scalar(r, field_get(r, parent, key));
    struct text text = {0};
    for (const char *c = stated; c && *c; c++)
        text_add(&text, "%c", *c == ' ' ? '-' : tolower((unsigned char)*c));
    return text.count ? text_finish(&text, r->atoms) : fallback;
}

static const char *architecture_name(struct atoms *atoms, const char *stated)
{
    return text_begins(stated, "x86_64")                                ? atom_text(atoms, "amd64")
           : text_begins(stated, "arm64") || text_is(stated, "aarch64") ? atom_text(atoms, "arm64")
                                                                        : stated;
}

/* A NULL `value` records that the type has no such label, unless another file gives it one. */
static void add_label(struct reader *r, struct instance_type *type, const char *key,
                      const char *value)
{
    const struct label *label = label_make(r->atoms, atom_text(r->atoms, key), value);
    if (labels_value(type->labels, label->key))
        return;
    size_t begin = list_begin(r->atoms);
    EACH (i, type->labels)
        if (type->labels[i]->key != label->key)
            list_add(r->atoms, type->labels[i]);
    list_add(r->atoms, label);
    type->labels = list_end(r->atoms, begin);
}

/* Refuses a second record of a type's size, since only prices may come from another file. */
static void set_size(struct reader *r, const struct doc *at, struct instance_type *type,
                     int64_t vcpus, int64_t memory_mib)
{
    if (type->vcpus >= 0)
        field_fail(r, at, "there are two types named %.80s", type->name);
    if (vcpus <= 0 || memory_mib <= 0)
        field_fail(r, at, "the type %.80s needs its vCPUs and its memory in MiB", type->name);
    type->vcpus = vcpus;
    type->memory_mib = memory_mib;
}

static void read_row(struct catalogue *catalogue, struct reader *r, const struct doc *row)
{
    const char *name = field_required_text(r, row, "name");
    if (r->failed)
        return;
    struct instance_type *type = record_of(catalogue, name);
    if (doc_get(row, "vcpu") || doc_get(row, "memory_mib"))
        set_size(r, row, type, whole_number(r, row, "vcpu", 0),
                 whole_number(r, row, "memory_mib", 0));
    type->architecture =
        architecture_name(r->atoms, label_value(r, row, "architecture", type->architecture));
    type->category = label_value(r, row, "category", type->category);
    type->family = label_value(r, row, "family", type->family);
    type->generation = label_value(r, row, "generation", type->generation);
    type->gpu_model = label_value(r, row, "gpu_model", type->gpu_model);
    type->gpu_maker = label_value(r, row, "gpu_maker", type->gpu_maker);
    type->gpus = whole_number(r, row, "gpus", type->gpus);
    type->max_pods = whole_number(r, row, "max_pods", type->max_pods);
    type->allocatable_cpu_milli =
        whole_number(r, row, "allocatable_cpu_milli", type->allocatable_cpu_milli);
    type->allocatable_memory_mib =
        whole_number(r, row, "allocatable_memory_mib", type->allocatable_memory_mib);
    type->price = price_of(r, row, "price_usd_hour", type->price);
    type->spot_price = price_of(r, row, "spot_price_usd_hour", type->spot_price);
    if (type->vcpus > 0 && (type->allocatable_cpu_milli > type->vcpus * 1000 ||
                            type->allocatable_memory_mib > type->memory_mib))
        field_fail(r, row, "the type %.80s has more allocatable than its size", name);
    for (const struct doc *cell = row->first; cell; cell = cell->next)
        if (strchr(cell->key, '/'))
            add_label(r, type, cell->key, cell->length ? atom_text(r->atoms, cell->text) : NULL);
}

/* Writes a heading as COLUMNS spells it, and returns whether it is among them. */
static bool spell_column(const char *cell, size_t length, char out[MAX_HEADING_BYTES])
{
    for (; length && strchr("\" \xef\xbb\xbf", *cell); length--)
        cell++;
    while (length && strchr("\" ", cell[length - 1]))
        length--;
    if (length >= MAX_HEADING_BYTES)
        return false;
    for (size_t i = 0; i < length; i++)
        out[i] = (char)(cell[i] == ' ' || cell[i] == '-' ? '_' : tolower((unsigned char)cell[i]));
    out[length] = '\0';
    return text_is_one_of(out, COLUMNS);
}

static bool is_heading(void *context, const char *cell, size_t length)
{
    (void)context;
    char name[MAX_HEADING_BYTES];
    return spell_column(cell, length, name);
}

struct table {
    struct catalogue *catalogue;
    struct reader *reader;
    VEC(const char *) headings;
};

static void read_headings(struct table *t, const struct row *row)
{
    struct reader *r = t->reader;
    for (size_t i = 0; i < row->count; i++) {
        char name[MAX_HEADING_BYTES];
        bool is_known = spell_column(row->cells[i], strlen(row->cells[i]), name);
        const char *heading = atom_text(r->atoms, is_known ? name : row->cells[i]);
        for (size_t j = 0; is_known && j < i; j++)
            if (t->headings.at[j] == heading)
                field_fail(r, &(struct doc){.line = (uint32_t)row->line},
                           "there are two columns named %s", heading);
        must_push(&t->headings, heading);
    }
}

/* A spreadsheet that puts semicolons between cells writes a comma in a fraction. */
static const char *cell_text(struct atoms *atoms, const struct row *row, size_t column,
                             const char *heading)
{
    const char *cell = column < row->count ? row->cells[column] : "", *comma = strchr(cell, ',');
    return comma && row->separator == ';' && text_ends(heading, "_hour")
               ? atom_format(atoms, "%.*s.%s", (int)(comma - cell), cell, comma + 1)
               : cell;
}

static stow_status on_row(void *context, const struct row *row)
{
    struct table *t = context;
    struct reader *r = t->reader;
    size_t count = t->headings.count;
    struct doc *cells = must_array(count, struct doc);
    struct doc map = {.first = cells, .line = (uint32_t)row->line, .type = DOC_MAP};
    for (size_t i = 0; i < count; i++) {
        const char *key = t->headings.at[i], *text = cell_text(r->atoms, row, i, key);
        cells[i] = (struct doc){.key = key,
                                .next = i + 1 < count ? &cells[i + 1] : NULL,
                                .text = text,
                                .key_length = (uint32_t)strlen(key),
                                .length = (uint32_t)strlen(text),
                                .line = map.line,
                                .type = DOC_TEXT};
    }
    for (size_t i = count; count && i < row->count; i++)
        if (*row->cells[i])
            field_fail(r, &map, "the row has more cells than the heading");
    if (count)
        read_row(t->catalogue, r, &map);
    else
        read_headings(t, row);
    free(cells);
    return r->failed ? STOW_EINVAL : STOW_OK;
}

static stow_status stop_at_heading(void *context, const struct row *row)
{
    /* A line of YAML, such as "{name: a, gpus, vcpu}", has a colon. */
    bool *is_table = context;
    *is_table = row->count > 1 && !strchr(row->cells[0], ':');
    return STOW_EINVAL;
}

bool catalogue_is_csv(const char *start, size_t length)
{
    char text[PREVIEW_BYTES + 1] = {0};
    bool is_table = false;
    stow_error ignored;
    memcpy(text, start, length < PREVIEW_BYTES ? length : PREVIEW_BYTES);
    csv_read_rows("", text, &(struct csv_sink){is_heading, stop_at_heading, &is_table, &ignored});
    return is_table;
}

stow_status catalogue_read_csv(struct catalogue *catalogue, struct reader *r, const char *text,
                               size_t length)
{
    if (length >= DOC_MAX_OBJECT_BYTES || memchr(text, '\0', length))
        return error_set(r->err, STOW_EINVAL, "%s: a catalogue must be text of under %d MiB",
                         r->file, DOC_MAX_OBJECT_BYTES >> 20);
    struct table t = {catalogue, r};
    char *copy = must(strndup(text, length));
    stow_status status =
        csv_read_rows(r->file, copy, &(struct csv_sink){is_heading, on_row, &t, r->err});
    free(copy);
    vec_free(&t.headings);
    return status;
}

static void add_aws_label(struct reader *r, struct instance_type *type, const char *name,
                          const struct doc *parent, const char *key)
{
    add_label(r, type, atom_format(r->atoms, "karpenter.k8s.aws/instance-%s", name),
              label_value(r, parent, key, NULL));
}

/* The VPC plugin gives pods the addresses of the default network card, less one for each interface.
 * Two more pods use the host's network. */
static int64_t address_limited_pods(struct reader *r, const struct doc *network)
{
    int64_t interfaces = whole_number(r, network, "MaximumNetworkInterfaces", 0),
            addresses = whole_number(r, network, "Ipv4AddressesPerInterface", 0),
            chosen = whole_number(r, network, "DefaultNetworkCardIndex", 0);
    EACH_ITEM (card, r, network, "NetworkCards")
        if (whole_number(r, card, "NetworkCardIndex", 0) == chosen)
            interfaces = whole_number(r, card, "MaximumNetworkInterfaces", interfaces);
    int64_t pods = interfaces * (addresses - 1) + 2;
    return !interfaces || !addresses ? -1 : pods < MAX_AMOUNT ? pods : MAX_AMOUNT;
}

static void read_accelerators(struct reader *r, const struct doc *item, struct instance_type *type)
{
    EACH_ITEM (gpu, r, field_map(r, item, "GpuInfo"), "Gpus") {
        type->gpus = (type->gpus > 0 ? type->gpus : 0) + whole_number(r, gpu, "Count", 0);
        type->gpu_model = label_value(r, gpu, "Name", NULL);
        type->gpu_maker = label_value(r, gpu, "Manufacturer", NULL);
        add_aws_label(r, type, "gpu-memory", field_map(r, gpu, "MemoryInfo"), "SizeInMiB");
    }
    EACH_ITEM (device, r, field_map(r, item, "NeuronInfo"), "NeuronDevices") {
        add_aws_label(r, type, "accelerator-name", device, "Name");
        add_aws_label(r, type, "accelerator-count", device, "Count");
        add_label(r, type, "karpenter.k8s.aws/instance-accelerator-manufacturer",
                  atom_text(r->atoms, "aws"));
    }
}

static void read_description(struct reader *r, const struct doc *item, struct instance_type *type)
{
    const struct doc *processor = field_map(r, item, "ProcessorInfo"),
                     *network = field_map(r, item, "NetworkInfo"),
                     *disks = field_map(r, item, "InstanceStorageInfo"),
                     *ebs = field_map(r, item, "EbsInfo");
    set_size(r, item, type, whole_number(r, field_map(r, item, "VCpuInfo"), "DefaultVCpus", 0),
             whole_number(r, field_map(r, item, "MemoryInfo"), "SizeInMiB", 0));
    LIST(char) architectures = field_texts(r, processor, "SupportedArchitectures");
    EACH (i, architectures)
        if (!type->architecture || text_is(type->architecture, "i386"))
            type->architecture = architecture_name(r->atoms, architectures[i]);
    type->max_pods = type->max_pods < 0 ? address_limited_pods(r, network) : type->max_pods;
    read_accelerators(r, item, type);
    add_aws_label(r, type, "hypervisor", item, "Hypervisor");
    add_aws_label(r, type, "cpu-manufacturer", processor, "Manufacturer");
    add_aws_label(r, type, "encryption-in-transit-supported", network,
                  "EncryptionInTransitSupported");
    if (!text_is(field_view(r, disks, "NvmeSupport"), "unsupported"))
        add_aws_label(r, type, "local-nvme", disks, "TotalSizeInGB");
    if (text_is(field_view(r, ebs, "EbsOptimizedSupport"), "default"))
        add_aws_label(r, type, "ebs-bandwidth", field_map(r, ebs, "EbsOptimizedInfo"),
                      "MaximumBandwidthInMbps");
    static const char *const optional[] = {"local-nvme", "ebs-bandwidth", "accelerator-name",
                                           "accelerator-count", "accelerator-manufacturer"};
    for (size_t i = 0; i < COUNT_OF(optional); i++)
        add_label(r, type, atom_format(r->atoms, "karpenter.k8s.aws/instance-%s", optional[i]),
                  NULL);
}

void catalogue_read_item(struct catalogue *catalogue, struct reader *r, const struct doc *item)
{
    const char *name = field_required_text(r, item, "InstanceType");
    if (r->failed)
        return;
    struct instance_type *type = record_of(catalogue, name);
    const char *product = field_view(r, item, "ProductDescription");
    /* Spot prices differ by zone and by hour. The highest never overstates a saving. */
    if (!doc_get(item, "SpotPrice"))
        read_description(r, item, type);
    else if (!product || text_begins(product, "Linux/UNIX"))
        type->spot_price = fmax(type->spot_price, price_of(r, item, "SpotPrice", -1));
}

void catalogue_free(struct catalogue *catalogue)
{
    vec_free(&catalogue->types);
    map_free(&catalogue->rows);
}

double instance_type_price(struct simulation *sim, const struct instance_type *type, bool is_spot)
{
    if (is_spot && type->spot_price < 0 && type->price >= 0)
        notes_assume(sim->notes,
                     atom_text(sim->atoms, "Where the catalogue has no spot price, a spot node "
                                           "costs as much as an on-demand one."));
    return is_spot && type->spot_price >= 0 ? type->spot_price : type->price;
}
