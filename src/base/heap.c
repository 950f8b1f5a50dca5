#include "base/heap.h"

#include <stdbool.h>
#include <stdlib.h>

#include "base/alloc.h"

static bool before(const HeapNode *a, const HeapNode *b) {
  return a->key != b->key ? a->key < b->key : a->order < b->order;
}

static void place(Heap *heap, HeapNode *node, size_t position) {
  heap->nodes[position] = node;
  node->position = position;
}

/* Moves the hole at `position` to where `node` belongs, and fills it. */
static void settle(Heap *heap, HeapNode *node, size_t position) {
  for (; position > 1 && before(node, heap->nodes[position / 2]); position /= 2) {
    place(heap, heap->nodes[position / 2], position);
  }
  for (size_t child = position * 2; child <= heap->count; child = position * 2) {
    if (child < heap->count && before(heap->nodes[child + 1], heap->nodes[child])) child++;
    if (!before(heap->nodes[child], node)) break;
    place(heap, heap->nodes[child], position);
    position = child;
  }
  place(heap, node, position);
}

void heap_push(Heap *heap, HeapNode *node) {
  if (++heap->count >= heap->capacity) {
    heap->capacity = heap->capacity ? heap->capacity * 2 : 64;
    heap->nodes = xrealloc(heap->nodes, heap->capacity * sizeof(HeapNode *));
  }
  node->order = heap->pushes++;
  settle(heap, node, heap->count);
}

void heap_remove(Heap *heap, HeapNode *node) {
  if (!node->position) return;
  HeapNode *last = heap->nodes[heap->count--];
  if (last != node) settle(heap, last, node->position);
  node->position = 0;
}

void heap_free(Heap *heap) {
  free(heap->nodes);
  *heap = (Heap){0};
}
