// A small HTTP listener on a thread of its own that serves one page, the latest that was published.
// A scraper that is slow or stuck costs the caller nothing.
#pragma once

#include <stddef.h>

/* ffi:begin */
typedef struct Expose Expose;

// Listens on a host and port ("0" picks one). On failure returns NULL and points *why at a static
// message.
Expose *bl_expose_open(const char *host, const char *port, const char **why);

int bl_expose_port(const Expose *expose);

// Copies the text, which answers GET /metrics from now on.
void bl_expose_publish(Expose *expose, const char *text, size_t size);

// Stops the thread, hangs up on every scraper and frees the listener.
void bl_expose_close(Expose *expose);
/* ffi:end */
