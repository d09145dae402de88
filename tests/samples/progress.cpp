// What the progress display writes, to terminals of any width and to files.
#include "common/progress.hpp"

#include <doctest/doctest.h>

#include <sstream>
#include <string>

namespace {

std::string shown(int columns, std::int64_t step) {
  std::ostringstream out;
  samples::Progress(out, columns).show({2, 10, step, 400, 0.25, 12345.6});
  return out.str();
}

}  // namespace

TEST_SUITE_BEGIN("progress");

TEST_CASE("a file gets plain lines") {
  CHECK(shown(0, 40) == "epoch  2/10  step  40/400  loss 0.2500    12346 examples/s\n");
}

TEST_CASE("a terminal gets a bar, which stays when the epoch ends") {
  CHECK(shown(72, 200) == "\repoch  2/10 [#####.....]  step 200/400  loss 0.2500    12346 examples/s\x1b[K");
  CHECK(shown(72, 400) ==
        "\repoch  2/10 [##########]  step 400/400  loss 0.2500    12346 examples/s\x1b[K\n");
}

TEST_CASE("the line never wraps") {
  constexpr int control_bytes = 4;
  for (int columns = 1; columns < 120; ++columns)
    CHECK(std::ssize(shown(columns, 1)) - control_bytes < columns);
}

TEST_SUITE_END();
