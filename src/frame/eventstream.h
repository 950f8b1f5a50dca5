/* AWS's binary event stream, application/vnd.amazon.eventstream, as Bedrock sends it. */
#pragma once

#include "frame/framer.h"

/* A message is a prelude (its size, its headers' size, a CRC-32 of those), the headers, the
 * payload, and a CRC-32 of all that. */
enum { EVENTSTREAM_PRELUDE_BYTES = 12, EVENTSTREAM_CHECKSUM_BYTES = 4, EVENTSTREAM_STRING = 7 };

/* As framer_feed. After a damaged message, the rest of the stream is ignored. */
bool eventstream_feed(Framer *framer, const char *bytes, size_t size);
