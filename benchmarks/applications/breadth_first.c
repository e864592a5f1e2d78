#include <stdint.h>

#define UNSEEN 255

void kernel(const uint16_t sources[NODES][LINKS], uint8_t depths[NODES]) {
  for (int node = 0; node < NODES; node++) depths[node] = UNSEEN;
  depths[0] = 0;
  for (int level = 0; level < LEVELS; level++)
    for (int node = 0; node < NODES; node++)
      if (depths[node] == UNSEEN)
        for (int link = 0; link < LINKS; link++)
          if (depths[sources[node][link]] == level) {
            depths[node] = level + 1;
            break;
          }
}
