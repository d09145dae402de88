// Matrix products on the GPU, through cuBLASLt.
#pragma once

#include <sinter/ir/dtype.hpp>
#include <sinter/ir/error.hpp>
#include <sinter/jit/system/cuda_search.hpp>
#include <sinter/jit/target.hpp>
#include <sinter/runtime/cuda/cublaslt_api.hpp>
#include <sinter/runtime/cuda/data_type.hpp>
#include <sinter/runtime/cuda/search.hpp>
#include <sinter/runtime/devices/allocator.hpp>

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace sinter::runtime::cuda {

/// `toolkit` is the newest major version that may be used.
inline jit::system::CudaSearch search_cublaslt(int toolkit) {
  return jit::system::search_toolkit("libcublasLt", "cublas", toolkit);
}

/// Whether cuBLASLt is installed. It is half a gigabyte, so where a file can be seen it is not opened.
inline bool has_cublaslt(int toolkit) {
  const jit::system::CudaSearch search = search_cublaslt(toolkit);
  const auto is_file = [](const std::string& name) { return name.find('/') != std::string::npos; };
  const auto opens = [](const std::string& name) {
    return static_cast<bool>(jit::system::SharedLibrary(name));
  };
  const auto& names = search.candidates();
  return std::any_of(names.begin(), names.end(), is_file) || std::any_of(names.begin(), names.end(), opens);
}

/// cuBLASLt is column-major, and a row-major matrix read that way is its transpose. So C = A B is computed
/// as C' = B' A': our B is its first operand. The context must be current in every call.
class Multiplier {
 public:
  /// Make it outside stream capture. It takes its workspace from `allocator`.
  Multiplier(int toolkit, Queue& queue, AlgorithmSearch& search, CachingAllocator& allocator,
             std::size_t workspace_cap)
      : api_{open(toolkit)},
        queue_(queue),
        search_(search),
        workspace_bytes_(std::min(workspace_cap, ample_workspace)) {
    if (workspace_bytes_ > 0) workspace_ = allocator.allocate_uncounted(workspace_bytes_);
    check(api_.create, &handle_);
  }

  void multiply(const jit::Gemm& gemm, const void* a, const void* b, const void* bias, void* c) {
    if (!ir::is_floating(gemm.dtype)) {
      throw DeviceError(ir::text("cuBLASLt multiplies floating matrices, not ", ir::name_of(gemm.dtype)));
    }
    const std::int64_t size = ir::size_of(gemm.dtype);
    jit::Gemm part = gemm;
    for (std::int64_t first = 0; first < gemm.batch; first += max_batch) {
      part.batch = std::min(gemm.batch - first, max_batch);
      run(part, {static_cast<const char*>(a) + first * gemm.a.batch_stride * size,
                 static_cast<const char*>(b) + first * gemm.b.batch_stride * size, bias,
                 static_cast<char*>(c) + first * gemm.m * gemm.n * size});
    }
  }

 private:
  static constexpr std::size_t ample_workspace = std::size_t{32} << 20;  // Enough for Hopper's kernels.
  static constexpr std::int64_t max_batch = 65535;                       // The limit of a grid's y and z.
  static constexpr std::size_t max_plans = 4096;
  static constexpr int max_candidates = 8;

  /// All that the choice of an algorithm depends on.
  struct Form {
    jit::Gemm gemm;
    std::uint32_t alignment_a, alignment_b, alignment_bias, alignment_c;

    auto operator<=>(const Form&) const = default;
  };

  template <class Descriptor>
  using Owned =
      std::unique_ptr<std::remove_pointer_t<Descriptor>, cublaslt::Function<cublaslt::Status(Descriptor)>>;

  struct Plan {
    Owned<cublaslt::Matmul> matmul;
    Owned<cublaslt::Layout> a, b, c;
    std::optional<cublaslt::Algorithm> algorithm;  ///< Without one, cuBLASLt looks again in each call.
  };

  static jit::system::SharedLibrary open(int toolkit) {
    jit::system::CudaSearch search = search_cublaslt(toolkit);
    if (jit::system::SharedLibrary library = search.open_first()) return library;
    throw DeviceError(ir::text("found no cuBLASLt that suits this GPU and driver. Install the CUDA ", toolkit,
                               " toolkit or its wheel (pip install nvidia-cublas",
                               toolkit == 12 ? "-cu12" : "",
                               "), or set SINTER_CUDA_LIBRARIES to the folder that holds libcublasLt.so.",
                               toolkit, ".", search.report()));
  }

  /// The alignment in bytes of every matrix of a batch, up to the 256 that heuristics would assume.
  static std::uint32_t alignment_of(const jit::Gemm& gemm, const void* first, std::int64_t batch_stride) {
    const auto step = static_cast<std::uint64_t>(gemm.batch > 1 ? batch_stride * ir::size_of(gemm.dtype) : 0);
    return 1U << std::countr_zero(driver::address_of(first) | step | 256U);
  }

  struct Operands {
    const void *a, *b, *bias;
    void* c;
  };

  cublaslt::Status issue(const Plan& plan, ir::DType dtype, const Operands& on) {
    static constexpr float one_f32 = 1;
    static constexpr double one_f64 = 1;
    static constexpr std::uint64_t zero = 0;  // In either type.
    const void* one = dtype == ir::DType::f64 ? static_cast<const void*>(&one_f64) : &one_f32;
    if (on.bias != nullptr) set(api_.matmul_set, plan.matmul, cublaslt::MatmulAttribute::bias, on.bias);
    return api_.matmul(handle_, plan.matmul.get(), one, on.b, plan.b.get(), on.a, plan.a.get(), &zero, on.c,
                       plan.c.get(), on.c, plan.c.get(), plan.algorithm ? &*plan.algorithm : nullptr,
                       workspace_, workspace_bytes_, queue_.stream());
  }

  void run(const jit::Gemm& gemm, const Operands& on) {
    const Form form{gemm, alignment_of(gemm, on.a, gemm.a.batch_stride),
                    alignment_of(gemm, on.b, gemm.b.batch_stride), alignment_of(gemm, on.bias, 0),
                    alignment_of(gemm, on.c, gemm.m * gemm.n)};
    const auto known = plans_.find(form);
    const cublaslt::Status status =
        known != plans_.end() ? issue(known->second, gemm.dtype, on) : run_best_plan(form, on);
    if (status == cublaslt::Status::success) return;
    throw DeviceError(ir::text(explain(status, api_.matmul.name()), " for ", text_of(form), more_detail));
  }

  static std::string text_of(const Form& form) {
    const jit::Gemm& gemm = form.gemm;
    const auto storage = [](const jit::Gemm::Operand& operand) {
      return ir::text(operand.transposed ? "columns " : "rows ", operand.leading, " and matrices ",
                      operand.batch_stride, " apart");
    };
    return ir::text(gemm.batch, " ", ir::name_of(gemm.dtype), " products (", gemm.m, ", ", gemm.k, ") x (",
                    gemm.k, ", ", gemm.n, "), ", storage(gemm.a), ", ", storage(gemm.b), ", alignments ",
                    form.alignment_a, "/", form.alignment_b, "/", form.alignment_c,
                    gemm.has_bias ? ir::text(", a bias aligned to ", form.alignment_bias) : "",
                    gemm.numerics.tf32 ? ", TF32" : "");
  }

  cublaslt::Status run_best_plan(const Form& form, const Operands& operands) {
    const jit::Gemm& gemm = form.gemm;
    Plan plan{describe_matmul(gemm, operands.bias), describe_matrix(gemm, gemm.m, gemm.k, gemm.a),
              describe_matrix(gemm, gemm.k, gemm.n, gemm.b),
              describe_matrix(gemm, gemm.m, gemm.n, {false, gemm.n, gemm.m * gemm.n}), std::nullopt};
    const std::vector<cublaslt::Algorithm> algorithms = suggest_algorithms(form, plan);
    cublaslt::Status status{};
    const auto attempt = [&](std::size_t i) {
      plan.algorithm = algorithms[i];
      status = issue(plan, gemm.dtype, operands);
      return status == cublaslt::Status::success;
    };
    const std::string problem =
        ir::text("cuBLASLt ", api_.get_version(), ", workspace ", workspace_bytes_, ": ", text_of(form));
    search_.run_best({problem, algorithms.size(), attempt}, gemm.numerics.deterministic);
    if (algorithms.empty()) status = issue(plan, gemm.dtype, operands);

    if (plans_.size() >= max_plans) plans_.clear();
    if (status == cublaslt::Status::success) plans_.emplace(form, std::move(plan));
    return status;
  }

  static cublaslt::DataType data_type(ir::DType dtype) { return floating_type_in<cublaslt::DataType>(dtype); }

  [[nodiscard]] Owned<cublaslt::Matmul> describe_matmul(const jit::Gemm& gemm, const void* bias) const {
    const auto compute = gemm.dtype == ir::DType::f64                         ? cublaslt::ComputeType::f64
                         : gemm.dtype == ir::DType::f32 && gemm.numerics.tf32 ? cublaslt::ComputeType::tf32
                                                                              : cublaslt::ComputeType::f32;
    const auto operation = [](const jit::Gemm::Operand& operand) {
      return operand.transposed ? cublaslt::Operation::transpose : cublaslt::Operation::none;
    };
    auto matmul = make(api_.matmul_create, api_.matmul_destroy, compute, data_type(ir::widened(gemm.dtype)));
    set(api_.matmul_set, matmul, cublaslt::MatmulAttribute::transform_a, operation(gemm.b));
    set(api_.matmul_set, matmul, cublaslt::MatmulAttribute::transform_b, operation(gemm.a));
    if (gemm.has_bias) {  // The heuristic looks at the pointer's alignment.
      set(api_.matmul_set, matmul, cublaslt::MatmulAttribute::epilogue, cublaslt::Epilogue::bias);
      set(api_.matmul_set, matmul, cublaslt::MatmulAttribute::bias, bias);
    }
    return matmul;
  }

  /// A layout describes storage, before any transform: each stored row of ours is a column to cuBLASLt.
  [[nodiscard]] Owned<cublaslt::Layout> describe_matrix(const jit::Gemm& gemm, std::int64_t rows,
                                                        std::int64_t columns,
                                                        const jit::Gemm::Operand& operand) const {
    const auto stored_rows = static_cast<std::uint64_t>(operand.transposed ? columns : rows);
    const auto row_length = static_cast<std::uint64_t>(operand.transposed ? rows : columns);
    auto layout = make(api_.layout_create, api_.layout_destroy, data_type(gemm.dtype), row_length,
                       stored_rows, operand.leading);
    if (gemm.batch > 1) {
      set(api_.layout_set, layout, cublaslt::LayoutAttribute::batch_count,
          static_cast<std::int32_t>(gemm.batch));
      set(api_.layout_set, layout, cublaslt::LayoutAttribute::batch_stride, operand.batch_stride);
    }
    return layout;
  }

  /// The likeliest to be fast first.
  [[nodiscard]] std::vector<cublaslt::Algorithm> suggest_algorithms(const Form& form,
                                                                    const Plan& plan) const {
    using enum cublaslt::PreferenceAttribute;
    const auto preference = make(api_.preference_create, api_.preference_destroy);
    set(api_.preference_set, preference, max_workspace_bytes, std::uint64_t{workspace_bytes_});
    set(api_.preference_set, preference, alignment_a, form.alignment_b);
    set(api_.preference_set, preference, alignment_b, form.alignment_a);
    set(api_.preference_set, preference, alignment_c, form.alignment_c);
    set(api_.preference_set, preference, alignment_d, std::min(form.alignment_c, form.alignment_bias));
    // The other ways to split the inner axis round each partial sum to the type of the result.
    if (ir::is_half(form.gemm.dtype))
      set(api_.preference_set, preference, reduction_schemes, cublaslt::Reduction::in_compute_type);

    cublaslt::HeuristicResult results[max_candidates]{};
    int found = 0;
    const cublaslt::Status status =
        api_.get_heuristic(handle_, plan.matmul.get(), plan.b.get(), plan.a.get(), plan.c.get(), plan.c.get(),
                           preference.get(), max_candidates, results, &found);
    if (status == cublaslt::Status::not_supported) return {};
    check_status(status, api_.get_heuristic.name());
    std::vector<cublaslt::Algorithm> algorithms;
    for (int i = 0; i < found; ++i) {
      if (results[i].state == cublaslt::Status::success) algorithms.push_back(results[i].algorithm);
    }
    return algorithms;
  }

  template <class Create, class Descriptor, class... Arguments>
  Owned<Descriptor> make(const Create& create,
                         const cublaslt::Function<cublaslt::Status(Descriptor)>& destroy,
                         Arguments... arguments) const {
    Descriptor descriptor = nullptr;
    check(create, &descriptor, arguments...);
    return {descriptor, destroy};
  }

  template <class Setter, class Descriptor, class Attribute, class Value>
  void set(const Setter& setter, const Descriptor& descriptor, Attribute attribute, Value value) const {
    check(setter, descriptor.get(), attribute, static_cast<const void*>(&value), sizeof value);
  }

  template <class Function, class... Arguments>
  void check(const Function& function, Arguments... arguments) const {
    check_status(function(arguments...), function.name());
  }

  void check_status(cublaslt::Status status, const char* call) const {
    if (status != cublaslt::Status::success) throw DeviceError(explain(status, call) + more_detail);
  }

  [[nodiscard]] std::string explain(cublaslt::Status status, const char* call) const {
    return ir::text(call, " failed with ", api_.get_status_name ? api_.get_status_name(status) : "status",
                    " (", static_cast<int>(status), ") in ", api_.library.path());
  }

  static constexpr const char* more_detail = ". Set CUBLASLT_LOG_LEVEL=1 to see its reason.";

  cublaslt::Api api_;
  Queue& queue_;
  AlgorithmSearch& search_;
  std::size_t workspace_bytes_;
  cublaslt::Handle handle_ = nullptr;
  void* workspace_ = nullptr;
  std::map<Form, Plan> plans_;
};

}  // namespace sinter::runtime::cuda
