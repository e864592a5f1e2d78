#include <stdint.h>

void kernel(const uint8_t raw[HEIGHT + 2][WIDTH + 2], uint8_t out[HEIGHT][WIDTH][3]) {
  for (int row = 0; row < HEIGHT / 2; row++)
    for (int column = 0; column < WIDTH / 2; column++) {
      int y = 2 * row, x = 2 * column;
      // The red site, which is raw[y + 1][x + 1].
      out[y][x][0] = raw[y + 1][x + 1];
      out[y][x][1] = (raw[y][x + 1] + raw[y + 1][x] + raw[y + 1][x + 2] + raw[y + 2][x + 1]) >> 2;
      out[y][x][2] = (raw[y][x] + raw[y][x + 2] + raw[y + 2][x] + raw[y + 2][x + 2]) >> 2;
      // The green one beside it.
      out[y][x + 1][0] = (raw[y + 1][x + 1] + raw[y + 1][x + 3]) >> 1;
      out[y][x + 1][1] = raw[y + 1][x + 2];
      out[y][x + 1][2] = (raw[y][x + 2] + raw[y + 2][x + 2]) >> 1;
      // The green one below it.
      out[y + 1][x][0] = (raw[y + 1][x + 1] + raw[y + 3][x + 1]) >> 1;
      out[y + 1][x][1] = raw[y + 2][x + 1];
      out[y + 1][x][2] = (raw[y + 2][x] + raw[y + 2][x + 2]) >> 1;
      // The blue one.
      out[y + 1][x + 1][0] =
          (raw[y + 1][x + 1] + raw[y + 1][x + 3] + raw[y + 3][x + 1] + raw[y + 3][x + 3]) >> 2;
      out[y + 1][x + 1][1] =
          (raw[y + 1][x + 2] + raw[y + 2][x + 1] + raw[y + 2][x + 3] + raw[y + 3][x + 2]) >> 2;
      out[y + 1][x + 1][2] = raw[y + 2][x + 2];
    }
}
