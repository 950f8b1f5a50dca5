#include "wire/cause.h"

#include <errno.h>

const CauseNames CAUSES[] = {
    [CAUSE_DONE] = {.kind = "done"},
    [CAUSE_CANCELLED] = {.kind = "cancelled"},
    [CAUSE_ABORTED] = {.kind = "aborted"},
    [CAUSE_UNSENT] = {.kind = "dropped"},
    [CAUSE_TOO_MANY_IN_FLIGHT] = {"overflow", .code = "too_many_in_flight"},
    [CAUSE_DNS] = {"connect", .code = "dns"},
    [CAUSE_REFUSED] = {"connect", "refused", "Connection refused"},
    [CAUSE_UNREACHABLE] = {"connect", .code = "unreachable"},
    [CAUSE_CLOSED] = {"connect", "closed", "the server closed the connection without a reply"},
    [CAUSE_PROXY] = {"connect", .code = "proxy"},
    [CAUSE_CERTIFICATE] = {"tls", .code = "certificate"},
    [CAUSE_CLIENT_CERTIFICATE] = {"tls", .code = "client_certificate"},
    [CAUSE_NOT_TLS] = {"tls", .code = "not_tls"},
    [CAUSE_HANDSHAKE] = {"tls", .code = "handshake"},
    [CAUSE_CONNECT_TIMEOUT] = {"timeout", .code = "connect_timeout"},
    [CAUSE_IDLE_TIMEOUT] = {"timeout", .code = "idle_timeout"},
    [CAUSE_TIMEOUT] = {"timeout", .code = "timeout"},
    [CAUSE_DROPPED] = {"truncated", "dropped",
                       "the server took the request, then closed the connection without a reply"},
    [CAUSE_CUT_SHORT] = {"truncated", "cut_short",
                         "the connection closed before the reply was complete"},
    [CAUSE_NOT_HTTP] = {"malformed", .code = "not_http"},
    [CAUSE_HEADERS_TOO_LARGE] = {"malformed", .code = "headers_too_large"},
    [CAUSE_FRAME_TOO_LARGE] = {"malformed", .code = "frame_too_large"},
    [CAUSE_REPLY_TOO_LARGE] = {"malformed", .code = "reply_too_large"},
    [CAUSE_ENCODING] = {"malformed", "encoding",
                        "the reply's compression is damaged, or is none of gzip, deflate and zstd"},
    [CAUSE_EXHAUSTED] = {"client", .code = "exhausted"},
    [CAUSE_BACKLOG] = {"client", "backlog", "the script fell too far behind the replies"},
    [CAUSE_INTERNAL] = {"client", .code = "internal"},
};

Cause cause_of_errno(int number) {
  switch (number) {
  case ECONNREFUSED: return CAUSE_REFUSED;
  case ECONNRESET:
  case EPIPE: return CAUSE_CLOSED;
  case EMFILE:
  case ENFILE:
  case ENOBUFS:
  case ENOMEM:
  case EADDRNOTAVAIL: return CAUSE_EXHAUSTED;
  default: return CAUSE_UNREACHABLE;
  }
}
