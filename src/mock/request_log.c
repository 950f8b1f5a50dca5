#include "mock/request_log.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/secret_names.h"
#include "mock/emit.h"

static void write_headers(Buffer *line, const HttpRequest *request) {
  const char *name = NULL;
  const char *value = NULL;
  for (const char *comma = ""; http_next_header(request, &name, &value); comma = ",") {
    emit(line, "%r%s:%s", comma, name, is_secret_name(name) ? "(hidden)" : value);
  }
}

static int append_dump(const char *bytes, size_t size, void *line) {
  buffer_append(line, bytes, size);
  return 0;
}

void request_log_write(const Call *call, bool needs_model) {
  Server *server = call->server;
  if (!server->log) return;
  Buffer line = {0};
  emit(&line, "{'at_s':%f,'unix_s':%f,'method':%s,'path':%s,'in_flight':%d,'headers':{",
       (double)(call->arrived_ns - server->started_ns) / NS_PER_S,
       (double)clock_read_ns(CLOCK_REALTIME) / NS_PER_S, call->http->method, call->http->path.data,
       server->engine.running + server->engine.waiting + (needs_model ? 1 : 0));
  write_headers(&line, call->http);
  emit(&line, "},'body':");
  json_dump_callback(call->body ? call->body : json_null(), append_dump, &line,
                     JSON_COMPACT | JSON_ENCODE_ANY);
  emit(&line, "}\n");
  if (fwrite(line.data, 1, line.size, server->log) < line.size || fflush(server->log) != 0) {
    fprintf(stderr, "benchlua mock: cannot write %s: %s; the log ends here\n",
            server->options.log_path, strerror(errno));
    fclose(server->log);
    server->log = NULL;
  }
  buffer_free(&line);
}
