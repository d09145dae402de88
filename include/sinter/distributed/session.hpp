// Makes this process a rank of a job.
#pragma once

#include <sinter/distributed/mpi.hpp>
#include <sinter/runtime/runtime.hpp>

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <utility>

namespace sinter {
namespace detail::mpi {

/// MPI starts and ends once in a process, however many sessions that has.
class Process {
 public:
  static Process& instance() {
    static Process& process = *new Process;
    return process;
  }

  void begin_session(MPI_Comm ranks, runtime::Seconds timeout, std::int64_t bucket_bytes) {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (is_in_session_) throw Error("Session: there is one already. Make just one, at the start of main.");
    if (has_ended != 0 || !is_in_step_)
      throw DistributedError(
          "Session: MPI has been finalised, or an earlier session has failed. Start the job again.");
    runtime::Membership member = take_place(ranks);
    member.timeout = timeout;
    member.bucket_bytes = bucket_bytes;
    runtime::join_job(member, std::make_unique<Network>(ranks));
    is_in_session_ = true;
  }

  void end_session(bool has_failed) noexcept {
    if (!is_forked() && std::exchange(is_in_session_, false)) is_in_step_ = runtime::leave_job(has_failed);
  }

 private:
  Process() {
    int is_started = 0, has_ended = 0;
    MPI_Initialized(&is_started);
    MPI_Finalized(&has_ended);
    if (is_started == 0) {
      start();
    } else if (has_ended == 0) {
      end_session_when_finalized();
    }
  }

  static void start() {
    // Without mpirun, Open MPI would start a daemon for the sake of processes that we never spawn.
    ::setenv("OMPI_MCA_ess_singleton_isolated", "1", /*overwrite=*/0);
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided), "MPI_Init_thread");
    std::atexit([] { instance().end(); });
  }

  /// MPI_Finalize begins by deleting the attributes of MPI_COMM_SELF.
  static void end_session_when_finalized() {
    const auto on_delete = [](MPI_Comm /*self*/, int /*key*/, void* /*value*/, void* /*state*/) {
      instance().end_session(false);
      return MPI_SUCCESS;
    };
    int key = MPI_KEYVAL_INVALID;
    check(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr), "MPI_Comm_create_keyval");
    check(MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
  }

  /// This waits for the exit, by which time the program has shown its error. MPI_Finalize would wait for ever
  /// for a rank that has stalled.
  void end() {
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    if (is_forked() || has_ended != 0) return;
    end_session(true);  // After std::exit, no destructor has.
    std::fflush(nullptr);
    is_in_step_ ? MPI_Finalize() : MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }

  [[nodiscard]] bool is_forked() const { return ::getpid() != process_; }

  pid_t process_ = ::getpid();
  bool is_in_session_ = false, is_in_step_ = true;
};

}  // namespace detail::mpi

namespace distributed {

struct SessionOptions {
  /// How long a rank waits for the others at a collective before it throws a `DistributedError`.
  std::chrono::duration<double> timeout = std::chrono::minutes(5);
  /// Gradients are packed until they fill this many bytes, and then sent.
  std::int64_t bucket_bytes = std::int64_t{4} << 20;
  /// The ranks of the job. Only a program that starts MPI itself can have others.
  MPI_Comm communicator = MPI_COMM_WORLD;
};

/// While one exists, this process is a rank of a job: the only one, if mpirun did not start it. Make it
/// before any tensor. It starts MPI unless the program has, and gives the rank its own random numbers, its
/// own GPU and its share of the cores.
class Session {
 public:
  explicit Session(const SessionOptions& options = {}) {
    if (!(options.timeout.count() > 0) || options.bucket_bytes < 1) {
      throw Error(ir::text("Session: the timeout is ", options.timeout.count(), " s and bucket_bytes is ",
                           options.bucket_bytes, ". Both must be more than 0."));
    }
    detail::mpi::Process::instance().begin_session(options.communicator, options.timeout,
                                                   options.bucket_bytes);
  }

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  /// Waits for the other ranks to end theirs. Any that calls a collective instead gets a `DistributedError`.
  ~Session() { detail::mpi::Process::instance().end_session(std::uncaught_exceptions() > exceptions_); }

 private:
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace distributed
}  // namespace sinter
