#include <stdint.h>

void kernel(const int8_t x[2 * FRAMES + TAPS][FEATURES],
            const int8_t weights[FILTERS][TAPS][FEATURES], const int16_t bias[FILTERS],
            int8_t out[FRAMES][FILTERS]) {
  for (int t = 0; t < FRAMES; t++)
    for (int f = 0; f < FILTERS; f++) {
      int32_t total = bias[f];
      for (int k = 0; k < TAPS; k++)
        for (int c = 0; c < FEATURES; c++) total += x[2 * t + k][c] * weights[f][k][c];
      int32_t scaled = (total + 1024) >> 11;
      out[t][f] = scaled < 0 ? 0 : scaled > 127 ? 127 : scaled;
    }
}
