/* Calls an entry that takes and returns only tensors, and times it. ahead.py writes the tables in call.h. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "call.h"

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e3 * time.tv_sec + 1e-6 * time.tv_nsec;
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int count, char **words) {
  FILE *file = fopen("inputs", "rb");
  for (int i = 0; i < INPUTS; i++) {
    /* In huge pages, as the inputs of `tilery bench` are. */
    size_t page = 2 << 20, bytes = (input_bytes[i] / page + 1) * page;
    inputs[i][1] = (int64_t)aligned_alloc(page, bytes);
    madvise((void *)inputs[i][1], bytes, MADV_HUGEPAGE);
    if (!fread((void *)inputs[i][1], input_bytes[i], 1, file)) return 1;
  }
  static double times[100000];
  static int64_t results[1000];
  int calls = 0;
  file = fopen("outputs", "wb");
  for (double end = now() + (count > 1 ? atof(words[1]) : 0); calls == 0 || (now() < end && calls < 100000); calls++) {
    double start = now();
    const char *error = CALL(results);
    if (error) return puts(error), 1;
    for (int i = 0; i < OUTPUTS; i++) {
      if (calls == 0) fwrite((void *)results[output_places[i] + 1], output_bytes[i], 1, file);
      free((void *)results[output_places[i]]);
    }
    times[calls] = now() - start;
  }
  qsort(times, calls, sizeof *times, ascending);
  printf("%g\n", times[calls / 2]);
  return fclose(file);
}
