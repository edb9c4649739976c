/* Score: prefers nodes that already have the task's images. An image counts as its size times the
 * fraction of nodes that have it, so that a rare image does not draw every task to one node. */
#include "sched/engine/image_index.h"
#include "sched/plugins/plugins.h"

#define MIB (INT64_C(1) << 20)
#define MIN_THRESHOLD (23 * MIB)
#define MAX_THRESHOLD_PER_CONTAINER (1000 * MIB)

/* The task's images that some nodes have and others lack, and what the remaining ones add up to. */
struct weighted_images {
    int64_t most;       /* the sum of bytes that gives a score of 100 */
    int64_t everywhere; /* the sum for the images that every node has */
    int64_t highest;    /* the sum for all images */
    size_t count;
    struct weighted_image {
        const struct sparse_nodeset *nodes;
        int64_t bytes;
    } at[];
};

static int64_t score_of(const struct weighted_images *images, int64_t bytes)
{
    if (bytes <= MIN_THRESHOLD)
        return 0;
    return 100 * ((bytes < images->most ? bytes : images->most) - MIN_THRESHOLD) /
           (images->most - MIN_THRESHOLD);
}

static void weigh_images(const struct cluster *cluster, LIST(char) names,
                         struct weighted_images *out)
{
    out->most = MAX_THRESHOLD_PER_CONTAINER * (int64_t)list_count(names);
    EACH (i, names) {
        const struct image_nodes *nodes = map_get(&cluster->images->by_name, names[i]);
        if (!nodes || !nodes->count)
            continue;
        double scaled = (double)nodes->bytes * ((double)nodes->count / cluster->node_count);
        int64_t bytes = scaled < (double)out->most ? (int64_t)scaled : out->most;
        out->highest += bytes;
        if (nodes->count == cluster->node_count)
            out->everywhere += bytes;
        else
            out->at[out->count++] = (struct weighted_image){&nodes->set, bytes};
    }
}

/* Scores `lanes`, whose nodes all have `bytes` from the images before `next`. Each further image
 * splits them in two, so the score is computed once for each combination of images. */
static void score_lanes(const struct score *score, const struct node_block *block, size_t next,
                        uint64_t lanes, int64_t bytes, double *totals)
{
    const struct weighted_images *images = score->state;
    for (; next < images->count; next++) {
        uint64_t with = block_lanes_in(block, images->at[next].nodes, lanes);
        if (with == lanes) {
            bytes += images->at[next].bytes;
        } else if (with) {
            score_lanes(score, block, next + 1, with, bytes + images->at[next].bytes, totals);
            lanes &= ~with;
        }
    }
    double weighted = score->weight * (double)score_of(images, bytes);
    if (weighted != 0)
        EACH_BIT (lane, lanes)
            totals[lane] += weighted;
}

static void score_nodes(const struct score *score, const struct node_block *block, double *totals)
{
    const struct weighted_images *images = score->state;
    score_lanes(score, block, 0, bits_first(block->lanes), images->everywhere, totals);
}

static void prepare(struct preparation *p)
{
    LIST(char) names = p->clause;
    struct weighted_images *images =
        prepare_array(p, 1, sizeof *images + list_count(names) * sizeof *images->at);
    if (!images || !prepare_checked(p, image_index_get(p->cluster)))
        return;
    weigh_images(p->cluster, names, images);
    int64_t highest = score_of(images, images->highest);
    if (highest == score_of(images, images->everywhere))
        add_score(p, (struct score){.constant = (double)highest});
    else
        add_score(
            p, (struct score){.local = score_nodes, .highest = (double)highest, .state = images});
}

const struct plugin image_locality_score_plugin = {prepare};
