/* A min-heap of nodes that live inside their owners. Equal keys leave in the order they came.
 * Zeroed memory is an empty heap, or a node outside any heap. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CONTAINER_OF(pointer, Type, member) ((Type *)((char *)(pointer)-offsetof(Type, member)))

typedef struct {
  int64_t key;
  uint64_t order;
  size_t position; /* from 1 */
} HeapNode;

typedef struct {
  HeapNode **nodes;
  size_t count, capacity;
  uint64_t pushes;
} Heap;

/* Adds the node under the key that it holds. */
void heap_push(Heap *heap, HeapNode *node);
/* Does nothing for a node outside the heap. */
void heap_remove(Heap *heap, HeapNode *node);
void heap_free(Heap *heap);

static inline HeapNode *heap_top(const Heap *heap) {
  return heap->count ? heap->nodes[1] : NULL;
}
