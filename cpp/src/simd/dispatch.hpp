// Run-time choice of vector instructions.
//
//   simd::run([&] {
//   #pragma omp simd
//     for (Index i = 0; i < n; ++i) out[i] = simd::exp(in[i]);
//   });
//
// compiles the lambda, with all that it calls inlined, once for each level. Keep it to plain loops
// over pointers. Unlike target_clones this needs no ifunc, and a test can choose the level.
#pragma once

namespace rmtfast::simd {

enum class Level { portable, avx2, avx512 };
Level level();

#if defined(__x86_64__) && defined(__GNUC__)
#define RMTFAST_X86_DISPATCH 1

template <class Kernel>
__attribute__((target("avx2,fma"), flatten)) void run_avx2(const Kernel& kernel) {
  kernel();
}

template <class Kernel>
__attribute__((target("avx512f,avx512dq,avx512vl,avx512bw,avx2,fma"), flatten)) void run_avx512(
    const Kernel& kernel) {
  kernel();
}
#endif

template <class Kernel>
[[gnu::flatten]] void run_portable(const Kernel& kernel) {
  kernel();
}

template <class Kernel>
void run(const Kernel& kernel) {
#ifdef RMTFAST_X86_DISPATCH
  if (level() == Level::avx512) return run_avx512(kernel);
  if (level() == Level::avx2) return run_avx2(kernel);
#endif
  run_portable(kernel);
}

}  // namespace rmtfast::simd
