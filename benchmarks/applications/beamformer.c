#include <stdint.h>

void kernel(const int16_t xi[SAMPLES][ANTENNAS], const int16_t xq[SAMPLES][ANTENNAS],
            const int16_t wi[BEAMS][ANTENNAS], const int16_t wq[BEAMS][ANTENNAS],
            int16_t out[SAMPLES][BEAMS][2]) {
  for (int t = 0; t < SAMPLES; t++)
    for (int b = 0; b < BEAMS; b++) {
      int32_t real = 0, imag = 0;
      for (int a = 0; a < ANTENNAS; a++) {
        real += xi[t][a] * wi[b][a] + xq[t][a] * wq[b][a];
        imag += xq[t][a] * wi[b][a] - xi[t][a] * wq[b][a];
      }
      out[t][b][0] = real >> 16;
      out[t][b][1] = imag >> 16;
    }
}
