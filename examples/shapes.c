/* Calls the network of shapes.mlir on a noisy picture of a cross.
 *
 *   tilery compile examples/shapes.mlir --emit obj -o shapes.o
 *   cc -I. examples/shapes.c shapes.o -lm -pthread -o shapes
 */
#include <stdio.h>
#include <stdlib.h>

#include "shapes.h"

enum { SIDE = 24 };

int main(void) {
  static float pixels[SIDE][SIDE];
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < SIDE; x++) {
      int across = abs(2 * x - 23), down = abs(2 * y - 23);
      bool is_lit = (across < 2 || down < 2) && across < 14 && down < 14;
      pixels[y][x] = is_lit + 0.35f * ((float)rand() / (float)RAND_MAX - 0.5f);
    }

  tilery_memref_4d_f32 picture = {NULL, &pixels[0][0], 0, {1, 1, SIDE, SIDE}, {SIDE * SIDE, SIDE * SIDE, SIDE, 1}};
  tilery_memref_2d_f32 scores;
  const char *error = _mlir_ciface_main(&scores, &picture);
  if (error) {
    fprintf(stderr, "%s\n", error);
    return 1;
  }
  const char *names[] = {"disc", "ring", "square", "cross"};
  for (int shape = 0; shape < 4; shape++)
    printf("%s %.2f\n", names[shape], scores.aligned[shape]);
  free(scores.allocated);
}
