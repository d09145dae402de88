// Entry points of cuDNN's graph API.
//
// The real library checks every descriptor, ranks the engines and builds the plans. Only handles and
// execution are simulated, and what is executed is read back from the real plan; but see fusion.hpp.
#include "cudnn/convolve.hpp"
#include "cudnn/fusion.hpp"
#include "cudnn/real.hpp"
#include "driver/driver.hpp"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>

namespace sim::cudnn {
namespace {

struct Context {
  int device;
  CUstream stream = nullptr;
};

struct VariantPack {
  std::vector<std::int64_t> ids;
  std::vector<std::uint64_t> pointers;
  std::uint64_t workspace = 0;
};

/// What the real library cannot be asked about a descriptor.
struct Record {
  Description given;
  Description::Ref fusion{};        ///< The graph that it is or is for, if of several operations.
  std::size_t workspace_bytes = 0;  ///< Of a plan.
  std::optional<int> device{};      ///< That of the handle which it was given.
  std::vector<cudnnBackendNumericalNote_t> notes{};  ///< Of a plan's engine.
  std::optional<Problem> problem{};                  ///< Of a plan that has run.
  VariantPack pack{};
  bool is_finalized = false;
};

struct Library {
  Handles<cudnnHandle_t, Context> contexts{"cuDNN handle"};
  std::map<cudnnBackendDescriptor_t, Record> records;

  Record& record(cudnnBackendDescriptor_t descriptor) {
    const auto found = records.find(descriptor);
    if (found == records.end()) fail(CUDA_ERROR_INVALID_HANDLE, "not a live descriptor");
    return found->second;
  }

