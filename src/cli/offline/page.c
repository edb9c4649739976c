/* The text of the page is the report's. The nodes are written as JSON, which web/page.js draws. */
#include "cli/offline/page.h"

#include "base/output/html.h"
#include "base/output/markup.h"
#include "cli/offline/causes.h"
#include "cli/offline/plan_checks.h"
#include "cli/offline/top_devices.h"
#include "cli/offline/top_queues.h"

extern const char page_style[], page_script[];

struct node_data_writer {
    const struct offline *offline;
    const struct report *report;
    json_writer *json;
    struct map label_numbers; /* a list of labels -> its index in `sets`, plus one */
    VEC(const struct label *) labels;
    VEC(label_list) sets;
};

static int64_t set_number(struct node_data_writer *w, label_list labels)
{
    if (!labels)
        return -1;
    size_t row = must_row(&w->label_numbers, labels, &w->sets, labels);
    return (int64_t)row;
}

static void write_amounts(struct node_data_writer *w, const char *key, const int64_t *amounts)
{
    json_open_list(w->json, key);
    EACH_IN (i, &w->report->after.resources)
        json_integer(w->json, NULL, amounts[i]);
    json_close_list(w->json);
}

/* A node that the answer deletes is described as it was, but holds nothing. */
static void write_node(struct node_data_writer *w, node_id node)
{
    static const char *const marks[] = {"", "fits", "receives", "new", "removed", "fails"};
    struct simulation *sim = w->offline->sim;
    const struct frontend *frontend = w->offline->frontend;
    const struct node_usage *before = node_usage_of(w->report->before, node),
                            *after = node_usage_of(&w->report->after, node),
                            *known = after->def ? after : before;
    if (!known->def)
        return;
    const char *name = after->def ? sim->ops->node_name(sim, node) : before->def->name;
    const struct map_slot *mark = map_find(&w->offline->marks, MAP_KEY(name));
    json_open_map(w->json, NULL);
    json_text(w->json, "name", name);
    json_text(w->json, "pool", known->pool);
    json_text(w->json, "type", known->identity.instance_type);
    json_text(w->json, "zone", known->identity.zone);
    json_text(w->json, "state",
              after->def ? frontend->ops->node_state(frontend, node, true) : "deleted");
    json_text(w->json, "mark", marks[mark ? mark->number : before->def ? NO_MARK : MARK_NEW]);
    json_bool(w->json, "disabled", !after->def || after->is_disabled);
    json_integer(w->json, "labels", set_number(w, known->def->labels));
    write_amounts(w, "capacity", known->capacity);
    write_amounts(w, "used", after->used);
    if (before->def)
        write_amounts(w, "before", before->used);
    json_open_list(w->json, "tasks"); /* for each task, its name and then its labels */
    if (after->def) {
        EACH_TASK_ON (task, sim->cluster, node) {
            json_text(w->json, NULL, sim->ops->task_name(sim, task));
            json_integer(w->json, NULL, set_number(w, task_at(sim->cluster, task)->group->labels));
        }
    }
    json_close_list(w->json);
    json_close_map(w->json);
}

/* Writes the labels, apart from the engine's private ones, whose keys print as "". */
static void write_labels(struct node_data_writer *w)
{
    struct map numbers = {0};
    json_open_list(w->json, "sets");
    EACH_IN (s, &w->sets) {
        json_open_list(w->json, NULL);
        EACH (i, w->sets.at[s]) {
            const struct label *label = w->sets.at[s][i];
            if (*label->key)
                json_integer(w->json, NULL, (int64_t)must_row(&numbers, label, &w->labels, label));
        }
        json_close_list(w->json);
    }
    json_close_list(w->json);
    json_open_list(w->json, "labels");
    EACH_IN (i, &w->labels)
        json_text(w->json, NULL,
                  atom_format(w->offline->atoms, "%s=%s", w->labels.at[i]->key,
                              (const char *)w->labels.at[i]->value));
    json_close_list(w->json);
    map_free(&numbers);
}

static void write_data(const struct offline *offline, const struct report *report)
{
    struct text data = {0};
    struct node_data_writer w = {offline, report, json_begin_line(&data)};
    json_text(w.json, "noun", offline->frontend->ops->task_noun);
    json_open_list(w.json, "resources");
    EACH_IN (i, &report->after.resources)
        json_text(w.json, NULL, report->after.resources.at[i]->name);
    json_close_list(w.json);
    json_open_list(w.json, "nodes");
    for (node_id node = 0; node < report->before->nodes.count || node < report->after.nodes.count;
         node++)
        write_node(&w, node);
    json_close_list(w.json);
    write_labels(&w);
    json_end(w.json);
    for (const char *at = data.at; *at; at += *at == '<') { /* a "<" could end the script element */
        size_t length = strcspn(at, "<");
        (void)fwrite(at, 1, length, stdout);
        at += length;
        (void)fputs(*at ? "\\u003c" : "", stdout);
    }
    vec_free(&w.labels);
    vec_free(&w.sets);
    map_free(&w.label_numbers);
    vec_free(&data);
}

static void write_section(const char *id, const char *title, const struct document *document,
                          enum section_role role)
{
    struct text body = {0};
    html_add_document(&body, document, role);
    if (body.count)
        printf("<section id=\"%s\" class=\"words\">\n<h2>%s</h2>\n%s</section>\n", id, title,
               body.at);
    vec_free(&body);
}

/* Writes what has been printed since the last call. */
static void write_printed(const struct offline *offline, const char *id, const char *title)
{
    write_section(id, title, offline->terminal.markup, SECTION_MAIN);
    document_free(offline->terminal.markup);
}

void page_write(struct offline *offline, const struct report *report)
{
    struct document printed = {0};
    struct text headline = {0};
    markup_add(&headline, report->headline);
    printf("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
           "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
           "<title>stowplan: %s</title>\n<style>\n%s</style>\n"
           "<header class=\"%s\">\n<h1>%s</h1>\n</header>\n<main>\n<div>\n",
           text_view(&headline), page_style, tone_name(verdict_tone(report->verdict)),
           text_view(&headline));
    vec_free(&headline);
    offline->terminal.markup = &printed;
    checks_print_workloads(offline);
    write_printed(offline, "workloads", "Workloads");
    write_section("answer", "The answer", &report->answer, SECTION_MAIN);
    write_section("changes", "What changes", &report->changes, SECTION_MAIN);
    write_section("rest", "Details", &report->answer, SECTION_DETAILS);
    if (!offline->shows_pending)
        causes_print(offline, &report->pending);
    write_printed(offline, "pending", "Pending, by cause");
    if (!offline->options->shows_peak && top_has_devices(offline)) /* `top` has printed them */
        top_print_device_totals(offline);
    write_printed(offline, "devices", "Devices");
    top_print_queues(offline);
    write_printed(offline, "queues", "Queues");
    offline->terminal.markup = NULL;
    printf("</div>\n<div id=\"cluster\"><noscript>The map of nodes needs "
           "JavaScript.</noscript></div>\n</main>\n"
           "<script type=\"application/json\" id=\"data\">");
    write_data(offline, report);
    printf("</script>\n<script>\n%s</script>\n</html>\n", page_script);
}
