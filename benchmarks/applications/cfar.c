#include <stdint.h>

#define GUARD 2
#define MARGIN (TRAINING + GUARD)

void kernel(const uint16_t power[DOPPLERS][CELLS + 2 * MARGIN], uint8_t hits[DOPPLERS][CELLS]) {
  for (int d = 0; d < DOPPLERS; d++)
    for (int n = 0; n < CELLS; n++) {
      uint32_t before = 0, after = 0;
      for (int k = 0; k < TRAINING; k++) {
        before += power[d][n + k];
        after += power[d][n + MARGIN + GUARD + 1 + k];
      }
      hits[d][n] = power[d][n + MARGIN] * TRAINING > 5 * (before > after ? before : after);
    }
}