  Context& context(Driver& driver, cudnnHandle_t handle) const {
    Context& found = *contexts[handle];
    if (found.device != driver.current_device().ordinal) {
      fail(CUDA_ERROR_INVALID_VALUE, "the handle was created on another device");
    }
    return found;
  }
};

Library& library() {
  static auto* state = new Library;  // Leaked: static destructors destroy descriptors.
  return *state;
}

cudnnStatus_t call(const char* name, Needs needs, const std::function<cudnnStatus_t(Driver&)>& body) {
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  switch (enter(name, needs, [&](Driver& driver) { status = body(driver); })) {
    case CUDA_SUCCESS:
      return status;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
      return CUDNN_STATUS_BAD_PARAM;
    case CUDA_ERROR_NOT_SUPPORTED:
      return CUDNN_STATUS_NOT_SUPPORTED;
    default:
      return CUDNN_STATUS_EXECUTION_FAILED;
  }
}

std::vector<cudnnBackendNumericalNote_t> notes_of(cudnnBackendDescriptor_t config) {
  const std::shared_ptr<void> engine = make_descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendDescriptor_t raw = engine.get();
  std::int64_t count = 0;
  check(REAL_CUDNN(cudnnBackendGetAttribute)(config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count,
                                             static_cast<void*>(&raw)));
  return read<cudnnBackendNumericalNote_t>(raw, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                           CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
}

Problem problem_of(cudnnBackendDescriptor_t plan) {
  constexpr auto json = CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  std::int64_t length = 0;
  check(REAL_CUDNN(cudnnBackendGetAttribute)(plan, json, CUDNN_TYPE_CHAR, 0, &length, nullptr));
  const std::vector<char> text = read<char>(plan, json, CUDNN_TYPE_CHAR, length);
  return Problem::parse({text.begin(), std::ranges::find(text, '\0')});
}

/// Faults on a tensor that is missing, misaligned, or under the result.
Addresses addresses_of(const Problem& problem, const VariantPack& pack) {
  const auto& ids = pack.ids;
  Addresses begin{}, end{};
  for (const Role role : {x, w, y}) {
    const Tensor& tensor = problem.tensors[role];
    const auto found = std::ranges::find(ids, tensor.id);
    if (found == ids.end()) fail(CUDA_ERROR_INVALID_VALUE, "the variant pack lacks tensor ", tensor.id);
    begin[role] = pack.pointers.at(found - ids.begin());
    end[role] = begin[role] + tensor.span() * bytes_of(problem.element);
    if (begin[role] % tensor.alignment != 0) {
      fail(CUDA_ERROR_INVALID_VALUE, "tensor ", tensor.id, " is not aligned to ", tensor.alignment, " bytes");
    }
  }
  for (const Role role : {x, w, y}) {
    if (role != problem.result && begin[role] < end[problem.result] && begin[problem.result] < end[role]) {
      fail(CUDA_ERROR_INVALID_VALUE, "the result overlaps tensor ", problem.tensors[role].id);
    }
  }
  return begin;
}

/// Keeps descriptors, whole numbers and enumerations, which are all that `launch_fusion` reads.
void remember(Record& record, cudnnBackendAttributeName_t attribute, cudnnBackendAttributeType_t type,
              std::int64_t count, const void* values) {
  for (std::int64_t i = 0; i < count; ++i) {
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      const Record& part = library().record(static_cast<const cudnnBackendDescriptor_t*>(values)[i]);
      record.given.parts[attribute].push_back(std::make_shared<Description>(part.given));
      if (part.fusion) record.fusion = part.fusion;
    } else {
      record.given.numbers[attribute].push_back(
          type == CUDNN_TYPE_BOOLEAN ? static_cast<const bool*>(values)[i]
          : type == CUDNN_TYPE_INT64 ? static_cast<const std::int64_t*>(values)[i]
                                     : static_cast<const int*>(values)[i]);
    }
  }
  if (attribute == CUDNN_ATTR_OPERATIONGRAPH_OPS && count > 1) {
    record.fusion = std::make_shared<Description>(record.given);
    load_driver_stub();
  }
}

/// Engines differ in speed for no reason but their numbers.
double cost_of(const Problem& problem) {
  const Tensor& filters = problem.tensors[w];
  const std::int64_t multiplications = problem.tensors[y].span() * (filters.span() / filters.extents[0]);
  return static_cast<double>(multiplications * (4 - problem.engine % 4));
}

std::function<void()> convolution_of(Driver& driver, cudnnBackendDescriptor_t plan, const VariantPack& pack) {
  Record& record = library().record(plan);
  if (!record.problem) record.problem = problem_of(plan);
  Problem problem = *record.problem;
  const auto is_noted = [&](cudnnBackendNumericalNote_t note) {
    return std::ranges::count(record.notes, note) > 0;
  };
  problem.rounds_to_tf32 = is_noted(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (problem.rounds_to_tf32) ++driver.counts["cuDNN tensor-core plan"];
  if (is_noted(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) ++driver.counts["cuDNN nondeterministic plan"];
  return
      [&driver, problem, addresses = addresses_of(problem, pack), device = driver.current_device().ordinal] {
        driver.spend_time(device, cost_of(problem));
        convolve(problem, addresses, driver.memory, device);
      };
}

std::function<void()> fusion_of(Driver& driver, const Record& plan, const VariantPack& pack) {
  Pointers pointers;
  for (std::size_t i = 0; i < pack.ids.size(); ++i) pointers[pack.ids[i]] = pack.pointers.at(i);
  ++driver.counts["cuDNN fused plan"];
  return launch_fusion(plan.fusion, pointers, driver.memory, driver.current_device().ordinal);
}

}  // namespace

extern "C" {

std::size_t cudnnGetVersion() { return REAL_CUDNN(cudnnGetVersion)(); }

std::size_t cudnnGetCudartVersion() { return REAL_CUDNN(cudnnGetCudartVersion)(); }

const char* cudnnGetErrorString(cudnnStatus_t status) { return REAL_CUDNN(cudnnGetErrorString)(status); }

void cudnnGetLastErrorString(char* message, std::size_t size) {
  REAL_CUDNN(cudnnGetLastErrorString)(message, size);
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    driver.forbid_during_capture();
    required(handle) =
        library().contexts.add(std::make_shared<Context>(Context{driver.current_device().ordinal}));
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    driver.stream(stream);
    library().context(driver, handle).stream = stream;
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* made) {
  return call(__func__, Needs::nothing, [&](Driver&) {
    check(REAL_CUDNN(cudnnBackendCreateDescriptor)(type, made));
    library().records.emplace(*made, Record{{type}});
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return call(__func__, Needs::nothing, [&](Driver&) {
    library().record(descriptor);
    library().records.erase(descriptor);
    return REAL_CUDNN(cudnnBackendDestroyDescriptor)(descriptor);
  });
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, std::int64_t count,
                                       const void* values) {
  return call(__func__, Needs::nothing, [&](Driver& driver) {
    Record& record = library().record(descriptor);
    if ((attribute == CUDNN_ATTR_OPERATIONGRAPH_HANDLE &&
         record.given.type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) ||
        (attribute == CUDNN_ATTR_EXECUTION_PLAN_HANDLE &&
         record.given.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)) {
      if (type != CUDNN_TYPE_HANDLE || count != 1) fail(CUDA_ERROR_INVALID_VALUE, "expected one handle");
      record.device = library().context(driver, required(static_cast<const cudnnHandle_t*>(values))).device;
      return CUDNN_STATUS_SUCCESS;
    }
    check(REAL_CUDNN(cudnnBackendSetAttribute)(descriptor, attribute, type, count, values));
    remember(record, attribute, type, count, values);
    const auto* part = static_cast<const cudnnBackendDescriptor_t*>(values);
    if (attribute == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH) record.device = library().record(*part).device;
    if (attribute == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
      record.notes = notes_of(*part);
      if (record.fusion)
        record.workspace_bytes =
            read<std::size_t>(*part, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
    }
    const auto* words = static_cast<const std::int64_t*>(values);
    if (attribute == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS) record.pack.ids.assign(words, words + count);
    if (attribute == CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS) record.pack.pointers.assign(words, words + count);
    if (attribute == CUDNN_ATTR_VARIANT_PACK_WORKSPACE) record.pack.workspace = *words;
    return CUDNN_STATUS_SUCCESS;
  });
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, std::int64_t capacity,
                                       std::int64_t* count, void* values) {
  return call(__func__, Needs::nothing, [&](Driver&) {
    const Record& record = library().record(descriptor);
    if (attribute == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && record.fusion && record.is_finalized) {
      *static_cast<std::size_t*>(values) = record.workspace_bytes;
      *count = 1;
      return CUDNN_STATUS_SUCCESS;
    }
    const auto status =
        REAL_CUDNN(cudnnBackendGetAttribute)(descriptor, attribute, type, capacity, count, values);
    for (std::int64_t i = 0; attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS && i < capacity; ++i)
      library().record(static_cast<cudnnBackendDescriptor_t*>(values)[i]).fusion = record.fusion;
    return status;
  });
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return call(__func__, Needs::nothing, [&](Driver&) {
    Record& record = library().record(descriptor);
    const bool is_plan = record.given.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    if (is_plan || record.given.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR) {
      if (!record.device) fail(CUDA_ERROR_INVALID_VALUE, "the plan or its graph was given no handle");
      cudnnBackendDescriptor_t device = device_description();
      check(REAL_CUDNN(cudnnBackendSetAttribute)(
          descriptor, is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
          CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, static_cast<void*>(&device)));
    }
    const cudnnStatus_t status =
        is_plan && record.fusion ? CUDNN_STATUS_SUCCESS : REAL_CUDNN(cudnnBackendFinalize)(descriptor);
    record.is_finalized = status == CUDNN_STATUS_SUCCESS;
    if (is_plan && record.is_finalized && !record.fusion)
      record.workspace_bytes =
          read<std::size_t>(descriptor, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1).at(0);
    return status;
  });
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  return call(__func__, Needs::context, [&](Driver& driver) {
    const Context& context = library().context(driver, handle);
    Record& record = library().record(plan);
    const Record& variants = library().record(pack);
    if (!record.is_finalized || !variants.is_finalized)
      fail(CUDA_ERROR_INVALID_VALUE, "the plan or the variant pack is not finalized");
    if (record.device != context.device) fail(CUDA_ERROR_INVALID_VALUE, "the plan is for another device");
    const std::function<void()> work = record.fusion ? fusion_of(driver, record, variants.pack)
                                                     : convolution_of(driver, plan, variants.pack);
    const std::size_t bytes = record.workspace_bytes;
    const std::uint64_t scratch = variants.pack.workspace;
    driver.submit(driver.stream(context.stream), [=, &driver, device = context.device] {
      if (bytes > 0) {
        Region& region = driver.memory.at(scratch, device);
        if (!region.covers(scratch - region.base, bytes)) region.fail_bounds("workspace", scratch, bytes);
        region.scribble(scratch, bytes);
      }
      work();
    });
    return CUDNN_STATUS_SUCCESS;
  });
}

}  // extern "C"
}  // namespace sim::cudnn
