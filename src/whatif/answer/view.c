/* Frees the views of answers. */
#include "whatif/answer/view.h"

void plan_view_free(struct plan_view *view)
{
    vec_free(&view->placed);
    vec_free(&view->stopped);
    vec_free(&view->updated);
    vec_free(&view->unplaced);
    vec_free(&view->evicted);
    vec_free(&view->stalled);
    vec_free(&view->failures);
}

void why_view_free(struct why_view *view)
{
    vec_free(&view->nodes);
    arena_free(&view->arena);
}
