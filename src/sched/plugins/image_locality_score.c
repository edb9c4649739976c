/* Score: prefers nodes that already have the task's images. An image counts as its size times the
 * fraction of nodes that have it, so that a rare image does not draw every task to one node. */
#include "sched/engine/image_index.h"
#include "sched/plugins/plugins.h"

#define MIB (INT64_C(1) << 20)
#define MIN_THRESHOLD (23 * MIB)
#define MAX_THRESHOLD_PER_CONTAINER (1000 * MIB)

enum {
    MAX_COMPARED_IMAGES = 6
};

/* The task's images that some nodes have and others lack, and what the remaining ones add up to. */
struct weighted_images {
    LIST(char) names;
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
    out->names = names;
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

static bool is_constant(const struct weighted_images *images)
{
    return score_of(images, images->highest) == score_of(images, images->everywhere);
}

/* Returns the score of a node that has the images whose bits are set in `combination`. */
static int64_t score_with(const struct weighted_images *images, uint64_t combination)
{
    int64_t bytes = images->everywhere;
    EACH_BIT (i, combination)
        bytes += images->at[i].bytes;
    return score_of(images, bytes);
}

/* One more node with an image changes the image's weight, but seldom any rounded score. Nodes that
 * gained or lost an image are in the journal, and are scored from the image index. */
static bool is_current(const struct score *score, const struct cluster *cluster)
{
    const struct weighted_images *old = score->state;
    union {
        struct weighted_images images;
        char room[sizeof(struct weighted_images) +
                  MAX_COMPARED_IMAGES * sizeof(struct weighted_image)];
    } buffer = {0};
    struct weighted_images *now = &buffer.images;
    if (list_count(old->names) > MAX_COMPARED_IMAGES)
        return false;
    weigh_images(cluster, old->names, now);
    if (is_constant(old))
        return is_constant(now) && score_with(now, 0) == score_with(old, 0);
    if (now->count != old->count)
        return false;
    for (size_t i = 0; i < old->count; i++)
        if (now->at[i].nodes != old->at[i].nodes)
            return false;
    for (uint64_t combination = 0; combination < BIT(old->count); combination++)
        if (score_with(now, combination) != score_with(old, combination))
            return false;
    return true;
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
    if (is_constant(images))
        add_score(p, (struct score){
                         .is_current = is_current, .constant = (double)highest, .state = images});
    else
        add_score(p, (struct score){.local = score_nodes,
                                    .is_current = is_current,
                                    .highest = (double)highest,
                                    .state = images});
}

const struct plugin image_locality_score_plugin = {prepare};
