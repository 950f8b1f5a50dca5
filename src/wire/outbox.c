#include "wire/outbox.h"

#include <poll.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"

/* A block is one batch, and a large one holds several frames of each stream (wire/grouping.h).
 * With more than BEHIND_BYTES unread, the blocks are no longer coming back for reuse. */
enum { BLOCK_BYTES = 1 << 20, BEHIND_BYTES = BLOCK_BYTES };

struct Block {
  Letter letter;
  size_t size, capacity;
  alignas(BlEvent) char bytes[];
};

bool outbox_init(Outbox *outbox) {
  outbox->wake_descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  return outbox->wake_descriptor >= 0;
}

static void free_letters(Letter *letter) {
  while (letter) {
    Letter *next = letter->next;
    free(letter);
    letter = next;
  }
}

void outbox_free(Outbox *outbox) {
  int size;
  outbox_publish(outbox);
  while (outbox_read(outbox, &size)) continue;
  free_letters(mailbox_take(&outbox->empty));
  free_letters(outbox->spare);
  if (outbox->wake_descriptor >= 0) close(outbox->wake_descriptor);
}

static Block *fresh_block(Outbox *outbox, size_t needed) {
  if (!outbox->spare) outbox->spare = mailbox_take(&outbox->empty);
  size_t capacity = needed > BLOCK_BYTES ? needed : BLOCK_BYTES;
  Block *block = capacity == BLOCK_BYTES ? (Block *)outbox->spare : NULL;
  if (block) {
    outbox->spare = block->letter.next;
  } else {
    block = xmalloc(sizeof *block + capacity);
  }
  *block = (Block){.letter.next = outbox->newest, .capacity = capacity};
  outbox->newest = &block->letter;
  if (!outbox->oldest) outbox->oldest = &block->letter;
  outbox->queued_bytes += capacity;
  return block;
}

static Block *block_with_room(Outbox *outbox, size_t needed) {
  Block *block = (Block *)outbox->newest;
  return block && block->capacity - block->size >= needed ? block : fresh_block(outbox, needed);
}

BlEvent *outbox_add(Outbox *outbox, BlEventKind kind, int id, int64_t time_ns, size_t bytes) {
  size_t size = (sizeof(BlEvent) + bytes + alignof(BlEvent) - 1) & -alignof(BlEvent);
  Block *block = block_with_room(outbox, size);
  BlEvent *event = (BlEvent *)(block->bytes + block->size);
  block->size += size;
  *event = (BlEvent){.kind = kind, .id = id, .size = (int32_t)size};
  event->time_s = (double)time_ns / 1e9;
  return event;
}

void outbox_retire(Outbox *outbox, Letter *spent) {
  spent->next = outbox->newest_spent;
  outbox->newest_spent = spent;
  if (!outbox->oldest_spent) outbox->oldest_spent = spent;
}

/* Swaps a block for a copy with no room to spare, since it may hold a single small event: the last
 * before a publish, or one between two large frames. */
static void trim(Outbox *outbox, Letter **place) {
  Block *block = (Block *)*place;
  if (block->capacity != BLOCK_BYTES || block->size > BLOCK_BYTES / 2) return;
  Block *copy = memcpy(xmalloc(sizeof *block + block->size), block, sizeof *block + block->size);
  copy->capacity = block->size;
  outbox->queued_bytes -= BLOCK_BYTES - block->size;
  if (outbox->oldest == *place) outbox->oldest = &copy->letter;
  *place = &copy->letter;
  block->letter.next = outbox->spare;
  outbox->spare = &block->letter;
}

void outbox_publish(Outbox *outbox) {
  if (outbox->newest_spent)
    mailbox_post(&outbox->spent, outbox->newest_spent, outbox->oldest_spent);
  outbox->newest_spent = outbox->oldest_spent = NULL;
  if (!outbox->newest) return;
  if (outbox->queued_bytes > BEHIND_BYTES) {
    for (Letter **place = &outbox->newest; *place; place = &(*place)->next) trim(outbox, place);
  }
  mailbox_post(&outbox->full, outbox->newest, outbox->oldest);
  outbox->newest = outbox->oldest = NULL;
  if (atomic_exchange(&outbox->reader_asleep, false)) eventfd_write(outbox->wake_descriptor, 1);
}

void outbox_wait(Outbox *outbox, int64_t timeout_ns) {
  outbox->reader_wakes_ns = clock_now_ns() + timeout_ns;
  outbox->reader_asleep = true;
  if (!outbox->unread && !outbox->full.newest) {
    struct pollfd wake = {.fd = outbox->wake_descriptor, .events = POLLIN};
    struct timespec timeout = clock_timespec(timeout_ns);
    eventfd_t count;
    if (ppoll(&wake, 1, &timeout, NULL) > 0) eventfd_read(wake.fd, &count);
  }
  outbox->reader_asleep = false;
  outbox->reader_wakes_ns = 0;
}

const char *outbox_read(Outbox *outbox, int *size) {
  free_letters(mailbox_take(&outbox->spent));
  Block *block = outbox->reading;
  if (block) {
    if (block->capacity == BLOCK_BYTES) {
      mailbox_post(&outbox->empty, &block->letter, &block->letter);
    } else {
      free(block);
    }
  }
  if (!outbox->unread) outbox->unread = mailbox_take(&outbox->full);
  outbox->reading = block = (Block *)outbox->unread;
  if (!block) return NULL;
  outbox->unread = block->letter.next;
  outbox->queued_bytes -= block->capacity;
  *size = (int)block->size;
  return block->bytes;
}
