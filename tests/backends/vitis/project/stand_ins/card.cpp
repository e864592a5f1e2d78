// The kernels of the design `mixed`, joined as its link.cfg joins them.
#define top top_on_card
#include "kernel.cpp"
#undef top
#include "movers.cpp"
#include "xrt/xrt_kernel.h"

State xrt::run::wait() {
  if (started.empty()) return ERT_CMD_STATE_COMPLETED;
  hls::stream<ap_axiu<32, 0, 0, 0>> in;
  hls::stream<ap_axiu<64, 1, 0, 0>> out;
  Arguments &given = started.at("top");
  top_mover0((ap_uint<32> *)started.at("top_mover0").at(0), in);
  top_on_card(in, (ap_uint<64> *)given.at(1), given.at(2), (ap_uint<64> *)given.at(3), out);
  top_mover4((ap_uint<64> *)started.at("top_mover4").at(0), out);
  started.clear();
  return ERT_CMD_STATE_COMPLETED;
}
