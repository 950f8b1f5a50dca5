/* A list that one thread adds to and another empties. It takes no lock, so a thread that is
 * stopped or starved never holds up the other. Zeroed memory is an empty one. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

typedef struct Letter {
  struct Letter *next;
} Letter;

typedef struct {
  _Atomic(Letter *) newest;
} Mailbox;

/* Adds a chain that runs from its newest letter to its oldest. */
static inline void mailbox_post(Mailbox *mailbox, Letter *newest, Letter *oldest) {
  oldest->next = atomic_load(&mailbox->newest);
  while (!atomic_compare_exchange_weak(&mailbox->newest, &oldest->next, newest)) continue;
}

/* Takes every letter, oldest first. */
static inline Letter *mailbox_take(Mailbox *mailbox) {
  if (!atomic_load(&mailbox->newest)) return NULL;
  Letter *ordered = NULL, *letter = atomic_exchange(&mailbox->newest, NULL);
  while (letter) {
    Letter *older = letter->next;
    letter->next = ordered;
    ordered = letter;
    letter = older;
  }
  return ordered;
}
