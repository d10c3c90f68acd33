// The engine's threads, as core/threads.hh counts them.
#pragma once

#include <click/config.h>
#if HAVE_MULTITHREAD
#include <click/glue.hh>
#endif

#include "core/threads.hh"

CLICK_DECLS

#if HAVE_MULTITHREAD
inline size_t thread_count() { return click_max_cpu_ids(); }
inline size_t current_thread() { return click_current_cpu_id(); }
#else
inline size_t thread_count() { return 1; }
inline size_t current_thread() { return 0; }
#endif

CLICK_ENDDECLS
