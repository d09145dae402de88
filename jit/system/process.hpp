// Running another program, with no shell and a time limit.
#pragma once

#include <sinter/ir/error.hpp>
#include <sinter/jit/system/files.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <string>
#include <string_view>
#include <vector>

namespace sinter::jit::system {

/// Starts `command` as the leader of a new process group, with its output in the file `log` and its
/// temporary files beside that, so that none is left elsewhere if it is killed. Returns 0 or an error number.
inline int spawn(pid_t& child, std::vector<std::string> command, const std::string& log) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  std::string temporary = "TMPDIR=" + parent_of(log);
  std::vector<char*> variables = {temporary.data()};
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);

  // Blocked and ignored signals are inherited, and a compiler driver must be able to wait for its tools.
  sigset_t none, all;
  ::sigemptyset(&none);
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const int error = ::posix_spawn(&child, words[0], &files, &attributes, words.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  return error;
}

/// Runs `command` to its end. Returns "" if it succeeded, else how it failed, as in "exited with status 1".
///
/// In a program that ignores SIGCHLD or reaps every child itself the status is lost, and this reports
/// success: check the command's output too.
inline std::string run(const std::vector<std::string>& command, const std::string& log,
                       std::chrono::milliseconds time_limit) {
  pid_t child = 0;
  if (const int error = spawn(child, command, log)) return "could not be started (" + error_text(error) + ")";

  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  int status = 0;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      ::kill(-child, SIGKILL);
      while (::waitpid(child, &status, 0) < 0 && errno == EINTR) {
      }
      return ir::text("was stopped at its time limit of ", time_limit.count(), " ms");
    }
    ::usleep(500);
  }
  if (WIFSIGNALED(status)) return ir::text("was killed by signal ", WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : ir::text("exited with status ", WEXITSTATUS(status));
}

}  // namespace sinter::jit::system
