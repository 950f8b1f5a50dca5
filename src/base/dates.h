#pragma once

/* ffi:begin */
/* Unix time by a strptime format, as UTC unless it has a zone; NaN unless all the text matches.
 * A format without a date gives seconds since midnight. A year below 100 is in this century. */
double bl_date_parse(const char *text, const char *format);
/* ffi:end */
