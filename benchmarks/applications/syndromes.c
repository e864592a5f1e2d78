#include <stdint.h>

void kernel(const uint8_t data[BLOCKS][LENGTH], const uint8_t logs[256], const uint8_t powers[512],
            uint8_t out[BLOCKS][ROOTS]) {
  for (int b = 0; b < BLOCKS; b++) {
    for (int r = 0; r < ROOTS; r++) out[b][r] = 0;
    for (int n = 0; n < LENGTH; n++)
      for (int r = 0; r < ROOTS; r++) {
        uint8_t value = out[b][r];
        out[b][r] = data[b][n] ^ (value != 0 ? powers[logs[value] + r] : 0);
      }
  }
}
