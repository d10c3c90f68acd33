#pragma once

#include <click/element.hh>

// FastClick's base class for elements that take whole batches.
class BatchElement : public Element {
 public:
  // FastClick decides this for each element. Here any element can be given a batch.
  enum BatchMode { BATCH_MODE_YES };
  static constexpr BatchMode in_batch_mode = BATCH_MODE_YES;

  void output_push_batch(int port, PacketBatch* batch) const { output(port).push_batch(batch); }
  void checked_output_push_batch(int port, PacketBatch* batch) const {
    if (port >= 0 && port < noutputs()) return output_push_batch(port, batch);
    batch->kill();
  }
};
