/* The text of the page comes from the command's print functions, with the terminal set to write
 * HTML. The nodes are written as JSON, which web/page.js draws. */
#include "cli/offline/page.h"

#include "cli/offline/causes.h"
#include "cli/offline/top_queues.h"
#include "whatif/questions/trial.h"

extern const char page_style[], page_script[];

enum {
    MAX_SHOWN_RESOURCES = 12
};

struct node_data_writer {
    const struct offline *offline;
    json_writer *json;
    VEC(const struct resource *) resources;
    struct map label_numbers; /* a list of labels -> its index in `sets`, plus one */
    VEC(const struct label *) labels;
    VEC(label_list) sets;
};

static void choose_resources(struct node_data_writer *w)
{
    const struct cluster *cluster = w->offline->sim->cluster;
    EACH_IN (i, &cluster->resources) {
        const struct resource *resource = cluster->resources.at[i];
        bool is_device = strchr(resource->name, '/') && !strchr(resource->name, ' ');
        if ((text_is_one_of(resource->name, "cpu memory pods") || is_device) &&
            resource->total_capacity && w->resources.count < MAX_SHOWN_RESOURCES)
            must_push(&w->resources, resource);
    }
}

static int64_t set_number(struct node_data_writer *w, label_list labels)
{
    if (!labels)
        return -1;
    size_t row = must_row(&w->label_numbers, labels, &w->sets, labels);
    return (int64_t)row;
}

static void write_node(struct node_data_writer *w, node_id node)
{
    static const char *const marks[] = {"", "fits", "receives", "new", "removed", "fails"};
    struct simulation *sim = w->offline->sim;
    const struct cluster *cluster = sim->cluster;
    const char *name = sim->ops->node_name(sim, node);
    const struct map_slot *mark = map_find(&w->offline->marks, MAP_KEY(name));
    json_open_map(w->json, NULL);
    json_text(w->json, "name", name);
    json_text(w->json, "zone", labels_value(cluster->nodes[node].def->labels, sim->zone_key));
    json_text(w->json, "state",
              w->offline->frontend->ops->node_state(w->offline->frontend, node, true));
    json_text(w->json, "mark", marks[mark ? mark->number : NO_MARK]);
    json_bool(w->json, "disabled", bits_has(cluster->disabled, node));
    json_integer(w->json, "labels", set_number(w, cluster->nodes[node].def->labels));
    for (int is_used = 0; is_used <= 1; is_used++) {
        json_open_list(w->json, is_used ? "used" : "capacity");
        EACH_IN (i, &w->resources)
            json_integer(w->json, NULL,
                         (is_used ? w->resources.at[i]->used : w->resources.at[i]->capacity)[node]);
        json_close_list(w->json);
    }
    json_open_list(w->json, "tasks"); /* for each task, its name and then its labels */
    EACH_TASK_ON (task, cluster, node) {
        json_text(w->json, NULL, sim->ops->task_name(sim, task));
        json_integer(w->json, NULL, set_number(w, task_at(cluster, task)->group->labels));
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

static void write_data(const struct offline *offline)
{
    struct text data = {0};
    struct node_data_writer w = {offline, json_begin_line(&data)};
    choose_resources(&w);
    json_text(w.json, "noun", offline->frontend->ops->task_noun);
    json_open_list(w.json, "resources");
    EACH_IN (i, &w.resources)
        json_text(w.json, NULL, w.resources.at[i]->name);
    json_close_list(w.json);
    json_open_list(w.json, "nodes");
    EACH_NODE (node, offline->sim->cluster) {
        write_node(&w, node);
    }
    json_close_list(w.json);
    write_labels(&w);
    json_end(w.json);
    for (const char *at = data.at; *at; at += *at == '<') { /* a "<" could end the script element */
        size_t length = strcspn(at, "<");
        (void)fwrite(at, 1, length, stdout);
        at += length;
        (void)fputs(*at ? "\\u003c" : "", stdout);
    }
    vec_free(&w.resources);
    vec_free(&w.labels);
    vec_free(&w.sets);
    map_free(&w.label_numbers);
    vec_free(&data);
}

static void write_section(const char *id, const char *title, struct text *body)
{
    if (body->count)
        printf("<section id=\"%s\" class=\"words\">\n<h2>%s</h2>\n%s</section>\n", id, title,
               body->at);
    body->count = 0;
}

static void write_page(const struct offline *offline, const struct plan_view *pending, int status)
{
    struct text *body = offline->terminal.markup;
    const char *verdict = strchr(body->at, '>') + 1, *end = strstr(verdict, "</p>\n");
    printf("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
           "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
           "<title>stowplan: %.*s</title>\n<style>\n%s</style>\n"
           "<header class=\"%s\">\n<h1>%.*s</h1>\n</header>\n<main>\n<div>\n",
           (int)(end - verdict), verdict, page_style, tone_name(verdict_tone((enum verdict)status)),
           (int)(end - verdict), verdict);
    body->count -= (size_t)(end + strlen("</p>\n") - body->at);
    memmove(body->at, end + strlen("</p>\n"), body->count + 1);
    write_section("answer", "The answer", body);
    if (!offline->shows_pending)
        causes_print(offline, pending);
    write_section("pending", "Pending, by cause", body);
    top_print_queues(offline);
    write_section("queues", "Queues", body);
    printf("</div>\n<div id=\"cluster\"><noscript>The map of nodes needs "
           "JavaScript.</noscript></div>\n</main>\n"
           "<script type=\"application/json\" id=\"data\">");
    write_data(offline);
    printf("</script>\n<script>\n%s</script>\n</html>\n", page_script);
}

/* Returns the tasks that a run leaves pending. They do not affect the verdict here. */
static struct plan_view find_pending(struct offline *offline)
{
    struct simulation *sim = offline->sim;
    struct plan_view view = {0};
    struct outcome outcome = {0};
    struct notes_mark notes = notes_mark(offline->notes);
    struct trial trial = trial_begin(sim);
    sim->ops->run->place_all(sim, &outcome);
    if (sim->status == STOW_OK)
        sim->ops->run->describe(sim, true, &view);
    trial_undo(sim, trial);
    notes_rewind(offline->notes, offline->atoms, notes);
    outcome_free(&outcome);
    return view;
}

int page_answer(struct offline *offline, int (*answer)(struct offline *, stow_error *),
                stow_error *err)
{
    enum {
        PAGE_COLUMNS = 160
    };
    struct text body = {0};
    struct plan_view pending = find_pending(offline);
    offline->terminal = (struct terminal){NULL, PAGE_COLUMNS, .markup = &body};
    int status = offline->sim->status == STOW_OK ? answer(offline, err) : EXIT_BAD_INPUT;
    if (status != EXIT_BAD_INPUT && body.count)
        write_page(offline, &pending, status);
    offline->terminal.markup = NULL;
    plan_view_free(&pending);
    vec_free(&body);
    return status;
}
