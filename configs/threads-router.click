// border-router.click on four threads of FastClick: one for each port, and one for the controller's requests.
// The builtin engine has only one thread.
//
//     passgate router configs/threads-router.click --engine fastclick --threads 4
//
// All threads share one PassportState. To suppress replays, require replay-router.click instead: they share
// its filter too, so a copy is caught whichever port it comes in by.

require(library border-router.click);

// A port's name stands for all the elements inside it. Keep them together: a Queue must not be filled by two
// threads, and both directions of a port fill its queue to Linux. No packet goes from one port to another
// except through Linux.
//
// What is not named here, the ControlSocket included, stays on thread 0. So tables are parsed on a thread that
// forwards nothing.
StaticThreadSched(provider 1, backbone 2, lan 3);
