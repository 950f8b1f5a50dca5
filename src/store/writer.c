#include "store/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/thread.h"

enum { MAX_PENDING_BYTES = 64 << 20 };

struct BlWriter {
  int descriptor;
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  Buffer pending;
  bool closing;
  int failure;
};

static int write_all(int descriptor, const Buffer *bytes) {
  for (size_t done = 0; done < bytes->size;) {
    ssize_t written = write(descriptor, bytes->data + done, bytes->size - done);
    if (written < 0) return errno;
    done += written;
  }
  return 0;
}

static void *keep_writing(void *user) {
  BlWriter *writer = user;
  Buffer taken = {0};
  int failure = 0;
  pthread_mutex_lock(&writer->lock);
  while (!failure && (writer->pending.size || !writer->closing)) {
    if (!writer->pending.size) {
      pthread_cond_wait(&writer->changed, &writer->lock);
      continue;
    }
    Buffer emptied = taken;
    taken = writer->pending;
    writer->pending = emptied;
    writer->pending.size = 0;
    pthread_mutex_unlock(&writer->lock);
    failure = write_all(writer->descriptor, &taken);
    pthread_mutex_lock(&writer->lock);
  }
  if (failure) writer->failure = failure;
  pthread_mutex_unlock(&writer->lock);
  buffer_free(&taken);
  return NULL;
}

BlWriter *bl_writer_open(const char *path, bool is_private) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
  if (descriptor < 0) return NULL;
  BlWriter *writer = xmalloc(sizeof *writer);
  *writer = (BlWriter){.descriptor = descriptor,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER};
  if (thread_start(&writer->thread, "writer", keep_writing, writer)) return writer;
  close(descriptor);
  free(writer);
  return NULL;
}

int bl_writer_append(BlWriter *writer, const char *bytes, size_t size) {
  pthread_mutex_lock(&writer->lock);
  if (!writer->failure && writer->pending.size > MAX_PENDING_BYTES) writer->failure = ENOBUFS;
  int failure = writer->failure;
  if (!failure) buffer_append(&writer->pending, bytes, size);
  pthread_mutex_unlock(&writer->lock);
  if (size) pthread_cond_signal(&writer->changed);
  return failure;
}

int bl_writer_close(BlWriter *writer) {
  pthread_mutex_lock(&writer->lock);
  writer->closing = true;
  pthread_cond_signal(&writer->changed);
  pthread_mutex_unlock(&writer->lock);
  pthread_join(writer->thread, NULL);
  int failure = writer->failure;
  if (close(writer->descriptor) && !failure) failure = errno;
  buffer_free(&writer->pending);
  free(writer);
  return failure;
}
