#pragma once

#include <stdbool.h>

/* Whether a header, field, variable or parameter of this name holds a credential. */
bool is_secret_name(const char *name);
