// Compiles a hot loop twice, for any processor and for those with AVX2, and picks one as it runs.
#pragma once

namespace passgate {

template <typename Work>
[[gnu::flatten, gnu::noinline]] void run_anywhere(Work& work) {
  work();
}

#if defined(__x86_64__)
template <typename Work>
[[gnu::flatten, gnu::target("avx2,bmi,bmi2")]] void run_with_avx2(Work& work) {
  work();
}
#endif

// All that `work` calls is inlined, except for functions marked noinline.
template <typename Work>
void run_hot(Work work) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
    return run_with_avx2(work);
#endif
  run_anywhere(work);
}

}  // namespace passgate
