/* Transfers and frees the views of answers. */
#include "whatif/answer/view.h"

static void transfer_task_rows(struct transfer *t, struct task_rows *rows)
{
    transfer_vec(t, rows);
    EACH_OF (struct task_row, row, rows->at, rows->count) {
        transfer_text(t, &row->task);
        transfer_text(t, &row->node);
        transfer_text(t, &row->workload);
        transfer_text(t, &row->from);
        transfer_text(t, &row->creator);
        t->is_refused |= row->source != NULL;
    }
}

void added_rows_transfer(struct transfer *t, struct added_rows *rows)
{
    transfer_vec(t, rows);
    EACH_IN (i, rows)
        transfer_text(t, &rows->at[i].node);
}

void plan_view_transfer(struct transfer *t, struct plan_view *view)
{
    added_rows_transfer(t, &view->added);
    transfer_task_rows(t, &view->placed);
    transfer_task_rows(t, &view->stopped);
    transfer_task_rows(t, &view->updated);
    transfer_vec(t, &view->unplaced);
    EACH_OF (struct unplaced_row, row, view->unplaced.at, view->unplaced.count) {
        transfer_text(t, &row->task);
        transfer_text(t, &row->workload);
        transfer_text(t, &row->creator);
        refusal_transfer(t, &row->refusal);
    }
    transfer_vec(t, &view->evicted);
    EACH_OF (struct evicted_row, row, view->evicted.at, view->evicted.count) {
        transfer_text(t, &row->task);
        transfer_text(t, &row->node);
        transfer_text(t, &row->preemptor);
        transfer_text(t, &row->moved_to);
        transfer_text(t, &row->why_not_moved);
        transfer_text(t, &row->creator);
    }
    transfer_vec(t, &view->stalled);
    EACH_IN (i, &view->stalled) {
        transfer_text(t, &view->stalled.at[i].object);
        transfer_text(t, &view->stalled.at[i].sentence);
    }
    transfer_vec(t, &view->failures);
    t->is_refused |= view->failures.count > 0;
}

void plan_view_free(struct plan_view *view)
{
    vec_free(&view->placed);
    vec_free(&view->stopped);
    vec_free(&view->updated);
    vec_free(&view->unplaced);
    vec_free(&view->evicted);
    vec_free(&view->stalled);
    vec_free(&view->added);
    vec_free(&view->failures);
}

void why_view_free(struct why_view *view)
{
    vec_free(&view->nodes);
    vec_free(&view->added);
    arena_free(&view->arena);
}
