/* Orders a batch of events so that each job's come together. With thousands of streams, fetching
 * a reply's state from memory costs the script more than decoding a frame does. */
#pragma once

#include "wire/wire.h"

typedef struct {
  int *offsets, *order; /* of the events, as they came and as they are to be read */
  int room;
  struct {
    int left, place;
  } * jobs; /* by id */
  int job_room;
} Grouping;

/* Sets `order`, and returns the count of events. A job's events keep their order, and move to the
 * place of its last, so ends keep their order too. */
int grouping_order(Grouping *grouping, const char *batch, int size);
void grouping_free(Grouping *grouping);
