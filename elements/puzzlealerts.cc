#include <click/config.h>
#include "puzzlealerts.hh"

#include "puzzlesolver.hh"

CLICK_DECLS

int PuzzleAlerts::configure_from(Args& args) {
  Element* solver = nullptr;
  int status = args.read_mp("SOLVER", ElementCastArg("PuzzleSolver"), solver).complete();
  solver_ = static_cast<PuzzleSolver*>(solver);
  return status;
}

void PuzzleAlerts::process(passgate::Frame* frames, size_t count) { solver_->hear(frames, count); }

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement PuzzleSolver)
EXPORT_ELEMENT(PuzzleAlerts)
