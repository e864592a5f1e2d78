#include <stdint.h>

void kernel(const uint16_t neighbours[NODES][LINKS], const int8_t vectors[NODES][FEATURES],
            const int8_t wanted[QUERIES][FEATURES], const uint16_t starts[QUERIES],
            uint16_t out[QUERIES]) {
  for (int q = 0; q < QUERIES; q++) {
    int32_t best = INT32_MIN;
    uint16_t choice = 0;
    for (int link = 0; link < LINKS; link++) {
      uint16_t node = neighbours[starts[q]][link];
      int32_t score = 0;
      for (int f = 0; f < FEATURES; f++) score += wanted[q][f] * vectors[node][f];
      if (score > best) {
        best = score;
        choice = node;
      }
    }
    out[q] = choice;
  }
}
