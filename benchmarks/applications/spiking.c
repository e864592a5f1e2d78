#include <stdint.h>

void kernel(const int8_t currents[STEPS][NEURONS], uint8_t spikes[STEPS][NEURONS]) {
  int16_t potentials[NEURONS] = {0};
  uint8_t resting[NEURONS] = {0};
  for (int t = 0; t < STEPS; t++)
    for (int n = 0; n < NEURONS; n++) {
      spikes[t][n] = 0;
      if (resting[n] > 0) {
        resting[n] -= 1;
      } else {
        potentials[n] += currents[t][n] - (potentials[n] >> 4);
        if (potentials[n] >= 200) {
          spikes[t][n] = 1;
          potentials[n] = 0;
          resting[n] = 4;
        }
      }
    }
}
