// The tuned libraries that multiply matrices on the CPU, opened at run time behind one interface.
#pragma once

#include <sinter/jit/system/shared_library.hpp>
#include <sinter/jit/system/signals.hpp>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>
#include <type_traits>

namespace sinter::runtime::cpu {

/// One row-major product C = A B that overwrites C. Operands are laid out as in `jit::Gemm`.
template <class T>
struct Product {
  bool transpose_a, transpose_b;
  std::int64_t m, n, k;
  const T* a;
  std::int64_t leading_a;
  const T* b;
  std::int64_t leading_b;
  T* c;
  std::int64_t leading_c;
};

template <class T>
struct Blas {
  const char* name = "";
  /// Returns false on failure. Empty if the library is not installed.
  std::function<bool(const Product<T>&)> multiply;
  /// Whether several threads may call `multiply` at once, each call staying on its thread.
  bool concurrent = false;
  /// False if the library has no kernels for this CPU and falls back to portable ones.
  bool tuned = true;

  explicit operator bool() const { return multiply != nullptr; }
};

/// Keeps a library that uses OpenMP on the calling thread.
class OpenMp {
 public:
  explicit OpenMp(const jit::system::SharedLibrary& library)
      : get_threads_(bound_by<int()>(library, "omp_get_max_threads")),
        set_threads_(bound_by<void(int)>(library, "omp_set_num_threads")) {}

  /// The setting belongs to the calling thread, and is put back, so the program's own loops never see it.
  template <class Call>
  auto on_one_thread(const Call& call) const {
    const int before = get_threads_ != nullptr && set_threads_ != nullptr ? get_threads_() : 1;
    if (before == 1) return call();
    set_threads_(1);
    const auto result = call();
    set_threads_(before);
    return result;
  }

 private:
  /// Looks as the loader did: the program's own OpenMP runtime wins over the one that the library names.
  template <class Signature>
  static Signature* bound_by(const jit::system::SharedLibrary& library, const char* name) {
    auto* global = jit::system::find_global<Signature>(name);
    return global != nullptr ? global : library.find<Signature>(name);
  }

  int (*get_threads_)();
  void (*set_threads_)(int);
};

inline jit::system::SharedLibrary open_first(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (jit::system::SharedLibrary library{name}) return library;
  }
  return {};
}

/// The declarations of oneDNN that we use.
namespace dnnl {
struct Version {
  int major_version, minor_version, patch_version;
  const char* hash;
  unsigned cpu_runtime, gpu_runtime;
};
inline constexpr unsigned runtime_sequential = 1, runtime_openmp = 2;
using Sgemm = int(char, char, std::int64_t, std::int64_t, std::int64_t, float, const float*, std::int64_t,
                  const float*, std::int64_t, float, float*, std::int64_t);
}  // namespace dnnl

/// oneDNN generates its kernels for the CPU's features, so it is fast on models newer than itself.
inline Blas<float> open_onednn() {
  const auto library = open_first({"libdnnl.so.3", "libdnnl.so.3.6", "libdnnl.so.2"});
  auto* sgemm = library.find<dnnl::Sgemm>("dnnl_sgemm");
  auto* version = library.find<const dnnl::Version*()>("dnnl_version");
  if (sgemm == nullptr || version == nullptr) return {};
  const auto multiply = [sgemm, openmp = OpenMp(library)](const Product<float>& p) {
    // Its kernels may point the stack at a block of the heap, which a signal handler's frame would overrun.
    const jit::system::BlockedSignals mask(jit::system::BlockedSignals::Profiling::blocked);
    return openmp.on_one_thread([&] {
      return sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.m, p.n, p.k, 1, p.a, p.leading_a,
                   p.b, p.leading_b, 0, p.c, p.leading_c) == 0;
    });
  };
  const unsigned runtime = version()->cpu_runtime;
  return {"oneDNN", multiply, runtime == dnnl::runtime_sequential || runtime == dnnl::runtime_openmp};
}

