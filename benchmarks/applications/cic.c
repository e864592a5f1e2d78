#include <stdint.h>

void kernel(const int16_t x[16 * OUTPUTS][CHANNELS], int16_t out[OUTPUTS][CHANNELS]) {
  int32_t sums[3][CHANNELS] = {0}, delays[3][CHANNELS] = {0};
  for (int n = 0; n < OUTPUTS; n++) {
    for (int r = 0; r < 16; r++)
      for (int c = 0; c < CHANNELS; c++) {
        sums[0][c] += x[16 * n + r][c];
        sums[1][c] += sums[0][c];
        sums[2][c] += sums[1][c];
      }
    for (int c = 0; c < CHANNELS; c++) {
      int32_t value = sums[2][c];
      for (int stage = 0; stage < 3; stage++) {
        int32_t delayed = delays[stage][c];
        delays[stage][c] = value;
        value -= delayed;
      }
      out[n][c] = value >> 12;
    }
  }
}
