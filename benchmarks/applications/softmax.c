#include <stdint.h>

void kernel(const int8_t scores[ROWS][COLUMNS], const uint16_t table[256],
            uint16_t out[ROWS][COLUMNS]) {
  for (int r = 0; r < ROWS; r++) {
    int8_t peak = -128;
    for (int c = 0; c < COLUMNS; c++) peak = scores[r][c] > peak ? scores[r][c] : peak;
    uint16_t powers[COLUMNS];
    uint32_t total = 0;
    for (int c = 0; c < COLUMNS; c++) {
      powers[c] = table[peak - scores[r][c]];
      total += powers[c];
    }
    uint32_t reciprocal = (1u << 31) / total;
    for (int c = 0; c < COLUMNS; c++) out[r][c] = (powers[c] * reciprocal) >> 15;
  }
}
