"""The simulator beside `ap_fixed`, Numba and tuned C++. Run it with `make bench`."""
