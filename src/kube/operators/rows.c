/* Reads files of rows, checks them and compiles their formulas. */
#include "kube/operators/rows.h"

#include "kube/objects/kinds.h"

#define ROW_FIELDS                                                                                 \
    "kind group versions clusterScoped $let creates suspended unknown refused assumed onLoss "     \
    "onJobFailure deadline saved scale switchover alsoCreates alsoCreatesPerPod"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz0123456789-"

struct file_reader {
    struct row_table *table;
    bool is_shipped, has_document;
    stow_error *err;
};

void row_variables_link(struct variable variables[ROW_VARIABLE_COUNT])
{
    static const char *const names[] = {"kind", "name",     "namespace", "metadata",
                                        "spec", "existing", "labels"};
    for (size_t i = 0; i < ROW_VARIABLE_COUNT; i++) {
        variables[i].name = names[i];
        variables[i].outer = i ? &variables[i - 1] : NULL;
    }
}

/* Checks the fields of the entries that are written out in `creates`. Computed entries are checked
 * when they are evaluated. */
static void check_entries(struct reader *r, struct row *row, const struct doc *creates)
{
    if (creates && creates->type == DOC_LIST)
        EACH_VALUE (entry, creates)
            check_entries(r, row, entry);
    if (!creates || creates->type != DOC_MAP)
        return;
    field_allow_only(r, creates, ENTRY_FIELDS " $each $let $if $then $else $merge");
    row->borrows_template |= doc_get(creates, "templateOf") != NULL;
    check_entries(r, row, doc_get(creates, "$then"));
    check_entries(r, row, doc_get(creates, "$else"));
}

