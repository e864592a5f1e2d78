// A stand-in for AMD's AXI4-Stream word, for C simulation where Vitis is not installed.
#ifndef HCL_AP_AXI_SDATA_H
#define HCL_AP_AXI_SDATA_H

#include <ap_int.h>

template <int Data, int User, int Id, int Dest>
struct ap_axiu : ap_axiu<Data, 0, Id, Dest> {
  ap_uint<User> user;
};

template <int Data, int Id, int Dest>
struct ap_axiu<Data, 0, Id, Dest> {
  static_assert(Id == 0 && Dest == 0, "the stand-in has no TID or TDEST");
  ap_uint<Data> data;
  ap_uint<(Data + 7) / 8> keep, strb;
  ap_uint<1> last;
};

#endif