/// Uses BLIS's own interface: its CBLAS layer writes global variables in every call.
template <class T>
Blas<T> open_blis() {
  using Size = std::int64_t;
  using Gemm = void(int, int, Size, Size, Size, const T*, const T*, Size, Size, const T*, Size, Size,
                    const T*, T*, Size, Size);
  const auto library = open_first({"libblis.so.4", "libblis.so.3"});
  auto* gemm = library.find<Gemm>(std::is_same_v<T, float> ? "bli_sgemm" : "bli_dgemm");
  auto* size_bits = library.find<int()>("bli_info_get_int_type_size");
  auto* threading = library.find<int()>("bli_info_get_enable_threading");
  auto* threads = library.find<int()>("bli_thread_get_num_threads");
  if (!gemm || !size_bits || !threading || !threads || size_bits() != 64) return {};
  const auto multiply = [gemm](const Product<T>& p) {
    constexpr int as_stored = 0;  // A transpose is a swap of the row and column strides.
    const T one = 1, zero = 0;
    gemm(as_stored, as_stored, p.m, p.n, p.k, &one,                              //
         p.a, p.transpose_a ? 1 : p.leading_a, p.transpose_a ? p.leading_a : 1,  //
         p.b, p.transpose_b ? 1 : p.leading_b, p.transpose_b ? p.leading_b : 1,  //
         &zero, p.c, p.leading_c, 1);
    return true;
  };
  const bool concurrent = threads() <= 1 || threading() == 0;
  auto* architecture = library.find<int()>("bli_arch_query_id");
  auto* name_of = library.find<const char*(int)>("bli_arch_string");
  const bool generic = architecture && name_of && name_of(architecture()) == std::string_view("generic");
  return {"BLIS", multiply, concurrent, !generic};
}

template <class T>
Blas<T> open_openblas() {
  using Gemm = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  const auto library = open_first({"libopenblas.so.0"});
  auto* gemm = library.find<Gemm>(std::is_same_v<T, float> ? "cblas_sgemm" : "cblas_dgemm");
  auto* threading = library.find<int()>("openblas_get_parallel");
  auto* threads = library.find<int()>("openblas_get_num_threads");
  if (!gemm || !threading || !threads) return {};
  const auto multiply = [gemm, openmp = OpenMp(library)](const Product<T>& p) {
    constexpr int row_major = 101, as_stored = 111, transposed = 112;
    if (std::max({p.m, p.n, p.k, p.leading_a, p.leading_b, p.leading_c}) > INT_MAX) return false;
    const auto narrow = [](std::int64_t size) { return static_cast<int>(size); };
    return openmp.on_one_thread([&] {
      gemm(row_major, p.transpose_a ? transposed : as_stored, p.transpose_b ? transposed : as_stored,
           narrow(p.m), narrow(p.n), narrow(p.k), 1, p.a, narrow(p.leading_a), p.b, narrow(p.leading_b), 0,
           p.c, narrow(p.leading_c));
      return true;
    });
  };
  // A serial build is thread-safe only with a build option that cannot be queried. A pthreads build has
  // one thread count for the whole process, which is not ours to change.
  constexpr int with_pthreads = 1, with_openmp = 2;
  return {"OpenBLAS", multiply,
          threading() == with_openmp || (threading() == with_pthreads && threads() == 1)};
}

/// The fastest installed library for `T`; empty if there is none.
template <class T>
const Blas<T>& best_blas() {
  static const Blas<T>& best = *new Blas<T>([] {
    if constexpr (std::is_same_v<T, float>) {
      if (Blas<T> onednn = open_onednn()) return onednn;
    }
    Blas<T> blis = open_blis<T>();
    if (blis && blis.tuned) return blis;
    Blas<T> openblas = open_openblas<T>();
    return openblas ? openblas : blis;
  }());
  return best;
}

}  // namespace sinter::runtime::cpu
