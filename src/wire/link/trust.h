#pragma once

#include "wire/route.h"

/* The file of certificate authorities that both links, and downloads, trust; NULL if there is none.
 */
const char *trust_bundle(const BlRoute *route);
