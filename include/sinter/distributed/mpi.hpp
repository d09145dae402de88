// MPI as the network of a job, and what it tells of a rank's place on its host.
#pragma once

#include <sinter/runtime/api/collectives.hpp>

#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1  // The old C++ bindings would need a library of their own.
#endif
#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <limits>
#include <string>
#include <vector>

namespace sinter::detail::mpi {

inline void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  char reason[MPI_MAX_ERROR_STRING] = {};
  int length = 0;
  MPI_Error_string(result, reason, &length);
  throw DistributedError(ir::text(call, " failed: ", reason, ". Another rank may have died."));
}

/// Communicators of our own, so that the program's use of MPI and ours never meet.
class Network final : public runtime::Network {
 public:
  explicit Network(MPI_Comm ranks) {
    for (MPI_Comm& channel : channels_) {
      check(MPI_Comm_dup(ranks, &channel), "MPI_Comm_dup");
      MPI_Comm_set_errhandler(channel, MPI_ERRORS_RETURN);
    }
  }

  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  ~Network() override {
    for (MPI_Comm& channel : channels_) MPI_Comm_free(&channel);
  }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know that MPI_Test completes a request.
  Request start(Channel channel, const ir::Collective& collective, const void* operand,
                void* result) override {
    using enum ir::Collective::Kind;
    if (collective.count() > std::numeric_limits<int>::max()) {
      throw DistributedError(ir::text("a tensor of shape ", collective.shape,
                                      " has more elements than MPI can count. Send it in parts."));
    }
    const auto count = static_cast<int>(collective.count());
    const MPI_Op reductions[] = {MPI_SUM, MPI_MAX, MPI_MIN};
    MPI_Op reduction = reductions[static_cast<int>(collective.reduction)];
    MPI_Datatype type = type_of(collective.dtype);
    MPI_Comm ranks = channels_[static_cast<int>(channel)];
    MPI_Request request = MPI_REQUEST_NULL;
    if (collective.kind == all_gather) {
      check(MPI_Iallgather(operand, count, type, result, count, type, ranks, &request), "MPI_Iallgather");
    } else if (collective.kind == reduce_scatter) {
      check(MPI_Ireduce_scatter_block(operand, result, count, type, reduction, ranks, &request),
            "MPI_Ireduce_scatter_block");
    } else if (collective.kind == broadcast) {
      int rank = 0;
      MPI_Comm_rank(ranks, &rank);
      if (rank == collective.root) {
        std::copy_n(static_cast<const std::byte*>(operand), count * ir::size_of(collective.dtype),
                    static_cast<std::byte*>(result));
      }
      check(MPI_Ibcast(result, count, type, collective.root, ranks, &request), "MPI_Ibcast");
    } else {
      check(MPI_Iallreduce(operand, result, count, type, reduction, ranks, &request), "MPI_Iallreduce");
    }
    return [request]() mutable {
      int is_over = 0;
      check(MPI_Test(&request, &is_over, MPI_STATUS_IGNORE), "MPI_Test");
      return is_over != 0;
    };
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

 private:
  static MPI_Datatype type_of(ir::DType dtype) {
    if (ir::is_floating(dtype)) return dtype == ir::DType::f64 ? MPI_DOUBLE : MPI_FLOAT;
    return dtype == ir::DType::i64 ? MPI_INT64_T : dtype == ir::DType::i32 ? MPI_INT32_T : MPI_UINT8_T;
  }

  MPI_Comm channels_[2] = {MPI_COMM_NULL, MPI_COMM_NULL};
};

inline bool is_set(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

/// Finds this process's place among `ranks`, and its share of the cores that it may use.
inline runtime::Membership take_place(MPI_Comm ranks) {
  runtime::Membership member;
  check(MPI_Comm_rank(ranks, &member.rank), "MPI_Comm_rank");
  MPI_Comm_size(ranks, &member.ranks);

  MPI_Comm host = MPI_COMM_NULL;
  check(MPI_Comm_split_type(ranks, MPI_COMM_TYPE_SHARED, member.rank, MPI_INFO_NULL, &host),
        "MPI_Comm_split_type");
  MPI_Comm_rank(host, &member.local_rank);
  MPI_Comm_size(host, &member.local_ranks);
  cpu_set_t own{}, used{};
  if (::sched_getaffinity(0, sizeof own, &own) != 0) {  // The host has more cores than a mask has bits.
    for (std::size_t core = 0; core < CPU_SETSIZE; ++core) CPU_SET(core, &own);
  }
  std::vector<cpu_set_t> masks(static_cast<std::size_t>(member.local_ranks));
  check(MPI_Allgather(&own, sizeof own, MPI_BYTE, masks.data(), sizeof own, MPI_BYTE, host), "MPI_Allgather");
  MPI_Comm_free(&host);

  int sharers = 0;
  for (cpu_set_t& mask : masks) {
    CPU_OR(&used, &used, &mask);
    CPU_AND(&mask, &mask, &own);
    sharers += CPU_COUNT(&mask) > 0 ? 1 : 0;
  }
  member.cores = CPU_COUNT(&own) / sharers;
  member.is_confined = member.local_rank == 0 && 2L * CPU_COUNT(&used) <= ::sysconf(_SC_NPROCESSORS_ONLN) &&
                       is_set("OMPI_MCA_orte_bound_at_launch") && !is_set("SINTER_THREADS");
  return member;
}

}  // namespace sinter::detail::mpi
