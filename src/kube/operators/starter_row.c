/* Takes each map that looks like a pod template for one set of pods, and the nearest field that is
 * named like a count for its size. */
#include "kube/operators/starter_row.h"

#include "kube/formula/tree.h"
#include "kube/operators/rows.h"

#include <ctype.h>

enum {
    MOST_SETS = 8,
};

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

struct guesser {
    struct atoms *atoms;
    struct text row;
    int sets;
};

/* Returns the expression for a child, or NULL if its key cannot be written plainly in YAML. */
static const char *path_to(struct guesser *g, const char *parent, const char *key, size_t index)
{
    if (!key)
        return atom_format(g->atoms, "%s[%zu]", parent, index);
    if (isalpha((unsigned char)*key) && !key[strspn(key, PLAIN_CHARACTERS)])
        return atom_format(g->atoms, "%s.%s", parent, key);
    return key[strspn(key, PLAIN_CHARACTERS "-./")] || strlen(key) > 253
               ? NULL
               : atom_format(g->atoms, "%s[\"%s\"]", parent, key);
}

static const char *count_in(struct guesser *g, const struct doc *map, const char *path,
                            const char *outer)
{
    EACH_VALUE (field, map)
        if (field->type == DOC_NUMBER &&
            text_is_one_of(field->key, "replicas replicaCount instances count size parallelism"))
            return atom_format(g->atoms, "$(%s.%s ?? 1)", path, field->key);
    return outer;
}

static void add_set(struct guesser *g, const char *count, const char *template)
{
    const char *suffix = g->sets++ ? atom_format(g->atoms, "-%d", g->sets) : "";
    text_add(&g->row,
             "  - standIn: true\n"
             "    object:\n"
             "      apiVersion: apps/v1\n"
             "      kind: Deployment\n"
             "      metadata:\n"
             "        name: $(name)%s\n"
             "      spec:\n"
             "        replicas: %s\n"
             "        template:%s\n",
             suffix, count, template);
}

static void find_templates(struct guesser *g, const struct doc *value, const char *path,
                           const char *count)
{
    if (g->sets == MOST_SETS || value->type < DOC_LIST)
        return;
    count = count_in(g, value, path, count);
    if (tree_first(doc_get(doc_get(value, "spec"), "containers"))) {
        add_set(g, count, atom_format(g->atoms, " $(only(%s, \"metadata spec\"))", path));
        return;
    }
    if (tree_first(doc_get(value, "containers")) && !text_is(path, "spec")) {
        add_set(g, count, atom_format(g->atoms, "\n          spec: $(%s)", path));
        return;
    }
    size_t index = 0;
    EACH_VALUE (child, value) {
        const char *inner = child->type >= DOC_LIST ? path_to(g, path, child->key, index) : NULL;
        if (inner)
            find_templates(g, child, inner, count);
        index++;
    }
}

const char *starter_row(struct atoms *atoms, const char *type, const struct doc *object)
{
    struct guesser g = {atoms};
    const struct doc *spec = doc_get(object, "spec");
    const char *group = strchr(type, '.') + 1;
    text_add(&g.row, "format: %d\nkinds:\n- kind: %.*s\n  group: %.*s\n  creates:\n", KINDS_FORMAT,
             (int)(group - 1 - type), type, (int)strcspn(group, "/"), group);
    if (spec)
        find_templates(&g, spec, "spec", "1");
    if (!g.sets)
        add_set(&g, count_in(&g, spec, "spec", "1"),
                "\n          spec:\n"
                "            $merge: $(only(spec, \"nodeSelector affinity tolerations\"))\n"
                "            containers:\n"
                "            - name: main\n"
                "              resources: $(spec.resources)");
    return text_finish(&g.row, atoms);
}
