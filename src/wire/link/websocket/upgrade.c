#include "wire/link/websocket/upgrade.h"

#include <string.h>

enum { SWITCHING_PROTOCOLS = 101 };

void upgrade_begin(Upgrade *upgrade, Transfer *transfer, const char *key, Buffer *output) {
  const BlRequest *request = &transfer->job->request;
  websocket_accept(key, upgrade->accept);
  response_init(&upgrade->response, transfer);
  upgrade->response.upgrades = true;
  transfer->framer.framing = FRAMING_BODY; /* a page in place of the upgrade is no message */
  buffer_printf(output,
                "GET %s HTTP/1.1\r\n%sUpgrade: websocket\r\nConnection: Upgrade\r\n"
                "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
                request->path, request->headers, key);
}

/* `start` is a line break, a header's name, a colon and a space. */
static const char *value_after(const Transfer *transfer, const char *start) {
  const char *found = transfer->head.size ? strcasestr(transfer->head.data, start) : NULL;
  return found ? found + strlen(start) : "";
}

static void check_acceptance(Upgrade *upgrade) {
  Transfer *transfer = upgrade->response.transfer;
  const char *accept = value_after(transfer, "\nSec-WebSocket-Accept: ");
  if (strncmp(accept, upgrade->accept, strlen(upgrade->accept)) != 0) {
    transfer_decide(transfer, CAUSE_NOT_UPGRADED,
                    "the server's Sec-WebSocket-Accept does not answer our key");
  } else if (*value_after(transfer, "\nSec-WebSocket-Extensions: ") > ' ') {
    transfer_decide(transfer, CAUSE_NOT_UPGRADED,
                    "the server chose a WebSocket extension, such as compression, and none is "
                    "supported");
  }
  upgrade->accepted = !transfer->progress.decided;
}

size_t upgrade_feed(Upgrade *upgrade, const char *bytes, size_t size) {
  Transfer *transfer = upgrade->response.transfer;
  size_t used = response_feed(&upgrade->response, bytes, size);
  int status = transfer->progress.end.status;
  if (status / 100 == 2) {
    transfer_decide(transfer, CAUSE_NOT_UPGRADED,
                    "the server answered HTTP %d and opened no WebSocket: check the path, and "
                    "that any proxy passes the Upgrade header on",
                    status);
  } else if (upgrade->response.complete && status == SWITCHING_PROTOCOLS) {
    check_acceptance(upgrade);
  } else if (upgrade->response.complete) {
    transfer_decide(transfer, CAUSE_DONE, "%s", "");
  }
  return used;
}

void upgrade_feed_end(Upgrade *upgrade) {
  Transfer *transfer = upgrade->response.transfer;
  transfer_decide(transfer, transfer->progress.end.status >= 300 ? CAUSE_DONE : CAUSE_CLOSED, "%s",
                  "");
}
