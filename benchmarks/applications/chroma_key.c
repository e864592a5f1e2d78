#include <stdint.h>
#include <stdlib.h>

void kernel(const uint8_t front[HEIGHT][4 * PAIRS], const uint8_t back[HEIGHT][4 * PAIRS],
            uint8_t out[HEIGHT][4 * PAIRS]) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < PAIRS; x++) {
      int distance = abs(front[y][4 * x + 1] - 54) + abs(front[y][4 * x + 3] - 34);
      for (int c = 0; c < 4; c++) {
        if (distance < 80)
          out[y][4 * x + c] = back[y][4 * x + c];
        else
          out[y][4 * x + c] = front[y][4 * x + c];
      }
    }
}
