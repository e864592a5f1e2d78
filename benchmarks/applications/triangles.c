#include <stdint.h>

void kernel(const uint8_t linked[NODES][NODES], uint32_t out[NODES]) {
  for (int u = 0; u < NODES; u++) {
    uint32_t total = 0;
    for (int v = 0; v < NODES; v++)
      if (linked[u][v])
        for (int w = 0; w < NODES; w++) total += linked[u][w] & linked[v][w];
    out[u] = total / 2;
  }
}
