// A stand-in for AMD's `half`, for C simulation where Vitis is not installed.
// Operators work in `float`, and a conversion to `half` rounds to even, once.
#ifndef HCL_HLS_HALF_H
#define HCL_HLS_HALF_H

#include <cmath>

class half {
 public:
  half() = default;

  half(double value) {
    const double size = std::fabs(value);
    if (std::isnan(value)) {
      bits_ = 0x7e00;
    } else if (size >= 65520) {
      bits_ = 0x7c00;
    } else {
      // The leading one of the digits adds to the exponent, and so does a carry out of them.
      const int exponent = size < 1.0 / 16384 ? -14 : std::ilogb(size);
      bits_ = ((exponent + 14) << 10) + int(std::nearbyint(std::ldexp(size, 10 - exponent)));
    }
    if (std::signbit(value)) bits_ |= 0x8000;
  }

  operator float() const {
    const int exponent = (bits_ >> 10) & 31, digits = bits_ & 1023;
    const float size = exponent == 31  ? (digits ? NAN : INFINITY)
                       : exponent == 0 ? std::ldexp(float(digits), -24)
                                       : std::ldexp(float(digits + 1024), exponent - 25);
    return bits_ & 0x8000 ? -size : size;
  }

  half &operator+=(half other) { return *this = float(*this) + float(other); }
  half &operator-=(half other) { return *this = float(*this) - float(other); }
  half &operator*=(half other) { return *this = float(*this) * float(other); }

 private:
  unsigned short bits_;
};

#endif