/* Returns the row's map without the fields that are not formulas of the object. */
static const struct doc *body_of(struct arena *arena, const struct doc *row)
{
    struct doc *body = doc_copy(arena, row);
    for (struct doc **link = &body->first; *link;) {
        if (text_is_one_of((*link)->key, "kind group versions clusterScoped onLoss onJobFailure "
                                         "deadline saved scale switchover"))
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
    return body;
}

static const struct formula *compile_field(struct reader *r, struct arena *arena,
                                           const struct doc *field,
                                           const struct variable *variables)
{
    return field ? formula_compile(r, arena, doc_copy(arena, field), variables) : NULL;
}

/* Checks the `group` of a row or of a list, and returns it. */
static const char *read_group(struct reader *r, const struct doc *doc)
{
    const char *group = field_required_text(r, doc, "group");
    if (!r->failed && (group[strspn(group, LOWER_CASE ".")] || !strchr(group, '.')))
        field_fail(r, doc_get(doc, "group"),
                   "the group \"%.80s\" is not a domain such as example.com, with no version",
                   group);
    return group;
}

/* Returns an empty row for a kind, whose name is at `at`. */
static struct row *begin_row(struct reader *r, struct arena *arena, const struct doc *at,
                             const char *kind, const char *group)
{
    if (!*kind || kind[strspn(kind, "ABCDEFGHIJKLMNOPQRSTUVWXYZ" LOWER_CASE)])
        field_fail(r, at, "the kind \"%.80s\" is not a single word in ASCII", kind);
    if (kind_find(kind, atom_format(r->atoms, "%s/", group)) != KIND_OTHER)
        field_fail(r, at, "%s is built in, so a row cannot describe it", kind);
    struct row *row = must(arena_array(arena, 1, sizeof *row));
    *row = (struct row){atom_text(r->atoms, r->file), at->line,
                        atom_format(r->atoms, "%s.%s", kind, group)};
    return row;
}

static struct switchover_rule read_switchover(struct reader *r, const struct doc *doc)
{
    struct switchover_rule rule = {0};
    if (!doc)
        return rule;
    field_allow_only(r, doc,
                     "instanceLabel instance clusterLabel roleLabel primary replica budgetSuffix");
    rule.instance_label = field_required_text(r, doc, "instanceLabel");
    rule.instance = field_required_text(r, doc, "instance");
    rule.cluster_label = field_required_text(r, doc, "clusterLabel");
    rule.role_label = field_required_text(r, doc, "roleLabel");
    rule.primary = field_required_text(r, doc, "primary");
    rule.replica = field_required_text(r, doc, "replica");
    rule.budget_suffix = field_required_text(r, doc, "budgetSuffix");
    return rule;
}

static const struct row *read_row(struct reader *r, struct arena *arena, const struct doc *doc)
{
    field_allow_only(r, doc, ROW_FIELDS);
    const char *kind = field_required_text(r, doc, "kind"), *group = read_group(r, doc);
    if (r->failed)
        return NULL;
    struct row *row = begin_row(r, arena, doc, kind, group);
    EACH_VALUE (field, doc)
        if (text_is(field->key, "creates") && !tree_present(field))
            field_fail(r, field, "creates is empty; leave it out if the kind makes no pods");
    check_entries(r, row, doc_get(doc, "creates"));
    struct variable variables[ROW_VARIABLE_COUNT] = {0};
    row_variables_link(variables);
    row->versions = field_texts(r, doc, "versions");
    row->is_cluster_scoped = field_bool(r, doc, "clusterScoped");
    row->body = formula_compile(r, arena, body_of(arena, doc), &variables[VARIABLE_EXISTING]);
    row->on_loss = compile_field(r, arena, doc_get(doc, "onLoss"), &variables[VARIABLE_LABELS]);
    row->on_job_failure =
        compile_field(r, arena, doc_get(doc, "onJobFailure"), &variables[VARIABLE_LABELS]);
    row->deadline = compile_field(r, arena, doc_get(doc, "deadline"), &variables[VARIABLE_LABELS]);
    const struct doc *saved = field_map(r, doc, "saved");
    field_allow_only(r, saved, "annotations spec status");
    row->saved = saved ? doc_copy(arena, saved) : NULL;
    row->switchover = read_switchover(r, field_map(r, doc, "switchover"));
    row->scale = compile_field(r, arena, doc_get(doc, "scale"), &variables[VARIABLE_LABELS]);
    return row;
}

static void add_row(struct file_reader *reader, const struct row *row)
{
    if (reader->is_shipped)
        must_push(&reader->table->shipped, row);
    else
        must_push(&reader->table->users, row);
}

/* These rows have no body, and the objects of their kinds are not kept. */
static void read_kinds_without_pods(struct file_reader *reader, struct reader *r,
                                    const struct doc *doc)
{
    field_allow_only(r, doc, "group kinds");
    const char *group = read_group(r, doc);
    field_required(r, doc, "kinds");
    for (const struct doc *kind = field_first(r, doc, "kinds", DOC_LIST); kind && !r->failed;
         kind = kind->next)
        add_row(reader, begin_row(r, &reader->table->arena, kind, value_text(r, kind), group));
}

static stow_status on_document(void *context, const char *file, const struct doc *doc,
                               const struct doc *list)
{
    (void)list;
    struct file_reader *reader = context;
    struct row_table *table = reader->table;
    struct reader r = {NULL, table->atoms, file, reader->err};
    reader->has_document = true;
    if (!tree_present(doc_get(doc, "format")))
        field_fail(&r, doc, "a file of kinds begins with \"format: %d\"", KINDS_FORMAT);
    int64_t format = value_integer(&r, doc_get(doc, "format"), KINDS_FORMAT, 1, INT32_MAX);
    if (format > KINDS_FORMAT)
        field_fail(&r, doc_get(doc, "format"),
                   "this file has format %d, which needs a newer stowplan", (int)format);
    if (!r.failed)
        field_allow_only(&r, doc, "format shared withoutPods kinds");
    if (!doc_get(doc, "withoutPods"))
        field_required(&r, doc, "kinds");
    EACH_ITEM (item, &r, doc, "withoutPods")
        read_kinds_without_pods(reader, &r, item);
    EACH_ITEM (item, &r, doc, "kinds") {
        const struct row *row = read_row(&r, &table->arena, item);
        if (r.failed)
            break;
        add_row(reader, row);
    }
    return r.failed ? STOW_EINVAL : STOW_OK;
}

static struct doc_sink sink_for(struct file_reader *reader)
{
    return (struct doc_sink){.object = on_document, .context = reader, .err = reader->err};
}

stow_status row_table_read(struct row_table *table, const char *path, stow_error *err)
{
    struct file_reader reader = {table, .err = err};
    struct doc_sink sink = sink_for(&reader);
    TRY(doc_read_path(path, &sink));
    return reader.has_document ? STOW_OK
                               : error_set(err, STOW_EINVAL, "%s: there are no kinds in it", path);
}

static void parse_shipped_files(struct row_table *table, const char *group)
{
    struct file_reader reader = {table, true, .err = &table->shipped_error};
    struct doc_sink sink = sink_for(&reader);
    for (const struct shipped_file *file = shipped_kind_files; file->name; file++)
        if (strstr(file->text, group) && !must_slot(&table->parsed_files, file)->number++)
            table->has_shipped_error |=
                doc_read_text(file->name, file->text, strlen(file->text), &sink) != STOW_OK;
}

static const struct row *last_match(const struct row *const *rows, size_t count, const char *type,
                                    const char *version)
{
    while (count--)
        if (rows[count]->type == type &&
            (!rows[count]->versions || list_has(rows[count]->versions, version)))
            return rows[count];
    return NULL;
}

const struct row *row_table_find(struct row_table *table, const char *type)
{
    const struct map_slot *known = map_find(&table->found, MAP_KEY(type));
    const char *slash = strchr(type, '/');
    if (known || !slash)
        return known ? known->constant : NULL;
    const char *bare = atom_format(table->atoms, "%.*s", (int)(slash - type), type),
               *version = atom_text(table->atoms, slash + 1), *dot = strchr(bare, '.');
    const struct row *row = last_match(table->users.at, table->users.count, bare, version);
    if (!row && dot) {
        parse_shipped_files(table, atom_format(table->atoms, "group: %s\n", dot + 1));
        row = last_match(table->shipped.at, table->shipped.count, bare, version);
    }
    return must_slot(&table->found, type)->constant = row;
}

void row_table_free(struct row_table *table)
{
    arena_free(&table->arena);
    vec_free(&table->users);
    vec_free(&table->shipped);
    map_free(&table->parsed_files);
    map_free(&table->found);
}
