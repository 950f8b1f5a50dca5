/* A picture of rectangles and ASCII text, saved as a PNG. Colours are 0xRRGGBB. */
#pragma once

/* ffi:begin */
typedef struct {
  int width, height;
  unsigned char *rgb; /* three bytes a pixel, row by row */
} BlCanvas;

void bl_canvas_fill(BlCanvas *canvas, double left, double top, double width, double height,
                    unsigned colour);
/* `anchor` is the share of the text that lies left of `x`. */
void bl_canvas_write(BlCanvas *canvas, const char *text, double x, double top, double anchor,
                     unsigned colour);
/* The caller frees the bytes. */
unsigned char *bl_canvas_png(const BlCanvas *canvas, int *size);
/* ffi:end */
