/* Implements top_quotas.h. The table has a row for each queue, flavor and resource. */
#include "cli/offline/top_quotas.h"

void top_write_quotas(const struct top_view *top, json_writer *json)
{
    if (!top->quota_count)
        return;
    json_open_list(json, "quotas");
    EACH_OF (const struct quota_row, row, top->quotas, top->quota_count) {
        json_open_map(json, NULL);
        json_text(json, "queue", row->queue);
        json_text(json, "cohort", row->cohort);
        json_text(json, "flavor", row->flavor);
        json_text(json, "resource", row->resource);
        json_integer(json, "used", row->used);
        json_integer(json, "nominal", row->nominal);
        json_integer(json, "available", row->available);
        json_integer(json, "waiting_jobs", (int64_t)row->waiting_jobs);
        json_close_map(json);
    }
    json_close_list(json);
}

void top_print_quotas(const struct offline *offline, const struct top_view *top)
{
    if (!top->quota_count)
        return;
    struct text_table table =
        table_with("CLUSTERQUEUE\tCOHORT\tWAITING\tFLAVOR\tRESOURCE\tUSED\tNOMINAL\tAVAILABLE");
    for (size_t i = 0; i < top->quota_count && offline_may_print_row(offline, i); i++) {
        const struct quota_row *row = &top->quotas[i];
        bool is_first = !i || row->queue != row[-1].queue;
        table_cell(&table, PLAIN, "%s", is_first ? row->queue : "");
        table_cell(&table, PLAIN, "%s", !is_first ? "" : row->cohort ? row->cohort : "-");
        if (is_first)
            table_cell(&table, PLAIN, "%zu", row->waiting_jobs);
        else
            table_cell(&table, PLAIN, "%s", "");
        table_cell(&table, PLAIN, "%s", row->flavor);
        table_cell(&table, FAINT, "%s", row->resource);
        table_cell(&table, row->used > row->nominal ? UNSURE : PLAIN, "%s",
                   offline_amount(offline, row->resource, row->used));
        table_cell(&table, PLAIN, "%s", offline_amount(offline, row->resource, row->nominal));
        table_cell(&table, PLAIN, "%s", offline_amount(offline, row->resource, row->available));
    }
    terminal_blank_line(&offline->terminal);
    table_finish(&table, &offline->terminal, !offline->is_wide);
    offline_say_more(offline, top->quota_count);
}
