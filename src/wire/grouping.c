#include "wire/grouping.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/prefetch.h"

/* A batch has left the cache since it was written, and each event says where the next one is. */
enum { AHEAD_BYTES = 2048 };

static void make_room_for_job(Grouping *grouping, int id) {
  size_t had = grouping->job_room, size = sizeof *grouping->jobs;
  grouping->job_room = 2 * id + 1;
  grouping->jobs = xrealloc(grouping->jobs, grouping->job_room * size);
  memset(grouping->jobs + had, 0, (grouping->job_room - had) * size);
}

int grouping_order(Grouping *grouping, const char *batch, int size) {
  int count = 0;
  for (int at = 0; at < size; at += ((const BlEvent *)(batch + at))->size) {
    int id = ((const BlEvent *)(batch + at))->id;
    if (size - at >= 2 * AHEAD_BYTES)
      prefetch(batch + at + AHEAD_BYTES, MIN(((const BlEvent *)(batch + at))->size, AHEAD_BYTES));
    if (id >= grouping->job_room) make_room_for_job(grouping, id);
    if (count == grouping->room) {
      grouping->room = 2 * count + 64;
      grouping->offsets = xrealloc(grouping->offsets, grouping->room * sizeof(int));
      grouping->order = xrealloc(grouping->order, grouping->room * sizeof(int));
    }
    grouping->jobs[id].left++;
    grouping->offsets[count++] = at;
  }
  for (int i = count, unplaced = count; i-- > 0;) {
    __auto_type job = &grouping->jobs[((const BlEvent *)(batch + grouping->offsets[i]))->id];
    if (job->left) job->place = unplaced;
    unplaced -= job->left;
    job->left = 0;
    grouping->order[--job->place] = grouping->offsets[i];
  }
  return count;
}

void grouping_free(Grouping *grouping) {
  free(grouping->offsets);
  free(grouping->order);
  free(grouping->jobs);
}
