#include "base/url.h"

#include <uriparser/Uri.h>

static BlUrlSpan span(const char *text, UriTextRangeA range) {
  if (range.first == range.afterLast) return (BlUrlSpan){0, 0};
  return (BlUrlSpan){(int)(range.first - text), (int)(range.afterLast - text)};
}

bool bl_url_split(const char *text, BlUrlParts *parts) {
  UriUriA uri;
  if (uriParseSingleUriA(&uri, text, NULL) != URI_SUCCESS) return false;
  *parts = (BlUrlParts){span(text, uri.scheme), span(text, uri.userInfo), span(text, uri.hostText),
                        span(text, uri.portText), span(text, uri.query)};
  uriFreeUriMembersA(&uri);
  return true;
}
